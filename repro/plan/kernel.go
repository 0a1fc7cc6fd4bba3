package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

// This file has the build plans that compile GPU code with no vendor's SDK or device library.

const hsaTriple = "amdgcn-amd-amdhsa"

// IsNVPTX reports whether b compiles for NVPTX.
func (b BuildPlan) IsNVPTX() bool { return strings.HasPrefix(b.Triple, "nvptx") }

// IsAMDGPU reports whether b compiles for AMDGPU.
func (b BuildPlan) IsAMDGPU() bool { return strings.HasPrefix(b.Triple, "amdgcn") }

var (
	targetCPUPattern = lazyregexp.New(`"target-cpu"="(\w+)"`)
	processorPattern = lazyregexp.New(`^--?(?:mcpu|march|cuda-gpu-arch|offload-arch)=sm_(\d+)([af]?)$`)
)

// ToGPUListing returns the build plan that writes b's assembly. The result is false unless
// b takes IR or a C-like source to NVPTX or AMDGPU assembly.
func (b BuildPlan) ToGPUListing() (BuildPlan, bool) {
	if !b.IsNVPTX() && !b.IsAMDGPU() || b.Language != repro.IR && !b.Language.IsCLike() {
		return b, false
	}
	b, b.Checks = b.WithTextOutput(), nil
	last := b.Last()
	isPartial := slices.ContainsFunc(command.GroupOptions(last.Tool, last.Flags), matchPrefixes(
		"-stop-", "--stop-", "-start-", "--start-", "-run-pass", "--run-pass", "-emit-llvm", "-flto", "-E"))
	if isPartial || last.Tool != "llc" && !command.IsClang(last.Tool) {
		return b, false
	}
	// llc takes the processor of a whole module only from its command line.
	match := targetCPUPattern().FindStringSubmatch(b.Files[0].Content)
	if match != nil && last.Tool == "llc" && command.FindFlagValue(last.Flags, "mcpu") == "" {
		b = b.editLast(func(c *repro.Command) { c.Flags = append(c.Flags, "-mcpu="+match[1]) })
	}
	if !b.Language.IsCLike() || !command.IsClang(b.Commands[0].Tool) {
		return b, true
	}
	if b.IsAMDGPU() {
		b = b.With("-nogpulib")
	} else if !strings.Contains(strings.Join(b.Flags(), " "), "+ptx") {
		// Without an SDK, clang assumes a PTX version that has neither the processor nor its builtins.
		b = b.With("-Xclang", "-target-feature", "-Xclang", "+ptx"+b.findMinPTXVersion())
	}
	return b.withBuiltinHeader(), true
}

// findSMVersion returns the number and the suffix of the NVPTX processor that b selects, or 0.
func (b BuildPlan) findSMVersion() (number int, suffix string) {
	for _, flag := range b.Flags() {
		if match := processorPattern().FindStringSubmatch(flag); match != nil {
			number, _ = strconv.Atoi(match[1]) // A number that overflows names no processor.
			suffix = match[2]
		}
	}
	return number, suffix
}

// findMinPTXVersion returns the first PTX version that has b's processor and the warp-level builtins, such as "70" for 7.0.
func (b BuildPlan) findMinPTXVersion() string {
	switch number, suffix := b.findSMVersion(); {
	case suffix == "f", number == 103, number > 120:
		return "88"
	case number == 120:
		return "87"
	case number >= 100:
		return "86"
	case suffix == "a":
		return "80"
	case number >= 89:
		return "78"
	case number == 87:
		return "74"
	case number == 86:
		return "71"
	case number == 80:
		return "70"
	}
	return "63"
}

// ForOlderGPU returns b for the previous generation of NVPTX processors, and the flag that selects it. The same
// device runs its code, which is often lowered differently. The flag is empty if there is no such generation.
func (b BuildPlan) ForOlderGPU() (_ BuildPlan, changedFlag string) {
	number, _ := b.findSMVersion()
	generations := []int{90, 80, 70, 52}
	index := slices.IndexFunc(generations, func(generation int) bool { return generation/10 < number/10 })
	if index < 0 {
		return b, ""
	}
	b = b.edit(func(c *repro.Command) {
		for position, flag := range c.Flags {
			if name, _, _ := strings.Cut(flag, "="); processorPattern().MatchString(flag) {
				changedFlag = name + "=sm_" + strconv.Itoa(generations[index])
				c.Flags[position] = changedFlag
			}
		}
	})
	return b, changedFlag
}

// ForHSA returns b for the AMDGPU ABI that the simulator implements, and for gfx900 unless it names a processor.
func (b BuildPlan) ForHSA() (_ BuildPlan, isChanged bool) {
	if b.Language == repro.HIP {
		return b, false
	}
	if !strings.HasPrefix(b.Triple, hsaTriple) {
		b, isChanged = b.withReplacedTriple(hsaTriple), true
	}
	if !b.NamesGPU() {
		b, isChanged = b.editLast(func(c *repro.Command) { c.Flags = append(c.Flags, "-mcpu=gfx900") }), true
	}
	return b, isChanged
}

// NamesGPU reports whether b selects a processor, and does not leave it to the compiler's default.
func (b BuildPlan) NamesGPU() bool {
	number, _ := b.findSMVersion()
	return number > 0 || slices.ContainsFunc([]string{"mcpu", "offload-arch"}, func(name string) bool {
		return command.FindFlagValue(b.Flags(), name) != ""
	})
}

// ForOpenCLDriver returns the options of b that an OpenCL driver accepts, and a build plan that compiles
// b's source with them for some GPU. Its IR represents the source, whatever the driver's own target is.
func (b BuildPlan) ForOpenCLDriver() (_ BuildPlan, options []string) {
	options = selectFlags(b.Commands[0], matchPrefixes("-D", "-cl-"))
	clang := repro.Command{Tool: "clang", Flags: slices.Concat([]string{"-xcl", "-O2"}, options), Inputs: []string{b.Files[0].Name}}
	b = BuildPlan{Script: repro.Script{Commands: []repro.Command{clang}}, Files: b.Files[:1], Language: repro.OpenCL}
	b, _ = b.ForTriple("nvptx64-nvidia-nvcl").ToGPUListing()
	return b, options
}

// ToGPUReference returns the build plan that prints the IR of b's C-like source before any pass has run.
func (b BuildPlan) ToGPUReference() BuildPlan {
	b.Commands = b.Commands[:1]
	if b.IsUnoptimized() && b.Language != repro.OpenCL {
		b = b.With("-O2") // At -O0 clang omits type-based alias information and lifetime markers.
	}
	return b.With("-Xclang", "-disable-llvm-passes", "-fno-discard-value-names").ToIR()
}

// NewGPUCallerPlan returns the build plan in which llc compiles source, a generated kernel, with flags.
func NewGPUCallerPlan(source, triple string, flags []string) BuildPlan {
	file := repro.File{Name: "test-kernel.ll", Content: source}
	llc := repro.Command{Tool: "llc", Flags: flags, Inputs: []string{file.Name}}
	buildPlan := BuildPlan{Script: repro.Script{Commands: []repro.Command{llc}}, Files: []repro.File{file}, Language: repro.IR}
	return buildPlan.ForTriple(triple).renameOutput()
}

// selectPTXASProcessor returns the processor for which ptxas should assemble listing. Recent
// versions have dropped those before sm_75, which runs all of their PTX except the legacy warp instructions.
func selectPTXASProcessor(listing string) string {
	const oldestNumber = 75
	_, rest, _ := strings.Cut(listing, ".target sm_")
	digits, rest := text.CutDigits(rest)
	number, _ := strconv.Atoi(digits) // Without a number, the oldest processor is used.
	if number < oldestNumber {
		return "sm_" + strconv.Itoa(oldestNumber)
	}
	suffix := rest[:len(rest)-len(strings.TrimLeft(rest, "af"))]
	return "sm_" + digits + suffix
}
