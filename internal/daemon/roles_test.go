package daemon

import (
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/ingest/bugzilla/rest/resttest"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/internal/outbox"
)

func (b *daemonFixture) checkMuted(id, step string, expected bool) {
	b.Helper()
	if actual := b.loadDetail(id).State.Muted; actual != expected {
		b.Errorf("after %s: Muted is %v, expected %v", step, actual, expected)
	}
}

func TestThirdPartyCommandsChangeNothing(t *testing.T) {
	b := startDaemon(t, nil)
	id := b.openIssue(1, nil)
	b.addComment(id, "third-party", "+1") // This read stores the label that the bot has added.
	expected, writeCount := b.loadDetail(id), b.github.WriteCount()
	b.addComment(id, "third-party", "/triagebot mute\n/triagebot retest\n/triagebot retest -O1\n"+
		"/triagebot target arm\n/triagebot target\n"+
		"/triagebot run\n/triagebot bisect\n/triagebot test\n/triagebot help")
	actual := b.loadDetail(id)
	if len(actual.State.ProcessedCommands) != 9 {
		t.Errorf("%d commands were processed, expected 9", len(actual.State.ProcessedCommands))
	}
	actual.State.ProcessedCommands, actual.State.InputHash.Thread, actual.State.TriagedHash.Thread = nil, "", ""
	expected.State.InputHash.Thread, expected.State.TriagedHash.Thread = "", ""
	if diff := cmp.Diff(expected.State, actual.State); diff != "" || b.github.WriteCount() != writeCount {
		t.Errorf("%d writes, expected %d; change in the case state:\n%s", b.github.WriteCount(), writeCount, diff)
	}
}

func TestMutePermissionsOnBugzilla(t *testing.T) {
	var s bugzillaFixture
	b := startDaemon(t, func(b *daemonFixture, o *Options) { s.addSource(b, o, outbox.Auto) })
	s.AddBug(newBug(1, sourcelessReport))
	b.pollAndWait("bugzilla:")
	footer := s.listBotComments(1)[0]
	for _, step := range []struct {
		author, text string
		expected     bool
	}{
		{"third-party", "@triagebot mute", false},
		{"reporter", footer, false},
		{"reporter", "`@triagebot mute`", true},
		{"third-party", "@triagebot unmute", true},
		{"reporter", "@triagebot unmute", false},
		{"maintainer", "@triagebot mute", true},
		{"reporter", "@triagebot unmute", true},
		{"maintainer", "@triagebot unmute", false},
	} {
		s.AddComment(1, resttest.Comment{Author: step.author + "@example.org", Text: step.text})
		b.pollAndWait("bugzilla:")
		b.checkMuted(s.client.CaseID(1), step.author+": "+step.text, step.expected)
	}
}

func TestMutePermissionsByMail(t *testing.T) {
	const (
		mute          = "@triagebot mute"
		authenticated = "Authentication-Results: mx.example.org; dmarc=pass header.from=example.org\n"
	)
	f := startMailFixture(t, nil)
	f.deliverMails(buildMail("a@x", "", authenticated, sourcelessReport),
		buildMail("1@x", "a@x", authenticated+"From: third-party@example.org\n", mute))
	f.checkMuted("a@x", "a third party's mute", false)
	f.deliverMails(buildMail("2@x", "a@x", "", mute))
	f.checkMuted("a@x", "an unauthenticated mute of an authenticated report", false)
	f.deliverMails(buildMail("3@x", "a@x", authenticated, mute))
	f.checkMuted("a@x", "an authenticated mute", true)

	f.deliverMails(buildMail("b@x", "", "", sourcelessReport), buildMail("4@x", "b@x", fromList+"From: maintainer@example.org\n", mute))
	f.checkMuted("b@x", "the list's copy of a maintainer's mute", false)
	f.deliverMails(buildMail("4@x", "b@x", fromMaintainer, mute))
	f.checkMuted("b@x", "the direct copy of the same mail", true)
}

func (b *daemonFixture) failRoleLookups(count int) {
	for range count {
		b.github.InjectFault(githubtest.Fault{Method: http.MethodGet, Path: "/permission", Status: http.StatusBadGateway})
	}
}

func withMuteBy(author string) func(*githubtest.Issue) {
	return func(issue *githubtest.Issue) {
		issue.Comments = []githubtest.Comment{{Author: author, Body: "@triagebot mute"}}
	}
}

func TestFailingRoleLookupDoesNotStopTheComment(t *testing.T) {
	b := startDaemon(t, nil)
	b.failRoleLookups(1000)
	id := b.startIssue(1, withMuteBy("third-party"))
	b.waitUntil("the comment", func() bool { return len(b.listBotComments(id)) == 1 })
}

func TestMuteAppliesOnceTheRoleLookupSucceeds(t *testing.T) {
	b := startDaemon(t, nil)
	b.failRoleLookups(2)
	id := b.openIssue(1, withMuteBy("maintainer"))
	b.checkMuted(id, "two failed lookups", true)
	b.expectTexts(b.listBotComments(id))
}
