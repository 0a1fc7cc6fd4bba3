package daemon

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/backend-triage/triagebot/ingest/bugzilla/rest"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/storage"
)

// Bugzilla is the Service for one product.
type Bugzilla struct {
	Client  *rest.Client
	Product string
}

func (b *Bugzilla) parseCaseID(name string) (string, bool) {
	if b.Client == nil {
		return "", false
	}
	number, ok := b.Client.ParseCaseID(name)
	return b.Client.CaseID(number), ok
}

func (*Bugzilla) isEditable() bool { return false }

// Check implements Service.
func (b *Bugzilla) Check(ctx context.Context) (string, error) {
	_, cursor, err := b.Client.ListChanged(ctx, remote.Cursor{})
	if err == nil {
		_, _, err = b.Client.ListChanged(ctx, cursor)
	}
	if err != nil {
		return "", err
	}
	found, err := b.Client.HasBugs(ctx)
	if !found {
		return fmt.Sprintf("searchable, but NO BUG has the product %q: check its name", b.Product), err
	}
	return "searchable", err
}

func (b *Bugzilla) listChanged(ctx context.Context, cursor remote.Cursor) ([]string, remote.Cursor, error) {
	return b.convertChanges(b.Client.ListChanged(ctx, cursor))
}

func (b *Bugzilla) listOpen(ctx context.Context, cursor remote.Cursor) ([]string, remote.Cursor, error) {
	return b.convertChanges(b.Client.ListOpen(ctx, cursor))
}

func (b *Bugzilla) convertChanges(changes []remote.Change, next remote.Cursor, err error) ([]string, remote.Cursor, error) {
	ids := make([]string, len(changes))
	for i, change := range changes {
		ids[i] = b.Client.CaseID(change.Number)
	}
	return ids, next, err
}

func (b *Bugzilla) readThread(ctx context.Context, _ *storage.Store, id string) (threadSnapshot, error) {
	number, _ := b.Client.ParseCaseID(id)
	bug, err := b.Client.FetchBug(ctx, number)
	if err != nil {
		return threadSnapshot{}, err
	}
	fields, first := bug.Thread.Messages[0].Fields, bug.Posts[0]
	switch {
	case !bug.Thread.IsPublic():
		return threadSnapshot{}, fmt.Errorf("%w: the bug is restricted", remote.ErrGone)
	case !strings.EqualFold(fields.Product, b.Product):
		return threadSnapshot{}, fmt.Errorf("%w: the bug is in another product", remote.ErrGone)
	}
	snapshot := threadSnapshot{
		thread:     bug.Thread,
		issueState: storage.IssueState{Opened: first.Created, Reporter: first.Author, Closed: !bug.IsOpen, Labels: fields.Keywords},
	}
	for _, post := range bug.Posts {
		snapshot.comments = append(snapshot.comments, newTrackerComment(post))
	}
	return snapshot, nil
}

func (*Bugzilla) isMaintainer(_ context.Context, project *Project, r *comment) (bool, error) {
	return containsFold(project.Maintainers, r.author), nil
}

func (*Bugzilla) composeReply(_ *storage.Tx, _ *Project, reply publish.Reply, _ string) (storage.OutboxMessage, error) {
	return storage.OutboxMessage{Text: reply.RenderPlainText()}, nil
}

// QueryDelivery implements outbox.Sender.
func (b *Bugzilla) QueryDelivery(ctx context.Context, post *storage.Post) (storage.Receipt, error) {
	number, _ := b.Client.ParseCaseID(post.Case)
	id, found, err := b.Client.FindComment(ctx, number, post.InFlight.Text, post.Receipt.ID)
	if errors.Is(err, remote.ErrGone) {
		// The bug may become visible again, with the comment on it.
		err = fmt.Errorf("%w: %w", outbox.ErrDeliveryUnknown, err)
	} else if err == nil && !found {
		err = outbox.ErrNotSent
	}
	return storage.Receipt{ID: id, URL: b.Client.URL(number)}, err
}

// Deliver implements outbox.Sender.
func (b *Bugzilla) Deliver(ctx context.Context, post *storage.Post) (storage.Receipt, error) {
	number, _ := b.Client.ParseCaseID(post.Case)
	// A slow server may have completed an earlier attempt after the last lookup.
	id, found, err := b.Client.FindComment(ctx, number, post.InFlight.Text, post.Receipt.ID)
	if err == nil && !found {
		id, err = b.Client.PostComment(ctx, number, post.InFlight.Text)
	}
	return storage.Receipt{ID: id, URL: b.Client.URL(number)}, toOutboxError(err)
}
