package lit

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/patchcheck/suite"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

const (
	function  = "define i32 @f(i32 %x) {\n  %r = add i32 %x, 7\n  ret i32 %r\n}\n"
	assembler = "llvm-mc -triple=x86_64"
)

func newEnvironment(t *testing.T) suite.Environment {
	t.Helper()
	inventory, err := toolchain.Discover(t.Context(), toolchain.Options{})
	if err == nil {
		inventory, err = inventory.Filter([]string{llvmtest.New.Name()})
	}
	chain, findErr := inventory.Find(llvmtest.New.Name())
	host, hostErr := runner.NewHost(inventory)
	if err := errors.Join(err, findErr, hostErr); err != nil {
		t.Fatal(err)
	}
	return suite.Environment{
		Planner: plan.Planner{Catalogue: target.Builtin(), Inventory: inventory}, Runner: host, Toolchain: chain,
		ReadFile: func(context.Context, string) (string, bool, error) { return "", false, nil },
	}
}

func TestResultsMatchLit(t *testing.T) {
	tests := map[string]string{
		"pass-prefix": "; RUN: llc -mtriple=riscv64 \\\n; RUN: < %s | FileCheck %s --check-prefix A\n" +
			"; A: a0, 7\n; CHECK: no\n" + function,
		"fail-mismatch":  "; RUN: llc -mtriple=riscv64 < %s | FileCheck %s\n; CHECK: a0, 8\n" + function,
		"fail-pipefail":  "# RUN: " + assembler + " %s | FileCheck %s\n# CHECK: nop\nnop\nbad\n",
		"fail-not":       "# RUN: not " + assembler + " %s\nnop\n",
		"fail-not-crash": "# RUN: not --crash " + assembler + " %s\nbad\n",
		"pass-merged": "# RUN: not " + assembler + " %s 2>&1 >/dev/null | FileCheck %s --implicit-check-not=nop\n" +
			"# CHECK: error\nnop\nbad\n",
		"pass-two-stream": "# RUN: not " + assembler + " %s 2> %t | FileCheck %s\n# RUN: FileCheck --check-prefix=E < %t %s\n" + twoStreams,
		"pass-object":     "# RUN: " + assembler + " -filetype=obj %s | llvm-objdump -d - | FileCheck %s\n# CHECK: 90 nop\nnop\n",
		"pass-temporary":  "# RUN: " + assembler + " -filetype=obj %s -o %t.o && llvm-nm %t.o | grep ' t a$' | count 1\na:\nab:\n",
		"pass-define": "; DEFINE: %{n} = 9\n; RUN: sed 's/, 7/, %{n}/' %s | llc -mtriple=riscv64 | FileCheck %s\n" +
			"; CHECK: a0, 9\n" + function,
		"pass-split": "# RUN: rm -rf %t; split-file %s %t\n# RUN: " + assembler + " %t/a.s\n#--- a.s\nnop\n#--- b.s\nbad\n",
		"pass-line":  "# RUN: echo %(line+1) %% | FileCheck %s\n# CHECK: 2 %\n# END.\n# RUN: false\n",
	}
	directory, environment := t.TempDir(), newEnvironment(t)
	files := map[string]string{"lit.cfg": "import lit.formats\nconfig.name = 'test'\nconfig.test_format = lit.formats.ShTest()\n" +
		"config.suffixes = ['.test']\nconfig.environment['PATH'] = '" + llvmtest.New.Prefix() + "/bin:/usr/bin'\n"}
	for name, content := range tests {
		files[name+".test"] = content
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	script := llvmtest.New.Prefix() + "/build/utils/lit/lit.py"
	output, _ := exec.CommandContext(t.Context(), "python3", script, "-j1", directory).CombinedOutput()
	for name, content := range tests {
		expected, _, _ := strings.Cut(name, "-")
		if !strings.Contains(string(output), strings.ToUpper(expected)+": test :: "+name+".test") {
			t.Errorf("lit does not report %s for %s:\n%s", expected, name, output)
		}
		results, err := Run(t.Context(), environment, repro.File{Name: "llvm/test/a.test", Content: content})
		if err != nil || len(results) == 0 ||
			slices.ContainsFunc(results, func(r suite.Result) bool { return string(r.Result) != expected }) {
			t.Errorf("%s: got %+v, %v", name, results, err)
		}
	}
}

const twoStreams = "# CHECK: nop\n# CHECK-NOT: error\n# E: error: invalid\nnop\nbad\n"

func TestUnsupportedLinesAreNotRun(t *testing.T) {
	environment := newEnvironment(t)
	for header, expected := range map[string]repro.Code{
		"; REQUIRES: asserts\n; RUN: llc":                                 repro.TestRequirementUnmet,
		"; REQUIRES: x86-registered-target && !unheard-of\n; RUN: llc":    repro.TestRequirementUnmet,
		"; UNSUPPORTED: system-windows || target={{.*}}-gnu\n; RUN: llc":  repro.TestRequirementUnmet,
		"; XFAIL: *\n; RUN: llc":                                          repro.TestExpectedToFail,
		"; RUN: llc -mtriple=riscv64 -unheard-of < %s":                    repro.TestRejected,
		"; RUN: not llc -unheard-of < %s 2>&1 | FileCheck %s\n; CHECK: x": repro.TestRejected,
		"; RUN: sh -c true":                                               repro.TestUnsupported,
		"; RUN: llc $(true) < %s":                                         repro.TestUnsupported,
		"; RUN: opt -load-pass-plugin=a.so < %s":                          repro.TestUnsupported,
		"; RUN: llc %S/Inputs/absent.ll":                                  repro.TestUnsupported,
		"; RUN: echo a > ../a":                                            repro.TestUnsupported,
		"; RUN: echo a > %t; echo b > %t/b":                               repro.TestUnsupported,
	} {
		results, err := Run(t.Context(), environment, repro.File{Name: "llvm/test/a.ll", Content: header + "\n" + function})
		if err != nil || len(results) != 1 || results[0].Result != repro.Unusable || results[0].Code != expected {
			t.Errorf("%q: got %+v, %v; expected %s", header, results, err, expected)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("; DEFINE: %{a} = b\n; REQUIRES: !(a || b)\n; RUN: sed s/a/b/ %s | llc 2>&1 \\\n; RUN: | FileCheck %s --check-prefix A\n")
	conditions := features{suite.Environment{Planner: plan.Planner{Catalogue: target.Builtin()}}}
	f.Fuzz(func(t *testing.T, content string) {
		script := Parse(content)
		conditions.checkConditions(script)
		for _, compilation := range script.ListCompilations() {
			if compilation.LLC.Tool != "llc" || len(compilation.Prefixes) == 0 {
				t.Errorf("got %+v", compilation)
			}
		}
	})
}
