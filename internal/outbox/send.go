package outbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/storage"
)

// editLimitFactor multiplies MaxPostsPerThread for edits, which send no notification.
const editLimitFactor = 4

// Sender delivers a post's in-flight message to one service.
type Sender interface {
	// Deliver sends the message. After an error the outcome is unknown, unless it wraps one of this package's errors.
	Deliver(ctx context.Context, post *storage.Post) (storage.Receipt, error)
	// QueryDelivery queries whether the message was delivered. It returns [ErrNotSent] if it was not, or [ErrDeliveryUnknown].
	QueryDelivery(ctx context.Context, post *storage.Post) (storage.Receipt, error)
}

// The errors with which a [Sender] reports a definite result.
var (
	// ErrNotSent means that sending again cannot post twice.
	ErrNotSent = errors.New("not sent")
	// ErrDropped means that the message was not sent and must be dropped, for example because the bug is now private.
	ErrDropped = errors.New("dropped")
	// ErrDeliveryUnknown means that the service has no way to query the delivery.
	ErrDeliveryUnknown = errors.New("it may or may not have been sent")
)

// Send runs a SendJob: it resolves the in-flight message of caseID, then sends the next one.
func (o *Outbox) Send(ctx context.Context, caseID string) error {
	post, err := storage.Read(o.options.Store, func(tx *storage.Tx) (*storage.Post, error) { return loadPost(tx, caseID) })
	if post == nil || post.Held {
		return err
	}
	destination, isConfigured := o.options.Destinations[post.Destination]
	if !isConfigured {
		return nil
	}
	if post.InFlight != nil {
		// An earlier process may have made its request just before it was killed.
		if delay := o.options.DeliveryCheckDelay - min(time.Since(post.InFlight.AttemptedAt), time.Since(o.createdAt)); delay > 0 {
			return &queue.RetryAfterError{Delay: delay, Reason: "waiting to check whether the last attempt was delivered"}
		}
		receipt, deliveryErr := destination.Sender.QueryDelivery(ctx, post)
		if err := o.recordOutcome(post, receipt, deliveryErr); err != nil {
			return err
		}
		if isOutcomeUnknown(deliveryErr) {
			return deliveryErr
		}
	}
	post, err = o.claimNextMessage(caseID, destination)
	if post == nil {
		return err
	}
	receipt, sendErr := destination.Sender.Deliver(ctx, post)
	err = o.recordOutcome(post, receipt, sendErr)
	if err != nil || errors.Is(sendErr, ErrDropped) || errors.Is(sendErr, ErrDeliveryUnknown) {
		return err
	}
	return sendErr
}

func isOutcomeUnknown(err error) bool {
	return err != nil && !errors.Is(err, ErrNotSent) && !errors.Is(err, ErrDropped) && !errors.Is(err, ErrDeliveryUnknown)
}

// loadPost returns the outbox entry for a case ID or alias, or nil for an unknown case.
func loadPost(tx *storage.Tx, name string) (*storage.Post, error) {
	state, err := tx.CaseState(name)
	if state == nil {
		return nil, err
	}
	return tx.LoadPost(state.ID, state.Source)
}

// claimNextMessage moves the next message to InFlight. It returns nil if no message may be sent.
func (o *Outbox) claimNextMessage(caseID string, destination Destination) (claimed *storage.Post, err error) {
	err = o.options.Store.Update(func(tx *storage.Tx) error {
		post, err := loadPost(tx, caseID)
		// A merged case is sent only by the job for its new ID.
		if post == nil || post.Case != caseID || post.InFlight != nil || !destination.canSend(post.Next) {
			return err
		}
		post.InFlight, post.Next = post.Next, nil
		post.InFlight.AttemptedAt = time.Now()
		if err := destination.checkRateLimits(tx, post); err != nil {
			return err
		}
		claimed = post
		return tx.PutPost(post)
	})
	if err != nil {
		return nil, err
	}
	return claimed, nil
}

func (d Destination) newSendRecord(post *storage.Post) storage.SendRecord {
	message := post.InFlight
	send := storage.SendRecord{
		SentAt: time.Now(), Case: post.Case, Destination: post.Destination,
		IsSilent: message.Text == "" || d.IsEditable && post.DeliveredCount > 0,
	}
	if message.Mail != nil {
		send.Recipient = message.Mail.To[0]
	}
	return send
}

// checkRateLimits returns an error with a retry delay if sending the in-flight message would exceed an hourly limit.
func (d Destination) checkRateLimits(tx *storage.Tx, post *storage.Post) error {
	pending := d.newSendRecord(post)
	recent, err := tx.ListSendsSince(pending.SentAt.Add(-time.Hour))
	if err != nil {
		return err
	}
	isPostAtDestination := func(s storage.SendRecord) bool { return !s.IsSilent && s.Destination == pending.Destination }
	isEditOnThread := func(s storage.SendRecord) bool { return s.IsSilent && s.Case == pending.Case }
	isReplyToRecipient := func(s storage.SendRecord) bool { return s.Recipient != "" && s.Recipient == pending.Recipient }
	for _, rule := range []struct {
		description string
		limit       int
		matches     func(storage.SendRecord) bool
	}{
		{"posts", d.MaxPostsPerHour, isPostAtDestination},
		{"edits on one thread", editLimitFactor * d.MaxPostsPerThread, isEditOnThread},
		{"replies to one person", d.MaxPostsPerThread, isReplyToRecipient},
	} {
		var times []time.Time
		for _, send := range recent {
			if rule.matches(send) {
				times = append(times, send.SentAt)
			}
		}
		if rule.matches(pending) && len(times) >= rule.limit {
			delay := time.Until(times[len(times)-rule.limit].Add(time.Hour))
			return &queue.RetryAfterError{
				Delay: delay, Reason: fmt.Sprintf("the cap of %d %s an hour is reached", rule.limit, rule.description),
			}
		}
	}
	return nil
}

// recordOutcome stores the result of a delivery attempt or a delivery check.
func (o *Outbox) recordOutcome(attempted *storage.Post, receipt storage.Receipt, deliveryErr error) error {
	outcome := "in-doubt"
	err := o.options.Store.Update(func(tx *storage.Tx) error {
		post, err := tx.LoadPost(attempted.Case, attempted.Destination)
		if err != nil || post.InFlight == nil {
			outcome = "echoed"
			return err
		}
		switch {
		case deliveryErr == nil:
			outcome, err = "sent", o.markDelivered(tx, post, receipt)
		case errors.Is(deliveryErr, ErrNotSent):
			outcome = "not-sent"
			requeueInFlight(post)
		case errors.Is(deliveryErr, ErrDropped):
			recordWithdrawal(post, post.InFlight, deliveryErr.Error())
			outcome, post.InFlight = "dropped", nil
		case errors.Is(deliveryErr, ErrDeliveryUnknown):
			outcome = "held"
			markHeld(post)
		default:
			// The service may still be processing a request that timed out here.
			post.InFlight.AttemptedAt = time.Now()
		}
		return errors.Join(err, tx.PutPost(post))
	})
	if err != nil {
		return fmt.Errorf("recording a send: %w", err)
	}
	o.logOutcome(attempted, outcome, receipt, deliveryErr)
	return nil
}

func (o *Outbox) logOutcome(post *storage.Post, outcome string, receipt storage.Receipt, deliveryErr error) {
	log := o.options.Log.With("case", post.Case, "revision", post.InFlight.Revision)
	switch outcome {
	case "sent":
		log.Info("posted", "url", receipt.URL)
	case "dropped":
		log.Info("not posted", "reason", deliveryErr)
	case "held":
		log.Warn("held for the operator: see \"triagebot drafts\"", "error", deliveryErr)
	}
	if o.options.OnAttempt != nil {
		o.options.OnAttempt(post.Destination, outcome)
	}
}

// markHeld hands the in-flight message to the operator. An approved message gets a new revision, so that a repeat
// of its approval does not send it twice.
func markHeld(post *storage.Post) {
	post.Held = true
	if post.InFlight.Approved && isCurrent(post) {
		post.Revision++
		post.InFlight.Revision = post.Revision
	}
}

func requeueInFlight(post *storage.Post) {
	if isCurrent(post) {
		post.Next = post.InFlight
	}
	post.InFlight, post.Held = nil, false
}

func (o *Outbox) markDelivered(tx *storage.Tx, post *storage.Post, receipt storage.Receipt) error {
	destination := o.options.Destinations[post.Destination]
	send, message := destination.newSendRecord(post), post.InFlight
	post.InFlight, post.Held, post.DeliveredRevision, post.Withdrawal = nil, false, message.Revision, nil
	post.AppliedLabels = append(post.AppliedLabels, message.Labels...)
	if message.Text != "" {
		post.Sent, post.Discarded, post.Receipt = message, nil, receipt
		post.DeliveredCount++
	}
	if post.Next != nil {
		post.Next = destination.extractNewContent(post, *post.Next)
	}
	return tx.AddSend(send, send.SentAt.Add(-time.Hour))
}

// ConfirmRelayedMail records that a mailing list relayed the mail messageID, which proves its delivery.
func (o *Outbox) ConfirmRelayedMail(tx *storage.Tx, caseID, messageID string) error {
	post, err := loadPost(tx, caseID)
	if post == nil || post.InFlight == nil || post.InFlight.Mail == nil || post.InFlight.Mail.MessageID != messageID {
		return err
	}
	return errors.Join(o.markDelivered(tx, post, storage.Receipt{}), o.savePost(tx, post))
}
