package triage

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/history"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/patchcheck"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Checkouts holds the repository of each family.
type Checkouts map[toolchain.Family]history.Checkout

// reviewPatch returns the checks that need no build. Its verdict describes the first added test on the installed releases.
func (t *Triager) reviewPatch(
	ctx context.Context, environment experiment.Environment, thread ingest.Thread, c *Case,
) (repro.Finding, error) {
	series := newSeries(thread, c.Targets)
	reviewer := patchcheck.Reviewer{Environment: environment}
	var err error
	if reviewer.Checkout, reviewer.Base, err = t.checkouts.selectForSeries(ctx, series); err != nil {
		return repro.Finding{}, err
	}
	review, evidence, err := reviewer.Review(ctx, series)
	if err != nil {
		return repro.Finding{}, err
	}
	if patch, err := history.FindProposedPatch(thread); err == nil {
		review.Revision = patch.Revision()
	}
	finding := judge.Decide(evidence)
	finding.Review = review
	return finding, nil
}

func newSeries(thread ingest.Thread, targets []string) patchcheck.Series {
	var series patchcheck.Series
	series.Commits, series.IsComplete = history.ListCommits(thread)
	if len(targets) == 1 {
		series.Target = targets[0]
	}
	return series
}

// selectForSeries returns the checkout that has the most of the files and directories that series changes, with the commit to
// which patches are applied. The checkout is nil if none has any.
func (c Checkouts) selectForSeries(
	ctx context.Context, series patchcheck.Series,
) (best *history.Checkout, bestBase repro.Revision, _ error) {
	const maxPathCount = 200
	var paths []string
	for _, commit := range series.Commits {
		for _, name := range commit.ListPaths() {
			paths = append(paths, name, path.Dir(name))
		}
	}
	bestCount := 0
	for _, family := range slices.Sorted(maps.Keys(c)) {
		checkout := c[family]
		base, err := checkout.ReadBase(ctx)
		if err != nil {
			return nil, base, err
		}
		count, err := checkout.CountPaths(ctx, base, paths[:min(len(paths), maxPathCount)])
		if err != nil {
			return nil, base, err
		}
		if count > bestCount {
			best, bestBase, bestCount = &checkout, base, count
		}
	}
	return best, bestBase, nil
}
