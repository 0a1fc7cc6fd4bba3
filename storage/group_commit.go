package storage

import (
	"errors"
	"slices"
	"sync"
)

// groupCommit collects the writes that arrive during a commit, so that the next commit includes them all. bbolt's Batch
// collects for a fixed time instead, so on a slow disk its batches queue up.
type groupCommit struct {
	// leader is a semaphore, held by the caller that commits for the group.
	leader        chan struct{}
	mu            sync.Mutex
	pendingWrites []pendingWrite
}

type pendingWrite struct {
	write func(*Tx) error
	done  chan error
}

// errGroupCommitFailed means that the group commit failed, possibly because of another caller's write.
var errGroupCommitFailed = errors.New("the group commit failed")

// UpdateInGroup is like Update, but concurrent callers share a commit. It may call write more than once.
func (s *Store) UpdateInGroup(write func(*Tx) error) error {
	done := make(chan error, 1)
	s.groupCommit.mu.Lock()
	s.groupCommit.pendingWrites = append(s.groupCommit.pendingWrites, pendingWrite{write, done})
	s.groupCommit.mu.Unlock()
	var err error
	select {
	case err = <-done:
	case s.groupCommit.leader <- struct{}{}:
		if len(done) == 0 {
			s.commitPendingWrites()
		}
		<-s.groupCommit.leader
		err = <-done
	}
	if err != nil {
		return s.Update(write)
	}
	return nil
}

func (s *Store) commitPendingWrites() {
	s.groupCommit.mu.Lock()
	writes := s.groupCommit.pendingWrites
	s.groupCommit.pendingWrites = nil
	s.groupCommit.mu.Unlock()
	err := errGroupCommitFailed
	defer func() {
		// A write that panics will panic again when its own caller retries it.
		_ = recover()
		for _, w := range writes {
			w.done <- err
		}
	}()
	err = s.Update(func(tx *Tx) error {
		if slices.ContainsFunc(writes, func(w pendingWrite) bool { return w.write(tx) != nil }) {
			return errGroupCommitFailed
		}
		return nil
	})
}
