package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/sandbox"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// ErrToolNotLoadable means that the dynamic loader could not start a tool.
var ErrToolNotLoadable = errors.New("failed to load")

// Host runs jobs in the local sandbox, one per core, and schedules them fairly between cases.
type Host struct {
	inventory toolchain.Inventory
	sandbox   *sandbox.Sandbox
	coreSlots *fairSemaphore
	devices   map[string]executor
}

// Device is a local accelerator, with its files under /dev.
type Device struct {
	repro.Device
	Files []string
}

// executor is a sandbox with the semaphore that limits its concurrent jobs.
type executor struct {
	sandbox *sandbox.Sandbox
	slots   *fairSemaphore
}

// NewHost returns a runner for the inventory's tools. It launches nothing, so if bubblewrap is installed but cannot
// start, the first job returns a [sandbox.StartError].
func NewHost(inventory toolchain.Inventory, devices ...Device) (*Host, error) {
	box, err := sandbox.New(sandbox.DefaultLimits())
	if err != nil {
		return nil, err
	}
	host := &Host{inventory: inventory, sandbox: box, coreSlots: newFairSemaphore(runtime.GOMAXPROCS(0)), devices: map[string]executor{}}
	for _, device := range devices {
		box, err := sandbox.NewForDevice(sandbox.DefaultLimits(), device.Files)
		if err != nil {
			return nil, err
		}
		host.devices[device.Name] = executor{sandbox: box, slots: newFairSemaphore(1)}
	}
	return host, nil
}

// Check launches an empty job to test whether the sandbox works.
func (h *Host) Check(ctx context.Context) error { return h.sandbox.Check(ctx) }

// Run implements [Runner].
func (h *Host) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	tools, err := resolveTools(h.inventory, job)
	if err != nil {
		return repro.Outcome{}, err
	}
	var roots []string
	job.Steps = slices.Clone(job.Steps)
	for i, tool := range tools {
		if isBuiltProgram(tool.Path) {
			job.Steps[i].Env = slices.Concat(job.Steps[i].Env, buildLibraryPath(roots))
		}
		job.Steps[i].Tool = tool.Path
		job.Steps[i].CPULimit *= time.Duration(h.findSlowdown(job.Steps[i]))
		for _, root := range tool.Roots {
			if !slices.Contains(roots, root) {
				roots = append(roots, root)
			}
		}
	}

	selected, found := executor{sandbox: h.sandbox, slots: h.coreSlots}, true
	if job.Needs.Device != "" {
		selected, found = h.devices[job.Needs.Device]
	}
	if !found {
		return repro.Outcome{}, fmt.Errorf("this machine has no device %q", job.Needs.Device)
	}
	if err := selected.slots.acquire(ctx, job); err != nil {
		return repro.Outcome{}, err
	}
	defer selected.slots.release()
	outcome, err := selected.sandbox.Run(ctx, job, roots)
	if err != nil {
		return repro.Outcome{}, err
	}
	for i := range outcome.Exits {
		outcome.Exits[i].CPU /= time.Duration(h.findSlowdown(job.Steps[i]))
	}
	last := len(outcome.Exits) - 1
	if step, exit := job.Steps[last], &outcome.Exits[last]; isLoaderError(step.Tool, *exit) {
		if !isBuiltProgram(step.Tool) {
			return repro.Outcome{}, fmt.Errorf("tool %s %w: %s", step.Tool, ErrToolNotLoadable, strings.TrimSpace(exit.Stderr))
		}
		exit.NotStarted, exit.Status = true, 127
	}
	return outcome, nil
}

// findSlowdown returns the factor between the real CPU time of step and the time that jobs and outcomes state, so that a debug
// build of a compiler is not taken for a hang.
func (h *Host) findSlowdown(step repro.Step) int {
	index := slices.IndexFunc(h.inventory.Toolchains, func(t toolchain.Toolchain) bool { return t.Name == step.Toolchain })
	if index < 0 {
		return 1
	}
	return h.inventory.Toolchains[index].Slowdown()
}

// isBuiltProgram reports whether a step's tool is a program in the job's directory.
func isBuiltProgram(tool string) bool { return strings.HasPrefix(tool, "./") }

// buildLibraryPath returns the LD_LIBRARY_PATH setting, if any, with which a built program loads its compiler's libstdc++ or
// libasan. They may be newer than the system's.
func buildLibraryPath(roots []string) []string {
	var directories []string
	for _, root := range roots {
		// In a shared prefix, the roots are single libraries.
		if strings.Contains(filepath.Base(root), ".so") {
			root = filepath.Dir(root)
		}
		if name := filepath.Base(root); (name == "lib" || name == "lib64") && !slices.Contains(directories, root) {
			directories = append(directories, root)
		}
	}
	if len(directories) == 0 {
		return nil
	}
	return []string{"LD_LIBRARY_PATH=" + strings.Join(directories, ":")}
}

// isLoaderError reports whether exit is an error of the dynamic loader, which must not be misread as the program's
// failure.
func isLoaderError(path string, exit repro.Exit) bool {
	message, hasPathPrefix := strings.CutPrefix(exit.Stderr, path+": ")
	return hasPathPrefix && exit.Status != 0 &&
		(strings.HasPrefix(message, "error while loading shared libraries") || strings.Contains(message, "' not found (required by "))
}

// resolveTools returns the tool of each step, with the roots that it needs.
func resolveTools(inventory toolchain.Inventory, job repro.Job) ([]toolchain.Tool, error) {
	tools := make([]toolchain.Tool, len(job.Steps))
	for i, step := range job.Steps {
		var found bool
		switch {
		case step.Toolchain != "":
			owner, err := inventory.Find(step.Toolchain)
			if err != nil {
				return nil, err
			}
			tools[i], found = owner.Tools[step.Tool]
			if !found {
				return nil, fmt.Errorf("toolchain %s has no %q", owner.Name, step.Tool)
			}
			tools[i].Roots = owner.Roots
		case isBuiltProgram(step.Tool):
			tools[i].Path = step.Tool
		default:
			tools[i], found = inventory.Simulators[step.Tool]
			if !found {
				return nil, fmt.Errorf("this machine has no simulator %q", step.Tool)
			}
		}
	}
	return tools, nil
}
