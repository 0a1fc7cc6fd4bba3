package interp_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/interp"
)

const stepLimit = 1_000_000

func parseModule(t testing.TB, text string) *llvmir.Module {
	t.Helper()
	module, err := llvmir.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// summarizeRun runs @f, and returns its status or its value with a word for each state flag.
func summarizeRun(module *llvmir.Module) string {
	result := interp.New(module, interp.ChooseZero).Run("f", execution.Input{}, stepLimit)
	switch {
	case result.Status == execution.UndefinedBehavior:
		return "undefined: " + result.Diagnostic.Rule
	case result.Status == execution.Unsupported:
		return "unsupported: " + result.Diagnostic.Rule
	case result.Status == execution.LimitExceeded:
		return "limit: " + result.Diagnostic.Rule
	case result.Nondeterminism != nil:
		return "uncertain: " + result.Nondeterminism.Rule
	}
	summary := result.Output + execution.FormatValue(module.FindFunction("f").Type.Element, result.Value)
	for index, name := range []string{"maybe-poison", "nondeterministic", "any-nan", "any-zero"} {
		flag := []execution.State{execution.MaybePoison, execution.Nondeterministic, execution.AnyNaN, execution.AnyZero}[index]
		if len(result.Value) > 0 && result.Value[0].State&flag != 0 {
			summary += " " + name
		}
	}
	return summary
}

// checkSummary compares a value exactly, and a status with its reason as a substring.
func checkSummary(t *testing.T, text, expected string) {
	t.Helper()
	actual := summarizeRun(parseModule(t, strings.ReplaceAll(text, "; ", "\n")))
	status, reason, hasReason := strings.Cut(expected, ": ")
	if actual != expected && (!hasReason || !strings.HasPrefix(actual, status) || !strings.Contains(actual, reason)) {
		t.Errorf("%s\nresult is %q, expected %q", text, actual, expected)
	}
}

func TestInstructions(t *testing.T) {
	for _, test := range []struct{ resultType, body, expected string }{
		{"i8", "%r = add i8 127, 1", "-128"},
		{"i8", "%r = add nsw i8 127, 1", "poison"},
		{"i8", "%r = add nuw i8 127, 1", "-128"},
		{"i8", "%r = sub nuw i8 0, 1", "poison"},
		{"i8", "%r = mul nsw i8 -16, 8", "-128"},
		{"i8", "%r = mul nsw i8 16, 8", "poison"},
		{"i8", "%r = shl nsw i8 -1, 7", "-128"},
		{"i8", "%r = shl nsw i8 1, 7", "poison"},
		{"i8", "%r = lshr i8 1, 8", "poison"},
		{"i8", "%r = ashr exact i8 -3, 1", "poison"},
		{"i8", "%r = udiv exact i8 -2, 127", "2"},
		{"i8", "%r = sdiv exact i8 7, 2", "poison"},
		{"i8", "%r = or disjoint i8 3, 1", "poison"},
		{"i8", "%r = trunc nsw i16 128 to i8", "poison"},
		{"i16", "%r = zext nneg i8 -1 to i16", "poison"},
		{"i1", "%r = icmp samesign ult i8 1, -1", "poison"},
		{"i200", "%a = shl i200 1, 199; %r = ashr i200 %a, 198", "-2"},
		{"i8", "%r = udiv i8 1, 0", "undefined: division by zero"},
		{"i8", "%r = srem i8 -128, -1", "undefined: overflow"},
		{"i8", "%r = udiv i8 1, poison", "undefined: divisor"},
		{"i8", "%r = call i8 @llvm.cttz.i8(i8 0, i1 true)", "poison"},
		{"i8", "%r = call noundef i8 @llvm.abs.i8(i8 -128, i1 true)", "undefined: noundef"},
		{"i8", "%r = call range(i8 -1, 2) i8 @llvm.smax.i8(i8 1, i8 -5)", "1"},
		{"i8", "%r = call range(i8 -1, 2) i8 @llvm.smax.i8(i8 2, i8 -5)", "poison"},
		{"{ i8, i1 }", "%r = call { i8, i1 } @llvm.umul.with.overflow.i8(i8 16, i8 17)", "{16, true}"},

		{"i8", "%r = select i1 true, i8 1, i8 poison", "1"},
		{"i8", "%r = select i1 undef, i8 poison, i8 1", "1 maybe-poison nondeterministic"},
		{"i8", "%r = freeze i8 poison", "0 nondeterministic"},
		{"i8", "%a = freeze i8 undef; %r = add nsw i8 %a, 1", "1 maybe-poison nondeterministic"},
		{"i8", "%a = freeze i8 undef; %b = or i8 %a, 1; %r = udiv i8 1, %b", "uncertain: divisor"},
		{"<2 x i8>", "%r = add nuw <2 x i8> <i8 1, i8 -1>, splat (i8 1)", "<2, poison>"},
		{"i8", "%r = extractelement <2 x i8> zeroinitializer, i32 2", "poison"},
		{"<2 x i8>", "%r = shufflevector <1 x i8> <i8 1>, <1 x i8> <i8 2>, <2 x i32> <i32 1, i32 poison>", "<2, poison>"},
		{"<2 x i16>", "%r = bitcast <4 x i8> <i8 1, i8 2, i8 poison, i8 0> to <2 x i16>", "<513, poison>"},

		{"half", "%r = fadd half 0xH7BFF, 0xH4C00", "+inf"},
		{"bfloat", "%r = fptrunc double 1.00390625 to bfloat", "1.0"},
		{"float", "%r = fdiv float 0.0, 0.0", "NaN any-nan"},
		{"float", "%r = fdiv nnan float 0.0, 0.0", "poison"},
		{"float", "%r = fdiv ninf float 1.0, 0x7FF0000000000000", "poison"},
		{"float", "%r = fmul nsz float 0.0, 1.0", "0.0 any-zero"},
		{"float", "%r = fdiv nsz float 1.0, 0.0", "+inf nondeterministic"},
		{"float", "%a = fmul nsz float 0.0, 1.0; %r = fadd float %a, 1.0", "1.0"},
		{"float", "%r = fadd reassoc float 1.0, 1.0", "2.0 nondeterministic"},
		{"float", "%r = fadd fast float 1.0, 1.0", "2.0 maybe-poison nondeterministic"},
		{"float", "%a = fdiv float 0.0, 0.0; %r = call float @llvm.copysign.f32(float 1.0, float %a)", "1.0 nondeterministic"},
		{"float", "%r = call float @llvm.minnum.f32(float 0.0, float -0.0)", "-0.0 any-zero"},
		{"float", "%r = call float @llvm.minimum.f32(float 0.0, float -0.0)", "-0.0"},
		{"float", "%r = call nofpclass(pzero) float @llvm.fabs.f32(float -0.0)", "poison"},
		{"i8", "%r = fptosi float 128.0 to i8", "poison"},
		{"i32", "%r = call i32 @llvm.lround.i32.f32(float 2.5)", "3"},
		{"i32", "%r = call i32 @llvm.lrint.i32.f32(float 4294967296.0)", "0 nondeterministic"},
		{"i8", "%r = fptoui float -0.5 to i8", "0"},
		{"float", "%r = call float @llvm.sin.f32(float 1.0)", "unsupported: llvm.sin"},
		{"i8", "%r = fptosi x86_fp80 0xK00000000000000000000 to i8", "unsupported: x86_fp80"},

		{"i8", "%p = alloca i8; %r = load i8, ptr %p", "undef maybe-poison nondeterministic"},
		{"i16", "%p = alloca i8; %r = load i16, ptr %p", "undefined: bounds"},
		{"i8", "%r = load i8, ptr null", "undefined: null"},
		{"i8", "%p = alloca i8; store i1 true, ptr %p; %r = load i8, ptr %p", "1 maybe-poison nondeterministic"},
		{"i1", "%p = alloca i8; store i1 true, ptr %p; %r = load i1, ptr %p", "true"},
		{"i8", "%p = alloca i32, align 4; %q = getelementptr i8, ptr %p, i64 1; %r = load i8, ptr %q, align 2", "undefined: aligned"},
		{"ptr", "%p = alloca i32; %r = getelementptr inbounds i8, ptr %p, i64 5", "poison"},
		{"i1", "%p = alloca i32; %q = alloca i32; %r = icmp eq ptr %p, %q", "false"},
		{"i1", "%p = alloca i32; %q = alloca i32; %r = icmp ugt ptr %p, %q", "false nondeterministic"},
		// The address is that of the second object, but the provenance is the first's.
		{"i8", "%p = alloca i8; %q = alloca i8; %a = ptrtoint ptr %p to i64; %b = ptrtoint ptr %q to i64; %d = sub i64 %b, %a; " +
			"%s = getelementptr i8, ptr %p, i64 %d; %r = load i8, ptr %s", "undefined: bounds"},
		{"i8", "%p = alloca i8; store i8 1, ptr %p; call void @llvm.lifetime.start.p0(ptr %p); %r = load i8, ptr %p",
			"undefined: lifetime"},
		{"ptr", "%r = alloca i8, i64 1000000000", "limit: memory"},
	} {
		checkSummary(t, fmt.Sprintf("define %s @f() {; %s; ret %[1]s %%r; }", test.resultType, test.body), test.expected)
	}
}

func TestModules(t *testing.T) {
	const callG = "@v = global i32 1; define i32 @f() {; %r = call i32 @g(ptr @v, ptr @v); ret i32 %r; }; "
	const writeThenRead = "{; store i32 2, ptr %p; %r = load i32, ptr %q; ret i32 %r; }"
	for _, test := range []struct{ text, expected string }{
		{"define void @f() {; e:; br label %l; l:; br label %l; }", "limit: step count"},
		{"define void @f() {; call void @f(); ret void; }", "limit: call depth"},
		{"define void @f() {; br i1 poison, label %l, label %l; l:; ret void; }", "undefined: branch"},
		{"define void @f() {; unreachable; }", "undefined: unreachable"},
		{"define i8 @f() {; br i1 true, label %a, label %b; a:; ret i8 1; b:; call void asm \"\", \"\"(); ret i8 2; }", "1"},
		{"define i8 @f() {; e:; br label %l; l:; %a = phi i8 [ 1, %e ], [ %b, %l ]; %b = phi i8 [ 2, %e ], [ %a, %l ]; " +
			"%c = icmp eq i8 %a, 1; br i1 %c, label %l, label %x; x:; ret i8 %b; }", "1"},
		{"target datalayout = \"E\"; @v = constant [2 x i8] [i8 1, i8 2]; define i16 @f() {; %r = load i16, ptr @v; ret i16 %r; }", "258"},
		{"@v = constant i8 1; define void @f() {; store i8 1, ptr @v; ret void; }", "undefined: constant"},
		{"define fastcc void @g() {; ret void; }; define void @f() {; call void @g(); ret void; }", "undefined: calling convention"},
		{"define ptr @g() {; %p = alloca i8; ret ptr %p; }; define i8 @f() {; %p = call ptr @g(); %r = load i8, ptr %p; ret i8 %r; }",
			"undefined: lifetime"},
		{callG + "define i32 @g(ptr %p, ptr %q) " + writeThenRead, "2"},
		{callG + "define i32 @g(ptr byval(i32) %p, ptr %q) " + writeThenRead, "1"},
		{callG + "define i32 @g(ptr noalias %p, ptr %q) " + writeThenRead, "uncertain: noalias"},
		{callG + "define i32 @g(ptr readonly %p, ptr %q) " + writeThenRead, "undefined: readonly"},
		{callG + "define i32 @g(ptr initializes((0, 8)) %p, ptr %q) " + writeThenRead, "uncertain: initializes"},
		{callG + "define i32 @g(ptr sret(i64) %p, ptr %q) " + writeThenRead, "undefined: dereferenceable"},
		{callG + "define i32 @g(ptr %p, ptr dereferenceable(8) %q) " + writeThenRead, "undefined: dereferenceable"},
		{callG + "define i32 @g(ptr %p, ptr %q) memory(argmem: read) " + writeThenRead, "uncertain: memory attribute"},
		{callG + "define i32 @g(ptr %p, ptr %q) {; store float 1.0, ptr %p, !tbaa !0; %r = load i32, ptr %q, !tbaa !1; ret i32 %r; }; " +
			`!0 = !{!2, !2, i64 0}; !1 = !{!3, !3, i64 0}; !2 = !{!"float"}; !3 = !{!"int"}`, "uncertain: !tbaa"},
		{"declare i32 @abs(i32); define i32 @f() {; %r = call i32 @abs(i32 -1); ret i32 %r; }", "unsupported: library function abs"},
		{`@s = constant [8 x i8] c"%d %02x\00"; declare i32 @printf(ptr, ...); ` +
			"define void @f() {; %r = call i32 (ptr, ...) @printf(ptr @s, i32 -1, i32 10); ret void; }", "-1 0avoid"},
	} {
		checkSummary(t, test.text, test.expected)
	}
}

func TestPoisonNamesItsOrigin(t *testing.T) {
	module := parseModule(t, "define i8 @f(i8 %x) {\n%a = add nsw i8 %x, 1\n%r = mul i8 %a, 2\nret i8 %r\n}")
	result := interp.New(module, interp.ChooseZero).Run("f", execution.Input{Arguments: []execution.Value{{{Low: 127}}}}, stepLimit)
	const expected = "{%a = add nsw i8 %x, 1 [127 1] signed overflow with nsw is poison <nil>}"
	if actual := fmt.Sprint(*result.Value[0].Origin); actual != expected {
		t.Errorf("origin is %s, expected %s", actual, expected)
	}
}

func TestRunsAreIndependent(t *testing.T) {
	module := parseModule(t, `@v = global i8 1
		define i8 @f(ptr %p) {
		  %a = atomicrmw add ptr @v, i8 1 seq_cst
		  %b = atomicrmw add ptr %p, i8 %a seq_cst
		  ret i8 %b
		}`)
	interpreter := interp.New(module, interp.ChooseZero)
	input := execution.Input{Arguments: []execution.Value{{{Buffer: 1}}}, Buffers: [][]byte{{5}}}
	for range 2 {
		result := interpreter.Run("f", input, stepLimit)
		actual := fmt.Sprintf("%d %v %v", result.Value[0].Low, result.Memory[0].Bytes, result.Memory[1].Bytes)
		if actual != "5 [6] [2]" {
			t.Errorf("result, buffer and global are %s, expected 5 [6] [2]", actual)
		}
	}
}

const integerLoop = `define i32 @main() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %hash = phi i32 [ 1, %entry ], [ %sum, %loop ]
  %shifted = lshr i32 %hash, 3
  %mixed = xor i32 %shifted, %i
  %product = mul i32 %mixed, 31
  %sum = add i32 %product, %hash
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, 2000000
  br i1 %more, label %loop, label %exit
exit:
  ret i32 0
}
`

// BenchmarkIntegerLoop compares the interpreter, which tracks poison, with that of LLVM, which does not.
func BenchmarkIntegerLoop(b *testing.B) {
	b.Run("interp", func(b *testing.B) {
		for b.Loop() {
			result := interp.New(parseModule(b, integerLoop), interp.ChooseZero).Run("main", execution.Input{}, 1<<30)
			if result.Status != execution.Returned {
				b.Fatal(result.Diagnostic)
			}
		}
	})
	b.Run("lli", func(b *testing.B) {
		for b.Loop() {
			command := exec.CommandContext(b.Context(), llvmtest.New.Command("lli"), "-force-interpreter")
			command.Stdin = strings.NewReader(integerLoop)
			if err := command.Run(); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(command.ProcessState.UserTime()), "cpu-ns/op")
		}
	})
}

func FuzzRun(f *testing.F) {
	f.Add(integerLoop)
	f.Add("@v = global { i8, ptr } { i8 1, ptr @v }\n" +
		"define i8 @main() {\n%p = getelementptr i8, ptr @v, i64 0\n%r = load i8, ptr %p\nret i8 %r\n}")
	f.Fuzz(func(t *testing.T, text string) {
		module, err := llvmir.Parse(text)
		if err != nil {
			return
		}
		result := interp.New(module, interp.ChoosePattern).Run("main", execution.Input{}, 10_000)
		if result.Status != execution.Returned && result.Diagnostic == nil {
			t.Errorf("status %d has no diagnostic", result.Status)
		}
	})
}
