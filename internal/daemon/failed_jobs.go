package daemon

import (
	"errors"
	"slices"

	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/storage"
)

// JobFilter selects jobs. An empty field matches every job.
type JobFilter struct {
	Case string `json:"case,omitempty"`
	Kind string `json:"kind,omitempty"`
	Part string `json:"part,omitempty"`
}

func (f JobFilter) matchesJob(job storage.Job) bool {
	return (f.Case == "" || f.Case == job.Subject) && (f.Kind == "" || f.Kind == job.Kind) && (f.Part == "" || f.Part == job.Part)
}

// ListJobKinds returns the kinds of job, in the order in which a case passes through them.
func ListJobKinds() []string {
	return []string{readJob, triageJob, outbox.SendJob, rootCauseJob, buildJob, roleJob}
}

// RetryJobs resets the failed jobs that filter selects, and returns their count.
func (d *AdminService) RetryJobs(filter JobFilter) (int, error) {
	return d.queue.Retry(filter.matchesJob)
}

// DiscardJobs deletes the failed jobs that filter selects, together with the work that would enqueue them again. It
// returns their count.
func (d *AdminService) DiscardJobs(filter JobFilter) (count int, err error) {
	if filter.Case == "" {
		return 0, errors.New("discarding jobs requires a case id")
	}
	err = d.Store.Update(func(tx *storage.Tx) error {
		jobs, err := d.queue.DeleteFailed(tx, filter.matchesJob)
		for _, job := range jobs {
			err = errors.Join(err, d.abandonWork(tx, job.JobID))
		}
		count = len(jobs)
		return err
	})
	return count, err
}

// abandonWork updates the case of a discarded job, so that nothing waits for that job.
func (d *AdminService) abandonWork(tx *storage.Tx, job storage.JobID) error {
	state, err := tx.CaseState(job.Subject)
	if state == nil || state.ID != job.Subject {
		return err
	}
	switch source := d.findSource(state.Source); {
	case job.Kind == outbox.SendJob:
		return d.outbox.DiscardUnsent(tx, state.ID)
	case job.Kind == buildJob:
		if index := findBuildRequest(state, job); index >= 0 {
			state.Search.BuildRequests = slices.Delete(state.Search.BuildRequests, index, index+1)
		}
		return tx.PutCaseState(state)
	case job.Kind == triageJob, job.Kind == readJob && (source == nil || !source.isTracker()):
		// The unsent message answers an earlier version of the thread. A tracker is read again before each send.
		state.NoPostReason, state.NoPostCode = "the operator discarded the failed "+job.Kind+" job", ""
		// A root cause search would wait indefinitely for the triage. The next triage enqueues it again.
		return errors.Join(tx.PutCaseState(state), d.outbox.Withdraw(tx, state, state.NoPostReason),
			d.queue.Delete(tx, storage.JobID{Kind: rootCauseJob, Subject: state.ID}))
	}
	return nil
}
