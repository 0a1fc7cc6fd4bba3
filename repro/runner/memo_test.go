package runner

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/backend-triage/triagebot/repro"
)

// callCounter counts its jobs. One whose tool is "block" ends only when it is cancelled.
type callCounter struct{ callCount atomic.Int64 }

func (c *callCounter) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	if job.Steps[0].Tool == "block" {
		<-ctx.Done()
		return repro.Outcome{}, ctx.Err()
	}
	c.callCount.Add(1)
	return repro.Outcome{Exits: []repro.Exit{{Stdout: job.Steps[0].Tool}}}, nil
}

func TestMemoRunsEachDistinctJobOnce(t *testing.T) {
	llc, opt := []repro.Step{{Tool: "llc"}}, []repro.Step{{Tool: "opt"}}
	for name, test := range map[string]struct {
		first, second     repro.Job
		expectedCallCount int64
	}{
		"equal":      {repro.Job{Steps: llc}, repro.Job{Steps: llc}, 1},
		"other tool": {repro.Job{Steps: llc}, repro.Job{Steps: opt}, 2},
		"other file": {repro.Job{Steps: llc}, repro.Job{Steps: llc, Files: []repro.File{{Name: "a"}}}, 2},
		"rerun":      {repro.Job{Steps: llc}, repro.Job{Steps: llc, Attempt: 1}, 2},
		"transient":  {repro.Job{Steps: llc, Transient: true}, repro.Job{Steps: llc, Transient: true}, 2},
	} {
		var counter callCounter
		memo := NewMemo(t.Context(), &counter)
		var callers sync.WaitGroup
		for _, job := range []repro.Job{test.first, test.second} {
			callers.Go(func() {
				if outcome, err := memo.Run(t.Context(), job); err != nil || outcome.Last().Stdout != job.Steps[0].Tool {
					t.Errorf("%s: %+v, %v", name, outcome, err)
				}
			})
		}
		callers.Wait()
		memo.Close()
		if got := counter.callCount.Load(); got != test.expectedCallCount {
			t.Errorf("%s: %d runs, expected %d", name, got, test.expectedCallCount)
		}
	}
}

func TestPrefetchAvoidsHardwareAndEndsOnClose(t *testing.T) {
	var counter callCounter
	var hardwareErr, blockedErr error
	memo := NewMemo(t.Context(), &counter)
	memo.Prefetch(func(ctx context.Context, prefetching Runner) error {
		_, hardwareErr = prefetching.Run(ctx, repro.Job{Steps: []repro.Step{{Tool: "./a"}}, Needs: repro.Requirements{Machine: "board"}})
		_, blockedErr = prefetching.Run(ctx, repro.Job{Steps: []repro.Step{{Tool: "block"}}})
		return nil
	})
	memo.Prefetch(func(context.Context, Runner) error { panic("this must not end the test binary") })
	memo.Close()
	if counter.callCount.Load() != 0 || !errors.Is(hardwareErr, errNotPrefetchable) || !errors.Is(blockedErr, context.Canceled) {
		t.Errorf("%d runs; errors %v and %v", counter.callCount.Load(), hardwareErr, blockedErr)
	}
}
