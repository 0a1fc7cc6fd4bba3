// Package lit runs a test of LLVM's suites with the semantics of lit's internal shell.
//
// lit itself would start any program that a RUN line names. This package parses each line (script.go, shell.go), starts only the
// toolchain's own tools, each in the sandbox (run.go), and emulates the few utilities that tests rely on (builtin.go).
// A line that needs anything else is reported as not run, and is never altered.
package lit

import (
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// A Directive is the text after a keyword such as "RUN:", with its continuation lines joined.
type Directive struct {
	Keyword string
	Line    int
	Text    string
}

// Script is the directives of one test, in order.
type Script []Directive

var (
	keywordPattern      = lazyregexp.New(`(RUN|XFAIL|REQUIRES|UNSUPPORTED|REDEFINE|DEFINE):|END\.`)
	lineNumberPattern   = lazyregexp.New(`%\(line *([+-] *\d+)?\)`)
	definitionPattern   = lazyregexp.New(`^(%\{[\w:-]+\})\s*=\s*(.*)$`)
	conditionalPattern  = lazyregexp.New(`%if ([^%]+)%\{((?:[^%]|%[^{}])*)%\}(?:\s*%else\s*%\{((?:[^%]|%[^{}])*)%\})?`)
	substitutionPattern = lazyregexp.New(`%(?:%|clang_cc1|clangxx|clang\b|llc_dwarf|basename_t|target_triple|/?[sSptT])`)
	tokenPattern        = lazyregexp.New(`&&|\|\||[()!]|(?:[-+=.\w]+|\{\{.+?\}\})+|\S`)
)

// Parse returns the directives in content, which is untrusted.
func Parse(content string) Script {
	var script Script
	lineNumber := 0
	for line := range strings.Lines(content) {
		lineNumber++
		if !strings.Contains(line, ":") && !strings.Contains(line, "END.") {
			continue
		}
		match := keywordPattern().FindStringSubmatchIndex(line)
		if match == nil {
			continue
		}
		text := strings.TrimSpace(line[match[1]:])
		if match[2] < 0 {
			if text == "" {
				break
			}
			continue
		}
		script = script.add(Directive{Keyword: line[match[2]:match[3]], Line: lineNumber, Text: substituteLineNumber(text, lineNumber)})
	}
	return script
}

// add appends directive, or joins it to the last directive if that ends in a backslash.
func (s Script) add(directive Directive) Script {
	if last := len(s) - 1; last >= 0 && s[last].Keyword == directive.Keyword && len(s[last].Text) < maxLineBytes {
		if start, isContinued := strings.CutSuffix(s[last].Text, `\`); isContinued {
			s[last].Text = start + " " + directive.Text
			return s
		}
	}
	return append(s, directive)
}

func substituteLineNumber(text string, lineNumber int) string {
	return lineNumberPattern().ReplaceAllStringFunc(text, func(match string) string {
		offset, _ := strconv.Atoi(strings.NewReplacer("%(line", "", ")", "", " ", "").Replace(match)) // Without an offset it is 0.
		return strconv.Itoa(lineNumber + offset)
	})
}

// ListRunLines returns the RUN directives, with the test's own DEFINE and REDEFINE substitutions applied.
func (s Script) ListRunLines() []Directive {
	var runLines []Directive
	var names []string
	values := map[string]string{}
	for _, directive := range s {
		switch match := definitionPattern().FindStringSubmatch(directive.Text); {
		case directive.Keyword == "RUN":
			// A later definition is expanded first, so its value may use an earlier one.
			for index := len(names) - 1; index >= 0; index-- {
				if name := names[index]; len(directive.Text)+strings.Count(directive.Text, name)*len(values[name]) <= maxLineBytes {
					directive.Text = strings.ReplaceAll(directive.Text, name, values[name])
				}
			}
			runLines = append(runLines, directive)
		case match != nil && strings.HasSuffix(directive.Keyword, "DEFINE") && len(names) < maxDefinitionCount:
			if _, isDefined := values[match[1]]; !isDefined {
				names = append(names, match[1])
			}
			values[match[1]] = match[2]
		}
	}
	return runLines
}
