package daemon

import (
	"context"
	"testing"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/triage"
)

func TestRegressionLabel(t *testing.T) {
	// The tests' two LLVM releases are not adjacent, so the runs are replaced.
	b := startDaemon(t, func(_ *daemonFixture, o *Options) {
		o.NewEnvironment = func(context.Context) (Environment, error) {
			environment, err := loadSharedEnvironment()
			runTriage := environment.Triage
			environment.Triage = func(ctx context.Context, thread ingest.Thread, overrides triage.Overrides) (triage.Case, error) {
				c, err := runTriage(ctx, thread, overrides)
				c.Runs = repro.Runs{
					{Toolchain: "llvm-18", Version: "18.1.8", Result: repro.Pass},
					{Toolchain: "llvm-19", Version: "19.1.7", Result: repro.Fail},
				}
				c.Finding = judge.Decide(c.Evidence)
				return c, err
			}
			return environment, err
		}
	})
	b.expectTexts(b.github.Labels(b.openIssue(1, nil)), "backend:RISC-V")

	b.github.AddRepository("example/compiler", "regression:19")
	id := b.openIssue(2, nil)
	b.expectTexts(b.github.Labels(id), "backend:RISC-V", "regression:19")
	b.editIssue(id, func(issue *githubtest.Issue) { issue.Labels = []string{"backend:RISC-V"} })
	b.addComment(id, "reporter", "@triagebot retest")
	b.expectTexts(b.github.Labels(id), "backend:RISC-V")

	id = b.openIssue(3, func(issue *githubtest.Issue) { issue.Labels = []string{"regression:17"} })
	b.expectTexts(b.github.Labels(id), "regression:17", "backend:RISC-V")
}
