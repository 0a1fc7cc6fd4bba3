package irlisting_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro/irlisting"
	"github.com/backend-triage/triagebot/repro/llvmir"
)

func TestScanFindsOutputs(t *testing.T) {
	const function = "define i8 @f() {\n  ret i8 0\n}\n"
	replacer := strings.NewReplacer("[F]", "\n```llvm\n"+function+"```\n", "[RAW]", "\n"+function,
		"[RUN]", "\n```\n; bin/opt -passes=gvn test.ll -S\n"+function+"```\n", "[TGT]", "\n"+strings.Replace(function, "@f", "@tgt", 1))
	for report, expected := range map[string]string{
		"turns [F] into this, which is wrong: [F]": "[-1 0]",
		"[F] to [F]":                                   "[-1 0]",
		"[RAW]=>[RAW]":                                 "[-1 0]",
		"[RAW]$ opt -passes=gvn test.ll -S[RAW]":       "[-1 0]",
		"[RAW]; after:[RAW]":                           "[-1 0]",
		"[RUN][F] After DSE: [F]":                      "[-1 0 0]",
		"[F] and [TGT]":                                "[-1 0]",
		"[F] Output: [F] Another case: [F] gives [F]":  "[-1 0 -1 2]",
		"[F] If I run the pass, the optimized IR: [F]": "[-1 0]",
		"[F][F]":                             "[-1 -1]",
		"[RUN][RUN]":                         "[-1 -1]",
		"[F] The expected output: [F]":       "[-1 -1]",
		"[F] After reducing it: [F]":         "[-1 -1]",
		"[F] It works if I turn it into [F]": "[-1 -1]",
	} {
		var sources []int
		for _, listing := range irlisting.Scan(replacer.Replace(report)) {
			sources = append(sources, listing.Source)
		}
		if actual := fmt.Sprint(sources); actual != expected {
			t.Errorf("%q: sources are %s, expected %s", report, actual, expected)
		}
	}
}

func runOpt(t *testing.T, text string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), llvmtest.New.Command("opt"), "-S")
	command.Stdin = strings.NewReader(text)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("opt rejects\n%s\n%s", text, output)
	}
	return string(output)
}

func checkContains(t *testing.T, text string, expected ...string) {
	t.Helper()
	for _, part := range expected {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from\n%s", part, text)
		}
	}
}

const alive2Function = `define i8 @src(i8 noundef %x, half %h, ptr %p, <2 x float> %v) nofree willreturn memory(none) {
#0:
  %#1 = ctlz i8 noundef %x, 1
  %c = fcmp nnan oeq half %h, 0x7c00
  %q = gep inbounds ptr %p, 4 x i8 %#1
  %w = fadd <2 x float> %v, { 0x3fc00000, poison }
  %s = shufflevector <2 x float> %w, <2 x float> %v, 3, 4294967295
  %t = trunc nsw i8 %#1 to i1
  assume_welldefined i8 %#1
  br i1 %c, label %#2, label %#2

#2:
  %m = phi i8 [ 255, %#0 ], [ 255, %#0 ]
  %#range_0_%m = !range i8 %m, i8 128, i8 1
  ret i8 %#range_0_%m
}
`

func TestTranslateAlive2(t *testing.T) {
	checkContains(t, runOpt(t, irlisting.CompleteInput(irlisting.TranslateAlive2(alive2Function))),
		"@llvm.ctlz.i8(i8 %x, i1 true)", "fcmp nnan oeq half %h, 0xH7C00", "getelementptr inbounds [4 x i8], ptr %p, i8 %v.1",
		"<float 1.500000e+00, float poison>", "<i32 3, i32 poison>", "i8 noundef %v.1", "range(i8 -128, 1)", "[ -1, %v.0 ]")
}

func TestCompleteOutput(t *testing.T) {
	source, err := llvmir.Parse(runOpt(t, irlisting.CompleteInput(`target datalayout = "E"
		%pair = type { i8, i8 }
		@g = global %pair { i8 1, i8 2 }
		define void @f() {
		  call void @use(ptr @g), !dbg !7
		  ret void
		}`)))
	if err != nil {
		t.Fatal(err)
	}
	const excerpt = "define void @f() {\n  %v = load %pair, ptr @g, !tbaa !3\n  call void @use(ptr @g)\n  ret void\n}\n"
	checkContains(t, runOpt(t, irlisting.CompleteOutput(excerpt, source)), `datalayout = "E"`, "{ i8 1, i8 2 }", "declare void @use(ptr)")
}

func TestStripOutputs(t *testing.T) {
	const source = "define void @src() {\n  ret void\n}\n"
	if actual := irlisting.StripOutputs(source + strings.Replace(source, "src", "tgt", 1)); actual != source {
		t.Errorf("result is %q, expected %q", actual, source)
	}
}

func FuzzScan(f *testing.F) {
	f.Add(alive2Function + "=>\n" + alive2Function)
	f.Fuzz(func(t *testing.T, report string) {
		for index, listing := range irlisting.Scan(report) {
			irlisting.CompleteInput(irlisting.TranslateAlive2(listing.Text))
			if listing.Source >= index {
				t.Errorf("listing %d has the later source %d", index, listing.Source)
			}
		}
	})
}
