package daemon

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/policy"
	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/repro"
)

func TestOneCommentIsKeptCurrent(t *testing.T) {
	b := startDaemon(t, nil)
	id := b.openIssue(1, withBody(sourcelessReport))
	b.expectTexts(b.listBotComments(id), "Needs information")
	b.addComment(id, "reporter", crashReport)
	b.expectTexts(b.listBotComments(id), "Fixed")
	b.addComment(id, "someone", "Me too.")
	b.pollAndWait("github:")
	if writes := b.github.WriteCount(); writes != 2 {
		t.Errorf("%d writes, expected 2: a comment and an edit", writes)
	}
}

func TestPollingAloneFindsAReport(t *testing.T) {
	b := startDaemon(t, nil)
	b.github.AddIssue(githubtest.Issue{
		Owner: "example", Repo: "compiler", Number: 1, Title: crashTitle, Body: sourcelessReport, Author: "reporter",
	})
	b.pollAndWait("github:")
	b.expectTexts(b.listBotComments("example/compiler#1"), "Needs information")
}

// replaceWithGCCCrash makes issue a report that the test toolchains cannot run.
func replaceWithGCCCrash(issue *githubtest.Issue) {
	issue.Title = "ICE"
	issue.Body = "```c\nint f(int x) { return x / 3; }\n```\n" +
		"```\n$ gcc -O2 -c a.c\na.c:1:1: internal compiler error: in f, at expr.cc:1\n```"
}

func TestSilenceCodes(t *testing.T) {
	const patch = "diff --git a/llvm/lib/Target/RISCV/A.cpp b/llvm/lib/Target/RISCV/A.cpp\n" +
		"--- a/llvm/lib/Target/RISCV/A.cpp\n+++ b/llvm/lib/Target/RISCV/A.cpp\n@@ -1 +1 @@\n-int a;\n+int b;\n"
	b := startDaemon(t, nil)
	for number, test := range []struct {
		reason   policy.Reason
		labelled bool
		change   func(*githubtest.Issue)
	}{
		{policy.PredatesFirstStart, false, func(i *githubtest.Issue) { i.Created = time.Now().Add(-time.Hour) }},
		{policy.OpenedByBot, false, func(i *githubtest.Issue) { i.Author = "fuzzer[bot]" }},
		{policy.Closed, false, func(i *githubtest.Issue) { i.Closed = true }},
		{policy.Locked, false, func(i *githubtest.Issue) { i.Locked = true }},
		{policy.Muted, false, withBody(crashReport + "\n@triagebot mute")},
		{policy.Draft, false, func(i *githubtest.Issue) { i.Diff, i.Draft = patch, true }},
		{policy.NoProvenFailure, true, func(i *githubtest.Issue) {
			i.Diff, i.Title, i.Body = patch, "[RISCV] Rename a", "No change."
		}},
		{policy.NotBugReport, false, func(i *githubtest.Issue) { i.Title, i.Body = "When is the next release?", "Just wondering." }},
		{policy.ReportedByMaintainer, false, func(i *githubtest.Issue) { i.Author, i.Body = "maintainer", sourcelessReport }},
		{policy.VerdictNotPosted, false, replaceWithGCCCrash},
	} {
		id := b.openIssue(number+1, test.change)
		actual := b.loadDetail(id).State.NoPostCode
		if actual != string(test.reason) || len(b.listBotComments(id)) > 0 || len(b.github.Labels(id)) > 0 != test.labelled {
			t.Errorf("expected silence code %q, got %q with labels %v and comments %q",
				test.reason, actual, b.github.Labels(id), b.listBotComments(id))
		}
	}
}

func TestProjectLimits(t *testing.T) {
	b := startDaemon(t, func(_ *daemonFixture, o *Options) {
		o.Sources[0].Project.Policy = policy.Settings{OnlyTargets: []string{"arm"}, OnlyLabels: []string{"Crash"}}
	})
	id := b.openIssue(1, withBody(sourcelessReport))
	b.addComment(id, "maintainer", "@triagebot target arm\n@triagebot retest")
	b.expectTexts(b.listBotComments(id))
	b.editIssue(id, func(i *githubtest.Issue) { i.Labels = []string{"crash"} })
	b.expectTexts(b.listBotComments(id), "**arm**")
	otherID := b.openIssue(2, func(i *githubtest.Issue) { i.Body, i.Labels = sourcelessReport, []string{"crash"} })
	b.expectTexts(b.listBotComments(otherID))
}

func TestPostVerdictsLimitsNewCommentsOnly(t *testing.T) {
	b := startDaemon(t, func(_ *daemonFixture, o *Options) {
		o.Sources[0].Project.Policy.PostVerdicts = []repro.Verdict{repro.Fixed}
	})
	id := b.openIssue(1, withBody(sourcelessReport))
	b.expectTexts(b.listBotComments(id))
	b.editIssue(id, withBody(crashReport))
	b.expectTexts(b.listBotComments(id), "Fixed")
	b.editIssue(id, withBody(sourcelessReport))
	b.expectTexts(b.listBotComments(id), "!Fixed")
}

func TestUnpostedVerdictReplacesAnOutdatedComment(t *testing.T) {
	b := startDaemon(t, nil)
	id := b.openIssue(1, nil)
	b.editIssue(id, replaceWithGCCCrash)
	if sent := b.loadDetail(id).Post.Sent; sent.Verdict != repro.NoRunner || len(b.listBotComments(id)) != 1 {
		t.Errorf("the verdict in the comment is %q, expected %q; comments: %q", sent.Verdict, repro.NoRunner, b.listBotComments(id))
	}
}

func TestOldThreadIsAnsweredOnlyOnNewRequest(t *testing.T) {
	b := startDaemon(t, nil)
	past := time.Now().Add(-time.Hour)
	id := b.openIssue(1, func(i *githubtest.Issue) {
		i.Body, i.Created = sourcelessReport, past
		i.Comments = []githubtest.Comment{{Author: "maintainer", Body: "@triagebot retest", Created: past}}
	})
	b.addComment(id, "third-party", "@triagebot retest")
	b.addComment(id, "maintainer", "> @triagebot retest\n\n```\n@triagebot retest\n```")
	b.expectTexts(b.listBotComments(id))
	b.addComment(id, "reporter", "@triagebot retest")
	b.expectTexts(b.listBotComments(id), "Needs information")
}

func TestCommands(t *testing.T) {
	b := startDaemon(t, nil)
	id := b.openIssue(1, nil)
	b.addComment(id, "reporter", "@triagebot target arm")
	b.expectTexts(b.listBotComments(id), "**riscv**")
	b.addComment(id, "maintainer", "@triagebot target z80")
	b.expectTexts(b.listBotComments(id), "not carried out")
	b.addComment(id, "maintainer", "@triagebot target ARM")
	b.expectTexts(b.listBotComments(id), "!not carried out")
	b.addComment(id, "maintainer", llvmtest.Expand("@triagebot retest llvm-$OLD -O1"))
	b.expectTexts(b.listBotComments(id), "**arm**")
	b.expectTexts(b.listBotComments(id), llvmtest.Expand("!llvm-$NEW"))
	b.expectTexts(b.listBotComments(id), "-O1")
	b.addComment(id, "maintainer", "@triagebot retest llvm-3")
	b.expectTexts(b.listBotComments(id), llvmtest.Expand("the toolchains here are llvm-$OLD, llvm-$NEW"))

	b.addComment(id, "reporter", "@triagebot mute")
	b.addComment(id, "third-party", "@triagebot unmute")
	b.addComment(id, "maintainer", "@triagebot help")
	b.expectTexts(b.listBotComments(id), "!unmute")
	b.addComment(id, "maintainer", "@triagebot unmute")
	b.expectTexts(b.listBotComments(id), "unmute")
}

func TestMuteAppliesDuringSlowTriage(t *testing.T) {
	var (
		entered atomic.Bool
		release = make(chan struct{})
	)
	b := startDaemon(t, func(b *daemonFixture, _ *Options) {
		b.beforeTriage = func(*ingest.Thread) error {
			entered.Store(true)
			<-release
			return nil
		}
	})
	id := b.startIssue(1, withBody(sourcelessReport))
	b.waitUntil("the triage", entered.Load)
	// No webhook announces this comment. The daemon must find it by reading the thread again before it posts.
	b.github.AddComment(id, "reporter", "@triagebot mute")
	close(release)
	b.waitUntilIdle()
	b.expectTexts(b.listBotComments(id))
}

func TestRemovedLabelAndCommentAreNotRestored(t *testing.T) {
	b := startDaemon(t, nil)
	id := b.openIssue(1, nil)
	b.expectTexts(b.github.Labels(id), "backend:RISC-V")
	b.editIssue(id, func(i *githubtest.Issue) {
		i.Labels, i.Comments, i.Body = nil, nil, strings.Replace(crashReport, "@f", "@g", 1)
	})
	b.expectTexts(b.github.Labels(id))
	b.expectTexts(b.listBotComments(id))
	b.addComment(id, "reporter", "@triagebot retest")
	b.expectTexts(b.github.Labels(id))
	b.expectTexts(b.listBotComments(id), "Fixed")
}

func TestLostReplyAndRateLimit(t *testing.T) {
	b := startDaemon(t, func(_ *daemonFixture, o *Options) { o.Attempts = 2 })
	limit := githubtest.Fault{
		Method: http.MethodPost, Path: "/comments", Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}},
	}
	b.github.InjectFault(limit)
	b.github.InjectFault(limit)
	b.github.InjectFault(githubtest.Fault{Method: http.MethodPost, Path: "/comments", Applied: true})
	start := time.Now()
	id := b.openIssue(1, withBody(sourcelessReport))
	b.expectTexts(b.listBotComments(id), "Needs information")
	if waited := time.Since(start); waited < 2*time.Second {
		t.Errorf("waited %v after two responses with Retry-After: 1, expected at least 2s", waited)
	}
}

func TestApprovalCoversOnlyWhatWasShown(t *testing.T) {
	b := startDaemon(t, func(_ *daemonFixture, o *Options) { o.Sources[0].Mode = outbox.Review })
	id := b.openIssue(1, withBody(sourcelessReport))
	shown := b.listDrafts()[0].Revision
	b.editIssue(id, withBody(crashReport))
	if err := b.outbox.Approve(id, shown); err == nil {
		t.Error("a replaced draft was approved")
	}
	b.expectTexts(b.github.Labels(id))
	b.expectTexts(b.listBotComments(id))
	b.requireNoError(b.outbox.Approve(id, b.listDrafts()[0].Revision))
	b.waitUntilIdle()
	b.expectTexts(b.listBotComments(id), "Fixed")
}

// sineCrashReport is a crash report that has a fingerprint.
const sineCrashReport = "```c\ndouble wave(double x) { return __builtin_sin(x); }\n```\n```\n" +
	"$ clang --target=nvptx64-nvidia-cuda -march=sm_70 -O2 -fno-math-errno -S wave.c\n" +
	"fatal error: error in backend: Cannot select: t2: f64 = fsin t1\n```\n"

func TestDuplicatesLinkOnlyToEarlierPublicCases(t *testing.T) {
	b := startDaemon(t, nil)
	at := func(offset time.Duration) func(*githubtest.Issue) {
		return func(i *githubtest.Issue) {
			i.Title, i.Body, i.Created = "Crash on a sine", sineCrashReport, time.Now().Add(offset)
		}
	}
	b.openIssue(2, at(time.Minute))
	first := b.openIssue(1, at(0))
	b.expectTexts(b.listBotComments(first), "!duplicate")
	b.expectTexts(b.listBotComments(b.openIssue(3, at(time.Hour))), "duplicate of #1,")
	b.editIssue(first, func(i *githubtest.Issue) { i.Deleted = true })
	b.expectTexts(b.listBotComments(b.openIssue(4, at(time.Hour))), "duplicate of #2,")
}

func TestInternalErrorIsNeverPosted(t *testing.T) {
	var isRepaired atomic.Bool
	b := startDaemon(t, func(b *daemonFixture, _ *Options) {
		b.beforeTriage = func(*ingest.Thread) error {
			if !isRepaired.Load() {
				return errors.New("the disk is full")
			}
			return nil
		}
	})
	id := b.startIssue(1, withBody(sourcelessReport))
	b.waitUntil("the job to be dead-lettered", func() bool {
		status, err := b.Status()
		b.requireNoError(err)
		return slices.ContainsFunc(status.FailedJobs, func(e queue.Entry) bool {
			return e.State() == "set aside" && strings.Contains(e.Problem, "disk")
		})
	})
	b.expectTexts(b.listBotComments(id))
	isRepaired.Store(true)
	_, err := b.RetryJobs(JobFilter{Case: id})
	b.requireNoError(err)
	b.waitUntilIdle()
	b.expectTexts(b.listBotComments(id), "Needs information")
}

func TestWebhookIsAcknowledgedOnlyWhenSignedAndStored(t *testing.T) {
	b := startDaemon(t, nil)
	b.github.AddIssue(githubtest.Issue{Owner: "example", Repo: "compiler", Number: 1, Title: crashTitle, Body: sourcelessReport})
	b.github.AddIssue(githubtest.Issue{Owner: "example", Repo: "other", Number: 1, Title: crashTitle, Body: sourcelessReport})
	post := func(id, secret string, expectedStatus int) {
		t.Helper()
		event := b.github.NewIssueEvent(id, "opened")
		request, err := http.NewRequest(http.MethodPost, b.webhookURL, bytes.NewReader(event.Body))
		b.requireNoError(err)
		request.Header = event.Header(secret)
		response, err := http.DefaultClient.Do(request)
		b.requireNoError(err)
		response.Body.Close()
		if response.StatusCode != expectedStatus {
			t.Errorf("%s signed with %q: status is %d, expected %d", id, secret, response.StatusCode, expectedStatus)
		}
	}
	post("example/compiler#1", "another secret", http.StatusUnauthorized)
	post("example/other#1", githubtest.WebhookSecret, http.StatusAccepted)
	b.waitUntilIdle()
	if status, _ := b.Status(); status.Cases != 0 {
		t.Errorf("%d cases are stored, expected 0", status.Cases)
	}
	b.requireNoError(b.Store.Close())
	post("example/compiler#1", githubtest.WebhookSecret, http.StatusServiceUnavailable)
}
