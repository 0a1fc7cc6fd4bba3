package experiment

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/kernel"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/plan"
)

// A gpuTest is one build plan on one device or on the simulator.
type gpuTest struct {
	session
	runner    gpuRunner
	buildPlan plan.BuildPlan
	// references are those of the newest release's IR. Their inputs are used for every release.
	references []*difftest.Reference
	// unmodeled has the functions whose usual path the interpreter refuses, with inputs but no results.
	unmodeled []*difftest.Reference
	runs      []gpuRun
}

// A gpuRun is one release's code, compared with the references.
type gpuRun struct {
	attempt
	// module is the unoptimized IR as that release reads it, or nil.
	module *llvmir.Module
	report difftest.Report
	// device and rejection are those of a [kernel.Program].
	device, rejection string
}

// run returns an outcome without runs, and with a gap that says why, if no code could be launched.
func (t *gpuTest) run(ctx context.Context, attempts []attempt) (Outcome, error) {
	var module *llvmir.Module
	var err error
	for _, a := range slices.Backward(attempts) {
		if a.isCompiled() && module == nil && err == nil {
			module, err = t.loadReleaseModule(ctx, a, nil)
		}
	}
	if err != nil {
		return Outcome{}, err
	}
	if gap := t.prepareReferences(module); gap != nil {
		return Outcome{Evidence: repro.Evidence{Gaps: []repro.Gap{{Kind: repro.ConfigurationGap, Note: *gap}}}}, nil
	}
	t.runs, err = parallel.Map(ctx, attempts, func(ctx context.Context, a attempt) (gpuRun, error) { return t.runRelease(ctx, a, module) })
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := t.evaluateRuns(ctx)
	if err == nil && outcome.Counterexample == nil && len(t.unmodeled) > 0 {
		outcome, err = t.compareReleases(ctx, outcome)
	}
	if len(outcome.Runs) == 0 {
		outcome.Gaps = []repro.Gap{t.explainNoLaunch()}
	} else if index := slices.IndexFunc(t.runs, func(run gpuRun) bool { return run.device != "" }); index >= 0 {
		outcome.addNotes(repro.NewNote(repro.RanOnHardware).WithQuote(t.runs[index].device))
	}
	return outcome, err
}

// loadReleaseModule returns the unoptimized IR that a compiled, or nil. newest is that of the newest release, if it is known.
func (t *gpuTest) loadReleaseModule(ctx context.Context, a attempt, newest *llvmir.Module) (*llvmir.Module, error) {
	switch {
	case t.runner.openCL != nil && newest != nil:
		return newest, nil
	case t.runner.openCL != nil:
		chains, _ := t.Planner.ListToolchains(t.buildPlan)
		if len(chains) == 0 {
			return nil, nil
		}
		a.buildPlan, a.toolchain = t.buildPlan, chains[len(chains)-1]
	case a.buildPlan.Language == repro.IR && newest == nil:
		_, module, err := t.loadTargetModule(ctx, a.buildPlan)
		return module, err
	case a.buildPlan.Language == repro.IR:
		return t.loadOwnModule(ctx, a, newest)
	}
	_, module, err := t.printIR(ctx, a.buildPlan.ToGPUReference(), a.toolchain)
	return module, err
}

func (t *gpuTest) runRelease(ctx context.Context, a attempt, newest *llvmir.Module) (run gpuRun, err error) {
	if run.attempt = a; !a.isCompiled() {
		return run, nil
	}
	if run.module, err = t.loadReleaseModule(ctx, a, newest); run.module == nil {
		run.problem = "the unoptimized IR is not available"
		return run, err
	}
	for _, reference := range t.references {
		program, err := t.newProgram(ctx, &run, reference.Function)
		if err != nil {
			return run, err
		}
		if program == nil {
			continue
		}
		if run.module != newest {
			reference = newGPUReference(program.Entry, reference.Inputs)
		}
		report, err := reference.Check(ctx, program)
		if err != nil {
			return run, err
		}
		run.report.Merge(report)
		run.recordLaunch(program, t.runner.name)
	}
	return run, nil
}

func (r *gpuRun) recordLaunch(program *kernel.Program, where string) {
	r.where, r.device, r.rejection = where, cmp.Or(r.device, program.Device), cmp.Or(r.rejection, program.Rejection)
}

// newProgram returns run's code for function, which is in the newest release's module. If it is nil, run.problem says why.
func (t *gpuTest) newProgram(ctx context.Context, run *gpuRun, function *llvmir.Function) (*kernel.Program, error) {
	if run.module == nil || !run.isCompiled() {
		return nil, nil
	}
	entry, refusal := kernel.NewEntry(run.module, function.Name)
	if refusal != nil || !entry.Function.Type.Equal(function.Type) {
		run.problem = "@" + function.Name + " has another signature in this release"
		return nil, nil //nolint:nilerr // A refusal is no fault of ours.
	}
	program := &kernel.Program{Entry: entry, Code: run.listing, Runner: t.Runner}
	if t.runner.openCL != nil {
		program.Executor = *t.runner.openCL
		return program, nil
	}
	program.Executor = t.runner.newExecutor(run.toolchain)
	target := kernel.ReadTarget(run.listing)
	if entry.Caller == nil || target.Triple == "" {
		return program, nil
	}
	callerPlan := plan.NewGPUCallerPlan(entry.Caller.GenerateSource(), target.Triple, target.ListFlags())
	chain, hasLLC := t.Planner.Inventory.FindCompanion(run.toolchain, "llc")
	if !hasLLC {
		run.problem = "the release has no llc to compile the generated kernel"
		return nil, nil
	}
	caller, err := t.runPlan(ctx, callerPlan, chain, runOptions{collectListing: true})
	if err != nil || !caller.isCompiled() {
		run.problem = "the generated kernel does not compile: " + caller.compile.Detail
		return nil, err
	}
	program.CallerCode = caller.listing
	return program, nil
}

// evaluate returns the result of a run that has no confirmed counterexample.
func (r gpuRun) evaluate() (repro.Result, string) {
	if !r.isCompiled() {
		r.problem = r.compile.Detail
	}
	return evaluateReport(r.attempt, r.report)
}

// evaluateRuns returns the zero outcome if no release's code was compared with the interpreter.
func (t *gpuTest) evaluateRuns(ctx context.Context) (Outcome, error) {
	if !slices.ContainsFunc(t.runs, func(run gpuRun) bool { return run.report.ComparedCount+len(run.report.Counterexamples) > 0 }) {
		return Outcome{}, nil
	}
	shown, rejection, err := t.selectProof(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if shown != nil {
		return t.newProofOutcome(ctx, shown)
	}
	var results series
	for _, run := range t.runs {
		result, detail := run.evaluate()
		if !run.isCompiled() { // A release that cannot compile the code says nothing about its results.
			result, detail = repro.Unusable, describeFailedBuild(run.attempt)
		}
		results.add(run.attempt, result, detail)
	}
	outcome := t.newGPUOutcome(results)
	if rejection != "" {
		outcome.Gaps = []repro.Gap{{Kind: repro.ConfigurationGap, Note: repro.NewNote(repro.MachineCodeUnconfirmed).WithQuote(rejection)}}
	} else {
		count := t.runs[results.runs.FindNewest(repro.Pass)].report.ComparedCount
		outcome.addGap(repro.ConfigurationGap, repro.NewNote(repro.NoCounterexample, strconv.Itoa(count)))
	}
	return outcome, nil
}

// newGPUOutcome is newOutcome for a series whose attempts may be those of an OpenCL driver, which has no command.
func (t *gpuTest) newGPUOutcome(results series) Outcome {
	if t.runner.openCL == nil {
		return t.newOutcome(results)
	}
	return Outcome{Evidence: repro.Evidence{Runs: results.runs, Files: results.attempts[0].buildPlan.Files}}
}

// explainNoLaunch returns the gap of a test in which no release's code gave a result.
func (t *gpuTest) explainNoLaunch() repro.Gap {
	detail := ""
	for _, run := range slices.Backward(t.runs) {
		if run.rejection != "" {
			note := repro.NewNote(repro.DeviceRejectsCode, t.runner.name, run.toolchain.Name)
			return repro.Gap{Kind: repro.RunnerGap, Note: note.WithQuote(truncateLog(strings.TrimSpace(run.device + "\n" + run.rejection)))}
		}
		if run.isCompiled() && detail == "" {
			_, detail = run.evaluate()
		}
	}
	return repro.Gap{Kind: repro.ConfigurationGap, Note: repro.NewNote(repro.MachineCodeNotRun).WithQuote(detail)}
}
