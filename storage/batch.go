package storage

import (
	"time"

	"github.com/backend-triage/triagebot/triage"
)

const (
	maxBatchCases = 1000
	// maxBatchAge limits the work that is lost if the process is killed, and the memory that pending cases hold.
	maxBatchAge = 250 * time.Millisecond
)

// Batch saves a stream of cases in few commits. It is not safe for concurrent use.
type Batch struct {
	store          *Store
	pending        []triage.Case
	lastCommitTime time.Time
}

// NewBatch starts a batch. Flush it after the last case.
func (s *Store) NewBatch() *Batch {
	return &Batch{store: s, lastCommitTime: time.Now()}
}

// Add queues a case, and commits the queue once it reaches maxBatchCases or maxBatchAge.
func (b *Batch) Add(c triage.Case) error {
	b.pending = append(b.pending, c)
	if len(b.pending) < maxBatchCases && time.Since(b.lastCommitTime) < maxBatchAge {
		return nil
	}
	return b.Flush()
}

// IsEmpty reports whether no case is queued.
func (b *Batch) IsEmpty() bool { return len(b.pending) == 0 }

// Flush commits the queue, and empties it whether or not that succeeds.
func (b *Batch) Flush() error {
	if len(b.pending) == 0 {
		return nil
	}
	err := b.store.SaveCases(b.pending...)
	b.pending, b.lastCommitTime = nil, time.Now()
	return err
}
