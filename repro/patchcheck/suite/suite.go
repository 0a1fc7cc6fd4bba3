// Package suite defines what the runners of lit's and DejaGnu's tests have in common.
package suite

import (
	"context"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// CPULimit is the CPU time of one command of a test.
const CPULimit = 20 * time.Second

// Environment is the toolchain under test, with the means to run it.
type Environment struct {
	Planner   plan.Planner
	Runner    runner.Runner
	Toolchain toolchain.Toolchain
	// Triple is the GNU triple of the patch's backend, or "". A DejaGnu test that is not in a target's directory runs on it.
	Triple string
	// ForbidsCompanions is set for a patched build, whose missing tools no other toolchain can replace.
	ForbidsCompanions bool
	// IsRerun bypasses the run cache.
	IsRerun bool
	// ReadFile returns another file of the patched tree by its path.
	ReadFile func(ctx context.Context, path string) (content string, isFound bool, err error)
}

// RunJob runs job, bypassing the cache if e.IsRerun is set.
func (e Environment) RunJob(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	if e.IsRerun {
		job.Attempt = 1
	}
	return e.Runner.Run(ctx, job)
}

// Result is the outcome of one RUN line, or of one compilation of a DejaGnu test.
type Result struct {
	// Line is the line of the directive. It is 0 for a result that concerns the whole test.
	Line int
	// Result is Pass, Fail or Unusable.
	Result repro.Result
	// Code says why the result is Unusable.
	Code repro.Code
	// Detail is one untrusted line: the failure, or what could not be run.
	Detail  string
	IsCrash bool
	// IsApproximate marks a failure that the project's own test runner might not have, such as a timeout.
	IsApproximate bool
}

// NewUnusable returns the result of a test that could not be run.
func NewUnusable(code repro.Code, detail string) Result {
	return Result{Result: repro.Unusable, Code: code, Detail: detail}
}

// Truth is the value of a condition that may mention features unknown to the bot.
// Conjunction is min, and disjunction is max.
type Truth int

// The values of a condition.
const (
	False Truth = iota - 1
	Unknown
	True
)

// NewTruth converts a known value.
func NewTruth(value bool) Truth {
	if value {
		return True
	}
	return False
}
