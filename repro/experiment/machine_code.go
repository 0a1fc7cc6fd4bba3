package experiment

import (
	"context"
	"slices"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/extract"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/testinput"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

const (
	maxMachineConfigurations = 6
	machineCodeInputCount    = 1024
	// upperBitsPattern fills the unspecified bits of narrow arguments. It is neither a sign nor a zero extension.
	upperBitsPattern = 0xA5A5_A5A5_A5A5_A5A5
)

var abiPattern = lazyregexp.New(`\b(?:ps)?ABI\b|(?i:calling convention)`)

// A machineConfiguration is one way to compile the report's functions to machine code.
type machineConfiguration struct {
	buildPlan plan.BuildPlan
	// isTargetCertain is false if the machine is only the default of the report's backend.
	isTargetCertain bool
	// usesGCCCaller is set if GCC compiles the call of each function.
	usesGCCCaller bool
}

// A machineTest is one configuration on every release.
type machineTest struct {
	machineConfiguration
	// references are those of the newest release's IR. Their inputs are used for every release.
	references []*difftest.Reference
	runs       []machineRun
	// gap explains why there are no runs.
	gap *repro.Gap
}

// A machineRun is one release's code, compared with the references.
type machineRun struct {
	machineBuild
	report difftest.Report
	// agreementCounts has the number of inputs on which each function gave the expected result.
	agreementCounts map[string]int
	// hasOwnReferences is set if the release's IR differs from the newest one's, and may be undefined on other inputs.
	hasOwnReferences bool
}

// testMachineCode runs the machine code that each release generates for the functions of candidates,
// and then the assembly that the report quotes. The outcome is zero if no candidate generates any.
func (s session) testMachineCode(ctx context.Context, candidates []plan.BuildPlan) (Outcome, error) {
	listings := extract.FindAssembly(s.report.Text)
	if s.claim.Kind != classify.WrongCode && len(listings) == 0 {
		return Outcome{}, nil // A report that does not speak of wrong code is tested only if it shows some.
	}
	var best Outcome
	var tests []*machineTest
	bestRank := rankEmpty
	for _, configuration := range s.listMachineConfigurations(candidates) {
		test, err := s.runMachineTest(ctx, configuration)
		if err != nil {
			return Outcome{}, err
		}
		outcome, outcomeRank, err := s.evaluateMachineTest(ctx, test)
		if err != nil || outcome.Counterexample != nil {
			return outcome, err
		}
		if len(tests) == 0 || outcomeRank > bestRank {
			best, bestRank = outcome, outcomeRank
		}
		tests = append(tests, test)
	}
	return s.testQuotedAssembly(ctx, listings, s.report.Hints, tests, best)
}

func (s session) listMachineConfigurations(candidates []plan.BuildPlan) []machineConfiguration {
	var configurations []machineConfiguration
	for _, candidate := range candidates {
		buildPlan, isSupported := s.Planner.ToObject(candidate)
		if backend, isKnown := s.Planner.FindTarget(buildPlan); isSupported && isKnown && !backend.Device {
			configurations = append(configurations, machineConfiguration{buildPlan: buildPlan, isTargetCertain: candidate.IsTargetCertain})
		}
	}
	configurations = configurations[:min(len(configurations), maxMachineConfigurations)]
	// A release's own caller shares its view of the ABI. Another system's ABI cannot be tested here.
	if len(configurations) > 0 && abiPattern().MatchString(s.report.Text) && configurations[0].buildPlan.Family() == toolchain.LLVM &&
		!hasReplacedTriple(configurations[0].buildPlan) {
		configurations = append(configurations, configurations[0])
		configurations[len(configurations)-1].usesGCCCaller = true
	}
	return configurations
}

func hasReplacedTriple(buildPlan plan.BuildPlan) bool {
	return slices.ContainsFunc(buildPlan.Gaps, func(gap repro.Gap) bool { return gap.Code == repro.TripleReplaced })
}

func (s session) runMachineTest(ctx context.Context, configuration machineConfiguration) (*machineTest, error) {
	test := &machineTest{machineConfiguration: configuration}
	chains, missing := s.Planner.ListToolchains(test.buildPlan)
	if len(chains) > 0 {
		_, missing = s.Planner.NewDriverProgram(test.buildPlan, chains[len(chains)-1])
	}
	if missing != "" {
		test.gap = &repro.Gap{Kind: repro.RunnerGap, Note: repro.NewNote(repro.ToolMissing).WithQuote(missing)}
		return test, nil
	}
	repaired, module, err := s.loadTargetModule(ctx, test.buildPlan)
	if module == nil {
		return test, err
	}
	test.buildPlan = repaired
	references := s.newReferences(module, testinput.Options{Count: machineCodeInputCount})
	test.references = slices.DeleteFunc(slices.Clone(references), func(r *difftest.Reference) bool { return len(r.Inputs) == 0 })
	if hazard := findFloatingPointHazard(test.buildPlan, s.Planner.FindMachineTriple(test.buildPlan), module); hazard != "" {
		test.gap = &repro.Gap{Kind: repro.ConfigurationGap, Note: repro.NewNote(repro.MachineCodeNotRun).WithQuote(hazard)}
	} else if len(test.references) == 0 {
		test.gap = &repro.Gap{Kind: repro.ConfigurationGap, Note: explainNoComparison(references, difftest.Report{})}
	}
	if test.gap != nil {
		return test, nil
	}
	test.runs, err = parallel.Map(ctx, chains, func(ctx context.Context, chain toolchain.Toolchain) (machineRun, error) {
		return s.runRelease(ctx, test, chain)
	})
	return test, err
}

func (t *machineTest) findReference(functionName string) *difftest.Reference {
	return t.references[slices.IndexFunc(t.references, func(r *difftest.Reference) bool { return r.Function.Name == functionName })]
}
