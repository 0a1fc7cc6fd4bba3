package daemon

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/bugzilla/rest"
	"github.com/backend-triage/triagebot/ingest/bugzilla/rest/resttest"
	"github.com/backend-triage/triagebot/internal/outbox"
)

// bugzillaFixture is a fake Bugzilla that a bot watches as "bugzilla:".
type bugzillaFixture struct {
	*resttest.Server
	client *rest.Client
}

func (s *bugzillaFixture) addSource(b *daemonFixture, o *Options, mode outbox.Mode) {
	s.Server = resttest.New(b.T)
	var err error
	s.client, err = rest.New(rest.Options{URL: s.URL, Key: resttest.Key, Product: "compiler"})
	b.requireNoError(err)
	source := newSource("bugzilla:", &Bugzilla{Client: s.client, Product: "compiler"})
	source.Mode = mode
	o.Sources = append(o.Sources, source)
}

func newBug(number int, text string) resttest.Bug {
	const reporter = "reporter@example.org"
	return resttest.Bug{
		ID: number, Summary: crashTitle, Product: "compiler", Creator: reporter,
		Comments: []resttest.Comment{{Author: reporter, Text: text}},
	}
}

func (s *bugzillaFixture) listBotComments(number int) (texts []string) {
	for _, comment := range s.Comments(number) {
		if comment.Author == resttest.Login {
			texts = append(texts, comment.Text)
		}
	}
	return texts
}

func TestBugzillaPostsAgainOnlyOnNewVerdictOrRequest(t *testing.T) {
	var s bugzillaFixture
	b := startDaemon(t, func(b *daemonFixture, o *Options) { s.addSource(b, o, outbox.Auto) })
	addComment := func(author, text string) {
		s.AddComment(1, resttest.Comment{Author: author, Text: text})
		b.pollAndWait("bugzilla:")
	}
	s.InjectFault(resttest.NewInternalErrorFault(http.MethodPost, true))
	s.AddBug(newBug(1, sourcelessReport))
	b.pollAndWait("bugzilla:")
	addComment("maintainer@example.org", "@triagebot target arm")
	addComment("third-party@example.org", "@triagebot help")
	b.expectTexts(s.listBotComments(1), "Needs information")
	s.InjectFault(resttest.NewInternalErrorFault(http.MethodPost, false))
	addComment("reporter@example.org", crashReport)
	b.expectTexts(s.listBotComments(1), "Needs information", "Backend: arm")
	addComment("reporter@example.org", "@triagebot retest")
	addComment("third-party@example.org", "Thanks.")
	b.expectTexts(s.listBotComments(1), "Needs information", "Fixed", "Fixed")
}

func TestBugzillaExcludesPrivateContent(t *testing.T) {
	var s bugzillaFixture
	b := startDaemon(t, func(b *daemonFixture, o *Options) {
		s.addSource(b, o, outbox.Review)
		b.beforeTriage = func(thread *ingest.Thread) error {
			for _, m := range thread.Messages {
				if strings.Contains(m.Text, "SECRET") || len(m.Attachments) > 0 {
					t.Errorf("%s is private, but was passed to the triage", m.ID)
				}
			}
			return nil
		}
	})
	restricted, mixed := newBug(1, "SECRET\n"+crashReport), newBug(2, sourcelessReport)
	restricted.Groups = []string{"security"}
	mixed.Comments = append(mixed.Comments, resttest.Comment{Text: "SECRET\n" + crashReport, Private: true},
		resttest.Comment{Text: "SECRET", Attachment: &resttest.Attachment{Name: "a.ll", Data: []byte(crashReport), Private: true}})
	retracted := newBug(4, sourcelessReport)
	retracted.Comments = append(retracted.Comments, resttest.Comment{Text: crashReport})
	for _, each := range []resttest.Bug{restricted, mixed, newBug(3, crashReport), retracted} {
		s.AddBug(each)
	}
	b.pollAndWait("bugzilla:")

	// These two bugs become private after their drafts were written, without a poll in between.
	hidden, withdrawn := newBug(3, crashReport), newBug(4, sourcelessReport)
	hidden.Groups = []string{"security"}
	withdrawn.Comments = append(withdrawn.Comments, resttest.Comment{Text: crashReport, Private: true})
	s.AddBug(hidden)
	s.AddBug(withdrawn)
	for _, draft := range b.listDrafts() {
		b.requireNoError(b.outbox.Approve(draft.Case, draft.Revision))
	}
	b.waitUntilIdle()
	b.expectTexts(s.listBotComments(1))
	b.expectTexts(s.listBotComments(2), "Needs information")
	b.expectTexts(s.listBotComments(3))
	b.expectTexts(s.listBotComments(4))
	if drafts := b.listDrafts(); len(drafts) != 1 || drafts[0].Verdict != "needs-info" || b.loadDetail(s.client.URL(3)).Case != nil {
		t.Errorf("drafts are %+v, expected one needs-info draft and no stored case for bug 3", drafts)
	}
}

func TestFirstStartUsesTrackerClock(t *testing.T) {
	var s bugzillaFixture
	const ahead = 3 * time.Hour
	b := startDaemon(t, func(b *daemonFixture, o *Options) {
		s.addSource(b, o, outbox.Auto)
		s.Configure(resttest.Site{ClockSkew: ahead})
	})
	old := newBug(1, sourcelessReport)
	old.Created, old.Updated = time.Now().Add(ahead-time.Hour), time.Now().Add(ahead)
	s.AddBug(old)
	s.AddBug(newBug(2, sourcelessReport))
	b.pollAndWait("bugzilla:")
	b.expectTexts(s.listBotComments(1))
	b.expectTexts(s.listBotComments(2), "Needs information")
}
