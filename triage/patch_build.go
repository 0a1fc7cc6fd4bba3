package triage

import (
	"context"
	"errors"
	"slices"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/history"
	"github.com/backend-triage/triagebot/repro/patchcheck"
)

// TestPatch builds the patch that thread proposes, and reviews it with that build. It also runs the reproducers of bugs, and
// the thread's own if it is a bug report. It builds nothing unless the patch still has the given revision.
func (t *Triager) TestPatch(
	ctx context.Context, thread ingest.Thread, checkouts Checkouts, revision string, bugs []KnownBug,
) (repro.PatchTest, error) {
	test := repro.PatchTest{Revision: revision}
	decline := func(code repro.Code, quote string) (repro.PatchTest, error) {
		test.Conclusion = repro.NewNote(code).WithQuote(quote)
		return *t.describeCause(repro.Cause{PatchTest: &test}).PatchTest, nil
	}
	patch, err := history.FindProposedPatch(thread)
	if notApplicable, isNotApplicable := errors.AsType[experiment.NotApplicableError](err); isNotApplicable {
		return decline(repro.Code(notApplicable), "")
	} else if err != nil {
		return test, err
	}
	if patch.Revision() != revision {
		return decline(repro.PatchRevisionChanged, patch.Revision())
	}
	class := t.classifier.Classify(thread)
	if class.Kind != classify.Patch {
		bugs = slices.Insert(slices.Clone(bugs), 0, KnownBug{Thread: thread, IsNamed: true})
	}
	build := patchBuild{Triager: t, patch: patch, series: newSeries(thread, class.Targets), bugs: bugs}
	build.reviewer.Environment = t.environment
	if build.reviewer.Checkout, build.reviewer.Base, err = checkouts.selectForSeries(ctx, build.series); err != nil {
		return test, err
	} else if build.reviewer.Checkout == nil {
		return decline(repro.NoMatchingCheckout, "")
	}
	test.Base = build.reviewer.Base
	unpatched, err := build.reviewer.Checkout.ResolveToolchain(ctx, test.Base)
	if buildErr, isBuildError := errors.AsType[*history.BuildError](err); isBuildError {
		return decline(repro.BaseDoesNotBuild, buildErr.Log)
	} else if err != nil {
		return test, err
	}
	unpatched.Name = "unpatched"
	if test.Review, err = build.review(ctx, patchcheck.Builds{Unpatched: unpatched}); err != nil {
		return test, err
	}
	test.Review.Revision = revision
	return *t.describeCause(repro.Cause{PatchTest: &test}).PatchTest, nil
}

// A patchBuild is one approved build of a series.
type patchBuild struct {
	*Triager
	reviewer patchcheck.Reviewer
	patch    history.Patch
	series   patchcheck.Series
	bugs     []KnownBug
}

// review builds the series, and completes builds with the result. The checks of the whole series go to its last patch.
func (b patchBuild) review(ctx context.Context, builds patchcheck.Builds) (*repro.Review, error) {
	patched, err := b.reviewer.Checkout.BuildPatched(ctx, b.reviewer.Base, b.patch)
	if buildErr, isBuildError := errors.AsType[*history.BuildError](err); isBuildError {
		review, _, err := b.reviewer.Review(ctx, b.series)
		if err == nil {
			*findLastAfterCheck(review) = patchcheck.NewBuildFailure(buildErr)
		}
		return review, err
	} else if err != nil {
		return nil, err
	}
	defer patched.Remove()
	builds.Patched = patched.Toolchain
	if builds.Environment, err = history.NewEnvironment(b.environment.Planner, builds.Unpatched, builds.Patched); err != nil {
		return nil, err
	}
	b.reviewer.Builds = &builds
	review, _, err := b.reviewer.Review(ctx, b.series)
	if err != nil {
		return nil, err
	}
	items, err := (&Triager{classifier: b.classifier, environment: builds.Environment}).runBugs(ctx, b.bugs)
	check := findLastAfterCheck(review)
	*check = patchcheck.SummarizeAfter(append(check.Items, items...))
	return review, err
}

func findLastAfterCheck(review *repro.Review) *repro.PatchCheck {
	return &review.Patches[len(review.Patches)-1].Checks[slices.Index(repro.ListCheckNames(), repro.TestsPassAfter)]
}
