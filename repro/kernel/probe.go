package kernel

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/testdriver"
)

// The kernels that test a device. Each stores probeValue.
const (
	probeValue  = 42
	probeOpenCL = "kernel void probe(global int *out) { *out = 42; }"
	probePTX    = `.version 6.0
.target sm_50
.address_size 64
.visible .entry probe(.param .u64 out) {
	.reg .b32 %r<2>;
	.reg .b64 %rd<2>;
	ld.param.u64 %rd1, [out];
	mov.u32 %r1, 42;
	st.u32 [%rd1], %r1;
	ret;
}
`
)

// ProbeDevice launches a small kernel on a device of runner's own machine, and returns the driver's description of it.
func ProbeDevice(ctx context.Context, runner testdriver.Runner, device repro.Device) (string, error) {
	needs := repro.Requirements{Device: device.Name}
	executor, code := Executor(CUDADriver{Needs: needs}), probePTX
	if device.API == repro.ViaOpenCL {
		executor, code = OpenCLDriver{Needs: needs, Match: device.Match}, probeOpenCL
	}
	l := launch{image: make([]byte, 4)}
	l.addArgument(bufferArgument, 0, len(l.image), 8)
	job, err := executor.newJob(request{kernel: "probe", threadCount: 1, listings: []string{code}, launches: []launch{l}})
	if err != nil {
		return "", err
	}
	outcome, err := runner.Run(ctx, job)
	if err != nil {
		return "", err
	}
	exit := outcome.Last()
	description := text.FirstLine(exit.Stdout)
	switch {
	case !exit.OK():
		err = checkDriver(job, outcome)
		if err == nil {
			err = fmt.Errorf("a test kernel %s: %s", repro.NewExecution(exit).DescribeExit(), strings.TrimSpace(exit.Stderr))
		}
	case len(outcome.Files) == 0 || outcome.Files[0].Content != string(binary.LittleEndian.AppendUint32(nil, probeValue)):
		err = errors.New("a test kernel does not store its value")
	}
	if err != nil && description != "" {
		err = fmt.Errorf("%s: %w", description, err)
	}
	return description, err
}
