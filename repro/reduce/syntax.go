package reduce

import (
	"iter"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// maxDepth bounds recursion. Deeper brackets are read as plain tokens.
const maxDepth = 256

// A % is a token, or a pair of brackets with their content. The reducer needs no more syntax: the compiler rejects
// invalid edits, and invalid code can be reduced too.
type node struct {
	from, to int
	// text is the token, or the opening bracket.
	text    string
	inner   []node
	isGroup bool
}

func (n node) isName() bool {
	c := n.text[0]
	return c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func (n node) isDirective() bool { return n.text[0] == '#' }

func (n node) isBlock() bool { return n.isGroup && n.text == "{" }

var tokenPattern = lazyregexp.New(`//.*|/\*(?s:.*?)\*/|#(?:\\\n|/\*(?s:.*?)\*/|.)*|` +
	`(?:u8|[uUL])?(?:R"\((?s:.*?)\)"|"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\.|[^'\\\n])+')|` +
	`\.?\d(?:[eEpP][-+]|'\w|[\w.])*|[\w$\x{80}-\x{10FFFF}]+|::|\.\.\.|->|\+\+|--|&&|\|\||<<=?|[-+*/%&|^!=<>]=|\S`)

// parseNodes drops comments, and treats a preprocessor directive as one token.
func parseNodes(text string) []node {
	var tokens []node
	for _, span := range tokenPattern().FindAllStringIndex(text, -1) {
		if token := text[span[0]:span[1]]; !strings.HasPrefix(token, "//") && !strings.HasPrefix(token, "/*") {
			tokens = append(tokens, node{from: span[0], to: span[1], text: token})
		}
	}
	nodes, _ := groupTokens(tokens, "", 0)
	return nodes
}

func findClosingBracket(opening string) string {
	switch opening {
	case "(":
		return ")"
	case "[":
		return "]"
	case "{":
		return "}"
	}
	return ""
}

// groupTokens groups tokens up to the closing bracket until, with which rest begins.
func groupTokens(tokens []node, until string, depth int) (nodes, rest []node) {
	for len(tokens) > 0 && tokens[0].text != until {
		n := tokens[0]
		tokens = tokens[1:]
		if end := findClosingBracket(n.text); end != "" && depth < maxDepth {
			inner, after := groupTokens(tokens, end, depth+1)
			if len(after) == 0 {
				return append(append(nodes, n), inner...), nil
			}
			n.inner, n.isGroup, n.to, tokens = inner, true, after[0].to, after[1:]
		}
		nodes = append(nodes, n)
	}
	return nodes, tokens
}

// iterateSequences yields the nodes of a text and of every group in it, with their depth.
func iterateSequences(nodes []node) iter.Seq2[int, []node] {
	return func(yield func(int, []node) bool) { walkSequences(nodes, 0, yield) }
}

func walkSequences(nodes []node, depth int, yield func(int, []node) bool) bool {
	if !yield(depth, nodes) {
		return false
	}
	for _, n := range nodes {
		if len(n.inner) > 0 && !walkSequences(n.inner, depth+1, yield) {
			return false
		}
	}
	return true
}

// A unit is a declaration, a statement or a directive.
type unit []node

func (u unit) last() node { return u[len(u)-1] }

func (u unit) replaceWith(replacement string) edit {
	return edit{from: u[0].from, to: u.last().to, replacement: replacement}
}

func (u unit) hasToken(words ...string) bool {
	for _, n := range u {
		for _, word := range words {
			if n.text == word {
				return true
			}
		}
	}
	return false
}

// isScope reports whether u is a namespace or an extern "C" block.
func (u unit) isScope() bool {
	return u.last().isBlock() && (u.hasToken("namespace") || len(u) == 3 && u[0].text == "extern")
}

func (u unit) isFunction() bool { return u.last().isBlock() && u.hasToken("(") && !u.isScope() }

func splitUnits(nodes []node) []unit {
	var all []unit
	start := 0
	for i, n := range nodes {
		u := unit(nodes[start : i+1])
		if i+1 == len(nodes) || n.text == ";" || u[0].isDirective() || n.isBlock() && endsAtBlock(u, nodes[i+1]) {
			all, start = append(all, u), i+1
		}
	}
	return all
}

// endsAtBlock reports whether u ends with its last block, as after a function body. A declaration continues after a
// type's members or an initializer.
func endsAtBlock(u unit, next node) bool {
	switch {
	case next.text == ";", next.text == ",", next.text == "else", next.text == "catch", next.isBlock(), u[0].text == "do":
		return false
	case len(u) > 1 && u[len(u)-2].text == "(", u[0].text == "template":
		return true
	}
	return !u.hasToken("struct", "union", "enum", "class")
}

// listDeclarations returns the units at file scope, including those inside namespaces.
func listDeclarations(nodes []node) []unit {
	var all []unit
	for _, u := range splitUnits(nodes) {
		if u.isScope() {
			all = append(all, listDeclarations(u.last().inner)...)
		} else {
			all = append(all, u)
		}
	}
	return all
}

// formatSource formats text without comments, with one statement per line. It preserves whether tokens were separated by
// whitespace.
func formatSource(text string) string {
	p := printer{text: text}
	p.writeBlock(parseNodes(text), 0)
	return strings.TrimLeft(p.out.String(), "\n") + "\n"
}

type printer struct {
	text string
	out  strings.Builder
}

func (p *printer) writeNewline(depth int) { p.out.WriteString("\n" + strings.Repeat("  ", depth)) }

func (p *printer) writeBlock(nodes []node, depth int) {
	for _, u := range splitUnits(nodes) {
		p.writeNewline(depth)
		p.writeInline(u, depth)
	}
}

func (p *printer) writeInline(nodes []node, depth int) {
	for i, n := range nodes {
		switch {
		case n.isDirective() && len(nodes) > 1:
			p.out.WriteString("\n" + n.text + "\n")
			continue
		case i > 0 && nodes[i-1].to < n.from && n.text != ";" && n.text != ",":
			p.out.WriteByte(' ')
		}
		p.out.WriteString(n.text)
		hasStatements := n.isBlock() && (unit(n.inner).hasToken(";") || len(n.inner) > 0 && unit(n.inner).isFunction())
		if hasStatements || len(n.inner) > 0 && n.inner[0].isDirective() {
			p.writeBlock(n.inner, depth+1)
			p.writeNewline(depth)
		} else {
			p.writeInline(n.inner, depth)
		}
		if n.isGroup {
			p.out.WriteString(findClosingBracket(n.text))
		}
	}
}
