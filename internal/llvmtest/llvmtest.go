// Package llvmtest selects the two LLVM releases that the tests run, from those that the distribution has installed.
//
// A test names them only through [Old], [New] and [Expand]. It may assume that Old is LLVM 14, 16, 17 or 18 and that New
// is LLVM 19 to 22. TRIAGEBOT_TEST_LLVM, such as "16,22", selects another pair, here and in scripts/install-packages.
//
// Some tests of package triage reproduce real miscompiles of LLVM 19, and fail if New is a release that has fixed them.
package llvmtest

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// The candidates, in order of preference. scripts/install-packages has the same. LLVM 15 lacks the crash that
// [FormatCrashReport] describes.
var (
	oldCandidates = []Release{14, 16, 17, 18}
	newCandidates = []Release{19, 20, 21, 22}
)

// Release is the major version of an LLVM release.
type Release int

var olderRelease, newerRelease = selectReleases(os.Getenv("TRIAGEBOT_TEST_LLVM"), Release.isInstalled)

// The releases under test: the first installed candidate of each.
var (
	Old = olderRelease
	New = newerRelease
)

// Name returns the toolchain's name, such as "llvm-19".
func (r Release) Name() string { return r.Command("llvm") }

// Command returns the name of one of the release's programs on PATH, such as "llc-19".
func (r Release) Command(tool string) string { return tool + "-" + r.String() }

// Prefix returns the release's installation directory.
func (r Release) Prefix() string { return "/usr/lib/" + r.Name() }

func (r Release) String() string { return strconv.Itoa(int(r)) }

func (r Release) isInstalled() bool {
	_, err := os.Stat(r.Prefix() + "/bin/clang")
	return err == nil
}

// ListNames returns the toolchain names of Old and New.
func ListNames() []string { return []string{Old.Name(), New.Name()} }

// Expand replaces $OLD and $NEW in text with the major versions, as in "llvm-$OLD".
func Expand(text string) string {
	return strings.NewReplacer("$OLD", Old.String(), "$NEW", New.String()).Replace(text)
}

func selectReleases(override string, isInstalled func(Release) bool) (older, newer Release) {
	if override == "" {
		return findInstalled(oldCandidates, isInstalled), findInstalled(newCandidates, isInstalled)
	}
	_, err := fmt.Sscanf(override, "%d,%d", &older, &newer)
	if err != nil || !slices.Contains(oldCandidates, older) || !slices.Contains(newCandidates, newer) {
		panic(fmt.Sprintf("TRIAGEBOT_TEST_LLVM=%s: expected OLD,NEW with OLD in %v and NEW in %v", override, oldCandidates, newCandidates))
	}
	return older, newer
}

// findInstalled returns the first candidate if none is installed, so that only the tests that run it fail.
func findInstalled(candidates []Release, isInstalled func(Release) bool) Release {
	return candidates[max(0, slices.IndexFunc(candidates, isInstalled))]
}
