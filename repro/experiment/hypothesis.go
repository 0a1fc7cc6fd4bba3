package experiment

import (
	"context"
	"slices"
	"strconv"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// A hypothesis is one reading of a report: a kind of failure, and the test that would show it.
type hypothesis struct {
	kind classify.Kind
	test func(session, context.Context) (Outcome, error)
}

// listHypotheses returns the readings that the report's material allows. The kind that its words suggest comes first.
func (s session) listHypotheses() []hypothesis {
	kind, symptom := s.report.Kind, s.claim.Symptom
	hasCrashLog, transcripts := len(symptom.Crashes) > 0, s.listTranscripts()
	hasMain := slices.ContainsFunc(s.report.Sources, func(source repro.Source) bool { return plan.HasMain(source.File) })
	var all []hypothesis
	addIf := func(isAllowed bool, kind classify.Kind, test func(session, context.Context) (Outcome, error)) {
		if isAllowed {
			all = append(all, hypothesis{kind, test})
		}
	}
	replay := func(s session, ctx context.Context) (Outcome, error) { return s.replayTranscripts(ctx, transcripts) }
	isAboutObjects := slices.ContainsFunc(transcripts, func(b plan.BuildPlan) bool { return !command.IsCompiler(b.Last().Tool) })

	addIf(kind == classify.WrongCode && hasMain && hasCrashLog, kind, session.testGeneratedCode)
	addIf(kind == classify.Hang, kind, session.testCompilation)
	addIf(kind == classify.Crash || hasCrashLog && kind != classify.Hang, classify.Crash, session.testCompilation)
	addIf(kind == classify.RejectsValid && (len(symptom.Errors) > 0 || !symptom.ExpectsError), kind, session.testCompilation)
	addIf(isAboutObjects || symptom.ExpectsError && len(transcripts) > 0, kind, replay)
	addIf(slices.Contains([]classify.Kind{classify.WrongCode, classify.MissedOptimization, classify.Other,
		classify.AcceptsInvalid}, kind) && !hasCrashLog,
		kind, session.testGeneratedCode)
	addIf(!isAboutObjects && !symptom.ExpectsError && len(transcripts) > 0, kind, replay)

	isUnexplained := kind != classify.Crash && !hasCrashLog
	addIf(isUnexplained && symptom.CompilerCrashes, classify.Crash, session.testCompilation)
	addIf(kind != classify.RejectsValid && !hasCrashLog && len(symptom.Errors) > 0 && !symptom.ExpectsError && len(transcripts) == 0,
		classify.RejectsValid, session.testBackendError)
	addIf(kind != classify.WrongCode && !hasCrashLog && (symptom.WrongCode || hasMain && symptom.Dies && !symptom.CompilerCrashes),
		classify.WrongCode, session.testGeneratedCode)
	addIf(isUnexplained && !symptom.CompilerCrashes && kind != classify.Hang && kind != classify.RejectsValid, classify.Other,
		session.testUnreportedCrash)
	if len(all) == 0 {
		return []hypothesis{{classify.Other, session.testGeneratedCode}}
	}
	return all
}

// testHypotheses returns the outcome of the first hypothesis that shows a failure. If none does, the first one's outcome
// stands, unless it has no run and a compiler crashed under another.
func (s session) testHypotheses(ctx context.Context) (Outcome, error) {
	var best Outcome
	for i, h := range s.listHypotheses() {
		s.claim.Kind = h.kind
		outcome, err := h.test(s, ctx)
		switch {
		case err != nil:
			return Outcome{}, err
		case outcome.showsFailure():
			if outcome.Kind == "" {
				outcome.Kind = settleKind(h.kind, outcome)
			}
			return outcome, nil
		case outcome.HasProof() && i == 0:
			return outcome, nil
		case i == 0, !best.hasUsableRun() && !best.describesGPUCode() && outcome.Runs.FindNewest(repro.OtherFailure) >= 0:
			best = outcome
		}
	}
	return best, nil
}

func (o *Outcome) showsFailure() bool {
	return o.Counterexample != nil || o.Runs.FindNewest(repro.Fail) >= 0
}

// settleKind returns the kind of the failure that outcome shows under a hypothesis of kind.
func settleKind(kind classify.Kind, outcome Outcome) classify.Kind {
	switch {
	case outcome.Counterexample != nil:
		return classify.WrongCode
	case outcome.Observed == repro.CompilerCrash:
		return classify.Crash
	case outcome.Observed == repro.CompilerHang:
		return classify.Hang
	}
	return kind
}

// testOtherFamily returns GCC's outcome in place of outcome, if the report names no compiler and only GCC prints its message.
func (s session) testOtherFamily(ctx context.Context, outcome Outcome) (Outcome, error) {
	if !s.report.IsFamilyGuessed || outcome.showsFailure() || len(s.claim.Errors)+len(s.claim.Crashes) == 0 {
		return outcome, nil
	}
	s.report.Family, s.report.Version = string(toolchain.GCC), repro.Version{}
	other, err := s.testHypotheses(ctx)
	if err != nil || !other.showsFailure() || other.Observed != repro.Rejection && other.Observed != repro.CompilerCrash {
		return outcome, err
	}
	other.addNotes(repro.NewNote(repro.CompilerInferred, other.Runs[other.Runs.FindNewest(repro.Fail)].Toolchain))
	return other, nil
}

// testCompilation tests whether a compiler crashes, hangs or rejects the input.
func (s session) testCompilation(ctx context.Context) (Outcome, error) {
	candidates, isTruncated := s.listCandidates()
	if len(candidates) == 0 {
		return s.explainNoCandidate(), nil
	}
	outcome, err := s.compileCandidates(ctx, candidates)
	if isTruncated {
		outcome.addGap(repro.InputGap, repro.NewNote(repro.SourcesSkipped, strconv.Itoa(plan.MaxCandidates)))
	}
	return outcome, err
}

// testBackendError tests a quoted error in a report that does not call its input valid. It counts only if it is about the
// compiler's own output, which is a bug whatever the input.
func (s session) testBackendError(ctx context.Context) (Outcome, error) {
	s.claim.NeedsBackendError = !s.claim.ClaimsValid
	candidates, _ := s.listCandidates()
	candidates = slices.DeleteFunc(candidates, func(b plan.BuildPlan) bool {
		return s.claim.NeedsBackendError && b.Language == repro.Assembly && len(b.Commands) == 1
	})
	return s.compileCandidates(ctx, candidates)
}

// testUnreportedCrash compiles a report that does not mention a crash. A crash counts as the reported one if the report has its message.
func (s session) testUnreportedCrash(ctx context.Context) (Outcome, error) {
	candidates, _ := s.listCandidates()
	if len(candidates) == 0 {
		return Outcome{}, nil
	}
	s.claim.Scans, candidates[0].Checks = nil, nil
	return s.compileCandidates(ctx, candidates[:1])
}

// testGeneratedCode tests the compiler's output: by running it, against the report's checks, or by comparing the releases.
func (s session) testGeneratedCode(ctx context.Context) (Outcome, error) {
	if s.claim.Kind == classify.WrongCode && !s.isGPUReport() {
		if experiments := s.Planner.ListExperiments(s.report.Subject); len(experiments) > 0 {
			outcome, err := s.runPrograms(ctx, experiments)
			if err != nil {
				return outcome, err
			}
			return s.testProgramFunctions(ctx, outcome)
		}
	}
	candidates, _ := s.listCandidates()
	tested, err := s.testFunctions(ctx, candidates)
	switch {
	case err != nil || tested.Counterexample != nil:
		return tested, err
	case len(candidates) == 0:
		return s.explainNoCandidate(), nil
	case s.hasOutputChecks(candidates[0]):
		return s.testCompilation(ctx)
	}
	return s.inspectOrLaunch(ctx, candidates, tested)
}

// listCandidates returns the build plans for the current hypothesis. It drops the guessed commands that could cause its
// failure by themselves: almost any code is rejected under some language standard, and poorly optimized under some flags.
func (s session) listCandidates() (kept []plan.BuildPlan, isTruncated bool) {
	candidates, isTruncated := s.Planner.ListCandidates(s.report.Subject)
	if s.claim.Kind != classify.RejectsValid && s.claim.Kind != classify.MissedOptimization {
		return candidates, isTruncated
	}
	type sourceForTarget struct{ content, triple string }
	hasCommand := map[sourceForTarget]bool{}
	for _, buildPlan := range candidates {
		key := sourceForTarget{buildPlan.Files[0].Content, buildPlan.Triple}
		isRepeat := hasCommand[key]
		hasCommand[key] = true
		switch {
		case buildPlan.Origin != repro.Guessed:
		case isRepeat, s.claim.Kind == classify.RejectsValid && len(s.claim.Errors) == 0:
			continue
		case s.claim.Kind == classify.MissedOptimization && buildPlan.IsUnoptimized() && !slices.Contains(buildPlan.Flags(), "-O0"):
			buildPlan = buildPlan.With("-O2")
		}
		kept = append(kept, buildPlan)
	}
	return kept, isTruncated
}
