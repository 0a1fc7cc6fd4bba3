package extract

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
)

// scanCode finds unfenced code. It returns the end of the code that starts at lines[i], and whether that code defines a
// function; otherwise it is only a fragment. The caller skips a fragment too, so that each line is scanned once.
func scanCode(lines []string, i int) (end int, hasFunction bool) {
	line := strings.TrimSpace(lines[i])
	switch {
	case line == "":
	case startsMIR(lines, i):
		return scanMIR(lines, i)
	case isIRTopLevel(line) && !strings.HasPrefix(line, "!"):
		return scanIR(lines, i)
	case startsC(line):
		return scanC(lines, i)
	}
	return i, false
}

func startsMIR(lines []string, i int) bool {
	line := strings.TrimSpace(lines[i])
	return strings.HasPrefix(line, "# RUN: llc") || line == "--- |" ||
		line == "---" && i+1 < len(lines) && strings.HasPrefix(strings.TrimSpace(lines[i+1]), "name:")
}

func scanMIR(lines []string, start int) (end int, hasFunction bool) {
	hasBody := false
	for end = start; end < len(lines); end++ {
		line := strings.TrimSpace(lines[end])
		hasBody = hasBody || strings.HasPrefix(line, "body:")
		if hasBody && line == "..." {
			return end + 1, true
		}
	}
	return end, hasBody
}

func isIRTopLevel(line string) bool {
	switch line[0] {
	case 'd':
		return text.HasPrefix(line, "define ", "declare ") && strings.Contains(line, "@") && strings.Contains(line, "(")
	case '@', '%', '$', '!':
		name, rest, ok := strings.Cut(line, " = ")
		return ok && !strings.Contains(name, " ") && (line[0] != '%' || strings.HasPrefix(rest, "type "))
	case ';':
		return true
	}
	return text.HasPrefix(line, "target triple =", "target datalayout =", "source_filename =", "attributes #", "module asm ")
}

func scanIR(lines []string, start int) (end int, hasFunction bool) {
	inFunction := false
	for i := start; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		switch {
		case line == "":
			continue
		case inFunction && strings.HasPrefix(line, "}"):
			inFunction, hasFunction = false, true
		case inFunction:
		case !isIRTopLevel(line):
			return end, hasFunction
		case strings.HasPrefix(line, "define "):
			inFunction = !strings.HasSuffix(line, "}")
			hasFunction = hasFunction || !inFunction
		}
		end = i + 1
	}
	return end, hasFunction
}

var declarationStarts = text.NewSet("void", "int", "char", "short", "long", "float", "double", "unsigned", "signed", "bool",
	"_Bool", "_Complex", "_Atomic", "auto",
	"static", "extern", "inline", "const", "volatile", "typedef", "struct", "union", "enum", "class", "template", "namespace",
	"using", "constexpr",
	"consteval", "register", "kernel", "vector", "std", "static_assert", "_Static_assert", "asm", "_Float16", "_BitInt")

// startsC recognises the first line of a top-level construct.
func startsC(line string) bool {
	if text.HasPrefix(line, "#include", "#define", "#if", "#pragma", "/*", "// ", "[[") {
		return true
	}
	word := parseLeadingIdentifier(line)
	isType := declarationStarts[word] || strings.HasPrefix(word, "__") || strings.HasSuffix(word, "_t")
	return isType && !isSentence(line)
}

func parseLeadingIdentifier(line string) string {
	end := strings.IndexFunc(line, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
	if end < 0 {
		return line
	}
	return line[:end]
}

var proseWords = text.NewSet("the", "is", "are", "was", "that", "with", "and", "of", "to", "it", "be", "when", "which", "on",
	"in", "we", "should", "but")

// isSentence detects wrapped prose that starts with a keyword such as "long" or "class".
func isSentence(line string) bool {
	if strings.ContainsAny(line, ";{}") || text.ContainsAny(line, "//", "/*") {
		return false
	}
	if strings.ContainsAny(line[len(line)-1:], ".?!:") {
		return true
	}
	common := 0
	for word := range strings.FieldsSeq(line) {
		if proseWords[word] {
			common++
		}
	}
	return common > 0 && !strings.Contains(line, "(") || common > 1
}

// looksLikeC reports whether line, without context, looks like C.
func looksLikeC(line string) bool {
	code, _, _ := strings.Cut(line, "//")
	code = strings.TrimSpace(code)
	if code == "" || strings.ContainsAny(code[len(code)-1:], ";{}\\") || strings.HasSuffix(code, "*/") || startsC(code) ||
		text.HasPrefix(code, "#e", "#undef", "#line", "# 1 ", "{", "}") {
		return true
	}
	// A declarator or a macro on a line of its own, as in GNU style.
	name := parseLeadingIdentifier(code)
	return name != "" && strings.HasPrefix(strings.TrimSpace(code[len(name):]), "(") &&
		strings.ContainsAny(code[len(code)-1:], "),") && !isSentence(code)
}

func scanC(lines []string, start int) (end int, hasFunction bool) {
	var nesting cNesting
	end = start + 1
	for i := start; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		if line == "" {
			continue
		}
		if _, prompted := stripPrompt(line); prompted && line[0] != '#' || isLogLine(line) {
			break
		}
		// In GNU style a return type stands alone, above the declarator.
		returnType := parseLeadingIdentifier(line) == strings.TrimRight(line, " *") && i+1 < len(lines) &&
			strings.Contains(lines[i+1], " (")
		if nesting.isAtTopLevel() && !looksLikeC(line) && !returnType {
			break
		}
		nesting.readLine(line)
		if nesting.isAtTopLevel() && (strings.ContainsAny(line, ";}#") || strings.HasSuffix(line, "*/")) {
			end, hasFunction = i+1, nesting.sawBody
		} else if !hasFunction {
			end = i + 1
		}
	}
	return end, hasFunction
}

// cNesting tracks brackets and comments, to find the end of C code.
type cNesting struct {
	depth                  int
	inComment, isContinued bool
	sawCall, sawBody       bool
}

func (n *cNesting) isAtTopLevel() bool { return n.depth <= 0 && !n.inComment && !n.isContinued }

func (n *cNesting) readLine(line string) {
	n.isContinued = strings.HasSuffix(line, `\`)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case n.inComment:
			n.inComment = !strings.HasSuffix(line[:i+1], "*/")
		case strings.HasPrefix(line[i:], "/*"):
			n.inComment = true
			i++
		case strings.HasPrefix(line[i:], "//"):
			return
		case c == '"' || c == '\'':
			i += findLiteralEnd(line[i:])
		case c == '(' || c == '{':
			n.sawBody = n.sawBody || c == '{' && n.sawCall
			n.depth++
		case c == ')' || c == '}':
			n.sawCall = n.sawCall || c == ')'
			n.depth--
		}
	}
}

// findLiteralEnd returns the offset of the quote that closes a literal, or 0.
func findLiteralEnd(content string) int {
	for i := 1; i < len(content); i++ {
		switch content[i] {
		case '\\':
			i++
		case content[0]:
			return i
		}
	}
	return 0
}
