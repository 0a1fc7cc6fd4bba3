package daemon

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/policy"
	"github.com/backend-triage/triagebot/storage"
)

// runReadJob runs a readJob.
func (d *Daemon) runReadJob(ctx context.Context, id string) error {
	previous, err := storage.Read(d.Store, func(tx *storage.Tx) (*storage.CaseState, error) { return tx.CaseState(id) })
	if err != nil || previous != nil && previous.ID != id {
		return err // The case was merged, and the merge enqueued a read of the surviving id.
	}
	sources, _ := d.findTrackers(id)
	if len(sources) == 0 && previous != nil && d.findSource(previous.Source) != nil {
		sources = []*Source{d.findSource(previous.Source)}
	}
	goneErr := errors.New("its source is no longer in the settings")
	for _, source := range sources {
		snapshot, err := source.readThread(ctx, d.Store, id)
		if err == nil {
			snapshot.thread.ID = id
			return d.syncThread(ctx, source, previous, &snapshot)
		}
		if !errors.Is(err, remote.ErrGone) {
			return toQueueError(err)
		}
		goneErr = err
	}
	d.Log.Info("case cannot be read", "case", id, "reason", goneErr)
	return d.Store.Update(func(tx *storage.Tx) error { return d.markUnavailable(tx, id, goneErr.Error()) })
}

// markUnavailable deletes the stored text of a thread that was deleted or hidden, and withdraws the unsent comment.
func (d *Daemon) markUnavailable(tx *storage.Tx, id, reason string) error {
	state, err := tx.CaseState(id)
	if state == nil {
		return err
	}
	state.BlockReason, state.NoPostReason, state.NoPostCode = storage.ThreadUnavailable, reason, string(policy.Unavailable)
	state.InputHash, state.TriagedHash = storage.InputHash{}, storage.InputHash{}
	state.ReproducerChanged = true // If the thread returns, there is no earlier reproducer to compare it with.
	state.Search = storage.Search{BuildRequests: state.Search.BuildRequests}
	return errors.Join(d.hideCase(tx, state.ID), tx.DeleteCaseData(state.ID), tx.PutCaseState(state),
		d.outbox.Withdraw(tx, state, policy.Unavailable.Describe()))
}

// hideCase removes the references to the case id immediately, without waiting for its next triage.
func (d *Daemon) hideCase(tx *storage.Tx, id string) error {
	linked, err := tx.MarkPrivate(id)
	for _, other := range linked {
		err = errors.Join(err, d.invalidateTriage(tx, other))
	}
	return err
}

// invalidateTriage blocks the unsent comment of the case id until the case has been triaged again.
func (d *Daemon) invalidateTriage(tx *storage.Tx, id string) error {
	state, err := tx.CaseState(id)
	if state == nil {
		return err
	}
	state.TriagedHash = storage.InputHash{}
	return errors.Join(tx.PutCaseState(state), d.queue.Add(tx, newTriageJob(state)))
}

func newTriageJob(state *storage.CaseState) storage.Job {
	return storage.Job{JobID: storage.JobID{Kind: triageJob, Subject: state.ID}, Owner: state.Source + " " + state.Reporter}
}

// syncThread stores snapshot, executes its commands, and enqueues a triage if anything changed. previous is nil for a new case.
func (d *Daemon) syncThread(ctx context.Context, source *Source, previous *storage.CaseState, snapshot *threadSnapshot) error {
	progress, err := d.loadProgress(source.Name)
	if err != nil {
		return err
	}
	if source.isTracker() && snapshot.issueState.Opened.Before(progress.FirstStart) {
		snapshot.issueState.NoAutoPostReason = storage.PredatesFirstStart
	}
	batch := d.parseCommands(ctx, source, previous, snapshot, progress.FirstStart)
	d.logCommands(snapshot.thread.ID, batch)
	threadHash := storage.HashThread(&snapshot.thread)
	revised, err := d.changesReproducer(previous, &snapshot.thread, threadHash)
	if err != nil {
		return err
	}
	return d.Store.UpdateInGroup(func(tx *storage.Tx) error {
		state, err := tx.CaseState(snapshot.thread.ID)
		if err != nil || state != nil && state.ID != snapshot.thread.ID {
			return err
		}
		state = cmp.Or(state, &storage.CaseState{ID: snapshot.thread.ID})
		if err := changeSource(tx, state, source.Name); err != nil {
			return err
		}
		state.IssueState, state.ReproducerChanged = snapshot.issueState, state.ReproducerChanged || revised
		for _, c := range batch.commands {
			if err := c.execute(tx, source, state); err != nil {
				return err
			}
		}
		return errors.Join(
			d.storeThread(tx, state, &snapshot.thread, threadHash),
			d.enqueueBuilds(tx, state),
			d.enqueueRoleJobs(tx, state, batch.unresolved),
		)
	})
}

// changeSource assigns a case to another source together with its outbox entry, as when a bug moves between two configured products.
func changeSource(tx *storage.Tx, state *storage.CaseState, source string) error {
	previousSource := cmp.Or(state.Source, source)
	state.Source = source
	if previousSource == source {
		return nil
	}
	return tx.MovePost(state.ID, previousSource, source)
}

func (d *Daemon) storeThread(tx *storage.Tx, state *storage.CaseState, thread *ingest.Thread, threadHash string) error {
	previousHash := state.InputHash
	state.InputHash = storage.InputHash{Thread: threadHash, State: hashState(state)}
	if err := tx.PutCaseState(state); err != nil || state.InputHash == previousHash {
		return err
	}
	if state.Muted {
		if err := d.outbox.Withdraw(tx, state, outbox.MutedReason); err != nil {
			return err
		}
	}
	if !thread.IsPublic() {
		if err := d.hideCase(tx, state.ID); err != nil {
			return err
		}
	}
	job := newTriageJob(state)
	if state.Muted || state.RequestCount == 0 && (state.NoAutoPostReason != "" || state.Closed) {
		job.Priority = backgroundPriority
	}
	return errors.Join(tx.PutThread(thread), d.queue.Add(tx, job))
}

// hashState returns the hash of the fields of state that affect a triage or its comment.
func hashState(state *storage.CaseState) string {
	inputs := storage.CaseState{
		Source: state.Source, IssueState: state.IssueState, Muted: state.Muted,
		Overrides: state.Overrides, RequestCount: state.RequestCount, Request: state.Request,
	}
	sum := sha256.New()
	// Only a date after the year 9999 fails to encode, and storing the value reports that error.
	_ = json.NewEncoder(sum).Encode(&inputs)
	return hex.EncodeToString(sum.Sum(nil)[:storage.InputHashLength/2])
}
