package triage_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/internal/policy"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/history"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/triage"
)

const (
	codeDiff = "diff --git a/llvm/lib/a.cpp b/llvm/lib/a.cpp\n--- a/llvm/lib/a.cpp\n+++ b/llvm/lib/a.cpp\n@@ -1 +1 @@\n-int a;\n+int b;\n"
	testPath = "llvm/test/CodeGen/AArch64/add.ll"
)

// formatAdditionTest returns a test whose function adds two values of valueType, and which expects instruction on line 5.
func formatAdditionTest(flags, valueType, instruction string) string {
	return fmt.Sprintf("; RUN: llc %s < %%s | FileCheck %%s\ndefine %[2]s @f(%[2]s %%a, %[2]s %%b) {\n; CHECK-LABEL: f:\n"+
		"; CHECK: // %%bb.0:\n; CHECK-NEXT: %s\n; CHECK-NEXT: ret\n  %%r = add %[2]s %%a, %%b\n  ret %[2]s %%r\n}\n",
		flags, valueType, instruction)
}

func formatNewFileDiff(content string) string {
	return fmt.Sprintf("diff --git a/%[1]s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1,%d @@\n+%s\n",
		testPath, strings.Count(content, "\n"), strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+"))
}

func formatCommit(subject, diff string) string {
	return "From " + strings.Repeat("0", 40) + " Mon Sep 17 00:00:00 2001\nFrom: Contributor <contributor@example.org>\n" +
		"Date: Mon, 1 Jan 2024 00:00:00 +0000\nSubject: " + subject + "\n\n---\n" + diff + "\n"
}

// listReasons returns the state and the reason of one check of each patch.
func listReasons(c triage.Case, name repro.CheckName) []string {
	var reasons []string
	for check := range c.Review.IterateChecks() {
		if check.Name == name {
			reasons = append(reasons, string(check.State)+" "+string(check.Reason.Code))
		}
	}
	return reasons
}

func TestExpectedAssemblyIsRun(t *testing.T) {
	const linux, sve, scalable = "-mtriple=aarch64", "-mtriple=aarch64 -mattr=+sve", "<vscale x 4 x i32>"
	for _, test := range []struct {
		subject, flags, valueType, instruction, expected string
		isPosted                                         bool
	}{
		{"Commute", linux, "i32", "add w0, w1, w0", "pass assembly-agrees", false},
		{"Negate", linux, "i32", "sub w0, w0, w1", "fail assembly-wrong", true},
		{"Change the calling convention", linux, "i32", "sub w0, w0, w1", "fail assembly-wrong-for-abi", false},
		{"Use a pattern", linux, "i32", "sub w0, w0, {{.*}}", "skipped assembly-not-run", false},
		{"Target Windows", "-mtriple=aarch64-windows", "i32", "sub w0, w0, w1", "skipped assembly-not-run", false},
		{"Commute vectors", sve, scalable, "add z0.s, z1.s, z0.s", "pass assembly-agrees", false},
		{"Add the low lanes", sve, scalable, "add v0.4s, v1.4s, v0.4s", "fail assembly-wrong-for-abi", false},
	} {
		t.Run(test.subject, func(t *testing.T) {
			t.Parallel()
			diff := codeDiff + formatNewFileDiff(formatAdditionTest(test.flags, test.valueType, test.instruction))
			thread := parseThread(t, formatCommit("[PATCH] [AArch64] "+test.subject, diff))
			c := runTriage(t, getOptions(t), thread, triage.Overrides{Toolchains: []string{llvmtest.New.Name()}})
			if actual := listReasons(c, repro.ListingExecutes)[0]; actual != test.expected || policy.IsAutoPosted(&c) != test.isPosted {
				t.Errorf("got %s, expected %s:\n%s", actual, test.expected, publish.RenderComment(&c))
			}
		})
	}
}

func TestPredicatedIntrinsicIsRun(t *testing.T) {
	const test = "; RUN: llc -mtriple=aarch64 < %s | FileCheck %s\ndefine <4 x i32> @f(<4 x i32> %a, <4 x i32> %b, i32 %n) {\n" +
		"; CHECK-LABEL: f:\n; CHECK-NEXT: OPCODE v0.4s, v0.4s, v1.4s\n; CHECK-NEXT: ret\n" +
		"  %r = call <4 x i32> @llvm.vp.add.v4i32(<4 x i32> %a, <4 x i32> %b, <4 x i1> splat (i1 true), i32 %n)\n  ret <4 x i32> %r\n}\n"
	for opcode, expected := range map[string]string{"add": "pass assembly-agrees", "sub": "fail assembly-wrong"} {
		thread := parseThread(t, formatCommit("[PATCH] Test vp.add", formatNewFileDiff(strings.Replace(test, "OPCODE", opcode, 1))))
		c := runTriage(t, getOptions(t), thread, triage.Overrides{Toolchains: []string{llvmtest.New.Name()}})
		if actual := listReasons(c, repro.ListingExecutes)[0]; actual != expected {
			t.Errorf("got %s, expected %s:\n%s", actual, expected, publish.RenderComment(&c))
		}
	}
}

func TestPermutationIntrinsicsAreRun(t *testing.T) {
	const test = `; RUN: llc -mtriple=aarch64 < %s | FileCheck %s
define <4 x i32> @f(<4 x i32> %a) {
; CHECK-LABEL: f:
; CHECK-NEXT: rev64 v0.4s, v0.4s
; CHECK-NEXT: ret
  %halves = call { <2 x i32>, <2 x i32> } @llvm.vector.deinterleave2.v4i32(<4 x i32> %a)
  %even = extractvalue { <2 x i32>, <2 x i32> } %halves, 0
  %odd = extractvalue { <2 x i32>, <2 x i32> } %halves, 1
  %r = call <4 x i32> @llvm.vector.interleave2.v4i32(<2 x i32> %odd, <2 x i32> %even)
  ret <4 x i32> %r
}
`
	thread := parseThread(t, formatCommit("[PATCH] Swap lanes", formatNewFileDiff(test)))
	c := runTriage(t, getOptions(t), thread, triage.Overrides{Toolchains: []string{llvmtest.New.Name()}})
	if actual := listReasons(c, repro.ListingExecutes)[0]; actual != "pass assembly-agrees" {
		t.Errorf("got %s:\n%s", actual, publish.RenderComment(&c))
	}
}

func TestPatchIsAnsweredWithChecks(t *testing.T) {
	passing := formatNewFileDiff("; RUN: llc -mtriple=aarch64 < %s\n")
	for _, test := range []struct{ subject, diff, expected string }{
		{"Fix a crash", codeDiff + passing, llvmtest.Expand("The added test already passes on unpatched llvm-$NEW, without assertions.")},
		{"Rename a (NFC)", codeDiff + passing, "An NFC change needs no failing test."},
		{"Fix a pattern", strings.ReplaceAll(codeDiff, "a.cpp", "sse.md") + passing, "The added test already passes"},
		{"Precommit a test", passing, "The patch changes only tests or documentation."},
		{"Fix a crash without a test", codeDiff, "The patch adds and changes no test."},
	} {
		c := runTriage(t, getOptions(t), parseThread(t, formatCommit("[PATCH] [AArch64] "+test.subject, test.diff)), triage.Overrides{})
		comment := publish.RenderComment(&c)
		if !strings.Contains(comment, test.expected) || strings.Contains(comment, "eproduce") || policy.IsAutoPosted(&c) {
			t.Errorf("%s: expected %q in an unposted answer:\n%s", test.subject, test.expected, comment)
		}
	}
}

func TestPatchThatQuotesCodeIsReviewed(t *testing.T) {
	const description = "# Relax a jump\n\nConsider:\n```\nj label\n```\n"
	pullRequest := parseThread(t, description+codeDiff)
	pullRequest.URL = "https://github.com/example/compiler/pull/1"
	commit := parseThread(t, description+"---\n llvm/lib/a.cpp | 2 +-\n 1 file changed, 1 insertion(+)\n\n"+codeDiff)
	for _, thread := range []ingest.Thread{pullRequest, commit} {
		if c := runTriage(t, getOptions(t), thread, triage.Overrides{}); c.Review == nil {
			t.Errorf("got the kind %s for %q", c.Kind, thread.Messages[0].Text)
		}
	}
}

func TestSeriesIsAppliedToTheFetchedBranch(t *testing.T) {
	directory := t.TempDir()
	script := exec.CommandContext(t.Context(), "sh", "-ec", `git init -q origin; cd origin
		git config user.name Developer; git config user.email developer@example.org
		mkdir -p llvm/lib $(dirname $0); echo 'int a;' >llvm/lib/a.cpp; git add .; git commit -qm Start; git tag v$1
		git clone -q . ../clone; cat >$0; git add .; git commit -qm Test`, testPath, llvmtest.New.String())
	script.Dir, script.Stdin = directory, strings.NewReader(formatAdditionTest("-mtriple=aarch64", "i32", "add w0, w0, w1"))
	checkout := history.Checkout{Path: directory + "/clone", Tag: "v{major}"}
	if output, err := script.CombinedOutput(); err != nil || checkout.Fetch(t.Context()) != nil {
		t.Fatalf("%v: %s", err, output)
	}
	options := getOptions(t)
	options.Checkouts = triage.Checkouts{toolchain.LLVM: checkout}
	edit := fmt.Sprintf("diff --git a/%[1]s b/%[1]s\n--- a/%[1]s\n+++ b/%[1]s\n@@ -4,3 +4,3 @@\n ; CHECK: // %%bb.0:\n"+
		"-; CHECK-NEXT: add w0, w0, w1\n+; CHECK-NEXT: orr w0, w0, w1\n ; CHECK-NEXT: ret\n", testPath)
	series := formatCommit("[PATCH 1/4] [AArch64] Use orr", codeDiff+edit) + formatCommit("[PATCH 2/4] Repeat", codeDiff) +
		formatCommit("[PATCH 3/4] Conflict", strings.ReplaceAll(codeDiff, "int", "long")) + formatCommit("[PATCH 4/4] Follow", codeDiff)
	c := runTriage(t, options, parseThread(t, series), triage.Overrides{})
	expected := []string{"pass patch-applies", "skipped patch-already-applied", "fail patch-conflicts", "skipped earlier-patch-conflicts"}
	if diff := cmp.Diff(expected, listReasons(c, repro.Applies)); diff != "" {
		t.Errorf("(-expected +actual)\n%s", diff)
	}
	comment := publish.RenderComment(&c)
	for _, part := range []string{
		"**Patch check failed.**", "| 4/4", "1 commit from " + llvmtest.New.Name(), "`" + testPath + ":3`: miscompiled. `f(",
	} {
		if !strings.Contains(comment, part) {
			t.Errorf("expected %q in:\n%s", part, comment)
		}
	}
}

func TestFixedBugsAreListed(t *testing.T) {
	thread := ingest.Thread{Messages: []ingest.Message{{
		Patches: []ingest.Patch{{}},
		Text:    "Follows #1. Fixes #2, and closes: https://github.com/a/b/issues/3\n\n\tPR target/4\n",
	}}}
	if diff := cmp.Diff([]string{"2", "3", "4"}, triage.ListFixedNumbers(thread)); diff != "" {
		t.Errorf("(-expected +actual)\n%s", diff)
	}
}
