package toolchain

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// driver is the parsed name of a gcc program: [TRIPLE-]gcc[-VERSION].
type driver struct {
	triple, suffix string
}

func parseDriver(program string) (driver, bool) {
	before, suffix, found := strings.Cut(program, "gcc")
	if !found {
		return driver{}, false
	}
	triple, hasTriple := strings.CutSuffix(before, "-")
	// gcc-ar, c99-gcc and musl-gcc are wrappers, not compilers.
	validTriple := before == "" || hasTriple && (strings.Contains(triple, "-") || isTriple(triple))
	return driver{triple: triple, suffix: suffix}, validTriple && strings.Trim(suffix, "-.0123456789") == ""
}

// formatFileName returns the file name of the driver for a language: "gcc" or "g++".
func (d driver) formatFileName(language string) string {
	return strings.TrimPrefix(d.triple+"-"+language+d.suffix, "-")
}

// formatToolName returns the driver's name in a job. It omits the vendor, so that a distribution's aarch64-linux-gnu-gcc and
// conda-forge's aarch64-conda-linux-gnu-gcc have the same name.
func (d driver) formatToolName(language string) string {
	machine, _, _ := strings.Cut(d.triple, "-")
	_, abi, isLinux := strings.Cut(d.triple, "-linux-")
	host := cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH], runtime.GOARCH)
	switch {
	case d.triple == "", machine == host && (abi == "gnu" || strings.HasSuffix(d.triple, "-linux")):
		return language
	case isLinux:
		return machine + "-linux-" + abi + "-" + language
	default:
		return d.triple + "-" + language
	}
}

// findGCC groups the gcc drivers of a directory by major version. It also returns the first probe error.
func findGCC(ctx context.Context, directory binDirectory, probes *probeCache) (found []Toolchain, firstErr error) {
	compilersProper := map[string][]string{}
	for _, d := range directory.listDrivers() {
		result, err := probes.lookUpVersion(ctx, directory.joinPath(d.formatFileName("gcc")), probeGCC)
		if err != nil {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		t := newToolchain(GCC, result)
		if i := slices.IndexFunc(found, func(other Toolchain) bool { return other.Name == t.Name }); i >= 0 {
			t = found[i]
		} else {
			found = append(found, t)
		}
		// Distributions package the drivers separately from cc1 and cc1plus.
		for language, proper := range map[string]string{"gcc": "cc1", "g++": "cc1plus"} {
			properPath := filepath.Join(filepath.Dir(result.Parts[0]), proper)
			build := computeBuildID(properPath)
			tool, present := directory.findTool(d.formatFileName(language), build)
			if _, isDuplicate := t.Tools[d.formatToolName(language)]; present && build != "" && !isDuplicate {
				t.Tools[d.formatToolName(language)] = tool
				compilersProper[t.Name] = append(compilersProper[t.Name], properPath)
			}
		}
	}
	for i, t := range found {
		// cc1 and cc1plus may load libraries, such as libisl, that the driver does not.
		found[i].Roots = directory.listRoots(ctx, probes, append(t.listToolPaths(), compilersProper[t.Name]...))
	}
	return slices.DeleteFunc(found, func(t Toolchain) bool { return len(t.Tools) == 0 }), firstErr
}

// listDrivers returns the gcc drivers in the directory, in order of preference: native before cross, so that the native
// driver determines a toolchain's version, then versioned names before unversioned ones.
func (b binDirectory) listDrivers() []driver {
	var drivers []driver
	for _, program := range b.programs {
		if d, ok := parseDriver(program); ok {
			drivers = append(drivers, d)
		}
	}
	slices.SortStableFunc(drivers, func(a, b driver) int {
		return cmp.Or(len(a.triple)-len(b.triple), len(b.suffix)-len(a.suffix))
	})
	return drivers
}

func probeGCC(ctx context.Context, path string) (probeResult, error) {
	output, err := runForOutput(ctx, nil, path, "-v")
	if err != nil {
		return probeResult{}, err
	}
	result, err := parseGCCVersion(output)
	if err != nil {
		return probeResult{}, err
	}
	cc1, err := runForOutput(ctx, nil, path, "-print-prog-name=cc1")
	result.Parts = []string{filepath.Clean(strings.TrimSpace(cc1))}
	return result, err
}

// parseGCCVersion parses the output of gcc -v.
func parseGCCVersion(output string) (probeResult, error) {
	version, err := parseVersionAfter(output, "\ngcc version ")
	return probeResult{
		Version: version, Assertions: hasGCCChecking(output), Commit: parseCommit(output), Date: parseDate(sourceDatePattern(), output),
	}, err
}

// hasGCCChecking reports whether the output of gcc -v shows more internal checking than a release has. By default, trunk has
// checking enabled and releases do not.
func hasGCCChecking(output string) bool {
	hasChecking := strings.Contains(output, "(experimental)")
	for option := range strings.FieldsSeq(output) {
		kinds, listed := strings.CutPrefix(option, "--enable-checking=")
		switch {
		case listed:
			hasChecking = slices.ContainsFunc(strings.Split(kinds, ","), func(kind string) bool {
				return !slices.Contains([]string{"release", "no", "none", "assert", "runtime"}, kind)
			})
		case option == "--enable-checking", option == "--disable-checking":
			hasChecking = option == "--enable-checking"
		}
	}
	return hasChecking
}
