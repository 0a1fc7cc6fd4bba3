package daemon

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// enableRootCauseSearch enables the root cause search that follows a verdict.
func enableRootCauseSearch(b *daemonFixture, options *Options) {
	options.NewEnvironment = func(ctx context.Context) (Environment, error) {
		environment, err := b.newEnvironment(ctx)
		environment.Deep = &triage.DeepOptions{Budget: time.Minute}
		return environment, err
	}
}

func TestSearchesAreEditedIntoTheComment(t *testing.T) {
	b := startDaemon(t, enableRootCauseSearch)
	id := b.openIssue(1, withBody(crashReport))
	waitForText := func(text string) {
		t.Helper()
		b.waitUntil(text, func() bool { return strings.Contains(strings.Join(b.listBotComments(id), ""), text) })
	}
	waitForText("Root cause")
	b.addComment(id, "maintainer", "@triagebot bisect")
	waitForText("Not bisected")

	// A command for one revision of a patch does not cover the next.
	const patch = "diff --git a/A.cpp b/A.cpp\n--- a/A.cpp\n+++ b/A.cpp\n@@ -1 +1 @@\n-int a;\n+int b;\n"
	b.editIssue(id, func(i *githubtest.Issue) { i.Body = crashReport + "\n" + patch })
	b.addComment(id, "maintainer", "@triagebot test")
	waitForText("then say test")
	seen := regexp.MustCompile(`test [0-9a-f]{32}`).FindString(b.listBotComments(id)[0])
	b.editIssue(id, func(i *githubtest.Issue) { i.Body = strings.Replace(i.Body, "int b", "int c", 1) })
	b.addComment(id, "maintainer", "@triagebot "+seen)
	now := regexp.MustCompile(`test [0-9a-f]{32}`).FindString(b.listBotComments(id)[0])
	if now == "" || now == seen {
		t.Fatalf("a changed patch was not refused:\n%s", b.listBotComments(id)[0])
	}
	b.addComment(id, "maintainer", "@triagebot "+now)
	waitForText("has the files that the patch changes")
	b.expectTexts(b.listBotComments(id), "Not bisected")
}

func TestSearchIgnoresRemovedToolchain(t *testing.T) {
	b := startDaemon(t, nil)
	id := b.openIssue(1, nil)
	state := b.loadDetail(id).State
	state.Overrides.Toolchains = []string{"llvm-3"} // This toolchain was requested, and has been removed since.
	b.requireNoError(b.Store.Update(func(tx *storage.Tx) error { return tx.PutCaseState(state) }))
	b.addComment(id, "maintainer", "@triagebot bisect")
	b.expectTexts(b.listBotComments(id), "The settings have no")
}

func TestStatusCountsSearches(t *testing.T) {
	b := startDaemon(t, nil)
	status, err := b.Status()
	b.requireNoError(err)
	for _, kind := range []string{rootCauseJob, buildJob} {
		if !slices.Contains(status.Jobs, JobCount{Kind: kind, State: "set aside"}) {
			t.Errorf("Status.Jobs has no entry for the kind %s", kind)
		}
	}
}
