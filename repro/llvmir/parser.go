package llvmir

import (
	"errors"
	"fmt"
	"strconv"
)

// The parser's limits.
const (
	// MaxTextSize is the size in bytes of the largest module that [Parse] accepts.
	MaxTextSize = 4 << 20
	// MaxIntegerBits is the width of the widest supported integer type.
	MaxIntegerBits = 4096

	maxNestingDepth   = 64
	maxTypeNodes      = 1 << 12
	maxAttributeCount = 256
)

// ErrTooLarge is returned for a module that exceeds MaxTextSize.
var ErrTooLarge = errors.New("IR module is too large")

// syntaxError unwinds the parser to the nearest call of try.
type syntaxError string

type parser struct {
	text        string
	token       token
	previousEnd int
	depth       int

	module     *Module
	namedTypes map[string]*Type
	typeShapes map[*Type]typeShape
	groups     map[string]Attributes
	nodes      map[string]*Metadata
	// groupUsers are the attribute lists that may refer to groups, which are defined after their uses.
	groupUsers []*Attributes
}

// Parse parses a module that opt printed.
func Parse(text string) (*Module, error) {
	if len(text) > MaxTextSize {
		return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, len(text), MaxTextSize)
	}
	p := &parser{
		text: text, token: scanToken(text, 0), module: &Module{Text: text, functionsByName: map[string]*Function{}},
		namedTypes: map[string]*Type{}, typeShapes: map[*Type]typeShape{}, groups: map[string]Attributes{}, nodes: map[string]*Metadata{},
	}
	if reason := p.try(p.parseModule); reason != "" {
		return nil, fmt.Errorf("parsing IR at offset %d: %s", p.token.span.Start, reason)
	}
	return p.module, nil
}

// try runs parse, and returns the message of its syntax error or "".
func (p *parser) try(parse func()) (reason string) {
	depth := p.depth
	defer func() {
		recovered := recover()
		if message, ok := recovered.(syntaxError); ok {
			reason, p.depth = string(message), depth
		} else if recovered != nil {
			panic(recovered)
		}
	}()
	parse()
	return ""
}

func (p *parser) fail(expected string) {
	panic(syntaxError(fmt.Sprintf("expected %s, found %.40q", expected, p.token.text)))
}

// enterNesting counts one level of recursion. The caller decrements depth when it returns.
func (p *parser) enterNesting() {
	p.depth++
	if p.depth > maxNestingDepth {
		panic(syntaxError(fmt.Sprintf("nesting exceeds %d levels", maxNestingDepth)))
	}
}

func (p *parser) advance() token {
	current := p.token
	p.previousEnd, p.token = current.span.End, scanToken(p.text, current.span.End)
	return current
}

func (p *parser) peek() token { return scanToken(p.text, p.token.span.End) }

func (t token) is(text string) bool {
	return t.text == text && (t.kind == wordToken || t.kind == punctuationToken)
}

func (p *parser) accept(text string) bool {
	if !p.token.is(text) {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.fail(strconv.Quote(text))
	}
}

func (p *parser) expectKind(kind tokenKind, description string) string {
	if p.token.kind != kind {
		p.fail(description)
	}
	return p.advance().text
}

func (p *parser) parseCount() int {
	count, err := strconv.ParseUint(p.token.text, 10, 56)
	if err != nil || p.token.kind != wordToken {
		p.fail("a count")
	}
	p.advance()
	return int(count)
}

// parseList parses comma-separated items up to and including the closing token.
func (p *parser) parseList(closing string, parseItem func()) {
	for first := true; !p.accept(closing); first = false {
		if !first {
			p.expect(",")
		}
		parseItem()
	}
}

// skipLine skips the rest of the current line, and at least one token if none was consumed since the offset start.
func (p *parser) skipLine(start int) {
	for p.token.kind != endToken && (!p.token.startsLine || p.token.span.Start == start) {
		p.advance()
	}
}

// skipParentheses skips a parenthesized token sequence, calling visit for each token in it.
func (p *parser) skipParentheses(visit func(token)) {
	p.expect("(")
	p.skipToClosingParenthesis(visit)
}

func (p *parser) skipToClosingParenthesis(visit func(token)) {
	for depth := 1; depth > 0; {
		switch {
		case p.token.startsLine:
			p.fail(`")"`)
		case p.token.is("("):
			depth++
		case p.token.is(")"):
			depth--
		}
		visit(p.advance())
	}
}
