package experiment

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/asmlisting"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/extract"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/testinput"
)

// ExpectedAssembly is the assembly that a test expects llc to generate for one function.
type ExpectedAssembly struct {
	LLC      repro.Command
	Module   repro.File
	Function string
	// Assembly starts with the function's label, on a line of its own.
	Assembly string
}

// AssemblyResult is the outcome of running expected assembly. If both fields that explain are zero, it agrees with the IR.
type AssemblyResult struct {
	// Refusal says why the assembly could not be tested.
	Refusal string
	// Evidence has a Counterexample, with its replay, if the assembly is wrong.
	Evidence repro.Evidence
	// DependsOnABI is set if releases differ in how they pass the function's arguments or result.
	DependsOnABI bool
	// IsCallerRecent is set if a development build compiled the call.
	IsCallerRecent bool
	// IsWrongValue is false for a fault or a wrong call, which can also come from how the function was linked.
	IsWrongValue bool
}

// TestExpectedAssembly runs expected like a listing that a report quotes. The newest LLVM compiles its caller and the control.
func (e Environment) TestExpectedAssembly(ctx context.Context, expected ExpectedAssembly) (AssemblyResult, error) {
	subject := plan.Subject{ForbidsGuessing: true, Reproducer: repro.Reproducer{
		Sources: []repro.Source{{File: expected.Module, Language: repro.IR, Named: true}},
		Scripts: []repro.Script{{Commands: []repro.Command{expected.LLC}, Origin: repro.FromDirective}},
	}}
	s := session{Environment: e, report: Report{Subject: subject, Text: expected.Function}, claim: judge.Claim{Kind: classify.WrongCode}}
	test, refusal, err := s.prepareExpectedAssembly(ctx, expected)
	if err != nil || refusal != "" {
		return AssemblyResult{Refusal: refusal}, err
	}
	proof, refusal, err := s.runListing(ctx, test)
	if proof == nil {
		return AssemblyResult{Refusal: refusal}, err
	}
	result := AssemblyResult{
		DependsOnABI:   proof.subject.program.Driver.CheckStableABI() != nil || test.hasThunk,
		IsWrongValue:   proof.Violation == difftest.WrongResult,
		IsCallerRecent: test.runs[0].parseVersion().Development,
	}
	// The function ran on Linux. Only Apple's ABI is close enough to that, and only for simple signatures.
	if gap := slices.IndexFunc(test.buildPlan.Gaps, func(gap repro.Gap) bool { return gap.Code == repro.TripleReplaced }); gap >= 0 {
		if triple := test.buildPlan.Gaps[gap].Quote; result.DependsOnABI || !isAppleTriple(triple) {
			return AssemblyResult{Refusal: "the ABI of " + triple + " cannot be run on Linux"}, nil
		}
	}
	var outcome Outcome
	s.addMachineProof(&outcome, proof, repro.QuotedSource)
	result.Evidence = outcome.Evidence
	return result, nil
}

func isAppleTriple(triple string) bool {
	return strings.Contains(triple, "apple") || strings.Contains(triple, "darwin")
}

// prepareExpectedAssembly interprets the function, and compiles it with the newest release that has its backend.
func (s session) prepareExpectedAssembly(ctx context.Context, expected ExpectedAssembly) (_ listingTest, refusal string, _ error) {
	candidates, _ := s.Planner.ListCandidates(s.report.Subject)
	configurations := s.listMachineConfigurations(candidates)
	if len(configurations) == 0 {
		return listingTest{}, "the RUN line generates no code for a CPU", nil
	}
	t := listingTest{machineTest: &machineTest{machineConfiguration: configurations[0]}, isFromTest: true}
	// The function's code is replaced, so the instruction selector does not matter. It may be the part that the patch extends.
	t.buildPlan = t.buildPlan.Without(isSelectorOption)
	chains, missing := s.Planner.ListToolchains(t.buildPlan)
	if len(chains) > 0 {
		_, missing = s.Planner.NewDriverProgram(t.buildPlan, chains[len(chains)-1])
	}
	if missing != "" {
		return t, "it needs " + missing, nil
	}
	refusal, err := s.interpretExpectedFunction(ctx, &t, expected.Function)
	if err != nil || refusal != "" {
		return t, refusal, err
	}
	if t.hasThunk {
		_, body, _ := strings.Cut(expected.Assembly, "\n")
		expected.Assembly = expected.Function + scalableSuffix + ":\n" + body
	}
	t.listing = extract.QuotedAssembly{Listing: asmlisting.Parse(expected.Assembly)}
	build, err := s.compileObject(ctx, t.buildPlan, chains[len(chains)-1])
	if problem := build.problem; err == nil && !build.hasObject() {
		// The patch may fix a crash on this function. Its caller needs only the tools of a build.
		if build, err = s.compileObject(ctx, t.buildPlan.WithContent(0, ""), build.toolchain); !build.hasObject() || t.hasThunk {
			return t, problem, err
		}
	}
	if vscale := s.selectVScale(t.buildPlan, t.reference.Function); t.hasThunk || vscale > 0 && !build.program.IsNative {
		setVectorLength(&build.program, vscale)
	}
	build.module = t.reference.Module
	t.runs = []machineRun{{machineBuild: build}}
	return t, "", err
}

// selectVScale returns the vscale under which function is run, or 0. function may be nil.
func (s session) selectVScale(buildPlan plan.BuildPlan, function *llvmir.Function) int {
	text := strings.Join(buildPlan.Flags(), " ")
	if function != nil {
		for _, attribute := range function.Attributes {
			text += " " + attribute.Name + "(" + attribute.Argument
		}
	}
	return findMinimumVScale(s.Planner.FindMachineTriple(buildPlan), text)
}

// interpretExpectedFunction sets t.reference. If the function has scalable vectors, it adds a thunk to t's module.
func (s session) interpretExpectedFunction(ctx context.Context, t *listingTest, name string) (refusal string, _ error) {
	_, module, err := s.loadTargetModule(ctx, t.buildPlan)
	if module == nil || module.FindFunction(name) == nil {
		return "no LLVM release here reads its IR", err
	}
	if vscale := s.selectVScale(t.buildPlan, module.FindFunction(name)); vscale > 0 && hasScalableVectors(module.Text) {
		t.buildPlan, t.hasThunk = t.buildPlan.WithContent(0, addThunk(module, module.FindFunction(name), vscale)), true
		if _, module, err = s.loadTargetModule(ctx, t.buildPlan.WithContent(0, fixVectors(module.Text, vscale))); module == nil {
			return "its scalable vectors have no fixed equivalent", err
		}
	}
	if expanded, isChanged := expandVectorIntrinsics(module); isChanged {
		if _, module, err = s.loadTargetModule(ctx, t.buildPlan.WithContent(0, expanded)); module == nil {
			return "its vector intrinsics cannot be expanded", err
		}
	}
	if hazard := findFloatingPointHazard(t.buildPlan, s.Planner.FindMachineTriple(t.buildPlan), module); hazard != "" {
		return hazard, nil
	}
	t.references = slices.DeleteFunc(s.newReferences(module, testinput.Options{Count: machineCodeInputCount}),
		func(r *difftest.Reference) bool { return r.Function.Name != name })
	if len(t.references) == 0 || len(t.references[0].Inputs) == 0 {
		return cmp.Or(explainNoComparison(t.references, difftest.Report{}).Quote, "no input has a defined result"), nil
	}
	if t.reference = t.references[0]; !hasObservableResult(t.reference) {
		return "the IR leaves its result open, or has none", nil
	}
	return "", nil
}

// hasObservableResult reports whether any input has a defined value, a call or a store, which wrong code could change.
func hasObservableResult(reference *difftest.Reference) bool {
	for index, result := range reference.Results {
		if len(result.Calls) > 0 || len(result.Value) > 0 && difftest.IsConstrained(&result) {
			return true
		}
		for objectIndex, object := range result.Memory {
			if object.Global != "" || !bytes.Equal(object.Bytes, reference.Inputs[index].Buffers[objectIndex]) {
				return true
			}
		}
	}
	return false
}
