package plan

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Validator is a job in which a verifier or an assembler validates generated code.
type Validator struct {
	Name string
	Job  repro.Job
}

// ListValidators returns the installed validators for listing, the assembly that b produced.
func (p Planner) ListValidators(b BuildPlan, chain toolchain.Toolchain, listing string) []Validator {
	if command.ResolveOutputExtension(b.Last()) != ".s" {
		return nil
	}
	adding := func(forDriver []string, forLLC string) repro.Job {
		return p.NewJob(b.editLast(func(c *repro.Command) {
			if c.Tool == "llc" {
				c.Flags = append(c.Flags, forLLC)
			} else {
				c.Flags = append(slices.DeleteFunc(c.Flags, func(flag string) bool {
					return flag == "-S" && forDriver[0] == "-c"
				}), forDriver...)
			}
		}), chain)
	}
	var checks []Validator
	if chain.Family == toolchain.LLVM {
		const verify = "-verify-machineinstrs"
		checks = append(checks, Validator{verify, adding([]string{"-mllvm", verify}, verify)})
	}
	object := adding([]string{"-c"}, "-filetype=obj")
	switch {
	case strings.HasPrefix(b.Triple, "nvptx"):
		job := repro.Job{Files: []repro.File{{Name: "out.ptx", Content: listing}}}
		return p.appendStandalone(checks, job, "ptxas", "-arch="+selectPTXASProcessor(listing), "-c", "out.ptx")
	case strings.HasPrefix(b.Triple, "spirv"):
		arguments := object.Steps[len(object.Steps)-1].Args
		return p.appendStandalone(checks, object, "spirv-val", arguments[len(arguments)-1])
	case b.Language == repro.HIP:
		return checks
	}
	return append(checks, Validator{"the assembler", object})
}

func (p Planner) appendStandalone(checks []Validator, job repro.Job, tool string, arguments ...string) []Validator {
	if _, installed := p.Inventory.Simulators[tool]; !installed {
		return checks
	}
	job.Steps = append(job.Steps, repro.Step{Tool: tool, Args: arguments, CPULimit: smallLimit})
	return append(checks, Validator{tool, job})
}
