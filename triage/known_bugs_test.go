package triage

import (
	"testing"

	"github.com/backend-triage/triagebot/repro"
)

func TestBugRunsAreCompared(t *testing.T) {
	for _, test := range []struct {
		unpatched, patched repro.Result
		isNamed, isFlaky   bool
		expected           repro.Code
	}{
		{repro.Fail, repro.Pass, true, false, repro.BugFixed},
		{repro.Fail, repro.Pass, false, false, repro.BugAlsoFixed},
		{repro.Fail, repro.Fail, true, false, repro.BugNotFixed},
		{repro.Fail, repro.Fail, false, false, repro.BugNotShown},
		{repro.Pass, repro.Fail, false, false, repro.BugBroughtBack},
		{repro.Pass, repro.Fail, false, true, repro.BugNotShown},
		{repro.Unusable, repro.Fail, true, false, repro.BugNotShown},
	} {
		var c Case
		c.Runs = repro.Runs{{Result: test.unpatched}, {Result: test.patched, Flaky: test.isFlaky}}
		if actual := compareBugRuns(&c, test.isNamed).Reason.Code; actual != test.expected {
			t.Errorf("%+v: got %s", test, actual)
		}
	}
}
