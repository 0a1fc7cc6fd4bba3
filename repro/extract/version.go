package extract

import (
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
)

// versionNumberPattern captures the major version and the remaining components.
const versionNumberPattern = `(\d{1,2})((?:\.\d+)*(?:git)?)(?:$|[^\w])`

var (
	llvmVersionPattern = text.NewPattern(`(?i)(?:clang(?:\+\+|-cpp\.so\.|-assertions)?|llvm(?:org|\.so\.)?|` +
		`\bllc|\bopt|\blld|flang|release/)[- :v]*(?:version[ :]*)?` + versionNumberPattern)
	gccVersionPattern      = text.NewPattern(`(?i)(?:\bgcc|\bg\+\+)[- :v]*(?:version |\(GCC\) )?` + versionNumberPattern)
	binutilsVersionPattern = text.NewPattern(`\b2\.[2-9]\d(?:\.\d+)*`)
	bareVersionPattern     = text.NewPattern(`(?i)(?:(?:\b(?:in|on|with|to|since|version|release)[ :|*]+|/)` +
		`([12]\d)((?:\.\d+)*(?:git)?)(?:$|[^\w-])|\[(\d{1,2})() Regression)`)
	trunkPattern = text.NewPattern(`(?i)trunk|clangtk|\b(?:top|tip)[ -]of[ -]tree|(?-i:\bToT\b|\bHEAD\b)|` +
		`\b(?:on|current|latest|llvm|upstream|from|at|in|today's) ` + "`?" + `(?:main|master)\b[^(]|\bmain branch|\bnightly\b`)
	commitPattern = text.NewPattern(`\b(?:commit|revision)[ :` + "`" + `]+[0-9a-f]{7,40}\b`)
)

// findReportedVersion returns the newest version that message does not mark as good. An overestimate only suppresses the verdict
// "fixed"; an underestimate could give a false one.
func findReportedVersion(family string, message *ingest.Message, clauses, logs []string) repro.Version {
	statements := []string{"version " + message.Fields.Version}
	for _, release := range message.Fields.KnownToFail {
		statements = append(statements, "version "+release)
	}
	for _, attachment := range message.Attachments {
		statements = append(statements, "version "+attachment.Version)
	}
	statements = append(statements, clauses...)

	var newest repro.Version
	trunk, snapshot := false, false
	for i, content := range slices.Concat(statements, logs) {
		// Frames repeat the same path, and are most of a log.
		content = content[:min(len(content), 300)]
		if i >= len(statements) && strings.HasPrefix(content, "#") && !strings.HasPrefix(content, "#1 ") {
			continue
		}
		found, mentionsTrunk := parseVersions(family, content, i < len(statements))
		for _, v := range found {
			newest, snapshot = maxVersion(newest, v), snapshot || v.Development
		}
		trunk = trunk || mentionsTrunk
	}
	// A commit hash without a release number implies a trunk build.
	trunk = trunk || newest.Major == 0 && slices.ContainsFunc(clauses, func(clause string) bool {
		return text.ContainsAny(clause, "commit", "revision") && commitPattern.MatchString(clause) &&
			classifyMark(clause) != repro.Good
	})
	// A snapshot's version number is more precise than "trunk".
	if trunk && (!snapshot || !newest.Development) {
		return maxVersion(newest, estimateTrunkVersion(family, message.Date))
	}
	return newest
}

func parseVersions(family, content string, isProse bool) (found []repro.Version, trunk bool) {
	lower := strings.ToLower(content)
	hasNumber := strings.ContainsAny(content, "123456789")
	hasTrunk := text.ContainsAny(lower, "trunk", "clangtk", "tree", "tot", "head", "main", "master", "nightly")
	if !hasNumber && !hasTrunk || isProse && classifyMark(content) == repro.Good &&
		!text.ContainsAny(lower, "instead of", "should", "the expected") {
		return nil, false
	}
	named := llvmVersionPattern
	switch family {
	case "gcc":
		named = gccVersionPattern
	case "binutils":
		for _, match := range binutilsVersionPattern.FindAllStringSubmatch(content) {
			found = append(found, repro.ParseVersion(family, match[0]))
		}
		return found, hasTrunk && trunkPattern.MatchString(content)
	}
	var matches [][]string
	if hasNumber && text.ContainsAny(lower, "lang", "llvm", "llc", "lld", "opt", "release/", "gcc", "g++") {
		matches = named.FindAllStringSubmatch(content)
	}
	if isProse && hasNumber && (text.ContainsAny(lower, "version", ".0", ".1", "not in ", "not on ", "not with ") ||
		classifyMark(content) == repro.Bad) {
		matches = append(matches, bareVersionPattern.FindAllStringSubmatch(content)...)
	}
	for _, match := range matches {
		v := repro.ParseVersion(family, strings.Join(match[1:], ""))
		if text.ContainsAny(lower, "apple clang", "apple llvm", "appleclang") {
			// Apple's numbers run up to two behind LLVM's.
			v = repro.Version{Major: v.Major + 2}
		}
		found = append(found, v)
	}
	return found, hasTrunk && trunkPattern.MatchString(content)
}

// estimateTrunkVersion returns the trunk version at date. LLVM branches in January and July, and GCC in April.
func estimateTrunkVersion(family string, date time.Time) repro.Version {
	version := repro.Version{Development: true}
	switch month := int(date.Month()); {
	case date.IsZero(), family == "binutils":
	case family == "gcc":
		version.Major = max(date.Year()-2010+(month+8)/12, 4)
	default:
		version.Major = max(2*(date.Year()-2015)+(month+5)/6, 3)
	}
	return version
}

func maxVersion(a, b repro.Version) repro.Version {
	if a.After(b) {
		return a
	}
	return b
}
