package ubcheck

import (
	"context"
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// The checks in this file build the program unoptimized in two ways that a valid program cannot distinguish.

// A variant is one of those two builds.
type variant struct {
	name      string
	buildPlan plan.BuildPlan
}

// compareVariants returns a suspect result, with both behaviours, if the variants differ.
// The first is run twice, since the output may vary by itself.
func (s *Subject) compareVariants(ctx context.Context, first, second variant) (repro.Check, error) {
	builds, err := s.runEach(ctx, Options{}, first.buildPlan, second.buildPlan)
	if err != nil || builds[0].Execution == nil || builds[1].Execution == nil {
		return skipped, err
	}
	if builds[0].hasSameExecution(builds[1]) {
		return clean, nil
	}
	rerun, err := s.Run(ctx, first.buildPlan, Options{IsRerun: true})
	if !rerun.hasSameExecution(builds[0]) {
		return skipped, err
	}
	return newCheck(repro.Suspect, first.name+": "+builds[0].Execution.String()+"\n"+second.name+": "+builds[1].Execution.String()), nil
}

// checkUninitialized fills automatic variables in two ways. Unlike MemorySanitizer, this works on every target and for C++.
// A miscompiled program can read an uninitialized stack slot too, so a proof needs both compilers, or one whose -O0 is not suspected.
func checkUninitialized(ctx context.Context, s *Subject) (repro.Check, error) {
	result := skipped
	for _, family := range []toolchain.Family{toolchain.GCC, toolchain.LLVM} {
		fill := func(name string) variant {
			return variant{name, stripTriggerFlags(s.convertPlan(family)).With("-O0", "-ftrivial-auto-var-init="+name)}
		}
		check, err := s.compareVariants(ctx, fill("zero"), fill("pattern"))
		if err != nil || check.Status == repro.Clean || check.Status == repro.Skipped && s.Failed.Plan.IsUnoptimized() {
			return check, err
		}
		if check.Status == repro.Suspect {
			result = newCheck(repro.Proven, check.Quote)
		}
	}
	return result, nil
}

// checkLiteralAddresses finds a comparison of string literals' addresses. With -fwritable-strings no two literals share storage.
func checkLiteralAddresses(ctx context.Context, s *Subject) (repro.Check, error) {
	const flag = "-fwritable-strings"
	if !s.Failed.Plan.Contains(`"`) {
		return clean, nil
	}
	buildPlan := stripTriggerFlags(s.convertPlan(toolchain.LLVM)).With("-O0")
	check, err := s.compareVariants(ctx, variant{"default", buildPlan}, variant{flag, buildPlan.With(flag)})
	if check.Status == repro.Suspect {
		return suspectIf(true, flag), err
	}
	return check, err
}

// checkContraction explains a rounding difference by fused multiply-adds, which either build may have used.
func checkContraction(ctx context.Context, s *Subject) (repro.Check, error) {
	const flag = "-ffp-contract=off"
	if s.Reference == nil || !judge.IsWithinRounding(*s.Failed.Execution, s.Oracle.Expected) ||
		slices.Contains(s.Failed.Plan.Flags(), flag) {
		return clean, nil
	}
	failed, err := s.runOnFailed(ctx, s.Failed.Plan.With(flag))
	if err != nil {
		return skipped, err
	}
	reference, err := s.Run(ctx, s.Reference.Plan.With(flag), Options{Toolchain: &s.Reference.Toolchain})
	if failed.hasSameExecution(reference) {
		return newCheck(repro.Proven, "", flag), nil
	}
	return clean, err
}
