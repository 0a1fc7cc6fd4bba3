package difftest_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/testinput"
)

func newReference(t *testing.T, text string) *difftest.Reference {
	t.Helper()
	module, err := llvmir.Parse(strings.ReplaceAll(text, "; ", "\n"))
	if err != nil {
		t.Fatal(err)
	}
	function := module.FindFunction("src")
	inputs, err := testinput.Generate(module, function, testinput.Options{Count: 512, Poison: true})
	if err != nil {
		t.Fatal(err)
	}
	return difftest.NewReference(module, function, inputs, difftest.DefaultStepLimit)
}

func summarizeReport(report difftest.Report) string {
	if len(report.Counterexamples) == 0 {
		return map[bool]string{true: "refines", false: "not compared"}[report.ComparedCount > 0]
	}
	c := report.Counterexamples[0]
	return fmt.Sprintf("%s %v %s: %s, not %s", c.Violation, c.Arguments, c.Location, c.Actual, c.Expected)
}

func TestCheckIR(t *testing.T) {
	const declarations = "declare i8 @opaque(i8); declare i8 @pure(i8) memory(none); @g = global i8 0; "
	for _, test := range []struct{ signature, source, output, expected string }{
		{"i8 (i8 %x)", "%r = mul i8 %x, 2", "%r = shl i8 %x, 1", "refines"},
		{"i8 (i8 %x)", "%r = sdiv i8 %x, -128", "%r = add i8 0, 0", "wrong-result [-128] : 0, not 1"},
		{"i1 (i8 %x)", "%a = add nsw i8 %x, 1; %r = icmp sgt i8 %a, %x", "%r = or i1 true, true", "refines"},
		{"i8 (i8 %x)", "%r = add i8 %x, 1", "%r = add nsw i8 %x, 1", "new-poison [127] : poison, not -128"},
		{"i32 (i32 %x)", "%c = icmp eq i32 %x, 91827; %r = zext i1 %c to i32", "%r = and i32 %x, 0", "wrong-result [91827] : 0, not 1"},
		{"i1 (i1 %x, i1 %y)", "%r = select i1 %x, i1 %y, i1 false", "%r = and i1 %x, %y", "new-poison [false poison] : poison, not false"},
		{"i1 (i1 %x, i1 noundef %y)", "%r = select i1 %x, i1 %y, i1 false", "%r = and i1 %x, %y", "refines"},
		{"i8 (i8 %x)", "%r = add i8 0, 1", "%r = udiv i8 %x, %x", "new-undefined-behavior [0] : undefined behavior, not 1"},
		{"i8 (i8 %x)", "%r = udiv i8 %x, 0", "%r = add i8 0, 1", "not compared"},
		{"i8 ()", "%r = freeze i8 poison", "%r = add i8 7, 0", "not compared"},
		{"i8 ()", "%r = freeze i8 poison", "%r = add i8 poison, 0", "new-poison [] : poison, not 0"},
		{"i8 ()", "%r = add i8 0, 0", "%r = freeze i8 undef", "new-nondeterminism [] : 85, not 0"},
		{"float (float %x)", "%r = fadd float %x, 0.0", "%r = fmul float %x, 1.0", "wrong-result [-0.0] : -0.0, not 0.0"},
		{"float (float %x)", "%r = fadd nsz float %x, 0.0", "%r = fmul float %x, 1.0", "refines"},
		{"float (float %x)", "%r = fneg float %x", "%r = fneg nsz float %x", "new-nondeterminism [0.0] : 0.0, not -0.0"},
		{"float (float %x)", "%r = fneg float %x", "%r = fmul float %x, -1.0", "refines"},
		{"float (float %x)", "%r = fdiv arcp float %x, 3.0", "%r = fmul float %x, 0.25", "not compared"},
		{"i8 (ptr %p)", "%r = load i8, ptr %p; store i16 0, ptr %p", "%r = load i8, ptr %p; store i8 0, ptr %p",
			"wrong-result [&buffer0[256]] buffer0[257:258]: 02, not 00"},
		{"i8 (ptr %p)", "%q = load ptr, ptr %p; %r = load i8, ptr %q", "%q = load ptr, ptr %p; %r = load i8, ptr %q", "refines"},
		{"i8 ()", "%r = load i8, ptr @g; store i8 1, ptr @g", "%r = load i8, ptr @g", "wrong-result [] @g[0:1]: 00, not 01"},
		{"i8 ()", "%r = call i8 @opaque(i8 1)", "%r = call i8 @opaque(i8 2)", "wrong-result [] argument 1 of @opaque: 2, not 1"},
		{"i8 ()", "%a = call i8 @opaque(i8 1); %r = add i8 0, 0", "%r = add i8 0, 0",
			"wrong-calls [] external call 1: no call, not @opaque"},
		{"i8 ()", "%a = call i8 @pure(i8 1); %r = add i8 0, 0", "%r = add i8 0, 0", "refines"},
	} {
		resultType, parameters, _ := strings.Cut(test.signature, " ")
		define := func(name, body string) string {
			return fmt.Sprintf("define %s @%s%s {; %s; ret %[1]s %%r; }; ", resultType, name, parameters, body)
		}
		reference := newReference(t, declarations+define("src", test.source)+define("tgt", test.output))
		if actual := summarizeReport(reference.CheckIR(reference.Module, "tgt")); actual != test.expected {
			t.Errorf("%s => %s: report is %q, expected %q", test.source, test.output, actual, test.expected)
		}
	}
}

func TestAliasedArgumentsAreTested(t *testing.T) {
	const functions = "define i8 @src(ptr ATTRIBUTE %p, ptr %q) {; " +
		"store i8 1, ptr %p; store i8 2, ptr %q; %r = load i8, ptr %p; ret i8 %r; }; " +
		"define i8 @tgt(ptr %p, ptr %q) {; store i8 1, ptr %p; store i8 2, ptr %q; ret i8 1; }"
	for attribute, expected := range map[string]string{"": "wrong-result", "noalias": "refines"} {
		reference := newReference(t, strings.Replace(functions, "ATTRIBUTE", attribute, 1))
		if actual := summarizeReport(reference.CheckIR(reference.Module, "tgt")); !strings.HasPrefix(actual, expected) {
			t.Errorf("with %q the report is %q, expected %q", attribute, actual, expected)
		}
	}
}

// crashingSubject stands for machine code that crashes on every input.
type crashingSubject struct{}

func (crashingSubject) Run(_ context.Context, inputs []execution.Input) ([]execution.Result, error) {
	results := make([]execution.Result, len(inputs))
	for index := range results {
		results[index].Status = execution.Crashed
	}
	return results, nil
}

func TestCheckSkipsUndefinedInputs(t *testing.T) {
	reference := newReference(t, "define i8 @src(i8 %x) {; %r = udiv i8 4, %x; ret i8 %r; }")
	report, err := reference.Check(t.Context(), crashingSubject{})
	if actual, expected := summarizeReport(report), "crash [1] : a crash, not 4"; err != nil || actual != expected {
		t.Errorf("report is %q with error %v, expected %q", actual, err, expected)
	}
}

func TestFormatMainPrintsTheDifference(t *testing.T) {
	for _, test := range []struct{ signature, source, output, expected string }{
		{"<2 x i8> (<2 x i8> %x)", "ret <2 x i8> %x", "ret <2 x i8> <i8 0, i8 -3>", "0 -3\n"},
		{"float (float %x)", "%r = fadd float %x, 0.0; ret float %r", "ret float %x", "-0\n"},
		{"void (ptr %p)", "store i16 0, ptr %p; ret void", "ret void", "01 02\n"},
	} {
		resultType, parameters, _ := strings.Cut(test.signature, " (")
		reference := newReference(t, fmt.Sprintf("define %s @src(%s {; %s; }; define %[1]s @tgt(%[2]s {; %[4]s; }; ",
			resultType, parameters, test.source, test.output))
		main, _ := reference.CheckIR(reference.Module, "tgt").Counterexamples[0].FormatMain(reference.Module, "tgt")
		command := exec.CommandContext(t.Context(), llvmtest.New.Command("lli"), "-O0")
		command.Stdin = strings.NewReader(reference.Module.Text + main)
		if output, err := command.CombinedOutput(); string(output) != test.expected {
			t.Errorf("%s: main prints %q with error %v, expected %q", test.signature, output, err, test.expected)
		}
	}
}
