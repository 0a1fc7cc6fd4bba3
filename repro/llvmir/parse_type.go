package llvmir

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var opaqueTypeNames = []string{"label", "metadata", "token", "x86_mmx", "x86_amx", "opaque"}

func parseIntegerWidth(word string) (int, bool) {
	digits, hasPrefix := strings.CutPrefix(word, "i")
	if !hasPrefix {
		return 0, false
	}
	width, err := strconv.ParseUint(digits, 10, 31)
	return int(width), err == nil
}

func (p *parser) isAtType() bool {
	if p.token.kind != wordToken {
		return p.token.kind == localToken || p.token.kind == punctuationToken
	}
	word := p.token.text
	_, isInteger := parseIntegerWidth(word)
	return isInteger || word == "void" || word == "ptr" || word == "target" || floatWidths[word] != 0 ||
		slices.Contains(opaqueTypeNames, word)
}

func (p *parser) findNamedType(name string) *Type {
	if p.namedTypes[name] == nil {
		p.namedTypes[name] = &Type{Kind: OpaqueKind, Name: "%" + QuoteName(name)}
	}
	return p.namedTypes[name]
}

func (p *parser) parseTypeDefinition() {
	// A later definition could make a type recursive after parseSizedType has checked it.
	if len(p.module.Globals)+len(p.module.Functions)+len(p.nodes)+len(p.groups) > 0 {
		p.fail("type definitions before all other entities")
	}
	named := p.findNamedType(p.advance().text)
	p.expect("=")
	p.expect("type")
	// A struct with an unsupported field stays opaque.
	p.try(func() {
		if body := p.parseType(); body.Kind == StructKind {
			named.Kind, named.Fields, named.Packed = StructKind, body.Fields, body.Packed
		}
	})
}

// typeShape measures a type with its identified structs expanded.
type typeShape struct{ nodeCount, depth int }

// parseSizedType parses a type and rejects it if it is recursive, or too large to traverse.
func (p *parser) parseSizedType() *Type {
	parsed := p.parseType()
	p.measureType(parsed)
	return parsed
}

func (p *parser) measureType(t *Type) typeShape {
	if t.Kind == PointerKind || t.Element == nil && len(t.Fields) == 0 {
		return typeShape{nodeCount: 1}
	}
	shape, isMeasured := p.typeShapes[t]
	if !isMeasured {
		p.enterNesting()
		p.typeShapes[t] = typeShape{depth: maxNestingDepth + 1} // Seen again only if t contains itself.
		shape.nodeCount = 1
		for _, member := range append(slices.Clip(t.Fields), t.Element) {
			if member != nil {
				memberShape := p.measureType(member)
				shape = typeShape{shape.nodeCount + memberShape.nodeCount, max(shape.depth, memberShape.depth+1)}
			}
		}
		p.typeShapes[t] = shape
		p.depth--
	}
	if shape.nodeCount > maxTypeNodes || shape.depth > maxNestingDepth {
		panic(syntaxError(fmt.Sprintf("type exceeds %d members or %d levels", maxTypeNodes, maxNestingDepth)))
	}
	return shape
}

func (p *parser) parseType() *Type {
	depth := p.depth
	p.enterNesting()
	parsed := p.parseBaseType()
	for {
		switch {
		case p.token.is("*"), p.token.is("addrspace"):
			parsed = &Type{Kind: PointerKind, Element: parsed, AddressSpace: p.parseAddressSpace()}
			p.expect("*")
		case p.accept("("):
			function := &Type{Kind: FunctionKind, Element: parsed}
			p.parseFields(function, ")")
			parsed = function
		default:
			p.depth = depth
			return parsed
		}
		p.enterNesting()
	}
}

func (p *parser) parseAddressSpace() int {
	if !p.accept("addrspace") {
		return 0
	}
	p.expect("(")
	addressSpace := p.parseCount()
	p.expect(")")
	return addressSpace
}

func (p *parser) parseFields(t *Type, closing string) {
	p.parseList(closing, func() {
		if p.accept("...") {
			t.Variadic = true
		} else {
			t.Fields = append(t.Fields, p.parseType())
		}
	})
}

func (p *parser) parseBaseType() *Type {
	start := p.token.span.Start
	switch {
	case p.token.kind == localToken:
		return p.findNamedType(p.advance().text)
	case p.accept("void"):
		return &Type{Kind: VoidKind}
	case p.accept("ptr"):
		return &Type{Kind: PointerKind, AddressSpace: p.parseAddressSpace()}
	case p.accept("{"):
		parsed := &Type{Kind: StructKind}
		p.parseFields(parsed, "}")
		return parsed
	case p.accept("["):
		return p.parseSequenceType(ArrayKind, "]")
	case p.accept("<"):
		return p.parseAngleBracketType(start)
	case p.accept("target"):
		p.skipParentheses(func(token) {})
		return &Type{Kind: OpaqueKind, Name: p.text[start:p.previousEnd]}
	case floatWidths[p.token.text] != 0:
		name := p.advance().text
		return &Type{Kind: FloatKind, Name: name, Bits: floatWidths[name]}
	case slices.Contains(opaqueTypeNames, p.token.text):
		return &Type{Kind: OpaqueKind, Name: p.advance().text}
	}
	width, ok := parseIntegerWidth(p.token.text)
	if !ok || width == 0 || width > MaxIntegerBits {
		p.fail(fmt.Sprintf("a type of at most %d bits", MaxIntegerBits))
	}
	p.advance()
	return NewIntegerType(width)
}

// parseAngleBracketType parses a packed struct or a vector, whose "<" is at the offset start.
func (p *parser) parseAngleBracketType(start int) *Type {
	switch {
	case p.accept("{"):
		parsed := &Type{Kind: StructKind, Packed: true}
		p.parseFields(parsed, "}")
		p.expect(">")
		return parsed
	case p.accept("vscale"):
		p.expect("x")
		p.parseSequenceType(VectorKind, ">")
		return &Type{Kind: OpaqueKind, Name: p.text[start:p.previousEnd]}
	}
	return p.parseSequenceType(VectorKind, ">")
}

func (p *parser) parseSequenceType(kind TypeKind, closing string) *Type {
	parsed := &Type{Kind: kind, Length: p.parseCount()}
	p.expect("x")
	parsed.Element = p.parseType()
	p.expect(closing)
	return parsed
}
