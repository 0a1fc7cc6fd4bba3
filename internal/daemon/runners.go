package daemon

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/command"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// Runners lists the configured runners, boards and devices with their state, which only a running daemon knows.
func (d *AdminService) Runners() []runner.State {
	if d.Fleet == nil {
		return nil
	}
	return d.Fleet.ListStates()
}

// bindApproval ties a "run" command to the reproducer of the stored case, if its author cannot have seen another reproducer.
func (p *parsedCommand) bindApproval(tx *storage.Tx, source *Source, state *storage.CaseState) error {
	if p.Verb != command.Run {
		return nil
	}
	c, err := tx.Case(state.ID)
	if err != nil {
		return err
	}
	post, err := tx.LoadPost(state.ID, state.Source)
	if err != nil {
		return err
	}
	// An old report may have been edited before the first read, and each recipient of a mail may have a different copy.
	isHistoryKnown := post.DeliveredCount > 0 || source.isTracker() && state.NoAutoPostReason != storage.PredatesFirstStart
	switch {
	case c == nil || c.Reproducer == "" || p.problem != "":
	case slices.Equal(p.Revisions, []string{c.RunHash()}), p.Revisions == nil && isHistoryKnown && !state.ReproducerChanged:
		p.reproducer = c.Reproducer
		return nil
	}
	p.problem, p.needsHash = "run needs the hash of the thread's current reproducer", true
	return nil
}

// changesReproducer reports whether thread has another reproducer than the stored thread. Comparing cases is not enough: a
// version that is soon replaced is read but never triaged.
func (d *Daemon) changesReproducer(previous *storage.CaseState, thread *ingest.Thread, threadHash string) (bool, error) {
	if previous == nil || previous.ReproducerChanged || previous.InputHash.Thread == threadHash {
		return false, nil
	}
	previousThread, err := storage.Read(d.Store, func(tx *storage.Tx) (*ingest.Thread, error) { return tx.Thread(previous.ID) })
	return previousThread != nil && triage.HashReproducer(*previousThread) != triage.HashReproducer(*thread), err
}

// hashTrustedReproducer returns the hash of the reproducer that is extracted from the trusted reporters' messages alone. Another
// author's source or flags give the case a different hash, which is not approved.
func hashTrustedReproducer(source *Source, thread ingest.Thread) []string {
	// Anyone can forge a mail's From field.
	if source == nil || !source.isTracker() || len(source.Project.TrustedReporters) == 0 {
		return nil
	}
	_, isBugzilla := source.Service.(*Bugzilla)
	thread.Messages = slices.Clone(thread.Messages)
	if isBugzilla {
		// An attachment whose comment is hidden is assigned to the first message, whoever uploaded it.
		thread.Messages[0].Attachments, thread.Messages[0].Patches = nil, nil
	}
	isTrusted := func(m ingest.Message) bool {
		return containsFold(source.Project.TrustedReporters, m.Author.Address) && isBugzilla == strings.Contains(m.Author.Address, "@")
	}
	if !isTrusted(thread.Messages[0]) {
		return nil
	}
	thread.Messages = slices.DeleteFunc(thread.Messages, func(m ingest.Message) bool { return !isTrusted(m) })
	return []string{triage.HashReproducer(thread)}
}

// hasNewRunnerSince reports whether a runner has come into service after since.
func (d *Daemon) hasNewRunnerSince(since time.Time) bool {
	return slices.ContainsFunc(d.Runners(), func(state runner.State) bool { return state.Up && state.Since.After(since) })
}

// resumeCase enqueues a triage of c if the hardware that it waits for is in service.
func (d *Daemon) resumeCase(tx *storage.Tx, state *storage.CaseState, c *triage.Case) error {
	if c.PendingHardware == nil || !slices.ContainsFunc(d.Fleet.ListMachines(c.Public), func(m repro.Machine) bool {
		return m.Meets(*c.PendingHardware)
	}) {
		return nil
	}
	return d.queue.Add(tx, newTriageJob(state))
}

// newResumeTask returns the task that resumes waiting cases when a runner comes into service. After a restart, all
// runners count as new.
func (d *Daemon) newResumeTask() *task {
	var lastCheck time.Time
	return &task{name: "runners", interval: time.Second, run: func(context.Context, *task) error {
		now := time.Now()
		if !d.hasNewRunnerSince(lastCheck) {
			return nil
		}
		waiting, err := storage.Read(d.Store, (*storage.Tx).ListCasesAwaitingHardware)
		if err != nil {
			return err
		}
		return d.Store.Update(func(tx *storage.Tx) error {
			tx.OnCommit(func() { lastCheck = now })
			for i := range waiting {
				state, err := tx.CaseState(waiting[i].ID)
				if err == nil && state != nil {
					err = d.resumeCase(tx, state, &waiting[i])
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}}
}
