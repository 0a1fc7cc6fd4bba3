package testdriver_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/testdriver"
	"github.com/backend-triage/triagebot/repro/testinput"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

var oldRelease, newRelease = llvmtest.Old.Name(), llvmtest.New.Name()

const (
	aarch64 = "aarch64-linux-gnu"
)

type fixture struct {
	*testing.T
	host *runner.Host
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	inventory, err := toolchain.Discover(t.Context(), toolchain.Options{})
	if err != nil {
		t.Fatal(err)
	}
	host, err := runner.NewHost(inventory)
	if err != nil {
		t.Fatal(err)
	}
	return fixture{t, host}
}

func parseModule(t *testing.T, layout, text string) *llvmir.Module {
	t.Helper()
	module, err := llvmir.Parse(fmt.Sprintf("target datalayout = %q\n%s", layout, text))
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// newProgram returns the program that calls @f of module, with the code that llc generates from implementation.
func (f fixture) newProgram(module *llvmir.Module, implementation, release, triple string, flags ...string) testdriver.Program {
	f.Helper()
	machine, _ := target.Builtin().FindMachine(triple)
	driver, err := testdriver.New(module, "f", machine.GNU)
	if err != nil {
		f.Fatal(err)
	}
	llc := repro.Step{Toolchain: release, Tool: "llc", Args: append([]string{"-mtriple=" + triple, "-filetype=obj"}, flags...)}
	program := testdriver.Program{
		Driver: driver, DriverCompiler: llc, UpperBits: 0xA5A5A5A5A5A5A5A5,
		LLD: repro.Step{Toolchain: newRelease, Tool: "ld.lld"}, Simulator: repro.Step{Tool: machine.Simulator},
	}
	if cpu := machine.SelectCPU(flags); cpu != "" {
		program.Simulator.Args = []string{"-cpu", cpu}
	}
	isPIC := func(flag string) bool { return flag == "-relocation-model=pic" }
	program.DriverCompiler.Args = slices.DeleteFunc(slices.Clone(llc.Args), isPIC)
	llc.Args = slices.Concat(llc.Args, []string{"f.ll"})
	job := repro.Job{Files: []repro.File{{Name: "f.ll", Content: implementation}}, Steps: []repro.Step{llc}, Collect: []string{"f.o"}}
	outcome, err := f.host.Run(f.Context(), job)
	if err != nil || !outcome.Last().OK() {
		f.Fatalf("llc failed: %v %+v", err, outcome.Exits)
	}
	program.Objects = outcome.Files
	return program
}

func (f fixture) addGCC(program *testdriver.Program, tool string) {
	f.Helper()
	inventory, _ := toolchain.Discover(f.Context(), toolchain.Options{})
	for _, chain := range inventory.Toolchains {
		if _, isInstalled := chain.Tools[tool]; isInstalled {
			program.GCC = repro.Step{Toolchain: chain.Name, Tool: tool}
			return
		}
	}
	f.Fatalf("%s is not installed; run make test", tool)
}

func newReference(module *llvmir.Module) *difftest.Reference {
	function := module.FindFunction("f")
	inputs, _ := testinput.Generate(module, function, testinput.Options{Count: 40, Seed: 1})
	return difftest.NewReference(module, function, inputs, difftest.DefaultStepLimit)
}

func (f fixture) run(program testdriver.Program, inputs []execution.Input) []execution.Result {
	f.Helper()
	launch, err := program.Run(f.Context(), f.host, inputs)
	if err != nil {
		f.Fatal(err)
	}
	return launch.Results
}

// countMismatches fails the test if an input was not run.
func (f fixture) countMismatches(program testdriver.Program, reference *difftest.Reference) int {
	f.Helper()
	if len(reference.Inputs) < 10 {
		f.Fatalf("the reference has %d defined inputs, expected at least 10: %v", len(reference.Inputs), reference.Unknown)
	}
	count := 0
	for index, actual := range f.run(program, reference.Inputs) {
		if actual.Status != execution.Returned {
			f.Fatalf("input %d did not return: %s", index, actual.Diagnostic.Rule)
		}
		if !difftest.Refines(reference.Function.Type.Element, reference.Results[index], actual) {
			count++
		}
	}
	return count
}

// everyFeature has narrow, wide, vector and floating-point values, memory, globals, a stub, and calls of library functions.
const everyFeature = `
@counter = internal global i32 5, align 4
@total = global i16 7, align 2
@imported = external global i8, align 1
declare signext i16 @external(i8*, i64)
declare void @llvm.memmove.p0i8.p0i8.i64(i8*, i8*, i64, i1)

define {i7, i96, i8*, float} @f(i8* %p, i8 signext %a, i7 %b, i96 %c, <4 x i16> %v, float %x, i64 %d) {
  %old = load i32, i32* @counter, align 4
  %new = add i32 %old, 1
  store i32 %new, i32* @counter, align 4
  %q = getelementptr i8, i8* %p, i32 3
  %byte = zext i7 %b to i8
  store i8 %a, i8* %p, align 1
  store i8 %byte, i8* @imported, align 1
  %size = zext i32 %new to i64
  call void @llvm.memmove.p0i8.p0i8.i64(i8* %q, i8* %p, i64 %size, i1 false)
  %low = trunc i96 %c to i64
  %shifted = lshr i64 %d, 1
  %divisor = or i64 %shifted, 1
  %signed = sdiv i64 %low, %divisor
  %unsigned = udiv i64 %d, %divisor
  %flipped = xor i64 %low, %d
  %remainder = srem i64 %flipped, %divisor
  %mixed = xor i64 %signed, %unsigned
  %quotient = add i64 %mixed, %remainder
  %stubbed = call signext i16 @external(i8* %q, i64 %quotient)
  %lane = extractelement <4 x i16> %v, i32 2
  %sum = add i16 %stubbed, %lane
  store i16 %sum, i16* @total, align 2
  %half = lshr i7 %b, 1
  %wide = add i96 %c, 18446744073709551615
  %negated = fneg float %x
  %r0 = insertvalue {i7, i96, i8*, float} zeroinitializer, i7 %half, 0
  %r1 = insertvalue {i7, i96, i8*, float} %r0, i96 %wide, 1
  %r2 = insertvalue {i7, i96, i8*, float} %r1, i8* %q, 2
  %r3 = insertvalue {i7, i96, i8*, float} %r2, float %negated, 3
  ret {i7, i96, i8*, float} %r3
}
`

func TestCorrectCodeMatchesTheInterpreterOnEveryTarget(t *testing.T) {
	const little32, big32, little64, big64 = "e-p:32:32", "E-p:32:32", "e", "E"
	host := newFixture(t).host
	for _, test := range []struct{ release, triple, layout, flags string }{
		{oldRelease, "x86_64-linux-gnu", little64, ""},
		{newRelease, "x86_64-linux-gnu", little64, "-O0"},
		{newRelease, "i686-linux-gnu", little32, "-mattr=+sse2"},
		{oldRelease, aarch64, little64, "-O0"},
		{newRelease, "aarch64_be-linux-gnu", big64, ""},
		{newRelease, "armv7a-linux-gnu", little32, ""},
		{oldRelease, "thumbv7m-linux-gnu", little32, ""},
		{newRelease, "armebv7-linux-gnu", big32, ""},
		{oldRelease, "riscv64", little64, "-mattr=+m"},
		{newRelease, "riscv32", little32, "-mattr=+m,+f"},
		{newRelease, "loongarch64", little64, "-mattr=+d"},
		{newRelease, "powerpc64le-linux-gnu", little64, ""},
		{newRelease, "powerpc64-linux-musl", big64, ""},
		{newRelease, "powerpc-linux-gnu", big32, ""},
		{newRelease, "s390x-linux-gnu", big64, ""},
		{oldRelease, "mipsel-linux-gnu", little32, ""},
		{newRelease, "mips-linux-gnu", big32, "-relocation-model=pic"},
		{newRelease, "mips64el-linux-gnuabi64", little64, ""},
		{newRelease, "mips64-linux-gnuabi64", big64, ""},
		{newRelease, "sparcv9-linux-gnu", big64, ""},
		{newRelease, "hexagon", little32, "-hexagon-small-data-threshold=0"},
	} {
		t.Run(test.triple+" "+test.release, func(t *testing.T) {
			t.Parallel()
			f, module := fixture{t, host}, parseModule(t, test.layout, everyFeature)
			program := f.newProgram(module, everyFeature, test.release, test.triple, strings.Fields(test.flags)...)
			if count := f.countMismatches(program, newReference(module)); count != 0 {
				t.Errorf("%d results differ from the interpreter's, expected 0", count)
			}
		})
	}
}

func TestEachObservationExposesWrongCode(t *testing.T) {
	f, module := newFixture(t), parseModule(t, "e", everyFeature)
	reference := newReference(module)
	for _, mutation := range [][2]string{
		{"lshr i7 %b, 1", "ashr i7 %b, 1"},
		{"add i96 %c, 18446744073709551615", "add i96 %c, -1"},
		{"store i8 %a, i8* %p", "store i8 %byte, i8* %p"},
		{"add i16 %stubbed", "sub i16 %stubbed"},
		{"i64 %quotient)", "i64 %low)"},
		{"global i32 5", "global i32 6"},
	} {
		program := f.newProgram(module, strings.Replace(everyFeature, mutation[0], mutation[1], 1), newRelease, aarch64)
		if f.countMismatches(program, reference) == 0 {
			t.Errorf("replacing %q with %q changed no result", mutation[0], mutation[1])
		}
	}
}

func TestFailureBelongsToItsInput(t *testing.T) {
	const template = `declare void @llvm.trap()
declare void @variadic(...)
define void @f(i8* %%p, i1 %%fails) {
  br i1 %%fails, label %%bad, label %%good
bad:
  %s
  br label %%good
good:
  ret void
}`
	f := newFixture(t)
	var inputs []execution.Input
	for _, fails := range []uint64{0, 1, 0} {
		inputs = append(inputs, execution.Input{Arguments: []execution.Value{{{Buffer: 1}}, {{Low: fails}}}, Buffers: [][]byte{{1, 2, 3}}})
	}
	for _, test := range []struct {
		body     string
		expected execution.Status
	}{
		{"%q = getelementptr i8, i8* %p, i64 3\n store i8 0, i8* %q, align 1", execution.Crashed},
		{"%q = getelementptr i8, i8* %p, i64 -1\n %x = load volatile i8, i8* %q, align 1", execution.Crashed},
		{"call void @llvm.trap()", execution.Unsupported},
		{"call void (...) @variadic()", execution.Unsupported},
		{"br label %spin\nspin:\n br label %spin\nunused:", execution.LimitExceeded},
	} {
		text := fmt.Sprintf(template, test.body)
		results := f.run(f.newProgram(parseModule(t, "e", text), text, newRelease, "x86_64-linux-gnu"), inputs)
		if results[0].Status != execution.Returned || results[1].Status != test.expected {
			t.Errorf("%q: the statuses are %v and %v, expected Returned and %v",
				test.body, results[0].Status, results[1].Status, test.expected)
		}
	}
}

func TestMissingLibraryFunction(t *testing.T) {
	const text = "define double @f(double %x) {\n %r = call double @llvm.fabs.f64(double %x)\n %w = fpext double %r to fp128\n" +
		" %s = fadd fp128 %w, %w\n %n = fptrunc fp128 %s to double\n ret double %n\n}\ndeclare double @llvm.fabs.f64(double)"
	f, module := newFixture(t), parseModule(t, "e", text)
	program, reference := f.newProgram(module, text, newRelease, aarch64), newReference(module)
	result := f.run(program, reference.Inputs)[0]
	if result.Status != execution.Unsupported || !strings.Contains(result.Diagnostic.Rule, "tf") {
		t.Errorf("without gcc the result is %+v, expected Unsupported with the missing symbol", result)
	}
	f.addGCC(&program, aarch64+"-gcc")
	if count := f.countMismatches(program, reference); count != 0 {
		t.Errorf("with libgcc %d results differ from the interpreter's, expected 0", count)
	}
}

// Before release 18, LLVM split an i128 between the last argument register and the stack on x86-64.
func TestGCCCallerExposesAnABIDifference(t *testing.T) {
	const text = "define i128 @f(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i128 %x) {\n ret i128 %x\n}"
	f, module := newFixture(t), parseModule(t, "e", text)
	reference := newReference(module)
	program := f.newProgram(module, text, oldRelease, "x86_64-linux-gnu")
	if count := f.countMismatches(program, reference); count != 0 {
		t.Errorf("with LLVM's own caller %d results differ, expected 0", count)
	}
	program.UsesGCCCaller = true
	f.addGCC(&program, "gcc")
	if f.countMismatches(program, reference) == 0 {
		t.Error("with GCC's caller no result differs")
	}
	if err := program.Driver.CheckStableABI(); err == nil {
		t.Error("CheckStableABI accepted an i128 that may be on the stack")
	}
}

func TestRefusals(t *testing.T) {
	for _, text := range []string{
		"define internal void @f() {\n ret void\n}",
		"define void @f(...) {\n ret void\n}",
		"define ghccc void @f() {\n ret void\n}",
		"define void @f(<vscale x 4 x i32> %v) {\n ret void\n}",
		"@g = thread_local global i32 0\ndefine void @f() {\n ret void\n}",
		"@g = global [2000000 x i8] zeroinitializer\ndefine void @f() {\n ret void\n}",
		"declare i32 @putchar(i32)\ndefine void @f() {\n ret void\n}",
	} {
		_, err := testdriver.New(parseModule(t, "e", text), "f", aarch64)
		if _, isRefusal := errors.AsType[*testdriver.UnsupportedError](err); !isRefusal {
			t.Errorf("%q: the error is %v, expected an UnsupportedError", text, err)
		}
	}
}
