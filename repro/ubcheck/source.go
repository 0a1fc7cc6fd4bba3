package ubcheck

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
)

// The checks in this file only read the source.

var (
	// The groups are the template's string literals and the character after them. IR has no parenthesis.
	asmStatementPattern = lazyregexp.New(`\b(?:asm|__asm|__asm__)\b(?:\s+\w+)*\s*` +
		`(?:\(\s*((?:"(?:[^"\\]|\\.)*"\s*)*)(.)|("[^"]*")())`)
	asmLabelPattern = lazyregexp.New(`^[\w.$]*$`)
)

// checkInlineAssembly exempts an empty template, which is an optimization barrier, and a symbol's or register's name.
func checkInlineAssembly(_ context.Context, s *Subject) (repro.Check, error) {
	for _, file := range s.Failed.Plan.Files {
		for _, match := range asmStatementPattern().FindAllStringSubmatch(file.Content, -1) {
			literals, next := match[1]+match[3], match[2]
			template := strings.TrimSpace(strings.ReplaceAll(literals, `"`, ""))
			isFromMacro := literals == "" || next != "" && next != ":" && next != ")"
			if isFromMacro || template != "" && (next != ")" || !asmLabelPattern().MatchString(template)) {
				return suspectIf(true), nil
			}
		}
	}
	return clean, nil
}

var (
	// buildDependentNames have values that may differ between correct builds.
	buildDependentNames = []string{
		"__OPTIMIZE__", "__builtin_constant_p", "__builtin_object_size", "__builtin_dynamic_object_size", "__builtin_frame_address",
		"__builtin_return_address", "setjmp", "__VERSION__", "__clang_version__", "__clang_major__",
	}
	// volatileOutputs print values that no two runs share.
	volatileOutputs = []string{"%p", "clock(", "clock_gettime(", "chrono::"}
)

func checkBuildDependence(_ context.Context, s *Subject) (repro.Check, error) {
	names := buildDependentNames
	if actual := *s.Failed.Execution; actual.HasSameExit(s.Oracle.Expected) && !s.Oracle.IsReported(actual) {
		names = slices.Concat(names, volatileOutputs)
	}
	for _, file := range s.Failed.Plan.Files {
		for _, name := range names {
			// In IR, "%p" starts a value's name.
			if repro.DetectLanguage(file.Name).IsCLike() && strings.Contains(file.Content, name) {
				return newCheck(repro.Suspect, name), nil
			}
		}
	}
	return clean, nil
}
