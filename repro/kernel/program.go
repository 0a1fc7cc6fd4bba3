package kernel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/testdriver"
)

// maxTotalImageSize limits the launches of one job. Inputs past it are not run.
const maxTotalImageSize = 2 << 20

// The launcher's exit statuses for a driver that is absent or does not start, and for a kernel that faults.
const (
	libraryStatus   = 9
	driverStatus    = 10
	executionStatus = 13
)

// The faults of a device's driver.
var (
	ErrNoDriverLibrary = errors.New("the driver's library cannot be loaded")
	ErrDriverStart     = errors.New("the driver does not start")
)

// Program is one build of an entry. It is a [difftest.Subject].
type Program struct {
	Entry Entry
	// Code is the entry's assembly, or its source for an OpenCL driver. CallerCode is the assembly of Entry.Caller.
	Code, CallerCode string
	Executor         Executor
	Runner           testdriver.Runner
	// IsRerun bypasses the run cache.
	IsRerun bool
	// IsVaried changes what must not affect the result: the optimization level of NVIDIA's PTX
	// compiler, and the initial contents of the simulator's registers.
	IsVaried bool

	// Device is the driver's description of the device, and is set by Run.
	Device string
	// Rejection is set by Run if the executor cannot load or launch the code. It has the whole log.
	Rejection string
}

// Run implements [difftest.Subject].
func (p *Program) Run(ctx context.Context, inputs []execution.Input) ([]execution.Result, error) {
	if len(inputs) == 0 {
		return nil, nil
	}
	r, readers := p.newRequest(inputs)
	job, err := p.Executor.newJob(r)
	if err != nil {
		p.Rejection = err.Error()
		refusal := newFailure(execution.Unsupported, p.Rejection)
		return fillResults(nil, len(inputs), refusal), nil //nolint:nilerr // It is no fault of ours.
	}
	if p.IsRerun {
		job.Attempt = 1
	}
	outcome, err := p.Runner.Run(ctx, job)
	if err == nil {
		err = checkDriver(job, outcome)
	}
	if err != nil {
		return nil, fmt.Errorf("launching @%s: %w", p.Entry.Function.Name, err)
	}
	p.Device = text.FirstLine(outcome.Last().Stdout)
	var images []byte
	if len(outcome.Files) > 0 {
		images = []byte(outcome.Files[0].Content)
	}
	var results []execution.Result
	for index, l := range r.launches {
		if len(images) < len(l.image) {
			failure := p.explainExit(outcome.Last())
			results = fillResults(results, len(results)+min(p.Entry.CountInputsPerLaunch(), len(inputs)), failure)
			break
		}
		results, images = append(results, readers[index](images)...), images[len(l.image):]
	}
	return fillResults(results, len(inputs), newFailure(execution.Unsupported, "an input that the launch did not reach")), nil
}

func (p *Program) newRequest(inputs []execution.Input) (r request, readers []func([]byte) []execution.Result) {
	batchSize := min(p.Entry.CountInputsPerLaunch(), len(inputs))
	r = request{
		kernel: p.Entry.Function.Name, threadCount: inputs[0].ThreadCount, listings: []string{p.Code},
		hasState: p.Entry.HasState(), isVaried: p.IsVaried,
	}
	if p.Entry.Caller != nil {
		r.kernel, r.threadCount, r.listings = testdriver.GPUKernelName, batchSize, []string{p.Code, p.CallerCode}
	}
	totalSize := 0
	for batch := range slices.Chunk(inputs, batchSize) {
		// Every thread needs an input, so the last batch repeats its first.
		l, read := p.Entry.newLaunch(append(batch, slices.Repeat(batch[:1], batchSize-len(batch))...))
		if totalSize += len(l.image); totalSize > maxTotalImageSize && len(readers) > 0 {
			break
		}
		r.launches, readers = append(r.launches, l), append(readers, read)
	}
	return r, readers
}

// fillResults returns results, truncated or extended with filler to count elements.
func fillResults(results []execution.Result, count int, filler execution.Result) []execution.Result {
	return append(results, slices.Repeat([]execution.Result{filler}, max(count-len(results), 0))...)[:count]
}

// checkDriver returns an error if the launcher or the driver did not start, which says nothing about the code.
func checkDriver(job repro.Job, outcome repro.Outcome) error {
	exit := outcome.Last()
	switch message := strings.TrimSpace(exit.Stderr); {
	case exit.NotStarted, len(outcome.Exits) == 1 && job.Steps[0].Toolchain == "":
		return fmt.Errorf("the launcher does not build or start: %s", message)
	case exit.Status == libraryStatus:
		return fmt.Errorf("%w: %s", ErrNoDriverLibrary, message)
	case exit.Status == driverStatus:
		return fmt.Errorf("%w: %s", ErrDriverStart, message)
	}
	return nil
}

// explainExit returns the result of the inputs during whose launch the job ended.
func (p *Program) explainExit(exit repro.Exit) execution.Result {
	message := strings.TrimSpace(exit.Stderr)
	switch {
	case exit.Limit != "":
		return newFailure(execution.LimitExceeded, fmt.Sprintf("the launch exceeds the %s limit", exit.Limit))
	case exit.Signal != "":
		message = strings.TrimSpace("the launch ends with " + exit.Signal + "\n" + message)
	case exit.Status == executionStatus:
		return newFailure(execution.Crashed, strings.TrimPrefix(text.FirstLine(message), "the kernel failed: "))
	}
	p.Rejection = message
	return newFailure(execution.Unsupported, text.FirstLine(message))
}
