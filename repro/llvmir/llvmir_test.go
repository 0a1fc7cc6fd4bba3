package llvmir_test

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro/llvmir"
)

const sampleModule = `target datalayout = "E-p:32:32-i64:64"
target triple = "powerpc-unknown-linux-gnu"
%pair = type { i8, i64 }
@text = private constant [3 x i8] c"a\0A\00", align 1
@"a b" = global %pair { i8 -1, i64 2 }

define internal fastcc noundef range(i32 0, 33) i32 @f(ptr byval(%pair) align 8 %0, <2 x float> %v) #0 {
  %2 = getelementptr inbounds %pair, ptr %0, i32 0, i32 1
  %3 = load volatile i32, ptr %2, align 4, !range !0
  %4 = fadd nnan <2 x float> %v, <float 1.5, float 0x7FF4000000000000>
  switch i32 %3, label %5 [
    i32 1, label %5
  ]

5:                                                ; preds = %1
  %6 = phi i32 [ -1, %1 ], [ -1, %1 ]
  %7 = tail call i32 (ptr, ...) @g(ptr noundef getelementptr (i8, ptr @text, i32 1), fp128 0xL00000000000000013FFF000000000000) #0
  call void asm "nop", ""()
  ret i32 %7
}

declare i32 @g(ptr, ...)
attributes #0 = { nounwind memory(argmem: read) "target-cpu"="g5" }
!0 = !{i32 0, i32 5}
`

func parseModule(t *testing.T, text string) *llvmir.Module {
	t.Helper()
	module, err := llvmir.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return module
}

func TestParseModule(t *testing.T) {
	module := parseModule(t, sampleModule)
	function := module.FindFunction("f")
	instructions := slices.Collect(function.Instructions())
	for _, test := range []struct{ actual, expected string }{
		{module.Triple, "powerpc-unknown-linux-gnu"},
		{module.Globals[0].Initializer.Name, "a\n\x00"},
		{module.Globals[1].Name + module.Globals[1].Initializer.Elements[0].Bits.String(), "a b255"},
		{function.Linkage + " " + function.Convention + " " + function.Type.String(), "internal fastcc i32 (ptr, <2 x float>)"},
		{fmt.Sprint(function.ReturnAttributes.Find("range").Integers), "[0 33]"},
		{function.Parameters[0].Attributes.Find("byval").Type.String(), "%pair"},
		{function.Attributes.Find("memory").Argument + function.Attributes.Find("target-cpu").Argument, "argmem: readg5"},
		{function.Blocks[0].Name, "1"},
		{instructions[1].Metadata["range"].Operands[1].Value.Bits.String(), "5"},
		{instructions[2].Operands[1].Elements[0].Bits.Text(16), "3fc00000"},
		{instructions[2].Operands[1].Elements[1].Bits.Text(16), "7fa00000"},
		{fmt.Sprint(instructions[3].Labels, instructions[4].Labels), "[5 5] [1 1]"},
		{instructions[5].Operands[0].Expression.Opcode, "getelementptr"},
		{instructions[5].Operands[1].Bits.Text(16), "3fff0000000000000000000000000001"},
		{fmt.Sprint(instructions[5].Call.Attributes.Has("nounwind")), "true"},
		{instructions[6].Unsupported, "inline assembly"},
		{instructions[7].Text, "ret i32 %7"},
	} {
		if test.actual != test.expected {
			t.Errorf("parsed %q, expected %q", test.actual, test.expected)
		}
	}
}

func TestParseCompilerOutput(t *testing.T) {
	const source = `struct s { char c; double d; int (*f)(int); struct s *next; } g = {1, 2.5};
		int printf(const char *, ...);
		int f(struct s v, int n) { int a[n]; for (int i = 0; i < n; i++) a[i] = v.f(i) / 3;
		  __atomic_fetch_add(&g.c, 1, 5); return printf("%d", a[1]) ? g.d : v.next->c; }`
	for _, compiler := range []string{llvmtest.Old.Command("clang"), llvmtest.New.Command("clang")} {
		command := exec.CommandContext(t.Context(), compiler, "-O2", "-g", "-S", "-emit-llvm", "-xc", "-", "-o", "-")
		command.Stdin = strings.NewReader(source)
		output, err := command.Output()
		if err != nil {
			t.Fatalf("%s: %v", compiler, err)
		}
		module := parseModule(t, string(output))
		if !module.FindFunction("f").IsDefinition() {
			t.Errorf("%s: f has no body", compiler)
		}
		for instruction := range module.FindFunction("f").Instructions() {
			if instruction.Unsupported != "" {
				t.Errorf("%s: %s: %s", compiler, instruction.Text, instruction.Unsupported)
			}
		}
	}
}

func TestDataLayout(t *testing.T) {
	for _, test := range []struct {
		layout, typeName string
		size, alignment  int
	}{
		{"", "{ i8, i64 }", 12, 4},
		{"e-i64:64", "{ i8, i128 }", 24, 8},
		{"e-i64:64-i128:128", "{ i8, i128 }", 32, 16},
		{"", "<{ i8, i32 }>", 5, 1},
		{"", "<3 x i32>", 16, 16},
		{"", "<8 x i1>", 1, 1},
		{"", "[3 x i24]", 12, 4},
		{"p:16:8", "ptr", 2, 1},
		{"", "[4000000000 x [4000000000 x i64]]", llvmir.MaxSize, 4},
	} {
		module := parseModule(t, fmt.Sprintf("target datalayout = %q\n@g = external global %s\n", test.layout, test.typeName))
		size, alignment := module.Layout.AllocSize(module.Globals[0].Type), module.Layout.Alignment(module.Globals[0].Type)
		if size != test.size || alignment != test.alignment {
			t.Errorf("%+v: size is %d and alignment is %d", test, size, alignment)
		}
	}
}

func TestParseEnforcesLimits(t *testing.T) {
	if _, err := llvmir.Parse(strings.Repeat(" ", llvmir.MaxTextSize+1)); !errors.Is(err, llvmir.ErrTooLarge) {
		t.Errorf("error is %v, expected ErrTooLarge", err)
	}
	exponential := "%t0 = type { i8 }\n"
	for level := 1; level <= 40; level++ {
		exponential += fmt.Sprintf("%%t%d = type { %%t%d, %%t%[2]d }\n", level, level-1)
	}
	for _, text := range []string{
		"%t = type { %t }\n@g = external global %t",
		"@g = external global " + strings.Repeat("[1 x ", 1000),
		"@g = external global i8388607",
		exponential + "@g = external global %t40",
	} {
		if parseModule(t, text).Globals[0].Unsupported == "" {
			t.Errorf("%.60q was accepted", text)
		}
	}
}

func TestRenameGlobals(t *testing.T) {
	actual := llvmir.RenameGlobals(`call @f(@"a b", c"@f") ; @f`, func(name string) string { return "x." + name })
	if expected := `call @x.f(@"x.a b", c"@f") ; @f`; actual != expected {
		t.Errorf("renamed to %q, expected %q", actual, expected)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sampleModule)
	f.Fuzz(func(t *testing.T, text string) {
		module, err := llvmir.Parse(text)
		if err != nil {
			return
		}
		for _, global := range module.Globals {
			if global.Unsupported == "" && module.Layout.AllocSize(global.Type) < 0 {
				t.Errorf("%s has a negative size", global.Type)
			}
		}
		for _, function := range module.Functions {
			if !strings.HasPrefix(text[function.Span.Start:function.Span.End], "de") {
				t.Errorf("the span of %q does not start at its keyword", function.Name)
			}
		}
	})
}
