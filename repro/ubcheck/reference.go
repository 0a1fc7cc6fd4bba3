package ubcheck

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/plan"
)

// The checks in this file test whether the expected behaviour can be trusted.

// checkRepeatability requires the failure to repeat, and also the reference if only one build has its behaviour.
// A miscompiled program often prints garbage that varies, so only a kernel must repeat its output exactly.
func checkRepeatability(ctx context.Context, s *Subject) (repro.Check, error) {
	repeated, err := s.Run(ctx, s.Failed.Plan, Options{Toolchain: &s.Failed.Toolchain, IsRerun: true})
	if err != nil || repeated.Result != repro.Fail {
		return suspectIf(true), err
	}
	if s.Reference == nil || s.Oracle.AgreeingBuildCount > 1 {
		return clean, nil
	}
	rerun, err := s.Run(ctx, s.Reference.Plan, Options{Toolchain: &s.Reference.Toolchain, IsRerun: true})
	return suspectIf(!rerun.hasSameExecution(*s.Reference)), err
}

// checkOtherCompiler finds faults that no sanitizer does, since two compilers seldom share a bug.
func checkOtherCompiler(ctx context.Context, s *Subject) (repro.Check, error) {
	build, err := s.Run(ctx, s.convertPlan(plan.OtherFamily(s.Failed.Toolchain.Family)), Options{})
	if build.Execution == nil {
		return skipped, err
	}
	return suspectIf(build.hasSameExecution(s.Failed), build.Toolchain.Name), err
}

// checkConsistency requires the compiler to contradict itself. Behaviour that is the same at every optimization level
// may be implementation-defined, or unspecified like the order of evaluation. It still counts as a failure
// if another release passes with the same flags, unless the other compiler disagrees with that release.
func checkConsistency(ctx context.Context, s *Subject) (repro.Check, error) {
	buildPlan := stripTriggerFlags(s.Failed.Plan)
	controls := []plan.BuildPlan{buildPlan.With("-O0"), buildPlan.With("-O2"), stripInstructionSetFlags(buildPlan).With("-O0")}
	for _, control := range controls {
		if slices.Equal(control.Flags(), s.Failed.Plan.Flags()) {
			continue
		}
		if build, err := s.runOnFailed(ctx, control); err != nil || build.Result == repro.Pass {
			return clean, err
		}
	}
	if !s.hasPassingRelease() {
		return suspectIf(true), nil
	}
	other, err := s.Run(ctx, s.convertPlan(plan.OtherFamily(s.Failed.Toolchain.Family)).With("-O0"), Options{})
	return suspectIf(other.Execution != nil && other.Result != repro.Pass), err
}

// stripInstructionSetFlags removes the flags that select instructions, and keeps those that change the ABI or the types.
func stripInstructionSetFlags(buildPlan plan.BuildPlan) plan.BuildPlan {
	prefixes := []string{"-march", "-mcpu", "-mtune", "-mavx", "-msse", "-mssse", "-mbmi", "-mthumb", "-maltivec", "-mvsx"}
	return buildPlan.Without(func(option command.Option) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(option[0], prefix) })
	})
}

// checkOtherTarget is for IR that fails in every build, where only the report says what is correct.
func checkOtherTarget(ctx context.Context, s *Subject) (repro.Check, error) {
	buildPlan := stripTriggerFlags(s.Failed.Plan).AtO0()
	triple := s.Planner.SelectOtherTriple(buildPlan)
	build, err := s.Run(ctx, s.Planner.RetargetPlan(buildPlan, triple), Options{IsLocal: true})
	if build.Execution == nil {
		return withCode(repro.ConsistentBehaviour, suspectIf(!s.hasPassingRelease())), err
	}
	return suspectIf(build.Result != repro.Pass, triple), err
}
