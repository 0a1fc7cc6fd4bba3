package github_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/remote"
)

func TestIssueState(t *testing.T) {
	server := startServer(t, githubtest.Issue{
		Diff: "diff", Draft: true, Closed: true, Labels: []string{"crash"},
		Comments: []githubtest.Comment{{Author: "ci[bot]", Body: "built"}, {Author: "reviewer", Body: "/triagebot mute\r\n"}},
	})
	c := newAppClient(t, server)
	issue, err := c.FetchIssue(t.Context(), issueRef)
	requireNoError(t, err)
	if issue.IsOpen || !issue.IsDraft || !issue.IsPullRequest || !slices.Equal(issue.Labels, []string{"crash"}) ||
		!issue.Thread.IsPublic() {
		t.Errorf("got %+v", issue)
	}
	if posts := issue.Posts; len(posts) != 3 || posts[0].Author != "" || !posts[1].IsBot || posts[2].IsBot ||
		posts[2].Body != "/triagebot mute\n" || posts[2].ID != issue.Thread.Messages[2].ID {
		t.Errorf("posts are %+v", posts)
	}
	// A transient failure must not return a partial thread.
	server.InjectFault(githubtest.Fault{Method: http.MethodGet, Path: "/comments", Status: http.StatusBadGateway})
	if _, err := c.FetchIssue(t.Context(), issueRef); err == nil {
		t.Error("a failed request for the comments returned no error")
	}
}

func TestChanged(t *testing.T) {
	server := startServer(t, githubtest.Issue{Created: time.Now().AddDate(-1, 0, 0)})
	c := newAppClient(t, server)
	changes, cursor, err := c.ListChanged(t.Context(), issueRef.Repository(), remote.Cursor{})
	if err != nil || len(changes) > 0 {
		t.Fatalf("a first poll gave %v, %v", changes, err)
	}
	server.AddComment(issueRef.String(), "reporter", "more")
	changes, _, err = c.ListChanged(t.Context(), issueRef.Repository(), cursor)
	if err != nil || len(changes) != 1 || changes[0].Number != issueRef.Number {
		t.Errorf("after a comment: %v, %v", changes, err)
	}
}

// The list has more pages than GitHub serves, and a bulk edit fills several of them.
func TestChangedPaginatesLargeBacklog(t *testing.T) {
	const count = 1100
	server, start := githubtest.New(t), time.Now().Add(-time.Hour)
	for number := 1; number <= count; number++ {
		updated := start.Add(time.Duration(max(number, 250)) * time.Second)
		server.AddIssue(githubtest.Issue{Owner: "acme", Repo: "cc", Number: number, Closed: number%2 == 0, Updated: updated})
	}
	c, cursor := newAppClient(t, server), remote.Cursor{Since: start}
	for _, expected := range []int{count, 0} {
		changes, next, err := c.ListChanged(t.Context(), issueRef.Repository(), cursor)
		cursor = next
		if err != nil || len(changes) != expected {
			t.Errorf("got %d changes, %v; expected %d", len(changes), err, expected)
		}
	}
}

func TestRole(t *testing.T) {
	server := startServer(t, githubtest.Issue{})
	c := newAppClient(t, server)
	for name, expected := range map[string]github.Role{
		"none": github.RoleNone, "read": github.RoleRead, "triage": github.RoleTriage,
		"maintain": github.RoleMaintain, "admin": github.RoleAdmin, "release-manager": github.RoleWrite,
	} {
		server.SetRole("acme/cc", "someone", name)
		got, err := c.FetchRole(t.Context(), issueRef.Repository(), "someone")
		if err != nil || got != expected || got.IsMaintainer() != (name != "none" && name != "read") {
			t.Errorf("%s: got %d, %v", name, got, err)
		}
	}
}

func TestRoleIsUnknownWithoutPushAccess(t *testing.T) {
	server := startServer(t, githubtest.Issue{})
	server.Configure(githubtest.Config{TokenLacksPushAccess: true})
	server.SetRole("acme/cc", "someone", "admin")
	c := newClient(t, server.URL, githubtest.Token)
	role, err := c.FetchRole(t.Context(), issueRef.Repository(), "someone")
	if err != nil || role != github.RoleUnknown || role.IsMaintainer() {
		t.Errorf("got role %d and error %v, expected RoleUnknown", role, err)
	}
	// A rate limit also has the status 403, and must be retried.
	server.InjectFault(githubtest.Fault{Method: http.MethodGet, Status: http.StatusForbidden, Header: http.Header{"Retry-After": {"5"}}})
	if _, err := c.FetchRole(t.Context(), issueRef.Repository(), "someone"); err == nil {
		t.Error("a rate limit returned no error")
	}
}

const newFileDiff = "diff --git a/t.ll b/t.ll\nnew file mode 100644\n--- /dev/null\n+++ b/t.ll\n@@ -0,0 +1 @@\n+; test\n"

func TestRejectedDiffIsBuiltFromFileList(t *testing.T) {
	for name, pullRequest := range map[string]githubtest.Issue{
		"no Contents permission": {Diff: newFileDiff, Private: true},
		"timeout":                {Diff: newFileDiff, DiffTimesOut: true},
	} {
		server := startServer(t, pullRequest)
		server.Configure(githubtest.Config{AppLacksContents: true})
		issue, err := newAppClient(t, server).FetchIssue(t.Context(), issueRef)
		requireNoError(t, err)
		if patches := issue.Thread.Messages[0].Patches; len(patches) != 1 || patches[0].Changes[0].Content != "; test\n" {
			t.Errorf("%s: got patches %+v, expected t.ll", name, patches)
		}
	}
}

func TestFileListTimeoutIsRetryable(t *testing.T) {
	server := startServer(t, githubtest.Issue{Diff: newFileDiff, DiffTimesOut: true, FilesTimeOut: true})
	_, err := newAppClient(t, server).FetchIssue(t.Context(), issueRef)
	if class, _ := remote.Classify(err); err == nil || class != remote.Retry {
		t.Errorf("got error %v of class %d, expected class Retry", err, class)
	}
}

func TestWrongDateHeaderHidesNoIssue(t *testing.T) {
	for _, skew := range []time.Duration{24 * time.Hour, -24 * time.Hour} {
		server := startServer(t, githubtest.Issue{Created: time.Now().Add(-time.Hour)})
		c := newAppClient(t, server)
		_, cursor, err := c.ListChanged(t.Context(), issueRef.Repository(), remote.Cursor{})
		requireNoError(t, err)
		server.Configure(githubtest.Config{DateSkew: skew})
		changes, cursor, err := c.ListChanged(t.Context(), issueRef.Repository(), cursor)
		if err != nil || len(changes) > 0 || cursor.Clocks.Skew() > 0 {
			t.Errorf("skew %v: got %v, cursor %+v and error %v, expected no change and no positive skew", skew, changes, cursor, err)
		}
		server.Configure(githubtest.Config{})
		server.AddIssue(githubtest.Issue{Owner: issueRef.Owner, Repo: issueRef.Repo, Number: 8})
		changes, _, err = c.ListChanged(t.Context(), issueRef.Repository(), cursor)
		if err != nil || len(changes) != 1 || changes[0].Number != 8 {
			t.Errorf("skew %v: got changes %v and error %v, expected issue 8", skew, changes, err)
		}
	}
}
