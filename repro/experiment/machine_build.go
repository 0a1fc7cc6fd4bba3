package experiment

import (
	"context"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/testdriver"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// A machineBuild is one toolchain's object code for a module, with the tools that run it.
type machineBuild struct {
	attempt
	// module is the unoptimized IR as that toolchain reads it. It is nil if the build cannot be run, and problem then says why.
	module *llvmir.Module
	// program has no Driver, since that depends on the function.
	program testdriver.Program
}

// compileObject compiles buildPlan, which must come from [plan.Planner.ToObject]. The caller sets the result's module.
func (s session) compileObject(ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain) (machineBuild, error) {
	a, err := s.runPlan(ctx, buildPlan, chain, runOptions{collectListing: true})
	if err != nil {
		return machineBuild{}, err
	}
	build := machineBuild{attempt: a}
	program, missing := s.Planner.NewDriverProgram(a.buildPlan, chain)
	switch {
	case a.compile.Status != judge.Finished:
		build.problem = a.compile.Detail
	case missing != "":
		build.problem = missing + " is not installed"
	default:
		build.program = program
		build.program.Objects = []repro.File{{Name: a.buildPlan.Last().Output, Content: a.listing}}
	}
	return build, nil
}

func (b machineBuild) hasObject() bool { return len(b.program.Objects) > 0 }

// queryLayout returns the data layout that chain's llc uses for buildPlan, or nil if it lacks the target.
func (s session) queryLayout(ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain) (*llvmir.DataLayout, error) {
	if _, hasLLC := chain.Tools["llc"]; !hasLLC {
		return nil, nil
	}
	a, err := s.runPlan(ctx, buildPlan.ToLayoutQuery(), chain, runOptions{collectListing: true})
	_, rest, isPrinted := strings.Cut(a.listing, `target datalayout = "`)
	if err != nil || !isPrinted {
		return nil, err
	}
	text, _, _ := strings.Cut(rest, `"`)
	layout, _ := llvmir.ParseDataLayout(text) // A layout that cannot be parsed is unknown.
	return layout, nil
}

// replaceLayout returns a copy of module that has layout, or nil if layout is nil.
func replaceLayout(module *llvmir.Module, layout *llvmir.DataLayout) *llvmir.Module {
	if layout == nil {
		return nil
	}
	replaced := *module
	replaced.Layout = layout
	return &replaced
}

// A machineSubject is a [difftest.Subject] that runs one function of a build, and keeps its last launch.
type machineSubject struct {
	runner  testdriver.Runner
	program testdriver.Program
	// refusal is the reason why the function cannot be run, or "".
	refusal string
	launch  testdriver.Launch
}

func (s session) newMachineSubject(build machineBuild, functionName string) *machineSubject {
	subject := &machineSubject{runner: s.Runner, program: build.program}
	if !build.hasObject() || build.module == nil {
		subject.refusal = build.problem
		if subject.refusal == "" {
			subject.refusal = "the unoptimized IR is not available"
		}
		return subject
	}
	driver, err := testdriver.New(build.module, functionName, s.Planner.FindMachineTriple(build.buildPlan))
	if err != nil {
		subject.refusal = err.Error()
	}
	subject.program.Driver = driver
	return subject
}

// requireStableABI makes m refuse a function that another compiler or release may call differently.
func (m *machineSubject) requireStableABI() {
	if m.refusal != "" {
		return
	}
	if err := m.program.Driver.CheckStableABI(); err != nil {
		m.refusal = err.Error()
	}
}

// Run implements [difftest.Subject].
func (m *machineSubject) Run(ctx context.Context, inputs []execution.Input) ([]execution.Result, error) {
	if m.refusal != "" || len(inputs) == 0 {
		results := make([]execution.Result, len(inputs))
		for index := range results {
			results[index] = execution.Result{Status: execution.Unsupported, Diagnostic: &execution.Diagnostic{Rule: m.refusal}}
		}
		return results, nil
	}
	launch, err := m.program.Run(ctx, m.runner, inputs)
	if err != nil {
		return nil, err
	}
	m.launch, m.program = launch, launch.Program
	return launch.Results, nil
}

func (m *machineSubject) runInput(ctx context.Context, input execution.Input) (execution.Result, error) {
	results, err := m.Run(ctx, []execution.Input{input})
	if err != nil {
		return execution.Result{}, err
	}
	return results[0], nil
}

// describeMachine names what ran the last launch.
func (m *machineSubject) describeMachine() string {
	machine := plan.Native
	if !m.program.IsNative {
		machine = m.program.Simulator.Tool
	}
	if m.launch.Outcome.Where != "" {
		return machine + " on " + m.launch.Outcome.Where
	}
	return machine
}

// runUnoptimized compiles module with chain's llc -O0 for the target of buildPlan, and calls the named function on input.
func (s session) runUnoptimized(
	ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain, module *llvmir.Module, name string, input execution.Input,
) (execution.Result, error) {
	buildPlan, _ = s.Planner.ToObject(buildPlan.ToUnoptimizedCode(module.Text))
	if buildPlan.Triple == "" {
		buildPlan = buildPlan.ForTriple(s.Planner.FindMachineTriple(buildPlan)) // The module may state another triple.
	}
	build, err := s.compileObject(ctx, buildPlan, chain)
	if err != nil {
		return execution.Result{}, err
	}
	layout, err := s.queryLayout(ctx, buildPlan, chain)
	if err != nil {
		return execution.Result{}, err
	}
	build.module = replaceLayout(module, layout)
	return s.newMachineSubject(build, name).runInput(ctx, input)
}
