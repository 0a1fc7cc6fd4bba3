package daemon

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/bugzilla/rest/resttest"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/repro/history"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/storage"
)

const (
	// fakeCompilerSource is the source of an llc that prints nothing or, if broken is set, aborts with the old release's error
	// for the crash report.
	fakeCompilerSource = "#include <stdio.h>\n#include <stdlib.h>\nint broken = 0;\nint main(void) {\n" +
		"  if (broken) { fputs(\"LLVM ERROR: Unsupported library call operation!\\n\", stderr); abort(); }\n}\n"
	fixPatch = "diff --git a/llc.c b/llc.c\n--- a/llc.c\n+++ b/llc.c\n" +
		"@@ -2,3 +2,3 @@\n #include <stdlib.h>\n-int broken = 1;\n+int broken = 0;\n int main(void) {\n"
	// fixPatchWithTest is a patch that also adds its own reproducer.
	fixPatchWithTest = fixPatch + "diff --git a/test/divide.ll b/test/divide.ll\nnew file mode 100644\n" +
		"--- /dev/null\n+++ b/test/divide.ll\n@@ -0,0 +1,5 @@\n" +
		"+; RUN: llc -mtriple=riscv64 < %s\n+define <2 x i256> @f(<2 x i256> %x, <2 x i256> %y) {\n" +
		"+  %q = udiv <2 x i256> %x, %y\n+  ret <2 x i256> %q\n+}\n"
	patchFixesText = "fails without the patch, and passes with it"
)

// enableBuilds configures a checkout of the fake llc, whose second commit introduces the crash.
func enableBuilds(b *daemonFixture, options *Options) {
	checkout := history.Checkout{
		Path: b.TempDir(), Script: history.Script{Text: "mkdir $PREFIX/bin; cc llc.c -o $PREFIX/bin/llc"},
		CPU: time.Minute, MaxBytes: 1 << 30, MaxKeptBytes: 1 << 30,
	}
	checkout.CacheDirectory = b.TempDir()
	// The sandbox may run under another account.
	b.requireNoError(os.Chmod(filepath.Dir(checkout.CacheDirectory), 0o755))
	script := exec.Command("sh", "-ec", `git init -q; git config user.name Developer; git config user.email developer@example.org
		cat >llc.c; git add .; git commit -qm Start; sed -i 's/broken = 0/broken = 1/' llc.c; git commit -qam Plant`)
	script.Dir, script.Stdin = checkout.Path, strings.NewReader(fakeCompilerSource)
	b.requireNoError(script.Run())
	enableRootCauseSearch(b, options)
	newEnvironment := options.NewEnvironment
	options.NewEnvironment = func(ctx context.Context) (Environment, error) {
		environment, err := newEnvironment(ctx)
		environment.Histories.Checkouts = map[toolchain.Family]history.Checkout{toolchain.LLVM: checkout}
		return environment, err
	}
}

func findTestCommand(answer string) string {
	return "@triagebot " + regexp.MustCompile(`test [0-9a-f]{32}`).FindString(answer)
}

func unwrapLines(texts []string) (joined []string) {
	for _, text := range texts {
		joined = append(joined, strings.Join(strings.Fields(text), " "))
	}
	return joined
}

func TestAPullRequestIsBuiltOnlyForAMaintainer(t *testing.T) {
	b := startDaemon(t, enableBuilds)
	id := b.openIssue(1, func(i *githubtest.Issue) {
		i.Diff, i.Title, i.Body = fixPatchWithTest, "[RISCV] Expand a wide division", "With a test."
	})
	b.addComment(id, "maintainer", "@triagebot test")
	b.expectTexts(b.listBotComments(id), "then say test")
	testCommandLine := findTestCommand(b.listBotComments(id)[0])
	b.addComment(id, "reporter", testCommandLine)
	b.expectTexts(b.listBotComments(id), "!"+patchFixesText)
	b.addComment(id, "maintainer", testCommandLine)
	b.expectTexts(b.listBotComments(id), patchFixesText)
}

func TestBugzillaGetsSearchResultOnlyOnRequest(t *testing.T) {
	var s bugzillaFixture
	b := startDaemon(t, func(b *daemonFixture, o *Options) {
		s.addSource(b, o, outbox.Auto)
		enableBuilds(b, o)
	})
	addComment := func(author, text string) []string {
		s.AddComment(1, resttest.Comment{Author: author, Text: text})
		b.pollAndWait("bugzilla:")
		return unwrapLines(s.listBotComments(1))
	}
	s.AddBug(newBug(1, crashReport))
	b.pollAndWait("bugzilla:")
	b.expectTexts(addComment("reporter@example.org", "@triagebot bisect\n\n"+fixPatch), "!Root cause")
	b.expectTexts(addComment("maintainer@example.org", "@triagebot bisect"), "Fixed", "Plant")
	answers := addComment("maintainer@example.org", "@triagebot test")
	b.expectTexts(answers, "Fixed", "Root cause", "then say test")
	addComment("maintainer@example.org", findTestCommand(answers[2]))
	b.expectTexts(addComment("reporter@example.org", "Thanks."), "Fixed", "Plant", "then say test", patchFixesText)

	s.HideComment(1, slices.IndexFunc(s.Comments(1), func(c resttest.Comment) bool { return strings.Contains(c.Text, fixPatch) }))
	b.expectTexts(addComment("maintainer@example.org", "@triagebot retest"), "Fixed", "Plant", "then say test",
		patchFixesText, "!"+patchFixesText)
}

func TestAMailedSeriesIsBuilt(t *testing.T) {
	f := startMailFixture(t, func(f *mailFixture, o *Options) { enableBuilds(f.daemonFixture, o) })
	const to = "To: maintainer@example.org\n"
	f.deliverMails(
		buildMail("0@x", "", to+"Subject: [PATCH 0/2] RISCV: Expand a wide division\n", "With a test."),
		buildMail("1@x", "0@x", to+"Subject: [PATCH 1/2] RISCV: Fix the division\n", fixPatch),
		buildMail("2@x", "0@x", to+"Subject: [PATCH 2/2] RISCV: Test the division\n", strings.TrimPrefix(fixPatchWithTest, fixPatch)))
	// The bot's mail may be encoded as quoted-printable.
	texts := func() []string {
		return unwrapLines(strings.Split(strings.ReplaceAll(strings.Join(f.listSentMails(), "\x00"), "=\r\n", ""), "\x00"))
	}
	initialCount := len(f.listSentMails())
	f.deliverMails(buildMail("ask@x", "0@x", fromMaintainer, "@triagebot test"))
	f.expectTexts(texts()[initialCount:], "then say test")
	f.deliverMails(buildMail("order@x", "ask@x", fromMaintainer, findTestCommand(texts()[initialCount])),
		buildMail("thanks@x", "order@x", "", "Thanks."))
	f.expectTexts(texts()[initialCount:], "then say test", patchFixesText)
	f.expectTexts(texts()[initialCount:], "In-Reply-To: <ask@x>", "In-Reply-To: <order@x>")
}

func TestFailingBuildBlocksNoOtherJob(t *testing.T) {
	b := startDaemon(t, func(b *daemonFixture, o *Options) {
		enableBuilds(b, o)
		newEnvironment := o.NewEnvironment
		o.NewEnvironment = func(ctx context.Context) (Environment, error) {
			environment, err := newEnvironment(ctx)
			missingDirectory := history.PrebuiltDirectory(filepath.Join(b.TempDir(), "absent"))
			environment.Histories.Directories = map[toolchain.Family][]history.PrebuiltDirectory{toolchain.LLVM: {missingDirectory}}
			return environment, err
		}
	})
	id := b.openIssue(1, withBody(crashReport+"\n```diff\n"+fixPatch+"```\n"))
	addComment := func(text string) {
		b.requireNoError(b.github.NewCommentEvent(id, b.github.AddComment(id, "maintainer", text)).Send(b.Context(), b.webhookURL))
		b.waitUntil("all jobs except the failing build", func() bool {
			jobs, err := storage.Read(b.Store, (*storage.Tx).ListJobs)
			return err == nil && len(jobs) == 1 && jobs[0].DeadLettered
		})
	}
	addComment("@triagebot bisect")
	failed := b.loadDetail(id).Jobs[0].Job
	addComment("@triagebot test")
	addComment(findTestCommand(b.listBotComments(id)[0]))
	if now := b.loadDetail(id).Jobs[0].Job; now.RequestNumber != failed.RequestNumber {
		t.Errorf("a read of the thread restarted the failed build: %+v", now)
	}
	b.expectTexts(b.listBotComments(id), patchFixesText)

	environment := *b.environment.Load()
	environment.Histories.Directories = nil
	b.environment.Store(&environment)
	// A later request of the same kind replaces the failed one, so that no retry restores an older result.
	b.addComment(id, "maintainer", "@triagebot bisect")
	b.expectTexts(b.listBotComments(id), "Plant")
}
