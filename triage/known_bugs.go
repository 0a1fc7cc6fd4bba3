package triage

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/history"
)

// KnownBug is a report whose reproducer is run without and with a patch.
type KnownBug struct {
	Thread ingest.Thread
	// IsNamed is set if the patch says that it fixes the bug.
	IsNamed bool
	// MayDisclose reports whether the patch's thread may mention the bug. It is called only if there is something to say.
	// If it is nil, the bug may be mentioned.
	MayDisclose func(context.Context) (bool, error)
}

// fixPattern matches GitHub's closing keywords, and the references of GCC's ChangeLog entries.
var fixPattern = lazyregexp.New(`(?i:\b(?:fix|close|resolve)(?:e?[sd])?):?\s+(?:[\w./-]*#|https://\S+(?:/issues/|id=)|PR ?)(\d+)` +
	`|\bPR [a-z+-]+/(\d+)`)

// ListFixedNumbers returns the numbers of the bugs that thread's patch says it fixes.
func ListFixedNumbers(thread ingest.Thread) []string {
	const maxCount = 16
	commits, _ := history.ListCommits(thread)
	var numbers []string
	for _, commit := range commits {
		for _, match := range fixPattern().FindAllStringSubmatch(commit.Subject+"\n"+commit.Description, maxCount) {
			if number := strings.Join(match[1:], ""); len(numbers) < maxCount && !slices.Contains(numbers, number) {
				numbers = append(numbers, number)
			}
		}
	}
	return numbers
}

// runBugs returns an item for each bug that is named, or whose result differs between the two toolchains of t.
func (t *Triager) runBugs(ctx context.Context, bugs []KnownBug) ([]repro.CheckItem, error) {
	var items []repro.CheckItem
	for _, bug := range bugs {
		c, err := t.TriageWith(ctx, bug.Thread, Overrides{Toolchains: t.environment.Planner.OnlyToolchains})
		if err != nil {
			return nil, err
		}
		item := compareBugRuns(&c, bug.IsNamed)
		isShown := bug.IsNamed || item.State != repro.CheckSkipped
		if isShown && bug.MayDisclose != nil {
			if isShown, err = bug.MayDisclose(ctx); err != nil {
				return nil, err
			}
		}
		if isShown {
			items = append(items, item)
		}
	}
	return items, nil
}

// compareBugRuns interprets the runs of c without and with a patch.
func compareBugRuns(c *Case, isNamed bool) repro.CheckItem {
	newItem := func(state repro.CheckState, code repro.Code, detail string) repro.CheckItem {
		return repro.CheckItem{State: state, Reason: repro.NewNote(code).WithQuote(detail), Case: c.ID}
	}
	isSuspect := slices.ContainsFunc(c.Checks, func(check repro.Check) bool { return check.Status == repro.Suspect })
	if len(c.Runs) != 2 || c.HasProof() || isSuspect || c.Runs[0].Flaky || c.Runs[1].Flaky {
		return newItem(repro.CheckSkipped, repro.BugNotShown, "")
	}
	unpatched, patched := c.Runs[0], c.Runs[1]
	failsPatched := patched.Result == repro.Fail || patched.Result == repro.OtherFailure
	switch {
	case unpatched.Result == repro.Fail && patched.Result == repro.Pass && isNamed:
		return newItem(repro.CheckPassed, repro.BugFixed, "")
	case unpatched.Result == repro.Fail && patched.Result == repro.Pass:
		return newItem(repro.CheckPassed, repro.BugAlsoFixed, "")
	case unpatched.Result == repro.Pass && failsPatched:
		return newItem(repro.CheckFailed, repro.BugBroughtBack, patched.Detail)
	case unpatched.Result == repro.Fail && failsPatched && isNamed:
		return newItem(repro.CheckFailed, repro.BugNotFixed, patched.Detail)
	}
	return newItem(repro.CheckSkipped, repro.BugNotShown, "")
}
