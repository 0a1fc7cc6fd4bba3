package experiment

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/crash"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/repro/ubcheck"
)

// compileCandidates tries the candidates until one fails on the newest release.
// A failure on an older release does not end the search, since another candidate may show that the bug remains.
func (s session) compileCandidates(ctx context.Context, candidates []plan.BuildPlan) (Outcome, error) {
	var state search
	for i, buildPlan := range candidates {
		buildPlan = s.preparePlan(buildPlan)
		chains, missing := s.listToolchains(buildPlan)
		if len(chains) == 0 {
			state.addMissingTool(missing)
			continue
		}
		if i == 0 && len(chains) < runtime.GOMAXPROCS(0) {
			s.prefetchNewest(buildPlan, true)
		}
		r, err := s.compileSeries(ctx, buildPlan, chains, state.best.computeRank())
		if err != nil {
			return Outcome{}, err
		}
		if r.computeRank() == rankEmpty || !s.addSeries(&state, r) {
			continue
		}
		if state.best.computeRank() == rankCurrentFailure {
			break
		}
		// A hang takes too long to compile a candidate that may not be needed.
		if state.best.computeRank() == rankOlderFailure && s.claim.Kind != classify.Hang {
			for _, later := range candidates[i+1:] {
				s.prefetchNewest(s.preparePlan(later), false)
			}
			s.prefetchRerun(r)
		}
	}
	var outcome Outcome
	var err error
	if state.best.computeRank() != rankEmpty {
		outcome, err = s.evaluateWithExplorer(ctx, state.best)
	}
	outcome.Gaps = slices.Concat(s.listSearchGaps(state), outcome.Gaps)
	return outcome, err
}

// preparePlan returns a candidate as it is compiled under the current claim.
func (s session) preparePlan(buildPlan plan.BuildPlan) plan.BuildPlan {
	buildPlan = s.trimPlan(buildPlan)
	if !s.hasOutputChecks(buildPlan) {
		buildPlan.Checks = nil
	} else if buildPlan.Checks == nil {
		buildPlan = buildPlan.WithTextOutput()
	}
	return buildPlan
}

// compileSeries compiles buildPlan on each of chains. Only a failure on the newest release can outrank a failure on an older
// one, so in that case the series is empty if the newest release gives another usable result.
func (s session) compileSeries(ctx context.Context, buildPlan plan.BuildPlan, chains []toolchain.Toolchain, best rank) (series, error) {
	if best == rankOlderFailure {
		newest, err := s.compileSeries(ctx, buildPlan, chains[len(chains)-1:], rankEmpty)
		if err != nil || newest.computeRank() == rankPassing || newest.computeRank() == rankOtherFailure {
			return series{}, err
		}
	}
	attempts, err := s.compileOnEach(ctx, buildPlan, chains)
	if err != nil {
		return series{}, err
	}
	return s.newCompileSeries(attempts), nil
}

// prefetchNewest starts to compile buildPlan on its newest toolchain.
func (s session) prefetchNewest(buildPlan plan.BuildPlan, isRerun bool) {
	if chains, _ := s.listToolchains(buildPlan); len(chains) > 0 {
		s.prefetch(func(s session, ctx context.Context) error {
			_, err := s.compileAndCheck(ctx, buildPlan, chains[len(chains)-1], isRerun)
			return err
		})
	}
}

// prefetchRerun starts the jobs of rerunFailure.
func (s session) prefetchRerun(results series) {
	s.prefetch(func(s session, ctx context.Context) error {
		_, err := s.rerunFailure(ctx, results)
		return err
	})
}

// trimPlan returns buildPlan without the last steps that the claim is not about. They may need tools and libraries that it does not.
func (s session) trimPlan(buildPlan plan.BuildPlan) plan.BuildPlan {
	if index := slices.IndexFunc(s.claim.Crashes, func(c crash.Crash) bool { return c.Phase == crash.Passes }); index >= 0 {
		buildPlan.ReportedCrash = &s.claim.Crashes[index]
	}
	isAboutLastStep := buildPlan.Mark == repro.Bad || buildPlan.Checks != nil || s.claim.Kind == classify.RejectsValid
	if !isAboutLastStep {
		buildPlan = buildPlan.WithoutPostprocessing()
	}
	if s.claim.Kind == classify.RejectsValid && s.claim.QuotesLinkerError() {
		buildPlan.Executes = false
		return buildPlan
	}
	return buildPlan.WithoutLinking()
}

func (s session) compileOnEach(ctx context.Context, buildPlan plan.BuildPlan, chains []toolchain.Toolchain) ([]attempt, error) {
	return parallel.Map(ctx, chains, func(ctx context.Context, chain toolchain.Toolchain) (attempt, error) {
		return s.compileAndCheck(ctx, buildPlan, chain, false)
	})
}

func (s session) newCompileSeries(attempts []attempt) series {
	compiles := make([]judge.CompileResult, len(attempts))
	for i := range attempts {
		if buildPlan := attempts[i].buildPlan; buildPlan.Origin == repro.Guessed &&
			s.claim.IsCausedByGuess(attempts[i].compile, buildPlan.OmitsImpliedFlags) {
			attempts[i].compile.Status = judge.Unreadable
		}
		compiles[i] = attempts[i].compile
	}
	var results series
	for i, result := range s.claim.EvaluateSeries(compiles, attempts[0].buildPlan.CompileLimit()) {
		results.add(attempts[i], result, compiles[i].Detail)
	}
	return results
}

// compileAndCheck compiles buildPlan, and tests the output against the report's CHECK lines or expected instructions.
func (s session) compileAndCheck(ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain, isRerun bool) (attempt, error) {
	hasChecks := s.hasOutputChecks(buildPlan)
	extension := command.ResolveOutputExtension(buildPlan.Last())
	a, err := s.runPlan(ctx, s.Planner.ForToolchain(buildPlan, chain), chain, runOptions{
		isRerun: isRerun, collectListing: hasChecks && extension != ".o" && extension != ".bc",
	})
	if err != nil || !hasChecks {
		return a, err
	}
	expectsError, isFinished := buildPlan.Last().Negated, a.compile.Status == judge.Finished
	switch {
	case expectsError && isFinished:
		a.compile.Status, a.compile.Detail = judge.Mismatched, "succeeds, but the test expects an error"
	case buildPlan.Checks != nil && (isFinished || expectsError && a.compile.Status != judge.Unsupported):
		return s.runFileCheck(ctx, a)
	case isFinished && s.claim.ExpectsInstructionInProse() && !judge.HasCode(a.listing):
		a.compile.Status, a.compile.Detail = judge.Unreadable, "generates no code: no function is used or exported"
	case isFinished:
		if mismatch := judge.FindScanMismatch(s.claim.Scans, a.listing); mismatch != "" {
			a.compile.Status, a.compile.Detail = judge.Mismatched, mismatch
		}
	}
	return a, nil
}

func (s session) runFileCheck(ctx context.Context, a attempt) (attempt, error) {
	var input string
	if a.buildPlan.ChecksStderr() {
		input = a.compile.Log
	}
	if a.buildPlan.ChecksStdout() {
		input += a.listing
	}
	job, isInstalled := s.Planner.NewFileCheckJob(a.buildPlan, input)
	if !isInstalled {
		a.compile.Status, a.compile.Detail = judge.Unsupported, "FileCheck is not installed"
		return a, nil
	}
	outcome, err := s.Runner.Run(ctx, job)
	if err != nil {
		return attempt{}, fmt.Errorf("running FileCheck: %w", err)
	}
	a.compile = judge.ApplyFileCheck(a.compile, outcome.Last())
	return a, nil
}

// evaluateCompilations reruns and checks the failure in results, and returns the evidence.
func (s session) evaluateCompilations(ctx context.Context, results series) (Outcome, error) {
	// A rerun seldom changes which run is checked.
	s.prefetch(func(s session, ctx context.Context) error {
		_, err := s.checkCompilations(ctx, results)
		return err
	})
	s.prefetchMachineVerifier(results)
	repeated, err := s.rerunFailure(ctx, results)
	if err != nil {
		return Outcome{}, err
	}
	return s.checkCompilations(ctx, repeated)
}

// checkCompilations returns the evidence of results, with the checks and probes of its failure.
func (s session) checkCompilations(ctx context.Context, results series) (Outcome, error) {
	var err error
	outcome, shown := s.newOutcome(results), results.selectAttempt()
	outcome.Failure, outcome.Expectation = s.newFailure(results, nil), s.newScanExpectation(shown.buildPlan)
	switch ending := shown.compile.Status; {
	case ending == judge.Crashed, ending == judge.Exhausted, ending == judge.FatalError && outcome.Failure != nil:
		outcome.Signature = shown.compile.Detail
	case outcome.Observed == repro.Rejection:
		outcome.Signature = s.claim.FindReportedError(shown.compile).Message
	}
	if newest := results.attempts[len(results.attempts)-1]; s.isRejectedByVerifier(results) {
		proof := repro.NewNote(repro.InvalidIR, newest.toolchain.Name).WithQuote(truncateLog(newest.compile.Log))
		outcome.Checks = []repro.Check{{Note: proof, Status: repro.Proven}}
		outcome.Commands = s.Planner.FormatCommands(newest.buildPlan, newest.toolchain)
		return outcome, nil
	}
	if outcome.Failure == nil {
		if results.computeRank() == rankPassing && s.claim.IsAssertion() && !shown.toolchain.Assertions {
			err = s.retryOptimized(ctx, shown, &outcome)
		}
		return outcome, err
	}
	s.observeInstructionFault(shown.buildPlan, &outcome)
	if s.claim.IsPastAssertion(shown.compile) {
		outcome.addNotes(repro.NewNote(repro.AssertionOmitted, shown.toolchain.Name))
	}
	outcome.Checks, err = ubcheck.RunAll(ctx, s.newCheckSubject(results, nil))
	if err == nil && outcome.Observed == repro.CompilerCrash {
		err = s.probeTarget(ctx, shown, &outcome)
	}
	return outcome, err
}

// rerunFailure returns results with Run.Flaky set where a rerun gives another result.
func (s session) rerunFailure(ctx context.Context, results series) (series, error) {
	failing, newest := results.runs.FindNewest(repro.Fail), results.runs.FindNewestUsable()
	if failing < 0 {
		return results, nil
	}
	indexes := []int{failing}
	// A bare signal may come from an invalid pointer, which crashes the newest release only sometimes.
	if compile := results.attempts[failing].compile; compile.Status == judge.Crashed &&
		compile.Crash.Cause == crash.UnknownCause && newest != failing {
		indexes = append(indexes, newest)
	}
	reruns, err := parallel.Map(ctx, indexes, func(ctx context.Context, index int) (attempt, error) {
		return s.compileAndCheck(ctx, results.attempts[index].buildPlan, results.attempts[index].toolchain, true)
	})
	if err != nil {
		return results, err
	}
	results = series{attempts: slices.Clone(results.attempts), runs: slices.Clone(results.runs)}
	for i, index := range indexes {
		hasFailed := s.claim.Evaluate(reruns[i].compile, reruns[i].buildPlan.CompileLimit()) == repro.Fail
		results.runs[index].Flaky = hasFailed != (index == failing)
		if hasFailed && index != failing {
			results.attempts[index] = reruns[i]
			results.runs[index].Result, results.runs[index].Detail = repro.Fail, reruns[i].compile.Detail
		}
	}
	return results, nil
}

// isRejectedByVerifier reports whether the newest verifier proves the input invalid. It does not if the reporter's compiler
// is newer, or if the module may not be the input: a report about a broken pass also quotes that pass's output.
func (s session) isRejectedByVerifier(results series) bool {
	newest := results.attempts[len(results.attempts)-1]
	moduleCount := 0
	for _, source := range s.report.Sources {
		if source.Product && source.Content == newest.buildPlan.Files[0].Content {
			return false
		} else if source.Language == repro.IR && !source.Product {
			moduleCount++
		}
	}
	isInput := newest.buildPlan.Origin != repro.Guessed && moduleCount == 1 || len(s.report.Sources) == 1 ||
		results.runs.FindNewest(repro.Fail) >= 0
	isNewEnough := s.report.Version.Major <= newest.parseVersion().Major
	return newest.compile.Status == judge.Unverified && isInput && isNewEnough && !s.claim.ExpectsError
}

// retryOptimized looks for a later crash. A release build continues past a failed assertion, and the optimizer often crashes on the result.
func (s session) retryOptimized(ctx context.Context, passing attempt, outcome *Outcome) error {
	if !command.IsClang(passing.buildPlan.Last().Tool) || !passing.buildPlan.IsUnoptimized() {
		return nil
	}
	probe, err := s.runPlan(ctx, passing.buildPlan.With("-O2"), passing.toolchain, runOptions{})
	if err == nil && probe.compile.Status == judge.Crashed {
		outcome.addNotes(repro.NewNote(repro.CrashesWhenOptimized, probe.toolchain.Name).WithQuote(probe.compile.Detail))
	}
	return err
}
