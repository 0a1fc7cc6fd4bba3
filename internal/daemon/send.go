package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/storage"
)

// runSendJob runs a send job. It sends a message only if that answers the current thread, so a "mute", a correction or a
// comment that was made private always takes effect first.
func (d *Daemon) runSendJob(ctx context.Context, id string) error {
	var (
		state       *storage.CaseState
		pendingRead *storage.Job
		mayBeMuted  bool
	)
	err := d.Store.View(func(tx *storage.Tx) (err error) {
		state, err = tx.CaseState(id)
		if err != nil {
			return err
		}
		mayBeMuted, err = isMuteUnresolved(tx, id)
		if err != nil {
			return err
		}
		pendingRead, err = tx.Job(storage.JobID{Kind: readJob, Subject: id})
		return err
	})
	switch {
	case err != nil:
		return err
	case state == nil || state.ID != id || state.InputHash != state.TriagedHash:
		return nil // The pending triage enqueues this job again.
	case pendingRead != nil && pendingRead.DeadLettered:
		return newPendingReadError(d.FirstRetry)
	case pendingRead != nil:
		// A manual retry can make the read run earlier.
		return newPendingReadError(min(time.Until(pendingRead.NotBefore), d.FirstRetry))
	case mayBeMuted:
		return &queue.RetryAfterError{Delay: d.FirstRetry, Reason: "waiting for the role of the author of a mute command"}
	}
	if stale, err := d.isStale(ctx, state); err != nil {
		return toQueueError(err)
	} else if stale {
		if err := d.Store.Update(func(tx *storage.Tx) error { return d.enqueueRead(tx, id, state.Source) }); err != nil {
			return err
		}
		return newPendingReadError(0)
	}
	if isWithdrawn, err := d.checkDuplicate(ctx, id); isWithdrawn || err != nil {
		return toQueueError(err)
	}
	return toQueueError(d.outbox.Send(ctx, id))
}

// checkDuplicate withdraws the comment and enqueues a triage if the duplicate that it names is no longer public.
func (d *Daemon) checkDuplicate(ctx context.Context, id string) (isWithdrawn bool, err error) {
	c, _, err := d.Store.Case(id)
	if c.DuplicateOf == "" {
		return false, err
	}
	if public, err := d.isStillPublic(ctx, c.DuplicateOf); public || err != nil {
		return false, err
	}
	return true, d.Store.Update(func(tx *storage.Tx) error {
		return errors.Join(d.hideCase(tx, c.DuplicateOf), d.invalidateTriage(tx, id))
	})
}

const pendingReadReason = "waiting for a read of the thread"

func newPendingReadError(delay time.Duration) error {
	const minDelay = 200 * time.Millisecond
	return &queue.RetryAfterError{Delay: max(delay, minDelay), Reason: pendingReadReason}
}

// isStale reports whether the thread has changed on its tracker since the last read.
func (d *Daemon) isStale(ctx context.Context, state *storage.CaseState) (bool, error) {
	source := d.findSource(state.Source)
	if source == nil || !source.isTracker() || state.InputHash.Thread == "" {
		return false, nil
	}
	live, err := source.readThread(ctx, d.Store, state.ID)
	if errors.Is(err, remote.ErrGone) {
		return true, nil
	}
	live.thread.ID = state.ID
	isEdited := state.InputHash.Thread != storage.HashThread(&live.thread)
	return isEdited || live.issueState.Closed != state.Closed || live.issueState.BlockReason != state.BlockReason, err
}
