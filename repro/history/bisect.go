package history

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// maxSkips limits the number of inconclusive revisions, because each can cost a build.
const maxSkips = 12

// Range holds the bounds of a bisection, in either order. Empty bounds are derived from the releases that were run.
type Range struct{ From, To string }

// Bisect finds the revision that introduced or fixed a failure. An error is an infrastructure failure.
func Bisect(ctx context.Context, h History, predicate experiment.FailurePredicate, bounds Range) (repro.Bisection, error) {
	if bounds == (Range{}) && predicate.PassingToolchain != nil {
		if good, bad := h.FindNearRelease(ctx, *predicate.PassingToolchain),
			h.FindNearRelease(ctx, predicate.Toolchain); good != "" && bad != "" {
			bounds = Range{good, bad}
		}
	}
	revisions, err := h.ListRevisions(ctx, bounds.From, bounds.To)
	if declined, ok := errors.AsType[experiment.NotApplicableError](err); ok {
		return repro.Bisection{NoResultReason: declined.ToNote()}, nil
	} else if err != nil {
		return repro.Bisection{}, err
	}
	builds, buildLog := map[string]toolchain.Toolchain{}, ""
	bisection, err := bisectRevisions(revisions, func(i int) (repro.Result, error) {
		build, err := h.ResolveToolchain(ctx, revisions[i])
		if buildErr, isBuildError := errors.AsType[*BuildError](err); isBuildError {
			buildLog = cmp.Or(buildLog, buildErr.Log)
			return repro.Unusable, nil
		} else if err != nil {
			return "", err
		}
		builds[revisions[i].ID] = build
		return testBuild(ctx, predicate, build)
	})
	first, previous := builds[bisection.First.ID], builds[bisection.Previous.ID]
	switch {
	case err == nil && len(builds) == 0 && buildLog != "":
		bisection.NoResultReason = repro.NewNote(repro.NoRevisionBuilds).WithQuote(buildLog)
	case first.Assertions != previous.Assertions:
		reason := repro.NewNote(repro.AssertionsDiffer)
		bisection = repro.Bisection{TriedCount: bisection.TriedCount, NoResultReason: reason.WithQuote(previous.Name + ", " + first.Name)}
	case first.Commit != bisection.First.ID:
		bisection.First.Commit, bisection.Previous.Commit = first.Commit, previous.Commit
	}
	return bisection, err
}

func testBuild(ctx context.Context, predicate experiment.FailurePredicate, build toolchain.Toolchain) (repro.Result, error) {
	environment, err := NewEnvironment(predicate.Planner, build)
	if err != nil {
		return "", err
	}
	candidates, _ := environment.Planner.ListToolchains(predicate.Plan)
	if len(candidates) == 0 {
		return repro.Unusable, nil
	}
	run, err := environment.NewPredicate(predicate.Failure).RunPlan(ctx, predicate.Plan, candidates[0])
	return run.Result, err
}

type bisector struct {
	revisions    []repro.Revision
	test         func(int) (repro.Result, error)
	results      map[int]repro.Result
	skippedCount int
}

func isConclusive(result repro.Result) bool { return result == repro.Pass || result == repro.Fail }

// findNearestConclusive tests the revisions in [low, high] at increasing distances from start, and returns the index of the first
// that passes or fails, or -1 if none does.
func (b *bisector) findNearestConclusive(start, low, high int) (int, error) {
	for step := 0; step <= 2*(high-low) && b.skippedCount < maxSkips; step++ {
		// A broken build usually spans several commits, so beyond the adjacent revisions the distance grows
		// exponentially.
		distance := (step + 1) / 2
		if distance > 1 && high-low > 2*maxSkips {
			distance = 1 << min(distance, 30)
		}
		i := start + distance*(1-2*(step%2))
		if i < low || i > high {
			continue
		}
		if _, tried := b.results[i]; !tried {
			result, err := b.test(i)
			if err != nil {
				return -1, err
			}
			b.results[i] = result
			if !isConclusive(result) {
				b.skippedCount++
			}
		}
		if isConclusive(b.results[i]) {
			return i, nil
		}
	}
	return -1, nil
}

func (b *bisector) newInconclusiveResult(quote string, code repro.Code, values ...string) repro.Bisection {
	return repro.Bisection{TriedCount: len(b.results), NoResultReason: repro.NewNote(code, values...).WithQuote(quote)}
}

func (b *bisector) formatRange(low, high int) string {
	return b.revisions[low].ID + ".." + b.revisions[high].ID
}

func bisectRevisions(revisions []repro.Revision, test func(int) (repro.Result, error)) (repro.Bisection, error) {
	b := bisector{revisions: revisions, test: test, results: map[int]repro.Result{}}
	last := len(revisions) - 1
	low, err := b.findNearestConclusive(0, 0, last)
	if err != nil {
		return repro.Bisection{}, err
	}
	high, err := b.findNearestConclusive(last, 0, last)
	switch {
	case err != nil:
		return repro.Bisection{}, err
	case low < 0 || high < 0:
		return b.newInconclusiveResult(b.formatRange(0, last), repro.BoundsUnusable), nil
	case b.results[low] == b.results[high]:
		return b.newInconclusiveResult(b.formatRange(low, high), repro.BoundsAgree, string(b.results[low])), nil
	}
	for high-low > 1 {
		middle, err := b.findNearestConclusive((low+high)/2, low+1, high-1)
		switch {
		case err != nil:
			return repro.Bisection{}, err
		case middle < 0:
			return b.newInconclusiveResult(b.formatRange(low, high), repro.RangeUnusable, strconv.Itoa(high-low)), nil
		case b.results[middle] == b.results[low]:
			low = middle
		default:
			high = middle
		}
	}
	return b.confirmBoundary(low, high)
}

// confirmBoundary reruns revisions low and high, because one flaky result anywhere makes a bisection end at the wrong revision.
func (b *bisector) confirmBoundary(low, high int) (repro.Bisection, error) {
	const rerunCount = 3
	for range rerunCount {
		for _, i := range []int{low, high} {
			if result, err := b.test(i); err != nil {
				return repro.Bisection{}, err
			} else if result != b.results[i] {
				return b.newInconclusiveResult(b.revisions[i].ID, repro.RevisionFlaky), nil
			}
		}
	}
	return repro.Bisection{
		First: b.revisions[high], Previous: b.revisions[low], Fixed: b.results[high] == repro.Pass, TriedCount: len(b.results),
	}, nil
}
