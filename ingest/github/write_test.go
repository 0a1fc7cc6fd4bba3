package github_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/remote"
)

func TestWriteErrorClasses(t *testing.T) {
	date := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC) // Far from the local clock.
	exhaustedHeader := http.Header{
		"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(date.Unix() + 600)}, "Date": {date.Format(http.TimeFormat)},
	}
	remainingHeader := exhaustedHeader.Clone()
	remainingHeader.Set("X-Ratelimit-Remaining", "4000")
	for name, test := range map[string]struct {
		fault githubtest.Fault
		class remote.Class
		wait  time.Duration
	}{
		"lost reply":     {githubtest.Fault{Applied: true}, remote.Uncertain, 0},
		"502":            {githubtest.Fault{Status: 502}, remote.Uncertain, 0},
		"200 of a proxy": {githubtest.Fault{Status: 200}, remote.Uncertain, 0},
		"no token":       {githubtest.Fault{Status: 502, Path: "access_tokens"}, remote.Retry, 0},
		"locked":         {githubtest.Fault{Status: 403}, remote.Permanent, 0},
		"invalid":        {githubtest.Fault{Status: 422}, remote.Permanent, 0},
		"bare 429":       {githubtest.Fault{Status: 429}, remote.Retry, time.Minute},
		"primary limit":  {githubtest.Fault{Status: 403, Header: exhaustedHeader}, remote.Retry, 10 * time.Minute},
		"secondary limit": {
			githubtest.Fault{Status: 403, Header: remainingHeader, Body: `{"message":"You have exceeded a secondary rate limit"}`},
			remote.Retry, time.Minute,
		},
	} {
		server := startServer(t, githubtest.Issue{})
		c := newAppClient(t, server)
		test.fault.Method = http.MethodPost
		if test.fault.Path == "" {
			test.fault.Path = "comments"
		}
		server.InjectFault(test.fault)
		_, err := c.CreateComment(t.Context(), issueRef, "verdict")
		if class, wait := remote.Classify(err); err == nil || class != test.class || wait != test.wait {
			t.Errorf("%s: got %v, class %d, wait %v", name, err, class, wait)
		}
		before := server.RequestCount()
		_, err = c.FetchIssue(t.Context(), issueRef)
		if (test.wait > 0) != (server.RequestCount() == before) || (test.wait > 0) != (err != nil) {
			t.Errorf("%s: then %d more requests, and %v", name, server.RequestCount()-before, err)
		}
	}
}

func TestEditOfADeletedComment(t *testing.T) {
	_, err := newAppClient(t, startServer(t, githubtest.Issue{})).EditComment(t.Context(), issueRef, 99, "verdict")
	if class, _ := remote.Classify(err); !errors.Is(err, remote.ErrGone) || class != remote.Permanent {
		t.Errorf("got %v of class %d", err, class)
	}
}

func TestWritesKeepMinimumInterval(t *testing.T) {
	const interval = 50 * time.Millisecond
	c, err := github.New(github.Options{APIURL: startServer(t, githubtest.Issue{}).URL, Token: githubtest.Token, WriteInterval: interval})
	requireNoError(t, err)
	start, results := time.Now(), make(chan error)
	for range 4 {
		go func() {
			_, err := c.CreateComment(t.Context(), issueRef, "verdict")
			results <- err
		}()
	}
	for range 4 {
		requireNoError(t, <-results)
	}
	if elapsed := time.Since(start); elapsed < 3*interval {
		t.Errorf("four writes took %v, expected at least %v", elapsed, 3*interval)
	}
}

func TestUpsertPostsOnceUnderRandomFaults(t *testing.T) {
	server := startServer(t, githubtest.Issue{})
	for seed := range 40 {
		issue := issueRef.Repository().Issue(100 + seed)
		server.AddIssue(githubtest.Issue{Owner: issue.Owner, Repo: issue.Repo, Number: issue.Number})
		server.InjectRandomFaults(uint64(seed), 0.4)
		for done := false; !done; {
			// A new client simulates a restart, and has no rate limit delay to wait for.
			_, err := newClient(t, server.URL, githubtest.Token).UpsertComment(t.Context(), issue, "verdict")
			if class, _ := remote.Classify(err); class == remote.Permanent {
				t.Fatal(err)
			}
			done = err == nil
		}
		if got := server.Comments(issue.String()); len(got) != 1 {
			t.Errorf("seed %d: %d comments", seed, len(got))
		}
	}
}

func TestAddLabels(t *testing.T) {
	server := startServer(t, githubtest.Issue{Labels: []string{"new issue", "crash"}})
	server.AddRepository("acme/cc", "backend:AMDGPU", "C#", "C", "area/x", "crash", "new issue")
	server.EditIssue(issueRef.String(), func(issue *githubtest.Issue) { issue.Labels = []string{"new issue"} })
	c := newAppClient(t, server)
	for _, expected := range [][]string{{"backend:AMDGPU", "C#", "area/x"}, nil} {
		added, err := c.AddLabels(t.Context(), issueRef, []string{"backend:amdgpu", "C#", "area/x", "unknown", "CRASH", "new issue", "c#"})
		if err != nil || !slices.Equal(added, expected) {
			t.Errorf("added %q, %v; expected %q", added, err, expected)
		}
	}
	if got := server.Labels(issueRef.String()); !slices.Equal(got, []string{"new issue", "backend:AMDGPU", "C#", "area/x"}) {
		t.Errorf("the issue has the labels %q", got)
	}
}
