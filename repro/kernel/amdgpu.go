package kernel

import (
	"errors"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro"
)

// AMDGPUSimulator is the optional program that runs AMDGPU machine code.
const AMDGPUSimulator = "triagebot-amdgpu"

// Simulator assembles AMDGPU code with the llvm-mc of the toolchain named Assembler, and runs it on [AMDGPUSimulator].
type Simulator struct{ Assembler string }

func (s Simulator) newJob(r request) (repro.Job, error) {
	target := ReadTarget(r.listings[0])
	switch {
	case !strings.HasPrefix(target.Processor, "gfx8") && !strings.HasPrefix(target.Processor, "gfx9"):
		return repro.Job{}, errors.New("only gfx8 and gfx9 are simulated")
	case s.Assembler == "":
		return repro.Job{}, errors.New("the release has no llvm-mc")
	}
	fill := "0x5a"
	if r.isVaried {
		fill = "0xa3"
	}
	job := repro.Job{
		Files: []repro.File{{Name: launchesFileName, Content: encodeLaunches(r.launches)}}, Collect: []string{resultsFileName},
		// The images of many inputs are too large to be worth caching.
		Transient: len(r.launches) > 1,
	}
	arguments := []string{
		"-cpu", target.Processor, "-kernel", r.kernel, "-threads", strconv.Itoa(r.threadCount), "-fill", fill,
		launchesFileName, resultsFileName,
	}
	for index, listing := range r.listings {
		name := "code" + strconv.Itoa(index)
		job.Files = append(job.Files, repro.File{Name: name + ".s", Content: listing})
		job.Steps = append(job.Steps, repro.Step{
			Toolchain: s.Assembler, Tool: "llvm-mc", CPULimit: cpuLimit,
			Args: append(target.ListFlags(), "-triple="+target.Triple, "-filetype=obj", name+".s", "-o", name+".o"),
		})
		arguments = append(arguments, name+".o")
	}
	job.Steps = append(job.Steps, repro.Step{Tool: AMDGPUSimulator, Args: arguments, CPULimit: cpuLimit})
	return job, nil
}
