package judge_test

import (
	"slices"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/crash"
	"github.com/backend-triage/triagebot/repro/judge"
)

func TestParseCompilation(t *testing.T) {
	const ice = "t.c:1:1: internal compiler error: in f, at f.cc:1\n"
	for _, c := range []struct {
		tool     string
		exit     repro.Exit
		expected judge.CompileStatus
	}{
		{"gcc", repro.Exit{Status: 4, Stderr: ice}, judge.Crashed},
		{"gcc", repro.Exit{Status: 1, Stderr: "t.c:1:2: error: #error x\n" + ice}, judge.Diagnosed},
		{"clang++", repro.Exit{Status: 139}, judge.Crashed},
		{"clang++", repro.Exit{Status: 4, Stderr: "t.c:1:2: error: x\n"}, judge.Diagnosed},
		{"clang", repro.Exit{Status: 1, Stderr: "fatal error: error in backend: PTX 4.2 lacks sm_70\n"}, judge.FatalError},
		{
			"clang", repro.Exit{Status: 1, Stderr: "t.c:1:2: error: \nfatal error: error in backend: x\n1 error generated.\n"},
			judge.Diagnosed,
		},
		{"clang", repro.Exit{Status: 1, Stderr: "t.c:1:10: fatal error: 'print' file not found\n"}, judge.Unsupported},
		{"clang", repro.Exit{Status: 1, Stderr: "t.c:1:10: fatal error: 'ours.h' file not found\n"}, judge.Unreadable},
		{"gcc", repro.Exit{Status: 1, Stderr: "t.c:1:10: fatal error: stdio.h: No such file or directory\n"}, judge.Unsupported},
		{"llc", repro.Exit{Status: 1, Stderr: "llc: error: llc: t.ll:1:1: error: expected type\nLLVM ERROR: x\n^\n"}, judge.Unreadable},
		{"llc", repro.Exit{Signal: "SIGABRT", Stderr: "'m9' is not a recognized processor for this target\n"}, judge.Unsupported},
		{"llc", repro.Exit{Stderr: "'-amx' is not a recognized feature for this target\n"}, judge.Finished},
		{"llc", repro.Exit{Signal: "SIGKILL", Limit: repro.MemoryLimit}, judge.Exhausted},
		{"llc", repro.Exit{Signal: "SIGKILL", Limit: repro.DiskLimit}, judge.Unreadable},
	} {
		if actual := judge.ParseCompilation([]repro.Step{{Tool: c.tool}}, []repro.Exit{c.exit}); actual.Status != c.expected {
			t.Errorf("%s %+v: got ending %d, expected %d", c.tool, c.exit, actual.Status, c.expected)
		}
	}
}

func TestDiagnosticBesideACrash(t *testing.T) {
	crashed := func(phase crash.Phase) judge.CompileResult {
		return judge.CompileResult{Status: judge.Crashed, Crash: crash.Crash{Phase: phase}}
	}
	refused := judge.CompileResult{Status: judge.Diagnosed, Errors: []judge.Diagnostic{{Location: "t.c:1", Message: "no"}}}
	for name, c := range map[string]struct {
		compile  []judge.CompileResult
		expected []repro.Result
	}{
		"a front end's crash becomes a diagnostic": {[]judge.CompileResult{crashed(crash.Parsing), refused},
			[]repro.Result{repro.Fail, repro.Pass}},
		"a stricter front end hides a crash": {[]judge.CompileResult{crashed(crash.Passes), refused},
			[]repro.Result{repro.Fail, repro.Unusable}},
		"an old release lacks a feature": {[]judge.CompileResult{refused, crashed(crash.Parsing), {}},
			[]repro.Result{repro.Unusable, repro.Fail, repro.Pass}},
	} {
		if actual := (judge.Claim{Kind: classify.Crash}).EvaluateSeries(c.compile, time.Second); !slices.Equal(actual, c.expected) {
			t.Errorf("%s: got %v", name, actual)
		}
	}
}

func TestSlowCompileIsNotAPass(t *testing.T) {
	compile := []judge.CompileResult{{Status: judge.Exhausted}, {CPU: 9 * time.Second}, {CPU: time.Second}}
	actual := judge.Claim{Kind: classify.Hang}.EvaluateSeries(compile, 10*time.Second)
	if expected := []repro.Result{repro.Fail, repro.Unusable, repro.Pass}; !slices.Equal(actual, expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}

func TestUnoptimizedBuildCanBeWrong(t *testing.T) {
	right, wrong := repro.Execution{Output: "sum=10"}, repro.Execution{Output: "sum=1"}
	builds := []judge.Observation{{Execution: wrong, IsUnoptimized: true}, {Execution: right}}
	for name, oracle := range map[string]judge.Oracle{
		"by the report":        judge.Claim{Symptom: repro.Symptom{Expected: "10"}}.SelectOracle(builds),
		"by a second compiler": judge.Claim{}.SelectOracle(append(builds, judge.Observation{Execution: right, IsIndependent: true})),
	} {
		if oracle.Evaluate(right) != repro.Pass || oracle.Evaluate(wrong) != repro.Fail {
			t.Errorf("%s: %+v", name, oracle)
		}
	}
}

func TestFloatingPointOutput(t *testing.T) {
	printed := func(text string) repro.Execution { return repro.NewExecution(repro.Exit{Stdout: text}) }
	if printed("-nan\n") != printed("nan") {
		t.Error("the sign of a NaN counts")
	}
	if !judge.IsWithinRounding(printed("x=0.3000001"), printed("x=0.3000002")) ||
		judge.IsWithinRounding(printed("0.31"), printed("0.32")) || judge.IsWithinRounding(printed("1000001"), printed("1000002")) {
		t.Error("only the rounding of fractions is close")
	}
}

func TestDifferenceShowsInstructionsOnly(t *testing.T) {
	older := "f:\n\t.cfi_startproc\n\tjmp .LBB0_1 # loop\n\tshl %eax\n\t.ident \"14\"\n"
	newer := "f:\n\tjmp .LBB0_2\n\tadd %eax, %eax\n\t.ident \"19\"\n"
	if actual, expected := judge.DiffListings(older, newer), "-shl %eax\n+add %eax, %eax"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestAbortThatBecameAUsageError(t *testing.T) {
	wrongCPU := crash.ParseLast("LLVM ERROR: RV64 target requires an RV64 CPU\n")
	compile := []judge.CompileResult{{Status: judge.Crashed, Crash: wrongCPU}, {Status: judge.FatalError, Crash: wrongCPU}}
	claim := judge.Claim{Kind: classify.Crash}
	if actual := claim.EvaluateSeries(compile, time.Second); slices.Contains(actual, repro.Fail) {
		t.Errorf("a report with no log: got %v", actual)
	}
	claim.Crashes = []crash.Crash{wrongCPU}
	if actual := claim.EvaluateSeries(compile, time.Second); !slices.Equal(actual, []repro.Result{repro.Fail, repro.Fail}) {
		t.Errorf("a report that quotes the message: got %v", actual)
	}
}
