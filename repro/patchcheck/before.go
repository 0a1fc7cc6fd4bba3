package patchcheck

import (
	"context"
	"slices"
	"strconv"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/patchcheck/suite"
)

// checkBefore asks whether any of c's tests fails without it. One suffices, since a patch often adds negative tests as well.
func (s *session) checkBefore(ctx context.Context, c *commit) (repro.PatchCheck, error) {
	if code := c.findExemption(s.changesCodeUpTo(c)); code != "" {
		return newCheck(repro.TestsFailBefore, repro.CheckSkipped, code), nil
	}
	if err := s.runBefore(ctx, c); err != nil {
		return repro.PatchCheck{}, err
	}
	var items []repro.CheckItem
	counts := map[repro.Result]int{}
	for _, t := range c.tests {
		counts[summarizeResults(t.before).Result]++
		for _, result := range t.before {
			items = append(items, newBeforeItem(t, result))
		}
	}
	var check repro.PatchCheck
	switch total := strconv.Itoa(len(c.tests)); {
	case counts[repro.Fail] > 0:
		check = newCheck(repro.TestsFailBefore, repro.CheckPassed, repro.TestsFailUnpatched, strconv.Itoa(counts[repro.Fail]), total)
	case counts[repro.Unusable] > 0:
		// The test that was not run may be the one that covers the patch.
		check = newCheck(repro.TestsFailBefore, repro.CheckSkipped, repro.TestsNotRun, strconv.Itoa(counts[repro.Unusable]), total)
	default:
		change := "added"
		if slices.ContainsFunc(c.tests, func(t test) bool { return t.previousContent != "" }) {
			change = "changed"
		}
		check = newCheck(repro.TestsFailBefore, repro.CheckFailed, repro.TestsPassUnpatched, total, change)
		// On any other toolchain, the failure may be an assertion, or may have come with a commit in between.
		check.IsProven = s.review.Baseline.IsBase() && s.baseline.Assertions &&
			c.application.Code == repro.PatchApplies && c == &s.commits[0]
	}
	check.Items = items
	return check, nil
}

// changesCodeUpTo reports whether last, or a commit before it, makes a functional change. A series may add its tests separately.
func (s *session) changesCodeUpTo(last *commit) bool {
	for index := range s.commits {
		if c := &s.commits[index]; c.changesCode() && !c.isNFC() || c == last {
			return c.changesCode()
		}
	}
	return false
}

// findExemption returns why c needs no test that fails without it, or "".
func (c commit) findExemption(followsCodeChange bool) repro.Code {
	switch {
	case len(c.Changes) == 0:
		return repro.PatchHasNoDiff
	case c.isNFC():
		return repro.PatchIsNFC
	case !followsCodeChange:
		return repro.PatchOnlyHasTests
	case len(c.tests) == 0:
		return repro.PatchChangesNoTest
	case c.application.Code == repro.PatchAlreadyApplied:
		return repro.PatchAlreadyApplied
	}
	return ""
}

// runBefore sets the field before of each of c's tests.
func (s *session) runBefore(ctx context.Context, c *commit) error {
	environment := s.newSuiteEnvironment(s.Environment, s.baseline)
	if s.Builds != nil {
		environment = s.newSuiteEnvironment(s.Builds.Environment, s.baseline)
		environment.ForbidsCompanions = true
	}
	results, err := parallel.Map(ctx, c.tests, func(ctx context.Context, t test) ([]suite.Result, error) {
		results, err := runTest(ctx, environment, t)
		// If the base itself lacks a flag or an instruction that the test uses, the patch is what adds it.
		for index, result := range results {
			if result.Code == repro.TestRejected && s.Builds != nil && !isMissingBackend(result) {
				results[index].Result = repro.Fail
			}
		}
		return results, err
	})
	for index := range c.tests {
		c.tests[index].before = results[index]
	}
	return err
}

func newBeforeItem(t test, result suite.Result) repro.CheckItem {
	state, code := repro.CheckSkipped, result.Code
	switch result.Result {
	case repro.Fail:
		state, code = repro.CheckPassed, repro.TestFailsUnpatched
	case repro.Pass:
		state, code = repro.CheckFailed, repro.TestPassesUnpatched
	default:
	}
	return newTestItem(t, result, state, code)
}

func newTestItem(t test, result suite.Result, state repro.CheckState, code repro.Code) repro.CheckItem {
	return repro.CheckItem{State: state, Reason: repro.NewNote(code).WithQuote(result.Detail), Path: t.Name, Line: result.Line}
}
