package plan

import (
	"cmp"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

func TestImpliedConfiguration(t *testing.T) {
	planner := Planner{Catalogue: target.Builtin(), Inventory: toolchain.Inventory{GOARCH: "amd64"}}
	const scalable = "define void @f(<vscale x 4 x i32> %v) {\n  ret void\n}\n"
	for _, test := range []struct {
		targetID, flags, prose, instruction, source, expected string
		isCertain                                             bool
	}{
		{"x86", "", "", "vpblendd $3, %xmm1, %xmm0, %xmm0", "", "-mattr=+avx,+avx2", true},
		{"x86", "-mattr=+sse2", "with AVX2", "retq", "", "-mattr=+sse2", true},
		{"x86", "", "", "movl 4(%esp), %eax", "", "-mtriple=i686-linux-gnu", true},
		{"riscv", "", "on RV32 with Zbb", "", "", "-mtriple=riscv32-linux-gnu -mattr=+zba,+zbb,+zbs", true},
		{"riscv", "", "", "mul a0, a0, a1", "", "-mtriple=riscv64-linux-gnu -mattr=+m", false},
		{"riscv", "-mtriple=riscv64", "RV32 is fine", "", "", "-mtriple=riscv64", true},
		{"riscv", "", "", "", scalable, "-mtriple=riscv64-linux-gnu -mattr=+v", false},
		{"aarch64", "", "AArch64 GlobalISel", "", "", "-mtriple=aarch64-linux-gnu -global-isel", true},
		{"aarch64", "", "on a Cortex A510", "", "", "-mtriple=aarch64-linux-gnu -mcpu=cortex-a510", false},
		{"arm", "", "on a Cortex-M0 board", "", "", "-mtriple=thumbv6m-none-eabi -mcpu=cortex-m0", true},
		{"arm", "", "Compiling for armv5te-none-eabi.", "", "", "-mtriple=armv5te-none-eabi", true},
		{"powerpc", "", "POWER10 running ppc64le", "", "", "-mtriple=powerpc64le-linux-gnu -mcpu=pwr10", true},
	} {
		source := repro.Source{
			File: repro.File{Name: "f.ll", Content: cmp.Or(test.source, "define void @f() {\n  ret void\n}\n")}, Language: repro.IR,
		}
		subject := Subject{
			Target: test.targetID, Hints: Hints{Text: test.prose, Instructions: []string{test.instruction}},
			Reproducer: repro.Reproducer{Family: "llvm", Prose: test.prose, Sources: []repro.Source{source}},
		}
		if test.flags != "" {
			subject.Scripts = []repro.Script{{Commands: []repro.Command{{Tool: "llc", Flags: strings.Fields(test.flags)}}}}
		}
		candidates, _ := planner.ListCandidates(subject)
		if actual := strings.Join(candidates[0].Flags(), " "); actual != test.expected || candidates[0].IsTargetCertain != test.isCertain {
			t.Errorf("%+v: the flags are %q, and IsTargetCertain is %t", test, actual, candidates[0].IsTargetCertain)
		}
	}
}

func TestNameNumberedValues(t *testing.T) {
	const module = "@0 = constant [3 x i8] c\"%7\\00\"\ndefine i32 @f(i32 %0) {\n  br label %7\n7:\n  %9 = phi i32 " +
		"[ %0, %1 ]\n  ret i32 %9\n}\n"
	const expected = "@0 = constant [3 x i8] c\"%7\\00\"\ndefine i32 @f(i32 %n.0) {\nn.1:\n  br label %n.7\nn.7:\n" +
		"  %n.9 = phi i32 [ %n.0, %n.1 ]\n  ret i32 %n.9\n}\n"
	if actual := nameNumberedValues(module); actual != expected {
		t.Errorf("expected\n%s\nactual\n%s", expected, actual)
	}
}
