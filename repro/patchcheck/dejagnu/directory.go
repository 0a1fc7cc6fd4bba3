package dejagnu

import (
	"path"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
)

// targetTriples maps a subdirectory of gcc.target or g++.target to the machine that runs its tests.
var targetTriples = map[string]string{
	"aarch64": "aarch64-linux-gnu", "arm": "arm-linux-gnueabihf", "i386": "x86_64-linux-gnu", "riscv": "riscv64-linux-gnu",
	"powerpc": "powerpc64le-linux-gnu", "s390": "s390x-linux-gnu", "loongarch": "loongarch64-linux-gnu", "sparc": "sparc64-linux-gnu",
	"m68k": "m68k-linux-gnu",
}

// A driver is what the .exp file of a directory does with its tests.
type driver struct {
	// triple is empty if the directory is not a target's.
	triple string
	action string
	// flags precede the test's own. defaultOptions apply unless it has dg-options.
	flags, defaultOptions []string
	// levels has an optimization flag for each compilation of a torture test, and one empty string otherwise.
	levels []string
}

// FindTriple returns the GNU triple of the target whose directory holds the test at testPath, or "".
func FindTriple(testPath string) string {
	d, _ := findDriver(testPath)
	return d.triple
}

// findDriver returns the driver of the test at testPath. isKnown is false for a directory whose .exp file adds other options.
func findDriver(testPath string) (d driver, isKnown bool) {
	_, relative, _ := strings.Cut(testPath, "testsuite/")
	directory := path.Dir(relative)
	d = driver{action: "compile", levels: []string{""}}
	torture, strict := []string{"-O0", "-O1", "-O2", "-O3", "-Os"}, []string{"-ansi", "-pedantic-errors"}
	if text.HasPrefix(directory, "g++.") {
		strict = []string{"-pedantic-errors"}
	}
	switch {
	case text.HasPrefix(directory, "gcc.target/", "g++.target/"):
		d.triple, isKnown = targetTriples[path.Base(directory)]
		d.defaultOptions = strict
		if directory == "gcc.target/riscv" {
			d.levels = torture
		}
		return d, isKnown && strings.Count(directory, "/") == 1
	case directory == "gcc.c-torture/execute":
		d.action, d.flags, d.levels = "run", []string{"-w"}, torture
	case directory == "gcc.c-torture/compile":
		d.action, d.flags, d.levels = "assemble", []string{"-w"}, torture
	case directory == "gcc.dg/torture", directory == "g++.dg/torture":
		d.levels = torture
	case directory == "gcc.dg", directory == "gcc.dg/tree-ssa", directory == "gcc.dg/ipa", directory == "g++.dg/opt",
		directory == "g++.dg/other", directory == "g++.dg/ext", directory == "g++.dg/tree-ssa":
		d.defaultOptions = strict
	default:
		return d, false
	}
	return d, true
}
