package irlisting

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// Alive2 prints functions in its own notation. This file translates the forms that have an exact
// equivalent in IR. Any other form is left unchanged, so that opt rejects the result.

const alive2Type = `(?:<\d+ x \w+>|i\d+|half|bfloat|float|double|fp128|ptr)`

var (
	// An operand repeats the attributes of the parameter that it names.
	attributesPattern = lazyregexp.New(`(?:\b(?:noundef|nonnull|nocapture|noread|nowrite|noalias|signext|zeroext|returned)\b ` +
		`|\b(?:nofpclass|align|dereferenceable(?:_or_null)?|range|captures)\([^()]*\) )+%`)
	alive2HeaderPattern = lazyregexp.New(`^(define .*\))((?: (?:nofree|willreturn|nothrow|memory\([^()]*\)))*) \{$`)
	alive2LabelPattern  = lazyregexp.New(`^%?(\S+):$`)
	instructionPattern  = lazyregexp.New(`^\s*(%\S+ = )?(\S+) ` +
		`((?:(?:nsw|nuw|nusw|inbounds|exact|disjoint|nneg|samesign|nnan|ninf|nsz|arcp|contract|reassoc|afn|fast) )*)(.*)$`)
	typedOperandPattern = lazyregexp.New(`^((?:\w+ )?)(` + alive2Type + `) (.*)$`)
	numberedNamePattern = lazyregexp.New(`%#?(\d[\w.]*)`)
	rangeNamePattern    = lazyregexp.New(`%#range_(\d+)_%#?`)
	vectorTypePattern   = lazyregexp.New(`^<(\d+) x (\w+)>$`)
)

// alive2Intrinsics maps the instructions whose result has the type of their first operand to intrinsics.
var alive2Intrinsics = map[string]string{
	"sadd_sat": "sadd.sat", "uadd_sat": "uadd.sat", "ssub_sat": "ssub.sat", "usub_sat": "usub.sat", "sshl_sat": "sshl.sat",
	"ushl_sat": "ushl.sat", "fmin": "minnum", "fmax": "maxnum", "fminimum": "minimum", "fmaximum": "maximum",
}

var sameNameIntrinsics = strings.Fields(`smin smax umin umax abs ctlz cttz ctpop bswap bitreverse fshl fshr
	fabs copysign sqrt fma fmuladd floor ceil round roundeven rint nearbyint canonicalize`)

// TranslateAlive2 returns the IR for functions in Alive2's notation.
func TranslateAlive2(text string) string {
	var translated strings.Builder
	for line := range strings.Lines(text) {
		// offsetonly marks a comparison of pointers that Alive2 knows to be into the same object.
		line = strings.TrimSuffix(strings.TrimRight(line, "\n"), ", offsetonly")
		if label := alive2LabelPattern().FindStringSubmatch(line); label != nil {
			translated.WriteString(renameNumbered("%" + label[1])[1:] + ":\n")
			continue
		}
		line = renameNumbered(rangeNamePattern().ReplaceAllString(line, "%range.$1."))
		if strings.HasPrefix(line, "define ") {
			line = alive2HeaderPattern().ReplaceAllString(line, "$1 {")
			line = strings.NewReplacer("noread nowrite", "readnone", "noread", "writeonly", "nowrite", "readonly").Replace(line)
		} else if parts := instructionPattern().FindStringSubmatch(attributesPattern().ReplaceAllString(line, "%")); parts != nil {
			line = "  " + translateInstruction(parts[1], parts[2], parts[3], splitOperands(parts[4]))
		}
		translated.WriteString(line + "\n")
	}
	return translated.String()
}

// renameNumbered replaces %#3 and %3, which IR requires to be consecutive.
func renameNumbered(line string) string { return numberedNamePattern().ReplaceAllString(line, "%v.$1") }

// splitOperands splits text at the commas outside all brackets.
func splitOperands(text string) []string {
	var operands []string
	depth, start := 0, 0
	for index, b := range []byte(text) {
		switch {
		case strings.IndexByte("{[(<", b) >= 0:
			depth++
		case strings.IndexByte("}])>", b) >= 0:
			depth--
		case b == ',' && depth == 0:
			operands, start = append(operands, strings.TrimSpace(text[start:index])), index+1
		}
	}
	return append(operands, strings.TrimSpace(text[start:]))
}

// alive2Operand is an operand with its type, which it may inherit from the previous operand.
type alive2Operand struct {
	// prefix is a predicate such as "slt ".
	prefix, typeName, value string
	isTyped                 bool
}

func (o alive2Operand) formatTyped() string { return o.typeName + " " + o.value }

func parseOperands(texts []string) []alive2Operand {
	var operands []alive2Operand
	typeName := ""
	for _, text := range texts {
		operand := alive2Operand{value: text}
		if parts := typedOperandPattern().FindStringSubmatch(text); parts != nil {
			operand, typeName = alive2Operand{prefix: parts[1], value: parts[3], isTyped: true}, parts[2]
		}
		value, destination, isCast := strings.Cut(operand.value, " to ")
		operand.typeName, operand.value = typeName, translateConstant(typeName, value)
		if isCast {
			operand.value += " to " + destination
		}
		operands = append(operands, operand)
	}
	return operands
}

func translateConstant(typeName, value string) string {
	vector := vectorTypePattern().FindStringSubmatch(typeName)
	digits, isHexadecimal := strings.CutPrefix(value, "0x")
	switch {
	case strings.HasPrefix(value, "[ ") && strings.Contains(value, ","): // An incoming value of a phi.
		parts := splitOperands(strings.Trim(value, "[]"))
		return "[ " + translateConstant(typeName, parts[0]) + ", " + parts[len(parts)-1] + " ]"
	case vector != nil && strings.HasPrefix(value, "{"):
		elements := splitOperands(strings.Trim(value, "{}"))
		for index, element := range elements {
			elements[index] = vector[2] + " " + translateConstant(vector[2], element)
		}
		return "<" + strings.Join(elements, ", ") + ">"
	case isHexadecimal && typeName == "half":
		return "0xH" + digits
	case isHexadecimal && typeName == "bfloat":
		return "0xR" + digits
	case isHexadecimal && typeName == "float" && len(digits) == 8:
		bits, _ := strconv.ParseUint(digits, 16, 32)
		if number := float64(math.Float32frombits(uint32(bits))); !math.IsNaN(number) {
			return fmt.Sprintf("0x%016X", math.Float64bits(number))
		}
		return fmt.Sprintf("0x%016X", bits>>31<<63|0x7ff<<52|bits&(1<<23-1)<<29)
	}
	return value
}

func mangleType(typeName string) string {
	if vector := vectorTypePattern().FindStringSubmatch(typeName); vector != nil {
		return "v" + vector[1] + mangleType(vector[2])
	}
	return strings.NewReplacer("half", "f16", "bfloat", "bf16", "float", "f32", "double", "f64", "fp128", "f128").Replace(typeName)
}

func formatCall(flags, resultType, name string, operands []alive2Operand) string {
	var arguments []string
	for _, operand := range operands {
		arguments = append(arguments, operand.formatTyped())
	}
	return fmt.Sprintf("call %s%s @llvm.%s.%s(%s)",
		flags, resultType, name, mangleType(operands[0].typeName), strings.Join(arguments, ", "))
}

func translateInstruction(result, opcode, flags string, texts []string) string {
	operands := parseOperands(texts)
	first, last := operands[0], &operands[len(operands)-1]
	vector := vectorTypePattern().FindStringSubmatch(first.typeName)
	switch {
	case alive2Intrinsics[opcode] != "":
		return result + formatCall(flags, first.typeName, alive2Intrinsics[opcode], operands)
	case slices.Contains(sameNameIntrinsics, opcode):
		if opcode == "abs" || opcode == "ctlz" || opcode == "cttz" {
			last.typeName = "i1"
		}
		return result + formatCall(flags, first.typeName, opcode, operands)
	case strings.HasPrefix(opcode, "reduce_") && vector != nil:
		return result + formatCall(flags, vector[2], "vector."+strings.Replace(opcode, "_", ".", 1), operands)
	case opcode == "is.fpclass" && vector == nil:
		return result + formatCall(flags, "i1", opcode, operands)
	case opcode == "assume" && first.value == "0":
		return "unreachable"
	case opcode == "assume":
		return "call void @llvm.assume(" + first.formatTyped() + ")"
	case opcode == "assume_welldefined":
		return fmt.Sprintf("call %s @llvm.expect.%s(%[1]s noundef %[3]s, %[1]s zeroinitializer)",
			first.typeName, mangleType(first.typeName), first.value)
	case opcode == "!range" && len(operands) == 3 && vector == nil:
		return result + fmt.Sprintf("call range(%s %s, %s) %[1]s @llvm.expect.%[1]s(%[4]s, %[1]s 0)",
			first.typeName, operands[1].value, last.value, first.formatTyped())
	case opcode == "gep" && vector == nil:
		return translateAddress(result, flags, texts)
	case opcode == "shufflevector" && len(operands) > 2 && !operands[2].isTyped:
		mask := strings.ReplaceAll("i32 "+strings.Join(texts[2:], ", i32 "), "4294967295", "poison")
		return fmt.Sprintf("%sshufflevector %s, %s, <%d x i32> <%s>",
			result, first.formatTyped(), operands[1].formatTyped(), len(texts)-2, mask)
	case opcode == "alloca" && first.isTyped && len(operands) == 2:
		return result + "alloca i8, " + strings.Join(texts, ", ")
	}
	for index, operand := range operands {
		texts[index] = operand.value
		if operand.isTyped {
			texts[index] = operand.prefix + operand.formatTyped()
		}
	}
	return result + strings.NewReplacer("int2ptr", "inttoptr").Replace(opcode) + " " + flags + strings.Join(texts, ", ")
}

// translateAddress translates `gep ptr %p, 4 x i64 %i`, whose index is scaled by a byte count.
// With several indices the flags also constrain their sum, so that form is not translated.
func translateAddress(result, flags string, operands []string) string {
	stride, index, ok := strings.Cut(operands[len(operands)-1], " x ")
	if !ok || len(operands) != 2 {
		return result + "gep " + flags + strings.Join(operands, ", ")
	}
	return fmt.Sprintf("%sgetelementptr %s[%s x i8], %s, %s", result, flags, stride, operands[0], index)
}
