package dejagnu

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/patchcheck/suite"
)

// A test is the effect of a file's directives on one machine, at one optimization level.
type test struct {
	content string
	machine machine
	level   string
	action  string
	// options are those of dg-options, and additionalOptions those of dg-additional-options.
	options, additionalOptions []string
	shouldFail                 bool
	diagnostics                []expectedDiagnostic
	scans                      []scan
}

// applyDirective returns why d keeps the test from being run, or "".
func (t *test) applyDirective(d directive) repro.Code {
	switch d.name {
	case "dg-do":
		t.action = d.getArgument(0)
		return requireTruth(t.machine.evaluateClause(d.getArgument(1)))
	case "dg-require-effective-target":
		return requireTruth(max(-t.machine.evaluateClause(d.getArgument(1)), t.machine.evaluate(d.getArgument(0))))
	case "dg-skip-if":
		return requireTruth(-min(t.machine.evaluate(d.getArgument(1)), suite.NewTruth(t.matchesOptions(d))))
	case "dg-options":
		return t.applyIfSelected(d.getArgument(1), func() { t.options = strings.Fields(d.getArgument(0)) })
	case "dg-additional-options":
		return t.applyIfSelected(d.getArgument(1), func() {
			t.additionalOptions = append(t.additionalOptions, strings.Fields(d.getArgument(0))...)
		})
	case "dg-error", "dg-warning", "dg-message", "dg-bogus":
		if expected, isValid := parseExpectedDiagnostic(d); isValid && !strings.Contains(d.getArgument(2), "xfail") {
			return t.applyIfSelected(d.getArgument(2), func() { t.diagnostics = append(t.diagnostics, expected) })
		}
	case "dg-final":
		return t.applyFinal(d)
	case "dg-shouldfail":
		t.shouldFail = true
		return requireTruth(suite.NewTruth(len(d.arguments) == 1))
	case "dg-timeout-factor", "dg-require-weak", "dg-require-alias", "dg-require-visibility", "dg-require-ifunc":
		return ""
	}
	return repro.TestUnsupported
}

func (t *test) applyFinal(d directive) repro.Code {
	const maxScanCount = 1000
	words := append(splitWords(d.getArgument(0)), "")
	if strings.HasPrefix(words[0], "cleanup-") {
		return ""
	}
	s, isValid := parseScan(d.line, d.getArgument(0))
	scans := []scan{s}
	if words[0] == "check-function-bodies" {
		scans, isValid = parseFunctionBodies(t.content, words)
	}
	if !isValid || len(t.scans)+len(scans) > maxScanCount {
		return repro.TestUnsupported
	}
	return t.applyIfSelected(scans[0].clause, func() { t.scans = append(t.scans, scans...) })
}

func requireTruth(value suite.Truth) repro.Code {
	if value == suite.True {
		return ""
	}
	return repro.TestRequirementUnmet
}

func (t *test) applyIfSelected(clause string, apply func()) repro.Code {
	switch t.machine.evaluateClause(clause) {
	case suite.True:
		apply()
	case suite.Unknown:
		return repro.TestRequirementUnmet
	case suite.False:
	}
	return ""
}

// matchesOptions reports whether the compiler's flags match the include list of a dg-skip-if, and not its exclude list.
func (t *test) matchesOptions(d directive) bool {
	flags := append(slices.Concat(t.options, t.additionalOptions), t.level)
	matchesGroup := func(group string) bool {
		return group == "*" || group != "" &&
			!slices.ContainsFunc(strings.Fields(group), func(flag string) bool { return !slices.Contains(flags, flag) })
	}
	isIncluded := len(d.arguments) < 3 || slices.ContainsFunc(splitWords(d.arguments[2]), matchesGroup)
	return isIncluded && !slices.ContainsFunc(splitWords(d.getArgument(3)), matchesGroup)
}

// listFlags returns the compiler's flags, after those of the directory.
func (t *test) listFlags(directoryFlags []string) []string {
	actionFlag := map[string]string{"compile": "-S", "assemble": "-c", "preprocess": "-E"}[t.action]
	flags := slices.Concat(strings.Fields(t.level), directoryFlags, t.options, t.additionalOptions, strings.Fields(actionFlag))
	for _, s := range t.scans {
		s.redirectDump(flags)
	}
	return flags
}
