package llvmir

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

var (
	keywordValues = map[string]ValueKind{"null": ZeroValue, "zeroinitializer": ZeroValue, "undef": UndefValue, "poison": PoisonValue}
	// otherValueKeywords start a value, and so end a list of attributes.
	otherValueKeywords = []string{
		"true", "false", "c", "splat", "none", "asm", "blockaddress", "dso_local_equivalent", "no_cfi", "ptrauth",
		"getelementptr", "icmp", "fcmp",
	}
)

func (p *parser) isAtValue() bool {
	if p.token.kind != wordToken {
		return p.token.kind != stringToken
	}
	word := p.token.text
	_, isKeyword := keywordValues[word]
	return isKeyword || strings.ContainsAny(word[:1], "+-0123456789") || strings.HasPrefix(word, "f0x") ||
		slices.Contains(otherValueKeywords, word) || opcodeForms[word] != unknownForm
}

func (p *parser) parseTypedValue() *Value { return p.parseValue(p.parseSizedType()) }

func (p *parser) parseValue(t *Type) *Value {
	p.enterNesting()
	defer func() { p.depth-- }()
	value := &Value{Type: t}
	keywordKind, isKeyword := keywordValues[p.token.text]
	switch {
	case t.Kind == OpaqueKind && t.Name == "metadata":
		value.Kind = MetadataValue
		p.parseMetadata()
	case p.token.kind == localToken:
		value.Kind, value.Name = LocalValue, p.advance().text
	case p.token.kind == globalToken:
		value.Kind, value.Name = GlobalValue, p.advance().text
	case p.token.kind == punctuationToken:
		value.Kind, value.Elements = AggregateValue, p.parseAggregate()
	case isKeyword:
		value.Kind = keywordKind
		p.advance()
	case p.accept("c"):
		value.Kind, value.Name = StringValue, p.expectKind(stringToken, "a string")
	case p.accept("splat"):
		p.expect("(")
		value.Kind, value.Elements = SplatValue, []*Value{p.parseTypedValue()}
		p.expect(")")
	case opcodeForms[p.token.text] != unknownForm:
		value.Kind, value.Expression = ExpressionValue, p.parseExpression(t)
	default:
		value.Kind, value.Bits = NumberValue, parseNumber(t, p.token.text)
		if value.Bits == nil {
			p.fail("a constant of type " + t.String())
		}
		p.advance()
	}
	return value
}

func (p *parser) parseAggregate() []*Value {
	var elements []*Value
	parseElement := func() { elements = append(elements, p.parseTypedValue()) }
	switch {
	case p.accept("["):
		p.parseList("]", parseElement)
	case p.accept("{"):
		p.parseList("}", parseElement)
	case p.token.is("<") && p.peek().is("{"):
		p.advance()
		elements = p.parseAggregate()
		p.expect(">")
	default:
		p.expect("<")
		p.parseList(">", parseElement)
	}
	return elements
}

func (p *parser) parseExpression(t *Type) *Instruction {
	start := p.token.span.Start
	expression := &Instruction{Opcode: p.advance().text, Type: t, Flags: p.parseFlags()}
	if opcodeForms[expression.Opcode] == compareForm {
		expression.Predicate = p.expectKind(wordToken, "a predicate")
	}
	p.expect("(")
	if expression.Opcode == "getelementptr" {
		expression.ElementType = p.parseSizedType()
		p.expect(",")
	}
	p.parseList(")", func() {
		expression.Operands = append(expression.Operands, p.parseTypedValue())
		if p.accept("to") {
			p.parseType()
		}
	})
	expression.Text = p.text[start:p.previousEnd]
	return expression
}

// parseNumber returns the bit pattern of a literal of type t, or nil if the literal is invalid.
func parseNumber(t *Type, literal string) *big.Int {
	switch {
	case t.Kind == FloatKind:
		return parseFloat(t, literal)
	case t.Kind != IntegerKind:
		return nil
	case literal == "true":
		return big.NewInt(1)
	case literal == "false":
		return new(big.Int)
	}
	integer, ok := parseInteger(literal)
	if !ok {
		return nil
	}
	return integer.Mod(integer, new(big.Int).Lsh(big.NewInt(1), uint(t.Bits)))
}

var hexadecimalPrefixes = map[string]string{"half": "0xH", "bfloat": "0xR", "x86_fp80": "0xK", "fp128": "0xL", "ppc_fp128": "0xM"}

func parseFloat(t *Type, literal string) *big.Int {
	if prefix, ok := hexadecimalPrefixes[t.Name]; ok {
		digits, hasPrefix := strings.CutPrefix(literal, prefix)
		if !hasPrefix || len(digits) != t.Bits/4 || strings.ContainsAny(digits, "+-") {
			return nil
		}
		if t.Bits == 128 { // The low 64 bits are printed first.
			digits = digits[16:] + digits[:16]
		}
		pattern, _ := new(big.Int).SetString(digits, 16)
		return pattern
	}
	// Both float and double literals are spelled as doubles.
	var pattern uint64
	var err error
	if digits, isHexadecimal := strings.CutPrefix(literal, "0x"); isHexadecimal {
		pattern, err = strconv.ParseUint(digits, 16, 64)
	} else {
		var number float64
		number, err = strconv.ParseFloat(literal, t.Bits)
		pattern = math.Float64bits(number)
	}
	if err != nil {
		return nil
	}
	if t.Bits == 32 {
		pattern = narrowDouble(pattern)
	}
	return new(big.Int).SetUint64(pattern)
}

// narrowDouble converts a double's bit pattern to a float's. Unlike a conversion in hardware, it keeps a NaN signaling.
func narrowDouble(pattern uint64) uint64 {
	if number := math.Float64frombits(pattern); !math.IsNaN(number) {
		return uint64(math.Float32bits(float32(number)))
	}
	return pattern>>63<<31 | 0xff<<23 | pattern>>29&(1<<23-1)
}
