package asmlisting

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// Expectation is the assembly that a test's CHECK lines give for one function.
type Expectation struct {
	// Line is that of the function's LABEL directive.
	Line int
	// Text is the assembly, starting with the function's label.
	Text string
	// Problem is the first CHECK line that leaves part of the assembly open, or "".
	Problem string
}

var (
	checkDirectivePattern = lazyregexp.New(`^\s*;+\s*([\w.-]+?)(-LABEL|-NEXT|-EMPTY|-NOT|-DAG|-SAME|-COUNT-\d+)?:\s*(.*?)\s*$`)
	checkLabelPattern     = lazyregexp.New(`^(?:\{\{\^?_?\??\}\})?"?([\w.$]+)"?:`)
)

// returnPatternReplacer resolves the pattern with which update_llc_test_checks.py merges x86's two modes.
var returnPatternReplacer = strings.NewReplacer("ret{{[l|q]}}", "ret", "{{$}}", "", "{{^}}", "")

// ParseExpectations returns what the FileCheck directives with one of prefixes expect, keyed by the label of each function.
func ParseExpectations(test string, prefixes []string) map[string]Expectation {
	expectations := map[string]Expectation{}
	var (
		name       string
		current    Expectation
		lines      []string
		lineNumber int
	)
	finishFunction := func() {
		if _, isRepeated := expectations[name]; name != "" && !isRepeated {
			current.Text = strings.Join(lines, "\n") + "\n"
			expectations[name] = current
		}
	}
	for rawLine := range strings.Lines(test) {
		lineNumber++
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.Contains(rawLine, prefix) }) {
			continue
		}
		match := checkDirectivePattern().FindStringSubmatch(rawLine)
		if match == nil || !slices.Contains(prefixes, match[1]) {
			continue
		}
		suffix, text := match[2], returnPatternReplacer.Replace(match[3])
		if suffix == "-LABEL" {
			finishFunction()
			name, current = "", Expectation{Line: lineNumber}
			if labelMatch := checkLabelPattern().FindStringSubmatch(text); labelMatch != nil {
				name, lines = labelMatch[1], []string{labelMatch[1] + ":"}
			}
			continue
		}
		if current.Problem == "" && !isExactCheck(suffix, text, len(lines) == 1) {
			current.Problem = strings.TrimLeft(strings.TrimSpace(rawLine), "; ")
		}
		lines = append(lines, text)
	}
	finishFunction()
	return expectations
}

// isExactCheck reports whether a directive matches one line literally, and lets no instruction precede that line unchecked.
func isExactCheck(suffix, text string, isFirst bool) bool {
	if strings.Contains(text, "{{") || strings.Contains(text, "[[") {
		return false
	}
	// Only directives lie between a function's label and its first block.
	startsBody := isFirst && suffix == "" && (strings.Contains(text, "%bb.0:") || strings.HasPrefix(text, ".Lfunc_begin"))
	return suffix == "-NEXT" || suffix == "-EMPTY" || startsBody
}
