// Package ubcheck tests whether the input, rather than the compiler, explains a failure.
//
// table.go lists every check. A check proves a fault (a sanitizer's report), or only suspects one (a flag that hides
// the failure). It returns evidence, and package judge decides what follows from it.
package ubcheck

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Subject is a failure to check.
type Subject struct {
	// Run builds and runs a build plan in the same way as Failed. If no toolchain can, the result has no Toolchain.
	Run     func(context.Context, plan.BuildPlan, Options) (Build, error)
	Planner plan.Planner
	Claim   judge.Claim
	// Failed is the newest failing build.
	Failed Build
	// Releases has the same build plan on every toolchain.
	Releases []Build

	// Oracle is nil unless the failure is in the behaviour of a program.
	Oracle *judge.Oracle
	// Reference is a build that behaved as Oracle expects. It may be nil.
	Reference *Build

	// These run a build that several checks need, once.
	runClangSanitized, runWithGCCWarnings, runWithDefiningFlags func() (Build, error)
	// addressSanitizerBuilds is set by a sanitizer rule, and read only by the rules that run afterwards.
	addressSanitizerBuilds []Build
}

// Options control one build.
type Options struct {
	// Toolchain is nil for the newest one that can run the build plan.
	Toolchain *toolchain.Toolchain
	// IsLocal runs the program on this machine or its simulators, even if Failed ran on other hardware.
	IsLocal bool
	// IsRerun bypasses the run cache.
	IsRerun bool
	// CollectListing fills Build.Listing.
	CollectListing bool
	// Env is the program's environment.
	Env []string
}

// Build is one build plan on one toolchain.
type Build struct {
	Plan      plan.BuildPlan
	Toolchain toolchain.Toolchain
	Compile   judge.CompileResult
	// Listing is the text that the last compiler wrote.
	Listing string
	// Exit is that of the last step that started.
	Exit repro.Exit
	// Execution is nil unless the program ran on a machine that has its instructions.
	Execution *repro.Execution
	Result    repro.Result
}

// hasSameExecution reports whether both programs ran, and did the same.
func (b Build) hasSameExecution(other Build) bool {
	return b.Execution != nil && other.Execution != nil && *b.Execution == *other.Execution
}

// RunAll runs the checks that apply to subject, and returns the results in the order of the table.
// If a check for undefined behaviour gives a proof, the others are not run.
func RunAll(ctx context.Context, subject Subject) ([]repro.Check, error) {
	checks, err := subject.findUndefinedBehaviour(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(checks, isProven) {
		others, err := subject.runRules(ctx, otherRules)
		return append(checks, others...), err
	}
	// With -ftrapv or -fsanitize, the report may be about how undefined behaviour is caught.
	if flags := subject.Failed.Plan.Flags(); slices.Contains(flags, "-ftrapv") || command.FindFlagValue(flags, "fsanitize") != "" {
		for i := range checks {
			if isProven(checks[i]) {
				checks[i].Status = repro.Suspect
			}
		}
		checks = slices.Insert(checks, 0, withCode(repro.SanitizerRequested, suspectIf(true)))
	}
	return checks, nil
}

// IsDefined reports whether a C or C++ program passes every check for undefined behaviour.
func IsDefined(ctx context.Context, subject Subject) (bool, error) {
	checks, err := subject.findUndefinedBehaviour(ctx)
	hasFault := slices.ContainsFunc(checks, func(check repro.Check) bool { return isProven(check) || check.Status == repro.Suspect })
	return subject.isCProgram() && !hasFault, err
}

func isProven(check repro.Check) bool { return check.Status == repro.Proven }

// findUndefinedBehaviour runs sanitizerRules, and then screeningRules unless there is a proof already.
func (s *Subject) findUndefinedBehaviour(ctx context.Context) ([]repro.Check, error) {
	s.runClangSanitized = sync.OnceValues(func() (Build, error) { return s.findOrRunClangSanitized(ctx) })
	s.runWithGCCWarnings = sync.OnceValues(func() (Build, error) {
		// GCC finds most faults only when it optimizes.
		return s.Run(ctx, enableWarnings(s.convertPlan(toolchain.GCC)).WithoutLinking().With("-O2", "-Wstrict-aliasing=2"), Options{})
	})
	s.runWithDefiningFlags = sync.OnceValues(func() (Build, error) {
		return s.runOnFailed(ctx, s.Failed.Plan.With(noStrictAliasing, wrapOverflow))
	})
	checks, err := s.runRules(ctx, sanitizerRules)
	if err != nil || slices.ContainsFunc(checks, isProven) {
		return checks, err
	}
	others, err := s.runRules(ctx, screeningRules)
	return append(checks, others...), err
}

func (s *Subject) runRules(ctx context.Context, rules []rule) ([]repro.Check, error) {
	applicable := slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !r.applies(s) })
	return parallel.Map(ctx, applicable, func(ctx context.Context, r rule) (repro.Check, error) {
		check, err := r.run(ctx, s)
		check.Code = cmp.Or(check.Code, r.code)
		return check, err
	})
}

func (s *Subject) isProgram() bool { return s.Oracle != nil }

func (s *Subject) isIRProgram() bool { return s.isProgram() && s.Failed.Plan.Language == repro.IR }

// isCProgram reports whether the failure is that of a C or C++ program that either compiler can build in one command.
func (s *Subject) isCProgram() bool {
	_, isPortable := s.Failed.Plan.ConvertToFamily(toolchain.LLVM)
	return s.isProgram() && isPortable
}

func (s *Subject) isNative() bool {
	local := s.Planner
	local.Hardware = repro.Requirements{}
	return local.DescribeExecutor(s.Failed.Plan) == plan.Native
}

func (s *Subject) hasPassingRelease() bool {
	return slices.ContainsFunc(s.Releases, func(b Build) bool { return b.Result == repro.Pass })
}

// runOnFailed runs buildPlan with the failing toolchain.
func (s *Subject) runOnFailed(ctx context.Context, buildPlan plan.BuildPlan) (Build, error) {
	return s.Run(ctx, buildPlan, Options{Toolchain: &s.Failed.Toolchain})
}

// runEach runs each build plan with the same options.
func (s *Subject) runEach(ctx context.Context, options Options, buildPlans ...plan.BuildPlan) ([]Build, error) {
	return parallel.Map(ctx, buildPlans, func(ctx context.Context, buildPlan plan.BuildPlan) (Build, error) {
		return s.Run(ctx, buildPlan, options)
	})
}

// convertPlan returns the failing build plan for the driver of family.
func (s *Subject) convertPlan(family toolchain.Family) plan.BuildPlan {
	buildPlan, _ := s.Failed.Plan.ConvertToFamily(family)
	return buildPlan
}

var (
	clean   = repro.Check{Status: repro.Clean}
	skipped = repro.Check{Status: repro.Skipped}
)

// newCheck returns a result that has the code of its rule.
func newCheck(status repro.CheckStatus, quote string, values ...string) repro.Check {
	return repro.Check{Status: status, Note: repro.Note{Values: values, Quote: quote}}
}

// withCode replaces the code of a rule with a more specific one.
func withCode(code repro.Code, check repro.Check) repro.Check {
	check.Code = code
	return check
}

// suspectIf returns a suspect result with values if condition is true, and otherwise a clean one.
func suspectIf(condition bool, values ...string) repro.Check {
	if condition {
		return newCheck(repro.Suspect, "", values...)
	}
	return clean
}
