package experiment

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/kernel"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// This file chooses where GPU code runs. kernel_reference.go interprets it, kernel_run.go compares each release with the interpreter,
// kernel_proof.go confirms a counterexample, kernel_releases.go compares releases with each other, and
// kernel_listing.go needs no device.

const maxGPUConfigurations = 3

// A gpuRunner is a device or the simulator.
type gpuRunner struct {
	// name is from the settings, and is trusted.
	name        string
	newExecutor func(chain toolchain.Toolchain) kernel.Executor
	// openCL is set if the device's own compiler is tested, instead of each release.
	openCL      *kernel.OpenCLDriver
	isSimulator bool
}

// isGPUReport reports whether the report's code is for a GPU, so that any main function belongs to a host program.
func (s session) isGPUReport() bool {
	backend, isKnown := s.Planner.Catalogue.FindByID(s.report.Target)
	if !isKnown || !backend.Device {
		return false
	}
	candidates, _ := s.Planner.ListCandidates(s.report.Subject)
	return len(listGPUPlans(candidates)) > 0
}

// listGPUPlans returns the first few candidates that are GPU code, as build plans that write assembly if they are for NVPTX or AMDGPU.
func listGPUPlans(candidates []plan.BuildPlan) []plan.BuildPlan {
	var buildPlans []plan.BuildPlan
	for _, candidate := range candidates {
		if buildPlan, isGPU := candidate.ToGPUListing(); isGPU {
			buildPlans = append(buildPlans, buildPlan)
		} else if candidate.Language == repro.OpenCL {
			buildPlans = append(buildPlans, candidate)
		}
	}
	// A host program beside a kernel is no GPU code, although it may have been given the GPU's triple.
	isHostLanguage := func(b plan.BuildPlan) bool { return b.Language == repro.C || b.Language == repro.CXX }
	if others := slices.DeleteFunc(slices.Clone(buildPlans), isHostLanguage); len(others) > 0 {
		buildPlans = others
	}
	return buildPlans[:min(len(buildPlans), maxGPUConfigurations)]
}

func usesGlobalISel(flags []string) bool {
	return slices.ContainsFunc(flags, func(flag string) bool { return strings.Contains(flag, "global-isel") })
}

// hasUnstatedSelector reports whether buildPlan uses GlobalISel although the report neither gives that flag nor has it in its title.
// GlobalISel for AMDGPU is incomplete, so it often shows another miscompile than the reported one.
func (s session) hasUnstatedSelector(buildPlan plan.BuildPlan) bool {
	title := strings.ToLower(text.FirstLine(s.report.Text))
	return usesGlobalISel(buildPlan.Flags()) && !strings.Contains(s.report.Text, "-global-isel") &&
		!text.ContainsAny(title, "globalisel", "global isel", "gisel")
}

// inspectOrLaunch returns the outcome of a report for which tested has no counterexample. It launches
// GPU code that is said to be wrong, and otherwise only inspects the generated code.
func (s session) inspectOrLaunch(ctx context.Context, candidates []plan.BuildPlan, tested Outcome) (Outcome, error) {
	buildPlans := listGPUPlans(slices.DeleteFunc(slices.Clone(candidates), s.hasUnstatedSelector))
	if s.claim.Kind == classify.WrongCode {
		if len(tested.Runs) > 0 { // The report blames a pass, so a backend's failure counts only under the reporter's own command.
			buildPlans = slices.DeleteFunc(buildPlans, func(b plan.BuildPlan) bool { return b.Origin == repro.Guessed })
		}
		if outcome, isGPU, err := s.testGPUCode(ctx, buildPlans); err != nil || outcome.hasUsableRun() {
			return outcome, err
		} else if isGPU {
			return mergeInspection(tested, outcome), nil
		}
	}
	inspected, err := s.inspect(ctx, candidates[0].WithoutPostprocessing())
	switch {
	case err != nil:
		return inspected, err
	case s.claim.Kind != classify.WrongCode:
		return inspected, s.addGPUQuoteNotes(ctx, &inspected, buildPlans)
	}
	if slices.ContainsFunc(s.Hardware.Machines, func(m repro.Machine) bool {
		return s.report.Target != "" && m.Meets(repro.Requirements{Target: s.report.Target})
	}) {
		inspected.Gaps = slices.DeleteFunc(inspected.Gaps, func(gap repro.Gap) bool { return gap.Code == repro.ToolMissing })
		inspected.addGap(repro.ConfigurationGap, repro.NewNote(repro.NoGPUCode))
	}
	return mergeInspection(tested, inspected), nil
}

// testGPUCode returns the outcome of the build plan with the strongest evidence. isGPU is false if none could be tried.
func (s session) testGPUCode(ctx context.Context, buildPlans []plan.BuildPlan) (best Outcome, isGPU bool, _ error) {
	quotes, bestScore := kernel.FindQuotes(s.report.Text), -1
	var bestListings gpuListings
	for _, buildPlan := range buildPlans {
		listings, err := s.compileGPUListings(ctx, buildPlan, quotes)
		if err != nil {
			return best, false, err
		}
		runner, outcome := s.selectGPURunner(buildPlan)
		if len(listings.attempts) == 0 && (runner == nil || runner.openCL == nil) && !outcome.HasNote(repro.ApprovalRequired) {
			continue
		}
		if runner != nil {
			launched, err := s.launchGPUCode(ctx, *runner, buildPlan, listings.attempts)
			if err != nil {
				return best, false, err
			}
			outcome = mergeUnusedDevice(launched, outcome)
		}
		score := 0
		criteria := []bool{outcome.Counterexample != nil, len(outcome.Runs) > 0, len(listings.matches) > 0, listings.hasCode()}
		for _, isBetter := range criteria {
			if score *= 2; isBetter {
				score++
			}
		}
		if score > bestScore {
			best, bestListings, bestScore = outcome, listings, score
		}
		if outcome.Counterexample != nil || runner != nil && runner.openCL != nil {
			break
		}
	}
	if bestScore < 0 {
		return best, false, nil
	}
	err := s.addListingFacts(ctx, &best, bestListings)
	return best, true, err
}

// mergeUnusedDevice returns launched, with what unused says about a device that could also run the code.
func mergeUnusedDevice(launched, unused Outcome) Outcome {
	if len(launched.Runs)+len(launched.Gaps) == 0 {
		return unused
	}
	launched.addNotes(unused.Notes...)
	launched.PendingHardware = unused.PendingHardware
	return launched
}

// selectGPURunner returns an approved device for buildPlan, or else the simulator, or else nil.
// unused explains why no device runs the code.
func (s session) selectGPURunner(buildPlan plan.BuildPlan) (_ *gpuRunner, unused Outcome) {
	backend, isKnown := s.Planner.Catalogue.FindByID(s.report.Target)
	if buildPlan.IsNVPTX() || buildPlan.IsAMDGPU() || !isKnown {
		backend, isKnown = s.Planner.FindTarget(buildPlan)
	}
	if !isKnown {
		return nil, unused
	}
	needs := repro.Requirements{Target: backend.ID}
	switch device := s.findDevice(buildPlan, backend.ID); {
	case device != nil && s.Hardware.Approved:
		return device, unused
	case device != nil:
		unused.addGap(repro.RunnerGap, repro.NewNote(repro.DeviceNotApproved))
		unused.addNotes(repro.NewNote(repro.ApprovalRequired).WithQuote(device.name))
	case slices.ContainsFunc(s.Hardware.Machines, func(m repro.Machine) bool { return m.Meets(needs) }):
		unused.addGap(repro.RunnerGap, repro.NewNote(repro.DeviceTakesOnlyOpenCL))
	default:
		unused.addMissingTool("a device or simulator for " + backend.Name)
		s.awaitHardware(&unused, needs)
	}
	if _, isInstalled := s.Planner.Inventory.Simulators[kernel.AMDGPUSimulator]; !isInstalled || !buildPlan.IsAMDGPU() {
		return nil, unused
	}
	return &gpuRunner{name: "MGPUSim", isSimulator: true, newExecutor: func(chain toolchain.Toolchain) kernel.Executor {
		assembler, _ := s.Planner.Inventory.FindCompanion(chain, "llvm-mc")
		return kernel.Simulator{Assembler: assembler.Name}
	}}, unused
}

// findDevice returns a device of the backend targetID that can run buildPlan's code, or nil. It prefers one that runs each release's code.
func (s session) findDevice(buildPlan plan.BuildPlan, targetID string) *gpuRunner {
	var found *gpuRunner
	for _, machine := range s.Hardware.Machines {
		for _, device := range machine.Devices {
			needs := repro.Requirements{Machine: machine.Name, Device: device.Name}
			runner := &gpuRunner{name: device.Name + " on " + machine.Name}
			switch {
			case device.Target != targetID:
			case device.API == repro.ViaCUDA && buildPlan.IsNVPTX():
				runner.newExecutor = func(toolchain.Toolchain) kernel.Executor { return kernel.CUDADriver{Needs: needs} }
				return runner
			case device.API == repro.ViaOpenCL && buildPlan.Language == repro.OpenCL && found == nil:
				runner.openCL, found = &kernel.OpenCLDriver{Needs: needs, Match: device.Match}, runner
			}
		}
	}
	return found
}

// launchGPUCode tests buildPlan on runner. attempts has each release's assembly for it.
func (s session) launchGPUCode(ctx context.Context, runner gpuRunner, buildPlan plan.BuildPlan, attempts []attempt) (Outcome, error) {
	test := &gpuTest{session: s, runner: runner, buildPlan: buildPlan}
	if runner.openCL != nil {
		test.buildPlan, runner.openCL.Options = buildPlan.ForOpenCLDriver()
		source := plan.BuildPlan{Files: test.buildPlan.Files[:1], Language: repro.OpenCL}
		driver := toolchain.Toolchain{Name: runner.openCL.Needs.Device}
		attempts = []attempt{{buildPlan: source, toolchain: driver, listing: source.Files[0].Content}}
		attempts[0].compile.Status = judge.Finished
	} else if retargeted, isChanged := buildPlan.ForHSA(); runner.isSimulator && isChanged {
		listings, err := s.compileGPUListings(ctx, retargeted, nil)
		if err != nil {
			return Outcome{}, err
		}
		test.buildPlan, attempts = retargeted, listings.attempts
	}
	if !slices.ContainsFunc(attempts, attempt.isCompiled) {
		return Outcome{}, nil
	}
	outcome, err := test.run(ctx, attempts)
	if runner.isSimulator && outcome.hasUsableRun() && outcome.Counterexample == nil {
		outcome.addNotes(repro.NewNote(repro.TimingNotSimulated))
	}
	return outcome, err
}

// describesGPUCode reports whether some run of o, although unusable, says what a release's code is or does.
func (o *Outcome) describesGPUCode() bool {
	return slices.ContainsFunc(o.Runs, func(run repro.Run) bool { return run.Result == repro.Unusable && run.Where != "" })
}

func (a attempt) isCompiled() bool { return a.compile.Status == judge.Finished }
