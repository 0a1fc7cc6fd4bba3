package triage_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// Checks share builds, and prefetching repeats the steps of a triage.
func TestNoJobRunsTwice(t *testing.T) {
	for _, name := range []string{"heredoc", "fixed-asks-for-version", "aliasing"} {
		var mutex sync.Mutex
		counts := map[string]int{}
		options := getOptions(t)
		host := options.Runner
		options.Runner = runFunc(func(ctx context.Context, job repro.Job) (repro.Outcome, error) {
			outcome, err := host.Run(ctx, job)
			if err != nil {
				t.Errorf("%s: a job did not finish, and would be missing from the run cache: %v", name, err)
			}
			mutex.Lock()
			defer mutex.Unlock()
			counts[fmt.Sprint(job.Steps, job.Attempt, job.Collect, job.Files)]++
			return outcome, err
		})
		if c := runTriage(t, options, loadFixture(t, name), triage.Overrides{}); c.Verdict.IsUndecided() {
			t.Errorf("%s: the verdict is %s", name, c.Verdict)
		}
		for job, count := range counts {
			if count > 1 {
				t.Errorf("%s: %d runs of %s", name, count, job)
			}
		}
	}
}
