package llvmir

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
)

var attributesWithType = []string{"byval", "byref", "sret", "inalloca", "preallocated", "elementtype", "range"}

func isConvention(word string) bool {
	prefix, _, hasPrefix := strings.Cut(word, "_")
	return strings.HasSuffix(word, "cc") || strings.HasPrefix(word, "cc") ||
		hasPrefix && slices.Contains([]string{"amdgpu", "ptx", "spir", "aarch64", "riscv"}, prefix)
}

// parseAttributes parses attributes until isAtEnd is true or the line ends.
func (p *parser) parseAttributes(isAtEnd func() bool) Attributes {
	var attributes Attributes
	for !p.token.startsLine && !isAtEnd() {
		switch p.token.kind {
		case groupToken:
			attributes = append(attributes, Attribute{Name: "#", Argument: p.advance().text})
		case wordToken, stringToken:
			attributes = append(attributes, p.parseAttribute())
		default:
			return attributes
		}
		if len(attributes) > maxAttributeCount {
			p.fail(fmt.Sprintf("at most %d attributes", maxAttributeCount))
		}
	}
	return attributes
}

func (p *parser) parseAttribute() Attribute {
	attribute := Attribute{Name: p.advance().text}
	collectInteger := func(next token) {
		if integer, ok := parseInteger(next.text); ok && next.kind == wordToken {
			attribute.Integers = append(attribute.Integers, integer)
		}
	}
	switch {
	case p.accept("("):
		start := p.previousEnd
		if slices.Contains(attributesWithType, attribute.Name) {
			attribute.Type = p.parseSizedType()
		}
		p.skipToClosingParenthesis(collectInteger)
		attribute.Argument = p.text[start : p.previousEnd-1]
	case p.accept("="), attribute.Name == "align":
		attribute.Argument = p.token.text
		collectInteger(p.advance())
	case attribute.Name == "cc":
		attribute.Name += p.advance().text
	}
	return attribute
}

// parseInteger parses a decimal literal that is short enough for MaxIntegerBits.
func parseInteger(text string) (*big.Int, bool) {
	if len(text) > MaxIntegerBits/3 {
		return nil, false
	}
	return new(big.Int).SetString(text, 10)
}

func (p *parser) parseAttributeGroup() {
	name := p.expectKind(groupToken, "an attribute group")
	p.expect("=")
	p.expect("{")
	p.groups[name] = p.parseAttributes(func() bool { return false })
	p.expect("}")
}

// expandAttributeGroups replaces the reference to a group, of which opt prints at most one per list.
func (p *parser) expandAttributeGroups() {
	for _, attributes := range p.groupUsers {
		index := slices.IndexFunc(*attributes, func(attribute Attribute) bool { return attribute.Name == "#" })
		if index < 0 {
			continue
		}
		group := p.groups[(*attributes)[index].Argument]
		if len(*attributes) == 1 {
			*attributes = group
		} else {
			*attributes = slices.Replace(*attributes, index, index+1, group...)
		}
	}
}
