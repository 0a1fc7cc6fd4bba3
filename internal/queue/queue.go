// Package queue runs durable jobs with fair scheduling.
//
// A job is stored in the transaction that enqueues it, and deleted only after it succeeds, so it runs at least
// once and must be idempotent. Jobs are deduplicated by id: enqueuing a waiting job changes nothing, and
// enqueuing a running job makes it run once more.
//
// Each kind has its own workers, so that slow jobs never delay quick ones. Within a kind the owners are
// served round-robin, and no owner gets more than half of the workers.
package queue

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/backend-triage/triagebot/storage"
)

// Options configure how failures are retried and reported.
type Options struct {
	// FirstRetry is the delay after the first failure. It doubles with each further failure, up to an hour.
	FirstRetry time.Duration
	// Attempts is the number of failures after which a job is dead-lettered.
	Attempts int
	Log      *slog.Logger
	// Observe is called after every attempt. It may be nil.
	Observe func(kind, outcome string, duration time.Duration)
}

// Queue is safe for concurrent use.
type Queue struct {
	store   *storage.Store
	options Options

	mu sync.Mutex
	// jobs mirrors the store, by kind.
	jobs    map[string]map[storage.JobID]storage.Job
	running map[storage.JobID]bool
	// changed is closed and replaced when a job may have become runnable.
	changed chan struct{}
}

// Open loads the jobs that an earlier process left in store.
func Open(store *storage.Store, options Options) (*Queue, error) {
	stored, err := storage.Read(store, (*storage.Tx).ListJobs)
	if err != nil {
		return nil, fmt.Errorf("loading the job queue: %w", err)
	}
	q := &Queue{
		store: store, options: options, changed: make(chan struct{}),
		jobs: map[string]map[storage.JobID]storage.Job{}, running: map[storage.JobID]bool{},
	}
	for _, job := range stored {
		q.jobsOfKind(job.Kind)[job.JobID] = job
	}
	return q, nil
}

func (q *Queue) jobsOfKind(kind string) map[storage.JobID]storage.Job {
	if q.jobs[kind] == nil {
		q.jobs[kind] = map[storage.JobID]storage.Job{}
	}
	return q.jobs[kind]
}

// Add enqueues job, of which only the id, owner and priority are set. A job that is already waiting keeps its position
// and its backoff. A dead-lettered job is reset.
func (q *Queue) Add(tx *storage.Tx, job storage.Job) error {
	existing, err := tx.Job(job.JobID)
	if err != nil {
		return err
	}
	request, err := tx.NextSequence()
	if err != nil {
		return err
	}
	job.Sequence = request
	if existing != nil && !existing.DeadLettered {
		existing.Priority = max(existing.Priority, job.Priority)
		job = *existing
	}
	job.RequestNumber = request
	tx.OnCommit(func() { q.reloadJob(job.JobID, false) })
	return tx.PutJob(&job)
}

// Retry resets the failed jobs for which isSelected returns true, and returns their count.
func (q *Queue) Retry(isSelected func(storage.Job) bool) (count int, err error) {
	err = q.store.Update(func(tx *storage.Tx) error {
		all, err := tx.ListJobs()
		for _, job := range all {
			if err == nil && job.FailureCount > 0 && isSelected(job) {
				clearFailures(&job)
				tx.OnCommit(func() { q.reloadJob(job.JobID, false) })
				err = tx.PutJob(&job)
				count++
			}
		}
		return err
	})
	return count, err
}

func clearFailures(job *storage.Job) {
	job.FailureCount, job.Problem, job.DeadLettered, job.NotBefore, job.FailedAt = 0, "", false, time.Time{}, time.Time{}
}

// ErrRunning is the error of [Queue.DeleteFailed] for a job whose attempt may still succeed.
var ErrRunning = errors.New("an attempt is running: wait for its result")

// DeleteFailed deletes the failed jobs for which isSelected returns true, and returns them.
func (q *Queue) DeleteFailed(tx *storage.Tx, isSelected func(storage.Job) bool) ([]storage.Job, error) {
	jobs, err := tx.ListJobs()
	if err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(jobs, func(job storage.Job) bool { return job.FailureCount == 0 || !isSelected(job) })
	for _, job := range jobs {
		if q.isRunning(job.JobID) {
			return nil, fmt.Errorf("the %s job of %q: %w", job.Kind, job.Subject, ErrRunning)
		}
		if err := q.Delete(tx, job.JobID); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// Delete deletes the job id, if it exists. A running attempt continues, and its result is ignored.
func (q *Queue) Delete(tx *storage.Tx, id storage.JobID) error {
	if job, err := tx.Job(id); job == nil {
		return err
	}
	tx.OnCommit(func() { q.reloadJob(id, false) })
	return tx.DeleteJob(id)
}

func (q *Queue) isRunning(id storage.JobID) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running[id]
}

// reloadJob reloads a job from the store, because commit callbacks may run out of order.
func (q *Queue) reloadJob(id storage.JobID, ended bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	job, err := storage.Read(q.store, func(tx *storage.Tx) (*storage.Job, error) { return tx.Job(id) })
	switch {
	case err != nil:
		q.options.Log.Error("cannot reload a job from the store", "kind", id.Kind, "subject", id.Subject, "error", err)
	case job == nil:
		delete(q.jobsOfKind(id.Kind), id)
	default:
		q.jobsOfKind(id.Kind)[id] = *job
	}
	if ended {
		delete(q.running, id)
	}
	close(q.changed)
	q.changed = make(chan struct{})
}

// Entry is a job with its current state.
type Entry struct {
	storage.Job
	Running bool `json:"running,omitempty"`
}

// Entries lists the jobs, oldest first.
func (q *Queue) Entries() []Entry { return q.ListEntries(func(storage.Job) bool { return true }) }

// ListEntries lists the jobs for which isSelected returns true, oldest first.
func (q *Queue) ListEntries(isSelected func(storage.Job) bool) []Entry {
	q.mu.Lock()
	defer q.mu.Unlock()
	var entries []Entry
	for _, jobs := range q.jobs {
		for _, job := range jobs {
			if isSelected(job) {
				entries = append(entries, Entry{Job: job, Running: q.running[job.JobID]})
			}
		}
	}
	slices.SortFunc(entries, func(first, second Entry) int { return cmp.Compare(first.Sequence, second.Sequence) })
	return entries
}

// ListStates lists the values of [Entry.State].
func ListStates() []string { return []string{"running", "waiting", "retrying", "set aside"} }

// State returns one of the values of [ListStates].
func (e *Entry) State() string {
	switch {
	case e.Running:
		return "running"
	case e.DeadLettered:
		return "set aside"
	case e.FailureCount > 0:
		return "retrying"
	}
	return "waiting"
}
