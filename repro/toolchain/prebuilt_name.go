package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// crossTrunkArchitectures lists the targets for which GCC's trunk is prebuilt, as the first component of their triples.
var crossTrunkArchitectures = []string{"aarch64", "arm", "bpf", "powerpc64", "powerpc64le", "riscv32", "riscv64"}

var assertionsReleaseNamePattern = lazyregexp.New(`^(llvm|gcc)-([1-9]\d?)` + assertionsSuffix + `$`)

// PrebuiltName is the parsed name of a toolchain with assertions that can be downloaded.
type PrebuiltName struct {
	Family Family
	// Major is empty for trunk.
	Major string
	// Architecture is set for a cross compiler.
	Architecture string
}

// ListTrunkNames returns the names of the toolchains that are built every night.
func ListTrunkNames() []string {
	names := []string{"llvm-trunk", "gcc-trunk"}
	for _, architecture := range crossTrunkArchitectures {
		names = append(names, "gcc-trunk-"+architecture)
	}
	return names
}

// ParsePrebuiltName parses one of [ListTrunkNames], or a name such as "llvm-22-assertions".
func ParsePrebuiltName(name string) (PrebuiltName, bool) {
	if match := assertionsReleaseNamePattern().FindStringSubmatch(name); match != nil {
		return PrebuiltName{Family: Family(match[1]), Major: match[2]}, true
	}
	family, rest, _ := strings.Cut(name, "-trunk")
	return PrebuiltName{Family: Family(family), Architecture: strings.TrimPrefix(rest, "-")}, slices.Contains(ListTrunkNames(), name)
}

// FindTrunkName returns the name of the prebuilt trunk of family that has program, such as "aarch64-linux-gnu-gcc-12". The
// result is false if no such trunk is prebuilt.
func FindTrunkName(family Family, program string) (PrebuiltName, bool) {
	name := PrebuiltName{Family: family}
	d, isDriver := parseDriver(strings.Replace(filepath.Base(program), "g++", "gcc", 1))
	if family != GCC || !isDriver || d.formatToolName("gcc") == "gcc" {
		return name, true
	}
	name.Architecture, _, _ = strings.Cut(d.triple, "-")
	return name, slices.Contains(crossTrunkArchitectures, name.Architecture)
}

// String returns the name that [ParsePrebuiltName] accepts.
func (n PrebuiltName) String() string {
	if n.Major != "" {
		return string(n.Family) + "-" + n.Major + assertionsSuffix
	}
	return strings.TrimSuffix(string(n.Family)+"-trunk-"+n.Architecture, "-")
}

// GetLinkPath returns the path of the symlink in [InstallDir] that selects the version in use.
func (n PrebuiltName) GetLinkPath() string { return filepath.Join(InstallDir(), n.String()) }

// GetVersionsDirectory returns the directory that has one installation prefix for each downloaded version.
func (n PrebuiltName) GetVersionsDirectory() string {
	return filepath.Join(GetDownloadDirectory(), n.String())
}

// IsInstalled reports whether the version in use is a downloaded one.
func (n PrebuiltName) IsInstalled() bool {
	target, err := os.Readlink(n.GetLinkPath())
	return InstallDir() != "" && err == nil && filepath.Dir(filepath.Join(InstallDir(), target)) == n.GetVersionsDirectory() &&
		pathExists(n.GetLinkPath())
}

// GetDownloadDirectory returns the parent of each [PrebuiltName.GetVersionsDirectory].
func GetDownloadDirectory() string { return filepath.Join(filepath.Dir(InstallDir()), "prebuilt") }

// ListInstalledTrunks returns those of [ListTrunkNames] that were downloaded.
func ListInstalledTrunks() []PrebuiltName {
	var installed []PrebuiltName
	for _, text := range ListTrunkNames() {
		if name, _ := ParsePrebuiltName(text); name.IsInstalled() {
			installed = append(installed, name)
		}
	}
	return installed
}
