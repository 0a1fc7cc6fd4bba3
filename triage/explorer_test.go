package triage_test

import (
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner/explorer"
	"github.com/backend-triage/triagebot/repro/runner/explorer/explorertest"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/triage"
)

func TestCompilerExplorer(t *testing.T) {
	t.Parallel()
	const message = llvmtest.CrashMessage + "\n"
	report := "# [RISCV] llc crashes on trunk\n\n" +
		strings.Replace(llvmtest.FormatCrashReport("f"), "LLVM "+llvmtest.Old.String(), "trunk", 1)
	for _, c := range []struct {
		name, trunk  string
		private      bool
		verdict      repro.Verdict
		expectedText string
		requests     int
	}{
		{"trunk fails", "crashes", false, repro.Reproduced, "llvm-12 pass\nllvm-$OLD fail\nllvm-$NEW pass\nllvm-trunk fail", 3},
		{"trunk passes", "passes", false, repro.Inconclusive, "llvm-trunk pass", 2},
		{"no answer", "unknown", false, repro.Inconclusive, "explorer-unavailable", 2},
		{"a private report", "crashes", true, repro.Inconclusive, "llvm-$OLD fail\nllvm-$NEW pass\n$", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			site := explorertest.New(t, map[string]explorertest.Response{"crashes": {Code: 134, Stderr: message}, "passes": {}})
			testOptions, bug := getOptions(t), parseThread(t, report)
			bug.Messages[0].Public = !c.private
			testOptions.Explorer = explorer.New(explorer.Options{URL: site.URL, RequestInterval: time.Millisecond,
				Toolchains: []toolchain.Toolchain{
					toolchain.NewRemote("llvm-trunk", toolchain.LLVM, "23.0.0git", true, map[string]string{"llc": c.trunk}),
					toolchain.NewRemote("llvm-12", toolchain.LLVM, "12.0.1", false, map[string]string{"llc": "passes"}),
					toolchain.NewRemote(llvmtest.New.Name(), toolchain.LLVM, llvmtest.Expand("$NEW.1.0"), false,
						map[string]string{"llc": "crashes"}),
					toolchain.NewRemote("llvm-11", toolchain.LLVM, "11.0.0", false, map[string]string{"opt": "crashes"}),
				}})
			actual := runTriage(t, testOptions, bug, triage.Overrides{})
			if actual.Verdict != c.verdict || !strings.Contains(describeCase(actual), llvmtest.Expand(c.expectedText)) ||
				len(site.Requests()) > c.requests {
				t.Errorf("expected %s, containing %q; actual\n%s%+v", c.verdict, c.expectedText, describeCase(actual), site.Requests())
			}
			if last := actual.Runs[len(actual.Runs)-1]; (last.Toolchain == "llvm-trunk") != (last.Where == "Compiler Explorer") {
				t.Errorf("the run does not say where it came from: %+v", last)
			}
			if actual.Failure.Toolchain.Name != llvmtest.Old.Name() {
				t.Errorf("a search for the cause would start from %s", actual.Failure.Toolchain.Name)
			}
		})
	}
}
