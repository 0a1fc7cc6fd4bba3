package daemon

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	netmail "net/mail"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/mailserver"
	"github.com/backend-triage/triagebot/internal/digest"
	"github.com/backend-triage/triagebot/internal/smtp"
	"github.com/backend-triage/triagebot/internal/smtp/smtptest"
)

func TestDigestOmitsCasesHiddenWithoutEvent(t *testing.T) {
	server := smtptest.New(t, mailserver.TLS)
	b := startDaemon(t, func(b *daemonFixture, o *Options) {
		sender, err := smtp.NewSender(smtp.Options{Account: server.Account, From: botAddress})
		b.requireNoError(err)
		o.Digests = digest.Settings{Sender: sender, From: botAddress, PublicURL: "https://example.org",
			Subscriptions: []digest.Subscription{{
				Scope: digest.Scope{Project: "compiler"}, Schedule: digest.Schedule{Zone: time.UTC}, To: "team@example.org",
			}}}
	})
	b.requireNoError(b.mailer.SendDue(t.Context(), time.Now().AddDate(0, 0, -8))) // The subscription started last week.
	b.openIssue(1, nil)
	deleted, closed := b.openIssue(2, nil), b.openIssue(3, nil)
	b.github.EditIssue(deleted, func(issue *githubtest.Issue) { issue.Deleted = true })
	b.github.EditIssue(closed, func(issue *githubtest.Issue) { issue.Closed = true })
	weeklyTask := b.tasks[slices.IndexFunc(b.tasks, func(t *task) bool { return t.name == "digest" })]
	b.requireNoError(weeklyTask.run(t.Context(), weeklyTask))
	for _, pattern := range []string{"1 open bug no longer reproduces", "issues/1", "!issues/2", "!issues/3"} {
		b.expectTexts([]string{string(server.Mails()[0].Raw)}, pattern)
	}
	b.waitUntilIdle()
	if b.loadDetail(deleted).Case != nil {
		t.Error("the deleted issue is still stored")
	}
	mail, err := netmail.ReadMessage(bytes.NewReader(server.Mails()[0].Raw))
	b.requireNoError(err)
	link := strings.Trim(mail.Header.Get("List-Unsubscribe"), "<>")
	b.PublicHandler(nil).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, link, nil))
	b.expectTexts([]string{b.mailer.SendNow(t.Context(), time.Now())[0].Outcome}, "unsubscribed")
}

func TestAReviewAnswersAPullRequest(t *testing.T) {
	b := startDaemon(t, nil)
	for i, test := range []struct {
		reviewers         []string
		draft, unanswered bool
	}{
		{reviewers: []string{"reporter", githubtest.BotLogin}, unanswered: true},
		{reviewers: []string{"maintainer"}},
		{draft: true},
	} {
		id := b.openIssue(i+1, func(pull *githubtest.Issue) {
			pull.Body, pull.Diff = "A cleanup.", "diff --git a/a.c b/a.c\n--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-int a;\n+int b;\n"
			pull.Reviewers, pull.Draft = test.reviewers, test.draft
		})
		if b.loadSummary(id).UnansweredSince.IsZero() == test.unanswered {
			t.Errorf("%+v: unexpected Unanswered in summary %+v", test, b.loadSummary(id))
		}
	}
}
