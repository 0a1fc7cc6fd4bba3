package daemon

import (
	"context"
	"errors"

	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/digest"
	"github.com/backend-triage/triagebot/storage"
)

// Mailer returns the sender of the weekly digests.
func (d *AdminService) Mailer() *digest.Mailer { return d.mailer }

func (d *AdminService) newMailer() *digest.Mailer {
	return &digest.Mailer{
		Settings: d.Digests, Store: d.Store, Log: d.Log, Runners: d.Runners, IsOpenAndPublic: d.isStillOpen,
		Send: func(ctx context.Context, to []string, raw []byte) error {
			return d.smtpMonitor.trackJobRequest(slowResponseThreshold, func() error { return d.Digests.Sender.Send(ctx, to, raw) })
		},
	}
}

func (d *AdminService) isStillOpen(ctx context.Context, id string) (bool, error) {
	return d.checkLiveState(ctx, id, func(s storage.IssueState) bool { return !s.Closed && !s.IsDraftOrReviewed })
}

func (d *AdminService) isStillPublic(ctx context.Context, id string) (bool, error) {
	return d.checkLiveState(ctx, id, func(storage.IssueState) bool { return true })
}

// checkLiveState reports whether the case id is public and its issue state satisfies predicate. It queries the tracker,
// because restricting a bug or hiding a repository may send no event.
func (d *AdminService) checkLiveState(ctx context.Context, id string, predicate func(storage.IssueState) bool) (bool, error) {
	summary, err := storage.Read(d.Store, func(tx *storage.Tx) (*storage.Summary, error) { return tx.Summary(id) })
	if summary == nil || !summary.Public || !predicate(storage.IssueState{Closed: summary.Closed}) {
		return false, err
	}
	source := d.findSource(summary.Source)
	if source == nil || !source.isTracker() {
		return true, nil
	}
	live, err := source.readThread(ctx, d.Store, id)
	switch {
	case err == nil && live.thread.IsPublic() && predicate(live.issueState):
		return true, nil
	case err != nil && !errors.Is(err, remote.ErrGone):
		return false, err
	}
	return false, d.Store.Update(func(tx *storage.Tx) error { return d.enqueueRead(tx, id, source.Name) })
}
