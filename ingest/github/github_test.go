package github_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/remote"
)

var issueRef = github.IssueRef{Owner: "acme", Repo: "cc", Number: 7}

func startServer(t *testing.T, issue githubtest.Issue) *githubtest.Server {
	t.Helper()
	server := githubtest.New(t)
	issue.Owner, issue.Repo, issue.Number = issueRef.Owner, issueRef.Repo, issueRef.Number
	server.AddIssue(issue)
	return server
}

func newClient(t *testing.T, url, token string) *github.Client {
	t.Helper()
	c, err := github.New(github.Options{APIURL: url, Token: token})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestParseURL(t *testing.T) {
	for url, expected := range map[string]bool{
		"https://github.com/acme/cc/issues/7":                 true,
		"https://github.com/acme/cc/issues/7/#issuecomment-1": true,
		"https://git.example.org/acme/cc/pull/7/files?w=1":    true,
		"https://github.com/acme/cc/issues":                   false,
		"https://github.com/acme/cc/issues/-7":                false,
		"https://github.com/../cc/issues/7":                   false,
		"https://github.com/a%3Fb/cc/issues/7":                false,
		"acme/cc/issues/7":                                    false,
	} {
		if got, ok := github.ParseURL(url); ok != expected || ok && got != issueRef {
			t.Errorf("ParseURL(%q) = %v, %v", url, got, ok)
		}
	}
}

func TestThreadReadsEveryPageAndSkipsTheBot(t *testing.T) {
	comments := []githubtest.Comment{{Author: githubtest.BotLogin, Body: github.Marker + "\n\nverdict"}}
	for i := range 150 {
		comments = append(comments, githubtest.Comment{Author: "reviewer", Body: fmt.Sprint("note ", i)})
	}
	server := startServer(t, githubtest.Issue{Title: "llc crashes", Body: "one\r\ntwo", Comments: comments})
	issue, err := newClient(t, server.URL, "").FetchIssue(t.Context(), github.IssueRef{Owner: "ACME", Repo: "cc", Number: 7})
	thread := issue.Thread
	if err != nil {
		t.Fatal(err)
	}
	if thread.ID != "acme/cc#7" || thread.Title != "llc crashes" || !thread.IsPublic() || len(thread.Messages) != 151 {
		t.Fatalf("got %s %q, public %v, %d messages", thread.ID, thread.Title, thread.IsPublic(), len(thread.Messages))
	}
	if first, last := thread.Messages[0].Text, thread.Messages[150].Text; first != "one\ntwo\n" || last != "note 149\n" {
		t.Errorf("texts are %q and %q", first, last)
	}
}

func TestPullRequestDiff(t *testing.T) {
	for _, files := range []int{2, 301} { // GitHub rejects the request for the larger diff.
		var diff strings.Builder
		for i := range files {
			diff.WriteString(strings.ReplaceAll(newFileDiff, "t.ll", fmt.Sprintf("t%d.ll", i)))
		}
		server := startServer(t, githubtest.Issue{Title: "Add tests", Diff: diff.String(), Private: true})
		issue, err := newClient(t, server.URL, githubtest.Token).FetchIssue(t.Context(), issueRef)
		thread := issue.Thread
		if err != nil {
			t.Fatal(err)
		}
		changes := thread.Messages[0].Patches[0].Changes
		if len(changes) != files || changes[1].Path != "t1.ll" || changes[1].Content != "; test\n" || thread.IsPublic() {
			t.Errorf("%d files: got %d, the second %+v, public %v", files, len(changes), changes[1], thread.IsPublic())
		}
	}
}

func TestThreadErrorsNameTheCause(t *testing.T) {
	for expected, test := range map[string]struct {
		issue githubtest.Issue
		token string
	}{
		"needs a token":     {issue: githubtest.Issue{Private: true}},
		"deleted":           {issue: githubtest.Issue{Deleted: true}},
		"refused the token": {token: "expired"},
	} {
		_, err := newClient(t, startServer(t, test.issue).URL, test.token).FetchIssue(t.Context(), issueRef)
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestRateLimit(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusTooManyRequests} {
		server := startServer(t, githubtest.Issue{})
		server.InjectFault(githubtest.Fault{Method: http.MethodPost, Status: status, Header: http.Header{"Retry-After": {"90"}}})
		_, err := newClient(t, server.URL, githubtest.Token).UpsertComment(t.Context(), issueRef, "verdict")
		if class, wait := remote.Classify(err); class != remote.Retry || wait != 90*time.Second {
			t.Errorf("%d: got %v", status, err)
		}
	}
}

func TestUpsertKeepsOneComment(t *testing.T) {
	for _, token := range []string{githubtest.Token, githubtest.InstallationToken} {
		others := []githubtest.Comment{
			{Author: "third-party", Body: github.Marker + "\n\nforged"},
			{Author: "other[bot]", Body: "> " + github.Marker},
			{Author: githubtest.Login, Body: "written by the token's owner"},
		}
		server := startServer(t, githubtest.Issue{Comments: others})
		for i, step := range []struct {
			body   string
			writes int
		}{{"first\n", 1}, {"first\n", 1}, {"second", 2}} {
			url, err := newClient(t, server.URL, token).UpsertComment(t.Context(), issueRef, step.body)
			if err != nil || server.WriteCount() != step.writes || url != "https://github.com/acme/cc/issues/7#issuecomment-4" {
				t.Fatalf("%s, step %d: %q, %v after %d writes", token, i, url, err, server.WriteCount())
			}
		}
		got := server.Comments(issueRef.String())
		if len(got) != 4 || got[0].Body != others[0].Body || got[3].Body != github.Marker+"\n\nsecond" {
			t.Errorf("%s: comments are %+v", token, got)
		}
	}
}

func TestUpsertAfterLostResponse(t *testing.T) {
	server := startServer(t, githubtest.Issue{})
	server.InjectFault(githubtest.Fault{Method: http.MethodPost, Status: http.StatusBadGateway, Applied: true})
	_, err := newClient(t, server.URL, githubtest.Token).UpsertComment(t.Context(), issueRef, "verdict")
	if err != nil || server.WriteCount() != 1 {
		t.Errorf("got %v after %d writes", err, server.WriteCount())
	}
}

func TestUpsertFollowsATransfer(t *testing.T) {
	server := startServer(t, githubtest.Issue{MovedTo: "acme/linker#2"})
	server.AddIssue(githubtest.Issue{Owner: "acme", Repo: "linker", Number: 2})
	_, err := newClient(t, server.URL, githubtest.Token).UpsertComment(t.Context(), issueRef, "verdict")
	if err != nil || len(server.Comments("acme/linker#2")) != 1 {
		t.Errorf("got %v, comments %v", err, server.Comments("acme/linker#2"))
	}
}

func TestUpsertErrors(t *testing.T) {
	server := startServer(t, githubtest.Issue{})
	server.InjectFault(githubtest.Fault{
		Method: http.MethodPost, Status: http.StatusMovedPermanently, Header: http.Header{"Location": {"comments"}},
	})
	for _, test := range []struct{ token, body, expected string }{
		{"", "verdict", "needs a token"},
		{githubtest.Token, strings.Repeat("x", 65_000), "GitHub takes 65000"},
		{githubtest.Token, "verdict", "301"},
	} {
		_, err := newClient(t, server.URL, test.token).UpsertComment(t.Context(), issueRef, test.body)
		if err == nil || !strings.Contains(err.Error(), test.expected) || server.WriteCount() != 0 {
			t.Errorf("got %v after %d writes, expected %q", err, server.WriteCount(), test.expected)
		}
	}
}

func TestRedirectToOtherHostIsNotFollowed(t *testing.T) {
	otherHost := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the redirect was followed")
	}))
	defer otherHost.Close()
	server := startServer(t, githubtest.Issue{})
	server.InjectFault(githubtest.Fault{Method: http.MethodGet, Status: http.StatusFound, Header: http.Header{"Location": {otherHost.URL}}})
	if _, err := newClient(t, server.URL, githubtest.Token).FetchIssue(t.Context(), issueRef); err == nil {
		t.Error("a redirect to another host returned no error")
	}
}
