package toolchain

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// compactDate is the layout of the date in a nightly's name and in GCC's version.
const compactDate = "20060102"

var (
	// commitPatterns match the commit in the forms in which compilers state it.
	commitPatterns = []func() *regexp.Regexp{
		lazyregexp.New(`clang version \S+ \((?:\S+ )?([0-9a-f]{40})\)`),          // (https://github.com/llvm/llvm-project.git HASH)
		lazyregexp.New(`clang version \S+ \(\+\+\d{14}\+([0-9a-f]{12})-`),        // Debian's (++20261025081234+HASH-1~exp1)
		lazyregexp.New(`#define LLVM_REVISION R?"\(?([0-9a-f]{40})\b`),           // VCSRevision.h
		lazyregexp.New(`gcc version .*\bBuild-gcc-([0-9a-f]{40})\b`),             // Compiler Explorer's package version
		lazyregexp.New(`gcc version .*\br\d+-\d+-g([0-9a-f]{11,40})(?:\]|\)|$)`), // [trunk r17-5409-gHASH]
	}
	// sourceDatePattern matches GCC's DATESTAMP, and the timestamp of Debian's LLVM snapshots.
	sourceDatePattern = lazyregexp.New(`(?:gcc version \S+ |clang version \S+ \(\+\+)(20\d{6})`)
	// datedNamePattern matches the name of a nightly's directory.
	datedNamePattern = lazyregexp.New(`(?:^|\D)(20\d{6})(?:\D|$)`)
	numberPattern    = lazyregexp.New(`\d+`)
)

// parseCommit returns the commit that a compiler's version output states, or "".
func parseCommit(output string) string {
	for _, pattern := range commitPatterns {
		if match := pattern().FindStringSubmatch(output); match != nil {
			return match[1]
		}
	}
	return ""
}

// parseDate returns the date that the first group of pattern matches in text, or the zero time.
func parseDate(pattern *regexp.Regexp, text string) time.Time {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return time.Time{}
	}
	date, _ := time.Parse(compactDate, match[1]) // Eight digits that are no date give the zero time.
	return date
}

// ParseNightlyDate returns the date in a name such as "gcc-trunk-20270109", or the zero time.
func ParseNightlyDate(name string) time.Time { return parseDate(datedNamePattern(), name) }

// CompareVersionNames orders the names of builds as text, except that numbers are compared by value.
func CompareVersionNames(a, b string) int {
	padNumber := func(number string) string { return fmt.Sprintf("%020s", number) }
	return cmp.Compare(numberPattern().ReplaceAllStringFunc(a, padNumber), numberPattern().ReplaceAllStringFunc(b, padNumber))
}

// readRevisionHeader returns the commit in the VCSRevision.h of an LLVM prefix or build tree, or "". llc does not print it.
func readRevisionHeader(prefix string) string {
	// An untrusted build may have put a FIFO or a huge file there.
	const maxBytes = 4096
	path := filepath.Join(prefix, "include", "llvm", "Support", "VCSRevision.h")
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return ""
	}
	header, _ := os.ReadFile(path) // An unreadable header states no commit.
	return parseCommit(string(header))
}

// parseVersion returns the three numbers of a version such as "23.0.0git".
func parseVersion(t Toolchain) []int {
	numbers := make([]int, 3)
	_, _ = fmt.Sscanf(t.Version, "%d.%d.%d", &numbers[0], &numbers[1], &numbers[2]) // Missing components stay 0.
	return numbers
}

// Compare orders toolchains by family, and then oldest first. Of two builds of one source, the one with assertions is last,
// because it detects every failure that the other does.
func Compare(a, b Toolchain) int {
	rankAssertions := func(t Toolchain) int {
		if t.Assertions {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(a.Family, b.Family), slices.Compare(parseVersion(a), parseVersion(b)), a.Date.Compare(b.Date),
		rankAssertions(a)-rankAssertions(b), cmp.Compare(a.Name, b.Name))
}
