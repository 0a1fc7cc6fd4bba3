package experiment

import (
	"context"
	"slices"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Explorer has releases that this machine lacks, and can only compile one file with them.
// They are not in the planner's inventory, so that a root-cause search sends them none of its many jobs.
type Explorer interface {
	runner.Runner
	Toolchains() []toolchain.Toolchain
}

// evaluateWithExplorer adds Compiler Explorer's releases to the series of a crash. If it does not respond, local is used alone.
func (s session) evaluateWithExplorer(ctx context.Context, local series) (Outcome, error) {
	outcome, err := s.evaluateCompilations(ctx, local)
	buildPlan := local.selectAttempt().buildPlan
	remoteChains := s.listExplorerToolchains(buildPlan)
	if err != nil || len(remoteChains) == 0 || outcome.HasProof() {
		return outcome, err
	}
	// Compiler Explorer writes no object file, so a crash that needs one would seem fixed there.
	if outcome.Failure != nil {
		control, err := s.runPlan(ctx, buildPlan.WithTextOutput(), outcome.Failure.Toolchain, runOptions{})
		if err != nil || s.claim.Evaluate(control.compile, buildPlan.CompileLimit()) != repro.Fail {
			return outcome, err
		}
	}
	s.Runner = explorerRouter{explorer: s.Explorer, remoteChains: remoteChains, local: s.Runner}
	merged, err := s.mergeExplorerRuns(ctx, local, buildPlan.WithTextOutput(), remoteChains)
	if err != nil {
		outcome.addNotes(repro.NewNote(repro.ExplorerUnavailable))
		return outcome, ctx.Err()
	}
	// A root-cause search starts from a local toolchain.
	merged.Failure = outcome.Failure
	return merged, nil
}

func (s session) listExplorerToolchains(buildPlan plan.BuildPlan) []toolchain.Toolchain {
	// Compiler Explorer's machines are x86-64, and it takes a source's language from the selected compiler.
	languages := map[string]repro.Language{
		"llc": repro.IR, "opt": repro.IR, "clang": repro.C, "gcc": repro.C, "clang++": repro.CXX, "g++": repro.CXX,
	}
	isSupported := len(buildPlan.Commands) == 1 && len(buildPlan.Files) == 1 && buildPlan.Language == languages[buildPlan.Last().Tool] &&
		(buildPlan.Triple != "" || s.Planner.Inventory.GOARCH == "amd64")
	if s.Explorer == nil || s.claim.Kind != classify.Crash || !isSupported || len(s.Planner.OnlyToolchains) > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Explorer.Toolchains()), func(remote toolchain.Toolchain) bool {
		_, err := s.Planner.Inventory.Find(remote.Name)
		isInstalled := err == nil
		return isInstalled || remote.Family != buildPlan.Family() || s.Planner.NewJob(buildPlan, remote).Steps[0].Toolchain != remote.Name
	})
}

func (s session) mergeExplorerRuns(
	ctx context.Context, local series, buildPlan plan.BuildPlan, chains []toolchain.Toolchain,
) (Outcome, error) {
	added, err := s.compileOnEach(ctx, buildPlan, chains)
	if err != nil {
		return Outcome{}, err
	}
	attempts := slices.Concat(local.attempts, added)
	slices.SortStableFunc(attempts, func(a, b attempt) int { return a.parseVersion().Compare(b.parseVersion()) })
	return s.evaluateCompilations(ctx, s.newCompileSeries(attempts))
}

// explorerRouter sends each job to the runner that has its toolchain.
type explorerRouter struct {
	explorer     Explorer
	remoteChains []toolchain.Toolchain
	local        runner.Runner
}

func (r explorerRouter) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	if slices.ContainsFunc(r.remoteChains, func(chain toolchain.Toolchain) bool { return chain.Name == job.Steps[0].Toolchain }) {
		// Environment.Explorer is set only for a public report.
		return runner.WithPublicJobs(r.explorer).Run(ctx, job)
	}
	return r.local.Run(ctx, job)
}
