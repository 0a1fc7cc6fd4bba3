package outbox

import (
	"fmt"

	"github.com/backend-triage/triagebot/storage"
)

// MutedReason is the reason of a withdrawal after a "mute" command.
const MutedReason = "the thread was muted"

// Withdraw drops the unsent message of a case, and records reason for the operator.
func (o *Outbox) Withdraw(tx *storage.Tx, state *storage.CaseState, reason string) error {
	post, err := tx.LoadPost(state.ID, state.Source)
	if err != nil || findCurrentMessage(post) == nil {
		return err
	}
	recordWithdrawal(post, findCurrentMessage(post), reason)
	post.Revision, post.Next = post.Revision+1, nil
	return o.savePost(tx, post)
}

// describeChange returns why previous is replaced with next, or withdrawn if next is nil.
func describeChange(state *storage.CaseState, previous, next *storage.OutboxMessage) string {
	cause := "the result of the triage changed"
	if previous.ThreadHash != "" && previous.ThreadHash != state.InputHash.Thread {
		cause = "the report was edited or commented on"
	}
	switch {
	case state.Muted:
		return MutedReason
	case state.BlockReason == storage.ThreadLocked:
		return "the thread was locked"
	case next != nil && next.Text != "":
		return cause + ", which changed the answer"
	case state.Closed:
		return "the issue was closed"
	case state.NoPostReason != "":
		return cause + ", and no comment is due (" + state.NoPostReason + ")"
	}
	return cause + ", and there is nothing new to post"
}

// recordWithdrawal stores why message will not be sent. The record of an approved message is not replaced with that of a
// draft, since the operator expects only the former to have been sent.
func recordWithdrawal(post *storage.Post, message *storage.OutboxMessage, reason string) {
	wasSendable := message.Approved || !message.AttemptedAt.IsZero()
	if wasSendable || post.Withdrawal == nil || !post.Withdrawal.WasSendable {
		post.Withdrawal = &storage.Withdrawal{Revision: message.Revision, WasSendable: wasSendable, Reason: reason}
	}
}

// ExplainWithdrawal returns why a revision that post no longer holds was not sent, and what has replaced it.
func ExplainWithdrawal(post *storage.Post, revision int) string {
	reason := "it was already decided or withdrawn"
	if post.Withdrawal != nil && post.Withdrawal.Revision == revision {
		reason = post.Withdrawal.Reason
	}
	if post.Next != nil && post.Next.Revision > revision {
		reason += fmt.Sprintf("; revision %d replaces it", post.Next.Revision)
	}
	return reason
}
