package testdriver

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

// builder accumulates the text of an IR module. It spells pointers with a pointee type, which
// every release parses without a flag.
type builder struct {
	text       strings.Builder
	valueCount int
	// isZeroExtending is set if no person reads the words, so that they need not look like IR's integers.
	isZeroExtending bool
}

func (b *builder) writeLine(format string, arguments ...any) {
	fmt.Fprintf(&b.text, format+"\n", arguments...)
}

// emit writes an instruction whose result is not used.
func (b *builder) emit(format string, arguments ...any) { b.writeLine("  "+format, arguments...) }

// assign writes an instruction, and returns the name of its result.
func (b *builder) assign(format string, arguments ...any) string {
	b.valueCount++
	name := fmt.Sprintf("%%v%d", b.valueCount)
	b.emit("%s = %s", name, fmt.Sprintf(format, arguments...))
	return name
}

// convert casts value with opcode, unless the two types are the same.
func (b *builder) convert(opcode, sourceType, value, resultType string) string {
	if sourceType == resultType {
		return value
	}
	return b.assign("%s %s %s to %s", opcode, sourceType, value, resultType)
}

// spellType returns t without named structs and pointee types.
func spellType(t *llvmir.Type) string {
	switch t.Kind {
	case llvmir.PointerKind:
		return spellPointer("i8", t.AddressSpace)
	case llvmir.VectorKind:
		return fmt.Sprintf("<%d x %s>", t.Length, spellType(t.Element))
	case llvmir.ArrayKind:
		return fmt.Sprintf("[%d x %s]", t.Length, spellType(t.Element))
	case llvmir.StructKind:
		fields := make([]string, len(t.Fields))
		for index, field := range t.Fields {
			fields[index] = spellType(field)
		}
		if t.Packed {
			return "<{" + strings.Join(fields, ", ") + "}>"
		}
		return "{" + strings.Join(fields, ", ") + "}"
	default:
		return t.String()
	}
}

func spellPointer(pointee string, addressSpace int) string {
	if addressSpace != 0 {
		return fmt.Sprintf("%s addrspace(%d)*", pointee, addressSpace)
	}
	return pointee + "*"
}

func spellInteger(bits int) string { return fmt.Sprintf("i%d", bits) }

// buildValue returns a value of type t, which it assembles from the words that loadWord returns.
func (b *builder) buildValue(t *llvmir.Type, loadWord func() string) string {
	switch t.Kind {
	case llvmir.PointerKind:
		return b.convert("inttoptr", "i64", loadWord(), spellType(t))
	case llvmir.IntegerKind, llvmir.FloatKind:
		wide := spellInteger(64 * countLaneWords(t))
		bits := b.convert("zext", "i64", loadWord(), wide)
		for position := 1; position < countLaneWords(t); position++ {
			shifted := b.assign("shl %s %s, %d", wide, b.convert("zext", "i64", loadWord(), wide), 64*position)
			bits = b.assign("or %s %s, %s", wide, bits, shifted)
		}
		return b.convert("bitcast", spellInteger(t.Bits), b.convert("trunc", wide, bits, spellInteger(t.Bits)), spellType(t))
	default:
	}
	value := "zeroinitializer"
	for index := 0; t.Member(index) != nil; index++ {
		member := spellType(t.Member(index)) + " " + b.buildValue(t.Member(index), loadWord)
		if t.Kind == llvmir.VectorKind {
			value = b.assign("insertelement %s %s, %s, i32 %d", spellType(t), value, member, index)
		} else {
			value = b.assign("insertvalue %s %s, %s, %d", spellType(t), value, member, index)
		}
	}
	return value
}

// splitValue returns the words of value, which has type t. By default integers are sign-extended, as IR prints them.
func (b *builder) splitValue(t *llvmir.Type, value string) []string {
	var words []string
	switch t.Kind {
	case llvmir.PointerKind:
		return []string{b.convert("ptrtoint", spellType(t), value, "i64")}
	case llvmir.IntegerKind, llvmir.FloatKind:
		extension, wide := "zext", spellInteger(64*countLaneWords(t))
		if t.Kind == llvmir.IntegerKind && t.Bits > 1 && !b.isZeroExtending {
			extension = "sext"
		}
		bits := b.convert(extension, spellInteger(t.Bits), b.convert("bitcast", spellType(t), value, spellInteger(t.Bits)), wide)
		words = append(words, b.convert("trunc", wide, bits, "i64"))
		for position := 1; position < countLaneWords(t); position++ {
			words = append(words, b.convert("trunc", wide, b.assign("lshr %s %s, %d", wide, bits, 64*position), "i64"))
		}
		return words
	default:
	}
	for index := 0; t.Member(index) != nil; index++ {
		format := "extractvalue %s %s, %d"
		if t.Kind == llvmir.VectorKind {
			format = "extractelement %s %s, i32 %d"
		}
		words = append(words, b.splitValue(t.Member(index), b.assign(format, spellType(t), value, index))...)
	}
	return words
}

// quoteBytes returns data as the contents of an IR string.
func quoteBytes(data []byte) string {
	const digits = "0123456789ABCDEF"
	quoted := make([]byte, 0, 3*len(data))
	for _, character := range data {
		if character >= ' ' && character <= '~' && character != '"' && character != '\\' && character != '`' {
			quoted = append(quoted, character)
		} else {
			quoted = append(quoted, '\\', digits[character>>4], digits[character&15])
		}
	}
	return string(quoted)
}

// spellBytes returns the type and the value of a constant that holds data. It abbreviates a long leading run of zeros.
func spellBytes(data []byte) (constantType, value string) {
	const minZeroCount = 32
	start, end := len(data)-len(bytes.TrimLeft(data, "\x00")), len(data)
	if start < minZeroCount {
		return fmt.Sprintf("[%d x i8]", end), `c"` + quoteBytes(data) + `"`
	}
	zeros, rest := fmt.Sprintf("[%d x i8]", start), fmt.Sprintf("[%d x i8]", end-start)
	return "<{" + zeros + ", " + rest + "}>", fmt.Sprintf(`<{%s zeroinitializer, %s c"%s"}>`, zeros, rest, quoteBytes(data[start:]))
}
