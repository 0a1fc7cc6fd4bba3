package digest

import (
	"time"

	"github.com/backend-triage/triagebot/storage"
)

// Failure is a subscription's latest mail, if that was refused or deferred or has an unknown outcome.
type Failure struct {
	To          string                `json:"to"`
	Project     string                `json:"project"`
	Targets     []string              `json:"targets,omitempty"`
	State       storage.DeliveryState `json:"state"`
	AttemptedAt time.Time             `json:"attempted_at"`
	// Problem is empty if the server has not responded.
	Problem string `json:"problem,omitempty"`
}

// DescribeNextStep says what the daemon will do about f, or what the operator can do.
func (f Failure) DescribeNextStep() string {
	switch f.State {
	case storage.DeliveryRejected:
		return `It is not retried. Fix the cause, then run "triagebot digest --send".`
	case storage.DeliveryDeferred:
		return "The daemon retries it."
	default:
		return "It may have been sent, and is not sent again. Next week's digest repeats its content."
	}
}

// ListFailures returns the failures of the subscriptions that are still subscribed.
func (m *Mailer) ListFailures() (failures []Failure, err error) {
	err = m.Store.View(func(tx *storage.Tx) error {
		for i := range m.Subscriptions {
			s := &m.Subscriptions[i]
			subscriber, err := tx.Subscriber(s.Project, s.To)
			if err != nil {
				return err
			}
			feed := subscriber.Feeds[s.buildFeedKey()]
			if subscriber.Unsubscribed || feed == nil || len(feed.Weeks) == 0 {
				continue
			}
			w := feed.Weeks[len(feed.Weeks)-1]
			if w.AttemptedAt.IsZero() { // Formats 1 and 2 do not store it.
				w.AttemptedAt = w.Written
			}
			if w.State != storage.DeliverySent && w.State != storage.DeliveryEmpty {
				failures = append(failures, Failure{
					To: s.To, Project: s.Project, Targets: s.Targets, State: w.State, AttemptedAt: w.AttemptedAt, Problem: w.Problem,
				})
			}
		}
		return nil
	})
	return failures, err
}
