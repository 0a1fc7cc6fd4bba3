package dejagnu

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/patchcheck/suite"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

func TestDirectives(t *testing.T) {
	inventory, err := toolchain.Discover(t.Context(), toolchain.Options{})
	host, hostErr := runner.NewHost(inventory)
	if err := errors.Join(err, hostErr); err != nil {
		t.Fatal(err)
	}
	environment := suite.Environment{
		Planner: plan.Planner{Catalogue: target.Builtin(), Inventory: inventory}, Runner: host,
		ReadFile: func(_ context.Context, name string) (string, bool, error) {
			return "#define STATUS 1\n", name == "gcc/testsuite/gcc.target/aarch64/status.h", nil
		},
	}
	for _, chain := range inventory.Toolchains {
		if _, hasCross := chain.Tools["aarch64-linux-gnu-gcc"]; hasCross {
			environment.Toolchain = chain
		}
	}
	const shift = "/* { dg-options \"-O2 -fdump-tree-optimized\" } */\nint f(int x) { return x * 8; }\n"
	const bodies = "\n** ret\n*/\n/* { dg-final { check-function-bodies \"**\" \"\" } } */"
	for content, expected := range map[string]repro.Result{
		shift + "/*\n** f:\n** lsl\tw0, w0, #?3" + bodies:                               repro.Pass,
		shift + "/*\n** f:\n** ...\n** mul\t.*" + bodies:                                repro.Fail,
		shift + `/* { dg-final { scan-assembler-times "lsl\tw\[0-9\]+" 1 } } */`:        repro.Pass,
		shift + `/* { dg-final { scan-assembler-not {\mlsl\M} } } */`:                   repro.Fail,
		shift + `/* { dg-final { scan-assembler "mul" { target { ! lp64 } } } } */`:     repro.Pass,
		shift + `/* { dg-final { scan-tree-dump " \\* 8" "optimized" } } */`:            repro.Pass,
		shift + `/* { dg-final { scan-tree-dump-times " / " 1 "optimized" } } */`:       repro.Fail,
		shift + `/* { dg-final { exec true } } */`:                                      repro.Unusable,
		shift + `/* { dg-require-effective-target unheard_of } */`:                      repro.Unusable,
		shift + `/* { dg-skip-if "" { aarch64*-*-* } { "-O2" } } */`:                    repro.Unusable,
		shift + `/* { dg-skip-if "" { *-*-* } { "-O0" } } */`:                           repro.Pass,
		shift + `/* { dg-additional-options "-fplugin=a.so" } */`:                       repro.Unusable,
		"int x = y;\n/* { dg-error \"undeclared\" \"\" { target *-*-* } .-1 } */":       repro.Pass,
		"int x; /* { dg-warning \"unused\" } */":                                        repro.Fail,
		"int x; // The default options reject this comment.":                            repro.Fail,
		"/* { dg-do run } */\nint main(void) { return 0; }":                             repro.Pass,
		"/* { dg-do run } */\n#include \"status.h\"\nint main(void) { return STATUS; }": repro.Fail,
	} {
		result, err := Run(t.Context(), environment, repro.File{Name: "gcc/testsuite/gcc.target/aarch64/a.c", Content: content + "\n"})
		if err != nil || result.Result != expected {
			t.Errorf("%s\ngot %+v, %v; expected %s", content, result, err, expected)
		}
	}
}

func FuzzDirectives(f *testing.F) {
	f.Add(`{ dg-final { scan-assembler-times {a\}} 2 { target { lp64 && { ! *-*-* } } } } }` + "\n" + `{ dg-error "3:a" "" "" .+1 }`)
	f.Fuzz(func(t *testing.T, content string) {
		parsed := test{machine: "aarch64-linux-gnu"}
		for _, d := range parseDirectives(content) {
			parsed.applyDirective(d)
		}
		for _, s := range parsed.scans {
			if strings.ContainsAny(s.dump, "/.") {
				t.Errorf("the dump %q is not a plain file name", s.dump)
			}
		}
	})
}
