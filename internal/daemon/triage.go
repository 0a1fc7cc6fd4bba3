package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// runTriageJob runs a triageJob.
func (d *Daemon) runTriageJob(ctx context.Context, id string) error {
	initialState, thread, err := d.loadThread(id)
	if thread == nil {
		return err
	}
	started := time.Now()
	environment := d.environment.Load()
	hardware := &hardwareCache{store: d.Store, caseID: id, builds: environment.Builds}
	c, err := d.triageThread(withHardwareCache(ctx, hardware), environment, initialState, thread, true)
	if err != nil {
		return err
	}
	// A daemon without sources, as in the demo, has only the operator's own files and posts nothing.
	c.IsLocal = !c.Public && len(d.Sources) == 0
	c.ReportTerms = triage.ExtractTerms(thread)
	reporterIsMaintainer, err := d.lookUpReporterRole(ctx, initialState, &c)
	if err != nil {
		return err
	}
	return d.Store.Update(func(tx *storage.Tx) error {
		state, err := tx.CaseState(id)
		source := d.findSource(initialState.Source)
		// If the thread has changed meanwhile, this job has been enqueued again.
		if state == nil || state.ID != id || state.InputHash != initialState.InputHash || source == nil && !isArchive(state.Source) {
			return err
		}
		if err := hardware.commitOutcomes(tx, &c); err != nil {
			return err
		}
		state.ReporterIsMaintainer = reporterIsMaintainer
		if err := d.commitResult(tx, source, state, &c, thread); err != nil {
			return err
		}
		// The resume task could not see this case when a runner came into service during the triage.
		if d.hasNewRunnerSince(started) {
			if err := d.resumeCase(tx, state, &c); err != nil {
				return err
			}
		}
		state.TriagedHash = state.InputHash
		tx.OnCommit(func() {
			d.metrics.verdicts.WithLabelValues(string(c.Verdict)).Inc()
			d.Log.Info("triaged", "case", id, "verdict", c.Verdict, "targets", c.Targets, "silence", state.NoPostReason)
		})
		return tx.PutCaseState(state)
	})
}

// loadThread returns a case's state and thread. The thread is nil if the case was merged, deleted or hidden.
func (d *Daemon) loadThread(id string) (state *storage.CaseState, thread *ingest.Thread, err error) {
	err = d.Store.View(func(tx *storage.Tx) (err error) {
		state, err = tx.CaseState(id)
		if err == nil {
			thread, err = tx.Thread(id)
		}
		return err
	})
	return state, thread, err
}

// triageThread fetches the thread's links and triages it with the overrides from its commands.
func (d *Daemon) triageThread(
	ctx context.Context, environment *Environment, state *storage.CaseState, thread *ingest.Thread, allowHardware bool,
) (triage.Case, error) {
	if err := d.links.Follow(ctx, thread); err != nil {
		return triage.Case{}, err
	}
	overrides := state.Overrides.ToTriage()
	// A toolchain may have been removed since it was requested.
	overrides.Toolchains = slices.DeleteFunc(overrides.Toolchains, func(name string) bool {
		return !slices.Contains(environment.Toolchains, name)
	})
	overrides.Approved = nil
	if allowHardware {
		overrides.Approved = slices.Concat(state.Overrides.Approved, hashTrustedReproducer(d.findSource(state.Source), *thread))
	}
	return environment.Triage(ctx, *thread, overrides)
}

// commitResult stores c and offers its comment to the outbox. source is nil for an imported archive, which gets no comment.
func (d *Daemon) commitResult(tx *storage.Tx, source *Source, state *storage.CaseState, c *triage.Case, thread *ingest.Thread) error {
	shouldStore, shouldPost, err := evaluateSweepResult(tx, state, c.Verdict)
	state.Swept = false
	if err != nil || !shouldStore {
		return err
	}
	if !shouldPost {
		// An added toolchain with the same verdict must not trigger a new search, which would edit the comment.
		state.Search.FailureHash = hashFailure(c)
	}
	if err := d.restoreCause(tx, state, c); err != nil {
		return err
	}
	if err := storeCase(tx, state, c); err != nil || !shouldPost || source == nil {
		return err
	}
	return d.offerComment(tx, source, state, c, thread)
}

func storeCase(tx *storage.Tx, state *storage.CaseState, c *triage.Case) error {
	previous, err := tx.Case(c.ID)
	if err != nil {
		return err
	}
	if previous == nil || previous.Verdict != c.Verdict {
		state.VerdictChanged = time.Now()
	}
	// The content behind a link can change while the thread stays the same.
	state.ReproducerChanged = state.ReproducerChanged || previous != nil && previous.Reproducer != c.Reproducer
	// c is indexed before the duplicate lookup, because it may be older than the cases that were triaged before it.
	if err := tx.PutCase(*c); err != nil {
		return err
	}
	if err := triage.LinkDuplicate(c, tx); err != nil || c.DuplicateOf == "" {
		return err
	}
	return tx.PutCase(*c)
}
