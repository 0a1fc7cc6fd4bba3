package daemon

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/backend-triage/triagebot/ingest/imap"
	"github.com/backend-triage/triagebot/ingest/imap/imaptest"
	"github.com/backend-triage/triagebot/ingest/mailserver"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/smtp"
	"github.com/backend-triage/triagebot/internal/smtp/smtptest"
	"github.com/backend-triage/triagebot/storage"
)

const (
	botAddress = "triagebot@example.org"
	fromList   = "List-Id: <bugs.lists.example.org>\nList-Post: <mailto:" + imaptest.ListAddress + ">\nPrecedence: list\n"

	fromMaintainer = "From: maintainer@example.org\nAuthentication-Results: mx.example.org; dmarc=pass header.from=example.org\n"
)

// mailFixture is a real IMAP server, which a bot watches as "imap:", and a real SMTP server.
type mailFixture struct {
	*daemonFixture
	inbox   *imaptest.Dovecot
	smtp    *smtptest.Server
	deliver func(mail string)
}

func (f *mailFixture) addSource(b *daemonFixture, o *Options, options imap.Options) {
	f.daemonFixture, f.smtp = b, smtptest.New(b.T, mailserver.StartTLS)
	sender, err := smtp.NewSender(smtp.Options{Account: f.smtp.Account, From: botAddress})
	b.requireNoError(err)
	options.PollInterval, options.RetryDelay = 100*time.Millisecond, 20*time.Millisecond
	o.Sources = append(o.Sources, newSource("imap:", &Mailbox{
		IMAP: options, Public: options.Account.User == "", Sender: sender, From: botAddress,
		Lists: []string{imaptest.ListAddress}, AuthServID: "mx.example.org",
	}))
}

func startMailFixture(t *testing.T, adjust func(*mailFixture, *Options)) *mailFixture {
	t.Helper()
	var f mailFixture
	startDaemon(t, func(b *daemonFixture, o *Options) {
		f.inbox = imaptest.NewDovecot(t)
		f.deliver = f.inbox.Deliver
		f.addSource(b, o, imap.Options{Account: f.inbox.Account(mailserver.TLS)})
		if adjust != nil {
			adjust(&f, o)
		}
	})
	return &f
}

// buildMail returns a mail with the Message-ID id and, unless parent is empty, an In-Reply-To. Fields in header replace
// the defaults.
func buildMail(id, parent, header, body string) string {
	if parent != "" {
		header += "In-Reply-To: <" + parent + ">\n"
	}
	for _, field := range []string{"From: reporter@example.org", "Subject: " + crashTitle, "Date: " + time.Now().Format(time.RFC1123Z)} {
		if name, _, _ := strings.Cut(field, " "); !strings.Contains("\n"+header, "\n"+name) {
			header += field + "\n"
		}
	}
	return fmt.Sprintf("%sMessage-ID: <%s>\n\n%s", header, id, body)
}

// waitUntilStored calls action, and waits until the cursor advances, which happens in the transaction that stores the mail.
func (f *mailFixture) waitUntilStored(action func()) {
	f.Helper()
	cursor := func() string {
		progress, err := storage.Read(f.Store, func(tx *storage.Tx) (*storage.Source, error) { return tx.Source("imap:") })
		f.requireNoError(err)
		return string(progress.Cursor)
	}
	before := cursor()
	action()
	f.waitUntil("the mail", func() bool { return cursor() != before })
	f.waitUntilIdle()
}

func (f *mailFixture) deliverMails(mails ...string) {
	f.Helper()
	for _, mail := range mails {
		f.waitUntilStored(func() { f.deliver(mail) })
	}
}

func (f *mailFixture) listSentMails() (mails []string) {
	for _, mail := range f.smtp.Mails() {
		mails = append(mails, fmt.Sprintf("%v\n%s", mail.To, mail.Raw))
	}
	return mails
}

func TestLateParentAndNewVerdict(t *testing.T) {
	f := startMailFixture(t, nil)
	f.deliverMails(buildMail("c@x", "b@x", "", "Any news?"), buildMail("b@x", "a@x", "", "I see it too."))
	f.expectTexts(f.listSentMails())
	f.deliverMails(slices.Repeat([]string{buildMail("a@x", "", "", sourcelessReport)}, 2)...)
	f.expectTexts(f.listSentMails(), "In-Reply-To: <a@x>")
	ours := f.loadDetail("c@x").Post.Sent.Mail.MessageID
	f.deliverMails(buildMail("d@x", ours, "", crashReport), buildMail("e@x", "d@x", "", "Thanks."))
	f.expectTexts(f.listSentMails(), "Needs information", "Fixed")
	if status, _ := f.Status(); status.Cases != 1 {
		t.Errorf("%d cases, expected one", status.Cases)
	}
}

func TestThreadContinuesInNewMailbox(t *testing.T) {
	f := startMailFixture(t, nil)
	f.deliverMails(buildMail("a@x", "", "", sourcelessReport))
	watch := f.loadDetail("a@x").State
	f.requireNoError(f.Store.Update(func(tx *storage.Tx) error {
		return errors.Join(changeSource(tx, watch, "imap:retired"), tx.PutCaseState(watch))
	}))
	f.deliverMails(buildMail("b@x", "a@x", "", "Any news?"), buildMail("c@x", "a@x", "", crashReport))
	f.expectTexts(f.listSentMails(), "Needs information", "Fixed")
}

func TestVersionsOfASeriesAreOneCase(t *testing.T) {
	f := startMailFixture(t, nil)
	const patch = "--- a/gcc/config/riscv/riscv.cc\n+++ b/gcc/config/riscv/riscv.cc\n@@ -1 +1 @@\n-int a;\n+int b;\n"
	f.deliverMails(buildMail("v1@x", "", "Subject: [PATCH] RISC-V: Rename a\n", patch),
		buildMail("v2@x", "", "Subject: [PATCH v2] RISC-V: Rename a\n", patch))
	f.expectTexts(f.listSentMails())
	f.deliverMails(buildMail("ask@x", "v2@x", "", "@triagebot retest"))
	f.expectTexts(f.listSentMails(), "In-Reply-To: <ask@x>")
	if id := f.loadDetail("v2@x").Case.ID; id != "v1@x" {
		t.Errorf("the second version is case %q", id)
	}
	f.deliverMails(buildMail("other@x", "", "Subject: [PATCH] RISC-V: Rename a\n", patch))
	if id := f.loadDetail("other@x").Case.ID; id != "other@x" {
		t.Errorf("a new patch with the old title is case %q", id)
	}
}

func TestNoMailLoop(t *testing.T) {
	f := startMailFixture(t, nil)
	f.deliverMails(buildMail("a@x", "", "", sourcelessReport))
	f.deliverMails(string(f.smtp.Mails()[0].Raw),
		buildMail("away@x", "a@x", "Auto-Submitted: auto-replied\n", crashReport+"\n@triagebot retest"),
		buildMail("bounce@x", "", "From: MAILER-DAEMON@example.org\n", sourcelessReport),
		buildMail("robot@x", "", "Auto-Submitted: auto-generated\n", sourcelessReport))
	f.expectTexts(f.listSentMails(), "Needs information")
}

func TestMailCommandsRequireAuthentication(t *testing.T) {
	f := startMailFixture(t, nil)
	const (
		from   = "From: maintainer@example.org\n"
		passed = "Authentication-Results: mx.example.org; dmarc=pass header.from=example.org\n"
		failed = "Authentication-Results: mx.example.org; dmarc=fail header.from=example.org\n"
	)
	f.deliverMails(buildMail("a@x", "", "", sourcelessReport),
		buildMail("1@x", "a@x", from, "@triagebot help"),
		buildMail("2@x", "a@x", failed+passed+from, "@triagebot help"),
		buildMail("3@x", "a@x", passed+"From: stranger@example.org\n", "@triagebot help"),
		buildMail("4@x", "a@x", passed+from, "> @triagebot help\n\nNo."))
	f.expectTexts(f.listSentMails(), "[reporter@example.org]")
	f.deliverMails(buildMail("5@x", "a@x", passed+from, "@triagebot help"))
	f.expectTexts(f.listSentMails(), "[reporter@example.org]", "[maintainer@example.org]")
	f.deliverMails(buildMail("6@x", "a@x", "", "@triagebot mute"), buildMail("7@x", "a@x", "", crashReport))
	f.expectTexts(f.listSentMails(), "!unmute", "unmute")
}

func TestListReceivesNoPrivateMail(t *testing.T) {
	f := startMailFixture(t, nil)
	f.deliverMails(buildMail("a@x", "", fromList, sourcelessReport), buildMail("off-list@x", "a@x", "", crashReport),
		buildMail("b@x", "", "List-Post: <mailto:other@lists.example.org>\n", sourcelessReport))
	f.expectTexts(f.listSentMails(), "[reporter@example.org "+imaptest.ListAddress+"]", "[reporter@example.org]", "[reporter@example.org]")
}

func TestUncertainMailIsHeld(t *testing.T) {
	f := startMailFixture(t, nil)
	f.smtp.InjectFaults(smtptest.Defer, smtptest.LoseReply, smtptest.LoseReply)
	f.deliverMails(buildMail("a@x", "", fromList, sourcelessReport),
		buildMail("b@x", "", "", sourcelessReport),
		buildMail("c@x", "a@x", fromList, crashReport))
	if drafts := f.listDrafts(); len(drafts) != 2 || !drafts[0].Held || !drafts[1].Held {
		t.Fatalf("expected two held mails, got %+v", drafts)
	}
	f.expectTexts(f.listSentMails(), "<a@x>", "<b@x>")
	// The list's copy confirms the first mail, which unblocks the next verdict.
	f.deliverMails(string(f.smtp.Mails()[0].Raw))
	f.expectTexts(f.listSentMails(), "<a@x>", "<b@x>", "Fixed")
	f.requireNoError(f.outbox.Approve("b@x", 1))
	f.waitUntilIdle()
	if sent := f.listSentMails(); len(sent) != 4 || sent[3] != sent[1] || len(f.listDrafts()) > 0 {
		t.Errorf("the operator's resend is not the same mail: %q", sent)
	}
}

func TestOldMailStaysUnansweredThroughARenumbering(t *testing.T) {
	f := startMailFixture(t, func(f *mailFixture, _ *Options) {
		f.inbox.DeliverAt(time.Now().Add(-30*time.Second), buildMail("old@x", "", "", sourcelessReport))
	})
	f.deliverMails(buildMail("new@x", "", "", sourcelessReport), buildMail("late@x", "old@x", "", crashReport))
	f.inbox.ResetUIDValidity()
	f.deliver(buildMail("after@x", "", "", sourcelessReport))
	f.waitUntil("the answer", func() bool { return len(f.listSentMails()) > 1 })
	f.waitUntilIdle()
	f.expectTexts(f.listSentMails(), "<new@x>", "<after@x>")
	if read := testutil.ToFloat64(f.metrics.events.WithLabelValues("imap:", "imap")); read < 5 {
		t.Errorf("%v mails were read, so there was no rescan", read)
	}
}

func TestRelayOnlyTriggersTrackerRead(t *testing.T) {
	var s bugzillaFixture
	f := startMailFixture(t, func(f *mailFixture, o *Options) { s.addSource(f.daemonFixture, o, outbox.Auto) })
	relay := func(id, parent string, number int) string {
		return buildMail(id, parent, fmt.Sprintf("From: bugzilla@example.org\nSubject: [Bug %d] New: %s\n", number, crashTitle),
			fmt.Sprintf("%s\n\n            Bug ID: %d\n           Summary: %s\n\n%s", s.client.URL(number), number,
				crashTitle, crashReport))
	}
	s.AddBug(newBug(1, sourcelessReport))
	f.deliverMails(buildMail("early@x", "relay@x", "", "Looks bad."),
		relay("relay@x", "", 1),
		buildMail("late@x", "relay@x", "", crashReport),
		relay("forged@x", "", 2))
	f.expectTexts(s.listBotComments(1), "Needs information")
	f.pollAndWait("bugzilla:")
	f.expectTexts(s.listBotComments(1), "Needs information")
	f.expectTexts(f.listSentMails())
	if status, _ := f.Status(); status.Cases != 1 || f.loadDetail("early@x").Case.ID != s.client.CaseID(1) {
		t.Errorf("%d cases, expected the bug alone", status.Cases)
	}
	// A relayed mail cannot merge a thread that has its own report either.
	f.deliverMails(buildMail("own@x", "", "", sourcelessReport), relay("thief@x", "own@x", 1),
		buildMail("more@x", "own@x", "", crashReport))
	f.expectTexts(f.listSentMails(), "Needs information", "Fixed")
}

func TestPublicInbox(t *testing.T) {
	var f mailFixture
	startDaemon(t, func(b *daemonFixture, o *Options) {
		archive := imaptest.NewPublicInbox(t, 0)
		f.deliver = archive.Deliver
		archive.Deliver(buildMail("old@x", "", "To: "+imaptest.ListAddress+"\n", sourcelessReport))
		f.addSource(b, o, imap.Options{Account: archive.Account(), Mailbox: imaptest.Newsgroup})
	})
	f.deliverMails(buildMail("a@x", "", fromList+"To: "+imaptest.ListAddress+"\n", sourcelessReport))
	f.expectTexts(f.listSentMails(), imaptest.ListAddress+"]")
	if !f.loadDetail("a@x").Case.Public {
		t.Error("an archive's thread is not public")
	}
}

func TestMergeKeepsBuildRequestsAndApprovals(t *testing.T) {
	store, err := storage.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	target, other := &storage.CaseState{ID: "a@x"}, &storage.CaseState{ID: "b@x"}
	other.Overrides.Approved, other.Search.BuildRequests = []string{"hash"}, []storage.BuildRequest{{MessageID: "c@x"}}
	err = errors.Join(store.Update(func(tx *storage.Tx) (err error) {
		target, err = mergeOrphan(tx, target, other)
		return err
	}), store.Close())
	if err != nil || target.ID != "a@x" || len(target.Overrides.Approved) != 1 || len(target.Search.BuildRequests) != 1 {
		t.Errorf("%+v, %v", target, err)
	}
}
