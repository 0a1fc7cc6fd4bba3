package experiment

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/plan"
)

// Hardware is the machines that may receive a report.
type Hardware struct {
	Machines []repro.Machine
	// Approved is true when a maintainer has allowed this reproducer to run on them.
	Approved bool
}

// awaitHardware records that an approved run found no machine that meets needs.
func (s session) awaitHardware(outcome *Outcome, needs repro.Requirements) {
	if s.Hardware.Approved {
		outcome.PendingHardware = &needs
		description := strings.Join(append([]string{needs.Arch + needs.Target}, needs.Features...), " ")
		outcome.addNotes(repro.NewNote(repro.HardwareUnavailable).WithQuote(description))
	}
}

// runPrograms runs the programs on this machine and, if approved, on hardware.
func (s session) runPrograms(ctx context.Context, experiments []plan.Experiment) (Outcome, error) {
	local, err := s.searchPrograms(ctx, experiments)
	if err != nil {
		return Outcome{}, err
	}
	if local.best.computeRank() >= rankOlderFailure {
		experiments = []plan.Experiment{local.experiment}
	}
	needs := s.Planner.ComputeRequirements(experiments[0].Builds)
	index := slices.IndexFunc(s.Hardware.Machines, func(m repro.Machine) bool { return needs.Arch != "" && m.Meets(needs) })
	if index < 0 || !s.Hardware.Approved {
		outcome, err := s.evaluateSearch(ctx, local)
		isRunnable := outcome.hasUsableRun() || slices.ContainsFunc(outcome.Gaps, func(gap repro.Gap) bool {
			return gap.Kind == repro.RunnerGap
		})
		if index >= 0 && isRunnable && !outcome.HasProof() {
			outcome.addNotes(repro.NewNote(repro.ApprovalRequired).WithQuote(s.Hardware.Machines[index].String()))
		} else if index < 0 && needs.Arch != "" {
			s.awaitHardware(&outcome, needs)
		}
		return outcome, err
	}
	machine, onHardware := s.Hardware.Machines[index], s
	// A board has no sandbox, so it runs only what this machine built.
	onHardware.Planner.Inventory = s.Planner.Inventory.RemoveRemote()
	onHardware.Planner.Hardware = needs
	onHardware.Planner.Hardware.Machine = machine.Name
	remote, err := onHardware.searchPrograms(ctx, experiments)
	if err == nil && !slices.Equal(remote.experiment.Builds[0].Files, local.experiment.Builds[0].Files) {
		local, err = s.searchPrograms(ctx, []plan.Experiment{remote.experiment})
	}
	if err != nil {
		return Outcome{}, err
	}
	return onHardware.mergeMachines(ctx, local, remote, machine)
}

// mergeMachines returns the evidence from the runs of one program on this machine and on the session's hardware.
func (s session) mergeMachines(ctx context.Context, local, remote programSearch, machine repro.Machine) (outcome Outcome, err error) {
	both := compareMachines(local.comparison, remote.comparison)
	code := repro.RanOnHardware
	switch {
	case both.differences != nil:
		localName := s.withLocalRunner().Planner.DescribeExecutor(local.experiment.Builds[0])
		if localName == plan.Native {
			localName = "this machine"
		}
		outcome = s.newOutcome(remote.best)
		outcome.Probes = both.differences
		outcome.Checks = []repro.Check{{Note: repro.NewNote(repro.MachinesDisagree, machine.Name, localName), Status: repro.Suspect}}
	case both.remoteOnlyCount > 0:
		outcome, err = s.evaluateSearch(ctx, remote)
		outcome.Failure = nil // A root-cause search has no approval for the programs that it generates.
	default:
		if len(both.agreed) == 0 {
			code = repro.HardwareCannotRun
		}
		for i, a := range local.best.attempts {
			if run := &local.comparison.suspect.runs[i]; both.agreed[a.computeBuildKey()] {
				run.Where = machine.Name + " and " + run.Where
			}
		}
		outcome, err = s.withLocalRunner().evaluateSearch(ctx, local)
	}
	outcome.addNotes(repro.NewNote(code).WithQuote(machine.String()))
	return outcome, err
}

// A machineComparison says how the builds that ran on hardware compare with the same builds on this machine.
type machineComparison struct {
	// agreed is keyed by computeBuildKey.
	agreed          map[string]bool
	remoteOnlyCount int
	// differences has both sides of the newest build on which the machines disagree.
	differences []repro.Probe
}

func compareMachines(local, remote comparison) machineComparison {
	localBuilds := map[string]attempt{}
	for _, a := range local.builds {
		localBuilds[a.computeBuildKey()] = a
	}
	hasSameOracle := local.oracle.Known && remote.oracle.Known && local.oracle.Expected == remote.oracle.Expected
	both := machineComparison{agreed: map[string]bool{}}
	for _, there := range remote.builds {
		switch here := localBuilds[there.computeBuildKey()]; {
		case there.execution == nil:
		case here.execution == nil:
			both.remoteOnlyCount++
		case *here.execution == *there.execution,
			// A miscompiled program often prints garbage, which differs between machines.
			hasSameOracle && local.oracle.Evaluate(*here.execution) == repro.Fail && remote.oracle.Evaluate(*there.execution) == repro.Fail:
			both.agreed[there.computeBuildKey()] = true
		case both.differences == nil,
			both.differences[0].Toolchain != there.toolchain.Name && there.toolchain.Family == remote.suspect.attempts[0].toolchain.Family:
			both.differences = nil
			for _, a := range []attempt{there, here} {
				change := a.buildPlan.Level() + ", " + a.where
				both.differences = append(both.differences, repro.Probe{
					Change: change, Toolchain: a.toolchain.Name, Detail: a.execution.String(),
				})
			}
		}
	}
	return both
}

// computeBuildKey is equal for the same build of one program, wherever it ran.
func (a attempt) computeBuildKey() string { return fmt.Sprint(a.toolchain.Name, a.buildPlan.Commands) }
