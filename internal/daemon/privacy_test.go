package daemon

import (
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/imap/imaptest"
	"github.com/backend-triage/triagebot/internal/outbox"
)

func TestHiddenBugIsNotLinkedAsDuplicate(t *testing.T) {
	var s bugzillaFixture
	b := startDaemon(t, func(b *daemonFixture, o *Options) { s.addSource(b, o, outbox.Review) })
	for number := 1; number <= 2; number++ {
		s.AddBug(newBug(number, sineCrashReport))
		b.pollAndWait("bugzilla:")
	}
	draft := func() outbox.Draft {
		drafts, err := b.outbox.ListDrafts(s.client.CaseID(2))
		b.requireNoError(err)
		return drafts[0]
	}
	b.expectTexts([]string{draft().Text}, "duplicate")

	// The bug is restricted without a poll in between.
	hidden := newBug(1, sineCrashReport)
	hidden.Groups = []string{"security"}
	s.AddBug(hidden)
	b.requireNoError(b.outbox.Approve(draft().Case, draft().Revision))
	b.waitUntilIdle()
	b.expectTexts(s.listBotComments(2))
	b.expectTexts([]string{draft().Text}, "!duplicate")
}

func TestDeletedCaseIsUnlinkedFromDuplicates(t *testing.T) {
	b := startDaemon(t, nil)
	var ids []string
	for number := 1; number <= 3; number++ {
		ids = append(ids, b.openIssue(number, func(i *githubtest.Issue) {
			i.Title, i.Body, i.Created = "Crash on a sine", sineCrashReport, time.Now().Add(time.Duration(number)*time.Minute)
		}))
	}
	b.expectTexts(b.listBotComments(ids[2]), "duplicate of #1,")
	b.editIssue(ids[0], func(i *githubtest.Issue) { i.Deleted = true })
	b.expectTexts(b.listBotComments(ids[1]), "!duplicate")
	b.expectTexts(b.listBotComments(ids[2]), "duplicate of #2,")
}

func TestAHiddenBugLeavesNoReducedSource(t *testing.T) {
	b := startDaemon(t, enableRootCauseSearch)
	id := b.openIssue(1, nil)
	if b.loadDetail(id).State.Search.Cause.Reduced == nil {
		t.Fatal("nothing was reduced")
	}
	b.editIssue(id, func(i *githubtest.Issue) { i.Deleted = true })
	if cause := b.loadDetail(id).State.Search.Cause; cause.Reduced != nil {
		t.Errorf("still kept: %+v", cause.Reduced)
	}
}

const fromThirdParty = "From: bystander@example.org\n"

func TestMailNotSentToReporterIsExcluded(t *testing.T) {
	f := startMailFixture(t, nil)
	f.deliverMails(buildMail("a@x", "", fromList, sourcelessReport),
		buildMail("private@x", "a@x", fromThirdParty+"To: "+botAddress+"\n", crashReport),
		buildMail("closed@x", "a@x", fromThirdParty+"List-Post: <mailto:security@lists.example.org>\n", crashReport),
		buildMail("again@x", "a@x", fromList, "@triagebot retest"))
	f.expectTexts(f.listSentMails(), "Needs information", "Needs information")
	f.expectTexts(f.listSentMails(), imaptest.ListAddress+"]", imaptest.ListAddress+"]")
	f.deliverMails(buildMail("shared@x", "a@x", fromThirdParty+"Cc: The Reporter <Reporter@example.org>\n", crashReport))
	f.expectTexts(f.listSentMails()[2:], "Fixed")
	f.expectTexts(f.listSentMails()[2:], "[reporter@example.org]")
}

func TestClosedListMailNeverReachesOutsider(t *testing.T) {
	f := startMailFixture(t, nil)
	const fromMember = fromList + "From: member@example.org\n"
	f.deliverMails(buildMail("a@x", "", fromList, sourcelessReport), buildMail("closed@x", "a@x", fromMember, crashReport))
	answerCount := len(f.listSentMails())
	f.deliverMails(buildMail("listed@x", "a@x", fromList, "@triagebot retest"),
		buildMail("direct@x", "a@x", "", "@triagebot retest"))
	f.expectTexts(f.listSentMails()[answerCount:], "[reporter@example.org "+imaptest.ListAddress+"]", "[reporter@example.org]")
	for _, mail := range f.listSentMails() {
		if strings.Contains(mail, "udiv") {
			t.Errorf("the member's source was quoted:\n%s", mail)
		}
	}
}

func TestJoiningAPrivateThreadRevealsNothing(t *testing.T) {
	f := startMailFixture(t, nil)
	const patch = "--- a/gcc/x.cc\n+++ b/gcc/x.cc\n@@ -1 +1 @@\n-int a;\n+int b;\n"
	f.deliverMails(buildMail("own@x", "", fromThirdParty, sourcelessReport), buildMail("secret@x", "", "", crashReport),
		buildMail("both@x", "", fromThirdParty+"References: <own@x> <secret@x>\n", "@triagebot retest"),
		buildMail("v2@x", "secret@x", "From: other@example.org\nCc: bystander@example.org\nSubject: [PATCH v2] Rename a\n",
			crashReport+patch))
	for _, mail := range f.listSentMails() {
		if strings.Contains(mail, "[other@") || strings.Contains(mail, "In-Reply-To: <both@x>") && strings.Contains(mail, "Fixed") {
			t.Errorf("leaked:\n%s", mail)
		}
	}
}

func TestMaintainerIsAnsweredOnlyAboutReceivedMail(t *testing.T) {
	f := startMailFixture(t, nil)
	f.deliverMails(buildMail("a@x", "", fromList, sourcelessReport),
		buildMail("private@x", "a@x", "", crashReport),
		buildMail("ask@x", "a@x", fromList+fromMaintainer, "@triagebot retest"))
	f.expectTexts(f.listSentMails(), imaptest.ListAddress+"]", "[reporter@example.org]", "[reporter@example.org]")
	// A reply shows that the mail has reached them, as through an alias.
	f.deliverMails(buildMail("forwarded@x", "private@x", fromMaintainer, "@triagebot retest"))
	f.expectTexts(f.listSentMails()[3:], "[maintainer@example.org]")
}
