package triage_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/kernel"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/triage"
)

var cudaDevice = repro.Device{Name: "gpu", API: repro.ViaCUDA, Target: "nvptx"}

// A deviceRunner changes each job before it runs in a device's sandbox.
type deviceRunner struct {
	host   *runner.Host
	change func(*repro.Job)
}

func newDeviceRunner(t *testing.T, device repro.Device, change func(*repro.Job)) deviceRunner {
	t.Helper()
	host, err := runner.NewHost(getOptions(t).Inventory, runner.Device{Device: device})
	if err != nil {
		t.Fatal(err)
	}
	return deviceRunner{host, change}
}

func (r deviceRunner) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	r.change(&job)
	return r.host.Run(ctx, job)
}

func triageOnDevice(t *testing.T, device repro.Device, report string, change func(*repro.Job)) triage.Case {
	t.Helper()
	machine := repro.Machine{Name: "lab", Devices: []repro.Device{device}}
	hardware := fakeHardware{machine: machine, run: newDeviceRunner(t, device, change).Run}
	options := getOptions(t)
	options.Runner = omitOldClangComments(options.Runner)
	return runTriage(t, withHardware(options, hardware, true), parseThread(t, report), newApproval(parseThread(t, report)))
}

// omitOldClangComments returns a runner on which the old release's clang writes no comments in CUDA assembly, as clang 14
// does by default. The mock driver identifies the release by that.
func omitOldClangComments(host runner.Runner) runner.Runner {
	return runFunc(func(ctx context.Context, job repro.Job) (repro.Outcome, error) {
		job.Steps = slices.Clone(job.Steps)
		for i, step := range job.Steps {
			if step.Toolchain == llvmtest.Old.Name() && slices.Contains(step.Args, "--cuda-device-only") {
				job.Steps[i].Args = append(slices.Clone(step.Args), "-fno-verbose-asm")
			}
		}
		return host.Run(ctx, job)
	})
}

func readGPUReport(t *testing.T, name string) string {
	t.Helper()
	report, err := os.ReadFile(filepath.Join("testdata", "gpu", name+".md"))
	if err != nil {
		t.Fatal(err)
	}
	return llvmtest.Expand(string(report))
}

// checkGPUCase checks the verdict, and that each of expectedTexts is in the runs or the notes of c.
func checkGPUCase(t *testing.T, c triage.Case, verdict repro.Verdict, reason repro.Code, expectedTexts ...string) {
	t.Helper()
	finding := publish.Describe(c.Finding)
	text := fmt.Sprintf("%+v\n", c.Counterexample)
	for _, run := range c.Runs {
		text += fmt.Sprintf("%s %s %s\n", run.Toolchain, run.Result, run.Detail)
	}
	for _, note := range slices.Concat(finding.Reasons[:1], publish.ListNotes(&finding)) {
		text += note.Text + " " + note.Quote + "\n"
	}
	hasReason := slices.ContainsFunc(c.Reasons, func(note repro.Note) bool { return note.Code == reason })
	isMissing := func(s string) bool { return !strings.Contains(text, llvmtest.Expand(s)) }
	if c.Verdict != verdict || !hasReason || slices.ContainsFunc(expectedTexts, isMissing) {
		t.Errorf("expected %s (%s) with %q; actual %s (%s)\n%s", verdict, reason, expectedTexts, c.Verdict, c.ReasonCode(), text)
	}
}

// pocl replaces the GPU. A faulty driver is one that optimizes "|" to "^".
func TestOpenCLKernels(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, body, target string
		isFaulty           bool
		verdict            repro.Verdict
		reason             repro.Code
	}{
		{"correct", "out[i] = max(in[i], 0) | n;", "amdgpu", false, repro.Inconclusive, repro.NoCounterexample},
		{
			"miscompiled", "local int t[32]; t[i] = in[i]; barrier(CLK_LOCAL_MEM_FENCE); out[i] = t[get_local_size(0) - 1 - i] | n;",
			"amdgpu", true, repro.Reproduced, repro.FailsOnNewest,
		},
		{"floating point", "out[i] = (int)(in[i] * 1.5f) | 3;", "amdgpu", true, repro.Inconclusive, repro.MachineCodeNotRun},
		{"out of bounds", "out[i] = in[i - 1] | 3;", "amdgpu", true, repro.Inconclusive, repro.AlwaysUndefined},
		{"uninitialized", "int x; out[i] = x | 3;", "amdgpu", true, repro.Inconclusive, repro.NoCounterexample},
		{"division by zero", "out[i] = in[i] / (n - n) | 3;", "amdgpu", true, repro.Inconclusive, repro.AlwaysUndefined},
		{"not modeled", "out[i] = popcount(in[i]) | 3;", "amdgpu", true, repro.Inconclusive, repro.NotModeled},
		{"another target's device", "out[i] = in[i] | n;", "x86", true, repro.NoRunner, repro.ToolMissing},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			report := "# [AMDGPU] Miscompile: wrong result from an OpenCL kernel on gfx1030\n\n```opencl\n" +
				"__kernel void blend(__global int *out, __global const int *in, int n) {\n  int i = get_global_id(0);\n  " + c.body +
				"\n}\n```\n"
			// Depending on its version, pocl names the processor "pthread-…" or "cpu-…".
			device := repro.Device{Name: "gpu", API: repro.ViaOpenCL, Target: c.target, Match: "-"}
			actual := triageOnDevice(t, device, report, func(job *repro.Job) {
				if c.isFaulty && !strings.Contains(strings.Join(job.Steps[1].Args, " "), "-cl-opt-disable") {
					job.Files[1].Content = strings.ReplaceAll(job.Files[1].Content, "|", "^")
				}
			})
			if c.verdict == repro.NoRunner && actual.Verdict == c.verdict {
				return // The reason depends on whether the AMDGPU simulator is installed.
			}
			checkGPUCase(t, actual, c.verdict, c.reason)
		})
	}
}

// buildMockDriver returns the change that makes a job load testdata/libcuda.c with a fault.
func buildMockDriver(t *testing.T) func(fault string) func(*repro.Job) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "libcuda.so.1")
	if output, err := exec.Command("cc", "-shared", "-fPIC", "testdata/libcuda.c", "-o", path).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	library, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return func(fault string) func(*repro.Job) {
		return func(job *repro.Job) {
			job.Files = append(job.Files, repro.File{Name: "libcuda.so.1", Content: string(library)})
			job.Steps[1].Env = []string{"LD_LIBRARY_PATH=/tmp", "FAULT=" + fault}
		}
	}
}

// The compilers, the launcher and the sandbox are real.
func TestCUDAOnMockDriver(t *testing.T) {
	t.Parallel()
	useMock := buildMockDriver(t)
	for _, c := range []struct {
		report, fault string
		verdict       repro.Verdict
		reason        repro.Code
		expectedTexts []string
	}{
		{"bfloat-conversion", "", repro.Reproduced, repro.FailsOnNewest, []string{
			"Expected:-1.0 Actual:1.0", "gives it too with -mcpu=sm_80", "Mock GPU, compute capability 9.0",
		}},
		{"bfloat-conversion", "only-in-warp", repro.Reproduced, repro.FailsOnNewest, []string{"while the other threads have other inputs"}},
		{"bfloat-conversion", "too-old", repro.NoRunner, repro.DeviceRejectsCode, []string{
			"CUDA_ERROR_INVALID_PTX (218)\nptxas fatal   : SM version", "llvm-$NEW unusable emits the reported code",
		}},
		{"vector-parameter", "", repro.Reproduced, repro.FailsOnNewest, []string{
			"llvm-$OLD pass \nllvm-$NEW fail widen(", "of 32 thread(s)",
		}},
		{"vector-parameter", "none-wrong", repro.Inconclusive, repro.NoCounterexample, []string{"llvm-$OLD pass \nllvm-$NEW pass"}},
		{"vector-parameter", "jit-bug", repro.Inconclusive, repro.MachineCodeUnconfirmed, []string{"a second launch gives another result"}},
		{"vector-parameter", "only-old-release", repro.Inconclusive, repro.NewestNotLaunched, []string{"llvm-$OLD fail"}},
		{"vector-parameter", "illegal-address", repro.Reproduced, repro.FailsOnNewest, []string{"Actual:CUDA_ERROR_ILLEGAL_ADDRESS (700)"}},
		{"vector-parameter", "stray-write", repro.Reproduced, repro.FailsOnNewest, []string{"Actual:a write outside buffer0"}},
		{"tf32-fragment", "", repro.Inconclusive, repro.NotModeled, []string{
			"llvm-$NEW unusable runs, and no release gives other results",
		}},
		{"tf32-fragment", "half-fragment", repro.Inconclusive, repro.ReleasesDiffer, []string{
			"llvm-$OLD unusable gives result variant 1\nllvm-$NEW unusable gives result variant 2", "llvm-$OLD: 00 00",
		}},
	} {
		t.Run(c.report+" "+c.fault, func(t *testing.T) {
			t.Parallel()
			actual := triageOnDevice(t, cudaDevice, readGPUReport(t, c.report), useMock(c.fault))
			checkGPUCase(t, actual, c.verdict, c.reason, c.expectedTexts...)
		})
	}
}

func TestProbeNamesTheDeviceAndTheDriverError(t *testing.T) {
	t.Parallel()
	useMock := buildMockDriver(t)
	description, err := kernel.ProbeDevice(t.Context(), newDeviceRunner(t, cudaDevice, useMock("")), cudaDevice)
	if expected := "Mock GPU, compute capability 9.0, CUDA 13.0"; err != nil || description != expected {
		t.Errorf("got %q, %v; expected %q", description, err, expected)
	}
	_, err = kernel.ProbeDevice(t.Context(), newDeviceRunner(t, cudaDevice, useMock("no-start")), cudaDevice)
	if !errors.Is(err, kernel.ErrDriverStart) || !strings.Contains(err.Error(), "cuInit failed: CUDA_ERROR_OPERATING_SYSTEM (304)") {
		t.Errorf("got %v, expected the name of cuInit's error", err)
	}
}

func TestGPUReportsGetAReleaseTableWithoutADevice(t *testing.T) {
	t.Parallel()
	for name, expectedTexts := range map[string][]string{
		"bfloat-conversion": {"llvm-$NEW unusable emits the reported code"},
		"vector-parameter": {
			"llvm-$OLD unusable emits the expected code", "llvm-$NEW unusable emits the reported code",
			"by llvm-$NEW, and not by llvm-$OLD",
		},
		"tf32-fragment": {"llvm-$OLD unusable compiles", "No release that was tried generates these quoted instructions"},
	} {
		actual := runTriage(t, getOptions(t), parseThread(t, readGPUReport(t, name)), triage.Overrides{})
		checkGPUCase(t, actual, repro.NoRunner, repro.ToolMissing, expectedTexts...)
	}
}

func TestAConfiguredDeviceIsNeverCalledMissing(t *testing.T) {
	t.Parallel()
	report := readGPUReport(t, "bfloat-conversion")
	for _, c := range []struct {
		api     repro.API
		report  string
		verdict repro.Verdict
		reason  repro.Code
	}{
		{repro.ViaCUDA, report, repro.NoRunner, repro.DeviceNotApproved},
		{repro.ViaOpenCL, report, repro.NoRunner, repro.DeviceTakesOnlyOpenCL},
		{repro.ViaCUDA, strings.Replace(report, "$ llc", "$ llc -stop-after=finalize-isel", 1), repro.Inconclusive, repro.NoGPUCode},
	} {
		hardware := fakeHardware{machine: repro.Machine{Name: "lab", Devices: []repro.Device{{Name: "gpu", API: c.api, Target: "nvptx"}}}}
		actual := runTriage(t, withHardware(getOptions(t), hardware, true), parseThread(t, c.report), triage.Overrides{})
		checkGPUCase(t, actual, c.verdict, c.reason)
		if slices.ContainsFunc(actual.Gaps, func(gap repro.Gap) bool { return gap.Code == repro.ToolMissing }) {
			t.Errorf("with %s, the gaps are %+v", c.reason, actual.Gaps)
		}
	}
}
