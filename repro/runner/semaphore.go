package runner

import (
	"context"
	"hash/crc32"

	"golang.org/x/sync/semaphore"

	"github.com/backend-triage/triagebot/repro"
)

// fairSemaphore shares slots fairly between cases, so that a quick case does not wait for every job of a hang.
//
// Jobs are sharded by the hash of their first source file, which a case's jobs have in common. One job per shard waits
// on the semaphore at a time. Cases whose hashes collide are scheduled as one.
type fairSemaphore struct {
	slots  *semaphore.Weighted
	shards [251]*semaphore.Weighted
}

func newFairSemaphore(slotCount int) *fairSemaphore {
	s := &fairSemaphore{slots: semaphore.NewWeighted(int64(slotCount))}
	for i := range s.shards {
		s.shards[i] = semaphore.NewWeighted(1)
	}
	return s
}

func (s *fairSemaphore) acquire(ctx context.Context, job repro.Job) error {
	const maxHashedBytes = 64 << 10
	var source string
	if len(job.Files) > 0 {
		source = job.Files[0].Content
	}
	// Preprocessed files have similar prefixes, so the suffix is hashed.
	shard := s.shards[crc32.ChecksumIEEE([]byte(source[max(0, len(source)-maxHashedBytes):]))%uint32(len(s.shards))]
	if err := shard.Acquire(ctx, 1); err != nil {
		return err
	}
	defer shard.Release(1)
	return s.slots.Acquire(ctx, 1)
}

func (s *fairSemaphore) release() { s.slots.Release(1) }
