package patchcheck

import (
	"cmp"
	"context"
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/patchcheck/dejagnu"
	"github.com/backend-triage/triagebot/repro/patchcheck/lit"
	"github.com/backend-triage/triagebot/repro/patchcheck/suite"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

func (s *session) newSuiteEnvironment(environment experiment.Environment, chain toolchain.Toolchain) suite.Environment {
	result := suite.Environment{Planner: environment.Planner, Runner: environment.Runner, Toolchain: chain, ReadFile: s.readFile}
	if backend, isKnown := environment.Planner.Catalogue.FindByID(s.series.Target); isKnown {
		result.Triple = environment.Planner.FindMachineTriple(plan.BuildPlan{Triple: cmp.Or(backend.GNU, backend.Triple)})
	}
	return result
}

// runTest returns at least one result.
func runTest(ctx context.Context, environment suite.Environment, t test) ([]suite.Result, error) {
	switch {
	case t.problem != "":
		return []suite.Result{suite.NewUnusable(t.problem, "")}, nil
	case environment.Toolchain.Family != t.getFamily():
		return []suite.Result{suite.NewUnusable(repro.TestToolMissing, string(t.getFamily())+" for this target")}, nil
	case t.getFamily() == toolchain.GCC:
		result, err := dejagnu.Run(ctx, environment, t.File)
		return []suite.Result{result}, err
	}
	results, err := lit.Run(ctx, environment, t.File)
	if len(results) == 0 {
		results = append(results, suite.NewUnusable(repro.TestUnsupported, "no RUN line"))
	}
	return results, err
}

func (t test) getFamily() toolchain.Family {
	if dejagnu.IsTest(t.Name) {
		return toolchain.GCC
	}
	return toolchain.LLVM
}

// summarizeResults returns the result of a whole test: its first failure, or else its first line that was not run, or else a pass.
func summarizeResults(results []suite.Result) suite.Result {
	for _, expected := range []repro.Result{repro.Fail, repro.Unusable} {
		if index := slices.IndexFunc(results, func(r suite.Result) bool { return r.Result == expected }); index >= 0 {
			return results[index]
		}
	}
	return suite.Result{Result: repro.Pass}
}

// findFirstTest returns the first test of the series that can be run and that matches.
func (s *session) findFirstTest(matches func(test) bool) (test, bool) {
	for _, c := range s.commits {
		if index := slices.IndexFunc(c.tests, func(t test) bool { return t.problem == "" && matches(t) }); index >= 0 {
			return c.tests[index], true
		}
	}
	return test{}, false
}

// listReleases returns the installed toolchains that have the compiler and the backend for t, oldest first.
func (s *session) listReleases(t test) []toolchain.Toolchain {
	planner := s.Environment.Planner
	probe := plan.BuildPlan{Script: repro.Script{Commands: []repro.Command{{Tool: "llc"}}}, Files: []repro.File{t.File}}
	if t.getFamily() == toolchain.GCC {
		probe.Commands[0].Tool = "gcc"
		probe.Triple = cmp.Or(dejagnu.FindTriple(t.Name), s.newSuiteEnvironment(s.Environment, toolchain.Toolchain{}).Triple)
	} else if backend, isKnown := planner.Catalogue.FindByID(s.series.Target); isKnown {
		probe.Triple = backend.Triple
	}
	chains, _ := planner.ListToolchains(probe)
	return chains
}

// selectBaseline takes the build of the base if there is one, and otherwise the newest release.
func (s *session) selectBaseline(ctx context.Context) {
	first, hasTest := s.findFirstTest(func(test) bool { return true })
	var distance *int
	if s.Builds != nil {
		s.baseline, distance = s.Builds.Unpatched, new(0)
	} else if chains := s.listReleases(first); hasTest && len(chains) > 0 {
		s.baseline = chains[len(chains)-1]
		if s.Checkout != nil {
			distance = s.Checkout.MeasureDistance(ctx, s.baseline, s.Base)
		}
	}
	s.review.Baseline = repro.Baseline{
		Toolchain: s.baseline.Name, Version: s.baseline.Version, Assertions: s.baseline.Assertions, Distance: distance,
	}
}

// compareReleases runs the first added test on each release, which shows whether one of them already has the fix.
func (s *session) compareReleases(ctx context.Context) (repro.Evidence, error) {
	t, hasTest := s.findFirstTest(func(t test) bool { return t.previousContent == "" })
	chains := s.listReleases(t)
	if !hasTest || s.Builds != nil || len(chains) == 0 {
		return repro.Evidence{Gaps: []repro.Gap{{Kind: repro.ConfigurationGap, Note: repro.NewNote(repro.PatchHasNoTest)}}}, nil
	}
	results, err := parallel.Map(ctx, chains, func(ctx context.Context, chain toolchain.Toolchain) (suite.Result, error) {
		if chain.Name == s.baseline.Name && t.before != nil {
			return summarizeResults(t.before), nil
		}
		results, err := runTest(ctx, s.newSuiteEnvironment(s.Environment, chain), t)
		return summarizeResults(results), err
	})
	evidence := repro.Evidence{Reported: repro.ReportedFailure{Family: string(t.getFamily())}}
	for index, chain := range chains {
		result := results[index]
		evidence.Runs = append(evidence.Runs, repro.Run{
			Toolchain: chain.Name, Version: chain.Version, Assertions: chain.Assertions, Commit: chain.Commit, Date: chain.FormatDate(),
			Result: result.Result, Detail: result.Detail,
		})
		if result.IsCrash {
			evidence.Observed, evidence.Signature = repro.CompilerCrash, result.Detail
		} else if result.Result == repro.Fail && evidence.Observed == "" {
			evidence.Observed = repro.OutputMismatch
		}
	}
	return evidence, err
}
