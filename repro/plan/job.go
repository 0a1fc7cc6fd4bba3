package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/freestanding"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

const (
	// smallInput is the size in bytes below which a compiler should never take seconds.
	smallInput   = 100 << 10
	smallLimit   = 10 * time.Second
	largeLimit   = 60 * time.Second
	programLimit = 5 * time.Second
)

// CompileLimit returns the CPU time after which a compiler counts as hung.
func (b BuildPlan) CompileLimit() time.Duration {
	if b.Size() > smallInput {
		return largeLimit
	}
	return smallLimit
}

// ListToolchains returns the releases that can run a build plan, oldest first. When
// there is none, missing names a tool that would help.
func (p Planner) ListToolchains(b BuildPlan) (usable []toolchain.Toolchain, missing string) {
	for _, candidate := range p.Inventory.Toolchains {
		if candidate.Family == b.Family() && (len(p.OnlyToolchains) == 0 || slices.Contains(p.OnlyToolchains, candidate.Name)) {
			switch missingTool := p.findMissingTool(b, candidate); {
			case missingTool != "":
				missing = missingTool
			case !p.omitsBackend(b, candidate, usable):
				usable = append(usable, candidate)
			}
		}
	}
	if len(usable) == 0 && missing == "" {
		tool, _ := p.resolveToolName(b.Commands[0].Tool, b.Triple)
		missing = cmp.Or(strings.Join(p.OnlyToolchains, ", "), tool)
	}
	return usable, missing
}

// omitsBackend reports whether chain was configured without the backend of b, which one of the older toolchains has. Its
// refusal would say nothing about the report.
func (p Planner) omitsBackend(b BuildPlan, chain toolchain.Toolchain, older []toolchain.Toolchain) bool {
	backend, isKnown := p.FindTarget(b)
	hasBackend := func(t toolchain.Toolchain) bool {
		return slices.ContainsFunc(t.Architectures, func(architecture string) bool {
			registered, _ := p.Catalogue.FindByTriple(architecture)
			return registered == backend
		})
	}
	return isKnown && len(chain.Architectures) > 0 && !hasBackend(chain) && slices.ContainsFunc(older, hasBackend)
}

func (p Planner) findMissingTool(b BuildPlan, chain toolchain.Toolchain) string {
	firstName, hasOwnTool := "", false
	for _, c := range p.ForToolchain(b, chain).Commands {
		name, _ := p.resolveToolName(c.Tool, b.Triple)
		provider := p.findProvider(name, chain)
		if provider == "" {
			return name
		}
		firstName, hasOwnTool = cmp.Or(firstName, name), hasOwnTool || provider == chain.Name
	}
	if !hasOwnTool {
		return firstName
	}
	if !b.Executes || p.isHost(b.Triple) {
		return ""
	}
	machine, known := p.findMachine(b.Triple)
	if !known || machine.Simulator == "" && !p.runsOnHardware(b) {
		return "a simulator or device for " + b.Triple
	}
	if p.isWasm(b) && p.findProvider(wasmLinker, chain) == "" {
		return wasmLinker
	}
	// clang links with the cross gcc's binutils and C library.
	if p.lacksCLibrary(b) && (p.ListRuntimeFiles(b) == nil || p.findProvider("ld.lld", chain) == "") {
		return machine.GNU + "-gcc"
	}
	if p.runsOnHardware(b) {
		return ""
	}
	if _, ok := p.Inventory.Simulators[machine.Simulator]; !ok {
		return machine.Simulator
	}
	return findMissingSimulator(machine, b)
}

func (p Planner) resolveToolName(tool, triple string) (name string, flags []string) {
	if command.IsGCC(tool) || command.IsBinutil(tool) {
		return p.selectGCC(tool, triple)
	}
	return tool, nil
}

// findProvider names the toolchain that supplies a tool. Within a family, a tool comes only from the same major version,
// except that a build with assertions may read the IR of an older clang.
func (p Planner) findProvider(tool string, chain toolchain.Toolchain) string {
	if companion, ok := p.Inventory.FindCompanion(chain, tool); ok {
		return companion.Name
	}
	if other, ok := p.findNewestWithTool(tool); ok && chain.Assertions && command.IsClang(tool) && other.Major < chain.Major {
		return other.Name
	}
	if other, ok := p.findNewestWithTool(tool); ok && other.Family != chain.Family {
		return other.Name
	}
	return ""
}

func (p Planner) findNewestWithTool(tool string) (toolchain.Toolchain, bool) {
	for _, candidate := range slices.Backward(p.Inventory.Toolchains) {
		if _, ok := candidate.Tools[tool]; ok {
			return candidate, true
		}
	}
	return toolchain.Toolchain{}, false
}

// hugePageHeap makes glibc back the heap with huge pages, which saves a linker most of its page faults.
const hugePageHeap = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216"

// NewJob returns the job that runs a build plan on one of its Toolchains.
func (p Planner) NewJob(b BuildPlan, chain toolchain.Toolchain) repro.Job {
	job := repro.Job{Files: slices.Concat(b.Files, p.ListRuntimeFiles(b)), Steps: p.listSteps(b, chain)}
	for i, c := range b.Commands {
		job.Steps[i].Args = slices.Concat(listHarnessFlags(c.Tool), job.Steps[i].Args)
		if b.Executes && i == len(b.Commands)-1 {
			job.Steps[i].Env = []string{hugePageHeap}
		}
	}
	if p.runsOnHardware(b) {
		job.Needs = p.Hardware
	}
	return job
}

// listHarnessFlags returns the flags that make a driver's exit status distinguish a crash from an error, and keep an input from faking one.
func listHarnessFlags(tool string) []string {
	switch {
	case command.IsClang(tool):
		return []string{"-fno-crash-diagnostics", "-Xclang", "-disable-pragma-debug-crash", "-Qunused-arguments"}
	case tool == "flang":
		return []string{"-Qunused-arguments"}
	case command.IsGCC(tool):
		return []string{"-pass-exit-codes"}
	}
	return nil
}

func (p Planner) listSteps(b BuildPlan, chain toolchain.Toolchain) []repro.Step {
	var steps []repro.Step
	for _, c := range b.Commands {
		name, flags := p.resolveToolName(c.Tool, b.Triple)
		step := repro.Step{
			Toolchain: p.findProvider(name, chain), Tool: name, Args: slices.Concat(flags, c.Flags, c.Inputs), CPULimit: b.CompileLimit(),
		}
		switch role, extension := command.LookUpTool(c.Tool).Role, command.ResolveOutputExtension(c); {
		case role == command.Inspector:
			step.Stdout = c.Output
		case extension == "" && role == command.Driver && p.ListRuntimeFiles(b) != nil:
			step.Args = slices.DeleteFunc(step.Args, func(argument string) bool { return argument == "-static" })
			step.Args = slices.Concat(step.Args, freestanding.Arguments(p.FindMachineTriple(b)), []string{"-o", c.Output})
		case extension == "" && role == command.Driver:
			step.Args = append(step.Args, "-lm", "-o", c.Output)
		case c.Negated && extension == ".s" && role != command.Driver:
			step.Stdout, step.Args = c.Output, append(step.Args, "-o", "-") // A tool that fails deletes its output file.
		case role == command.Linker, c.Tool == "as", len(c.Inputs) == 1 && !slices.Contains(c.Flags, "-fsyntax-only"):
			step.Args = append(step.Args, "-o", c.Output)
		}
		steps = append(steps, step)
	}
	// Another machine of our own architecture may have other libraries.
	if link := &steps[len(steps)-1]; p.runsOnHardware(b) && !slices.Contains(link.Args, "-static") {
		link.Args = append(link.Args, "-static")
	}
	if b.Executes {
		steps = append(steps, p.newExecutionStep(b))
	}
	return steps
}

func (p Planner) newExecutionStep(b BuildPlan) repro.Step {
	program := "./" + b.Last().Output
	if p.isHost(b.Triple) || p.runsOnHardware(b) {
		return repro.Step{Tool: program, Args: b.ProgramArgs, CPULimit: programLimit}
	}
	machine, _ := p.findMachine(b.Triple)
	step := repro.Step{Tool: machine.Simulator, CPULimit: programLimit}
	if cpu, _ := selectSimulatorCPU(machine, b); cpu != "" {
		step.Args = []string{"-cpu", cpu}
	} else if p.isWasm(b) {
		step.Args = listWasmArguments()
	}
	step.Args = slices.Concat(step.Args, []string{program}, b.ProgramArgs)
	return step
}

// Native is the Where of a program that needs no simulator.
const Native = "native"

// DescribeExecutor says what executes a build plan's program.
func (p Planner) DescribeExecutor(b BuildPlan) string {
	if p.runsOnHardware(b) {
		return p.Hardware.Machine
	}
	if p.isHost(b.Triple) {
		return Native
	}
	machine, _ := p.findMachine(b.Triple)
	if cpu, _ := selectSimulatorCPU(machine, b); cpu != "" {
		return machine.Simulator + " -cpu " + cpu
	}
	return machine.Simulator
}

// NewFileCheckJob returns the job that tests output against the CHECK lines of its source.
func (p Planner) NewFileCheckJob(b BuildPlan, output string) (repro.Job, bool) {
	newest, ok := p.findNewestWithTool("FileCheck")
	arguments := append(slices.Clone(b.Checks.Flags), b.Files[0].Name)
	return repro.Job{
		Files: []repro.File{b.Files[0], {Name: "checked", Content: output}},
		Steps: []repro.Step{{Toolchain: newest.Name, Tool: "FileCheck", Args: arguments, Stdin: "checked", CPULimit: smallLimit}},
	}, ok
}

// ChecksStderr reports whether FileCheck reads the error stream of the last command.
func (b BuildPlan) ChecksStderr() bool {
	return b.Last().MergesStderr || len(b.Checks.Inputs) > 0 && b.Checks.Inputs[0] == b.Last().Stderr
}

// ChecksStdout reports whether FileCheck reads the output of the last command.
func (b BuildPlan) ChecksStdout() bool { return b.Last().MergesStderr || !b.ChecksStderr() }

// FormatCommands returns the lines that repeat a build plan by hand.
func (p Planner) FormatCommands(b BuildPlan, chain toolchain.Toolchain) []string {
	var lines []string
	for i, step := range p.listSteps(b, chain) {
		line := command.Join(append([]string{p.findCommandName(step.Toolchain, step.Tool)}, step.Args...))
		if step.Stdout != "" && (b.Checks != nil || i < len(b.Commands)-1) {
			line += " > " + step.Stdout
		}
		lines = append(lines, line)
	}
	newest, hasFileCheck := p.findNewestWithTool("FileCheck")
	if !hasFileCheck || b.Checks == nil {
		return lines
	}
	check := command.Join(slices.Concat([]string{p.findCommandName(newest.Name, "FileCheck")}, b.Checks.Flags, []string{b.Files[0].Name}))
	if !b.ChecksStderr() {
		return append(lines, fmt.Sprintf("%s < %s", check, b.Last().Output))
	}
	lines[len(lines)-1] += " 2> errors.txt"
	if b.ChecksStdout() {
		return append(lines, fmt.Sprintf("cat errors.txt %s | %s", b.Last().Output, check))
	}
	return append(lines, check+" < errors.txt")
}

func (p Planner) findCommandName(toolchainName, tool string) string {
	for _, candidate := range p.Inventory.Toolchains {
		if candidate.Name == toolchainName {
			return candidate.Tools[tool].Command
		}
	}
	return tool
}
