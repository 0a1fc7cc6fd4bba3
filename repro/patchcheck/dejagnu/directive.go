// Package dejagnu runs a test of GCC's suites with the semantics of dg.exp and gcc-dg.exp.
//
// runtest would evaluate each directive as Tcl, which can start any program. This package reads the directives as data
// (directive.go, selector.go), compiles the test in the sandbox (run.go), and checks the diagnostics (diagnostic.go) and
// the dg-final scans (scan.go). A test with any other directive is reported as not run.
package dejagnu

import (
	"regexp"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// A directive is one "{ dg-name arguments }".
type directive struct {
	name      string
	arguments []string
	line      int
}

func (d directive) getArgument(index int) string {
	if index < len(d.arguments) {
		return d.arguments[index]
	}
	return ""
}

func (d directive) String() string {
	return strings.Join(append([]string{d.name}, d.arguments...), " ")
}

// directivePattern is dg.exp's, which extends to the last closing brace of the line.
var directivePattern = lazyregexp.New(`\{[ \t]+(dg-[-a-z]+)[ \t]+(.*)\}`)

func parseDirectives(content string) []directive {
	var directives []directive
	lineNumber := 0
	for line := range strings.Lines(content) {
		lineNumber++
		if !strings.Contains(line, "dg-") {
			continue
		}
		if match := directivePattern().FindStringSubmatch(line); match != nil {
			directives = append(directives, directive{name: match[1], arguments: splitWords(match[2]), line: lineNumber})
		}
	}
	return directives
}

// splitWords splits text as Tcl splits a command, but performs only backslash substitution.
func splitWords(text string) []string {
	var words []string
	for text = strings.TrimSpace(text); text != ""; text = strings.TrimSpace(text) {
		var word string
		switch text[0] {
		case '{':
			word, text = cutBracedWord(text)
		case '"':
			word, text = cutEscapedWord(text[1:], `"`)
		default:
			word, text = cutEscapedWord(text, " \t")
		}
		words = append(words, word)
	}
	return words
}

func cutBracedWord(text string) (word, rest string) {
	depth := 0
	for index := 0; index < len(text); index++ {
		switch text[index] {
		case '\\':
			index++
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return text[1:index], text[index+1:]
			}
		}
	}
	return text[1:], ""
}

func cutEscapedWord(text, terminators string) (word, rest string) {
	controls := map[byte]byte{'n': '\n', 't': '\t', 'r': '\r'}
	var result strings.Builder
	for index := 0; index < len(text); index++ {
		character := text[index]
		if strings.IndexByte(terminators, character) >= 0 {
			return result.String(), text[index+1:]
		}
		if character == '\\' && index+1 < len(text) {
			index++
			character = text[index]
			if control, isControl := controls[character]; isControl {
				character = control
			}
		}
		result.WriteByte(character)
	}
	return result.String(), ""
}

// compilePattern compiles one of Tcl's regular expressions, in which "." matches a newline unless "(?n)" is given.
func compilePattern(pattern string) (*regexp.Regexp, error) {
	flags := "(?s)"
	if rest, isLineSensitive := strings.CutPrefix(pattern, "(?n)"); isLineSensitive {
		flags, pattern = "(?m)", strings.ReplaceAll(rest, "[^", `[^\n`)
	}
	return regexp.Compile(flags + strings.NewReplacer(`\\`, `\\`, `\m`, `\b`, `\M`, `\b`, `\y`, `\b`).Replace(pattern))
}
