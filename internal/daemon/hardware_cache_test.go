package daemon

import (
	"context"
	"os"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

const wrongOutputReport = "```c\n#include <stdio.h>\nint main(void) { printf(\"%d\\n\", 6 * 7); }\n```\n\n" +
	"```console\n$ clang -O2 t.c && ./a.out\n41\n```\n\nIt should print `42`.\n"

// countingBoard is a runner.Remote that runs programs in this machine's sandbox and counts them.
type countingBoard struct {
	host     runner.Runner
	offer    runner.Capabilities
	runCount atomic.Int64
	isDown   atomic.Bool
}

func (c *countingBoard) State() runner.State {
	return runner.State{Capabilities: c.offer, Up: !c.isDown.Load()}
}

func (c *countingBoard) Run(ctx context.Context, job repro.Job, _ runner.Builds) (repro.Outcome, error) {
	c.runCount.Add(1)
	return c.host.Run(ctx, job)
}

func (c *countingBoard) attachTo(b *daemonFixture, options *Options) {
	inventory, err := toolchain.Discover(b.Context(), toolchain.Options{})
	b.requireNoError(err)
	inventory, err = inventory.Filter([]string{llvmtest.New.Name()})
	b.requireNoError(err)
	c.host, err = runner.NewHost(inventory)
	b.requireNoError(err)
	cpuInfo, err := os.ReadFile("/proc/cpuinfo")
	b.requireNoError(err)
	c.offer.Machine = runner.ParseCPUInfo(runtime.GOARCH, string(cpuInfo))
	c.offer.Name = "board"

	options.Fleet = runner.NewFleet([]runner.Member{{Remote: c, CanRunHardware: true, CanReadPrivate: true}}, options.Log)
	triager := triage.New(triage.Options{
		Catalogue: target.Builtin(), Inventory: inventory, Fleet: options.Fleet, Describe: publish.Describe,
		Runner: runner.NewCached(ReuseHardwareRuns(options.Fleet.NewRunner(c.host, inventory)), inventory, options.Store),
	})
	options.NewEnvironment = func(context.Context) (Environment, error) {
		return Environment{Triage: triager.TriageWith, Catalogue: target.Builtin(), Builds: runner.ListBuilds(inventory)}, nil
	}
}

func TestApprovalRunsTheHardwareOnce(t *testing.T) {
	var board countingBoard
	b := startDaemon(t, board.attachTo)
	id := b.openIssue(1, func(issue *githubtest.Issue) { issue.Title, issue.Body = "Wrong code at -O2", wrongOutputReport })
	b.addComment(id, "maintainer", runWithoutHash)
	runsPerApproval, comments := board.runCount.Load(), b.listBotComments(id)
	if runsPerApproval == 0 {
		t.Fatalf("the approval started no run; comments: %q", comments)
	}

	b.addComment(id, "third-party", "+1")
	board.isDown.Store(true)
	b.addComment(id, "third-party", "Any news?")
	b.expectTexts(b.listBotComments(id), comments...)
	board.isDown.Store(false)
	b.addComment(id, "reporter", "@triagebot retest")
	b.expectTexts(b.listBotComments(id), comments...)
	if actual := board.runCount.Load(); actual != runsPerApproval {
		t.Errorf("%d runs after later comments, expected %d", actual, runsPerApproval)
	}

	b.addComment(id, "maintainer", runWithoutHash)
	if actual := board.runCount.Load(); actual != 2*runsPerApproval {
		t.Errorf("%d runs after a second approval, expected %d", actual, 2*runsPerApproval)
	}

	b.editIssue(id, func(issue *githubtest.Issue) { issue.Deleted = true })
	jobHashes, err := storage.Read(b.Store, func(tx *storage.Tx) ([]string, error) { return tx.ListHardwareJobs(id), nil })
	if len(jobHashes) > 0 || err != nil {
		t.Errorf("the deleted issue has %d stored outcomes, expected 0; error %v", len(jobHashes), err)
	}
}
