package isolate

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

const passDetail = "passes"

func (s *search) probeOtherConfigurations(ctx context.Context) error {
	if s.Plan.Language == repro.MIR || s.Plan.Language == repro.Assembly {
		return nil
	}
	reportedTarget, _ := s.Planner.FindTarget(s.Plan)
	// A target-specific intrinsic fails on every other target, so those runs would carry no information.
	isPortable := reportedTarget == nil || !s.Plan.Contains(reportedTarget.Intrinsics...)
	for _, triple := range []string{"x86_64-linux-gnu", "aarch64-linux-gnu", "riscv64-linux-gnu"} {
		if other, _ := s.Planner.Catalogue.FindByTriple(triple); other != reportedTarget && isPortable {
			if err := s.probeConfiguration(ctx, "for "+triple, s.Planner.RetargetPlan(s.Plan, triple)); err != nil {
				return err
			}
		}
	}
	if s.Toolchain.Family != toolchain.LLVM || s.Stage == repro.MiddleEnd {
		return nil
	}
	return s.probeOtherSelector(ctx)
}

func (s *search) probeOtherSelector(ctx context.Context) error {
	commandIndex := slices.IndexFunc(s.Plan.Commands, func(c repro.Command) bool { return c.Tool == "llc" || command.IsClang(c.Tool) })
	if commandIndex < 0 {
		return nil
	}
	isGlobal := func(option command.Option) bool { return strings.Contains(option[len(option)-1], "global-isel") }
	defaultPlan := s.Plan.Without(isGlobal)
	reportedTarget, known := s.Planner.FindTarget(s.Plan)
	usesGlobalISel := known && reportedTarget.ID == "aarch64" && s.Plan.Level() == "-O0"
	for _, flag := range s.Plan.Flags() {
		if name, value, _ := strings.Cut(flag, "="); strings.HasSuffix(name, "global-isel") {
			usesGlobalISel = name != "-fno-global-isel" && value != "0" && value != "false"
		}
	}
	if !usesGlobalISel {
		return s.probeConfiguration(ctx, "with GlobalISel", defaultPlan.WithLLVMOption(commandIndex, "-global-isel=1"))
	}
	const change = "with SelectionDAG"
	err := s.probeConfiguration(ctx, change, defaultPlan.WithLLVMOption(commandIndex, "-global-isel=0"))
	// GlobalISel's passes are not optional, so -opt-bisect-limit cannot identify them.
	passingProbe := repro.Probe{Change: change, Toolchain: s.Toolchain.Name, Detail: passDetail}
	if s.failsWithoutOptionalPasses && slices.Contains(s.OtherConfigurations, passingProbe) {
		s.Stage, s.Pass = repro.BackEnd, "GlobalISel"
	}
	return err
}

// probeConfiguration runs buildPlan, and records a pass or the same failure. Any other result usually means that the configuration
// lacks a feature.
func (s *search) probeConfiguration(ctx context.Context, change string, buildPlan plan.BuildPlan) error {
	candidates, _ := s.Planner.ListToolchains(buildPlan)
	if !slices.ContainsFunc(candidates, func(t toolchain.Toolchain) bool { return t.Name == s.Toolchain.Name }) {
		return nil
	}
	run, err := s.RunPlan(ctx, buildPlan, s.Toolchain)
	probe := repro.Probe{Change: change, Toolchain: s.Toolchain.Name}
	switch {
	case err != nil:
		return err
	case run.Result == repro.Pass && run.Compile.Status == judge.Finished:
		probe.Detail = passDetail
	case run.Result == repro.Fail && (s.Oracle == nil || run.Detail == s.Execution.String()):
		probe.Detail = "fails in the same way"
	default:
		return nil
	}
	s.OtherConfigurations = append(s.OtherConfigurations, probe)
	return nil
}
