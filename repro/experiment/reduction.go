package experiment

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/repro/ubcheck"
)

// NotApplicableError is the error of a search whose result could not be trusted. Its value is the code of the reason.
type NotApplicableError repro.Code

func (e NotApplicableError) Error() string { return "the search is not applicable: " + string(e) }

// ToNote returns the reason as a note that is not yet worded.
func (e NotApplicableError) ToNote() repro.Note { return repro.NewNote(repro.Code(e)) }

// InterestingnessTest reports whether a changed build plan still shows a failure that is the compiler's fault.
type InterestingnessTest func(context.Context, plan.BuildPlan) (bool, error)

// NewInterestingnessTest returns the interestingness test for a reduction. The error is a [NotApplicableError] if a
// smaller input could not be validated.
func (p FailurePredicate) NewInterestingnessTest(ctx context.Context) (InterestingnessTest, error) {
	if p.Compile.Status != judge.Exhausted && p.Execution.Limit != repro.CPULimit {
		p.Runner = transientRunner{Runner: p.Runner, cpuLimit: p.ComputeTimeout()}
	}
	stillFails := func(ctx context.Context, buildPlan plan.BuildPlan) (bool, error) {
		run, err := p.RunPlan(ctx, buildPlan, p.Toolchain)
		return run.Result == repro.Fail, err
	}
	switch {
	case p.IsCrash():
		return stillFails, nil
	case p.Function != nil:
		return p.newFunctionTest(ctx)
	case p.Compile.Status == judge.Mismatched:
		return nil, NotApplicableError(repro.EmptySourceFails)
	case p.IsMiscompile() && (!p.Plan.Language.IsCLike() || len(p.Plan.Commands) > 1):
		return nil, NotApplicableError(repro.ReductionUncheckable)
	}
	tests, err := p.listReferenceTests(ctx)
	if err != nil {
		return nil, err
	}
	if p.Compile.Status == judge.Exhausted {
		// A run that still hangs takes the whole time limit, so that test is last.
		return combineTests(append(tests, stillFails)), nil
	}
	if len(tests) == 0 {
		return nil, NotApplicableError(repro.NoPassingBuild)
	}
	if p.IsMiscompile() {
		definednessTests, err := p.listDefinednessTests(ctx)
		if err != nil {
			return nil, err
		}
		tests = append(tests, definednessTests...)
	}
	return combineTests(append([]InterestingnessTest{stillFails}, tests...)), nil
}

// combineTests stops at the first test that returns false, so tests should start with the cheapest.
func combineTests(tests []InterestingnessTest) InterestingnessTest {
	return func(ctx context.Context, buildPlan plan.BuildPlan) (bool, error) {
		for _, test := range tests {
			if ok, err := test(ctx, buildPlan); !ok || err != nil {
				return false, err
			}
		}
		return true, nil
	}
}

// listReferenceTests returns a test for each other build that passes on the whole source, and so must pass on a reduced one.
func (p FailurePredicate) listReferenceTests(ctx context.Context) ([]InterestingnessTest, error) {
	requirePass := func(chain toolchain.Toolchain, convert func(plan.BuildPlan) plan.BuildPlan) InterestingnessTest {
		return func(ctx context.Context, buildPlan plan.BuildPlan) (bool, error) {
			run, err := p.RunPlan(ctx, convert(buildPlan), chain)
			return run.Result == repro.Pass && run.Compile.Status == judge.Finished, err
		}
	}
	var candidates []InterestingnessTest
	if p.IsMiscompile() {
		otherLevel := "-O0"
		if p.Plan.IsUnoptimized() {
			otherLevel = "-O2"
		}
		candidates = append(candidates, requirePass(p.Toolchain, func(b plan.BuildPlan) plan.BuildPlan { return b.With(otherLevel) }))
	}
	if p.PassingToolchain != nil {
		candidates = append(candidates, requirePass(*p.PassingToolchain, func(b plan.BuildPlan) plan.BuildPlan { return b }))
	}
	convertToOtherFamily := func(b plan.BuildPlan) plan.BuildPlan {
		b, _ = b.ConvertToFamily(plan.OtherFamily(b.Family()))
		return b.With("-O0")
	}
	if other := convertToOtherFamily(p.Plan); other.Family() != p.Plan.Family() {
		if chains, _ := p.Planner.ListToolchains(other); len(chains) > 0 {
			candidates = append(candidates, requirePass(chains[len(chains)-1], convertToOtherFamily))
		}
	}
	passes, err := parallel.Map(ctx, candidates, func(ctx context.Context, test InterestingnessTest) (bool, error) {
		return test(ctx, p.Plan)
	})
	var tests []InterestingnessTest
	for i, test := range candidates {
		if passes[i] && (!p.IsMiscompile() || p.Oracle.Known) {
			tests = append(tests, test)
		}
	}
	return tests, err
}

// listDefinednessTests returns the tests that a program causes no new warning, and passes the checks for undefined behaviour.
func (p FailurePredicate) listDefinednessTests(ctx context.Context) ([]InterestingnessTest, error) {
	originalWarnings, err := p.listWarnings(ctx, p.Plan)
	if err != nil {
		return nil, err
	}
	if isDefined, err := p.isDefined(ctx, p.Plan); err != nil {
		return nil, err
	} else if !isDefined {
		return nil, NotApplicableError(repro.NoValidatingSanitizer)
	}
	hasNoNewWarning := func(ctx context.Context, buildPlan plan.BuildPlan) (bool, error) {
		warnings, err := p.listWarnings(ctx, buildPlan)
		return !slices.ContainsFunc(warnings, func(flag string) bool { return !slices.Contains(originalWarnings, flag) }), err
	}
	return []InterestingnessTest{hasNoNewWarning, p.isDefined}, nil
}

func (p FailurePredicate) isDefined(ctx context.Context, buildPlan plan.BuildPlan) (bool, error) {
	// A sanitized build is far slower than the failing one.
	if limited, isLimited := p.Runner.(transientRunner); isLimited && limited.cpuLimit > 0 {
		p.Runner = limited.Runner
	}
	s := p.newSession()
	a, err := s.runPlan(ctx, buildPlan, p.Toolchain, runOptions{isVerbatim: true})
	if err != nil {
		return false, err
	}
	r := s.newExecutionSeries([]attempt{a}, *p.Oracle)
	if r.computeRank() != rankCurrentFailure {
		return false, nil
	}
	return ubcheck.IsDefined(ctx, s.newCheckSubject(r, p.Oracle))
}

// listWarnings returns the flags of the warnings that a program causes. They detect faults that a reduction often adds
// and that no sanitizer sees: a missing return, prototype or printf argument.
func (p FailurePredicate) listWarnings(ctx context.Context, buildPlan plan.BuildPlan) ([]string, error) {
	buildPlan = buildPlan.Without(func(option command.Option) bool { return option[0] == "-w" || strings.HasPrefix(option[0], "-W") })
	buildPlan = buildPlan.WithoutLinking().With("-Wall", "-Wno-unused", "-Wno-parentheses", "-Wno-empty-body",
		"-Wno-misleading-indentation", "-pedantic")
	if buildPlan.Language == repro.C {
		buildPlan = buildPlan.With("-Wstrict-prototypes")
	}
	a, err := p.newSession().runPlan(ctx, buildPlan, p.Toolchain, runOptions{isVerbatim: true})
	var flags []string
	for line := range strings.Lines(a.compile.Log) {
		if _, message, isWarning := strings.Cut(strings.TrimSpace(line), ": warning: "); isWarning {
			flags = append(flags, message[strings.LastIndex(message, "[")+1:])
		}
	}
	return flags, err
}
