package experiment

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// loadTargetModule is loadModule with the data layout of buildPlan's target, whatever layout the IR states.
func (s session) loadTargetModule(ctx context.Context, buildPlan plan.BuildPlan) (plan.BuildPlan, *llvmir.Module, error) {
	if buildPlan.Language != repro.IR {
		return s.loadModule(ctx, buildPlan)
	}
	chain, missing := s.findNewestToolchain(buildPlan.ToLayoutQuery())
	if missing != "" {
		return buildPlan, nil, nil
	}
	layout, err := s.queryLayout(ctx, buildPlan, chain)
	if layout == nil {
		return buildPlan, nil, err
	}
	repaired, module, err := s.loadModule(ctx, buildPlan.With("-data-layout="+layout.Text))
	if module == nil {
		return buildPlan, nil, err
	}
	buildPlan.Files = repaired.Files
	return buildPlan, replaceLayout(module, layout), nil
}

// buildRelease compiles buildPlan with chain, and finds the IR that chain compiles. newest is that of the newest release.
func (s session) buildRelease(
	ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain, newest *llvmir.Module,
) (machineBuild, error) {
	build, err := s.compileObject(ctx, buildPlan, chain)
	switch {
	case err != nil || !build.hasObject():
	case buildPlan.Language != repro.IR && chain.Family == toolchain.LLVM:
		// Releases of clang differ in how they lower a C signature.
		reference, _ := build.buildPlan.ToReference()
		_, build.module, err = s.printIR(ctx, reference, chain)
	case buildPlan.Language == repro.IR && dependsOnLayout(newest):
		var layout *llvmir.DataLayout
		if layout, err = s.queryLayout(ctx, buildPlan, chain); layout != nil && layout.Text == newest.Layout.Text {
			build.module = newest
		} else {
			build.module = replaceLayout(newest, layout)
		}
	default:
		build.module = newest
	}
	return build, err
}

// dependsOnLayout reports whether the alignments of types can affect what module computes.
func dependsOnLayout(module *llvmir.Module) bool {
	return len(module.Globals) > 0 || slices.ContainsFunc(module.Functions, func(function *llvmir.Function) bool {
		for instruction := range function.Instructions() {
			if slices.Contains([]string{"getelementptr", "alloca", "load", "store"}, instruction.Opcode) {
				return true
			}
		}
		return false
	})
}

func (s session) runRelease(ctx context.Context, test *machineTest, chain toolchain.Toolchain) (machineRun, error) {
	build, err := s.buildRelease(ctx, test.buildPlan, chain, test.references[0].Module)
	if err != nil || build.module == nil {
		return machineRun{machineBuild: build}, err
	}
	build.program.UsesGCCCaller = test.usesGCCCaller
	// GCC calls by the C signature, however a release of clang lowers it.
	if newest := test.references[0]; test.usesGCCCaller && rebaseReference(newest, build.module, nil) == nil {
		build.module = newest.Module
	}
	if chain.Family == toolchain.LLVM {
		build.program.UpperBits = upperBitsPattern
	}
	run, err := s.compareBuild(ctx, test, build)
	if err != nil || test.buildPlan.Language != repro.IR || len(run.report.Counterexamples) == 0 {
		return run, err
	}
	own, err := s.loadOwnModule(ctx, build.attempt, build.module)
	if own == build.module {
		return run, err
	}
	build.module = own
	return s.compareBuild(ctx, test, build)
}

// listOpcodes returns the opcodes of module's instructions.
func listOpcodes(module *llvmir.Module) string {
	var opcodes strings.Builder
	for _, function := range module.Functions {
		for instruction := range function.Instructions() {
			opcodes.WriteString(instruction.Opcode + " ")
		}
	}
	return opcodes.String()
}

// compareBuild runs each function of build on the inputs of test.
func (s session) compareBuild(ctx context.Context, test *machineTest, build machineBuild) (machineRun, error) {
	run := machineRun{machineBuild: build, agreementCounts: map[string]int{}, hasOwnReferences: build.module != test.references[0].Module}
	for _, reference := range test.references {
		if run.hasOwnReferences {
			reference = rebaseReference(reference, build.module, reference.Inputs)
		}
		if reference == nil || len(reference.Inputs) == 0 {
			continue
		}
		subject := s.newReleaseSubject(build, reference.Function.Name)
		report, err := reference.Check(ctx, subject)
		if err != nil {
			return machineRun{}, err
		}
		run.report.Merge(report)
		run.agreementCounts[reference.Function.Name] = countAgreements(reference, subject.launch.Results)
		if report.ComparedCount > 0 {
			run.where = subject.describeMachine()
		}
	}
	return run, nil
}

// newReleaseSubject is newMachineSubject, but refuses a function of GCC's that clang's driver may call incorrectly.
func (s session) newReleaseSubject(build machineBuild, functionName string) *machineSubject {
	subject := s.newMachineSubject(build, functionName)
	if build.toolchain.Family != toolchain.LLVM {
		subject.requireStableABI()
	}
	return subject
}

// rebaseReference interprets the function of reference as module defines it. The result is nil if the signatures differ.
func rebaseReference(reference *difftest.Reference, module *llvmir.Module, inputs []execution.Input) *difftest.Reference {
	function := module.FindFunction(reference.Function.Name)
	if function == nil || !function.IsDefinition() || !function.Type.Equal(reference.Function.Type) {
		return nil
	}
	return difftest.NewReference(module, function, inputs, difftest.DefaultStepLimit)
}

func countAgreements(reference *difftest.Reference, results []execution.Result) int {
	count := 0
	for index, actual := range results {
		if difftest.Refines(reference.Function.Type.Element, reference.Results[index], actual) {
			count++
		}
	}
	return count
}
