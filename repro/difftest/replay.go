package difftest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// memoryRange is the bytes from start to end of the object at an index of [execution.Result.Memory].
type memoryRange struct{ object, start, end int }

// FormatMain returns IR to append to module: a main function that calls the named function on c's
// input, and prints the return value or the bytes that are wrong. The result is false if the
// difference is in neither, or a type has no printf conversion.
func (c *Counterexample) FormatMain(module *llvmir.Module, name string) (string, bool) {
	function := module.FindFunction(name)
	if c.Violation != WrongResult || c.Location != "" && c.memory == nil || function == nil {
		return "", false
	}
	var arguments []string
	for index, parameter := range function.Parameters {
		constant, _ := formatConstant(parameter.Type, c.Input.Arguments[index])
		arguments = append(arguments, parameter.Type.String()+" "+formatABIAttributes(parameter.Attributes)+constant)
	}
	var w mainWriter
	call := strings.TrimSpace(function.Convention + " " + function.Type.Element.String())
	call = fmt.Sprintf("call %s @%s(%s)", call, llvmir.QuoteName(name), strings.Join(arguments, ", "))
	if c.memory != nil {
		w.lines = append(w.lines, call)
		w.printBytes(c.ExpectedResult.Memory[c.memory.object].Global, *c.memory)
	} else if !w.printValue(function.Type.Element, w.addInstruction("%s", call)) {
		return "", false
	}

	var text strings.Builder
	for index, buffer := range c.Input.Buffers {
		fmt.Fprintf(&text, "@buffer%d = global [%d x i8] c\"", index, len(buffer))
		for _, b := range buffer {
			fmt.Fprintf(&text, `\%02X`, b)
		}
		fmt.Fprintf(&text, "\", align %d\n", execution.BufferAlignment)
	}
	format := strings.Join(w.conversions, " ")
	fmt.Fprintf(&text, "@main.format = constant [%d x i8] c\"%s\\0A\\00\"\n", len(format)+2, format)
	if module.FindFunction("printf") == nil {
		text.WriteString("declare i32 @printf(ptr, ...)\n")
	}
	w.lines = append(w.lines, "call i32 (ptr, ...) @printf(ptr @main.format, "+strings.Join(w.arguments, ", ")+")", "ret i32 0")
	fmt.Fprintf(&text, "\ndefine i32 @main() {\n  %s\n}\n", strings.Join(w.lines, "\n  "))
	return text.String(), true
}

func formatABIAttributes(attributes llvmir.Attributes) string {
	text := ""
	for _, attribute := range attributes {
		switch {
		case attribute.Name == "byval" || attribute.Name == "sret":
			text += attribute.Name + "(" + attribute.Argument + ") "
		case attribute.Name == "align" && attributes.Has("byval"):
			text += "align " + attribute.Argument + " "
		case slices.Contains([]string{"signext", "zeroext", "inreg"}, attribute.Name):
			text += attribute.Name + " "
		}
	}
	return text
}

// formatConstant returns the leading lanes of value as an IR constant of type t, and the remaining lanes.
func formatConstant(t *llvmir.Type, value execution.Value) (string, execution.Value) {
	brackets := map[llvmir.TypeKind]string{llvmir.VectorKind: "<>", llvmir.ArrayKind: "[]", llvmir.StructKind: "{}"}[t.Kind]
	if brackets != "" {
		var members []string
		for index := 0; t.Member(index) != nil; index++ {
			var member string
			member, value = formatConstant(t.Member(index), value)
			members = append(members, t.Member(index).String()+" "+member)
		}
		return brackets[:1] + strings.Join(members, ", ") + brackets[1:], value
	}
	switch lane := value[0]; {
	case lane.Buffer != 0:
		return fmt.Sprintf("getelementptr (i8, ptr @buffer%d, i64 %d)", lane.Buffer-1, lane.Low), value[1:]
	case t.Kind == llvmir.FloatKind && lane.State == 0:
		return fmt.Sprintf("bitcast (i%d u0x%X to %s)", t.Bits, lane.Bits(), t), value[1:]
	}
	return execution.FormatValue(t, value[:1]), value[1:]
}

// mainWriter collects the instructions of main, and the conversions and arguments of its printf call.
type mainWriter struct{ lines, conversions, arguments []string }

// addInstruction returns the name of the new instruction's result.
func (w *mainWriter) addInstruction(format string, operands ...any) string {
	name := fmt.Sprintf("%%v%d", len(w.lines))
	w.lines = append(w.lines, name+" = "+fmt.Sprintf(format, operands...))
	return name
}

func (w *mainWriter) addConversion(conversion, argument string) {
	w.conversions, w.arguments = append(w.conversions, conversion), append(w.arguments, argument)
}

func (w *mainWriter) printBytes(global string, span memoryRange) {
	if global == "" {
		global = fmt.Sprint("buffer", span.object)
	}
	for offset := span.start; offset < span.end; offset++ {
		loaded := w.addInstruction("load i8, ptr getelementptr (i8, ptr @%s, i64 %d)", llvmir.QuoteName(global), offset)
		w.addConversion("%02x", "i32 "+w.addInstruction("zext i8 %s to i32", loaded))
	}
}

func (w *mainWriter) printValue(t *llvmir.Type, name string) bool {
	switch {
	case t.Member(0) != nil:
		extraction := "extractvalue %s %s, %d"
		if t.Kind == llvmir.VectorKind {
			extraction = "extractelement %s %s, i32 %d"
		}
		for index := 0; t.Member(index) != nil; index++ {
			if !w.printValue(t.Member(index), w.addInstruction(extraction, t, name, index)) {
				return false
			}
		}
	case t.Bits == 0 || t.Bits > 64:
		return false
	case t.Name == "double":
		w.addConversion("%.17g", "double "+name)
	case t.Kind == llvmir.FloatKind:
		w.addConversion("%.9g", "double "+w.addInstruction("fpext %s %s to double", t, name))
	case t.Bits == 64:
		w.addConversion("%lld", "i64 "+name)
	case t.Bits == 1:
		w.addConversion("%d", "i32 "+w.addInstruction("zext i1 %s to i32", name))
	default:
		w.addConversion("%lld", "i64 "+w.addInstruction("sext %s %s to i64", t, name))
	}
	return true
}
