package triage_test

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/triage"
)

// A fakeHardware is a machine whose jobs run in this machine's sandbox, after a test's changes.
type fakeHardware struct {
	machine repro.Machine
	run     runFunc
}

func (b fakeHardware) State() runner.State {
	return runner.State{Capabilities: runner.Capabilities{Machine: b.machine}, Up: true}
}

func (b fakeHardware) Run(ctx context.Context, job repro.Job, _ runner.Builds) (repro.Outcome, error) {
	job.Files, job.Steps = slices.Clone(job.Files), slices.Clone(job.Steps)
	return b.run(ctx, job)
}

func withHardware(options triage.Options, b fakeHardware, private bool) triage.Options {
	options.Fleet = runner.NewFleet([]runner.Member{{Remote: b, CanRunHardware: true, CanReadPrivate: private}},
		slog.New(slog.DiscardHandler))
	options.Runner = options.Fleet.NewRunner(options.Runner, options.Inventory)
	return options
}

func newApproval(report ingest.Thread) triage.Overrides {
	return triage.Overrides{Approved: []string{triage.HashReproducer(report)}}
}

// shiftReport is miscompiled by the old release, which prints 0 instead of 1.
var shiftReport = "# [PowerPC] Wrong result from a funnel shift in LLVM " + llvmtest.Old.String() + "\n\n```llvm\n" +
	`declare i40 @llvm.fshl.i40(i40, i40, i40)
declare i32 @printf(i8*, ...)
@format = constant [4 x i8] c"%d\0A\00"
@tagged = global i64 1099511627777

define i32 @main() {
  %word = load volatile i64, i64* @tagged
  %count = trunc i64 %word to i40
  %shifted = call i40 @llvm.fshl.i40(i40 %count, i40 0, i40 %count)
  %right = icmp eq i40 %shifted, 2
  %answer = zext i1 %right to i32
  call i32 (i8*, ...) @printf(i8* getelementptr ([4 x i8], [4 x i8]* @format, i64 0, i64 0), i32 %answer)
  ret i32 0
}
` + "```\n\n```console\n$ llc -mtriple=powerpc64le-linux-gnu -filetype=obj shift.ll\n" +
	"$ powerpc64le-linux-gnu-gcc -static shift.o\n$ ./a.out\n0\n```\n\nIt should print `1`.\n"

func TestSimulatorAndHardwareAreCompared(t *testing.T) {
	t.Parallel()
	report := parseThread(t, shiftReport)
	edited := parseThread(t, strings.Replace(shiftReport, "ret i32 0", "ret i32 00", 1))
	for _, c := range []struct {
		name                 string
		noSimulator, outside bool
		overrides            triage.Overrides
		// hardwareExit replaces the program's exit. With isForbidden, the hardware must get no job.
		hardwareExit *repro.Exit
		isForbidden  bool
		verdict      repro.Verdict
		where        string
		expectedText string
	}{
		{
			name: "both agree", overrides: newApproval(report), verdict: repro.Fixed,
			where: "power and qemu-ppc64le -cpu power9", expectedText: "ran-on-hardware",
		},
		{
			name: "they disagree", overrides: newApproval(report), hardwareExit: &repro.Exit{Stdout: "1\n"},
			verdict: repro.Inconclusive, where: "power", expectedText: "machines-disagree",
		},
		{
			name: "hardware alone", noSimulator: true, overrides: newApproval(report), verdict: repro.Fixed,
			where: "power", expectedText: "ran-on-hardware",
		},
		{
			name: "hardware lacks an instruction", overrides: newApproval(report), hardwareExit: &repro.Exit{Signal: "SIGILL"},
			verdict: repro.Fixed, where: "qemu-ppc64le -cpu power9", expectedText: "hardware-cannot-run",
		},
		{name: "not approved", noSimulator: true, isForbidden: true, verdict: repro.NoRunner, expectedText: "approval-required"},
		{
			name: "another reproducer approved", overrides: newApproval(edited), isForbidden: true,
			verdict: repro.Fixed, where: "qemu-ppc64le -cpu power9", expectedText: "approval-required",
		},
		{
			name: "a private report and an outside runner", noSimulator: true, outside: true,
			overrides: newApproval(report), isForbidden: true, verdict: repro.NoRunner, expectedText: "tool-missing",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			testOptions := getOptions(t)
			host := testOptions.Runner
			testOptions.Inventory.Simulators = maps.Clone(testOptions.Inventory.Simulators)
			if c.noSimulator {
				delete(testOptions.Inventory.Simulators, "qemu-ppc64le")
			}
			power := fakeHardware{machine: repro.Machine{Name: "power", Arch: "ppc64le"},
				run: func(ctx context.Context, job repro.Job) (repro.Outcome, error) {
					if c.isForbidden {
						t.Error("the hardware was given a job")
					}
					if c.hardwareExit != nil {
						return repro.Outcome{Exits: []repro.Exit{*c.hardwareExit}}, nil
					}
					job.Steps[0].Tool, job.Steps[0].Args = "qemu-ppc64le", []string{job.Steps[0].Tool}
					return host.Run(ctx, job)
				}}
			actual := runTriage(t, withHardware(testOptions, power, !c.outside), report, c.overrides)
			if actual.Verdict != c.verdict || !strings.Contains(describeCase(actual), c.expectedText) ||
				c.where != "" && actual.Runs[0].Where != c.where {
				t.Errorf("expected %s on %q, containing %q; actual\n%s%+v", c.verdict, c.where, c.expectedText,
					describeCase(actual), actual.Runs)
			}
		})
	}
}

func TestProseDoesNotChangeTheHash(t *testing.T) {
	hash := triage.HashReproducer(parseThread(t, shiftReport))
	if withProse := triage.HashReproducer(parseThread(t, shiftReport+"\nThanks for looking.\n")); withProse != hash {
		t.Error("a sentence changed the hash")
	}
	for old, edit := range map[string]string{"-filetype=obj": "-filetype=obj -O1", "./a.out": "./a.out now", "i40 0": "i40 1"} {
		if triage.HashReproducer(parseThread(t, strings.Replace(shiftReport, old, edit, 1))) == hash {
			t.Errorf("%q left the hash as it was", edit)
		}
	}
}

// Approvals are stored under the hash, so a change would revoke all of them.
func TestReproducerHashIsStable(t *testing.T) {
	const expected = "4ac6155b0670fec415b92543b24e36407d29ca6ddaa7d466e1f574eca5329d37"
	if actual := triage.HashReproducer(parseThread(t, shiftReport)); actual != expected {
		t.Errorf("hash = %s, expected %s", actual, expected)
	}
}

func TestAFailureThatARunnerBuiltCanBeReduced(t *testing.T) {
	t.Parallel()
	testOptions := getOptions(t)
	host := testOptions.Runner
	testOptions.Runner = runFunc(func(ctx context.Context, job repro.Job) (repro.Outcome, error) {
		outcome, err := host.Run(ctx, job)
		outcome.Where = "far"
		return outcome, err
	})
	c := runTriage(t, testOptions, parseThread(t, shiftReport), triage.Overrides{})
	if cause, err := triage.New(testOptions).FindRootCause(t.Context(), &c, triage.DeepOptions{Budget: time.Millisecond}); cause == nil {
		t.Errorf("no search began: %v", err)
	}
}
