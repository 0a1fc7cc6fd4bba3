package dejagnu

import (
	"cmp"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// ignoredLinePattern matches the directives, labels and comments that check-function-bodies removes from a function.
var ignoredLinePattern = lazyregexp.New(`^\s*(?:\.|//|@|#|$)`)

// parseFunctionBodies returns a scan for each function whose body content describes. words are those of the command
// "check-function-bodies prefix terminator options selector kept". isValid is false if a pattern cannot be compiled.
func parseFunctionBodies(content string, words []string) (scans []scan, isValid bool) {
	command := directive{arguments: words}
	prefix, terminator := command.getArgument(1), cmp.Or(command.getArgument(2), "*/")
	kept, err := compilePattern(cmp.Or(command.getArgument(5), `^\b\B`))
	if err != nil || prefix == "" || command.getArgument(3) != "" {
		return nil, false
	}
	current, lineNumber := scan{}, 0
	var expression strings.Builder
	for line := range strings.Lines(content) {
		lineNumber++
		rest, hasPrefix := strings.CutPrefix(line, prefix)
		switch rest = strings.TrimSpace(rest); {
		case hasPrefix && current.function == "":
			name, isLabel := strings.CutSuffix(rest, ":")
			if !isLabel || name == "" {
				return nil, false
			}
			current = scan{
				line: lineNumber, description: "check-function-bodies " + name, expectedCount: 1, function: name, keptLines: kept,
				clause: command.getArgument(4),
			}
		case hasPrefix:
			expression.WriteString(convertBodyLine(rest))
		case current.function != "" && strings.HasPrefix(line, terminator):
			if current.pattern, err = compilePattern("^(?:" + expression.String() + ")$"); err != nil {
				return nil, false
			}
			scans, current = append(scans, current), scan{}
			expression.Reset()
		}
	}
	return scans, len(scans) > 0
}

// convertBodyLine returns the regular expression for one line of an expected body.
func convertBodyLine(line string) string {
	switch {
	case line == "(":
		return "(?:"
	case line == "|", strings.HasPrefix(line, ")"):
		return line
	case line == "...":
		return ".*"
	case text.HasPrefix(line, ".L", "^"):
		return strings.TrimPrefix(line, "^") + "\n"
	}
	return "\t" + line + "\n"
}

// extractBody returns the lines of s.function in assembly that its expected body must match.
func (s scan) extractBody(assembly string) string {
	_, rest, _ := strings.Cut("\n"+assembly, "\n"+s.function+":\n")
	rest, _, _ = strings.Cut(rest, "\t.size")
	var body strings.Builder
	for line := range strings.Lines(rest) {
		if !ignoredLinePattern().MatchString(line) || s.keptLines.MatchString(line) {
			body.WriteString(line)
		}
	}
	return body.String()
}
