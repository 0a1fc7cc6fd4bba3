package experiment

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/testdriver"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// maxMachineConfirmations bounds the counterexamples of one configuration that are rerun.
const maxMachineConfirmations = 4

// A machineProof is a counterexample to machine code that recurred alone, in a new process.
type machineProof struct {
	difftest.Counterexample
	// runIndex is the index of the release in its machineTest.
	runIndex int
	// builds made the objects of subject, which holds the launch.
	builds  []machineBuild
	subject *machineSubject
	// control is the build that gives the expected result.
	control repro.Probe
}

func (p *machineProof) getSignature() *llvmir.Type {
	return p.builds[0].module.FindFunction(p.Function).Type
}

func (p *machineProof) isExpected(result execution.Result) bool {
	return difftest.Refines(p.getSignature().Element, p.ExpectedResult, result)
}

// rerun calls the function on p's input alone, and reports whether the same result is wrong. p takes that run's value:
// a register that the code fails to set holds whatever the driver left in it.
func (p *machineProof) rerun(ctx context.Context) (bool, error) {
	module := p.builds[0].module
	reference := difftest.NewReference(module, module.FindFunction(p.Function), []execution.Input{p.Input}, difftest.DefaultStepLimit)
	p.subject.program.IsRerun = true
	report, err := reference.Check(ctx, p.subject)
	index := slices.IndexFunc(report.Counterexamples, func(c difftest.Counterexample) bool {
		return c.Violation == p.Violation && c.Location == p.Location
	})
	if index >= 0 {
		p.Counterexample = report.Counterexamples[index]
	}
	return index >= 0, err
}

// selectMachineProof returns the first confirmed counterexample of the newest release that has one.
// If there is none, rejection says why the first counterexample was rejected.
func (s session) selectMachineProof(ctx context.Context, test *machineTest) (_ *machineProof, rejection string, _ error) {
	count := 0
	for index, run := range slices.Backward(test.runs) {
		for _, counterexample := range run.report.Counterexamples {
			if count++; count > maxMachineConfirmations {
				return nil, rejection, nil
			}
			p := &machineProof{Counterexample: counterexample, runIndex: index, builds: []machineBuild{run.machineBuild}}
			reason, err := s.confirmMachineProof(ctx, test, p)
			if err != nil || reason == "" {
				return p, "", err
			}
			rejection = cmp.Or(rejection, describeRejection(counterexample, reason))
		}
	}
	return nil, rejection, nil
}

// confirmMachineProof sets p.subject and p.control. It returns why p is not confirmed, or "".
func (s session) confirmMachineProof(ctx context.Context, test *machineTest, p *machineProof) (string, error) {
	p.subject = s.newMachineSubject(p.builds[0], p.Function)
	if isRepeated, err := p.rerun(ctx); err != nil || !isRepeated {
		return "a second run gives another result", err
	}
	if reason, err := s.checkSanitizer(ctx, test, p); err != nil || reason != "" {
		return reason, err
	}
	for _, findControl := range []func(context.Context, *machineTest, *machineProof) (bool, error){
		s.tryOwnCaller, s.tryOtherReleases, s.tryOtherFlags, s.tryOtherTarget,
	} {
		if isFound, err := findControl(ctx, test, p); err != nil || isFound {
			return "", err
		}
	}
	return "no other build gives the expected result", nil
}

// checkSanitizer returns why C or C++ may be undefined on p's input, or "". IR does not record all undefined behavior of C.
func (s session) checkSanitizer(ctx context.Context, test *machineTest, p *machineProof) (string, error) {
	if test.buildPlan.Language == repro.IR {
		return "", nil
	}
	buildPlan := test.buildPlan
	buildPlan.Commands = buildPlan.Commands[:1]
	buildPlan, _ = buildPlan.Without(func(option command.Option) bool { return option[0] == "-emit-llvm" }).ConvertToFamily(toolchain.LLVM)
	buildPlan = buildPlan.With("-O0", "-fsanitize=undefined", "-fsanitize-trap=undefined", "-fno-sanitize=function")
	result, _, err := s.runControl(ctx, buildPlan, p)
	if err != nil || result.Status == execution.Returned {
		return "", err
	}
	return "with -fsanitize=undefined the call does not return: " + result.Diagnostic.Rule, nil
}

// runControl calls p's function on p's input, as the newest LLVM release compiles buildPlan.
func (s session) runControl(ctx context.Context, buildPlan plan.BuildPlan, p *machineProof) (_ execution.Result, release string, _ error) {
	result := execution.Result{Status: execution.Unsupported, Diagnostic: &execution.Diagnostic{Rule: "no release can build it"}}
	buildPlan, _ = s.Planner.ToObject(buildPlan)
	chain, missing := s.findNewestToolchain(buildPlan)
	if missing != "" {
		return result, "", nil
	}
	// The sanitizer's checks do not change the signature, and the interpreter is not asked about them.
	_, module, err := s.loadTargetModule(ctx, buildPlan)
	if module == nil || module.FindFunction(p.Function) == nil || !module.FindFunction(p.Function).Type.Equal(p.getSignature()) {
		return result, "", err
	}
	build, err := s.compileObject(ctx, buildPlan, chain)
	if err != nil {
		return result, "", err
	}
	build.module = module
	result, err = s.newMachineSubject(build, p.Function).runInput(ctx, p.Input)
	return result, chain.Name, err
}

// tryObject reports whether p's own driver gets the expected result from the object of build.
func (s session) tryObject(ctx context.Context, p *machineProof, build machineBuild, change string) (bool, error) {
	if !build.hasObject() {
		return false, nil
	}
	control := *p.subject
	control.program.Objects, control.program.UsesGCCCaller = build.program.Objects, false
	result, err := control.runInput(ctx, p.Input)
	if err != nil || !p.isExpected(result) {
		return false, err
	}
	p.control = repro.Probe{Change: change, Toolchain: build.toolchain.Name}
	return true, nil
}

func (s session) tryOwnCaller(ctx context.Context, test *machineTest, p *machineProof) (bool, error) {
	if !test.usesGCCCaller {
		return false, nil
	}
	return s.tryObject(ctx, p, p.builds[0], "its own caller")
}

func (s session) tryOtherReleases(ctx context.Context, test *machineTest, p *machineProof) (bool, error) {
	const maxReleaseCount = 2
	count := 0
	for _, run := range slices.Backward(test.runs) {
		if len(run.report.Counterexamples) > 0 || run.report.ComparedCount == 0 || count == maxReleaseCount {
			continue
		}
		count++
		if isFound, err := s.tryObject(ctx, p, run.machineBuild, "the same flags"); err != nil || isFound {
			return isFound, err
		}
	}
	return false, nil
}

func isSelectorOption(option command.Option) bool { return strings.Contains(option[0], "global-isel") }

func (s session) tryOtherFlags(ctx context.Context, test *machineTest, p *machineProof) (bool, error) {
	level := "-O0"
	if test.buildPlan.IsUnoptimized() {
		level = "-O2"
	}
	chain := test.runs[p.runIndex].toolchain
	build, err := s.compileObject(ctx, test.buildPlan.Without(isSelectorOption).With(level), chain)
	if err != nil {
		return false, err
	}
	return s.tryObject(ctx, p, build, level)
}

// tryOtherTarget needs another driver, so it counts only if p's driver has called the function successfully.
// GCC may evaluate C in another order than clang, so only GCC can confirm its own failure.
func (s session) tryOtherTarget(ctx context.Context, test *machineTest, p *machineProof) (bool, error) {
	isDriverSound := test.runs[p.runIndex].agreementCounts[p.Function] > 0 || len(p.Arguments) == 0
	if !isDriverSound || p.Violation == difftest.Crash || test.buildPlan.Family() != toolchain.LLVM {
		return false, nil
	}
	triple := s.Planner.SelectOtherTriple(test.buildPlan)
	isTargetOption := func(option command.Option) bool {
		return strings.Contains(strings.Join(option, " "), "-isel") || option[0] == "-Xclang"
	}
	result, release, err := s.runControl(ctx, s.Planner.RetargetPlan(test.buildPlan.Without(isTargetOption), triple), p)
	if err != nil || !p.isExpected(result) {
		return false, err
	}
	p.control = repro.Probe{Change: triple, Toolchain: release}
	return true, nil
}

// addMachineProof records p and its replay in o. source is the toolchain whose code is wrong, or repro.QuotedSource.
func (s session) addMachineProof(o *Outcome, p *machineProof, source string) {
	o.addConfirmedCounterexample(p.Counterexample, source, p.subject.describeMachine(), p.control)
	o.Counterexample.Target, _, _ = strings.Cut(s.Planner.FindMachineTriple(p.builds[0].buildPlan), "-")
	if program := p.subject.program; program.UsesGCCCaller {
		o.addNotes(repro.NewNote(repro.CallerFromGCC, program.GCC.Toolchain))
	}
	o.Files, o.Commands = nil, nil
	for _, build := range p.builds {
		o.Files = append(o.Files, build.buildPlan.Files...)
		o.Commands = append(o.Commands, s.Planner.FormatCommands(build.buildPlan, build.toolchain)...)
	}
	replay := p.newReplay()
	o.Files = append(o.Files, replay.Files...)
	o.Commands = append(o.Commands, s.Planner.FormatReplay(replay)...)
	o.Expectation = replay.Expectation
}

func (p *machineProof) newReplay() testdriver.Replay {
	return p.subject.launch.NewReplay(p.Input, p.ExpectedResult, p.Violation == difftest.WrongResult && p.Location == "")
}
