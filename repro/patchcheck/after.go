package patchcheck

import (
	"context"
	"slices"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/history"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/patchcheck/suite"
)

// checkAfter runs c's tests, as the whole series leaves them, on the patched build.
func (s *session) checkAfter(ctx context.Context, c *commit) (repro.PatchCheck, error) {
	if len(c.Changes) == 0 {
		return newCheck(repro.TestsPassAfter, repro.CheckSkipped, repro.PatchHasNoDiff), nil
	}
	if s.Builds == nil {
		return newCheck(repro.TestsPassAfter, repro.CheckSkipped, repro.BuildNotRequested), nil
	}
	items, err := parallel.Map(ctx, c.tests, func(ctx context.Context, t test) ([]repro.CheckItem, error) {
		content, isKept, err := s.readFile(ctx, t.Name)
		if !isKept {
			return nil, err
		}
		if content != t.Content {
			t.Content, t.before = content, nil
		}
		return s.runAfter(ctx, t)
	})
	return SummarizeAfter(slices.Concat(items...)), err
}

func (s *session) runAfter(ctx context.Context, t test) ([]repro.CheckItem, error) {
	environment := s.newSuiteEnvironment(s.Builds.Environment, s.Builds.Patched)
	environment.ForbidsCompanions = true
	results, err := runTest(ctx, environment, t)
	if err != nil {
		return nil, err
	}
	repeated, control := results, []suite.Result(nil)
	if summarizeResults(results).Result != repro.Pass {
		environment.IsRerun = true
		if repeated, err = runTest(ctx, environment, t); err != nil {
			return nil, err
		}
		// A test that fails even before the patch edits it needs something that the bot's build lacks.
		if t.previousContent != "" {
			environment.Toolchain, t.Content = s.Builds.Unpatched, t.previousContent
			if control, err = runTest(ctx, environment, t); err != nil {
				return nil, err
			}
		}
	}
	var items []repro.CheckItem
	for _, result := range results {
		state, code := evaluateAfter(result, slices.Contains(repeated, result), summarizeResults(control).Result == repro.Fail)
		isSameLineFailure := func(before suite.Result) bool { return before.Result == repro.Fail && before.Line == result.Line }
		if state == repro.CheckPassed && slices.ContainsFunc(t.before, isSameLineFailure) {
			code = repro.TestFixed
		}
		items = append(items, newTestItem(t, result, state, code))
	}
	return items, nil
}

func evaluateAfter(result suite.Result, isRepeated, hasFailedBefore bool) (repro.CheckState, repro.Code) {
	switch {
	case result.Result == repro.Pass:
		return repro.CheckPassed, repro.TestPassesPatched
	case result.Result == repro.Unusable:
		return repro.CheckSkipped, result.Code
	case result.IsApproximate || !isRepeated && !result.IsCrash:
		return repro.CheckSkipped, repro.TestResultUnreliable
	case hasFailedBefore:
		return repro.CheckSkipped, repro.TestFailsOnBothBuilds
	}
	return repro.CheckFailed, repro.TestFailsPatched
}

// isMissingBackend reports whether result comes from a build that was configured without the test's target.
func isMissingBackend(result suite.Result) bool {
	return text.ContainsAny(result.Detail, "target for", "available targets", "invalid target")
}

// SummarizeAfter returns the check "tests-pass-after" that follows from the results of a patch's tests and of bugs' reproducers.
func SummarizeAfter(items []repro.CheckItem) repro.PatchCheck {
	passed, failed := countItems(items, repro.CheckPassed), countItems(items, repro.CheckFailed)
	isFix := func(item repro.CheckItem) bool {
		return item.Reason.Code == repro.TestFixed || item.Reason.Code == repro.BugFixed
	}
	check := newCheck(repro.TestsPassAfter, repro.CheckSkipped, repro.PatchChangesNoTest)
	switch {
	case failed > 0:
		check = newCheck(repro.TestsPassAfter, repro.CheckFailed, repro.TestsFailPatched)
		check.IsProven = true
	case slices.ContainsFunc(items, isFix):
		check = newCheck(repro.TestsPassAfter, repro.CheckPassed, repro.TestsFixed)
	case passed > 0:
		check = newCheck(repro.TestsPassAfter, repro.CheckPassed, repro.TestsPassPatched)
	case len(items) > 0:
		check.Reason = repro.NewNote(repro.TestsNotRun)
	}
	check.Items = items
	return check
}

// NewBuildFailure returns the check "tests-pass-after" of a series that does not compile.
func NewBuildFailure(failure *history.BuildError) repro.PatchCheck {
	if failure.IsApplyFailure {
		return newCheck(repro.TestsPassAfter, repro.CheckSkipped, repro.PatchNotBuilt)
	}
	reason := repro.NewNote(repro.PatchDoesNotBuild).WithQuote(failure.Log)
	return repro.PatchCheck{Name: repro.TestsPassAfter, State: repro.CheckFailed, Reason: reason, IsProven: true}
}
