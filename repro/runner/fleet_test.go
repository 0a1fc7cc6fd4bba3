package runner_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

type runnerFunc func(repro.Job) (repro.Outcome, error)

func (f runnerFunc) Run(_ context.Context, job repro.Job) (repro.Outcome, error) { return f(job) }

type stubRemote struct {
	state   runner.State
	outcome repro.Outcome
	err     error
}

func (s *stubRemote) State() runner.State { return s.state }

func (s *stubRemote) Run(context.Context, repro.Job, runner.Builds) (repro.Outcome, error) {
	return s.outcome, s.err
}

func TestDispatchWhileHostIsBusy(t *testing.T) {
	tools := map[string]toolchain.Tool{"llc": {Build: "x"}}
	inventory := toolchain.Inventory{Toolchains: []toolchain.Toolchain{{Name: "llvm-1", Tools: tools}}}
	passed := repro.Outcome{Exits: []repro.Exit{{}}}
	type scenario struct {
		*stubRemote
		member runner.Member
		job    repro.Job
	}
	onHardware := func(p *scenario) {
		p.member.CanRunHardware = true
		p.job.Steps, p.job.Needs = []repro.Step{{Tool: "./a.out"}}, repro.Requirements{Machine: "remote", Arch: "arm64"}
	}
	const local, remote, rejected = "", "remote", "an error"
	for _, c := range []struct {
		name, expected string
		change         func(*scenario)
	}{
		{"the same build", remote, func(*scenario) {}},
		{"another build", local, func(p *scenario) { p.state.Builds["llvm-1/llc"] = "y" }},
		{"down", local, func(p *scenario) { p.state.Up = false }},
		{"not a compiler", local, func(p *scenario) { p.member.CanCompile = false }},
		{"a private job", local, func(p *scenario) { p.job.Public = false }},
		{"a private job and our own runner", remote, func(p *scenario) { p.job.Public, p.member.CanReadPrivate = false, true }},
		{"-mcpu=native", local, func(p *scenario) { p.job.Steps[0].Args = []string{"-mcpu=native"} }},
		{"a step of a search", local, func(p *scenario) { p.job.Transient = true }},
		{"a native program", local, func(p *scenario) { p.job.Steps = []repro.Step{{Tool: "./a.out"}} }},
		{"a failing runner", local, func(p *scenario) { p.err = errors.New("lost") }},
		{"a hang", local, func(p *scenario) { p.outcome = repro.Outcome{Exits: []repro.Exit{{Limit: repro.CPULimit}}} }},
		{"an empty outcome", local, func(p *scenario) { p.outcome = repro.Outcome{} }},
		{"hardware", remote, onHardware},
		{"hardware not allowed", rejected, func(p *scenario) { onHardware(p); p.member.CanRunHardware = false }},
		{"hardware without the feature", rejected, func(p *scenario) { onHardware(p); p.job.Needs.Features = []string{"sve"} }},
		{"a private job for outside hardware", rejected, func(p *scenario) { onHardware(p); p.job.Public = false }},
		{"failing hardware", rejected, func(p *scenario) { onHardware(p); p.err = errors.New("lost") }},
	} {
		machine := repro.Machine{Name: remote, Arch: "arm64"}
		capabilities := runner.Capabilities{Machine: machine, Slots: 1, Builds: runner.ListBuilds(inventory)}
		p := scenario{stubRemote: &stubRemote{state: runner.State{Capabilities: capabilities, Up: true}, outcome: passed}}
		p.member = runner.Member{Remote: p.stubRemote, CanCompile: true}
		p.job = repro.Job{Public: true, Steps: []repro.Step{{Toolchain: "llvm-1", Tool: "llc"}}}
		c.change(&p)
		var dispatcher runner.Runner
		fleet := runner.NewFleet([]runner.Member{p.member}, slog.New(slog.DiscardHandler))
		dispatcher = fleet.NewRunner(runnerFunc(func(job repro.Job) (repro.Outcome, error) {
			if len(job.Steps) == 0 { // The job that occupies the local host starts the job under test.
				return dispatcher.Run(t.Context(), p.job)
			}
			return passed, nil
		}), inventory)
		outcome, err := dispatcher.Run(t.Context(), repro.Job{})
		if err != nil {
			outcome.Where = rejected
		}
		if outcome.Where != c.expected {
			t.Errorf("%s: got %q (%v), expected %q", c.name, outcome.Where, err, c.expected)
		}
	}
}

func TestParseCPUInfo(t *testing.T) {
	for cpuinfo, expected := range map[string]repro.Machine{
		"cpu family\t: 6\nmodel name\t: A Xeon\nflags\t\t: sse2 avx2\nvmx flags\t: ept\n": {
			CPU: "A Xeon", Features: []string{"sse2", "avx2"},
		},
		"Features\t: fp sve\nCPU part\t: 0xd40\n":           {Features: []string{"fp", "sve"}},
		"isa\t\t: rv64icv_zba_zbb\nuarch\t\t: maker,core\n": {CPU: "maker,core", Features: []string{"i", "c", "v", "zba", "zbb"}},
		"cpu\t\t: POWER10 (architected)\n":                  {CPU: "POWER10 (architected)", Features: []string{"power10"}},
	} {
		if got := runner.ParseCPUInfo("", cpuinfo); got.CPU != expected.CPU || !slices.Equal(got.Features, expected.Features) {
			t.Error(cmp.Diff(expected, got))
		}
	}
}
