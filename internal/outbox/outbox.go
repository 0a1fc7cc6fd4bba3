// Package outbox separates the decision to post from the delivery.
//
// The daemon enqueues a message in the transaction that stores the case. The states of a message are:
//
//	enqueue ─► Next ──(approved, or post = "auto")──► InFlight ─► Sent
//	            ▲                                        │
//	            └──────── definitely not delivered ──────┤
//	                                                     └─► held: outcome unknown
//
// A message is stored as in flight before it is sent, so a crash or a lost response leaves a record that its outcome is
// unknown. Nothing more is sent on that thread until a query to the service, the mailing list's copy or the operator
// resolves it.
package outbox

import (
	"log/slog"
	"slices"
	"time"

	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/storage"
)

// SendJob is the kind of the job that sends a case's pending messages.
const SendJob = "send"

// Mode is the value of a source's post setting.
type Mode string

// The modes.
const (
	Auto   Mode = "auto"
	Review Mode = "review"
	Off    Mode = "off"
)

// Destination is a repository, product or mailbox that receives posts.
type Destination struct {
	Mode Mode
	// IsEditable means that a case's later messages replace its first.
	IsEditable bool
	// MaxPostsPerHour limits the new posts per hour. MaxPostsPerThread limits the posts on one thread, and the posts to one recipient
	// per hour.
	MaxPostsPerHour, MaxPostsPerThread int
	Sender                             Sender
}

// Options configures an Outbox.
type Options struct {
	Store *storage.Store
	Queue *queue.Queue
	// Destinations are keyed by the source's name.
	Destinations map[string]Destination
	// DeliveryCheckDelay is the delay between a lost response and the delivery check, so that the service can finish the request.
	DeliveryCheckDelay time.Duration
	Log                *slog.Logger
	// OnAttempt is called after every attempt. It may be nil.
	OnAttempt func(destination, outcome string)
}

// Outbox is safe for concurrent use.
type Outbox struct {
	options   Options
	createdAt time.Time
}

// New returns an Outbox.
func New(options Options) *Outbox { return &Outbox{options: options, createdAt: time.Now()} }

// Enqueue makes message the only pending message of a case. It replaces an unsent message, and is dropped if it has no
// new content. An empty message withdraws the unsent one.
func (o *Outbox) Enqueue(tx *storage.Tx, state *storage.CaseState, message storage.OutboxMessage) error {
	post, err := tx.LoadPost(state.ID, state.Source)
	if err != nil {
		return err
	}
	destination := o.options.Destinations[state.Source]
	message.ThreadHash = state.InputHash.Thread
	// A comment that names another backend does not revive a discarded message, but a command that sets the targets does.
	if destination.isDiscarded(post, &message) && state.Overrides.Targets == nil {
		message.Labels = nil
	}
	next := destination.extractNewContent(post, message)
	current := findCurrentMessage(post)
	if isSameMessage(current, next) {
		if current == nil {
			return o.scheduleSend(tx, post)
		}
		current.ThreadHash = message.ThreadHash
		return o.savePost(tx, post)
	}
	if current != nil {
		recordWithdrawal(post, current, describeChange(state, current, next))
	}
	post.Revision++
	post.Next = next
	if next != nil {
		next.Revision, next.CreatedAt = post.Revision, time.Now()
		next.Draft = destination.Mode == Review || !destination.IsEditable && post.DeliveredCount >= destination.MaxPostsPerThread
	}
	return o.savePost(tx, post)
}

// isCurrent reports whether the in-flight message is the latest revision, neither replaced nor withdrawn.
func isCurrent(post *storage.Post) bool {
	return post.InFlight != nil && post.InFlight.Revision == post.Revision
}

// findCurrentMessage returns the latest revision if it is neither delivered nor withdrawn, or nil.
func findCurrentMessage(post *storage.Post) *storage.OutboxMessage {
	if post.Next == nil && isCurrent(post) {
		return post.InFlight
	}
	return post.Next
}

func isSameMessage(a, b *storage.OutboxMessage) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Text == b.Text && a.ReviewHash == b.ReviewHash && a.RequestNumber == b.RequestNumber && slices.Equal(a.Labels, b.Labels)
}

// extractNewContent returns the part of message that was neither sent nor discarded, or nil.
func (d Destination) extractNewContent(post *storage.Post, message storage.OutboxMessage) *storage.OutboxMessage {
	message.Labels = slices.DeleteFunc(slices.Clone(message.Labels), func(label string) bool {
		return slices.Contains(post.AppliedLabels, label)
	})
	// An edit with an unknown outcome may have replaced the sent text.
	isSentTextCurrent := post.InFlight == nil || !d.IsEditable
	if isSentTextCurrent && d.isRepeat(post.Sent, &message) || d.isDiscarded(post, &message) {
		message.Text, message.Mail, message.Checks = "", nil, nil
	}
	if d.Mode != Auto && d.Mode != Review || message.Text == "" && len(message.Labels) == 0 {
		return nil
	}
	return &message
}

// hasSameVerdict reports whether message gives the verdict of previous, in answer to the same request.
func hasSameVerdict(previous, message *storage.OutboxMessage) bool {
	return previous != nil && previous.RequestNumber == message.RequestNumber && previous.ReviewHash == message.ReviewHash &&
		previous.Verdict == message.Verdict
}

// isRepeat reports whether message adds nothing to the sent message. An edit notifies nobody, so any new text justifies one.
func (d Destination) isRepeat(sent, message *storage.OutboxMessage) bool {
	return hasSameVerdict(sent, message) && (!d.IsEditable || sent.Text == message.Text)
}

// isDiscarded reports whether the operator has discarded a message with the verdict of message, in any wording. The exception
// is an edit of a comment whose reproducer or duplicate has changed since: the old one may now be private.
func (d Destination) isDiscarded(post *storage.Post, message *storage.OutboxMessage) bool {
	if !hasSameVerdict(post.Discarded, message) {
		return false
	}
	return !d.IsEditable || post.Sent == nil || message.Subject == post.Sent.Subject || message.Subject == post.Discarded.Subject
}

// canSend reports whether message may be sent. It also checks the current mode, which the operator may have changed.
func (d Destination) canSend(message *storage.OutboxMessage) bool {
	return message != nil && (d.Mode == Auto && !message.Draft || message.Approved && (d.Mode == Auto || d.Mode == Review))
}

// savePost stores post, and schedules its send job if there is anything to send or verify.
func (o *Outbox) savePost(tx *storage.Tx, post *storage.Post) error {
	if err := tx.PutPost(post); err != nil {
		return err
	}
	return o.scheduleSend(tx, post)
}

// scheduleSend enqueues the send job of post. With nothing to send it deletes that job, whose failures are then obsolete.
func (o *Outbox) scheduleSend(tx *storage.Tx, post *storage.Post) error {
	id := storage.JobID{Kind: SendJob, Subject: post.Case}
	if post.Held || post.InFlight == nil && !o.options.Destinations[post.Destination].canSend(post.Next) {
		return o.options.Queue.Delete(tx, id)
	}
	return o.options.Queue.Add(tx, storage.Job{JobID: id, Owner: post.Destination})
}

// FindLastAnsweredRequest returns the number of the last request whose response was sent or discarded.
func FindLastAnsweredRequest(post *storage.Post) int {
	lastRequest := 0
	for _, message := range []*storage.OutboxMessage{post.Sent, post.Discarded} {
		if message != nil {
			lastRequest = max(lastRequest, message.RequestNumber)
		}
	}
	return lastRequest
}
