package daemon

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/backend-triage/triagebot/internal/digest"
	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/storage"
)

// Status summarizes the state of the bot.
type Status struct {
	// Started is zero, and Tasks is empty, when no daemon runs.
	Started time.Time   `json:"started,omitzero"`
	Tasks   []TaskState `json:"tasks,omitempty"`
	Cases   int         `json:"cases"`
	Drafts  int         `json:"drafts"`
	Held    int         `json:"held"`
	// OpenBugs counts the open bug reports by verdict.
	OpenBugs map[repro.Verdict]int `json:"open_bugs"`
	// Backlog counts the old cases that have not entered the queue yet.
	Backlog int            `json:"backlog"`
	Jobs    []JobCount     `json:"jobs"`
	Runners []runner.State `json:"runners,omitempty"`
	// FailedJobs lists the jobs that failed, the latest failure first, and then those that were postponed.
	FailedJobs []queue.Entry `json:"troubled,omitempty"`
	// FailedDigests lists the subscriptions whose latest mail is not known to have been delivered.
	FailedDigests []digest.Failure `json:"failed_digests,omitempty"`
}

// JobCount is the number of jobs of one kind in one state.
type JobCount struct {
	Kind  string `json:"kind"`
	State string `json:"state"`
	Count int    `json:"count"`
}

// Status summarizes the store and the periodic tasks.
func (d *AdminService) Status() (Status, error) {
	status := Status{Started: d.started, Runners: d.Runners(), OpenBugs: map[repro.Verdict]int{}}
	verdicts := repro.ListVerdicts()
	err := d.Store.ScanSummaries(func(summary *storage.Summary) {
		// The map must not retain the summary's string.
		if index := slices.Index(verdicts, summary.Verdict); index >= 0 && summary.IsBug() && !summary.Closed {
			status.OpenBugs[verdicts[index]]++
		}
	})
	if err != nil {
		return status, err
	}
	status.FailedDigests, err = d.mailer.ListFailures()
	if err != nil {
		return status, err
	}
	status.Tasks = d.listTaskStates(status.FailedDigests)
	counts := map[JobCount]int{}
	for _, entry := range d.queue.Entries() {
		counts[JobCount{Kind: entry.Kind, State: entry.State()}]++
		if entry.Problem != "" {
			status.FailedJobs = append(status.FailedJobs, entry)
		}
	}
	slices.SortStableFunc(status.FailedJobs, func(a, b queue.Entry) int { return b.FailedAt.Compare(a.FailedAt) })
	for _, kind := range ListJobKinds() {
		for _, state := range queue.ListStates() {
			status.Jobs = append(status.Jobs, JobCount{Kind: kind, State: state, Count: counts[JobCount{Kind: kind, State: state}]})
		}
	}
	drafts, err := d.outbox.ListDrafts("")
	for i := range drafts {
		if drafts[i].Held {
			status.Held++
		}
	}
	status.Drafts = len(drafts) - status.Held
	return status, errors.Join(err, d.Store.View(func(tx *storage.Tx) error {
		status.Cases, status.Backlog = tx.CountCaseStates(), tx.CountBacklog()
		return nil
	}))
}

// listTaskStates returns the state of each task and optional service, those with a problem first. A refused digest is not
// retried, so the digest task's later runs succeed, but its condition must not be TaskOK.
func (d *AdminService) listTaskStates(failedDigests []digest.Failure) (states []TaskState) {
	index := slices.IndexFunc(failedDigests, func(f digest.Failure) bool { return f.State != storage.DeliveryInDoubt })
	for _, t := range d.tasks {
		state := t.copyState()
		if t.name == digestTask && state.Problem == "" && index >= 0 {
			failure := &failedDigests[index]
			state.Condition, state.FailingSince = TaskFailing, failure.AttemptedAt
			state.Problem = fmt.Sprintf("the digest to %s was %s", failure.To, failure.State)
		}
		states = append(states, state)
	}
	states = append(states, d.optionalServices.listStates()...)
	rank := func(state TaskState) int {
		return slices.Index([]TaskCondition{TaskNoAnswer, TaskFailing, TaskDown}, state.Condition)
	}
	slices.SortStableFunc(states, func(a, b TaskState) int { return rank(b) - rank(a) })
	return states
}
