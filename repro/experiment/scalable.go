package experiment

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/testdriver"
)

// Neither the interpreter nor the driver has scalable vectors. On a simulator with a known vscale, a function is equivalent to
// one with fixed vectors. That one is interpreted, and a thunk with its signature calls the scalable one.

// scalableSuffix renames the function that the thunk calls.
const scalableSuffix = ".scalable"

var (
	scalableCountPattern  = lazyregexp.New(`<vscale x (\d{1,4}) x |\.nxv(\d{1,4})`)
	vscaleCallPattern     = lazyregexp.New(`(?:tail )?call (i\d+) @llvm\.vscale(?:\.i\d+)?\(\)`)
	vscaleBoundsPattern   = lazyregexp.New(`vscale_range\((\d{1,4})|(?:vector-bits-min=|\+zvl)(\d{1,5})`)
	vectorLengthPattern   = lazyregexp.New(`vlen=\d+`)
	attributeGroupPattern = lazyregexp.New(`\) [^{()]*?(#\d+)`)
)

// findMinimumVScale returns the smallest vscale that the function's attributes and llc's flags in text allow, and that QEMU has.
// It is 0 for a machine without scalable vectors.
func findMinimumVScale(machine, text string) int {
	blockBits, vscale := 128, 0
	if strings.HasPrefix(machine, "riscv") {
		blockBits, vscale = 64, 2
	} else if !strings.HasPrefix(machine, "aarch64") {
		return 0
	}
	for _, match := range vscaleBoundsPattern().FindAllStringSubmatch(text, -1) {
		minimum, _ := strconv.Atoi(match[1]) // Only one of the two groups has matched.
		bits, _ := strconv.Atoi(match[2])
		vscale = max(vscale, minimum, bits/blockBits)
	}
	return cmp.Or(vscale, 2)
}

// setVectorLength makes program run on a simulator whose vector registers have vscale blocks.
func setVectorLength(program *testdriver.Program, vscale int) {
	cpu := strings.Join(program.Simulator.Args[min(1, len(program.Simulator.Args)):], "")
	switch {
	case strings.HasPrefix(program.Simulator.Tool, "qemu-aarch64"):
		cpu = "max,sve-default-vector-length=" + strconv.Itoa(16*vscale)
	case vectorLengthPattern().MatchString(cpu):
		cpu = vectorLengthPattern().ReplaceAllString(cpu, "vlen="+strconv.Itoa(64*vscale))
	default:
		return
	}
	program.IsNative, program.Simulator.Args = false, []string{"-cpu", cpu}
}

func hasScalableVectors(text string) bool {
	return strings.Contains(text, "<vscale x") || strings.Contains(text, "@llvm.vscale")
}

// fixVectors returns the IR or the type in text with each scalable vector replaced by the fixed one that it is under vscale.
func fixVectors(text string, vscale int) string {
	text = vscaleCallPattern().ReplaceAllString(text, "add $1 0, "+strconv.Itoa(vscale))
	return scalableCountPattern().ReplaceAllStringFunc(text, func(prefix string) string {
		match := scalableCountPattern().FindStringSubmatch(prefix)
		count, _ := strconv.Atoi(match[1] + match[2]) // The pattern has only digits there.
		if match[1] == "" {
			return ".v" + strconv.Itoa(count*vscale)
		}
		return "<" + strconv.Itoa(count*vscale) + " x "
	})
}

// addThunk returns module's text, in which function has scalableSuffix and a thunk with fixed vectors has its name.
func addThunk(module *llvmir.Module, function *llvmir.Function, vscale int) string {
	symbol := "@" + llvmir.QuoteName(function.Name)
	var body strings.Builder
	var parameters, arguments []string
	for index, parameter := range function.Parameters {
		name, scalable := "%p"+strconv.Itoa(index), parameter.Type.String()
		fixed, extension := fixVectors(scalable, vscale), formatExtension(parameter.Attributes)
		parameters = append(parameters, fixed+" "+extension+name)
		arguments = append(arguments, scalable+" "+extension+writeConversion(&body, name, fixed, scalable, vscale))
	}
	scalable := function.Type.Element.String()
	fixed, prefix := fixVectors(scalable, vscale), function.Convention+" "+formatExtension(function.ReturnAttributes)
	callee := llvmir.QuoteName(function.Name + scalableSuffix)
	call := fmt.Sprintf("call %s%s @%s(%s)", prefix, scalable, callee, strings.Join(arguments, ", "))
	if function.Type.Element.Kind == llvmir.VoidKind {
		fmt.Fprintf(&body, "  %s\n  ret void\n", call)
	} else {
		fmt.Fprintf(&body, "  %%r = %s\n", call)
		result := writeConversion(&body, "%r", scalable, fixed, vscale)
		fmt.Fprintf(&body, "  ret %s %s\n", fixed, result)
	}
	// The function's attribute group may enable the vector extension.
	group := ""
	if match := attributeGroupPattern().FindStringSubmatch(module.GetHeader(function)); match != nil {
		group = match[1]
	}
	renamed := llvmir.RenameGlobals(module.Text, func(name string) string {
		if name == function.Name {
			return name + scalableSuffix
		}
		return name
	})
	return fmt.Sprintf("%s\ndefine %s%s %s(%s) %s {\n%s}\n", renamed, prefix, fixed, symbol, strings.Join(parameters, ", "), group, &body)
}

func formatExtension(attributes llvmir.Attributes) string {
	for _, name := range []string{"signext", "zeroext"} {
		if attributes.Has(name) {
			return name + " "
		}
	}
	return ""
}

// writeConversion writes the instructions that convert the value name between two vector types of equal size, and returns
// the result's name. It converts in memory, which every backend supports. A mask goes there as bytes.
func writeConversion(body *strings.Builder, name, from, to string, vscale int) string {
	if from == to {
		return name
	}
	widener := strings.NewReplacer(" x i1>", " x i8>")
	stored, loaded, value := widener.Replace(from), widener.Replace(to), name
	if stored != from {
		value = name + ".bytes"
		fmt.Fprintf(body, "  %s = zext %s %s to %s\n", value, from, name, stored)
	}
	fmt.Fprintf(body, "  %[1]s.slot = alloca %[2]s, align 16\n  store %[3]s %[4]s, ptr %[1]s.slot, align 16\n"+
		"  %[1]s.loaded = load volatile %[5]s, ptr %[1]s.slot, align 16\n", name, fixVectors(stored, vscale), stored, value, loaded)
	if loaded == to {
		return name + ".loaded"
	}
	fmt.Fprintf(body, "  %[1]s.mask = trunc %[2]s %[1]s.loaded to %[3]s\n", name, loaded, to)
	return name + ".mask"
}
