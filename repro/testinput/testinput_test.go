package testinput_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/testinput"
)

// generateArguments returns the formatted arguments of each input for a function with the given parameters.
func generateArguments(t *testing.T, parameters string, options testinput.Options) []string {
	t.Helper()
	module, err := llvmir.Parse("define void @f(" + parameters + ") {\n%a = add i32 0, 77777\nret void\n}")
	if err != nil {
		t.Fatal(err)
	}
	inputs, err := testinput.Generate(module, module.Functions[0], options)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, input := range inputs {
		var arguments []string
		for index, parameter := range module.Functions[0].Parameters {
			arguments = append(arguments, execution.FormatValue(parameter.Type, input.Arguments[index]))
		}
		lines = append(lines, strings.Join(arguments, " "))
	}
	return lines
}

func TestSmallSpaceIsExhaustive(t *testing.T) {
	lines := generateArguments(t, "i8 %x, i1 %y", testinput.Options{Count: 1000})
	if distinct := slices.Compact(slices.Sorted(slices.Values(lines))); len(lines) != 512 || len(distinct) != 512 {
		t.Errorf("generated %d inputs with %d distinct, expected 512", len(lines), len(distinct))
	}
}

func TestEdgeValuesAndConstants(t *testing.T) {
	options := testinput.Options{Count: 400, Poison: true}
	lines := slices.Concat(generateArguments(t, "i32 %x", options), generateArguments(t, "double %x", options))
	for _, expected := range []string{"-2147483648", "2147483647", "77776", "77778", "poison", "-0.0", "NaN", "-inf", "5e-324"} {
		if !slices.Contains(lines, expected) {
			t.Errorf("no input is %s", expected)
		}
	}
	if slices.Contains(generateArguments(t, "i32 noundef %x", options), "poison") {
		t.Error("a noundef parameter is poison")
	}
	if !slices.Equal(generateArguments(t, "ptr %p, half %x", options), generateArguments(t, "ptr %p, half %x", options)) {
		t.Error("the same seed gives different inputs")
	}
}

func TestReportedInputComesFirst(t *testing.T) {
	for _, test := range []struct{ parameters, report, expected string }{
		{"i8 %x, half %y", "Example:\ni8 %x = #xf3 (243, -13)\nhalf %y = #x7c00 (+oo)", "-13 +inf"},
		{"<2 x i32> %v", "<2 x i32> %v = < #x00000005 (5), #xffffffff (4294967295, -1) >", "<5, -1>"},
		{"float %a, float %b", "wrong for `f(3e9f, -0.0)`.", "3e+09 -0.0"},
		{"<2 x i8> %v", "  %a = add <2 x i8> %v, <i8 1, i8 2>\nwrong for f(<i8 3, i8 4>)", "<3, 4>"},
		{"ptr %p, i64 %n", "try f(123456789)", "&buffer0[256] 123456789"},
	} {
		lines := generateArguments(t, test.parameters, testinput.Options{Count: 8, Hints: testinput.ReadHints(test.report)})
		if lines[0] != test.expected {
			t.Errorf("%q: the first input is %q, expected %q", test.report, lines[0], test.expected)
		}
	}
}

func FuzzReadHints(f *testing.F) {
	f.Add("%x = #x0f (15), f(1, -inf) <0, 1>")
	f.Fuzz(func(t *testing.T, report string) {
		if len(generateArguments(t, "i8 %x, float %y", testinput.Options{Count: 8, Hints: testinput.ReadHints(report)})) == 0 {
			t.Error("no input was generated")
		}
	})
}
