package outbox

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/backend-triage/triagebot/storage"
)

// Draft is a message that needs the operator's approval.
type Draft struct {
	Case        string `json:"case"`
	Destination string `json:"destination"`
	// Held marks a mail that may have been sent already.
	Held bool `json:"held,omitempty"`
	// Withdrawal is set if an earlier revision was approved but not sent.
	Withdrawal *storage.Withdrawal `json:"withdrawal,omitempty"`
	storage.OutboxMessage
}

// FindDraft returns the message in post that needs the operator's decision, or nil.
func (o *Outbox) FindDraft(post *storage.Post) *storage.OutboxMessage {
	switch {
	case post.Held:
		return post.InFlight
	case o.options.Destinations[post.Destination].canSend(post.Next):
		return nil
	}
	return post.Next
}

// ListDrafts returns the drafts and held mails of caseID, oldest first. An empty caseID selects all cases.
func (o *Outbox) ListDrafts(caseID string) ([]Draft, error) {
	posts, err := storage.Read(o.options.Store, (*storage.Tx).ListUnsentPosts)
	drafts := []Draft{}
	for i := range posts {
		post := &posts[i]
		if message := o.FindDraft(post); message != nil && (caseID == "" || caseID == post.Case) {
			draft := Draft{Case: post.Case, Destination: post.Destination, Held: post.Held, OutboxMessage: *message}
			if post.Withdrawal != nil && post.Withdrawal.WasSendable && !post.Held {
				draft.Withdrawal = post.Withdrawal
			}
			drafts = append(drafts, draft)
		}
	}
	slices.SortFunc(drafts, func(a, b Draft) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Case, b.Case)) })
	return drafts, err
}

// Approve allows one revision to be sent. A held mail is resent byte for byte.
func (o *Outbox) Approve(caseID string, revision int) error {
	return o.applyDecision(caseID, func(_ *storage.Tx, post *storage.Post) error {
		message, err := o.requireDraft(post, revision)
		if err != nil {
			return err
		}
		message.Approved = true
		switch {
		case !o.options.Destinations[post.Destination].canSend(message):
			return fmt.Errorf(`%s is not in the settings, or has post = "off"`, post.Destination)
		case post.Held && !isCurrent(post):
			return errors.New("the case has changed or was muted since this mail was written: discard it")
		case post.Held:
			requeueInFlight(post)
		}
		return nil
	})
}

// Discard drops one revision: a draft, a held mail, or a message whose send job has failed. No message with the same verdict
// becomes a draft again.
func (o *Outbox) Discard(caseID string, revision int) error {
	return o.applyDecision(caseID, func(tx *storage.Tx, post *storage.Post) error {
		message, err := o.requireDraft(post, revision)
		if err == nil {
			o.discardMessage(post, message)
			return nil
		}
		message = cmp.Or(post.InFlight, post.Next)
		if message == nil || message.Revision != revision {
			return err
		}
		isSendJob := func(job storage.Job) bool { return job.Kind == SendJob && job.Subject == caseID }
		failed, deleteErr := o.options.Queue.DeleteFailed(tx, isSendJob)
		if len(failed) == 0 {
			return cmp.Or(deleteErr, err)
		}
		o.discardMessage(post, message)
		return nil
	})
}

// DiscardUnsent drops the message that the send job of caseID failed to deliver.
func (o *Outbox) DiscardUnsent(tx *storage.Tx, caseID string) error {
	post, err := loadPost(tx, caseID)
	if post == nil {
		return err
	}
	if message := cmp.Or(post.InFlight, post.Next); message != nil {
		o.discardMessage(post, message)
	}
	return o.savePost(tx, post)
}

// discardMessage removes message, which is post.InFlight or post.Next.
func (o *Outbox) discardMessage(post *storage.Post, message *storage.OutboxMessage) {
	post.AppliedLabels, post.Withdrawal = append(post.AppliedLabels, message.Labels...), nil
	if message.Text != "" {
		post.Discarded = message
	}
	if message == post.InFlight {
		post.InFlight, post.Held = nil, false
	}
	if post.Next != nil {
		post.Next = o.options.Destinations[post.Destination].extractNewContent(post, *post.Next)
	}
}

// requireDraft returns the draft of post if it has the given revision, and otherwise an error that says what happened to that one.
func (o *Outbox) requireDraft(post *storage.Post, revision int) (*storage.OutboxMessage, error) {
	switch message := o.FindDraft(post); {
	case message != nil && message.Revision == revision:
		return message, nil
	case post.Withdrawal != nil && post.Withdrawal.Revision == revision:
		return nil, fmt.Errorf("revision %d of %q was withdrawn: %s", revision, post.Case, ExplainWithdrawal(post, revision))
	case message == nil:
		return nil, fmt.Errorf("case %q has no draft: it was already decided or withdrawn", post.Case)
	default:
		return nil, fmt.Errorf("the draft of %q is now revision %d, not %d: read it again", post.Case, message.Revision, revision)
	}
}

func (o *Outbox) applyDecision(caseID string, change func(*storage.Tx, *storage.Post) error) error {
	return o.options.Store.Update(func(tx *storage.Tx) error {
		post, err := loadPost(tx, caseID)
		if post == nil {
			return cmp.Or(err, fmt.Errorf("there is no case %q", caseID))
		}
		if post.Case != caseID {
			// Revisions are numbered per case, so the other case's draft may have the same number and another text.
			return fmt.Errorf("case %q was merged into %q: read the draft of that case", caseID, post.Case)
		}
		if err := change(tx, post); err != nil {
			return err
		}
		return o.savePost(tx, post)
	})
}
