package experiment

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/crash"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// This file has the runs that say more about a failure that was seen.

// probeTarget records what a crash tells the classifier about the target, and whether each other named target has it too.
func (s session) probeTarget(ctx context.Context, crashed attempt, outcome *Outcome) error {
	observation := &classify.Observation{CrashLog: crashed.compile.Log}
	outcome.Observation = observation
	backend, isKnown := s.Planner.FindTarget(crashed.buildPlan)
	if !isKnown {
		return nil
	}
	observation.TargetID = backend.ID
	if tool := crashed.buildPlan.Last().Tool; crashed.compile.Crash.Phase != crash.Passes || tool != "llc" && !command.IsClang(tool) {
		return nil
	}
	for _, id := range s.report.NamedTargets {
		if named, isKnown := s.Planner.Catalogue.FindByID(id); isKnown && named != backend && named.Triple != "" {
			result, err := s.probeTriple(ctx, crashed, named.Triple, outcome)
			if err != nil {
				return err
			}
			if result == repro.Fail {
				observation.AlsoFailsOn = append(observation.AlsoFailsOn, id)
			}
		}
	}
	if !s.report.ProbeTarget {
		return nil
	}
	result, err := s.probeTriple(ctx, crashed, s.Planner.SelectOtherTriple(crashed.buildPlan), outcome)
	observation.PassesOnOtherTarget, observation.FailsOnOtherTarget = result == repro.Pass, result == repro.Fail
	return err
}

func (s session) probeTriple(ctx context.Context, crashed attempt, triple string, outcome *Outcome) (repro.Result, error) {
	probe, err := s.runPlan(ctx, s.Planner.RetargetPlan(crashed.buildPlan, triple), crashed.toolchain, runOptions{})
	result, detail := repro.Pass, "passes"
	switch {
	case err != nil:
		return repro.Unusable, err
	case probe.compile.Status == judge.Finished:
	case probe.compile.Status == crashed.compile.Status && crash.Matches(crashed.compile.Crash, probe.compile.Crash):
		result, detail = repro.Fail, "fails in the same way"
	default:
		return repro.Unusable, nil
	}
	outcome.Probes = append(outcome.Probes, repro.Probe{Change: "for " + triple, Toolchain: probe.toolchain.Name, Detail: detail})
	return result, nil
}

// observeInstructionFault tells the classifier the target of b, if its input is instructions or their encodings.
func (s session) observeInstructionFault(b plan.BuildPlan, outcome *Outcome) {
	backend, isKnown := s.Planner.FindTarget(b)
	// Directives and relocations are handled by shared code too.
	hasOnlyInstructions := b.Language == repro.Bytes ||
		b.Language == repro.Assembly && len(b.Commands) == 1 &&
			!strings.Contains(" "+strings.Join(strings.Fields(b.Files[0].Content), " "), " .")
	if isKnown && b.IsTargetCertain && hasOnlyInstructions && outcome.showsFailure() {
		outcome.Observation = &classify.Observation{TargetID: backend.ID, IsInstructionFault: true}
	}
}

// runMachineVerifier notes what LLVM's machine verifier says about a backend's crash or miscompile. It often names the faulty pass.
func (s session) runMachineVerifier(ctx context.Context, outcome *Outcome) error {
	failure := outcome.Failure
	if failure == nil || failure.Toolchain.Family != toolchain.LLVM || len(failure.Plan.Commands) == 0 {
		return nil
	}
	seen := failure.Compile.Crash
	// Instruction selection ends before the verifier first runs.
	isBackendCrash := outcome.Observed == repro.CompilerCrash && seen.Phase == crash.Passes && !seen.IsInOptimizer() &&
		!seen.IsInInstructionSelection() && !seen.IsMachineVerifierFailure()
	original := failure.Plan.WithoutPostprocessing().WithoutLinking()
	verified := original.WithMachineVerifier()
	if !isBackendCrash && outcome.Observed != repro.Miscompile || slices.Equal(verified.Flags(), original.Flags()) {
		return nil
	}
	s = s.withLocalRunner()
	a, err := s.runJob(ctx, verified, failure.Toolchain, runOptions{})
	if err == nil && a.compile.Crash.IsMachineVerifierFailure() {
		outcome.addNotes(repro.NewNote(repro.MachineVerifierFailed, failure.Toolchain.Name).WithQuote(findVerifierError(a.compile.Log)))
	}
	return err
}

// prefetchMachineVerifier starts the job of runMachineVerifier for the newest failure of results.
func (s session) prefetchMachineVerifier(results series) {
	s.prefetch(func(s session, ctx context.Context) error {
		outcome := s.newOutcome(results)
		outcome.Failure = s.newFailure(results, nil)
		return s.runMachineVerifier(ctx, &outcome)
	})
}

// findVerifierError returns the pass after which the machine verifier failed, and its first error.
func findVerifierError(log string) string {
	var lines []string
	for line := range strings.Lines(log) {
		isError := strings.HasPrefix(line, "*** Bad machine code")
		hasError := slices.ContainsFunc(lines, func(kept string) bool { return strings.HasPrefix(kept, "***") })
		switch {
		case hasError && !strings.HasPrefix(line, "- "):
			return strings.TrimSpace(strings.Join(lines, ""))
		case strings.HasPrefix(line, "- basic block"): // It has an address, which differs on every run.
		case isError, hasError, strings.HasPrefix(line, "# After ") && len(lines) == 0:
			lines = append(lines, line)
		}
	}
	return strings.TrimSpace(strings.Join(lines, ""))
}
