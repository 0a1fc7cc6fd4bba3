package experiment

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/freestanding"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// An attempt is one build plan on one toolchain.
type attempt struct {
	// buildPlan is the one that ran, which may have been adapted to the toolchain.
	buildPlan plan.BuildPlan
	toolchain toolchain.Toolchain
	compile   judge.CompileResult
	// listing is the text that the last compiler wrote, if runOptions.collectListing asked for it.
	listing string
	// exits has one entry for each step that started.
	exits []repro.Exit
	// execution is nil unless the program ran on a machine that has its instructions. Otherwise problem may say why.
	execution *repro.Execution
	problem   string
	// where names what ran the program, and the runner unless it was this machine.
	where string
}

type runOptions struct {
	// isRerun bypasses the run cache.
	isRerun        bool
	collectListing bool
	// isVerbatim forbids adapting the command to the toolchain.
	isVerbatim bool
	env        []string
}

// getProgramExit returns the exit of the built program, or nil if no step started it.
func (a attempt) getProgramExit() *repro.Exit {
	if len(a.exits) <= len(a.buildPlan.Commands) {
		return nil
	}
	return &a.exits[len(a.exits)-1]
}

func (a attempt) parseVersion() repro.Version {
	return repro.ParseVersion(string(a.toolchain.Family), a.toolchain.Version)
}

// runPlan compiles buildPlan, and runs it if it is a program.
func (s session) runPlan(ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain, options runOptions) (attempt, error) {
	const maxAdaptations = 3
	for round := 0; ; round++ {
		a, err := s.runJob(ctx, buildPlan, chain, options)
		ending := a.compile.Status
		isRejected := ending == judge.Unsupported || ending == judge.Unreadable ||
			ending == judge.Diagnosed && s.claim.Kind != classify.RejectsValid
		if err != nil || !isRejected || options.isVerbatim || round == maxAdaptations {
			return a, err
		}
		var isChanged bool
		if buildPlan, isChanged = s.Planner.AdaptToError(buildPlan, a.compile.Log); !isChanged {
			return a, nil
		}
	}
}

func (s session) runJob(ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain, options runOptions) (attempt, error) {
	job := s.Planner.NewJob(buildPlan, chain)
	last := &job.Steps[len(job.Steps)-1]
	last.Env = slices.Concat(last.Env, options.env)
	if options.isRerun {
		job.Attempt = 1
	}
	if options.collectListing {
		job.Collect = []string{buildPlan.Last().Output}
	}
	outcome, err := s.Runner.Run(ctx, job)
	if err != nil {
		return attempt{}, fmt.Errorf("running %s: %w", chain.Name, err)
	}
	a := attempt{buildPlan: buildPlan, toolchain: chain, where: outcome.Where, exits: outcome.Exits}
	a.compile = judge.ParseCompilation(job.Steps, outcome.Exits[:min(len(outcome.Exits), len(buildPlan.Commands))])
	a.compile.HasAssertions = chain.Assertions
	if len(outcome.Files) > 0 {
		a.listing = outcome.Files[0].Content
	}
	if exit := a.getProgramExit(); exit != nil {
		s.recordExecution(&a, *exit)
	}
	return a, nil
}

func (s session) recordExecution(a *attempt, exit repro.Exit) {
	machine := s.Planner.DescribeExecutor(a.buildPlan)
	if a.where == "" || a.where == machine {
		a.where = machine
	} else {
		a.where = machine + " on " + a.where
	}
	isTuned := a.buildPlan.Contains("target(", "target-features") ||
		slices.ContainsFunc(a.buildPlan.Flags(), func(flag string) bool { return strings.HasPrefix(flag, "-m") && flag != "-mllvm" })
	lacksInstruction := exit.Signal == "SIGILL" && (isTuned || machine != plan.Native)
	hasSimulatorFailed := text.HasPrefix(stripSimulatorWarnings(exit.Stderr), "qemu-", "Error while loading", freestanding.FailurePrefix) ||
		strings.Contains(exit.Stderr, "Error: WebAssembly.") || exit.NotStarted
	if execution := repro.NewExecution(exit); lacksInstruction || hasSimulatorFailed || a.compile.Status != judge.Finished {
		a.problem = "the machine cannot run the program, which " + execution.String()
	} else {
		a.execution = &execution
	}
}

// listToolchains returns the toolchains that can run buildPlan, oldest first. If there is none, missing names a tool that is needed.
func (s session) listToolchains(buildPlan plan.BuildPlan) (chains []toolchain.Toolchain, missing string) {
	return s.Planner.ListToolchains(buildPlan)
}

// stripSimulatorWarnings removes the warnings that qemu prints before the program starts, as for a deprecated CPU property.
func stripSimulatorWarnings(stderr string) string {
	for {
		line, rest, _ := strings.Cut(stderr, "\n")
		if !strings.HasPrefix(line, "qemu-") || !strings.Contains(line, ": warning: ") {
			return stderr
		}
		stderr = rest
	}
}

// runOnEach runs buildPlan on each of chains.
func (s session) runOnEach(
	ctx context.Context, buildPlan plan.BuildPlan, chains []toolchain.Toolchain, options runOptions,
) ([]attempt, error) {
	return parallel.Map(ctx, chains, func(ctx context.Context, chain toolchain.Toolchain) (attempt, error) {
		return s.runPlan(ctx, buildPlan, chain, options)
	})
}

// withLocalRunner returns the session that runs programs on this machine or its simulators.
func (s session) withLocalRunner() session {
	s.Planner.Hardware = repro.Requirements{}
	return s
}
