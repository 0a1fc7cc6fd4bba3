package plan

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
)

// featureHints pairs words of a -m flag with the feature that a processor must then list. They only
// choose among machines: a program that meets an instruction which its machine lacks gives no result.
var featureHints = []struct {
	arch, feature string
	words         []string
}{
	{"amd64", "avx2", []string{"avx2", "haswell", "x86-64-v3"}},
	{"amd64", "avx512f", []string{"avx512", "x86-64-v4", "cascadelake", "icelake", "tigerlake", "rapids", "znver4", "znver5"}},
	{"amd64", "amx_tile", []string{"amx-"}},
	{"arm64", "sve", []string{"+sve", "armv9", "neoverse-v", "a64fx"}},
	{"arm64", "sve2", []string{"+sve2", "armv9", "neoverse-v2", "neoverse-n2"}},
	{"arm64", "sme", []string{"+sme"}},
	{"ppc64le", "power10", []string{"power10", "pwr10", "mma"}},
	{"riscv64", "v", []string{"gcv", "_v_", "_zve", "_zvl", "rva23"}},
	{"s390x", "vxe2", []string{"z15", "z16", "arch13", "arch14"}},
}

// ComputeRequirements returns what hardware must have to run every build of a program. Its Arch is empty if none can.
func (p Planner) ComputeRequirements(builds []BuildPlan) repro.Requirements {
	machine, _ := p.findMachine(builds[0].Triple)
	needs := repro.Requirements{Arch: machine.GOARCH}
	var tuning string
	for _, build := range builds {
		for _, flag := range build.Flags() {
			if strings.HasPrefix(flag, "-m") && !strings.HasPrefix(flag, "-mno-") && !strings.HasPrefix(flag, "-mtune") {
				tuning += " " + flag
			}
		}
	}
	for _, hint := range featureHints {
		if hint.arch == needs.Arch && slices.ContainsFunc(hint.words, func(word string) bool { return strings.Contains(tuning, word) }) {
			needs.Features = append(needs.Features, hint.feature)
		}
	}
	return needs
}

// runsOnHardware reports whether a build plan's program goes to the planner's machine.
func (p Planner) runsOnHardware(b BuildPlan) bool {
	if !b.Executes || p.Hardware.Machine == "" {
		return false
	}
	machine, _ := p.findMachine(b.Triple)
	return machine.GOARCH == p.Hardware.Arch
}
