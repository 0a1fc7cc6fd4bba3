package testdriver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

const (
	executableName = "test-driver"
	outputName     = executableName + ".out"

	buildCPULimit = 10 * time.Second
	runCPULimit   = 2 * time.Second
	// maxOutputSize limits the records of one launch. Inputs past it are not run.
	maxOutputSize = 4 << 20
)

// Runner executes a job. An error is a fault of the runner.
type Runner interface {
	Run(ctx context.Context, job repro.Job) (repro.Outcome, error)
}

// Program says how to build and run a driver with the function under test. A step with no Tool is not available.
type Program struct {
	Driver *Driver
	// Objects define the function under test. If two define one symbol, the earlier one's is used.
	Objects []repro.File
	// DriverCompiler compiles IR to an object, given an input and "-o". It must have the function's ABI flags.
	DriverCompiler repro.Step
	// LLD is ld.lld.
	LLD repro.Step
	// GCC is the target's gcc. It links if the function needs libgcc or the C library.
	GCC repro.Step
	// IsNative is set if the host runs the target's code. Simulator then runs only the code that the host cannot.
	IsNative  bool
	Simulator repro.Step

	// UsesGCCCaller makes GCC compile the call, which exposes a difference between the two compilers' ABIs.
	UsesGCCCaller bool
	// UpperBits fills the bits that the ABI leaves unspecified in the register of a narrow integer argument.
	UpperBits uint64
	// Filler, unless it is 0, fills the argument registers that the function's signature leaves unused.
	Filler uint64
	// IsRerun bypasses the run cache.
	IsRerun bool

	library library
}

// Launch is a finished run of a driver.
type Launch struct {
	// Results has one entry per input. A program that could not be built has only Unsupported results.
	Results []execution.Result
	// Program is the one that ran, with the library and the machine that it turned out to need.
	Program Program
	// Job is the last job, and Outcome its outcome.
	Job     repro.Job
	Outcome repro.Outcome
}

// Run builds the program and calls the function on each input, of which there must be at least one.
// An input that ends the process is the last one that runs. An error is a fault of runner.
func (p Program) Run(ctx context.Context, runner Runner, inputs []execution.Input) (Launch, error) {
	if p.LLD.Tool == "" {
		p.library = systemLibrary
	}
	launched := inputs[:p.countInputsWithinLimit(inputs)]
	for {
		job, err := p.newJob(launched)
		if err != nil {
			return Launch{Program: p, Results: fillResults(nil, len(inputs), err.Error())}, nil
		}
		outcome, err := runner.Run(ctx, job)
		if err != nil {
			return Launch{}, fmt.Errorf("running the test driver: %w", err)
		}
		if next, isChanged := p.adapt(job, outcome); isChanged {
			p = next
			continue
		}
		launch := Launch{Program: p, Job: job, Outcome: outcome}
		if last := outcome.Last(); len(outcome.Exits) < len(job.Steps) {
			reason := fmt.Sprintf("%s failed: %s", job.Steps[len(outcome.Exits)-1].Tool, findErrorLine(last.Stderr))
			launch.Results = fillResults(nil, len(inputs), reason)
		} else {
			var output []byte
			if len(outcome.Files) > 0 {
				output = []byte(outcome.Files[0].Content)
			}
			results := p.Driver.parseOutput(launched, output, last)
			launch.Results = fillResults(results, len(inputs), "an input that the launch did not reach")
		}
		return launch, nil
	}
}

func (p Program) countInputsWithinLimit(inputs []execution.Input) int {
	size := 0
	for index, input := range inputs {
		size += p.Driver.countOutputBytes(input)
		if size > maxOutputSize {
			return max(index, 1)
		}
	}
	return len(inputs)
}

func fillResults(results []execution.Result, count int, reason string) []execution.Result {
	return append(results, slices.Repeat([]execution.Result{newFailure(execution.Unsupported, "%s", reason)}, count-len(results))...)
}

// adapt returns the program to try after outcome, if another library or machine could do better.
func (p Program) adapt(job repro.Job, outcome repro.Outcome) (Program, bool) {
	last := outcome.Last()
	switch remainingSteps := len(job.Steps) - len(outcome.Exits); {
	case remainingSteps == 0 && last.Signal == "SIGILL" && p.IsNative && p.Simulator.Tool != "":
		p.IsNative = false
		return p, true
	case remainingSteps == 1 && p.library == noLibrary:
		p.library = p.selectLibrary(last.Stderr)
		return p, p.library != noLibrary
	}
	return p, false
}

func extendStep(step repro.Step, arguments ...string) repro.Step {
	step.Args, step.CPULimit = slices.Concat(step.Args, arguments), buildCPULimit
	return step
}

func (p Program) newJob(inputs []execution.Input) (repro.Job, error) {
	job := repro.Job{
		Files:   slices.Clone(p.Objects),
		Collect: []string{outputName},
		// The records of many inputs are too large to be worth caching.
		Transient: len(inputs) > 1,
	}
	if p.IsRerun {
		job.Attempt = 1
	}
	var objects []string
	addSource := func(name, content string, compiler repro.Step) {
		object := name[:strings.LastIndex(name, ".")] + ".o"
		job.Files = append(job.Files, repro.File{Name: name, Content: content})
		job.Steps = append(job.Steps, extendStep(compiler, name, "-o", object))
		objects = append(objects, object)
	}
	addSource(executableName+".ll", p.generateSource(inputs), p.DriverCompiler)
	for _, object := range p.Objects {
		objects = append(objects, object.Name)
	}
	if len(p.Objects) > 1 {
		objects = append(objects, "-z", "muldefs")
	}
	if p.GCC.Tool == "" && (p.UsesGCCCaller || p.library == systemLibrary) {
		return repro.Job{}, refuse("this target without its gcc")
	}
	if p.UsesGCCCaller {
		if p.hasSoftFloatABI() {
			return repro.Job{}, refuse("a call from C with a soft-float ABI")
		}
		caller, err := p.Driver.generateCaller()
		if err != nil {
			return repro.Job{}, err
		}
		addSource("test-caller.c", caller, extendStep(p.GCC, "-O1", "-fno-pic", "-fno-stack-protector", "-c"))
	}
	if p.library == builtinLibrary {
		addSource("test-library.ll", p.Driver.generateLibrary(), p.DriverCompiler)
	}
	imageAddress := cmp.Or(p.Driver.architecture.imageAddress, defaultImageAddress)
	link := extendStep(p.LLD, slices.Concat([]string{"--entry=_start", fmt.Sprintf("--image-base=%#x", imageAddress)}, objects)...)
	if p.library == systemLibrary {
		flags := []string{"-static", fmt.Sprintf("-Wl,-Ttext-segment=%#x", imageAddress)}
		link = extendStep(p.GCC, slices.Concat(flags, objects, []string{"-lm"})...)
	}
	run := repro.Step{Tool: "./" + executableName}
	if !p.IsNative {
		run = extendStep(p.Simulator, run.Tool)
	}
	run.Stdout, run.CPULimit = outputName, runCPULimit
	job.Steps = append(job.Steps, extendStep(link, "-o", executableName), run)
	return job, nil
}
