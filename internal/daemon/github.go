package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/storage"
)

// GitHub is the Service for one repository.
type GitHub struct {
	Repository github.Repository
	// Client returns a client that is authorized for a repository.
	Client func(context.Context, github.Repository) (*github.Client, error)
}

// parseCaseID returns the id in lower case, because GitHub's names are case-insensitive.
func (g *GitHub) parseCaseID(name string) (string, bool) {
	ref, ok := github.ParseRef(name)
	return strings.ToLower(ref.String()), ok && strings.EqualFold(ref.Repository().String(), g.Repository.String())
}

func (*GitHub) isEditable() bool { return true }

// Check implements Service.
func (g *GitHub) Check(ctx context.Context) (string, error) {
	client, err := g.Client(ctx, g.Repository)
	if err != nil {
		return "", err
	}
	if _, _, err := client.ListChanged(ctx, g.Repository, remote.Cursor{}); err != nil {
		return "", err
	}
	login, err := client.Login(ctx)
	if err != nil {
		return "", err
	}
	role, err := client.FetchRole(ctx, g.Repository, login)
	if role == github.RoleUnknown {
		return "readable as " + login + ", but MAINTAINERS' COMMANDS ARE IGNORED: the account needs push access to read roles", err
	}
	return "readable as " + login, err
}

func (g *GitHub) listChanged(ctx context.Context, cursor remote.Cursor) ([]string, remote.Cursor, error) {
	client, err := g.Client(ctx, g.Repository)
	if err != nil {
		return nil, cursor, err
	}
	return g.convertChanges(client.ListChanged(ctx, g.Repository, cursor))
}

func (g *GitHub) listOpen(ctx context.Context, cursor remote.Cursor) ([]string, remote.Cursor, error) {
	client, err := g.Client(ctx, g.Repository)
	if err != nil {
		return nil, cursor, err
	}
	return g.convertChanges(client.ListOpen(ctx, g.Repository, cursor))
}

func (g *GitHub) convertChanges(changes []remote.Change, next remote.Cursor, err error) ([]string, remote.Cursor, error) {
	ids := make([]string, len(changes))
	for i, change := range changes {
		ids[i], _ = g.parseCaseID(g.Repository.Issue(change.Number).String())
	}
	return ids, next, err
}

func (g *GitHub) readThread(ctx context.Context, _ *storage.Store, id string) (threadSnapshot, error) {
	client, err := g.Client(ctx, g.Repository)
	if err != nil {
		return threadSnapshot{}, err
	}
	login, err := client.Login(ctx)
	if err != nil {
		return threadSnapshot{}, err
	}
	ref, _ := github.ParseRef(id)
	issue, err := client.FetchIssue(ctx, ref)
	if err != nil {
		return threadSnapshot{}, err
	}
	if currentID, isSameRepository := g.parseCaseID(issue.Ref.String()); !isSameRepository || currentID != id {
		// A transferred issue may be in a repository that is not configured.
		return threadSnapshot{}, fmt.Errorf("%w: the issue has moved to %s", remote.ErrGone, issue.Ref)
	}
	snapshot := threadSnapshot{thread: issue.Thread, issueState: convertIssueState(&issue), botNames: []string{login}}
	snapshot.thread.Messages = nil
	for i, post := range issue.Posts {
		if i == 0 || !post.IsBot {
			snapshot.thread.Messages = append(snapshot.thread.Messages, issue.Thread.Messages[i])
		}
		if !post.IsBot {
			snapshot.comments = append(snapshot.comments, newTrackerComment(post))
		}
	}
	snapshot.issueState.IsDraftOrReviewed = issue.IsDraft
	if issue.IsPullRequest && issue.IsOpen && !issue.IsDraft {
		snapshot.issueState.IsDraftOrReviewed, err = client.IsReviewed(ctx, issue.Ref, snapshot.issueState.Reporter)
	}
	return snapshot, err
}

func convertIssueState(issue *github.Issue) storage.IssueState {
	first := issue.Posts[0]
	state := storage.IssueState{Opened: first.Created, Reporter: first.Author, Closed: !issue.IsOpen, Labels: issue.Labels}
	switch {
	case issue.IsLocked:
		state.BlockReason = storage.ThreadLocked
	case issue.IsDraft:
		state.NoAutoPostReason = storage.DraftPullRequest
	case first.IsBot:
		state.NoAutoPostReason = storage.OpenedByBot
	}
	return state
}

func (g *GitHub) isMaintainer(ctx context.Context, _ *Project, r *comment) (bool, error) {
	client, err := g.Client(ctx, g.Repository)
	if err != nil {
		return false, err
	}
	role, err := client.FetchRole(ctx, g.Repository, r.author)
	return role.IsMaintainer(), err
}

func (*GitHub) composeReply(_ *storage.Tx, _ *Project, reply publish.Reply, _ string) (storage.OutboxMessage, error) {
	return storage.OutboxMessage{Text: reply.RenderMarkdown()}, nil
}

// QueryDelivery implements outbox.Sender. Delivery finds the existing comment before each write, so it is always safe to repeat.
func (*GitHub) QueryDelivery(context.Context, *storage.Post) (storage.Receipt, error) {
	return storage.Receipt{}, outbox.ErrNotSent
}

// Deliver implements outbox.Sender.
func (g *GitHub) Deliver(ctx context.Context, post *storage.Post) (storage.Receipt, error) {
	client, err := g.Client(ctx, g.Repository)
	if err != nil {
		return storage.Receipt{}, toOutboxError(err)
	}
	ref, _ := github.ParseRef(post.Case)
	var comment github.Comment
	if post.InFlight.Text != "" {
		comment, err = writeComment(ctx, client, ref, post)
		if err != nil {
			return storage.Receipt{}, err
		}
	}
	// The comment may have been posted already, so an error here is never outbox.ErrNotSent.
	_, err = client.AddLabels(ctx, ref, post.InFlight.Labels)
	if err == nil {
		err = client.CreateCheckRuns(ctx, ref, post.InFlight.Checks)
	}
	return storage.Receipt{ID: comment.ID, URL: comment.URL}, err
}

func writeComment(ctx context.Context, client *github.Client, ref github.IssueRef, post *storage.Post) (github.Comment, error) {
	comment, found, err := client.FindComment(ctx, ref)
	switch message := post.InFlight; {
	case err != nil || found && comment.HasBody(message.Text):
	case found:
		comment, err = client.EditComment(ctx, ref, comment.ID, message.Text)
	case post.DeliveredCount > 0 && message.RequestNumber <= outbox.FindLastAnsweredRequest(post):
		return comment, fmt.Errorf("%w: the bot's comment was deleted", outbox.ErrDropped)
	default:
		comment, err = client.CreateComment(ctx, ref, message.Text)
	}
	return comment, toOutboxError(err)
}

// newWebhookHandler returns the webhook handler. It acknowledges an event only once its read job is on disk,
// because GitHub never retries.
func (d *Daemon) newWebhookHandler(webhook *github.Webhook) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		event, err := webhook.Read(r)
		if err != nil {
			status := http.StatusBadRequest
			if errors.Is(err, github.ErrSignature) {
				status = http.StatusUnauthorized
			}
			d.metrics.rejectedWebhooks.Inc()
			http.Error(w, err.Error(), status)
			return
		}
		// Another App's label or edit can change the triage. A comment with the bot's marker never does.
		if sources, id := d.findTrackers(event.Ref.String()); len(sources) > 0 && !event.HasMarker {
			err = d.Store.UpdateInGroup(func(tx *storage.Tx) error {
				if isNew, err := tx.RecordDelivery(event.Delivery, time.Now()); !isNew || err != nil {
					return err
				}
				tx.OnCommit(d.metrics.events.WithLabelValues(sources[0].Name, "webhook").Inc)
				return d.enqueueRead(tx, id, sources[0].Name)
			})
		}
		if err != nil {
			d.Log.Error("cannot store a webhook", "delivery", event.Delivery, "error", err)
			http.Error(w, "the event was not stored", http.StatusServiceUnavailable)
			return
		}
		w.WriteHeader(http.StatusAccepted)
	}
}
