package experiment

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/crash"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Failure is the newest run that showed the symptom, from which a root-cause search starts.
type Failure struct {
	Plan      plan.BuildPlan
	Toolchain toolchain.Toolchain
	// Compile is how the compilers ended.
	Compile judge.CompileResult
	// Oracle is set when the symptom is in the built program's behaviour, and Execution is then what the program did.
	Oracle    *judge.Oracle
	Execution repro.Execution
	// Function is set when the symptom is a counterexample to one function.
	Function *FunctionFailure
	// CPU is the time of the slowest step.
	CPU time.Duration
	// PassingToolchain is the nearest release that passes, preferring a later one. It may be nil.
	PassingToolchain *toolchain.Toolchain
	Claim            judge.Claim
}

// FailurePredicate tests whether another source, command or compiler shows a given failure.
// A crash is compared with the one that we saw, and no longer with the report's.
type FailurePredicate struct {
	Environment
	Failure
}

// NewPredicate returns the predicate for failure. Its runs bypass the run cache.
func (e Environment) NewPredicate(failure Failure) FailurePredicate {
	e.Runner = transientRunner{Runner: e.Runner}
	p := FailurePredicate{Environment: e, Failure: failure}
	if p.IsCrash() {
		p.Claim.Crashes, p.Claim.Hang = []crash.Crash{failure.Compile.Crash}, false
	}
	return p
}

// transientRunner marks each job as Transient, and caps each step at cpuLimit unless that is zero.
type transientRunner struct {
	runner.Runner
	cpuLimit time.Duration
}

func (t transientRunner) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	job.Transient, job.Steps = true, slices.Clone(job.Steps)
	for i := range job.Steps {
		if t.cpuLimit > 0 {
			job.Steps[i].CPULimit = min(job.Steps[i].CPULimit, t.cpuLimit)
		}
	}
	return t.Runner.Run(ctx, job)
}

// IsCrash reports whether the failure is a compiler crash or fatal error.
func (p FailurePredicate) IsCrash() bool {
	return p.Compile.Status == judge.Crashed || p.Compile.Status == judge.FatalError
}

// IsMiscompile reports whether the failure is in the behaviour of the built program or function.
func (p FailurePredicate) IsMiscompile() bool {
	return (p.Oracle != nil || p.Function != nil) && p.Compile.Status == judge.Finished
}

// ComputeTimeout returns the CPU time after which a run of a smaller input counts as a hang.
func (p FailurePredicate) ComputeTimeout() time.Duration { return time.Second + 10*p.CPU }

// RunResult is what one run showed.
type RunResult struct {
	// Result is repro.Fail only for the predicate's own failure.
	Result  repro.Result
	Detail  string
	Compile judge.CompileResult
	// Exits has one entry for each step that started.
	Exits []repro.Exit
	// Listing is the text that the last compiler wrote, if [FailurePredicate.RunWithListing] made the run.
	Listing string
	// Plan is the one that ran, which may have been adapted to a toolchain other than the failure's.
	Plan plan.BuildPlan
}

// RunPlan runs buildPlan with chain.
func (p FailurePredicate) RunPlan(ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain) (RunResult, error) {
	return p.run(ctx, buildPlan, chain, runOptions{})
}

// RunWithListing runs a build plan whose output is text on the failure's toolchain, and returns that text too.
func (p FailurePredicate) RunWithListing(ctx context.Context, buildPlan plan.BuildPlan) (RunResult, error) {
	return p.run(ctx, buildPlan, p.Toolchain, runOptions{collectListing: true})
}

func (p FailurePredicate) newSession() session {
	return session{Environment: p.Environment, claim: p.Claim}
}

func (p FailurePredicate) run(
	ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain, options runOptions,
) (_ RunResult, err error) {
	if p.Function != nil && !options.collectListing && !slices.Contains(buildPlan.Flags(), "-emit-llvm") {
		return p.runFunction(ctx, buildPlan, chain)
	}
	s, isFailingToolchain := p.newSession(), chain.Name == p.Toolchain.Name
	options.isVerbatim = isFailingToolchain
	var a attempt
	if p.Compile.Status == judge.Mismatched {
		a, err = s.compileAndCheck(ctx, buildPlan, chain, false)
	} else {
		a, err = s.runPlan(ctx, buildPlan, chain, options)
	}
	if err != nil {
		return RunResult{}, err
	}
	result := RunResult{Detail: a.compile.Detail, Compile: a.compile, Exits: a.exits, Listing: a.listing, Plan: a.buildPlan}
	if p.Oracle != nil && p.IsMiscompile() && buildPlan.Executes {
		result.Result, result.Detail = s.evaluateExecution(a, *p.Oracle)
	} else {
		result.Result = p.Claim.EvaluateSeries([]judge.CompileResult{p.Compile, a.compile}, p.Plan.CompileLimit())[1]
	}
	if result.Result == repro.Fail && isFailingToolchain && !p.isIdentical(a) {
		result.Result = repro.OtherFailure
	}
	return result, nil
}

// isIdentical is stricter than a match with a report, since one compiler build always prints one failure in the same way.
func (p FailurePredicate) isIdentical(a attempt) bool {
	switch {
	case p.IsMiscompile():
		// Wrong output is often garbage, which any edit changes.
		return a.execution != nil && a.execution.HasSameExit(p.Execution)
	case p.IsCrash():
		original, current := p.Compile.Crash, a.compile.Crash
		getInnermostFrame := func(c crash.Crash) []string { return c.Frames[:min(1, len(c.Frames))] }
		// A crash after an error message is a less severe bug than one on valid code.
		isStillValid := !hasSourceError(a.compile) || hasSourceError(p.Compile)
		isSameLocation := original.Cause != crash.UnknownCause || slices.Equal(getInnermostFrame(current), getInnermostFrame(original))
		return isStillValid && current.Signature() == original.Signature() && isSameLocation
	}
	return a.compile.Status == p.Compile.Status && a.compile.Detail == p.Compile.Detail
}

func hasSourceError(compile judge.CompileResult) bool {
	return slices.ContainsFunc(compile.Errors, func(d judge.Diagnostic) bool {
		return d.Location != "" && !strings.Contains(compile.Log, "internal compiler error: "+d.Message)
	})
}
