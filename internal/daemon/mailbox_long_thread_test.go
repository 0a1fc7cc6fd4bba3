package daemon

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/imap"
	"github.com/backend-triage/triagebot/storage"
)

// longThreadFixture runs the jobs that one mail causes synchronously, without servers or workers.
type longThreadFixture struct {
	tb        testing.TB
	daemon    *Daemon
	mailbox   *Mailbox
	mailCount int
}

func newLongThreadFixture(tb testing.TB) *longThreadFixture {
	tb.Helper()
	f := &longThreadFixture{tb: tb, mailbox: &Mailbox{Public: true, From: botAddress}}
	store, err := storage.Open(tb.TempDir())
	f.requireNoError(err)
	tb.Cleanup(func() { f.requireNoError(store.Close()) })
	f.daemon, err = New(tb.Context(), Options{
		Store: store, Name: "triagebot", NewEnvironment: new(daemonFixture).newEnvironment, Workers: 1,
		FirstRetry: time.Second, Attempts: 1,
		Log: slog.New(slog.DiscardHandler), Sources: []Source{newSource("imap:", f.mailbox)},
	})
	f.requireNoError(err)
	f.addMails(1, sourcelessReport)
	return f
}

func (f *longThreadFixture) requireNoError(err error) {
	f.tb.Helper()
	if err != nil {
		f.tb.Fatal(err)
	}
}

// addMails files count mails with this body in the case "0@x", then reads and triages the case once.
func (f *longThreadFixture) addMails(count int, body string) {
	f.tb.Helper()
	f.requireNoError(f.daemon.Store.Update(func(tx *storage.Tx) error {
		for range count {
			parentID := "0@x"
			if f.mailCount == 0 {
				parentID = ""
			}
			message := imap.Message{Raw: []byte(buildMail(fmt.Sprintf("%d@x", f.mailCount), parentID, "", body)), Received: time.Now()}
			f.mailCount++
			incoming, err := f.mailbox.parseIncoming("imap:", &message, time.Time{}, f.daemon.Name)
			if err == nil {
				err = f.daemon.fileMail(tx, incoming)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
	f.requireNoError(f.daemon.runReadJob(f.tb.Context(), "0@x"))
	f.requireNoError(f.daemon.runTriageJob(f.tb.Context(), "0@x"))
}

var discussionBody = strings.Repeat("I looked at this again today, and I still think that the cause is in the legalizer.\n", 12)

func TestLongThreadKeepsReproducerAndCommand(t *testing.T) {
	t.Parallel()
	f := newLongThreadFixture(t)
	f.addMails(149, discussionBody)
	f.addMails(1, crashReport)
	f.addMails(1, "@triagebot help")
	f.addMails(248, discussionBody)
	f.addMails(1, discussionBody)
	thread, err := storage.Read(f.daemon.Store, func(tx *storage.Tx) (*ingest.Thread, error) { return tx.Thread("0@x") })
	f.requireNoError(err)
	if expected := 2*mailWindowEdge + 2; len(thread.Messages) != expected {
		t.Errorf("the thread has %d messages, expected %d", len(thread.Messages), expected)
	}
	for _, id := range []string{"0@x", "150@x", "151@x", "400@x"} {
		if !slices.ContainsFunc(thread.Messages, func(m ingest.Message) bool { return m.ID == id }) {
			t.Errorf("the thread lacks mail %s", id)
		}
	}
}

func BenchmarkReplyOnLongThread(b *testing.B) {
	for _, mailCount := range []int{200, 2000} {
		b.Run(fmt.Sprint(mailCount), func(b *testing.B) {
			// A thread takes 2,000 mails, so each fixture has capacity for this many replies.
			const repliesPerFixture = 20
			var f *longThreadFixture
			for i := range b.N {
				if i%repliesPerFixture == 0 {
					b.StopTimer()
					f = newLongThreadFixture(b)
					f.addMails(mailCount-repliesPerFixture-1, discussionBody)
					b.StartTimer()
				}
				f.addMails(1, discussionBody)
			}
		})
	}
}
