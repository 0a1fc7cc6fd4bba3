package digest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/smtp"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/storage"
)

// shutdownGracePeriod lets a delivery finish at shutdown, since an interrupted one has an unknown outcome.
const shutdownGracePeriod = 20 * time.Second

// Subscription is one weekly mail to one address.
type Subscription struct {
	Scope
	Schedule
	To string
}

func (s *Subscription) buildFeedKey() string {
	return strings.Join(slices.Sorted(slices.Values(s.Targets)), ",")
}

// ensureFeed returns the subscription's history. If there is none, it creates one that starts at now.
func (s *Subscription) ensureFeed(subscriber *storage.Subscriber, now time.Time) *storage.Feed {
	key := s.buildFeedKey()
	if subscriber.Feeds[key] == nil {
		subscriber.Feeds[key] = &storage.Feed{Started: now}
	}
	return subscriber.Feeds[key]
}

// Settings holds the recipients and the sender of the digests.
type Settings struct {
	Subscriptions []Subscription
	// Sender is nil where digests are only previewed.
	Sender *smtp.Sender
	From   string
	// DashboardURL and PublicURL are the external URLs of the daemon's two listeners, if configured.
	DashboardURL, PublicURL string
}

// Mailer sends the digests. It is safe for concurrent use.
type Mailer struct {
	Settings
	Store   *storage.Store
	Log     *slog.Logger
	Runners func() []runner.State
	// IsOpenAndPublic queries a case's source for whether the case is currently open and public.
	IsOpenAndPublic func(ctx context.Context, id string) (bool, error)
	// Send is Sender.Send, or a wrapper that records the state of the server.
	Send func(ctx context.Context, to []string, raw []byte) error

	sendMutex sync.Mutex
}

// Receipt is the result of sending one subscription's mail.
type Receipt struct {
	To      string   `json:"to"`
	Project string   `json:"project"`
	Targets []string `json:"targets,omitempty"`
	Outcome string   `json:"outcome"`
	Failed  bool     `json:"failed,omitempty"`
}

// Preview is a digest of the last seven days that is not sent.
type Preview struct {
	RenderedMail
	IsEmpty         bool `json:"empty,omitempty"`
	SuppressedCount int  `json:"withheld,omitempty"`
}

// RenderPreview renders a digest without storing or sending it.
func (m *Mailer) RenderPreview(scope Scope, private bool, now time.Time) (Preview, error) {
	d, err := Build(Input{
		Scope: scope, Cases: m.Store.Summaries(), LoadCase: m.Store.Case, Runners: m.Runners(),
		Since: now.Add(-week), Now: now, IncludePrivate: private,
	})
	if err != nil {
		return Preview{}, err
	}
	rendered, err := d.Render(Links{DashboardURL: m.DashboardURL})
	return Preview{RenderedMail: rendered, IsEmpty: d.IsEmpty(), SuppressedCount: d.SuppressedCount}, err
}

// SendDue sends each mail that became due after its subscription started.
func (m *Mailer) SendDue(ctx context.Context, now time.Time) error {
	_, err := m.sendAll(ctx, &sendBatch{now: now})
	return err
}

// SendNow sends this week's mails, except those that may have arrived already.
func (m *Mailer) SendNow(ctx context.Context, now time.Time) []Receipt {
	receipts, _ := m.sendAll(ctx, &sendBatch{now: now, isManual: true}) // the receipts hold the errors
	return receipts
}

// sendBatch is the state of one iteration over the subscriptions.
type sendBatch struct {
	now      time.Time
	isManual bool
	// isUnavailable maps each queried case ID to whether it is now closed or private.
	isUnavailable map[string]bool
}

func (m *Mailer) sendAll(ctx context.Context, r *sendBatch) (receipts []Receipt, sendErrors error) {
	m.sendMutex.Lock()
	defer m.sendMutex.Unlock()
	r.isUnavailable = map[string]bool{}
	for i := range m.Subscriptions {
		s := &m.Subscriptions[i]
		outcome, err := m.sendSubscription(ctx, r, s)
		if err != nil {
			outcome, sendErrors = err.Error(), errors.Join(sendErrors, fmt.Errorf("digest to %s: %w", s.To, err))
		}
		receipts = append(receipts, Receipt{To: s.To, Project: s.Project, Targets: s.Targets, Outcome: outcome, Failed: err != nil})
	}
	return receipts, sendErrors
}

func (m *Mailer) updateSubscriber(project, address string, change func(*storage.Subscriber)) (subscriber *storage.Subscriber, err error) {
	err = m.Store.Update(func(tx *storage.Tx) error {
		subscriber, err = tx.Subscriber(project, address)
		if err != nil {
			return err
		}
		change(subscriber)
		return tx.PutSubscriber(subscriber)
	})
	return subscriber, err
}

// loadSubscriber returns the stored subscriber, and first stores the subscription's feed if necessary.
func (m *Mailer) loadSubscriber(s *Subscription, now time.Time) (*storage.Subscriber, error) {
	subscriber, err := storage.Read(m.Store, func(tx *storage.Tx) (*storage.Subscriber, error) {
		return tx.Subscriber(s.Project, s.To)
	})
	if err != nil || s.ensureFeed(subscriber, now).Started.Before(now) {
		return subscriber, err
	}
	// The feed is new, or its start time is in the future because the clock was set back.
	return m.updateSubscriber(s.Project, s.To, func(stored *storage.Subscriber) { s.ensureFeed(stored, now).Started = now })
}

func (m *Mailer) sendSubscription(ctx context.Context, r *sendBatch, s *Subscription) (outcome string, err error) {
	subscriber, err := m.loadSubscriber(s, r.now)
	if err != nil {
		return "", err
	}
	feed := s.ensureFeed(subscriber, r.now)
	w := findWeek(feed, s.findLastDueTime(r.now))
	switch {
	case subscriber.Unsubscribed:
		return "unsubscribed", nil
	case w.State == storage.DeliverySent:
		return "already sent this week", nil
	case w.State == storage.DeliveryInDoubt:
		return "may have been sent already, and is not sent again", nil
	case !r.isManual && w.State != storage.DeliveryDeferred && (w.State != "" || w.Due.Before(feed.Started)):
		return "not due", nil
	}
	// A deferred mail is resent unchanged, unless one of its cases is now private or closed.
	if stale, err := m.hasUnavailableCase(ctx, r, w.Cases); err != nil {
		return "", err
	} else if stale || w.Mail == nil {
		w, err = m.composeMail(ctx, r, s, subscriber)
		if err != nil {
			return "", err
		}
	}
	if w.Mail == nil {
		w.State = storage.DeliveryEmpty
		return "empty, so not sent", m.saveWeek(s, w)
	}
	return "sent", m.deliverMail(ctx, s, w)
}

func (m *Mailer) saveWeek(s *Subscription, w storage.Week) error {
	_, err := m.updateSubscriber(s.Project, s.To, func(stored *storage.Subscriber) {
		storeWeek(s.ensureFeed(stored, w.Written), w)
	})
	return err
}

func (m *Mailer) hasUnavailableCase(ctx context.Context, r *sendBatch, ids []string) (found bool, err error) {
	for _, id := range ids {
		if _, wasQueried := r.isUnavailable[id]; !wasQueried {
			isOpen, err := m.IsOpenAndPublic(ctx, id)
			if err != nil {
				return false, fmt.Errorf("checking that %q is still public: %w", id, err)
			}
			r.isUnavailable[id] = !isOpen
		}
		found = found || r.isUnavailable[id]
	}
	return found, nil
}

// composeMail returns this week's record, whose Mail is nil if the digest is empty.
func (m *Mailer) composeMail(
	ctx context.Context, r *sendBatch, s *Subscription, subscriber *storage.Subscriber,
) (w storage.Week, err error) {
	in := Input{
		Scope: s.Scope, Runners: m.Runners(), Since: findLastReportedTime(s.ensureFeed(subscriber, r.now), r.now),
		Now: r.now.In(s.Zone), ExcludedIDs: r.isUnavailable, Cases: m.Store.Summaries(), LoadCase: m.Store.Case,
	}
	var d *Digest
	for needsRebuild := true; needsRebuild; {
		d, err = Build(in)
		if err != nil {
			return w, err
		}
		needsRebuild, err = m.hasUnavailableCase(ctx, r, d.listCaseIDs())
		if err != nil {
			return w, err
		}
	}
	w = storage.Week{Due: s.findLastDueTime(r.now), Written: r.now, Cases: d.listCaseIDs()}
	if d.IsEmpty() {
		return w, nil
	}
	links := Links{DashboardURL: m.DashboardURL}
	if m.PublicURL != "" {
		links.UnsubscribeURL = m.PublicURL + UnsubscribePath + "?token=" + subscriber.Token
	}
	rendered, err := d.Render(links)
	if err != nil {
		return w, err
	}
	w.Mail = &storage.Envelope{MessageID: smtp.NewMessageID(m.From), To: []string{s.To}}
	w.Mail.Raw, err = smtp.Mail{
		MessageID: w.Mail.MessageID, From: m.From, To: w.Mail.To, Date: in.Now,
		Subject: rendered.Subject, Text: rendered.Text, HTML: rendered.HTML, Unsubscribe: links.UnsubscribeURL,
	}.Compose()
	return w, err
}

// deliverMail first stores the outcome as unknown, so that neither a crash nor a lost response sends the mail twice.
func (m *Mailer) deliverMail(shutdownCtx context.Context, s *Subscription, w storage.Week) error {
	if err := shutdownCtx.Err(); err != nil {
		return err
	}
	w.State, w.AttemptedAt, w.Problem = storage.DeliveryInDoubt, time.Now(), ""
	if err := m.saveWeek(s, w); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(shutdownCtx))
	defer cancel()
	defer context.AfterFunc(shutdownCtx, func() { time.AfterFunc(shutdownGracePeriod, cancel) })()
	sendErr := m.Send(ctx, w.Mail.To, w.Mail.Raw)
	if sendErr != nil {
		w.Problem = sendErr.Error()
	}
	switch class, _ := remote.Classify(sendErr); {
	case class == remote.Uncertain:
		sendErr = fmt.Errorf("<%s> may or may not have been sent, and is not sent again: %w", w.Mail.MessageID, sendErr)
	case sendErr == nil:
		m.Log.Info("digest sent", "project", s.Project, "to", s.To, "message_id", w.Mail.MessageID)
		w.State, w.Mail, w.Cases = storage.DeliverySent, nil, nil
	case class == remote.Permanent:
		w.State, w.Mail, w.Cases = storage.DeliveryRejected, nil, nil
	default:
		w.State = storage.DeliveryDeferred
	}
	return errors.Join(sendErr, m.saveWeek(s, w))
}
