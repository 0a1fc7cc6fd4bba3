package main

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

func TestAnotherServersIssueNeedsThatServersAPI(t *testing.T) {
	t.Setenv(tokenVariable, "token")
	for _, test := range []struct {
		issue, api string
		allowed    bool
	}{
		{"https://GitHub.com/example/compiler/issues/1", "", true},
		{"https://git.example.org/example/compiler/issues/1", "", false},
		{"https://git.example.org/example/compiler/issues/1", "https://git.example.org/api/v3", true},
	} {
		t.Setenv(serverVariable, test.api)
		if err := checkPostable([]string{test.issue}); (err == nil) != test.allowed {
			t.Errorf("%+v: checkPostable returned %v", test, err)
		}
	}
}

// postFixture is a poster with one issue on a fake GitHub.
type postFixture struct {
	*testing.T
	github *githubtest.Server
	poster *poster
	issue  githubtest.Issue
}

func newPostFixture(t *testing.T, issue githubtest.Issue, projects ...config.Project) *postFixture {
	t.Helper()
	issue.Owner, issue.Repo, issue.Number, issue.Author = "example", "compiler", 1, cmp.Or(issue.Author, "reporter")
	f := &postFixture{T: t, github: githubtest.New(t), issue: issue}
	f.github.AddIssue(issue)
	f.github.SetRole("example/compiler", "maintainer", "triage")
	client, err := github.New(github.Options{APIURL: f.github.URL, Token: githubtest.Token, WriteInterval: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	f.poster = &poster{client: client, settings: &config.Settings{Projects: projects}}
	return f
}

// postCrash posts a crash report with verdict and reproducer, and checks the number of writes so far.
func (f *postFixture) postCrash(verdict repro.Verdict, reproducer string, expectedWrites int) {
	f.Helper()
	c := triage.Case{Reproducer: reproducer}
	c.Verdict, c.Kind = verdict, classify.Crash
	result, err := f.poster.postComment(f.Context(), f.issue.URL(), &c)
	if err != nil || f.github.WriteCount() != expectedWrites {
		f.Errorf("posting %s: %d writes, expected %d; result %q, error %v", verdict, f.github.WriteCount(), expectedWrites, result, err)
	}
}

func TestPostFollowsThePolicy(t *testing.T) {
	withCommands := func(authorsAndVerbs ...string) (issue githubtest.Issue) {
		for pair := range slices.Chunk(authorsAndVerbs, 2) {
			issue.Comments = append(issue.Comments, githubtest.Comment{Author: pair[0], Body: "@triagebot " + pair[1]})
		}
		return issue
	}
	for name, test := range map[string]struct {
		issue          githubtest.Issue
		verdict        repro.Verdict
		expectedWrites int
	}{
		"no runner":                 {githubtest.Issue{}, repro.NoRunner, 0},
		"inconclusive":              {githubtest.Issue{}, repro.Inconclusive, 0},
		"outsider without source":   {githubtest.Issue{}, repro.NeedsInfo, 1},
		"maintainer without source": {githubtest.Issue{Author: "maintainer"}, repro.NeedsInfo, 0},
		"closed":                    {githubtest.Issue{Closed: true}, repro.Fixed, 0},
		"locked":                    {githubtest.Issue{Locked: true}, repro.Fixed, 0},
		"opened by a bot":           {githubtest.Issue{Author: "fuzzer[bot]"}, repro.Fixed, 0},
		"muted by the reporter":     {withCommands("reporter", "mute", "third-party", "unmute"), repro.Fixed, 0},
		"muted by a maintainer":     {withCommands("maintainer", "mute", "reporter", "unmute"), repro.Fixed, 0},
		"muted by a third party":    {withCommands("third-party", "mute"), repro.Fixed, 1},
		"unmuted":                   {withCommands("reporter", "mute", "reporter", "unmute"), repro.Fixed, 1},
	} {
		t.Run(name, func(t *testing.T) { newPostFixture(t, test.issue).postCrash(test.verdict, "a", test.expectedWrites) })
	}
}

func TestPostUsesTheProjectSettings(t *testing.T) {
	project := config.Project{PostVerdicts: []string{"fixed"}, GitHub: []config.Repository{{Repository: "Example/Compiler"}}}
	f := newPostFixture(t, githubtest.Issue{}, project)
	f.postCrash(repro.Reproduced, "a", 0)
	f.postCrash(repro.Fixed, "a", 1)
}

func TestPostReplacesAnOutdatedVerdict(t *testing.T) {
	f := newPostFixture(t, githubtest.Issue{})
	f.postCrash(repro.Reproduced, "a", 1)
	f.postCrash(repro.NoRunner, "a", 1)
	f.postCrash(repro.NoRunner, "b", 2)
}

func TestPostVerdictsAcceptsEveryVerdict(t *testing.T) {
	accepted := newPolicySettings(&config.Project{PostVerdicts: config.ListVerdictNames()}).PostVerdicts
	expected := slices.Sorted(slices.Values(repro.ListVerdicts()))
	slices.Sort(accepted)
	if !slices.Equal(accepted, expected) {
		t.Errorf("post_verdicts accepts %v, expected %v", accepted, expected)
	}
}
