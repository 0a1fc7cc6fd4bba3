package digest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-message/mail"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest/mailserver"
	"github.com/backend-triage/triagebot/internal/smtp"
	"github.com/backend-triage/triagebot/internal/smtp/smtptest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// mailFixture is a mailer with a real SMTP server, and a subscription that started the day before monday.
type mailFixture struct {
	*testing.T
	*Mailer
	server         *smtptest.Server
	stateDirectory string
	privateCaseID  string
}

func newMailFixture(t *testing.T, fixedBugs ...string) *mailFixture {
	t.Parallel()
	f := &mailFixture{T: t, server: smtptest.New(t, mailserver.StartTLS), stateDirectory: t.TempDir()}
	sender, err := smtp.NewSender(smtp.Options{Account: f.server.Account, From: "triagebot@example.org"})
	f.requireNoError(err)
	f.Mailer = &Mailer{
		Settings: Settings{
			Sender: sender, From: "triagebot@example.org", PublicURL: "https://example.org",
			Subscriptions: []Subscription{{
				Scope:    Scope{Project: "llvm", Sources: map[string]bool{"tracker": true}},
				Schedule: Schedule{time.Monday, 8, 0, time.UTC}, To: "team@example.org",
			}},
		},
		Send: sender.Send, Log: slog.New(slog.DiscardHandler), Runners: func() []runner.State { return nil },
		IsOpenAndPublic: func(_ context.Context, id string) (bool, error) { return id != f.privateCaseID, nil },
	}
	f.Store, err = storage.Open(f.stateDirectory)
	f.requireNoError(err)
	t.Cleanup(func() { f.requireNoError(f.Store.Close()) })
	for _, id := range fixedBugs {
		f.addFixedBug(id)
	}
	f.expectMailCountAt(monday.Add(-day), 0)
	return f
}

func (f *mailFixture) addFixedBug(id string) {
	c := triage.Case{ID: id, Title: id, Public: true, Result: classify.Result{Kind: classify.Crash}}
	c.Verdict = repro.Fixed
	f.requireNoError(f.Store.Update(func(tx *storage.Tx) error {
		return errors.Join(tx.PutCaseState(&storage.CaseState{ID: id, Source: "tracker"}), tx.PutCase(c))
	}))
}

func (f *mailFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// expectMailCountAt reopens the store, calls SendDue concurrently at the time now, and checks the total number of mails.
func (f *mailFixture) expectMailCountAt(now time.Time, expectedMailCount int) {
	f.Helper()
	f.requireNoError(f.Store.Close())
	var err error
	f.Store, err = storage.Open(f.stateDirectory)
	f.requireNoError(err)
	var calls sync.WaitGroup
	for range 3 {
		calls.Go(func() {
			if err := f.SendDue(f.Context(), now); err != nil {
				f.Error(err)
			}
		})
	}
	calls.Wait()
	if actual := len(f.server.Mails()); actual != expectedMailCount {
		f.Fatalf("%d mails by %v, expected %d", actual, now, expectedMailCount)
	}
}

func (f *mailFixture) expectSendFailure(fault smtptest.Fault, now time.Time) {
	f.Helper()
	f.server.InjectFaults(fault)
	if f.SendDue(f.Context(), now) == nil {
		f.Fatal("the fault was not reported")
	}
}

func (f *mailFixture) expectFailure(state storage.DeliveryState, problem string) {
	f.Helper()
	failures, err := f.ListFailures()
	if err != nil || len(failures) != 1 || failures[0].State != state || !strings.Contains(failures[0].Problem, problem) {
		f.Fatalf("failures are %+v (%v), expected one in state %q with %q", failures, err, state, problem)
	}
}

// parseLastMail returns the newest mail's header, and its parts by media type.
func (f *mailFixture) parseLastMail() (mail.Header, map[string]string) {
	mails := f.server.Mails()
	reader, err := mail.CreateReader(bytes.NewReader(mails[len(mails)-1].Raw))
	f.requireNoError(err)
	parts := map[string]string{}
	for part, err := reader.NextPart(); !errors.Is(err, io.EOF); part, err = reader.NextPart() {
		f.requireNoError(err)
		body, err := io.ReadAll(part.Body)
		f.requireNoError(err)
		kind, _, _ := strings.Cut(part.Header.Get("Content-Type"), ";")
		parts[kind] = string(body)
	}
	return reader.Header, parts
}

func TestEachWeekIsSentOnce(t *testing.T) {
	f := newMailFixture(t, "old-bug")
	f.expectMailCountAt(monday.Add(-61*time.Minute), 0)
	f.expectMailCountAt(monday, 1)
	f.expectMailCountAt(monday.Add(-2*time.Hour), 1) // the clock is set back over the hour
	f.expectMailCountAt(monday, 1)
	f.Subscriptions[0].Day = time.Wednesday
	f.expectMailCountAt(monday.Add(2*day), 1)
	f.Subscriptions[0].Day = time.Monday
	f.expectMailCountAt(monday.Add(3*week+2*day), 2) // weeks of downtime make one mail
	f.expectMailCountAt(monday.Add(50*week), 3)      // a clock that is far ahead
	f.expectMailCountAt(monday.Add(3*week+3*day), 3)
	f.expectMailCountAt(monday.Add(4*week), 4)
	if receipts := f.SendNow(t.Context(), monday.Add(4*week+day)); receipts[0].Outcome != "already sent this week" {
		t.Errorf("receipts are %+v, expected that the mail was already sent", receipts)
	}
	header, parts := f.parseLastMail()
	if header.Get("Auto-Submitted") != "auto-generated" || !strings.Contains(parts["text/plain"], "old-bug") ||
		!strings.Contains(parts["text/html"], "old-bug") {
		t.Error(header.Map(), parts)
	}
}

func TestAnEmptyWeekIsNotSent(t *testing.T) {
	f := newMailFixture(t)
	f.expectMailCountAt(monday, 0)
	f.addFixedBug("late")
	f.expectMailCountAt(monday.Add(day), 0)
	f.expectMailCountAt(monday.Add(week), 1)
}

func TestOnlyADefiniteFailureIsRetried(t *testing.T) {
	f := newMailFixture(t, "old-bug")
	f.expectSendFailure(smtptest.LoseReply, monday)
	f.SendNow(t.Context(), monday)
	f.expectMailCountAt(monday.Add(time.Hour), 1)
	f.expectFailure(storage.DeliveryInDoubt, "SMTP server")
	f.expectSendFailure(smtptest.RejectRecipient, monday.Add(week))
	f.expectMailCountAt(monday.Add(week+time.Hour), 1)
	f.expectFailure(storage.DeliveryRejected, "550")
	f.expectSendFailure(smtptest.Defer, monday.Add(2*week))
	f.expectFailure(storage.DeliveryDeferred, "451")
	subscriber, err := f.loadSubscriber(&f.Subscriptions[0], monday)
	f.requireNoError(err)
	f.expectMailCountAt(monday.Add(2*week+time.Hour), 2)
	if failures, err := f.ListFailures(); err != nil || failures != nil {
		t.Errorf("failures after a delivery are %+v (%v), expected none", failures, err)
	}
	stored := subscriber.Feeds[""].Weeks[2].Mail.Raw
	if !bytes.Equal(bytes.TrimSpace(f.server.Mails()[1].Raw), bytes.TrimSpace(stored)) {
		t.Error("the retry sent other bytes")
	}
}

func TestCaseMadePrivateBeforeARetryIsExcluded(t *testing.T) {
	f := newMailFixture(t, "old-bug", "embargoed")
	f.expectSendFailure(smtptest.DisconnectEarly, monday)
	f.privateCaseID = "embargoed"
	f.expectMailCountAt(monday.Add(time.Hour), 1)
	if _, parts := f.parseLastMail(); strings.Contains(parts["text/plain"]+parts["text/html"], "embargoed") {
		t.Error(parts)
	}
}

func TestUnsubscribe(t *testing.T) {
	f := newMailFixture(t, "old-bug")
	f.expectMailCountAt(monday, 1)
	header, _ := f.parseLastMail()
	link, oneClickForm := strings.Trim(header.Get("List-Unsubscribe"), "<>"), header.Get("List-Unsubscribe-Post")
	sendRequest := func(method, link, form string, status int) {
		t.Helper()
		request, response := httptest.NewRequest(method, link, strings.NewReader(form)), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		f.ServeHTTP(response, request)
		if response.Code != status {
			t.Fatalf("%s %s: %d %s", method, link, response.Code, response.Body)
		}
	}
	if oneClickForm != "List-Unsubscribe=One-Click" {
		t.Errorf("List-Unsubscribe-Post: %q", oneClickForm)
	}
	sendRequest(http.MethodGet, link, "", http.StatusOK)
	sendRequest(http.MethodPost, link[:len(link)-1], oneClickForm, http.StatusNotFound)
	sendRequest(http.MethodPost, UnsubscribePath, oneClickForm, http.StatusNotFound)
	f.expectMailCountAt(monday.Add(week), 2)
	sendRequest(http.MethodPost, link, oneClickForm, http.StatusOK)
	f.expectMailCountAt(monday.Add(2*week), 2)
	sendRequest(http.MethodPost, link, "subscribe=again", http.StatusOK)
	f.expectMailCountAt(monday.Add(3*week), 3)
}
