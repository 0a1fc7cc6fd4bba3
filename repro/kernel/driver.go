package kernel

import (
	_ "embed"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/repro"
)

//go:embed launcher/launcher.c
var launcherSource string

const (
	// cpuLimit allows for a driver that compiles the kernel at run time.
	cpuLimit = 30 * time.Second

	launchesFileName = "launches"
	resultsFileName  = "results"
)

// A request is the launches of one kernel.
type request struct {
	kernel      string
	threadCount int
	// listings has the code under test, and then that of its generated caller if there is one.
	listings           []string
	launches           []launch
	hasState, isVaried bool
}

// Executor is a driver or a simulator.
type Executor interface {
	// newJob returns the job that writes the final image of each launch, or an error that says why it cannot run the code.
	newJob(r request) (repro.Job, error)
}

// CUDADriver runs PTX on the device that Needs names.
type CUDADriver struct{ Needs repro.Requirements }

func (d CUDADriver) newJob(r request) (repro.Job, error) {
	if slices.ContainsFunc(r.launches[0].arguments, func(a argument) bool { return a.Kind == localArgument }) {
		return repro.Job{}, errors.New("CUDA cannot pass a pointer to shared memory to a kernel")
	}
	code, jitLevel, reload := r.listings[0], "4", "0"
	if len(r.listings) > 1 {
		// The caller's header and its declaration of the function would be duplicates.
		_, caller, _ := strings.Cut(r.listings[1], ".entry ")
		code += "\n.visible .entry " + caller
	}
	if r.isVaried {
		jitLevel = "0"
	}
	if r.hasState {
		reload = "1"
	}
	return newLauncherJob(r, d.Needs, code, "cuda", jitLevel, reload), nil
}

// OpenCLDriver compiles OpenCL C with Options, and runs it on the device that Needs names and whose own name contains Match.
type OpenCLDriver struct {
	Needs   repro.Requirements
	Match   string
	Options []string
}

func (d OpenCLDriver) newJob(r request) (repro.Job, error) {
	if len(r.listings) > 1 || r.hasState {
		return repro.Job{}, errors.New("an OpenCL driver runs only a kernel without program-scope variables")
	}
	return newLauncherJob(r, d.Needs, r.listings[0], "opencl", d.Match, strings.Join(d.Options, " ")), nil
}

func newLauncherJob(r request, needs repro.Requirements, code, api string, arguments ...string) repro.Job {
	return repro.Job{
		Files: []repro.File{
			{Name: "launcher.c", Content: launcherSource}, {Name: "code", Content: code},
			{Name: launchesFileName, Content: encodeLaunches(r.launches)},
		},
		Steps: []repro.Step{
			{Tool: "cc", Args: []string{"launcher.c", "-o", "launcher", "-ldl"}, CPULimit: cpuLimit},
			{
				Tool: "./launcher", Args: append([]string{api, r.kernel, strconv.Itoa(r.threadCount)}, arguments...),
				Env: []string{"HOME=/tmp", "CUDA_CACHE_DISABLE=1"}, CPULimit: cpuLimit,
			},
		},
		Collect: []string{resultsFileName},
		Needs:   needs,
	}
}
