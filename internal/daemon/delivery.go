package daemon

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/storage"
)

// DeliveryState is the progress of one revision of a case's answer.
type DeliveryState string

// The delivery states. DeliverySending ends within one attempt, and DeliveryDeferred waits for a rate limit or for the daemon to start.
const (
	DeliveryDraft     DeliveryState = "draft"
	DeliverySending   DeliveryState = "sending"
	DeliveryDeferred  DeliveryState = "deferred"
	DeliveryFailed    DeliveryState = "failed"
	DeliveryHeld      DeliveryState = "held"
	DeliverySent      DeliveryState = "sent"
	DeliveryWithdrawn DeliveryState = "withdrawn"
	DeliveryDiscarded DeliveryState = "discarded"
)

// Delivery is what has happened to one revision of a case's answer.
type Delivery struct {
	State    DeliveryState `json:"state"`
	Revision int           `json:"revision"`
	// Description gives State and its cause in sentences. It may quote a service's error.
	Description string `json:"description"`
	// URL locates a sent comment.
	URL string `json:"url,omitempty"`
	// Job is the job that blocks the delivery, if it has failed or was postponed.
	Job *queue.Entry `json:"job,omitempty"`
}

// LoadDelivery returns the delivery of one revision of the answer to the case id.
func (d *AdminService) LoadDelivery(id string, revision int) (Delivery, error) {
	detail, err := d.loadProgressOfCase(id)
	if err != nil {
		return Delivery{}, err
	}
	if detail.Post == nil {
		return Delivery{}, fmt.Errorf("%w %q", ErrNoCase, id)
	}
	if detail.State.ID != id {
		description := fmt.Sprintf("Not sent: the case was merged into %q.", detail.State.ID)
		return Delivery{State: DeliveryWithdrawn, Revision: revision, Description: description}, nil
	}
	return d.computeDelivery(&detail, revision), nil
}

// listDeliveries returns the value of [CaseDetail.Deliveries].
func (d *AdminService) listDeliveries(detail *CaseDetail) (deliveries []Delivery) {
	post := detail.Post
	var revisions []int
	for _, message := range []*storage.OutboxMessage{post.Sent, post.Discarded, post.InFlight, post.Next} {
		if message != nil {
			revisions = append(revisions, message.Revision)
		}
	}
	if post.Withdrawal != nil && post.Withdrawal.WasSendable {
		revisions = append(revisions, post.Withdrawal.Revision)
	}
	slices.Sort(revisions)
	for _, revision := range slices.Compact(revisions) {
		deliveries = append(deliveries, d.computeDelivery(detail, revision))
	}
	return deliveries
}

func (d *AdminService) computeDelivery(detail *CaseDetail, revision int) Delivery {
	post, delivery := detail.Post, Delivery{Revision: revision}
	hasRevision := func(message *storage.OutboxMessage) bool { return message != nil && message.Revision == revision }
	switch draft := d.outbox.FindDraft(post); {
	case hasRevision(post.Sent):
		delivery.State, delivery.URL = DeliverySent, post.Receipt.URL
		delivery.Description = "Sent at " + FormatTime(post.Sent.AttemptedAt) + "."
	case post.DeliveredRevision == revision:
		delivery.State, delivery.Description = DeliverySent, "The labels were added."
	case hasRevision(post.Discarded):
		delivery.State, delivery.Description = DeliveryDiscarded, "Discarded."
	// Holding an approved mail increments its revision.
	case post.Held && (hasRevision(post.InFlight) || revision == post.InFlight.Revision-1 && post.InFlight.Approved):
		delivery.State, delivery.Description = DeliveryHeld, "Held: the server's response was lost, so it may or may not have been sent."
	case hasRevision(draft):
		delivery.State, delivery.Description = DeliveryDraft, "It waits for approval."
	case hasRevision(post.Next) || hasRevision(post.InFlight):
		delivery.State, delivery.Description, delivery.Job = d.describeUnsent(detail)
	default:
		delivery.State, delivery.Description = DeliveryWithdrawn, "Not sent: "+outbox.ExplainWithdrawal(post, revision)+"."
	}
	return delivery
}

// describeUnsent describes a message that may be sent, from the jobs that precede its delivery.
func (d *AdminService) describeUnsent(detail *CaseDetail) (DeliveryState, string, *queue.Entry) {
	prefix := "Not sent yet"
	if detail.Post.InFlight != nil {
		prefix = "Not confirmed yet"
	}
	var postponed *queue.Entry
	for i := range detail.Jobs {
		job := &detail.Jobs[i]
		problem, _, _ := strings.Cut(job.Problem, "\n")
		switch {
		case job.Kind != readJob && job.Kind != triageJob && job.Kind != outbox.SendJob || job.Running:
		case job.DeadLettered:
			return DeliveryFailed, fmt.Sprintf("The %s job failed and will not be retried: %s", job.Kind, problem), job
		case job.FailureCount > 0:
			return DeliveryFailed, fmt.Sprintf("%s: the %s job failed and will be retried: %s", prefix, job.Kind, problem), job
		case job.Problem != "" && job.Problem != pendingReadReason:
			postponed = job
		}
	}
	switch {
	case postponed != nil:
		return DeliveryDeferred, prefix + ": " + postponed.Problem + ".", postponed
	case d.started.IsZero():
		return DeliveryDeferred, prefix + ": the daemon is not running. It sends this when it starts, unless the thread has changed.", nil
	case detail.State.InputHash != detail.State.TriagedHash:
		return DeliverySending, prefix + ": the thread has changed, so it is being triaged again.", nil
	}
	return DeliverySending, prefix + ": sending is in progress.", nil
}
