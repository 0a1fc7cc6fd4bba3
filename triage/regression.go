package triage

import (
	"slices"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
)

// FindRegression returns the newest passing run and the failing runs after it, or no runs if c is not shown to be a regression.
func (c *Case) FindRegression() (passing repro.Run, failing repro.Runs) {
	index := c.Runs.FindNewest(repro.Pass, repro.OtherFailure)
	if c.Verdict != repro.Reproduced || c.Kind == classify.Patch || index < 0 || !c.IsKnownToWork(c.Runs[index]) {
		return repro.Run{}, nil
	}
	failing = slices.DeleteFunc(slices.Clone(c.Runs[index+1:]), func(run repro.Run) bool { return run.Result != repro.Fail })
	return c.Runs[index], failing
}

// IsRegression reports whether c is a reproduced bug that an older toolchain is known not to have.
func (c *Case) IsRegression() bool {
	_, failing := c.FindRegression()
	return len(failing) > 0
}
