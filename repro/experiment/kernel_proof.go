package experiment

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strconv"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/kernel"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/plan"
)

// A gpuProof is a counterexample to GPU code that recurred in a new process.
type gpuProof struct {
	difftest.Counterexample
	runIndex int
	function *llvmir.Function
	// inputs are launched together, and the one at index is the counterexample's.
	// There are several if a device function is wrong only while the other threads have other inputs.
	inputs []execution.Input
	index  int
	// control is the build that gives the expected result.
	control repro.Probe
}

// selectProof returns the first confirmed counterexample of the newest release that has one.
// If there is none, rejection says why the first counterexample was rejected.
func (t *gpuTest) selectProof(ctx context.Context) (_ *gpuProof, rejection string, _ error) {
	count := 0
	for index, run := range slices.Backward(t.runs) {
		// One release does not get every attempt, so that an older one is tried too.
		for _, counterexample := range run.report.Counterexamples[:min(len(run.report.Counterexamples), maxMachineConfirmations/2)] {
			if count++; count > maxMachineConfirmations {
				return nil, rejection, nil
			}
			p := &gpuProof{Counterexample: counterexample, runIndex: index, function: run.module.FindFunction(counterexample.Function)}
			reason, err := t.confirmProof(ctx, p)
			if err != nil || reason == "" {
				return p, "", err
			}
			rejection = cmp.Or(rejection, describeRejection(counterexample, reason))
		}
	}
	return nil, rejection, nil
}

// confirmProof sets p's inputs and control. It returns why p is not confirmed, or "".
func (t *gpuTest) confirmProof(ctx context.Context, p *gpuProof) (string, error) {
	p.inputs = []execution.Input{p.Input}
	isRepeated, err := t.rerunProof(ctx, p)
	if err == nil && !isRepeated && t.widenToWarp(p) {
		isRepeated, err = t.rerunProof(ctx, p)
	}
	if err != nil || !isRepeated {
		return "a second launch gives another result", err
	}
	for _, findControl := range []func(context.Context, *gpuProof) (bool, error){t.tryOtherReleases, t.tryOtherFlags, t.tryHost} {
		if isFound, err := findControl(ctx, p); err != nil || isFound {
			return "", err
		}
	}
	return "no other build gives the expected result", nil
}

// rerunProof varies what is not the compiler's, so that a fault of NVIDIA's PTX optimizer is not attributed to LLVM.
func (t *gpuTest) rerunProof(ctx context.Context, p *gpuProof) (bool, error) {
	report, err := t.checkProofInput(ctx, p, t.runs[p.runIndex], func(program *kernel.Program) {
		program.IsRerun, program.IsVaried = true, true
	})
	return slices.ContainsFunc(report.Counterexamples, func(c difftest.Counterexample) bool {
		return c.Violation == p.Violation && c.Location == p.Location && c.Actual == p.Actual
	}), err
}

// widenToWarp gives p the inputs that were launched with its own, and reports whether there are others.
// A fault ends a whole launch, so it cannot be attributed to one of them.
func (t *gpuTest) widenToWarp(p *gpuProof) bool {
	entry, err := kernel.NewEntry(t.runs[p.runIndex].module, p.Function)
	if err != nil || p.Violation == difftest.Crash {
		return false
	}
	newest := t.references[slices.IndexFunc(t.references, func(r *difftest.Reference) bool { return r.Function.Name == p.Function })]
	for batch := range slices.Chunk(newGPUReference(entry, newest.Inputs).Inputs, entry.CountInputsPerLaunch()) {
		if index := slices.IndexFunc(batch, func(input execution.Input) bool { return reflect.DeepEqual(input, p.Input) }); index >= 0 {
			p.inputs, p.index = batch, index
			break
		}
	}
	return len(p.inputs) > 1
}

// A threadSubject launches all of inputs, and returns the result of the one at index.
type threadSubject struct {
	program *kernel.Program
	inputs  []execution.Input
	index   int
}

// Run implements [difftest.Subject].
func (s threadSubject) Run(ctx context.Context, _ []execution.Input) ([]execution.Result, error) {
	results, err := s.program.Run(ctx, s.inputs)
	if err != nil {
		return nil, err
	}
	return results[s.index:][:1], nil
}

// checkProofInput compares run's code with its own IR on p's input. configure may be nil.
func (t *gpuTest) checkProofInput(ctx context.Context, p *gpuProof, run gpuRun, configure func(*kernel.Program)) (difftest.Report, error) {
	program, err := t.newProgram(ctx, &run, p.function)
	if program == nil {
		return difftest.Report{}, err
	}
	if configure != nil {
		configure(program)
	}
	reference := newGPUReference(program.Entry, []execution.Input{p.Input})
	if len(reference.Inputs) == 0 || len(newGPUReference(program.Entry, p.inputs).Inputs) < len(p.inputs) {
		return difftest.Report{}, nil
	}
	return reference.Check(ctx, threadSubject{program, p.inputs, p.index})
}

// tryControl reports whether the code of run gives the result that p expects, and then records it as p's control.
func (t *gpuTest) tryControl(ctx context.Context, p *gpuProof, run gpuRun, change string, configure func(*kernel.Program)) (bool, error) {
	program, err := t.newProgram(ctx, &run, p.function)
	if program == nil {
		return false, err
	}
	if configure != nil {
		configure(program)
	}
	results, err := program.Run(ctx, p.inputs)
	if err != nil || !difftest.Refines(p.function.Type.Element, p.ExpectedResult, results[p.index]) {
		return false, err
	}
	p.control = repro.Probe{Change: change, Toolchain: run.toolchain.Name}
	return true, nil
}

func (t *gpuTest) tryOtherReleases(ctx context.Context, p *gpuProof) (bool, error) {
	for _, run := range slices.Backward(t.runs) {
		if len(run.report.Counterexamples) > 0 || run.report.ComparedCount == 0 {
			continue
		}
		if isFound, err := t.tryControl(ctx, p, run, "the same flags", nil); err != nil || isFound {
			return isFound, err
		}
	}
	return false, nil
}

// tryOtherFlags tries the default instruction selector, other optimization levels, and then each older generation of processors.
func (t *gpuTest) tryOtherFlags(ctx context.Context, p *gpuProof) (bool, error) {
	run := t.runs[p.runIndex]
	if t.runner.openCL != nil {
		const option = "-cl-opt-disable"
		unoptimized := *t.runner.openCL
		unoptimized.Options = append(slices.Clip(unoptimized.Options), option)
		return t.tryControl(ctx, p, run, option, func(program *kernel.Program) { program.Executor = unoptimized })
	}
	type variant struct {
		buildPlan plan.BuildPlan
		change    string
	}
	var variants []variant
	base := run.buildPlan
	if usesGlobalISel(base.Flags()) {
		isSelector := func(option command.Option) bool { return usesGlobalISel(option) }
		variants = append(variants, variant{base.Without(isSelector), "-global-isel=0"})
	}
	// Unoptimized code often needs a stack, which the simulator lacks.
	for _, level := range []string{"-O0", "-O1"} {
		if level != run.buildPlan.Level() {
			variants = append(variants, variant{base.With(level), level})
		}
	}
	for older, flag := base.ForOlderGPU(); flag != ""; older, flag = older.ForOlderGPU() {
		variants = append(variants, variant{older, flag})
	}
	for _, v := range variants {
		var err error
		if run.attempt, err = t.runPlan(ctx, v.buildPlan, run.toolchain, runOptions{collectListing: true}); err != nil {
			return false, err
		}
		if isFound, err := t.tryControl(ctx, p, run, v.change, nil); err != nil || isFound {
			return isFound, err
		}
	}
	return false, nil
}

// tryHost runs a device function on this machine's processor. That needs another caller, so it
// counts only if the generated kernel has called the function successfully on some input.
func (t *gpuTest) tryHost(ctx context.Context, p *gpuProof) (bool, error) {
	run := t.runs[p.runIndex]
	chain, missing := t.findNewestToolchain(plan.BuildPlan{}.ToUnoptimizedCode(""))
	if p.Input.ThreadCount > 0 || p.Violation == difftest.Crash || missing != "" || run.report.AgreedCount == 0 {
		return false, nil
	}
	result, err := t.runUnoptimized(ctx, plan.BuildPlan{}, chain, run.module, p.Function, p.Input)
	if err != nil || !difftest.Refines(p.function.Type.Element, p.ExpectedResult, result) {
		return false, err
	}
	p.control = repro.Probe{Change: "-mtriple=" + t.Planner.FindMachineTriple(plan.BuildPlan{}), Toolchain: chain.Name}
	return true, nil
}

// newProofOutcome judges every release on p's input.
func (t *gpuTest) newProofOutcome(ctx context.Context, p *gpuProof) (Outcome, error) {
	var results series
	for index, run := range t.runs {
		result, detail, err := t.evaluateOnProofInput(ctx, p, index)
		if err != nil {
			return Outcome{}, err
		}
		results.add(run.attempt, result, detail)
	}
	o, failed := t.newGPUOutcome(results), t.runs[p.runIndex]
	o.addConfirmedCounterexample(p.Counterexample, failed.toolchain.Name, t.runner.name, p.control)
	o.Counterexample.Target = kernel.ReadTarget(failed.listing).Processor
	if t.runner.openCL != nil {
		o.Counterexample.Target = ""
	}
	switch {
	case p.Input.ThreadCount > 0:
		o.addNotes(repro.NewNote(repro.KernelLaunched, strconv.Itoa(p.Input.ThreadCount)))
	case len(p.inputs) > 1:
		o.addNotes(repro.NewNote(repro.WrongOnlyInWarp, strconv.Itoa(p.index), strconv.Itoa(len(p.inputs))))
	}
	o.addEnvironmentNote(p.Counterexample)
	// A device may be too old for the newest release's code, which must not make an older failure look current.
	if last := len(t.runs) - 1; t.runs[last].isCompiled() && results.runs[last].Result == repro.Unusable {
		note := repro.NewNote(repro.NewestNotLaunched, t.runs[last].toolchain.Name)
		o.Checks = append(o.Checks, repro.Check{Note: note, Status: repro.Suspect})
	}
	return o, nil
}

func (t *gpuTest) evaluateOnProofInput(ctx context.Context, p *gpuProof, index int) (repro.Result, string, error) {
	run := t.runs[index]
	result, detail := run.evaluate()
	switch {
	case index == p.runIndex:
		return repro.Fail, summarizeCounterexample(p.Counterexample), nil
	case run.report.ComparedCount == 0, index > p.runIndex && result != repro.Pass:
		return result, detail, nil
	}
	report, err := t.checkProofInput(ctx, p, run, nil)
	switch {
	case err != nil:
		return "", "", err
	case len(report.Counterexamples) > 0 && index < p.runIndex:
		return repro.Fail, summarizeCounterexample(report.Counterexamples[0]), nil
	case len(run.report.Counterexamples) > 0:
		return repro.OtherFailure, summarizeCounterexample(run.report.Counterexamples[0]), nil
	}
	run.report = report
	result, detail = run.evaluate()
	return result, detail, nil
}
