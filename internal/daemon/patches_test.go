package daemon

import (
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/patchwork"
	"github.com/backend-triage/triagebot/ingest/patchwork/patchworktest"
)

// miscompilingPatch adds a test whose CHECK lines subtract where its IR adds.
const miscompilingPatch = "diff --git a/test/add.ll b/test/add.ll\nnew file mode 100644\n--- /dev/null\n+++ b/test/add.ll\n" +
	"@@ -0,0 +1,8 @@\n+; RUN: llc -mtriple=aarch64 < %s | FileCheck %s\n+define i32 @f(i32 %a, i32 %b) {\n" +
	"+; CHECK-LABEL: f:\n+; CHECK-NEXT: sub w0, w0, w1\n+; CHECK-NEXT: ret\n+  %r = add i32 %a, %b\n+  ret i32 %r\n+}\n"

func TestProvenFailureGetsOneCheckRun(t *testing.T) {
	b := startDaemon(t, nil)
	id := b.openIssue(1, func(i *githubtest.Issue) {
		i.Diff, i.Title, i.Body = miscompilingPatch, "[AArch64] Test addition", "A test."
	})
	b.addComment(id, "reporter", "@triagebot retest")
	b.expectTexts(b.listBotComments(id), "Patch check failed")
	runs := b.github.ListCheckRuns()
	if len(runs) != 1 || runs[0].Name != "triagebot-execution" || runs[0].GetConclusion() != "failure" {
		t.Fatalf("check runs: %+v", runs)
	}
	if annotation := runs[0].Output.Annotations[0]; annotation.GetPath() != "test/add.ll" || annotation.GetStartLine() != 3 {
		t.Errorf("annotation: %+v", annotation)
	}
}

func TestMailedSeriesGetsOneAnswerAndPatchworkChecks(t *testing.T) {
	site := patchworktest.New(t, "1@x", "2@x")
	f := startMailFixture(t, func(_ *mailFixture, o *Options) {
		mailbox := o.Sources[len(o.Sources)-1].Service.(*Mailbox)
		mailbox.Public = true
		mailbox.Patchwork = &patchwork.Client{URL: site.URL, Project: patchworktest.Project, Token: patchworktest.Token}
	})
	f.deliverMails(
		buildMail("1@x", "", "Subject: [PATCH 1/2] AArch64: Set a flag\n", fixPatch),
		buildMail("2@x", "1@x", "Subject: [PATCH 2/2] AArch64: Test addition\n", miscompilingPatch))
	f.deliverMails(buildMail("thanks@x", "2@x", "", "Thanks."))
	f.expectTexts(f.listSentMails(), "Patch check failed")
	var states []string
	for _, check := range site.ListChecks() {
		states = append(states, check.MessageID+" "+check.Context+" "+check.State)
	}
	if actual := strings.Join(states, ", "); actual != "2@x triagebot-tests-fail-before success, 2@x triagebot-execution fail" {
		t.Errorf("Patchwork has %s", actual)
	}
}

func TestBuiltPatchRunsStoredReproducers(t *testing.T) {
	b := startDaemon(t, enableBuilds)
	b.openIssue(1, withBody(crashReport))
	b.openIssue(2, withBody(crashReport))
	id := b.openIssue(3, func(i *githubtest.Issue) {
		i.Diff, i.Title, i.Body = fixPatch, "[RISCV] Expand a wide division", "Fixes #1"
	})
	b.addComment(id, "maintainer", "@triagebot test")
	b.addComment(id, "maintainer", findTestCommand(b.listBotComments(id)[0]))
	b.expectTexts(b.listBotComments(id), "- Fixes #1")
	b.expectTexts(b.listBotComments(id), "- Also fixes #2")
}
