package experiment

import (
	"context"
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// A programSearch is the program with the strongest evidence about the report. Its comparison is empty if no toolchain can build any.
type programSearch struct {
	search
	experiment plan.Experiment
	comparison comparison
}

func (s session) searchPrograms(ctx context.Context, experiments []plan.Experiment) (programSearch, error) {
	state := programSearch{experiment: experiments[0]}
	for _, experiment := range experiments {
		own := slices.IndexFunc(experiment.Builds, func(b plan.BuildPlan) bool { return string(b.Family()) == s.report.Family })
		if chains, missing := s.listToolchains(experiment.Builds[own]); len(chains) == 0 {
			state.addMissingTool(missing)
			continue
		}
		c, err := s.runExperiment(ctx, experiment)
		if err != nil {
			return programSearch{}, err
		}
		if s.addSeries(&state.search, c.suspect) {
			state.experiment, state.comparison = experiment, c
		}
		if state.best.computeRank() == rankCurrentFailure {
			break
		}
	}
	return state, nil
}

func (s session) evaluateSearch(ctx context.Context, state programSearch) (outcome Outcome, err error) {
	if state.best.computeRank() == rankEmpty {
		outcome, err = s.compareListings(ctx, state.experiment.Builds[0])
	} else {
		outcome, err = s.evaluateComparison(ctx, state.comparison)
	}
	outcome.Gaps = slices.Concat(s.listSearchGaps(state.search), outcome.Gaps)
	return outcome, err
}

// runExperiment runs the first build of a program on every release, and one build by the other compiler. It runs the other
// builds on every release only if their results on the newest release and the failing one leave the comparison open.
func (s session) runExperiment(ctx context.Context, experiment plan.Experiment) (comparison, error) {
	family, buildPlans := toolchain.Family(s.report.Family), experiment.Builds
	if !slices.ContainsFunc(buildPlans, func(b plan.BuildPlan) bool { return b.Family() != family }) {
		if other, isPortable := buildPlans[0].ConvertToFamily(plan.OtherFamily(family)); isPortable {
			other.Mark, other.Behaviour = repro.Unmarked, repro.StatedBehaviour{}
			buildPlans = append(slices.Clip(buildPlans), other.With("-O0"))
		}
	}
	c, err := s.compareBuilds(ctx, buildPlans, func(toolchain.Toolchain) bool { return false })
	if err == nil && s.isSettled(c) && c.suspect.computeRank() == rankOlderFailure {
		failing := c.suspect.selectAttempt().toolchain
		c, err = s.compareBuilds(ctx, buildPlans, func(chain toolchain.Toolchain) bool { return chain.Name == failing.Name })
	}
	if err != nil || s.isSettled(c) {
		return c, err
	}
	return s.compareBuilds(ctx, buildPlans, func(toolchain.Toolchain) bool { return true })
}

// isSettled reports whether more runs of the later builds can change neither the suspect of c nor its reference.
func (s session) isSettled(c comparison) bool {
	if !slices.ContainsFunc(c.builds, func(a attempt) bool { return a.compile.Status == judge.Finished }) {
		return c.suspect.computeRank() == rankUnusable && !c.isSuspectPartial
	}
	isTrusted := c.oracle.Source == repro.ReferenceReport ||
		c.oracle.Source == repro.ReferenceBothCompilers && !c.oracle.HasCorrectStatement
	return isTrusted && !c.isSuspectPartial &&
		(c.suspect.computeRank() == rankCurrentFailure || c.suspect.computeRank() == rankOlderFailure && !c.hasUnusableControl)
}

// compareBuilds runs each of buildPlans on its newest toolchain. The first one of the report's compiler also runs on all the
// older releases, and its others on those for which includesOlder is true.
func (s session) compareBuilds(
	ctx context.Context, buildPlans []plan.BuildPlan, includesOlder func(toolchain.Toolchain) bool,
) (comparison, error) {
	family := toolchain.Family(s.report.Family)
	first := slices.IndexFunc(buildPlans, func(b plan.BuildPlan) bool { return b.Family() == family })
	type selection struct {
		buildPlan plan.BuildPlan
		chains    []toolchain.Toolchain
		isPartial bool
	}
	selections := make([]selection, len(buildPlans))
	for i, buildPlan := range buildPlans {
		all, _ := s.listToolchains(buildPlan)
		chains := slices.DeleteFunc(slices.Clone(all), func(chain toolchain.Toolchain) bool {
			return chain.Name != all[len(all)-1].Name && i != first && (buildPlan.Family() != family || !includesOlder(chain))
		})
		selections[i] = selection{buildPlan, chains, len(chains) < len(all)}
	}
	attemptsByPlan, err := parallel.Map(ctx, selections, func(ctx context.Context, selected selection) ([]attempt, error) {
		return s.runOnEach(ctx, selected.buildPlan, selected.chains, runOptions{})
	})
	if err != nil {
		return comparison{}, err
	}

	c := comparison{builds: slices.Concat(attemptsByPlan...)}
	c.oracle = s.claim.SelectOracle(listObservations(c.builds, family))
	for i, attempts := range attemptsByPlan {
		if len(attempts) == 0 || buildPlans[i].Family() != family {
			continue
		}
		r := s.newExecutionSeries(attempts, c.oracle)
		isBetter := r.computeRank() > c.suspect.computeRank() && r.computeRank() != rankOtherFailure && buildPlans[i].Mark != repro.Good
		if c.suspect.computeRank() == rankEmpty || isBetter {
			c.suspect, c.isSuspectPartial = r, selections[i].isPartial
		}
		c.hasUnusableControl = c.hasUnusableControl || selections[i].isPartial && r.runs[len(r.runs)-1].Result == repro.Unusable
	}
	return c, nil
}

// listObservations returns what each of builds did, if it ran. family is the compiler that the report is about.
func listObservations(builds []attempt, family toolchain.Family) []judge.Observation {
	var observations []judge.Observation
	for _, a := range builds {
		if a.execution != nil {
			observations = append(observations, judge.Observation{
				Execution: *a.execution, Mark: a.buildPlan.Mark, Stated: a.buildPlan.Behaviour,
				IsUnoptimized: a.buildPlan.IsUnoptimized(), IsIndependent: a.buildPlan.Family() != family,
			})
		}
	}
	return observations
}
