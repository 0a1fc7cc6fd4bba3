package dejagnu

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

var diagnosticPattern = lazyregexp.New(`(?m)^[^\s:][^:\n]*:(?:(\d+):)?(?:(\d+):)? (?:fatal )?((?i:error|warning|note|sorry)\b.*)$`)

// A diagnostic is one message of the compiler. text starts with its kind, as in "error: ...".
type diagnostic struct {
	line, column, text string
}

// An expectedDiagnostic is a dg-error, dg-warning, dg-message or dg-bogus.
type expectedDiagnostic struct {
	directive
	pattern *regexp.Regexp
	column  string
	// targetLine is 0 for a message at any line.
	targetLine int
}

var columnPattern = lazyregexp.New(`^(\d+|-):`)

// parseExpectedDiagnostic reads the arguments "pattern comment selector line". isValid is false if one cannot be understood.
func parseExpectedDiagnostic(d directive) (expected expectedDiagnostic, isValid bool) {
	expected = expectedDiagnostic{directive: d, targetLine: d.line}
	pattern := d.getArgument(0)
	if match := columnPattern().FindStringSubmatch(pattern); match != nil {
		expected.column, pattern = strings.Trim(match[1], "-"), pattern[len(match[0]):]
	}
	var patternErr, lineErr error
	expected.pattern, patternErr = compilePattern(strings.TrimSpace(pattern))
	if offset, isRelative := strings.CutPrefix(d.getArgument(3), "."); isRelative {
		expected.targetLine, lineErr = strconv.Atoi(cmp.Or(offset, "0"))
		expected.targetLine += d.line
	} else if offset != "" {
		expected.targetLine, lineErr = strconv.Atoi(offset)
	}
	return expected, patternErr == nil && lineErr == nil
}

func (e expectedDiagnostic) matches(d diagnostic) bool {
	kind := map[string]string{"dg-error": "error", "dg-warning": "warning"}[e.name]
	return (e.targetLine == 0 || strconv.Itoa(e.targetLine) == d.line) && (e.column == "" || e.column == d.column) &&
		strings.HasPrefix(d.text, kind) && e.pattern.MatchString(d.text)
}

// checkDiagnostics returns the first difference between the compiler's log and expectations, or "".
func checkDiagnostics(log string, expectations []expectedDiagnostic) string {
	var remaining []diagnostic
	for _, match := range diagnosticPattern().FindAllStringSubmatch(log, -1) {
		remaining = append(remaining, diagnostic{line: match[1], column: match[2], text: match[3]})
	}
	for _, expected := range expectations {
		if slices.ContainsFunc(remaining, expected.matches) == (expected.name == "dg-bogus") {
			return "line " + strconv.Itoa(expected.line) + ": " + expected.name + " " + expected.getArgument(0)
		}
		remaining = slices.DeleteFunc(remaining, expected.matches)
	}
	// gcc-dg.exp prunes the notes.
	if index := slices.IndexFunc(remaining, func(d diagnostic) bool { return !strings.HasPrefix(d.text, "note") }); index >= 0 {
		return "excess errors: " + remaining[index].text
	}
	return ""
}
