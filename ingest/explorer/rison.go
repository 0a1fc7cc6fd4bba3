package explorer

import "strings"

const maxRisonDepth = 64

// risonValue is a Rison object, array or scalar. A scalar is stored as unparsed text.
type risonValue struct {
	text   string
	fields map[string]risonValue
	items  []risonValue
}

// parseRison reads an object written without its outer parentheses, and ignores
// what follows it, which in a report is the rest of a sentence.
func parseRison(s string) (risonValue, error) {
	p := risonParser{rest: s}
	root := p.parseObject(0)
	if p.failed {
		return risonValue{}, errCorrupt
	}
	return root, nil
}

type risonParser struct {
	rest   string
	failed bool
}

func (p *risonParser) consume(prefix string) (consumed bool) {
	p.rest, consumed = strings.CutPrefix(p.rest, prefix)
	return consumed
}

func (p *risonParser) expect(prefix string) {
	if !p.consume(prefix) {
		p.rest, p.failed = "", true
	}
}

func (p *risonParser) parseValue(depth int) (v risonValue) {
	switch {
	case depth > maxRisonDepth:
		p.rest, p.failed = "", true
	case p.consume("!("):
		for more := !strings.HasPrefix(p.rest, ")"); more; more = p.consume(",") {
			v.items = append(v.items, p.parseValue(depth+1))
		}
		p.expect(")")
	case p.consume("("):
		v = p.parseObject(depth + 1)
		p.expect(")")
	default:
		v.text = p.parseScalar()
	}
	return v
}

func (p *risonParser) parseObject(depth int) risonValue {
	v := risonValue{fields: map[string]risonValue{}}
	for more := true; more && p.rest != "" && p.rest[0] != ')'; more = p.consume(",") {
		key := p.parseScalar()
		p.expect(":")
		v.fields[key] = p.parseValue(depth)
	}
	return v
}

func (p *risonParser) parseScalar() string {
	if !p.consume("'") {
		end := strings.IndexAny(p.rest, ":,()")
		if end < 0 {
			end = len(p.rest)
		}
		word := p.rest[:end]
		p.rest = p.rest[end:]
		return word
	}
	var s strings.Builder
	for p.rest != "" && p.rest[0] != '\'' {
		if p.consume("!") && p.rest == "" { // "!" escapes "!" and "'"
			break
		}
		s.WriteByte(p.rest[0])
		p.rest = p.rest[1:]
	}
	p.expect("'")
	return s.String()
}
