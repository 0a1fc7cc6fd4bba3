package experiment

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/irlisting"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

const maxOptimizerPlans = 4

// listOptimizerPlans returns the build plans that run opt on the report's IR, with that IR repaired.
// The report names the passes of those in blamed. Those in guessed run -O2.
func (t *irTester) listOptimizerPlans(
	ctx context.Context, candidates []plan.BuildPlan, quoted *proof,
) (blamed, guessed []plan.BuildPlan, err error) {
	var files []repro.File
	if quoted != nil {
		files = quoted.buildPlan.Files[:1:1]
	}
	for _, candidate := range candidates {
		if candidate.Language != repro.IR || t.isQuotedOutput(candidate.Files[0].Content) {
			continue
		}
		files = append(files, candidate.Files[0])
		buildPlan, ok := candidate.ToOptimizer()
		if ok && (buildPlan.Origin != repro.Guessed || command.FindFlagValue(buildPlan.Flags(), "passes") != "") {
			blamed = append(blamed, buildPlan)
		}
	}
	title, _, _ := strings.Cut(t.report.Text, "\n")
	pass, hasCommand := plan.FindPass(title), len(blamed) > 0
	for _, file := range files {
		if pass != "" && !hasCommand {
			blamed = append(blamed, t.Planner.NewOptPlan(t.report.Subject, file, "-passes="+pass))
		}
		guessed = append(guessed, t.Planner.NewOptPlan(t.report.Subject, file, "-O2"))
	}
	if len(blamed) > 0 {
		blamed, err = t.repairPlans(ctx, blamed)
		return blamed, nil, err
	}
	guessed, err = t.repairPlans(ctx, guessed)
	return nil, guessed, err
}

// isQuotedOutput reports whether source is a listing that the report presents as an output.
func (t *irTester) isQuotedOutput(source string) bool {
	own := irlisting.Scan(source)
	index := slices.IndexFunc(t.listings, func(listing irlisting.Listing) bool { return len(own) > 0 && listing.Text == own[0].Text })
	return index >= 0 && t.listings[index].Source >= 0
}

// repairPlans returns the first few distinct build plans whose IR some release accepts.
func (t *irTester) repairPlans(ctx context.Context, buildPlans []plan.BuildPlan) ([]plan.BuildPlan, error) {
	var repaired []plan.BuildPlan
	isSeen := map[string]bool{}
	for _, buildPlan := range buildPlans {
		flags := strings.Join(buildPlan.Flags(), " ")
		if isSeen[flags+buildPlan.Files[0].Content] || len(repaired) == maxOptimizerPlans {
			continue
		}
		isSeen[flags+buildPlan.Files[0].Content] = true
		buildPlan, module, err := t.loadModule(ctx, buildPlan.WithContent(0, irlisting.StripOutputs(buildPlan.Files[0].Content)))
		if err != nil {
			return nil, err
		}
		if module != nil && !isSeen[flags+stripHeader(module)] {
			isSeen[flags+stripHeader(module)], repaired = true, append(repaired, buildPlan)
		}
	}
	return repaired, nil
}

// An optimization is one release's run of opt. Its modules are nil if the run is unusable.
type optimization struct {
	attempt
	transformation
	report difftest.Report
}

// optimize runs buildPlan on chain. The source is that release's own reading of the input, since
// releases differ in the data layout and the alignments that they infer.
func (s session) optimize(ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain) (optimization, error) {
	a, output, err := s.printIR(ctx, buildPlan, chain)
	if output == nil {
		return optimization{attempt: a}, err
	}
	reference, _ := a.buildPlan.ToReference()
	_, source, err := s.printIR(ctx, reference, chain)
	if source == nil {
		return optimization{attempt: a}, err
	}
	return optimization{attempt: a, transformation: transformation{source: source, output: output}}, nil
}

// testOptimizer returns the outcome of the build plan with the strongest evidence about the report. quoted may be nil.
func (t *irTester) testOptimizer(ctx context.Context, buildPlans []plan.BuildPlan, quoted *proof, isBlamed bool) (Outcome, error) {
	var best Outcome
	bestRank := rankEmpty
	for _, buildPlan := range buildPlans {
		outcome, outcomeRank, err := t.testOptimizerPlan(ctx, buildPlan, quoted, isBlamed)
		if err != nil {
			return Outcome{}, err
		}
		if outcomeRank > bestRank {
			best, bestRank = outcome, outcomeRank
		}
		if bestRank == rankCurrentFailure {
			break
		}
	}
	if quoted != nil && bestRank < rankOlderFailure {
		return t.newQuotedOutcome(ctx, quoted, best)
	}
	return best, nil
}

func (t *irTester) testOptimizerPlan(ctx context.Context, buildPlan plan.BuildPlan, quoted *proof, isBlamed bool) (Outcome, rank, error) {
	chains, _ := t.Planner.ListToolchains(buildPlan)
	if len(chains) == 0 {
		return Outcome{}, rankEmpty, nil
	}
	runs, err := parallel.Map(ctx, chains, func(ctx context.Context, chain toolchain.Toolchain) (optimization, error) {
		return t.optimize(ctx, buildPlan, chain)
	})
	if err != nil {
		return Outcome{}, rankEmpty, err
	}
	// The newest failure defines the bug, unless the report's own output does.
	var shown *proof
	shownIndex := -1
	for index := range slices.Backward(runs) {
		run := &runs[index]
		if run.output == nil {
			continue
		}
		run.report = t.compareRelease(run.transformation, cmp.Or(shown, quoted))
		if shown == nil {
			if shown, err = t.selectProof(ctx, run.buildPlan, run.transformation, selectSimilar(run.report, quoted), isBlamed); err != nil {
				return Outcome{}, rankEmpty, err
			}
			shownIndex = index
		}
		if err := ctx.Err(); err != nil {
			return Outcome{}, rankEmpty, err
		}
	}
	var results series
	for index, run := range runs {
		result, detail := evaluateOptimization(run, cmp.Or(shown, quoted))
		if result == repro.Fail && (shown == nil || index > shownIndex) {
			result = repro.OtherFailure
		}
		results.add(run.attempt, result, detail)
	}
	outcome := t.newOutcome(results)
	if shown != nil {
		outcome.addProof(shown, runs[shownIndex].toolchain.Name)
		outcome.Failure = t.newFunctionFailure(results, shown.Counterexample, shown.getSignature())
		outcome.Expectation = newOptimizerExpectation(shown, runs, results.runs)
		err = t.addReplay(ctx, &outcome, shown, shown.buildPlan.Last().Output)
	} else if newest := results.runs.FindNewest(repro.Pass); newest >= 0 {
		// Sampling inputs cannot show that a function is compiled correctly.
		outcome.addGap(repro.ConfigurationGap, repro.NewNote(repro.NoCounterexample, strconv.Itoa(runs[newest].report.ComparedCount)))
	} else if newest := runs[len(runs)-1]; newest.output != nil {
		note := explainNoComparison(t.findReferences(newest.source), newest.report)
		outcome.Gaps = []repro.Gap{{Kind: repro.ConfigurationGap, Note: note}}
	}
	return outcome, results.computeRank(), err
}

// compareRelease compares pair on the input of known, which may be nil, and then on generated inputs.
func (t *irTester) compareRelease(pair transformation, known *proof) difftest.Report {
	if known == nil {
		return t.compare(pair)
	}
	report := compareOnInput(pair, known.Counterexample, known.getSignature())
	// A release whose behavior on that input is unknown cannot count as passing.
	if len(report.Counterexamples) > 0 || report.Unknown != nil {
		return report
	}
	return t.compare(pair)
}

// selectSimilar returns report with only the counterexamples that may show the bug of known, which may be nil.
func selectSimilar(report difftest.Report, known *proof) difftest.Report {
	report.Counterexamples = slices.DeleteFunc(slices.Clone(report.Counterexamples), func(c difftest.Counterexample) bool {
		if known == nil {
			return false
		}
		isSameViolation := c.Violation == known.Violation && c.HasPoisonArgument() == known.HasPoisonArgument()
		return !isSameViolation && (c.Function != known.Function || !slices.Equal(c.Arguments, known.Arguments))
	})
	return report
}

func evaluateOptimization(run optimization, known *proof) (repro.Result, string) {
	similar := selectSimilar(run.report, known).Counterexamples
	switch {
	case run.compile.Status == judge.Crashed:
		return repro.OtherFailure, run.compile.Detail
	case run.output == nil:
		return repro.Unusable, run.compile.Detail
	case len(similar) > 0:
		return repro.Fail, summarizeCounterexample(similar[0])
	case len(run.report.Counterexamples) > 0:
		return repro.OtherFailure, summarizeCounterexample(run.report.Counterexamples[0])
	case run.report.ComparedCount > 0:
		return repro.Pass, ""
	case run.report.Unknown != nil:
		return repro.Unusable, "the output cannot be interpreted: " + run.report.Unknown.Rule
	}
	return repro.Unusable, "no input has a defined result"
}

// summarizeCounterexample returns the one line of c for the table of releases.
func summarizeCounterexample(c difftest.Counterexample) string {
	summary := c.Function + "(" + strings.Join(c.Arguments, ", ") + ") gives " + c.Actual
	if c.Location != "" {
		summary += " in " + c.Location
	}
	return summary
}
