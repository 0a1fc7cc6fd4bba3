package execution

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/softfloat"
)

// FormatValue returns value, of type t, as text for a person. Integers are signed decimals, as in IR.
func FormatValue(t *llvmir.Type, value Value) string {
	text, _ := formatPrefix(t, value)
	return text
}

// formatPrefix formats the leading lanes of value, and returns the remaining lanes.
func formatPrefix(t *llvmir.Type, value Value) (string, Value) {
	brackets := map[llvmir.TypeKind]string{llvmir.VectorKind: "<>", llvmir.ArrayKind: "[]", llvmir.StructKind: "{}"}[t.Kind]
	if len(value) == 0 {
		return "void", nil
	}
	if brackets == "" {
		return formatLane(t, value[0]), value[1:]
	}
	var members []string
	for index := 0; t.Member(index) != nil; index++ {
		var member string
		member, value = formatPrefix(t.Member(index), value)
		members = append(members, member)
	}
	return brackets[:1] + strings.Join(members, ", ") + brackets[1:], value
}

func formatLane(t *llvmir.Type, lane Lane) string {
	bits := lane.Bits()
	switch {
	case lane.State&Poison != 0:
		return "poison"
	case lane.State&Undef != 0:
		return "undef"
	case t.Kind == llvmir.FloatKind:
		return formatFloat(t, bits)
	case t.Kind == llvmir.PointerKind && lane.Buffer != 0:
		return fmt.Sprintf("&buffer%d[%d]", lane.Buffer-1, int64(lane.Low))
	case t.Kind == llvmir.PointerKind && lane.Low == 0:
		return "null"
	case t.Kind == llvmir.PointerKind:
		return fmt.Sprintf("%#x", lane.Low)
	case t.Bits == 1:
		return strconv.FormatBool(lane.Low != 0)
	case bits.Bit(t.Bits-1) == 1:
		return new(big.Int).Sub(bits, new(big.Int).Lsh(big.NewInt(1), uint(t.Bits))).String()
	}
	return bits.String()
}

func formatFloat(t *llvmir.Type, bits *big.Int) string {
	format, ok := softfloat.FindFormat(t.Name)
	if !ok {
		return fmt.Sprintf("%#x", bits)
	}
	number := format.Decode(bits)
	switch {
	case number == nil && bits.Cmp(format.EncodeNaN(false)) == 0:
		return "NaN"
	case number == nil:
		return fmt.Sprintf("NaN(%#x)", bits)
	case number.IsInf():
		return strings.ToLower(number.String())
	}
	var text string
	if t.Bits <= 64 {
		double, _ := number.Float64()
		text = strconv.FormatFloat(double, 'g', -1, max(t.Bits, 32))
	} else if exponent := number.MantExp(nil); exponent < -200 || exponent > 200 {
		text = number.Text('x', -1) // Decimal conversion takes time quadratic in the exponent.
	} else {
		text = number.Text('g', -1)
	}
	if !strings.ContainsAny(text, ".ep") {
		text += ".0"
	}
	return text
}

// Format returns the instructions that lead to d, each with its operands and its rule as comments. It returns "" for nil.
func (d *Diagnostic) Format() string {
	if d == nil {
		return ""
	}
	instruction, _, _ := strings.Cut(d.Instruction, "\n")
	if instruction == "" {
		return d.Rule
	}
	lines := []string{d.Cause.Format(), instruction}
	if len(d.Operands) > 0 {
		lines = append(lines, "  ; operands: "+strings.Join(d.Operands, ", "))
	}
	lines = append(lines, "  ; "+d.Rule)
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
