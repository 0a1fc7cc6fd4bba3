package experiment

import (
	"context"
	"slices"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/plan"
)

// testFunctions looks for an input on which a compiled function differs from its IR. The outcome has
// a Counterexample if there is one. Otherwise it may have runs, or gaps that say what stopped the test.
func (s session) testFunctions(ctx context.Context, candidates []plan.BuildPlan) (Outcome, error) {
	// Words are a weak sign of the kind, so a report of no known kind is tested too, on what it blames.
	if len(s.claim.Crashes) > 0 || s.claim.Kind != classify.WrongCode && s.claim.Kind != classify.Other {
		return Outcome{}, nil
	}
	tester := s.newIRTester()
	quoted, err := tester.testQuotedIR(ctx)
	if err != nil {
		return Outcome{}, err
	}
	blamed, guessed, err := tester.listOptimizerPlans(ctx, candidates, quoted)
	if err != nil {
		return Outcome{}, err
	}
	if len(blamed) == 0 && quoted != nil {
		blamed, guessed = guessed, nil
	}
	outcome, err := tester.testOptimizer(ctx, blamed, quoted, true)
	if err != nil || outcome.Counterexample != nil {
		return outcome, err
	}
	if len(blamed) > 0 {
		// The report blames a pass, so a backend's failure counts only under the reporter's own command.
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(b plan.BuildPlan) bool { return b.Origin == repro.Guessed })
	}
	compiled, err := s.testMachineCode(ctx, candidates)
	switch {
	case err != nil || compiled.Counterexample != nil:
		return compiled, err
	case len(blamed) > 0 || s.claim.Kind != classify.WrongCode:
		return outcome, nil
	}
	// The report names no pass, so its function passing through -O2 says nothing about it.
	unblamed, err := tester.testOptimizer(ctx, guessed, nil, false)
	if unblamed.Counterexample != nil && len(unblamed.Checks) == 0 {
		return unblamed, err
	}
	return compiled, err
}

// mergeInspection returns the outcome of a function test that found no counterexample, with the
// notes of inspected. It returns inspected, with the gaps of tested, if no function was run.
func mergeInspection(tested, inspected Outcome) Outcome {
	if len(tested.Runs) == 0 {
		if len(tested.Gaps) > 0 {
			isReplaced := func(gap repro.Gap) bool { return gap.Code == repro.NoEntryPoint }
			inspected.Gaps = append(slices.DeleteFunc(inspected.Gaps, isReplaced), tested.Gaps...)
		}
		return inspected
	}
	tested.addNotes(slices.DeleteFunc(inspected.Notes, func(note repro.Note) bool { return tested.HasNote(note.Code) })...)
	return tested
}

// testProgramFunctions replaces the outcome of a program that shows no failure, or that is suspect,
// if a function of the report's IR has a counterexample.
func (s session) testProgramFunctions(ctx context.Context, program Outcome) (Outcome, error) {
	isSuspect := slices.ContainsFunc(program.Checks, func(check repro.Check) bool { return check.Status == repro.Suspect })
	if program.HasProof() || program.Runs.FindNewest(repro.Fail) >= 0 && !isSuspect {
		return program, nil
	}
	candidates, _ := s.Planner.ListCandidates(s.report.Subject)
	tested, err := s.testFunctions(ctx, slices.DeleteFunc(candidates, func(b plan.BuildPlan) bool { return b.Language != repro.IR }))
	if err != nil || tested.Counterexample == nil || len(tested.Checks) > 0 {
		return program, err
	}
	return tested, nil
}

// newCounterexample converts c for the evidence. source is a toolchain's name or repro.QuotedSource.
func newCounterexample(c difftest.Counterexample, source string) *repro.Counterexample {
	return &repro.Counterexample{
		Function: c.Function, Arguments: c.Arguments, Expected: c.Expected, Actual: c.Actual, Source: source,
		Violation: string(c.Violation), Location: c.Location, Environment: c.Environment,
	}
}
