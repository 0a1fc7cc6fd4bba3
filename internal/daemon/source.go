package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/policy"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/storage"
)

// Project holds the settings that a project's sources share.
type Project struct {
	// Policy limits what is posted. Its PostingOff field is derived from Source.Mode.
	Policy policy.Settings
	// Labels maps a target id to a label.
	Labels map[string]string
	// TrustedReporters lists the tracker logins whose reproducers run on hardware without a command.
	TrustedReporters []string
	// Maintainers lists mail addresses, for the services that have no roles.
	Maintainers                  []string
	PostsPerHour, PostsPerThread int
}

func containsFold(list []string, word string) bool {
	return slices.ContainsFunc(list, func(entry string) bool { return strings.EqualFold(entry, word) })
}

// Source is a repository, a product or a mailbox.
type Source struct {
	Name    string
	Project Project
	Mode    outbox.Mode
	// PollInterval is the interval between two polls of a tracker.
	PollInterval time.Duration
	Service      Service

	// monitor records the requests to the tracker or to the IMAP server. [NewAdminService] sets it.
	monitor *monitor
}

// readThread calls s.Service.readThread, and records the result of a request to a tracker.
func (s *Source) readThread(ctx context.Context, store *storage.Store, id string) (snapshot threadSnapshot, err error) {
	if !s.isTracker() {
		return s.Service.readThread(ctx, store, id)
	}
	err = s.monitor.trackJobRequest(slowResponseThreshold, func() (err error) {
		snapshot, err = s.Service.readThread(ctx, store, id)
		return err
	})
	return snapshot, err
}

// trackerSender is a tracker's outbox.Sender that records the result of each delivery.
type trackerSender struct {
	outbox.Sender
	monitor *monitor
}

// Deliver implements outbox.Sender.
func (s trackerSender) Deliver(ctx context.Context, post *storage.Post) (receipt storage.Receipt, err error) {
	err = s.monitor.trackJobRequest(slowOperationThreshold, func() (err error) {
		receipt, err = s.Sender.Deliver(ctx, post)
		return err
	})
	return receipt, err
}

func (s *Source) isTracker() bool {
	_, ok := s.Service.(tracker)
	return ok
}

// Service is the behaviour that differs between the kinds of source.
type Service interface {
	outbox.Sender
	// Check tests the settings against the service without changing anything, and returns a status line.
	Check(ctx context.Context) (string, error)

	// readThread returns the current thread. The error wraps remote.ErrGone if the thread is deleted or hidden.
	readThread(ctx context.Context, store *storage.Store, id string) (threadSnapshot, error)
	isMaintainer(ctx context.Context, project *Project, r *comment) (bool, error)
	// composeReply formats reply as an answer to the message parentID, or returns errUnanswerable.
	composeReply(tx *storage.Tx, project *Project, reply publish.Reply, parentID string) (storage.OutboxMessage, error)
	// isEditable reports whether the service can edit a comment. Such a service also has labels.
	isEditable() bool
}

var errUnanswerable = errors.New("the mail may not be answered")

// tracker is a service that numbers its cases and can be polled.
type tracker interface {
	Service
	// parseCaseID returns the case id for name, and whether name belongs to this tracker.
	parseCaseID(name string) (string, bool)
	listChanged(ctx context.Context, cursor remote.Cursor) (ids []string, next remote.Cursor, err error)
	// listOpen lists the changed cases that are open.
	listOpen(ctx context.Context, cursor remote.Cursor) (ids []string, next remote.Cursor, err error)
}

// threadSnapshot is a thread with its metadata, as one read returned it.
type threadSnapshot struct {
	thread     ingest.Thread
	issueState storage.IssueState
	// comments are the messages that people (not bots) wrote, oldest first.
	comments []comment
	// botNames lists the bot's other names on this service.
	botNames []string
}

// comment is a message that may contain commands.
type comment struct {
	id, author, text string
	date             time.Time
	// isVerified is false if the author could be forged.
	isVerified bool
}

// newTrackerComment converts a post on a tracker, which authenticates every author.
func newTrackerComment(post remote.Post) comment {
	return comment{id: post.ID, author: post.Author, text: post.Body, date: post.Created, isVerified: true}
}

// toQueueError converts a service's rate limit or permanent failure to the queue's corresponding error.
func toQueueError(err error) error {
	switch class, wait := remote.Classify(err); {
	case wait > 0:
		return &queue.RetryAfterError{Delay: wait, Reason: err.Error()}
	case class == remote.Permanent:
		return fmt.Errorf("%w: %w", queue.ErrPermanent, err)
	}
	return err
}

// toOutboxError converts the error of a write to a tracker to the outbox's corresponding error.
func toOutboxError(err error) error {
	switch class, _ := remote.Classify(err); {
	case err == nil || class == remote.Uncertain:
		return err
	case errors.Is(err, remote.ErrGone):
		return fmt.Errorf("%w: %w", outbox.ErrDropped, err)
	}
	return fmt.Errorf("%w: %w", outbox.ErrNotSent, err)
}
