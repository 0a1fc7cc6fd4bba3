package plan

import (
	"cmp"
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

const (
	maxPrograms = 3
	maxBuilds   = 5
)

// Experiment is one program, built in the ways that a wrong-code report compares.
type Experiment struct {
	// Builds starts with the most likely to fail. Each carries what the report says of it.
	Builds []BuildPlan
}

// ListExperiments returns one experiment for each program of a report that can be linked.
func (p Planner) ListExperiments(subject Subject) []Experiment {
	given, bound := bindScripts(subject)
	for i := range given {
		given[i] = p.listConfigured(given[i], subject)[0]
	}
	var programs []BuildPlan
	for _, buildPlan := range append(given, p.guessPlans(subject, bound, 1)...) {
		if program, ok := p.planProgram(buildPlan.WithoutPostprocessing(), subject.Sources); ok {
			programs = append(programs, program)
		}
	}
	var experiments []Experiment
	for len(programs) > 0 && len(experiments) < maxPrograms {
		files := programs[0].Files
		var samePlans []BuildPlan
		programs = slices.DeleteFunc(programs, func(b BuildPlan) bool {
			matches := slices.EqualFunc(b.Files, files, func(a, b repro.File) bool { return a.Content == b.Content })
			if matches {
				samePlans = append(samePlans, b)
			}
			return matches
		})
		if builds := listBuilds(samePlans, subject); len(builds) > 0 {
			experiments = append(experiments, Experiment{Builds: builds})
		}
	}
	return experiments
}

// listBuilds joins the reporter's commands with the flags of their prose, and adds the level that they left out.
func listBuilds(buildPlans []BuildPlan, subject Subject) []BuildPlan {
	own := slices.IndexFunc(buildPlans, func(b BuildPlan) bool { return string(b.Family()) == subject.Family })
	if own < 0 {
		return nil
	}
	base := buildPlans[own]
	builds := slices.DeleteFunc(slices.Clone(buildPlans), func(b BuildPlan) bool { return b.Origin == repro.Guessed })
	if base.Origin == repro.Guessed && base.Commands[0].Tool == "opt" {
		builds = append(builds, base)
	}
	commands := slices.DeleteFunc(mergeDuplicates(builds), func(b BuildPlan) bool { return b.Family() != base.Family() })
	for _, group := range subject.Flags {
		if flags := filterFlagsForTool(base.Commands[0].Tool, group.Flags); len(flags) > 0 &&
			base.Commands[0].Tool != "opt" && !allHaveFlags(commands, flags) {
			build := base.With(flags...).Without(matchFlags("-fsyntax-only", "-E"))
			build.Mark, build.Behaviour = group.Mark, group.Behaviour
			builds = append(builds, build)
		}
	}
	builds = mergeDuplicates(builds)
	for i := range builds {
		builds[i].Mark = inferMark(builds[i], subject)
	}
	slices.SortStableFunc(builds, func(a, b BuildPlan) int { return cmp.Or(int(a.Mark-b.Mark), rankUnoptimized(a)-rankUnoptimized(b)) })
	builds = builds[:min(len(builds), maxBuilds)]

	base.Mark, base.Behaviour = repro.Unmarked, repro.StatedBehaviour{}
	if base.Commands[0].Tool == "opt" {
		return append(builds, base.withoutPasses())
	}
	if !slices.ContainsFunc(builds, func(b BuildPlan) bool { return rankUnoptimized(b) == 0 }) {
		builds = append(builds, base.With("-O2"))
	}
	return mergeDuplicates(append(builds, base.With("-O0")))
}

// allHaveFlags reports whether several commands of one compiler all have the flags. Then "wrong with" those flags
// does not say which command is the wrong one.
func allHaveFlags(commands []BuildPlan, flags []string) bool {
	return len(commands) > 1 && !slices.ContainsFunc(commands, func(b BuildPlan) bool {
		return slices.ContainsFunc(flags, func(flag string) bool { return !slices.Contains(b.Flags(), flag) })
	})
}

// IsUnoptimized reports whether the build is at -O0, which is the default reference.
func (b BuildPlan) IsUnoptimized() bool { return rankUnoptimized(b) == 1 }

func rankUnoptimized(b BuildPlan) int {
	if b.Level() == "-O0" && b.Commands[0].Tool != "opt" {
		return 1
	}
	return 0
}

// AtO0 returns the program at -O0, without its opt commands.
func (b BuildPlan) AtO0() BuildPlan { return b.withoutPasses().With("-O0") }

func (b BuildPlan) withoutPasses() BuildPlan {
	inputs := b.Commands[0].Inputs
	b = b.cloneCommands()
	for b.Commands[0].Tool == "opt" {
		b.Commands = b.Commands[1:]
	}
	b.Commands[0].Inputs = inputs
	return b
}

// mergeDuplicates keeps one of each build, with everything that the report states about it.
func mergeDuplicates(builds []BuildPlan) []BuildPlan {
	var kept []BuildPlan
	for _, build := range builds {
		i := slices.IndexFunc(kept, func(b BuildPlan) bool { return b.computeKey() == build.computeKey() })
		if i < 0 {
			kept = append(kept, build)
			continue
		}
		kept[i].Mark = cmp.Or(kept[i].Mark, build.Mark)
		kept[i].Behaviour = cmp.Or(kept[i].Behaviour, build.Behaviour)
	}
	return kept
}

// inferMark returns the mark of build. Its stated output takes precedence over the surrounding prose.
func inferMark(build BuildPlan, subject Subject) repro.Mark {
	switch output := build.Behaviour.Output; {
	case build.Behaviour.Dies && build.Behaviour.Status == 0:
		return repro.Bad
	case string(build.Family()) != subject.Family && command.IsDriver(build.Commands[0].Tool):
		return repro.Good
	case output != "" && output == subject.Symptom.Expected:
		return repro.Good
	case output != "" && output == subject.Symptom.Actual:
		return repro.Bad
	}
	return build.Mark
}
