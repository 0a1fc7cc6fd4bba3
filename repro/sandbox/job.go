package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/sandbox/internal/pid1"
)

// defaultCPULimit applies to a step whose CPULimit is zero.
const defaultCPULimit = 10 * time.Second

func newRequest(job repro.Job, limits Limits) (pid1.Request, error) {
	if len(job.Steps) == 0 {
		return pid1.Request{}, errors.New("the job has no steps")
	}
	request := pid1.Request{Limits: limits, Collect: job.Collect}
	names := slices.Clone(job.Collect)
	for _, file := range job.Files {
		names = append(names, file.Name)
		request.Files = append(request.Files, pid1.File{Name: file.Name, Content: file.Content})
	}
	for _, step := range job.Steps {
		names = append(names, cmp.Or(step.Stdin, "."), cmp.Or(step.Stdout, "."))
		if !filepath.IsAbs(step.Tool) {
			names = append(names, step.Tool)
		}
		request.Steps = append(request.Steps, pid1.Step{
			Argv:   append([]string{step.Tool}, step.Args...),
			Env:    buildEnvironment(step),
			Stdin:  step.Stdin,
			Stdout: step.Stdout,
			CPU:    cmp.Or(step.CPULimit, defaultCPULimit),
		})
	}
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return pid1.Request{}, fmt.Errorf("file name %q is not local to the job's directory", name)
		}
	}
	return request, nil
}

// buildEnvironment returns step.Env, followed by the default variables that it does not override.
func buildEnvironment(step repro.Step) []string {
	path := "/usr/bin:/bin"
	if filepath.IsAbs(step.Tool) {
		path = filepath.Dir(step.Tool) + ":" + path
	}
	env := slices.Clone(step.Env)
	for _, fixed := range [][2]string{
		{"PATH", path},
		{"LC_ALL", "C"},
		{"SOURCE_DATE_EPOCH", "0"},          // Makes __DATE__ and __TIME__ deterministic.
		{"LLVM_DISABLE_SYMBOLIZATION", "1"}, // Symbolizing makes a crash four times slower.
		{"LSAN_OPTIONS", "detect_leaks=0"},  // AddressSanitizer's leak check needs ptrace.
	} {
		prefix := fixed[0] + "="
		if !slices.ContainsFunc(step.Env, func(pair string) bool { return strings.HasPrefix(pair, prefix) }) {
			env = append(env, prefix+fixed[1])
		}
	}
	return env
}

func newOutcome(report pid1.Report) repro.Outcome {
	var outcome repro.Outcome
	for _, exit := range report.Exits {
		outcome.Exits = append(outcome.Exits, newExit(exit))
	}
	for _, file := range report.Files {
		outcome.Files = append(outcome.Files, repro.File{Name: file.Name, Content: file.Content})
	}
	return outcome
}

func newExit(stepExit pid1.Exit) repro.Exit {
	exit := repro.Exit{Stdout: stepExit.Stdout, Stderr: stepExit.Stderr, CPU: stepExit.CPU}
	switch stepExit.Stop {
	case pid1.NotStopped:
		if signal := stepExit.WaitStatus.Signal(); stepExit.WaitStatus.Signaled() {
			exit.Signal = cmp.Or(unix.SignalName(signal), "SIG"+strconv.Itoa(int(signal)))
		} else {
			exit.Status = stepExit.WaitStatus.ExitStatus()
		}
	case pid1.NotStarted:
		exit.NotStarted, exit.Status = true, 127
	case pid1.OverCPU:
		exit.Limit = repro.CPULimit
	case pid1.OverIdle:
		exit.Limit = repro.WallLimit
	case pid1.OverMemory:
		exit.Limit = repro.MemoryLimit
	case pid1.OverTasks:
		exit.Limit = repro.ProcessLimit
	case pid1.OverOutput:
		exit.Limit = repro.OutputLimit
	case pid1.OverDisk:
		exit.Limit = repro.DiskLimit
	}
	return exit
}
