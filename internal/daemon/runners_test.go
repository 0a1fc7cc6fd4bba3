package daemon

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/bugzilla/rest/resttest"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/internal/outbox"
)

const runWithoutHash = "@triagebot run"

var otherCrashReport = strings.ReplaceAll(crashReport, "%quotient", "%other")

func (b *daemonFixture) isApproved(id string) bool {
	detail := b.loadDetail(id)
	return len(detail.State.Overrides.Approved) == 1 && detail.State.Overrides.Approved[0] == detail.Case.Reproducer
}

func findRunCommand(text string) string {
	return regexp.MustCompile(runWithoutHash + ` [0-9a-f]{32}`).FindString(text)
}

func TestRunWithoutHashNeedsUnchangedReproducer(t *testing.T) {
	b := startDaemon(t, nil)
	for number, c := range []struct {
		name            string
		before          func(id string)
		expectsApproval bool
	}{
		{"prose", func(id string) {
			b.editIssue(id, withBody(crashReport+"\nThanks."))
			b.addComment(id, "third-party", "Me too.")
		}, true},
		{"an edit", func(id string) { b.editIssue(id, withBody(otherCrashReport)) }, false},
		{"an edit that was undone", func(id string) {
			b.editIssue(id, withBody(otherCrashReport))
			b.editIssue(id, withBody(crashReport))
		}, false},
		{"a later comment", func(id string) { b.addComment(id, "reporter", otherCrashReport) }, false},
	} {
		id := b.openIssue(number+1, nil)
		c.before(id)
		b.addComment(id, "maintainer", runWithoutHash)
		if b.isApproved(id) != c.expectsApproval {
			t.Errorf("after %s: approval of a run without a hash is %v, expected %v", c.name, !c.expectsApproval, c.expectsApproval)
		}
		if !c.expectsApproval {
			b.addComment(id, "maintainer", findRunCommand(b.listBotComments(id)[0]))
			if !b.isApproved(id) {
				t.Errorf("after %s, the offered hash was refused:\n%s", c.name, b.listBotComments(id))
			}
		}
	}
}

func TestUntriagedEditCountsAsRevision(t *testing.T) {
	began, release := make(chan bool, 9), make(chan bool)
	b := startDaemon(t, func(b *daemonFixture, _ *Options) {
		b.beforeTriage = func(*ingest.Thread) error { began <- true; <-release; return nil }
	})
	id := b.startIssue(1, nil)
	<-began
	first := b.loadDetail(id).State.InputHash
	b.github.EditIssue(id, withBody(otherCrashReport))
	b.requireNoError(b.github.NewIssueEvent(id, "edited").Send(b.Context(), b.webhookURL))
	b.waitUntil("the edit", func() bool { return b.loadDetail(id).State.InputHash != first })
	close(release)
	b.waitUntilIdle()
	b.addComment(id, "maintainer", runWithoutHash)
	if b.isApproved(id) {
		t.Error("the edit was approved")
	}
}

func TestRunOnOldReportNeedsEarlierComment(t *testing.T) {
	b := startDaemon(t, nil)
	id := b.openIssue(1, func(issue *githubtest.Issue) { issue.Created = time.Now().Add(-time.Hour) })
	b.addComment(id, "maintainer", runWithoutHash)
	if b.isApproved(id) {
		t.Error("a run without a hash was approved, although the report may have been edited before the first read")
	}
	b.addComment(id, "maintainer", runWithoutHash)
	if !b.isApproved(id) {
		t.Errorf("a run of the reproducer in the bot's comment was refused:\n%s", b.listBotComments(id))
	}
}

func TestRunByMail(t *testing.T) {
	f := startMailFixture(t, nil)
	f.deliverMails(buildMail("a@x", "", "", crashReport), buildMail("b@x", "a@x", fromMaintainer, runWithoutHash))
	if !f.isApproved("a@x") {
		t.Fatalf("a bare run was refused:\n%s", f.listSentMails())
	}
	f.deliverMails(buildMail("c@x", "a@x", "", otherCrashReport), buildMail("d@x", "a@x", fromMaintainer, runWithoutHash))
	if f.isApproved("a@x") {
		t.Fatal("a reproducer that arrived just before the command was approved")
	}
	f.deliverMails(buildMail("e@x", "a@x", fromMaintainer, findRunCommand(f.loadDetail("a@x").Post.Sent.Text)))
	if !f.isApproved("a@x") {
		t.Errorf("the offered hash was refused:\n%s", f.listSentMails())
	}
}

func TestRunOnBugzilla(t *testing.T) {
	var s bugzillaFixture
	b := startDaemon(t, func(b *daemonFixture, o *Options) { s.addSource(b, o, outbox.Auto) })
	run := func(line string) bool {
		s.AddComment(1, resttest.Comment{Author: "maintainer@example.org", Text: line})
		b.pollAndWait("bugzilla:")
		return b.isApproved(s.client.CaseID(1))
	}
	s.AddBug(newBug(1, crashReport))
	b.pollAndWait("bugzilla:")
	if !run(runWithoutHash) {
		t.Fatalf("a bare run was refused:\n%s", s.listBotComments(1))
	}
	s.AddComment(1, resttest.Comment{
		Author:     "reporter@example.org",
		Attachment: &resttest.Attachment{Name: "divide.ll", Data: []byte("define void @g() {\n  ret void\n}\n")},
	})
	b.pollAndWait("bugzilla:")
	if run(runWithoutHash) {
		t.Fatal("a later attachment was approved")
	}
	if !run(findRunCommand(strings.Join(s.listBotComments(1), "\n"))) {
		t.Errorf("the offered hash was refused:\n%s", s.listBotComments(1))
	}
}
