package experiment

import (
	"context"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// FunctionFailure is a failure that a counterexample shows. Another build plan has the same failure if
// the function keeps its signature, is defined on the same input, and has the same violation there.
type FunctionFailure struct {
	difftest.Counterexample
	signature *llvmir.Type
}

// newFunctionFailure returns the newest failure of results, which counterexample shows for a function of type signature.
func (s session) newFunctionFailure(results series, counterexample difftest.Counterexample, signature *llvmir.Type) *Failure {
	failure := s.newFailure(results, nil)
	if failure != nil {
		failure.Function = &FunctionFailure{Counterexample: counterexample, signature: signature}
	}
	return failure
}

// runFunction compiles buildPlan with chain, and compares the failure's function with its IR.
func (p FailurePredicate) runFunction(ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain) (RunResult, error) {
	s, run := p.newSession(), p.runMachineFunction
	if buildPlan.Last().Tool == "opt" {
		run = p.runOptimizedFunction
	}
	a, report, err := run(ctx, s, buildPlan, chain)
	result := RunResult{Result: repro.Unusable, Detail: a.compile.Detail, Compile: a.compile, Exits: a.exits, Plan: a.buildPlan}
	switch {
	case len(report.Counterexamples) > 0:
		found := report.Counterexamples[0]
		result.Result, result.Detail = repro.OtherFailure, summarizeCounterexample(found)+" instead of "+found.Expected
		if found.Violation == p.Function.Violation {
			result.Result = repro.Fail
		}
	case report.ComparedCount > 0:
		result.Result = repro.Pass
	}
	return result, err
}

func (p FailurePredicate) runOptimizedFunction(
	ctx context.Context, s session, buildPlan plan.BuildPlan, chain toolchain.Toolchain,
) (attempt, difftest.Report, error) {
	run, err := s.optimize(ctx, buildPlan, chain)
	if run.output == nil {
		return run.attempt, difftest.Report{}, err
	}
	return run.attempt, compareOnInput(run.transformation, p.Function.Counterexample, p.Function.signature), nil
}

func (p FailurePredicate) runMachineFunction(
	ctx context.Context, s session, buildPlan plan.BuildPlan, chain toolchain.Toolchain,
) (attempt, difftest.Report, error) {
	build, err := s.compileObject(ctx, buildPlan, chain)
	if err != nil || !build.hasObject() {
		return build.attempt, difftest.Report{}, err
	}
	build.module, err = s.loadCompiledModule(ctx, build.buildPlan, chain)
	if build.module == nil {
		return build.attempt, difftest.Report{}, err
	}
	function := build.module.FindFunction(p.Function.Function)
	if function == nil || !function.IsDefinition() || !function.Type.Equal(p.Function.signature) {
		return build.attempt, difftest.Report{}, nil
	}
	reference := difftest.NewReference(build.module, function, []execution.Input{p.Function.Input}, difftest.DefaultStepLimit)
	if chain.Family == toolchain.LLVM {
		build.program.UpperBits = upperBitsPattern
	}
	report, err := reference.Check(ctx, s.newMachineSubject(build, function.Name))
	return build.attempt, report, err
}

// loadCompiledModule returns the unoptimized IR that chain compiles for buildPlan, or nil.
func (s session) loadCompiledModule(ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain) (*llvmir.Module, error) {
	if chain.Family != toolchain.LLVM {
		_, module, err := s.loadModule(ctx, buildPlan)
		return module, err
	}
	if buildPlan.Language != repro.IR {
		reference, _ := buildPlan.ToReference()
		_, module, err := s.printIR(ctx, reference, chain)
		return module, err
	}
	layout, err := s.queryLayout(ctx, buildPlan, chain)
	if layout == nil {
		return nil, err
	}
	reference, _ := buildPlan.With("-data-layout=" + layout.Text).ToReference()
	_, module, err := s.printIR(ctx, reference, chain)
	if module == nil {
		return nil, err
	}
	return replaceLayout(module, layout), nil
}

// newFunctionTest returns the interestingness test for a failure of a function. The interpreter
// rejects a candidate that is undefined on the input, so no sanitizer is needed.
func (p FailurePredicate) newFunctionTest(ctx context.Context) (InterestingnessTest, error) {
	if p.Plan.Language != repro.IR {
		return nil, NotApplicableError(repro.FunctionIsNotIR)
	}
	requireResult := func(expected repro.Result, chain toolchain.Toolchain, flags ...string) InterestingnessTest {
		return func(ctx context.Context, buildPlan plan.BuildPlan) (bool, error) {
			run, err := p.RunPlan(ctx, buildPlan.With(flags...), chain)
			return run.Result == expected, err
		}
	}
	// A build that is correct on the whole source must stay correct, so that the reduction keeps to one bug.
	var controls []InterestingnessTest
	if p.PassingToolchain != nil {
		controls = append(controls, requireResult(repro.Pass, *p.PassingToolchain))
	}
	if p.Plan.Last().Tool != "opt" {
		controls = append(controls, requireResult(repro.Pass, p.Toolchain, "-O0"))
	}
	for _, control := range controls {
		if isCorrect, err := control(ctx, p.Plan); isCorrect || err != nil {
			return combineTests([]InterestingnessTest{requireResult(repro.Fail, p.Toolchain), control}), err
		}
	}
	if p.Plan.Last().Tool != "opt" {
		return nil, NotApplicableError(repro.NoPassingBuild)
	}
	return requireResult(repro.Fail, p.Toolchain), nil
}

// PrintCorrectOutput returns text that buildPlan, which must print text, may correctly give: the output
// of the passing toolchain or, for opt, the unchanged input. It returns "" if there is neither.
func (p FailurePredicate) PrintCorrectOutput(ctx context.Context, buildPlan plan.BuildPlan) (string, error) {
	chain := p.Toolchain
	switch {
	case p.PassingToolchain != nil:
		chain = *p.PassingToolchain
		if run, err := p.RunPlan(ctx, p.Plan, chain); run.Result != repro.Pass {
			return "", err
		}
	case buildPlan.Last().Tool == "opt":
		buildPlan, _ = buildPlan.ToReference()
	default:
		return "", nil
	}
	a, err := p.newSession().runPlan(ctx, buildPlan, chain, runOptions{collectListing: true, isVerbatim: true})
	return a.listing, err
}

// RunFileCheck runs buildPlan with chain, and matches its output against the CHECK lines of its first file.
// The result is repro.Fail for a mismatch, and repro.Unusable if either tool cannot run.
func (p FailurePredicate) RunFileCheck(ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain) (repro.Result, error) {
	a, err := p.newSession().runPlan(ctx, buildPlan, chain, runOptions{collectListing: true, isVerbatim: true})
	buildPlan.Checks = &repro.Command{Tool: "FileCheck"}
	job, isInstalled := p.Planner.NewFileCheckJob(buildPlan, a.listing)
	if err != nil || a.compile.Status != judge.Finished || !isInstalled || strings.TrimSpace(a.listing) == "" {
		return repro.Unusable, err
	}
	outcome, err := p.Runner.Run(ctx, job)
	switch {
	case err != nil:
		return repro.Unusable, err
	case outcome.Last().OK():
		return repro.Pass, nil
	case outcome.Last().Status == 1:
		return repro.Fail, nil
	}
	return repro.Unusable, nil
}
