package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/backend-triage/triagebot/storage"
)

const maxRetryDelay = time.Hour

// Kind describes one kind of job.
type Kind struct {
	Name    string
	Workers int
	// Timeout is the duration after which an attempt is cancelled and counts as a failure.
	Timeout time.Duration
	// GracePeriod is how long an attempt may continue after the queue is stopped.
	GracePeriod time.Duration
	Handler     func(context.Context, storage.JobID) error
}

// AdaptSubjectHandler adapts handler to [Kind.Handler], for jobs that have no Part.
func AdaptSubjectHandler(handler func(ctx context.Context, subject string) error) func(context.Context, storage.JobID) error {
	return func(ctx context.Context, id storage.JobID) error { return handler(ctx, id.Subject) }
}

// RetryAfterError postpones a job without counting a failure, as for a rate limit.
type RetryAfterError struct {
	Delay  time.Duration
	Reason string
}

func (e *RetryAfterError) Error() string { return e.Reason }

// ErrPermanent marks a failure that no retry can fix. The job is dead-lettered immediately.
var ErrPermanent = errors.New("refused")

// pool is the scheduling state of one kind's workers. Queue.mu guards it.
type pool struct {
	Kind
	// runningCounts counts each owner's running jobs, and lastStart holds the number of each owner's last start.
	runningCounts map[string]int
	lastStart     map[string]uint64
	startCount    uint64
}

// RunWorkers runs jobs of kind until ctx ends and the running attempts have returned. An interrupted job stays in the store.
func (q *Queue) RunWorkers(ctx context.Context, kind Kind) {
	p := &pool{Kind: kind, runningCounts: map[string]int{}, lastStart: map[string]uint64{}}
	var attempts sync.WaitGroup
	defer attempts.Wait()
	semaphore := make(chan struct{}, kind.Workers)
	for ctx.Err() == nil {
		select {
		case semaphore <- struct{}{}:
		case <-ctx.Done():
			return
		}
		job, ok := q.waitForJob(ctx, p)
		if !ok {
			return
		}
		attempts.Go(func() {
			q.runAttempt(ctx, kind, job)
			q.mu.Lock()
			p.runningCounts[job.Owner]--
			if p.runningCounts[job.Owner] == 0 {
				delete(p.runningCounts, job.Owner)
			}
			q.mu.Unlock()
			q.reloadJob(job.JobID, true)
			<-semaphore
		})
	}
}

func (q *Queue) waitForJob(ctx context.Context, p *pool) (storage.Job, bool) {
	for ctx.Err() == nil {
		q.mu.Lock()
		job, wait := q.claimJob(p, time.Now())
		changed := q.changed
		q.mu.Unlock()
		if job != nil {
			return *job, true
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return storage.Job{}, false
}

// claimJob marks the next runnable job as running and returns it. If there is none, it returns the time until one is due.
func (q *Queue) claimJob(p *pool, now time.Time) (*storage.Job, time.Duration) {
	jobs, maxPerOwner, wait := q.jobsOfKind(p.Name), max(p.Workers/2, 1), maxRetryDelay
	var best storage.Job
	for _, job := range jobs {
		switch {
		case job.DeadLettered || p.runningCounts[job.Owner] >= maxPerOwner || q.running[job.JobID]:
		case job.NotBefore.After(now):
			wait = min(wait, job.NotBefore.Sub(now))
		case best.Sequence == 0 || p.compareJobs(&job, &best) < 0:
			best = job
		}
	}
	if best.Sequence == 0 {
		// No job is runnable or running, so the round-robin order can be reset.
		if len(p.runningCounts) == 0 {
			clear(p.lastStart)
		}
		return nil, wait
	}
	p.startCount++
	p.lastStart[best.Owner] = p.startCount
	p.runningCounts[best.Owner]++
	q.running[best.JobID] = true
	return &best, 0
}

func (p *pool) compareJobs(first, second *storage.Job) int {
	return cmp.Or(
		cmp.Compare(second.Priority, first.Priority),
		cmp.Compare(p.lastStart[first.Owner], p.lastStart[second.Owner]),
		cmp.Compare(first.Sequence, second.Sequence),
	)
}

func (q *Queue) runAttempt(ctx context.Context, kind Kind, job storage.Job) {
	start := time.Now()
	failure := callHandler(ctx, kind, job.JobID)
	if failure != nil && ctx.Err() != nil {
		return
	}
	var outcome string
	err := q.store.UpdateInGroup(func(tx *storage.Tx) (err error) {
		outcome, err = q.recordResult(tx, job, failure)
		return err
	})
	log := q.options.Log.With("job", kind.Name, "subject", job.Subject)
	switch {
	case err != nil:
		// With a full disk the job stays due, so without a delay it would run in a busy loop.
		log.Error("cannot store the result of a job", "error", errors.Join(err, failure))
		select {
		case <-time.After(q.options.FirstRetry):
		case <-ctx.Done():
		}
		return
	case outcome == "set-aside":
		log.Error("job set aside", "error", failure, "next", "fix the cause, then run triagebot retry")
	case outcome == "failed":
		log.Warn("job failed and will be retried", "error", failure)
	}
	if q.options.Observe != nil {
		q.options.Observe(kind.Name, outcome, time.Since(start))
	}
}

func callHandler(stopping context.Context, kind Kind, id storage.JobID) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(stopping), kind.Timeout)
	defer cancel()
	defer context.AfterFunc(stopping, func() { time.AfterFunc(kind.GracePeriod, cancel) })()
	defer func() {
		// A panic on one report must not crash the daemon at every start.
		if panicValue := recover(); panicValue != nil {
			err = fmt.Errorf("internal error: %v\n%s", panicValue, debug.Stack())
		}
	}()
	return kind.Handler(ctx, id)
}

func (q *Queue) recordResult(tx *storage.Tx, claimed storage.Job, failure error) (outcome string, err error) {
	job, err := tx.Job(claimed.JobID)
	if job == nil {
		return "done", err // The job was deleted during the attempt.
	}
	isEnqueuedAgain := job.RequestNumber != claimed.RequestNumber
	retryAfter, isPostponed := errors.AsType[*RetryAfterError](failure)
	switch {
	case failure == nil && !isEnqueuedAgain:
		return "done", tx.DeleteJob(job.JobID)
	case failure == nil:
		outcome, job.Sequence = "done", job.RequestNumber
		clearFailures(job)
	case isPostponed:
		outcome, job.NotBefore, job.Problem = "put-off", time.Now().Add(retryAfter.Delay), failure.Error()
	default:
		job.FailureCount, job.FailedAt = job.FailureCount+1, time.Now()
		outcome, job.NotBefore, job.Problem = "failed", time.Now().Add(q.ComputeBackoff(job.FailureCount)), failure.Error()
		isExhausted := job.FailureCount >= q.options.Attempts || errors.Is(failure, ErrPermanent)
		job.DeadLettered = isExhausted && !isEnqueuedAgain
		if job.DeadLettered {
			outcome = "set-aside"
		}
	}
	return outcome, tx.PutJob(job)
}

// ComputeBackoff returns the delay after failureCount consecutive failures.
func (q *Queue) ComputeBackoff(failureCount int) time.Duration {
	wait := q.options.FirstRetry
	for ; failureCount > 1 && wait < maxRetryDelay; failureCount-- {
		wait *= 2
	}
	return min(wait, maxRetryDelay)
}
