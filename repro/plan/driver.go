package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/testdriver"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// This file has the build plans and steps that run one function's machine code behind a test driver.

// ToObject returns the build plan that compiles b's first file to an ELF object. The result is false
// unless b takes IR, C or C++ all the way to machine code.
func (p Planner) ToObject(b BuildPlan) (BuildPlan, bool) {
	b = b.WithoutPostprocessing().WithoutLinking()
	b.Checks = nil
	last := b.Last()
	isPartial := slices.ContainsFunc(command.GroupOptions(last.Tool, last.Flags), matchPrefixes(
		"-stop-", "--stop-", "-start-", "--start-", "-run-pass", "--run-pass", "-emit-llvm", "-flto", "-E"))
	isSupported := slices.Contains([]repro.Language{repro.IR, repro.C, repro.CXX}, b.Language) && len(last.Inputs) == 1 && !last.Negated
	if !isSupported || isPartial || last.Tool != "llc" && !command.IsDriver(last.Tool) {
		return b, false
	}
	return p.forELF(b).editLast(func(c *repro.Command) {
		c.Flags = slices.Concat(slices.DeleteFunc(command.GroupOptions(c.Tool, c.Flags), func(option command.Option) bool {
			return matchPrefixes("-filetype", "--filetype")(option) || matchFlags("-c", "-S", "-fsyntax-only")(option)
		})...)
		if c.Tool != "llc" {
			c.Flags = append(c.Flags, "-c")
			return
		}
		if strings.HasPrefix(b.Triple, "hexagon") && command.FindFlagValue(c.Flags, "hexagon-small-data-threshold") == "" {
			c.Flags = append(c.Flags, "-hexagon-small-data-threshold=0") // The driver sets up no global pointer.
		}
		c.Flags = append(c.Flags, "-filetype=obj")
	}), true
}

// forELF returns b with a triple whose objects lld links for Linux. It keeps the sub-architecture.
func (p Planner) forELF(b BuildPlan) BuildPlan {
	machine, isKnown := p.findMachine(b.Triple)
	architecture, system, _ := strings.Cut(b.Triple, "-")
	switch {
	case !isKnown || b.Triple == "":
		return b
	case slices.Contains([]string{"x86-64", "x86", "ppc32", "systemz"}, b.Triple):
		return b.ForTriple(machine.GNU) // These are values of llc's -march, and not triples.
	case machine.GOARCH == "ppc64" && b.Family() == toolchain.LLVM && !strings.Contains(system, "musl"):
		return b.withReplacedTriple("powerpc64-linux-musl") // lld links only the ELFv2 ABI.
	case text.ContainsAny(system, "apple", "darwin", "macos", "ios", "windows", "win32", "mingw", "cygwin", "aix", "zos", "macho"):
		_, linux, _ := strings.Cut(machine.GNU, "-")
		return b.withReplacedTriple(architecture + "-" + linux)
	}
	return b
}

// ToLayoutQuery returns the build plan in which llc prints a module with the data layout that it uses for b.
// llc overrides the layout that a module states.
func (b BuildPlan) ToLayoutQuery() BuildPlan {
	llc := repro.Command{Tool: "llc", Flags: []string{"-O0", "-stop-after=finalize-isel"}, Inputs: []string{"empty.ll"}}
	if last := b.Last(); last.Tool == "llc" {
		isTargetOption := matchPrefixes("-mtriple", "--mtriple", "-march", "--march", "-target-abi", "--target-abi")
		for _, option := range command.GroupOptions(last.Tool, last.Flags) {
			if isTargetOption(option) {
				llc.Flags = append(llc.Flags, option...)
			}
		}
	}
	if b.Triple != "" && command.FindFlagValue(llc.Flags, "mtriple")+command.FindFlagValue(llc.Flags, "march") == "" {
		llc.Flags = append(llc.Flags, "-mtriple="+b.Triple)
	}
	file := repro.File{Name: llc.Inputs[0], Content: "define void @f() {\n  ret void\n}\n"}
	script := repro.Script{Commands: []repro.Command{llc}}
	return BuildPlan{Script: script, Files: []repro.File{file}, Language: repro.IR, Triple: b.Triple}.renameOutput()
}

// ToAssembledObject returns the build plan in which llvm-mc assembles source, for b's target with features enabled.
func (b BuildPlan) ToAssembledObject(source string, features []string) BuildPlan {
	buildPlan := b.ToAssembledText(source, features).With("-filetype=obj")
	if abi := cmp.Or(command.FindFlagValue(b.Flags(), "target-abi"), command.FindFlagValue(b.Flags(), "mabi")); abi != "" {
		buildPlan = buildPlan.With("-target-abi=" + abi)
	}
	buildPlan.Commands[0].Output = "quoted.o"
	return buildPlan
}

// ToAssembledText returns the build plan in which llvm-mc prints source in the syntax of llc.
func (b BuildPlan) ToAssembledText(source string, features []string) BuildPlan {
	buildPlan := b.ForAssembler(source)
	buildPlan.Files[0].Name, buildPlan.Commands[0].Inputs, buildPlan.Commands[0].Output = "quoted.s", []string{"quoted.s"}, "printed.s"
	if b.Last().Tool == "llc" {
		buildPlan = buildPlan.With(selectFlags(b.Last(), matchPrefixes("-mcpu", "--mcpu", "-mattr", "--mattr"))...)
	}
	if len(features) > 0 {
		buildPlan = buildPlan.With("-mattr=+" + strings.Join(features, ",+"))
	}
	return buildPlan
}

func selectFlags(c repro.Command, isKept func(command.Option) bool) []string {
	options := command.GroupOptions(c.Tool, c.Flags)
	return slices.Concat(slices.DeleteFunc(options, func(option command.Option) bool { return !isKept(option) })...)
}

// FindMachineTriple returns the GNU triple of the machine that runs b's code, or "".
func (p Planner) FindMachineTriple(b BuildPlan) string {
	machine, _ := p.findMachine(b.Triple)
	return machine.GNU
}

// NewDriverProgram returns the tools that compile, link and run a test driver for the object that b
// writes with chain. b must come from [Planner.ToObject]. If one is absent, missing names it.
func (p Planner) NewDriverProgram(b BuildPlan, chain toolchain.Toolchain) (program testdriver.Program, missing string) {
	machine, isKnown := p.findMachine(b.Triple)
	_, hasSimulator := p.Inventory.Simulators[machine.Simulator]
	program.IsNative = p.isHost(b.Triple)
	switch {
	case !isKnown:
		return program, "a simulator or device for " + b.Triple
	case findMissingSimulator(machine, b) != "":
		return program, findMissingSimulator(machine, b)
	case hasSimulator:
		program.Simulator.Tool = machine.Simulator
		if cpu := machine.SelectCPU(b.Flags()); cpu != "" {
			program.Simulator.Args = []string{"-cpu", cpu}
		}
	case !program.IsNative:
		return program, machine.Simulator
	}
	findNewest := func(tool string, flags ...string) repro.Step {
		if newest, isInstalled := p.findNewestWithTool(tool); isInstalled {
			return repro.Step{Toolchain: newest.Name, Tool: tool, Args: flags}
		}
		return repro.Step{}
	}
	program.LLD = findNewest("ld.lld")
	if program.IsNative {
		program.GCC = findNewest("gcc")
	} else {
		program.GCC = findNewest(machine.GNU + "-gcc")
	}
	switch last := b.Last(); {
	case last.Tool == "llc":
		program.DriverCompiler = repro.Step{Toolchain: chain.Name, Tool: last.Tool, Args: listDriverFlags(last, b.Triple)}
	case command.IsClang(last.Tool):
		flags := selectFlags(last, func(option command.Option) bool {
			return option[0] != "-mllvm" && matchPrefixes("--target", "-target", "-m")(option) ||
				option[0] == "-Xclang" && isFeatureArgument(option[1])
		})
		program.DriverCompiler = repro.Step{Toolchain: chain.Name, Tool: last.Tool, Args: append(flags, "-fno-pic", "-w", "-c")}
	default:
		// The function's attributes, which the driver copies, give the CPU and its features.
		program.DriverCompiler = findNewest("clang", "--target="+machine.GNU, "-fno-pic", "-w", "-c")
	}
	switch {
	case program.DriverCompiler.Tool == "":
		return program, "clang"
	case program.LLD.Tool == "" && program.GCC.Tool == "":
		return program, "ld.lld"
	}
	return program, ""
}

func isFeatureArgument(word string) bool {
	return word == "-target-feature" || strings.HasPrefix(word, "+")
}

// listDriverFlags returns the flags of llc for the driver. Any flag may affect the ABI, so it keeps
// all but those that the driver's entry point or its inline assembly cannot work with.
func listDriverFlags(llc repro.Command, triple string) []string {
	isDropped := matchPrefixes("-relocation-model", "--relocation-model", "-code-model", "--code-model", "-global-isel", "--global-isel",
		"-fast-isel-abort", "--fast-isel-abort", "-verify-", "--verify-", "-no-integrated-as")
	flags := selectFlags(llc, func(option command.Option) bool { return !isDropped(option) })
	if triple != "" && command.FindFlagValue(flags, "mtriple")+command.FindFlagValue(flags, "march") == "" {
		flags = slices.Insert(flags, 0, "-mtriple="+triple)
	}
	return flags
}

// FormatReplay returns the shell lines of replay.
func (p Planner) FormatReplay(replay testdriver.Replay) []string {
	var lines []string
	for _, step := range replay.Steps {
		lines = append(lines, command.Join(append([]string{p.findCommandName(step.Toolchain, step.Tool)}, step.Args...)))
	}
	if replay.DumpArguments != nil {
		lines[len(lines)-1] += " | " + command.Join(append([]string{"od"}, replay.DumpArguments...))
	}
	return lines
}
