package experiment

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/ubcheck"
)

// A comparison is the builds of one program, with the behaviour expected of them.
type comparison struct {
	oracle judge.Oracle
	// suspect is the build plan that the evidence is about.
	suspect series
	// builds has every attempt, those of suspect included.
	builds []attempt
	// isSuspectPartial is true if suspect omits some releases.
	isSuspectPartial bool
	// hasUnusableControl is true if a build plan that omits some releases is unusable on the newest one.
	hasUnusableControl bool
}

// evaluateExecution returns the result of one build of a program.
func (s session) evaluateExecution(a attempt, oracle judge.Oracle) (result repro.Result, detail string) {
	switch {
	case a.compile.Status != judge.Finished:
		// The report's "crash" is the program's, so a compiler crash is another failure unless the report quotes it.
		claim := judge.Claim{Symptom: repro.Symptom{Crashes: s.claim.Crashes}}
		return claim.Evaluate(a.compile, a.buildPlan.CompileLimit()), a.compile.Detail
	case a.execution == nil:
		return repro.Unusable, a.problem
	}
	actual := *a.execution
	// A correct program may need the optimizer to fit in its time limit or its stack.
	isExhausted := actual.Limit != "" && !s.claim.Hang || actual.Signal == "SIGSEGV" && !s.claim.Dies
	switch {
	case isExhausted && a.buildPlan.IsUnoptimized() && a.buildPlan.Mark != repro.Bad:
		return repro.Unusable, actual.String()
	case oracle.Known && a.buildPlan.AllowsRounding() && judge.IsWithinRounding(actual, oracle.Expected):
		return repro.Pass, actual.String()
	}
	return oracle.Evaluate(actual), actual.String()
}

func (s session) newExecutionSeries(attempts []attempt, oracle judge.Oracle) series {
	var results series
	// Without its input, a program shows neither the correct behaviour nor the wrong one.
	lacksInput := attempts[0].buildPlan.NeedsInput()
	for _, a := range attempts {
		result, detail := s.evaluateExecution(a, oracle)
		if lacksInput && a.getProgramExit() != nil {
			result, detail = repro.Unusable, "the program was given no input"
		}
		results.add(a, result, detail)
	}
	return results
}

// evaluateComparison reruns and checks the failure in c, and returns the evidence.
func (s session) evaluateComparison(ctx context.Context, c comparison) (Outcome, error) {
	outcome := s.newOutcome(c.suspect)
	outcome.Probes = s.listControls(c)
	failing := c.suspect.runs.FindNewest(repro.Fail)
	outcome.Reference, outcome.Expectation = newReference(c), newProgramExpectation(c.oracle)
	if failing < 0 {
		if c.suspect.computeRank() > rankUnusable {
			outcome.Gaps = slices.Concat(outcome.Gaps, s.listOracleGaps(c.oracle))
		}
		return outcome, nil
	}
	failed := c.suspect.attempts[failing]
	rerunFailed := func(s session, ctx context.Context) (attempt, error) {
		return s.runPlan(ctx, failed.buildPlan, failed.toolchain, runOptions{isRerun: true})
	}
	s.prefetch(func(s session, ctx context.Context) error {
		_, err := rerunFailed(s, ctx)
		return err
	})
	s.prefetchMachineVerifier(c.suspect)
	subject := s.newCheckSubject(c.suspect, &c.oracle)
	isReference := func(a attempt) bool { return c.oracle.Known && a.execution != nil && *a.execution == c.oracle.Expected }
	if index := slices.IndexFunc(c.builds, isReference); index >= 0 {
		subject.Reference = new(s.newCheckBuild(c.builds[index], &c.oracle))
	}
	outcome.Failure = s.newFailure(c.suspect, &c.oracle)
	checks, err := ubcheck.RunAll(ctx, subject)
	if err != nil {
		return Outcome{}, err
	}
	rerun, err := rerunFailed(s, ctx)
	result, _ := s.evaluateExecution(rerun, c.oracle)
	outcome.Checks, outcome.Runs[failing].Flaky = checks, result != repro.Fail
	return outcome, err
}

// listOracleGaps returns why builds that all agree do not refute the report.
func (s session) listOracleGaps(oracle judge.Oracle) []repro.Gap {
	switch {
	case !oracle.HasStatement && !s.claim.Hang:
		return []repro.Gap{{Kind: repro.ConfigurationGap, Note: repro.NewNote(repro.SymptomUnknown)}}
	case oracle.ContradictsReport, s.claim.Expected != "" && oracle.Source != repro.ReferenceReport:
		return []repro.Gap{{Kind: repro.ConfigurationGap, Note: repro.NewNote(repro.ExpectedOutputNotSeen)}}
	}
	return nil
}

func newReference(c comparison) *repro.Reference {
	if !c.oracle.Known || c.suspect.computeRank() == rankUnusable {
		return nil
	}
	reference := repro.Reference{Source: c.oracle.Source, Expected: c.oracle.Expected}
	if failing := c.suspect.runs.FindNewest(repro.Fail); failing >= 0 && c.suspect.attempts[failing].execution != nil {
		reference.Actual = new(*c.suspect.attempts[failing].execution)
		reference.Expected.Output, reference.Actual.Output = judge.FindFirstDifference(reference.Expected.Output, reference.Actual.Output)
	} else {
		reference.Expected.Output, _ = judge.FindFirstDifference(reference.Expected.Output, "")
	}
	return &reference
}

// listControls returns the other compiler's builds, and the other builds by the toolchain that the evidence's command names.
func (s session) listControls(c comparison) []repro.Probe {
	shown := c.suspect.selectAttempt()
	var probes []repro.Probe
	for _, a := range c.builds {
		addedFlags := slices.DeleteFunc(a.buildPlan.Flags(), func(flag string) bool {
			return slices.Contains(shown.buildPlan.Flags(), flag)
		})
		change := strings.Join(addedFlags, " ")
		if a.toolchain.Family != shown.toolchain.Family {
			change = a.buildPlan.Level()
		} else if a.toolchain.Name != shown.toolchain.Name {
			continue
		}
		if _, detail := s.evaluateExecution(a, c.oracle); a.execution != nil && change != "" {
			probes = append(probes, repro.Probe{Change: change, Toolchain: a.toolchain.Name, Detail: detail})
		}
	}
	return probes
}
