package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
)

// The script's exit statuses, as "git bisect run" reads them.
const (
	passStatus      = 0
	failStatus      = 1
	undecidedStatus = 125
)

// check is how the script recognizes one kind of failure. Its shell lines call the functions in functions.sh.
type check struct {
	// expected describes the behaviour of a correct toolchain.
	expected         string
	setup, afterStep string
	afterLastStep    []string
	// files go in the directory expected/.
	files []repro.File
}

// selectCheck returns the check for the failure that the runs showed, or else for the one that kind claims.
func selectCheck(kind classify.Kind, evidence *repro.Evidence) check {
	if evidence.Expectation != nil {
		return newOutputCheck(evidence)
	}
	claimed := map[classify.Kind]repro.FailureKind{classify.Crash: repro.CompilerCrash, classify.Hang: repro.CompilerHang}[kind]
	failure, diagnostics := cmp.Or(evidence.Observed, claimed), newLinesFile("diagnostics.txt", listPassingDiagnostics(evidence.Runs))
	const succeeds = "every command succeeds"
	switch example := evidence.Counterexample; {
	case strings.Contains(evidence.Commands[len(evidence.Commands)-1], "FileCheck") && failure != repro.Miscompile:
		return newLastStepCheck("the output matches the CHECK lines", "check_filecheck", formatFinish(passStatus, "the output matches"))
	case failure == repro.CompilerCrash:
		expected := "the compiler does not crash"
		if evidence.Reported.IsAssertion {
			expected += " (the report is of an assertion, which a build without assertions may not show)"
		}
		return newEveryStepCheck(expected, "check_crash", formatFinish(passStatus, succeeds), diagnostics)
	case failure == repro.CompilerHang:
		hang := newEveryStepCheck("the compiler finishes without a crash", "check_hang", formatFinish(passStatus, succeeds), diagnostics)
		hang.setup = "# A compiler in an endless loop may also exhaust memory.\nulimit -v 4194304\n"
		return hang
	case failure == repro.Rejection:
		signature := newLinesFile("signature.txt", []string{evidence.Signature})
		return newEveryStepCheck("the code compiles", "check_rejection", formatFinish(passStatus, succeeds), signature)
	case failure == repro.Acceptance:
		return newEveryStepCheck("the input is rejected", "check_acceptance", formatFinish(failStatus, succeeds), diagnostics)
	case example != nil && example.Violation == string(difftest.Crash) && runsDriver(evidence):
		return newLastStepCheck(formatCall(example)+" returns", "check_signal", formatFinish(passStatus, "the call returns"))
	case example != nil:
		return newLastStepCheck(describeExpectedValue(example), "check_success",
			formatFinish(undecidedStatus, "the code was generated, but this script cannot run it"))
	}
	return newLastStepCheck("unknown: triagebot found no condition that this script can check", "check_success",
		formatFinish(undecidedStatus, succeeds))
}

func runsDriver(evidence *repro.Evidence) bool {
	return strings.Contains(evidence.Commands[len(evidence.Commands)-1], " ./") ||
		strings.HasPrefix(evidence.Commands[len(evidence.Commands)-1], "./")
}

// newEveryStepCheck returns the check of a failure that any step may show.
func newEveryStepCheck(expected, function, conclusion string, file repro.File) check {
	return check{expected: expected, afterStep: function, afterLastStep: []string{function, conclusion}, files: []repro.File{file}}
}

// newLastStepCheck returns the check of a failure that only the last step can show.
func newLastStepCheck(expected string, lines ...string) check {
	return check{expected: expected, afterStep: "check_success", afterLastStep: lines}
}

func newOutputCheck(evidence *repro.Evidence) check {
	var result check
	switch expectation := evidence.Expectation; {
	case expectation.Output != nil:
		result = newLastStepCheck(describeExpectedOutput(evidence), "check_output "+strconv.Itoa(expectation.Status))
		result.files = []repro.File{{Name: "output.txt", Content: *expectation.Output + "\n"}}
	case len(expectation.Patterns) > 0:
		result = newPatternCheck(expectation)
	case len(expectation.WrongLines) > 0:
		line := "check_lines"
		if expectation.File != "" {
			line += " " + quoteWords(expectation.File)
		}
		result = newLastStepCheck("not the lines that the report quotes, which are in expected/wrong-lines.txt", "check_success", line)
		result.files = []repro.File{newLinesFile("wrong-lines.txt", normalizeTexts(expectation.WrongLines))}
	default:
		result = newLastStepCheck(describeExpectedValue(evidence.Counterexample),
			"check_success", "check_text "+quoteWords(cmp.Or(expectation.File, "../stdout.txt")))
		result.files = []repro.File{
			newLinesFile("wrong-texts.txt", normalizeTexts(expectation.WrongTexts)),
			newLinesFile("correct-texts.txt", normalizeTexts(expectation.CorrectTexts)),
		}
	}
	return result
}

func newPatternCheck(expectation *repro.Expectation) check {
	var conditions []string
	lines := []string{"check_success"}
	for _, pattern := range expectation.Patterns {
		count := strconv.Itoa(pattern.MatchCount)
		lines = append(lines, "check_pattern "+quoteWords(expectation.File, pattern.Name, pattern.Pattern, count))
		if pattern.MatchCount == repro.AtLeastOnce {
			count = "1 or more"
		}
		conditions = append(conditions, count+" match(es) for "+pattern.Name)
	}
	return newLastStepCheck(strings.Join(conditions, ", and "), append(lines, formatFinish(passStatus, "as expected"))...)
}

func describeExpectedOutput(evidence *repro.Evidence) string {
	output := normalizeTexts([]string{*evidence.Expectation.Output})[0]
	text := fmt.Sprintf("prints %.200s", cmp.Or(output, "nothing"))
	if status := evidence.Expectation.Status; status != 0 || output == "" {
		text += fmt.Sprintf(", and exits with status %d", status)
	}
	if evidence.Counterexample != nil {
		text += " (" + describeExpectedValue(evidence.Counterexample) + ")"
	}
	return text
}

func formatCall(example *repro.Counterexample) string {
	return example.Function + "(" + strings.Join(example.Arguments, ", ") + ")"
}

// describeExpectedValue accepts a nil example.
func describeExpectedValue(example *repro.Counterexample) string {
	switch {
	case example == nil:
		return "an output that is known to be correct"
	case example.Location != "":
		return formatCall(example) + " gives " + example.Expected + " in " + example.Location
	}
	return formatCall(example) + " gives " + example.Expected
}

// listPassingDiagnostics returns the errors with which the toolchains that pass reject the input.
func listPassingDiagnostics(runs repro.Runs) []string {
	var diagnostics []string
	for _, run := range runs {
		if run.Result == repro.Pass {
			diagnostics = append(diagnostics, run.Detail)
		}
	}
	return diagnostics
}

// normalizeTexts does to each of texts what join_words does in functions.sh.
func normalizeTexts(texts []string) []string {
	normalized := make([]string, len(texts))
	for index, text := range texts {
		normalized[index] = strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "-nan", "nan")
	}
	return normalized
}

// newLinesFile returns a file of patterns for grep -Ff. It omits empty lines, which would match everything.
func newLinesFile(name string, lines []string) repro.File {
	file := repro.File{Name: name}
	for _, line := range slices.Compact(strings.Split(strings.Join(lines, "\n"), "\n")) {
		if line != "" {
			file.Content += line + "\n"
		}
	}
	return file
}
