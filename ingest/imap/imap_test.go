package imap_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	goimap "github.com/emersion/go-imap/v2"

	"github.com/backend-triage/triagebot/ingest/imap"
	"github.com/backend-triage/triagebot/ingest/imap/imaptest"
	"github.com/backend-triage/triagebot/ingest/mailserver"
	"github.com/backend-triage/triagebot/ingest/mailserver/mailservertest"
)

const testTimeout = time.Minute

func buildMail(subject string) string {
	return fmt.Sprintf("From: reporter@example.org\nTo: %s\nMessage-ID: <%s@example.org>\nSubject: %[2]s\n\nIt crashes.\n",
		imaptest.ListAddress, subject)
}

// watcherFixture is a running watcher, with the mails and statuses that it has reported.
type watcherFixture struct {
	t    *testing.T
	stop func()

	mu              sync.Mutex
	mails           []imap.Message
	cursor          imap.Cursor
	batchSizes      []int
	checkCount      int
	failures        []string
	pendingFailures int
}

// startWatcher starts a watcher. Unless opts.Poll is set, it polls hourly, so new mail must be announced by IDLE.
func startWatcher(t *testing.T, opts imap.Options, cursor imap.Cursor) *watcherFixture {
	t.Helper()
	w := &watcherFixture{t: t, cursor: cursor}
	if opts.PollInterval == 0 {
		opts.PollInterval = time.Hour
	}
	opts.RetryDelay, opts.OnStatus = 10*time.Millisecond, w.recordStatus
	watcher, err := imap.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { watcher.Run(ctx, cursor, w.handleMails) })
	w.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(w.stop)
	return w
}

func (w *watcherFixture) recordStatus(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.checkCount++
	} else {
		w.failures = append(w.failures, err.Error())
	}
}

func (w *watcherFixture) handleMails(_ context.Context, mails []imap.Message, cursor imap.Cursor) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pendingFailures > 0 {
		w.pendingFailures--
		return errors.New("the disk is full")
	}
	w.cursor, w.mails, w.batchSizes = cursor, append(w.mails, mails...), append(w.batchSizes, len(mails))
	return nil
}

func (w *watcherFixture) waitUntil(done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(testTimeout); ; time.Sleep(5 * time.Millisecond) {
		w.mu.Lock()
		ok, state := done(), fmt.Sprintf("%d mails, %d checks, cursor %+v, failures %q",
			len(w.mails), w.checkCount, w.cursor, w.failures)
		w.mu.Unlock()
		if ok {
			return
		} else if time.Now().After(deadline) {
			w.t.Fatal("timed out with ", state)
		}
	}
}

// expectSubjects waits for a complete check, and fails unless the received mails have exactly these subjects.
func (w *watcherFixture) expectSubjects(subjects ...string) {
	w.t.Helper()
	var got []string
	w.waitUntil(func() bool {
		got = nil
		for _, m := range w.mails {
			_, rest, _ := strings.Cut(string(m.Raw), "Subject: ")
			got = append(got, strings.Fields(rest + " ?")[0])
		}
		return w.checkCount > 0 && len(got) >= len(subjects)
	})
	if !slices.Equal(got, subjects) {
		w.t.Fatalf("got %q, expected %q", got, subjects)
	}
}

func (w *watcherFixture) waitForFailure(cause string) {
	w.t.Helper()
	w.waitUntil(func() bool { return strings.Contains(strings.Join(w.failures, "\n"), cause) })
}

func TestEachMailIsDeliveredOnceAndStaysUnseen(t *testing.T) {
	t.Parallel()
	server := imaptest.NewDovecot(t)
	opts := imap.Options{Account: server.Account(mailserver.StartTLS)}
	w := startWatcher(t, opts, imap.Cursor{})
	w.expectSubjects() // an empty mailbox, where fetching nothing would close the connection
	server.Deliver(buildMail("one"))
	server.Deliver(buildMail("two"))
	w.expectSubjects("one", "two")
	w.stop()
	if expected := strings.ReplaceAll(buildMail("one"), "\n", "\r\n"); string(w.mails[0].Raw) != expected || len(w.failures) > 0 {
		t.Errorf("got %q, failures %q", w.mails[0].Raw, w.failures)
	}

	opts.Account = server.Account(mailserver.TLS)
	w = startWatcher(t, opts, w.cursor)
	w.expectSubjects() // although "3:*" matches the second mail
	server.Deliver(buildMail("three"))
	w.expectSubjects("three")

	client := server.Login()
	defer client.Close()
	status, err := client.Status("INBOX", &goimap.StatusOptions{NumUnseen: true}).Wait()
	if err != nil || *status.NumUnseen != 3 {
		t.Errorf("got %+v, %v; expected three unseen", status, err)
	}
}

func TestFromNowRecoversFromFailures(t *testing.T) {
	t.Parallel()
	server := imaptest.NewDovecot(t)
	server.Deliver(buildMail("old"))
	opts := imap.Options{Account: server.Account(mailserver.NoTLS), FromNow: true, MaxSize: 1000}
	w := startWatcher(t, opts, imap.Cursor{})
	w.expectSubjects()
	w.stop()

	// The initial cursor was stored, so mail that comes during downtime is not skipped.
	server.Deliver(buildMail("downtime"))
	w = startWatcher(t, opts, w.cursor)
	w.expectSubjects("downtime")
	w.waitUntil(func() bool { w.pendingFailures = 1; return true })
	server.Deliver(buildMail("refused"))
	w.waitForFailure("the disk is full")
	w.expectSubjects("downtime", "refused")

	server.Stop()
	w.waitForFailure("connection refused")
	server.Start()
	server.Deliver(buildMail("large") + strings.Repeat("int x;\n", 200))
	w.expectSubjects("downtime", "refused", "large")
	w.stop()
	if large := w.mails[2]; !large.TooLarge || strings.Contains(string(large.Raw), "int x;") || w.mails[1].TooLarge {
		t.Errorf("got %+v", large)
	}
}

func TestBacklogIsFetchedInBatches(t *testing.T) {
	t.Parallel()
	server := imaptest.NewDovecot(t)
	var subjects []string
	for i := range 110 {
		subjects = append(subjects, fmt.Sprint("number-", i))
		body := ""
		if i == 104 {
			body = strings.Repeat("int x;\n", 5000)
		}
		server.Deliver(buildMail(subjects[i]) + body)
	}
	w := startWatcher(t, imap.Options{Account: server.Account(mailserver.NoTLS), MaxSize: 30_000}, imap.Cursor{})
	w.expectSubjects(subjects...)
	w.stop()
	expected := []int{0, 100, 4, 1, 5}
	if !slices.Equal(w.batchSizes, expected) || !w.mails[104].TooLarge || w.mails[105].TooLarge || w.cursor.UID != 110 {
		t.Errorf("batches of %v, expected %v; cursor %+v", w.batchSizes, expected, w.cursor)
	}
}

func TestUIDValidityChangeTriggersRescan(t *testing.T) {
	t.Parallel()
	server := imaptest.NewDovecot(t)
	server.DeliverAt(time.Now().AddDate(0, -1, 0), buildMail("ancient"))
	server.Deliver(buildMail("seen"))
	opts := imap.Options{Account: server.Account(mailserver.NoTLS)}
	before := startWatcher(t, opts, imap.Cursor{})
	before.expectSubjects("ancient", "seen")
	before.stop()
	server.Deliver(buildMail("missed"))
	server.ResetUIDValidity()

	w := startWatcher(t, opts, before.cursor)
	w.waitUntil(func() bool { return w.checkCount > 0 })
	server.Deliver(buildMail("new"))
	w.expectSubjects("seen", "missed", "new")
	w.stop()
	if w.cursor.UIDValidity == before.cursor.UIDValidity || !w.mails[0].Rescan || !w.mails[1].Rescan || w.mails[2].Rescan {
		t.Errorf("cursor %+v after %+v, mails %+v", w.cursor, before.cursor, w.mails)
	}
}

func TestPollingWithoutIdle(t *testing.T) {
	t.Parallel()
	server := imaptest.NewDovecot(t, "imap_capability = IMAP4rev1")
	w := startWatcher(t, imap.Options{Account: server.Account(mailserver.NoTLS), PollInterval: 20 * time.Millisecond}, imap.Cursor{})
	w.expectSubjects()
	server.Deliver(buildMail("one"))
	w.expectSubjects("one")
}

// startFaultProxy proxies connections to address. After the returned function is called, open connections drop all client data.
func startFaultProxy(t *testing.T, address string) (proxyAddress string, dropTraffic func()) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	var generation atomic.Int32
	go func() {
		for {
			clientConn, err := listener.Accept()
			if err != nil {
				return
			}
			if serverConn, err := net.Dial("tcp", address); err == nil {
				go func() { _, _ = io.Copy(clientConn, serverConn) }()
				go func(startGeneration int32) {
					defer clientConn.Close()
					defer serverConn.Close()
					_, _ = io.Copy(droppingWriter{serverConn, func() bool { return generation.Load() != startGeneration }}, clientConn)
				}(generation.Load())
			}
		}
	}()
	return listener.Addr().String(), func() { generation.Add(1) }
}

type droppingWriter struct {
	destination io.Writer
	isDropping  func() bool
}

func (l droppingWriter) Write(p []byte) (int, error) {
	if l.isDropping() {
		return len(p), nil
	}
	return l.destination.Write(p)
}

func TestWatchdogClosesHalfOpenConnection(t *testing.T) {
	t.Parallel()
	server := imaptest.NewDovecot(t)
	account := server.Account(mailserver.NoTLS)
	var dropTraffic func()
	account.Address, dropTraffic = startFaultProxy(t, account.Address)
	w := startWatcher(t, imap.Options{Account: account, PollInterval: 50 * time.Millisecond, Timeout: time.Second}, imap.Cursor{})
	w.expectSubjects()
	dropTraffic()
	server.Deliver(buildMail("one"))
	w.waitForFailure("no data from the server for 1s")
	w.expectSubjects("one")
}

func TestLogins(t *testing.T) {
	t.Parallel()
	server := imaptest.NewDovecot(t)
	server.Deliver(buildMail("one"))
	for cause, invalidateOptions := range map[string]func(*imap.Options){
		"logging in":  func(o *imap.Options) { o.Account.Password = "wrong-secret" },
		"certificate": func(o *imap.Options) { o.Account.RootCAs = nil },
		"Absent":      func(o *imap.Options) { o.Mailbox = "Absent" },
	} {
		opts := imap.Options{Account: server.Account(mailserver.StartTLS)}
		invalidateOptions(&opts)
		watcher, err := imap.New(opts)
		if err == nil {
			err = watcher.Check(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, expected %q", err, cause)
		}
	}

	account := server.Account(mailserver.TLS)
	account.Password, account.Tokens = "", mailserver.NewTokenCache(mailservertest.StartProvider(t, 3600, "revoked",
		mailservertest.Password))
	w := startWatcher(t, imap.Options{Account: account}, imap.Cursor{})
	w.waitForFailure("logging in")
	w.expectSubjects("one")
}

func TestPublicInboxSlices(t *testing.T) {
	t.Parallel()
	server := imaptest.NewPublicInbox(t, 49_998)
	server.Deliver(buildMail("old"))
	opts := imap.Options{Account: server.Account(), Mailbox: imaptest.Newsgroup, FromNow: true, PollInterval: 200 * time.Millisecond}
	w := startWatcher(t, opts, imap.Cursor{})
	w.expectSubjects()
	server.Deliver(buildMail("last-of-slice"))
	w.expectSubjects("last-of-slice")
	server.Deliver(buildMail("first-of-next"))
	w.expectSubjects("last-of-slice", "first-of-next")
	w.stop()
	if w.cursor.UID != 50_001 || len(w.failures) > 0 {
		t.Errorf("cursor %+v, failures %q", w.cursor, w.failures)
	}

	// Named by its first slice, the list is still read to its end, and then by IDLE.
	w = startWatcher(t, imap.Options{Account: server.Account(), Mailbox: imaptest.Newsgroup + ".0"}, imap.Cursor{})
	w.expectSubjects("old", "last-of-slice", "first-of-next")
	server.Deliver(buildMail("idle"))
	w.expectSubjects("old", "last-of-slice", "first-of-next", "idle")
}
