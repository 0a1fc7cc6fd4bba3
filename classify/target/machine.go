package target

import (
	"regexp"
	"slices"
)

// Machine is one architecture of a target on which programs can be built and run.
type Machine struct {
	// Arches lists the architecture components of this machine's triples, such as "ppc64le".
	Arches []string `toml:"arches"`
	// GNU is the triple of the cross gcc and C library, such as "powerpc64le-linux-gnu".
	GNU string `toml:"gnu"`
	// GOARCH names the hosts that run its programs natively.
	GOARCH string `toml:"goarch"`
	// Simulator is the qemu-user program, such as "qemu-ppc64le".
	Simulator string `toml:"simulator"`
	// CPUs gives the simulator's -cpu. The first entry that matches wins.
	CPUs []SimulatedCPU `toml:"cpus"`
}

// SimulatedCPU selects a simulator's CPU from a compiler's flags.
type SimulatedCPU struct {
	// Flag is a regular expression that one flag must match. An empty pattern always matches.
	Flag string `toml:"flag"`
	CPU  string `toml:"cpu"`
}

// SelectCPU returns the simulator's -cpu for a program built with the given compiler
// flags. Empty means the simulator's default.
func (m Machine) SelectCPU(flags []string) string {
	for _, choice := range m.CPUs {
		if choice.Flag == "" {
			return choice.CPU
		}
		if pattern, err := regexp.Compile(choice.Flag); err == nil && slices.ContainsFunc(flags, pattern.MatchString) {
			return choice.CPU
		}
	}
	return ""
}
