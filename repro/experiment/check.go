package experiment

import (
	"context"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/ubcheck"
)

// newCheckSubject describes the newest failure of results to package ubcheck. oracle is nil unless a program was run.
func (s session) newCheckSubject(results series, oracle *judge.Oracle) ubcheck.Subject {
	failing := results.runs.FindNewest(repro.Fail)
	if results.attempts[failing].execution == nil {
		oracle = nil // The compiler crashed as reported, so there is no behaviour to check.
	}
	// A restriction to some toolchains applies to the table of releases, and not to sanitizers or a second compiler.
	s.Planner.OnlyToolchains = nil
	subject := ubcheck.Subject{Planner: s.Planner, Claim: s.claim, Oracle: oracle}
	for i, a := range results.attempts {
		subject.Releases = append(subject.Releases, s.newCheckBuild(a, oracle))
		subject.Releases[i].Result = results.runs[i].Result
	}
	subject.Failed = subject.Releases[failing]
	subject.Run = func(ctx context.Context, buildPlan plan.BuildPlan, options ubcheck.Options) (ubcheck.Build, error) {
		runner := s
		if options.IsLocal {
			runner = s.withLocalRunner()
		}
		if options.Toolchain == nil {
			chains, _ := runner.listToolchains(buildPlan)
			if len(chains) == 0 {
				return ubcheck.Build{Plan: buildPlan, Result: repro.Unusable}, nil
			}
			options.Toolchain = &chains[len(chains)-1]
		}
		a, err := runner.runPlan(ctx, buildPlan, *options.Toolchain, runOptions{
			isRerun: options.IsRerun, collectListing: options.CollectListing, env: options.Env,
		})
		if err != nil {
			return ubcheck.Build{}, err
		}
		return runner.newCheckBuild(a, oracle), nil
	}
	return subject
}

func (s session) newCheckBuild(a attempt, oracle *judge.Oracle) ubcheck.Build {
	build := ubcheck.Build{Plan: a.buildPlan, Toolchain: a.toolchain, Compile: a.compile, Listing: a.listing, Execution: a.execution}
	if len(a.exits) > 0 {
		build.Exit = a.exits[len(a.exits)-1]
	}
	if oracle != nil {
		build.Result, _ = s.evaluateExecution(a, *oracle)
	} else {
		build.Result = s.claim.Evaluate(a.compile, a.buildPlan.CompileLimit())
	}
	return build
}
