package interp_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/interp"
)

// A random function reads its operands from the first slots of a buffer, and stores each result in a later slot.
const (
	slotSize       = 64
	inputSlotCount = 4
	slotCount      = 20
)

// The harness reads a function's index and a buffer, calls the function, and writes the buffer.
const harnessSource = `#include <stdio.h>
extern void (*functions[])(char *);
int main(void) {
  static _Alignas(64) char buffer[SIZE];
  for (int index; (index = getchar()) != EOF && fread(buffer, SIZE, 1, stdin); fwrite(buffer, SIZE, 1, stdout))
    functions[index](buffer);
}`

// In a template, T is the function's type, S its suffix in an intrinsic's name, and B the matching
// type of booleans. $a, $b and $c are earlier values, %t is a temporary, and the last line is the result.
var (
	integerTemplates = []string{
		"add T $a, $b", "sub nsw T $a, $b", "mul T $a, $b", "mul nuw T $a, $b", "and T $a, $b", "or T $a, $b", "xor T $a, $b",
		"%t = and T $b, splat (E 3); shl T $a, %t", "%t = and T $b, splat (E 5); ashr T $a, %t", "lshr T $a, $b",
		"%t = or T $b, splat (E 1); udiv T $a, %t", "%t = or T $b, splat (E 1); urem T $a, %t",
		"%t = or T $b, splat (E 1); sdiv T $a, %t", "%t = or T $b, splat (E 1); srem T $a, %t",
		"%t = icmp slt T $a, $b; select B %t, T $b, T $c", "%t = icmp uge T $a, $b; sext B %t to T",
		"call T @llvm.smin.S(T $a, T $b)", "call T @llvm.umax.S(T $a, T $b)", "call T @llvm.abs.S(T $a, i1 false)",
		"call T @llvm.ctpop.S(T $a)", "call T @llvm.ctlz.S(T $a, i1 false)", "call T @llvm.cttz.S(T $a, i1 false)",
		"call T @llvm.bitreverse.S(T $a)", "call T @llvm.fshl.S(T $a, T $b, T $c)", "call T @llvm.fshr.S(T $a, T $b, T $c)",
		"call T @llvm.sadd.sat.S(T $a, T $b)", "call T @llvm.usub.sat.S(T $a, T $b)",
		"%t = call { T, B } @llvm.ssub.with.overflow.S(T $a, T $b); %t.1 = extractvalue { T, B } %t, 1; zext B %t.1 to T",
	}
	floatTemplates = []string{
		"fadd T $a, $b", "fsub T $a, $b", "fmul T $a, $b", "fdiv T $a, $b",
		"%t = fcmp ult T $a, $b; select B %t, T $b, T $c", "%t = fcmp one T $a, $b; uitofp B %t to T",
		"%t = fptosi T $a to i32; sitofp i32 %t to T", "%t = call i16 @llvm.fptoui.sat.i16.S(T $a); uitofp i16 %t to T",
	}
	// These are only for float and double. For other types they need library functions that may be
	// absent, and llc-19 quiets a signaling NaN in a sign operation on half.
	mathTemplates = []string{
		"fneg T $a", "call T @llvm.fabs.S(T $a)", "call T @llvm.copysign.S(T $a, T $b)",
		"frem T $a, $b", "call T @llvm.sqrt.S(T $a)", "call T @llvm.fma.S(T $a, T $b, T $c)", "call T @llvm.round.S(T $a)",
		"call T @llvm.floor.S(T $a)", "call T @llvm.rint.S(T $a)", "call T @llvm.maxnum.S(T $a, T $b)",
		"call T @llvm.minimum.S(T $a, T $b)",
		"%t = fptrunc T $a to half; fpext half %t to T",
	}
)

type testType struct {
	name, suffix, element, booleans string
	templates                       []string
}

func listTestTypes() []testType {
	types := []testType{
		{"half", "f16", "", "i1", floatTemplates}, {"fp128", "f128", "", "i1", floatTemplates},
		{"float", "f32", "", "i1", slices.Concat(mathTemplates, floatTemplates)},
		{"double", "f64", "", "i1", slices.Concat(mathTemplates, floatTemplates)},
		{"<4 x i16>", "v4i16", "i16", "<4 x i1>", integerTemplates}, {"<3 x i8>", "v3i8", "i8", "<3 x i1>", integerTemplates},
	}
	for _, name := range []string{"i8", "i24", "i32", "i64", "i72", "i128"} {
		types = append(types, testType{name, name, "", "i1", integerTemplates})
	}
	return types
}

func generateFunction(random *rand.Rand, name string, t testType) string {
	var body strings.Builder
	for slot := range slotCount {
		fmt.Fprintf(&body, "%%p%d = getelementptr inbounds [%d x i8], ptr %%p, i64 %[1]d\n", slot, slotSize)
		if slot < inputSlotCount {
			fmt.Fprintf(&body, "%%v%d = load %s, ptr %%p%[1]d\n", slot, t.name)
			continue
		}
		template := t.templates[random.IntN(len(t.templates))]
		if t.element == "" {
			template = strings.NewReplacer("splat (E 1)", "1", "splat (E 3)", "3", "splat (E 5)", "5").Replace(template)
		}
		// Early values are preferred, since poison and NaN spread through later ones.
		pick := func() string { return fmt.Sprintf("%%v%d", random.IntN(1+random.IntN(slot))) }
		lines := strings.Split(strings.NewReplacer(
			"T", t.name, "S", t.suffix, "B", t.booleans, "E", t.element,
			"$a", pick(), "$b", pick(), "$c", pick(), "%t", fmt.Sprintf("%%t%d", slot),
		).Replace(template), "; ")
		lines[len(lines)-1] = fmt.Sprintf("%%v%d = %s", slot, lines[len(lines)-1])
		fmt.Fprintf(&body, "%s\nstore %s %%v%d, ptr %%p%[3]d\n", strings.Join(lines, "\n"), t.name, slot)
	}
	return fmt.Sprintf("define void @%s(ptr %%p) {\n%sret void\n}\n", name, &body)
}

func generateBuffer(random *rand.Rand) []byte {
	buffer := make([]byte, slotCount*slotSize)
	for index := range inputSlotCount * slotSize {
		buffer[index] = []byte{0, 0, 1, 0x3f, 0x40, 0x7f, 0x80, 0xff, byte(random.Uint32()), byte(random.Uint32())}[random.IntN(10)]
	}
	return buffer
}

func runTool(t *testing.T, input []byte, name string, arguments ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), name, arguments...)
	command.Stdin, command.Stderr = bytes.NewReader(input), os.Stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return output
}

func TestInterpreterMatchesMachineCode(t *testing.T) {
	const functionCount, inputsPerFunction = 96, 24
	random, types := rand.New(rand.NewPCG(1, 2)), listTestTypes()
	var functions, pointers []string
	for index := range functionCount {
		functions = append(functions, generateFunction(random, fmt.Sprint("f", index), types[index%len(types)]))
		pointers = append(pointers, fmt.Sprint("ptr @f", index))
	}
	text := fmt.Sprintf("@functions = constant [%d x ptr] [%s]\n%s",
		functionCount, strings.Join(pointers, ", "), strings.Join(functions, ""))
	canonical := runTool(t, []byte(text), llvmtest.New.Command("opt"), "-S")
	object, program := filepath.Join(t.TempDir(), "functions.o"), filepath.Join(t.TempDir(), "harness")
	runTool(t, canonical, llvmtest.New.Command("llc"), "-O0", "-relocation-model=pic", "-filetype=obj", "-o", object)
	runTool(t, []byte(harnessSource), "gcc", fmt.Sprint("-DSIZE=", slotCount*slotSize), object, "-xc", "-", "-lm", "-o", program)

	interpreter := interp.New(parseModule(t, string(canonical)), interp.ChooseZero)
	var requests []byte
	var expected []execution.Object
	for call := range functionCount * inputsPerFunction {
		index, buffer := call/inputsPerFunction, generateBuffer(random)
		input := execution.Input{Arguments: []execution.Value{{{Buffer: 1}}}, Buffers: [][]byte{buffer}}
		switch result := interpreter.Run(fmt.Sprint("f", index), input, stepLimit); {
		case result.Status == execution.Returned && result.Nondeterminism == nil:
			requests, expected = append(append(requests, byte(index)), buffer...), append(expected, result.Memory[0])
		case result.Status == execution.Unsupported:
			t.Fatalf("f%d: %+v", index, result.Diagnostic)
		}
	}
	if len(expected) < functionCount*inputsPerFunction/2 {
		t.Fatalf("only %d calls are defined", len(expected))
	}
	output := runTool(t, requests, program)
	for call, object := range expected {
		size := len(object.Bytes)
		actual, index := output[call*size:][:size], requests[call*(size+1)]
		for offset, b := range object.Bytes {
			if b != actual[offset] && (object.States == nil || object.States[offset] == 0) {
				start := offset / slotSize * slotSize
				t.Fatalf("%%v%d is %x in the interpreter and %x in machine code\ninput: %x\n%s", offset/slotSize,
					object.Bytes[start:][:16], actual[start:][:16], actual[:inputSlotCount*slotSize], functions[index])
			}
		}
	}
}
