package experiment

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strconv"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// evaluateMachineTest confirms a counterexample of the newest release that has one, and judges every release on its input.
func (s session) evaluateMachineTest(ctx context.Context, test *machineTest) (Outcome, rank, error) {
	if len(test.runs) == 0 {
		var outcome Outcome
		if test.gap != nil {
			outcome.Gaps = []repro.Gap{*test.gap}
		}
		return outcome, rankEmpty, nil
	}
	shown, rejection, err := s.selectMachineProof(ctx, test)
	if err != nil {
		return Outcome{}, rankEmpty, err
	}
	var results series
	for index, run := range test.runs {
		result, detail := evaluateReport(run.attempt, run.report)
		// A newer release has no confirmed counterexample, but must be known to handle this one.
		if shown != nil && run.module != nil && (index <= shown.runIndex || result == repro.Pass) {
			if result, detail, err = s.evaluateOnInput(ctx, test, run, shown.Counterexample); err != nil {
				return Outcome{}, rankEmpty, err
			}
		}
		results.add(run.attempt, result, detail)
	}
	outcome := s.newOutcome(results)
	switch newest := results.runs.FindNewest(repro.Pass); {
	case shown != nil:
		s.addMachineProof(&outcome, shown, test.runs[shown.runIndex].toolchain.Name)
		// A search for the root cause builds only the release's own caller.
		if !test.usesGCCCaller {
			outcome.Failure = s.newFunctionFailure(results, shown.Counterexample, shown.getSignature())
		}
	case rejection != "":
		outcome.Gaps = []repro.Gap{{Kind: repro.ConfigurationGap, Note: repro.NewNote(repro.MachineCodeUnconfirmed).WithQuote(rejection)}}
		return outcome, rankOtherFailure, nil
	case newest >= 0:
		// Sampling inputs cannot show that a function is compiled correctly.
		outcome.addGap(repro.ConfigurationGap, repro.NewNote(repro.NoCounterexample, strconv.Itoa(test.runs[newest].report.ComparedCount)))
	case slices.ContainsFunc(test.runs, machineRun.hasObject):
		detail := results.runs[len(results.runs)-1].Detail
		outcome.Gaps = []repro.Gap{{Kind: repro.ConfigurationGap, Note: repro.NewNote(repro.MachineCodeNotRun).WithQuote(detail)}}
	}
	return outcome, results.computeRank(), nil
}

// evaluateReport returns the result of a, whose report has no confirmed counterexample.
func evaluateReport(a attempt, report difftest.Report) (repro.Result, string) {
	switch {
	case a.compile.Status == judge.Crashed:
		return repro.OtherFailure, a.compile.Detail
	case len(report.Counterexamples) > 0:
		return repro.Unusable, "not confirmed: " + summarizeCounterexample(report.Counterexamples[0])
	case report.ComparedCount > 0:
		return repro.Pass, ""
	case report.Unknown != nil:
		return repro.Unusable, report.Unknown.Rule
	}
	return repro.Unusable, cmp.Or(a.problem, "no input has a defined result")
}

// evaluateOnInput returns the result of run on the input of known.
func (s session) evaluateOnInput(
	ctx context.Context, test *machineTest, run machineRun, known difftest.Counterexample,
) (repro.Result, string, error) {
	report := run.report
	hasOthers := len(report.Counterexamples) > 0 || report.Unknown != nil || run.hasOwnReferences
	report.Counterexamples = slices.DeleteFunc(slices.Clone(report.Counterexamples), func(c difftest.Counterexample) bool {
		return c.Function != known.Function || !reflect.DeepEqual(c.Input, known.Input)
	})
	if len(report.Counterexamples) == 0 && hasOthers {
		reference := rebaseReference(test.findReference(known.Function), run.module, []execution.Input{known.Input})
		if reference == nil {
			return repro.Unusable, "the function has another signature", nil
		}
		var err error
		if report, err = reference.Check(ctx, s.newReleaseSubject(run.machineBuild, known.Function)); err != nil {
			return "", "", err
		}
	}
	if len(report.Counterexamples) > 0 {
		return repro.Fail, summarizeCounterexample(report.Counterexamples[0]), nil
	}
	if others := run.report.Counterexamples; len(others) > 0 && test.buildPlan.Language == repro.IR {
		// Calling this release correct would present an older bug as a regression. C may be undefined on the other input.
		return repro.OtherFailure, summarizeCounterexample(others[0]), nil
	}
	result, detail := evaluateReport(run.attempt, report)
	return result, detail, nil
}
