package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/history"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// The job kinds that follow a verdict. Builds take hours, so they have their own worker.
const (
	rootCauseJob  = "deep"
	buildJob      = "build"
	searchTimeout = 48 * time.Hour
)

// SearchOptions is the part of an [Environment] that searches for root causes.
type SearchOptions struct {
	Triager   *triage.Triager
	Histories triage.Histories
	// Deep is nil if searches run only on command.
	Deep *triage.DeepOptions
}

// hashFailure returns a hash of c's verdict, reproducer and run results.
func hashFailure(c *triage.Case) string {
	text := fmt.Sprint(c.Verdict, c.Files, c.Commands)
	for _, run := range c.Runs {
		text += run.Toolchain + string(run.Result)
	}
	return ingest.HashContent(text)
}

// restoreCause copies the stored root cause to the newly triaged c, and enqueues a search if there is none yet.
func (d *Daemon) restoreCause(tx *storage.Tx, state *storage.CaseState, c *triage.Case) error {
	search := &state.Search
	if id := hashFailure(c); search.FailureHash != id {
		// A patch's test does not depend on the report's failure.
		*search = storage.Search{
			FailureHash: id, BuildRequests: search.BuildRequests, Cause: repro.Cause{PatchTest: search.Cause.PatchTest},
		}
	}
	if err := deleteStalePatchTest(tx, state); err != nil {
		return err
	}
	attachCause(c, search)
	isAwaited := !state.Muted && state.BlockReason == "" && (state.RequestCount > 0 || state.NoAutoPostReason == "" && !state.Closed)
	hasFailure := c.IsConfirmed() && c.Kind != classify.Patch
	if d.environment.Load().Deep == nil || search.IsComplete || !hasFailure || !isAwaited || isArchive(state.Source) {
		return nil
	}
	return d.queue.Add(tx, storage.Job{JobID: storage.JobID{Kind: rootCauseJob, Subject: state.ID}, Owner: state.Source})
}

// deleteStalePatchTest deletes the test result of a patch that the thread no longer contains. The patch may have been
// made private, and the result quotes its build log.
func deleteStalePatchTest(tx *storage.Tx, state *storage.CaseState) error {
	test := state.Search.Cause.PatchTest
	if test == nil || test.Review == nil && len(test.Runs) == 0 && test.Conclusion.Quote == "" {
		return nil
	}
	thread, err := tx.Thread(state.ID)
	if thread == nil {
		return err
	}
	if patch, patchErr := history.FindProposedPatch(*thread); patchErr != nil || patch.Revision() != test.Revision {
		state.Search.Cause.PatchTest = nil
	}
	return nil
}

func attachCause(c *triage.Case, search *storage.Search) {
	if cause := search.Cause; cause.Toolchain != "" || cause.Bisection != nil || cause.PatchTest != nil {
		c.Cause = &cause
	}
}

// recomputeFailure recomputes a case's failure, which is not stored. It uses no hardware, so its runs come from the cache.
func (d *Daemon) recomputeFailure(
	ctx context.Context, environment *Environment, state *storage.CaseState, thread *ingest.Thread,
) (triage.Case, error) {
	if state.TriagedHash != state.InputHash {
		return triage.Case{}, &queue.RetryAfterError{Delay: d.FirstRetry, Reason: "waiting for the triage of the case"}
	}
	c, err := d.triageThread(ctx, environment, state, thread, false)
	if err != nil || !c.NeedsApproval() || hashFailure(&c) == state.Search.FailureHash {
		return c, err
	}
	// The verdict depends on hardware runs. The stored case has no failure, so a search of it is declined.
	stored, err := storage.Read(d.Store, func(tx *storage.Tx) (*triage.Case, error) { return tx.Case(state.ID) })
	return *cmp.Or(stored, &c), err
}

// runRootCauseJob runs a rootCauseJob.
func (d *Daemon) runRootCauseJob(ctx context.Context, id string) error {
	environment := d.environment.Load()
	state, thread, err := d.loadThread(id)
	if thread == nil || state.Search.IsComplete || environment.Deep == nil {
		return err
	}
	c, err := d.recomputeFailure(ctx, environment, state, thread)
	if err != nil {
		return err
	}
	cause, err := environment.Triager.FindRootCause(ctx, &c, *environment.Deep)
	if err != nil || cause == nil {
		return err
	}
	return d.storeSearchResult(id, thread, func(_ *storage.Tx, state *storage.CaseState) (isRequested bool, err error) {
		if search := &state.Search; search.FailureHash == hashFailure(&c) {
			// The answer to a "bisect" command takes precedence over the automatic bisection.
			cause.Bisection, cause.PatchTest = cmp.Or(search.Cause.Bisection, cause.Bisection), search.Cause.PatchTest
			search.Cause, search.IsComplete = *cause, true
		}
		return false, nil
	})
}

// storeSearchResult stores a search result by calling change. If the source cannot edit comments, it posts only a requested result.
func (d *Daemon) storeSearchResult(
	id string, thread *ingest.Thread, change func(*storage.Tx, *storage.CaseState) (isRequested bool, err error),
) error {
	return d.Store.Update(func(tx *storage.Tx) error {
		state, err := tx.CaseState(id)
		if state == nil || state.ID != id {
			return err
		}
		c, err := tx.Case(id)
		if c == nil {
			return err
		}
		isRequested, err := change(tx, state)
		if err := errors.Join(err, deleteStalePatchTest(tx, state)); err != nil {
			return err
		}
		attachCause(c, &state.Search)
		if source := d.findSource(state.Source); source != nil && (isRequested || source.Service.isEditable()) {
			err = d.offerComment(tx, source, state, c, thread)
		}
		return errors.Join(err, tx.PutCase(*c), tx.PutCaseState(state))
	})
}
