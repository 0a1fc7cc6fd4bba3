package explorer

import (
	"regexp"
	"strings"
	"sync"

	"github.com/backend-triage/triagebot/ingest"
)

// compilerSeries is a set of compilers whose IDs differ only in the release, and whose built-in options are all in options.
type compilerSeries struct {
	// pattern matches a whole ID. Its group is the release's digits, and is empty for trunk.
	pattern       *regexp.Regexp
	tool, options string
}

// listSeries returns the series that godbolt.org names regularly. They are used when the site cannot be asked.
var listSeries = sync.OnceValue(func() []compilerSeries {
	// The releases exclude irregular IDs, such as g127 (GCC 1.27) and arm64g1100 (GCC 11.1).
	const (
		gcc  = `(?:([3-9]\d\d?|1\d[1-5]0?)(?:assert)?|snapshot|trunk)`
		llvm = `(?:([3-9]\d\d?|[12]\d\d\d)(?:assert)?|[-_]?(?:assertions[-_])?trunk|)`
	)
	var list []compilerSeries
	for _, row := range [][3]string{
		{`c?g` + gcc, "gcc"},
		{`c?arm64g` + gcc, "aarch64-linux-gnu-gcc"},
		{`rv64-c?gcc` + gcc, "riscv64-linux-gnu-gcc"},
		{`c?ppc64leg` + gcc, "powerpc64le-linux-gnu-gcc"},
		{`c?ppc64g` + gcc, "powerpc64-linux-gnu-gcc"},
		{`c?mipsg` + gcc, "mips-linux-gnu-gcc"},
		{`c?mips64g` + gcc, "mips64-linux-gnu-gcc"},
		{`c?sparc64g` + gcc, "sparc64-linux-gnu-gcc"},
		{`c?avrg` + gcc, "avr-gcc"},
		{`c?s390xg` + gcc, "s390x-linux-gnu-gcc"},
		{`c?loongarch64g` + gcc, "loongarch64-linux-gnu-gcc"},
		{`(?:c|ir)?clang` + llvm, "clang"},
		{`armv8-c?clang` + llvm, "clang", "--target=aarch64-linux-gnu"},
		{`rv32-cclang` + llvm, "clang", "--target=riscv32-unknown-elf -march=rv32gc -mabi=ilp32d"},
		{`rv64-c?clang` + llvm, "clang", "--target=riscv64-linux-gnu -march=rv64gc -mabi=lp64d"},
		{`(?:mir)?llc` + llvm, "llc"},
		{`opt` + llvm, "opt"},
	} {
		list = append(list, compilerSeries{regexp.MustCompile("^" + row[0] + "$"), row[1], row[2]})
	}
	return list
})

// resolveFromSeries returns the command and version of a pane whose compiler ID is in a regular series, or empty strings.
func resolveFromSeries(pane ingest.Pane, language string) (command, version string) {
	for _, series := range listSeries() {
		match := series.pattern.FindStringSubmatch(pane.CompilerID)
		if match == nil {
			continue
		}
		tool := series.tool
		if language == "c++" {
			tool = strings.NewReplacer("gcc", "g++", "clang", "clang++").Replace(tool)
		}
		return formatCommand(tool, series.options, pane), formatRelease(match[1])
	}
	return "", ""
}

// formatRelease inserts the dots of a version: "494" is 4.9.4, "132" is 13.2 and "1810" is 18.1.0.
func formatRelease(digits string) string {
	if digits == "" {
		return "trunk"
	}
	majorLength := 1
	if digits[0] <= '2' {
		majorLength = 2
	}
	return strings.Join(append([]string{digits[:majorLength]}, strings.Split(digits[majorLength:], "")...), ".")
}
