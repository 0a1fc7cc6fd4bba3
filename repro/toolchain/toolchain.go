// Package toolchain discovers the compilers and simulators of a host.
//
// [Discover] searches the distribution's directories, [InstallDir] and the configured directories. It does not search
// PATH, so a shell and a daemon find the same tools and no home directory is exposed to a job by accident. llvm.go and
// gcc.go each implement one family's layout and version query, identity.go reads the commit and the date, probe.go
// caches the results, and roots.go selects the files that a job can read.
package toolchain

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Family is a compiler project.
type Family string

// The families of toolchain.
const (
	LLVM Family = "llvm"
	GCC  Family = "gcc"
)

// assertionsSuffix distinguishes the name of a build with assertions from that of the release.
const assertionsSuffix = "-assertions"

// Toolchain is one release or build of a family, with its cross compilers.
type Toolchain struct {
	// Name is the family and major version, such as "llvm-22", unless the settings give another.
	Name   string
	Family Family
	Major  int
	// Version is what the tools print, such as "22.1.8" or "23.0.0git".
	Version    string
	Assertions bool
	// Commit is the hash of the source, if the build states it.
	Commit string
	// Date is the day of the source, if the build or the name of its directory states it.
	Date time.Time
	// IsUnoptimized is set for a debug build, which is several times slower.
	IsUnoptimized bool
	// Architectures lists the registered targets of llc, such as "x86-64". It is empty if they are unknown.
	Architectures []string
	// IsRemote is set if only a runner has the toolchain. Its paths are those on the runner.
	IsRemote bool
	// Tools is keyed by name without a version: "llc", "clang++", "gcc", "s390x-linux-gnu-g++".
	Tools map[string]Tool
	// Roots lists the paths outside the system directories that the tools need to read.
	Roots []string
}

// Slowdown returns the factor by which t's tools need more CPU time than a release's.
func (t Toolchain) Slowdown() int {
	const unoptimizedSlowdown = 10
	if t.IsUnoptimized {
		return unoptimizedSlowdown
	}
	return 1
}

// FormatDate returns t's date as YYYY-MM-DD, or "" if it is unknown.
func (t Toolchain) FormatDate() string {
	if t.Date.IsZero() {
		return ""
	}
	return t.Date.Format(time.DateOnly)
}

func (t Toolchain) listToolPaths() []string {
	var paths []string
	for _, tool := range t.Tools {
		paths = append(paths, tool.Path)
	}
	slices.Sort(paths)
	return paths
}

// Tool is one program.
type Tool struct {
	Path string
	// Command is the command name that a user types, such as "llc-22".
	Command string
	// Build is an ID that changes whenever the program or its compiler proper changes.
	Build string
	// Roots lists the paths outside the system directories that a simulator needs to read.
	Roots []string
}

// Inventory lists the tools that a host can run.
type Inventory struct {
	// Toolchains is sorted by family, then oldest first.
	Toolchains []Toolchain
	// Simulators is keyed by name, such as "qemu-aarch64".
	Simulators map[string]Tool
	// GOARCH is the machine's own architecture.
	GOARCH string
	// CrossTriples lists the targets, such as "s390x-linux-gnu", whose linker and libraries
	// any clang finds, because the system has their cross gcc. [Inventory.Filter] keeps it.
	CrossTriples []string
	// Linkers is the build ID of the system's assemblers, linkers and gcc libraries, which every compiler driver uses.
	Linkers string
	// selectedNames holds the argument of Restrict.
	selectedNames []string
}

// Filter is Restrict, but returns an error for an unknown name.
func (inv Inventory) Filter(names []string) (Inventory, error) {
	for _, name := range names {
		if _, err := inv.Find(name); err != nil {
			return Inventory{}, err
		}
	}
	return inv.Restrict(names), nil
}

// Restrict returns the inventory with only the named toolchains. Empty names selects all of them.
// It keeps binutils, which every driver uses too.
func (inv Inventory) Restrict(names []string) Inventory {
	inv.selectedNames = names
	inv.Toolchains = slices.DeleteFunc(slices.Clone(inv.Toolchains), func(t Toolchain) bool {
		return len(names) > 0 && !slices.Contains(names, t.Name) && t.Family != Binutils
	})
	return inv
}

// AddRemote returns the inventory with those of remote whose names it lacks and its restriction allows.
func (inv Inventory) AddRemote(remote []Toolchain) Inventory {
	inv.Toolchains = slices.Clone(inv.Toolchains)
	for _, t := range remote {
		if !slices.ContainsFunc(inv.Toolchains, func(known Toolchain) bool { return known.Name == t.Name }) {
			inv.Toolchains = append(inv.Toolchains, t)
		}
	}
	slices.SortStableFunc(inv.Toolchains, Compare)
	return inv.Restrict(inv.selectedNames)
}

// RemoveRemote returns the inventory without the toolchains that only a runner has.
func (inv Inventory) RemoveRemote() Inventory {
	inv.Toolchains = slices.DeleteFunc(slices.Clone(inv.Toolchains), func(t Toolchain) bool { return t.IsRemote })
	return inv
}

// Find returns the named toolchain, or an error that lists the known ones.
func (inv Inventory) Find(name string) (Toolchain, error) {
	var known []string
	for _, t := range inv.Toolchains {
		if t.Name == name {
			return t, nil
		}
		known = append(known, t.Name)
	}
	if len(known) == 0 {
		known = []string{"none"}
	}
	return Toolchain{}, fmt.Errorf("unknown toolchain %q; this machine has %s", name, strings.Join(known, ", "))
}

// FindCompanion returns the toolchain that supplies tool to t: t itself if it has the tool, and otherwise the newest one of
// its family and major version. It completes a partial toolchain, such as a build of only llc and opt.
func (inv Inventory) FindCompanion(t Toolchain, tool string) (Toolchain, bool) {
	if _, hasTool := t.Tools[tool]; hasTool {
		return t, true
	}
	for _, other := range slices.Backward(inv.Toolchains) {
		if _, hasTool := other.Tools[tool]; hasTool && other.Family == t.Family && other.Major == t.Major {
			return other, true
		}
	}
	return Toolchain{}, false
}
