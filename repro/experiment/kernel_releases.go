package experiment

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// A releaseResult is what one release's code does on the inputs that the interpreter refuses.
type releaseResult struct {
	run gpuRun
	// results is nil unless the code was launched, and gave the same results twice.
	results []execution.Result
}

// compareReleases launches the first function that the interpreter does not model with each release's code. A difference does not show
// which release is right, so no run fails or passes. interpreted is returned if it has runs and the releases do not differ.
func (t *gpuTest) compareReleases(ctx context.Context, interpreted Outcome) (Outcome, error) {
	refused := t.unmodeled[0]
	releases, err := parallel.Map(ctx, t.runs, func(ctx context.Context, run gpuRun) (releaseResult, error) {
		return t.launchTwice(ctx, run, refused)
	})
	if err != nil {
		return Outcome{}, err
	}
	var results series
	launched := slices.DeleteFunc(slices.Clone(releases), func(release releaseResult) bool { return release.results == nil })
	variants := numberVariants(launched, func(a, b releaseResult) bool { return findReleaseDifference(refused, a, b) == nil })
	difference, differs := describeNewestDifference(refused, launched)
	for index, release := range releases {
		t.runs[index] = release.run
		detail := release.run.problem
		if !release.run.isCompiled() {
			detail = describeFailedBuild(release.run.attempt)
		} else if release.results != nil {
			detail = "runs, and no release gives other results"
			if differs {
				detail, variants = fmt.Sprintf("gives result variant %d", variants[0]), variants[1:]
			}
		}
		results.add(release.run.attempt, repro.Unusable, detail)
	}
	notInterpreted := repro.NewNote(repro.NotModeled).WithQuote(refused.Unknown.Format())
	if len(launched) == 0 || !differs && len(interpreted.Runs) > 0 {
		interpreted.addGap(repro.ConfigurationGap, notInterpreted)
		return interpreted, nil
	}
	shown := launched[len(launched)-1].run
	outcome := Outcome{Evidence: repro.Evidence{Runs: results.runs, Files: shown.buildPlan.Files, Notes: shown.buildPlan.Notes}}
	if t.runner.openCL == nil {
		outcome.Commands = t.Planner.FormatCommands(shown.buildPlan, shown.toolchain)
	}
	if differs {
		outcome.addGap(repro.ConfigurationGap, difference)
	}
	outcome.addGap(repro.ConfigurationGap, notInterpreted)
	outcome.Gaps = append(outcome.Gaps, shown.buildPlan.Gaps...)
	return outcome, nil
}

func (t *gpuTest) launchTwice(ctx context.Context, run gpuRun, refused *difftest.Reference) (releaseResult, error) {
	program, err := t.newProgram(ctx, &run, refused.Function)
	if program == nil {
		return releaseResult{run: run}, err
	}
	first, err := program.Run(ctx, refused.Inputs)
	if err != nil {
		return releaseResult{}, err
	}
	run.recordLaunch(program, t.runner.name)
	if status := first[0].Status; status != execution.Returned && status != execution.Crashed {
		run.problem = first[0].Diagnostic.Rule
		return releaseResult{run: run}, nil
	}
	program.IsRerun = true
	second, err := program.Run(ctx, refused.Inputs)
	if err != nil || !reflect.DeepEqual(first, second) {
		run.problem = "the results vary from launch to launch"
		return releaseResult{run: run}, err
	}
	return releaseResult{run: run, results: first}, nil
}

// findReleaseDifference returns the first input on which a and b differ, with a's result as the expected one, or nil.
func findReleaseDifference(refused *difftest.Reference, a, b releaseResult) *difftest.Counterexample {
	for index, expected := range a.results {
		actual := b.results[index]
		isSwapped := expected.Status != execution.Returned
		if isSwapped {
			expected, actual = actual, expected
		}
		if expected.Status != execution.Returned {
			continue
		}
		reference := *refused
		reference.Inputs, reference.Results = refused.Inputs[index:][:1], []execution.Result{expected}
		report := reference.Compare([]execution.Result{actual})
		if len(report.Counterexamples) == 0 {
			continue
		}
		found := &report.Counterexamples[0]
		if found.Violation == difftest.Crash {
			found.Expected, found.Actual = "no fault", found.Diagnostic.Rule
		}
		if isSwapped {
			found.Expected, found.Actual = found.Actual, found.Expected
		}
		return found
	}
	return nil
}

// describeNewestDifference returns the note on the newest two successive releases that differ, or false if none do.
func describeNewestDifference(refused *difftest.Reference, launched []releaseResult) (repro.Note, bool) {
	for index := len(launched) - 1; index > 0; index-- {
		found := findReleaseDifference(refused, launched[index-1], launched[index])
		if found == nil {
			continue
		}
		older, newer := launched[index-1].run.toolchain.Name, launched[index].run.toolchain.Name
		lines := slices.Concat([]string{found.Function + "(" + strings.Join(found.Arguments, ", ") + ")"}, found.Environment)
		for _, side := range [][2]string{{older, found.Expected}, {newer, found.Actual}} {
			lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s: %s in %s", side[0], side[1], found.Location), " in "))
		}
		return repro.NewNote(repro.ReleasesDiffer, older, newer).WithQuote(strings.Join(lines, "\n")), true
	}
	return repro.Note{}, false
}
