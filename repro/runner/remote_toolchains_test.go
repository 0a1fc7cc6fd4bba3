package runner_test

import (
	"context"
	"log/slog"
	"runtime"
	"slices"
	"testing"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// hostRemote is a remote whose jobs run on a second host of this machine.
type hostRemote struct {
	host  runner.Runner
	state runner.State
}

func (h *hostRemote) State() runner.State { return h.state }

func (h *hostRemote) Run(ctx context.Context, job repro.Job, _ runner.Builds) (repro.Outcome, error) {
	return h.host.Run(ctx, job)
}

func TestToolchainThatOnlyARunnerHas(t *testing.T) {
	all, err := toolchain.Discover(t.Context(), toolchain.Options{})
	if err != nil {
		t.Fatal(err)
	}
	all.Toolchains = slices.DeleteFunc(all.Toolchains, func(t toolchain.Toolchain) bool { return t.Family == toolchain.Binutils })
	gcc, llvm := all.Toolchains[0].Name, all.Toolchains[len(all.Toolchains)-1].Name
	hosts := map[string]runner.Runner{}
	for _, name := range []string{gcc, llvm} {
		if hosts[name], err = runner.NewHost(all.Restrict([]string{name})); err != nil {
			t.Fatal(err)
		}
	}
	remote := &hostRemote{hosts[llvm], runner.State{Capabilities: runner.DetectCapabilities(all.Restrict([]string{llvm}), nil), Up: true}}
	remote.state.Toolchains = append(remote.state.Toolchains, toolchain.Toolchain{Name: "@everyone"})
	fleet := runner.NewFleet([]runner.Member{{Remote: remote, CanCompile: true}}, slog.New(slog.DiscardHandler))
	if chains := fleet.ListToolchains(runtime.GOARCH, true); len(chains) != 1 || chains[0].Name != llvm {
		t.Errorf("a public report has %+v, expected %s", chains, llvm)
	}
	if count := len(fleet.ListToolchains(runtime.GOARCH, false)) + len(fleet.ListToolchains("other", true)); count > 0 {
		t.Errorf("%d toolchains are listed for a private report or another architecture", count)
	}

	dispatcher := fleet.NewRunner(hosts[gcc], all.Restrict([]string{gcc}))
	job := repro.Job{
		Files: []repro.File{{Name: "a.ll", Content: "define i32 @main() { ret i32 7 }"}}, Collect: []string{"a.ll"}, Public: true,
		Steps: []repro.Step{
			{Toolchain: llvm, Tool: "llc", Args: []string{"a.ll", "-o", "a.s"}},
			{Toolchain: gcc, Tool: "gcc", Args: []string{"a.s", "-o", "a.out"}}, {Tool: "./a.out"},
		},
	}
	if outcome, err := dispatcher.Run(t.Context(), job); err != nil || len(outcome.Exits) != 3 || outcome.Last().Status != 7 ||
		len(outcome.Files) != 1 {
		t.Errorf("got %+v, %v", outcome, err)
	}
	job.Public = false
	if _, err := dispatcher.Run(t.Context(), job); err == nil {
		t.Error("a private job went to the runner")
	}
	job.Public, remote.state.Up = true, false
	if _, err := dispatcher.Run(t.Context(), job); err == nil || !fleet.HasUnknownToolchains() {
		t.Errorf("with the runner down: error %v", err)
	}
}
