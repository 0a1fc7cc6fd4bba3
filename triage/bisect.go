package triage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/history"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Histories has the prebuilt toolchains and the checkout of each family.
type Histories struct {
	// Directories lists each family's directories in the order in which they are searched.
	Directories map[toolchain.Family][]history.PrebuiltDirectory
	Checkouts   Checkouts
	// CompareURLs replaces the upstream project's page for a range of commits. Each contains {from} and {to}.
	CompareURLs map[toolchain.Family]string
}

var upstreamCompareURLs = map[toolchain.Family]string{
	toolchain.LLVM: "https://github.com/llvm/llvm-project/compare/{from}...{to}",
	toolchain.GCC:  "https://github.com/gcc-mirror/gcc/compare/{from}...{to}",
}

// Bisect finds the revision that broke or fixed a case. It searches the prebuilt toolchains first, and builds from the checkout
// only the commits between the two that differ.
func (t *Triager) Bisect(ctx context.Context, c *Case, histories Histories, ends history.Range) (repro.Bisection, error) {
	bisection, err := t.bisectHistories(ctx, c, histories, ends)
	return *t.describeCause(repro.Cause{Bisection: &bisection}).Bisection, err
}

func (t *Triager) bisectHistories(ctx context.Context, c *Case, histories Histories, ends history.Range) (repro.Bisection, error) {
	predicate, err := t.newPredicate(c, c.IsConfirmed())
	if notApplicable, isNotApplicable := errors.AsType[experiment.NotApplicableError](err); isNotApplicable {
		return repro.Bisection{NoResultReason: notApplicable.ToNote()}, nil
	} else if err != nil {
		return repro.Bisection{}, err
	}
	family := predicate.Toolchain.Family
	checkout, hasCheckout := histories.Checkouts[family]
	if !hasCheckout && len(histories.Directories[family]) == 0 {
		reason := repro.NewNote(repro.HistoryMissing).WithQuote(string(family))
		return repro.Bisection{NoResultReason: reason}, nil
	}
	prebuilt, err := histories.bisectPrebuilt(ctx, predicate, histories.Directories[family], ends)
	switch {
	case err != nil || !hasCheckout:
		return prebuilt, err
	case !prebuilt.HasResult():
		return history.Bisect(ctx, checkout, predicate, ends)
	case prebuilt.CompareURL == "":
		return prebuilt, nil
	}
	exact, err := history.Bisect(ctx, checkout, predicate, history.Range{From: prebuilt.Previous.Commit, To: prebuilt.First.Commit})
	if err == nil && !exact.HasResult() {
		return prebuilt, nil
	}
	return exact, err
}

// bisectPrebuilt returns the first result that one of directories gives, or else why the first has none.
func (h Histories) bisectPrebuilt(
	ctx context.Context, predicate experiment.FailurePredicate, directories []history.PrebuiltDirectory, ends history.Range,
) (repro.Bisection, error) {
	var first repro.Bisection
	for i, directory := range directories {
		bisection, err := history.Bisect(ctx, directory, predicate, ends)
		if from, to := bisection.Previous.Commit, bisection.First.Commit; from != "" && to != "" && from != to {
			pattern := cmp.Or(h.CompareURLs[predicate.Toolchain.Family], upstreamCompareURLs[predicate.Toolchain.Family])
			bisection.CompareURL = strings.NewReplacer("{from}", from, "{to}", to).Replace(pattern)
		}
		if err != nil || bisection.HasResult() {
			return bisection, err
		}
		if i == 0 {
			first = bisection
		}
	}
	return first, nil
}

// bisectAutomatically searches the prebuilt toolchains for the change behind c's crash or miscompile. It builds nothing,
// and returns nil unless it finds a change that agrees with the verdict.
func (h Histories) bisectAutomatically(ctx context.Context, c *Case, predicate experiment.FailurePredicate) (*repro.Bisection, error) {
	if !c.IsConfirmed() || !predicate.IsCrash() && !predicate.IsMiscompile() {
		return nil, nil
	}
	// An empty or unreadable directory must not stop the rest of the search. A "bisect" command reports it.
	directories := slices.DeleteFunc(slices.Clone(h.Directories[predicate.Toolchain.Family]), func(d history.PrebuiltDirectory) bool {
		revisions, _ := d.ListRevisions(ctx, "", "")
		return len(revisions) < 2
	})
	bisection, err := h.bisectPrebuilt(ctx, predicate, directories, history.Range{})
	if err != nil || !bisection.HasResult() || bisection.Fixed != (c.Verdict == repro.Fixed) {
		return nil, err
	}
	return &bisection, nil
}
