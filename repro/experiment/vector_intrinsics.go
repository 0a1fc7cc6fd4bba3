package experiment

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

// The operations whose llvm.vp form is one instruction, or one call of the intrinsic with the same name, on the enabled lanes.
var (
	predicatedBinaryOpcodes = strings.Fields("add sub mul and or xor shl lshr ashr sdiv udiv srem urem fadd fsub fmul fdiv")
	predicatedCastOpcodes   = strings.Fields("sext zext trunc fpext fptrunc fptosi fptoui sitofp uitofp")
	predicatedIntrinsics    = strings.Fields(`smin smax umin umax ctpop bswap bitreverse fshl fshr sadd.sat uadd.sat ssub.sat usub.sat
		fabs sqrt fma copysign minnum maxnum minimum maximum ceil floor round roundeven`)
)

// expandVectorIntrinsics returns module's text with a definition, in ordinary IR, for the vector intrinsics that
// tests often use and the interpreter does not model. isChanged is false if module declares none of them.
func expandVectorIntrinsics(module *llvmir.Module) (text string, isChanged bool) {
	names := map[string]string{}
	var definitions strings.Builder
	for _, function := range module.Functions {
		name, isIntrinsic := strings.CutPrefix(function.Name, "llvm.")
		if !isIntrinsic || function.Unsupported != "" {
			continue
		}
		if definition := cmp.Or(definePredicated(function, name), definePermutation(function.Type, name)); definition != "" {
			names[function.Name] = name
			definitions.WriteString(definition)
		}
	}
	var kept strings.Builder
	for line := range strings.Lines(module.Text) {
		_, rest, _ := strings.Cut(line, "@")
		if name, _, _ := strings.Cut(rest, "("); !strings.HasPrefix(line, "declare ") || names[name] == "" {
			kept.WriteString(line)
		}
	}
	return llvmir.RenameGlobals(kept.String(), func(name string) string {
		if renamed := names[name]; renamed != "" {
			return renamed
		}
		return name
	}) + definitions.String(), len(names) > 0
}

// formatLanes returns a constant vector, with its type, whose lanes are the results of computeLane.
func formatLanes(elementType string, laneCount int, computeLane func(index int) int) string {
	lanes := make([]string, laneCount)
	for index := range lanes {
		lanes[index] = elementType + " " + strconv.Itoa(computeLane(index))
	}
	return fmt.Sprintf("<%d x %s> <%s>", laneCount, elementType, strings.Join(lanes, ", "))
}

// definePermutation returns a function that is equivalent to llvm.stepvector, llvm.vector.interleave2 or
// llvm.vector.deinterleave2, or "". name is the intrinsic's without "llvm.".
func definePermutation(signature *llvmir.Type, name string) string {
	result := signature.Element
	header := fmt.Sprintf("\ndefine internal %s @%s", result, name)
	switch {
	case strings.HasPrefix(name, "stepvector.") && result.Kind == llvmir.VectorKind:
		steps := formatLanes(result.Element.String(), result.Length, func(index int) int { return index })
		return fmt.Sprintf("%s() {\n  ret %s\n}\n", header, steps)
	case strings.HasPrefix(name, "vector.interleave2.") && len(signature.Fields) == 2:
		mask := formatLanes("i32", result.Length, func(index int) int { return index/2 + index%2*result.Length/2 })
		return fmt.Sprintf("%s(%[2]s %%a, %[2]s %%b) {\n  %%r = shufflevector %[2]s %%a, %[2]s %%b, %s\n  ret %s %%r\n}\n",
			header, signature.Fields[0], mask, result)
	case strings.HasPrefix(name, "vector.deinterleave2.") && len(signature.Fields) == 1 && len(result.Fields) == 2:
		body, aggregate, half := "", "poison", result.Fields[0]
		for parity := range 2 {
			mask := formatLanes("i32", half.Length, func(index int) int { return 2*index + parity })
			body += fmt.Sprintf("  %%half%d = shufflevector %[2]s %%a, %[2]s poison, %s\n", parity, signature.Fields[0], mask)
			body += fmt.Sprintf("  %%r%d = insertvalue %s %s, %s %%half%[1]d, %[1]d\n", parity, result, aggregate, half)
			aggregate = "%r" + strconv.Itoa(parity)
		}
		return fmt.Sprintf("%s(%s %%a) {\n%s  ret %s %s\n}\n", header, signature.Fields[0], body, result, aggregate)
	}
	return ""
}

// definePredicated returns a function called name that is equivalent to intrinsic, or "". Its last two parameters are
// the mask and the vector length.
func definePredicated(intrinsic *llvmir.Function, name string) string {
	rest, isPredicated := strings.CutPrefix(intrinsic.Name, "llvm.vp.")
	if !isPredicated || len(intrinsic.Type.Fields) < 3 {
		return ""
	}
	operation, _, _ := strings.Cut(rest, ".v")
	types, result := intrinsic.Type.Fields, intrinsic.Type.Element.String()
	operands := make([]string, len(types))
	for index, t := range types {
		operands[index] = fmt.Sprintf("%s %%p%d", t, index)
	}
	maskIndex := len(types) - 2
	if operation == "select" || operation == "merge" {
		maskIndex = 0
	}
	mask := types[maskIndex]
	body := formatPredicatedOperation(operation, result, operands, "@llvm."+rest, mask.String()+" %enabled")
	if body == "" || mask.Kind != llvmir.VectorKind {
		return ""
	}
	// A vector length above the number of lanes is undefined behavior.
	return fmt.Sprintf(`
define internal %[1]s @%[2]s(%[3]s) {
  %%isValid = icmp ule %[4]s, %[5]d
  br i1 %%isValid, label %%valid, label %%invalid
invalid:
  unreachable
valid:
  %%first = insertelement <%[5]d x i32> poison, %[4]s, i32 0
  %%length = shufflevector <%[5]d x i32> %%first, <%[5]d x i32> poison, <%[5]d x i32> zeroinitializer
  %%inRange = icmp ult %[6]s, %%length
  %%enabled = select %[7]s %%inRange, %[8]s, %[7]s zeroinitializer
%[9]s}
`, result, name, strings.Join(operands, ", "), operands[len(operands)-1], mask.Length,
		formatLanes("i32", mask.Length, func(index int) int { return index }), mask, operands[maskIndex], body)
}

// formatPredicatedOperation returns the instructions that compute and return the result, or "" for an unknown operation.
func formatPredicatedOperation(operation, result string, operands []string, unpredicated, enabled string) string {
	var computation string
	switch {
	case operation == "load":
		return fmt.Sprintf("  %%r = call %[1]s @llvm.masked.load%[2]s(%[3]s, i32 1, %[4]s, %[1]s poison)\n  ret %[1]s %%r\n",
			result, strings.TrimPrefix(unpredicated, "@llvm.load"), operands[0], enabled)
	case operation == "store":
		return fmt.Sprintf("  call void @llvm.masked.store%s(%s, %s, i32 1, %s)\n  ret void\n",
			strings.TrimPrefix(unpredicated, "@llvm.store"), operands[0], operands[1], enabled)
	case operation == "merge":
		return fmt.Sprintf("  %%r = select %s, %s, %s\n  ret %s %%r\n", enabled, operands[1], operands[2], result)
	case operation == "select":
		computation, enabled = "select "+strings.Join(operands[:3], ", "), strings.Replace(enabled, "%enabled", "%inRange", 1)
	case slices.Contains(predicatedBinaryOpcodes, operation):
		computation = operation + " " + operands[0] + ", %p1"
	case slices.Contains(predicatedCastOpcodes, operation):
		computation = operation + " " + operands[0] + " to " + result
	case operation == "fneg":
		computation = "fneg " + operands[0]
	case slices.Contains(predicatedIntrinsics, operation):
		computation = "call " + result + " " + unpredicated + "(" + strings.Join(operands[:len(operands)-2], ", ") + ")"
	default:
		return ""
	}
	return fmt.Sprintf("  %%all = %s\n  %%r = select %s, %[3]s %%all, %[3]s poison\n  ret %[3]s %%r\n", computation, enabled, result)
}
