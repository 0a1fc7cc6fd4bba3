package experiment

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/plan"
)

// newProgramExpectation returns the behaviour that oracle expects of a program, or nil if it expects no normal exit.
func newProgramExpectation(oracle judge.Oracle) *repro.Expectation {
	if !oracle.Known || oracle.Expected.IsKilled() {
		return nil
	}
	return &repro.Expectation{Output: &oracle.Expected.Output, Status: oracle.Expected.Status}
}

// newScanExpectation returns the claim's conditions on the assembly of buildPlan, or nil if it has none.
func (s session) newScanExpectation(buildPlan plan.BuildPlan) *repro.Expectation {
	if !s.hasOutputChecks(buildPlan) || buildPlan.Checks != nil {
		return nil
	}
	expectation := &repro.Expectation{File: buildPlan.Last().Output}
	for _, scan := range s.claim.Scans {
		pattern := repro.OutputPattern{Name: scan.Name, Pattern: scan.Pattern, MatchCount: scan.MatchCount}
		expectation.Patterns = append(expectation.Patterns, pattern)
	}
	return expectation
}

// newTranscriptExpectation returns the lines of the quoted output as failing printed them, or nil if there are none.
func (s session) newTranscriptExpectation(failing attempt) *repro.Expectation {
	lines := judge.SelectQuotedLines(s.selectQuotedOutput(failing.buildPlan), failing.compile.Log+failing.listing)
	if len(lines) == 0 {
		return nil
	}
	expectation := &repro.Expectation{WrongLines: lines}
	if failing.buildPlan.HasTextOutput() {
		expectation.File = failing.buildPlan.Last().Output
	}
	return expectation
}

// newOptimizerExpectation returns each release's output for the function of p. results has one entry for each of runs.
func newOptimizerExpectation(p *proof, runs []optimization, results repro.Runs) *repro.Expectation {
	expectation := &repro.Expectation{File: p.buildPlan.Last().Output}
	texts := map[repro.Result]*[]string{repro.Fail: &expectation.WrongTexts, repro.Pass: &expectation.CorrectTexts}
	for index, run := range runs {
		list := texts[results[index].Result]
		if list == nil || run.output == nil {
			continue
		}
		if function := run.output.FindFunction(p.Function); function != nil {
			if text := run.output.Text[function.Span.Start:function.Span.End]; !slices.Contains(*list, text) {
				*list = append(*list, text)
			}
		}
	}
	return expectation
}

// newPrintedExpectation returns output, which prints one word for each of lanes, without the lanes that may have other values.
func newPrintedExpectation(output string, lanes execution.Value) *repro.Expectation {
	if words := strings.Fields(output); len(words) == len(lanes) {
		for index, lane := range lanes {
			if lane.State&^execution.AnyNaN != 0 {
				words[index] = repro.AnyWord
			}
		}
		output = strings.Join(words, " ")
	}
	return &repro.Expectation{Output: &output}
}
