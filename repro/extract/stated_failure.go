package extract

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
)

const toolPattern = `(?:compiler|clang(?:\+\+)?|llc|opt|gcc|flang|back[- ]?end|code generator|lld|llvm-mc|assembler|linker|isel)`

var (
	compilerCrashPattern = text.NewPattern(`(?i)\b` + toolPattern + "`?(?:[- ]\\d[\\d.]*)? (?:crash|segfault|abort|dies)|" +
		`\b(?:crash(?:es|ed|ing)?|aborts?) (?:in |of )?(?:the )?` + "`?" + toolPattern +
		`\b|(?-i:\bICE\b)|internal compiler error|error in backend`)
	programCrashPattern = text.NewPattern(`(?i)\b(?:with|by|using|under) ` + "`?" + toolPattern +
		`\S*(?: \d[\d.]*)? (?:crash|segfault|abort|dies)`)
	wrongCodePattern     = text.NewPattern(`(?i)mis-?compil|\b(?:wrong|incorrect|bad)[- ](?:code|result|value|output|answer)`)
	expectedErrorPattern = text.NewPattern(`(?i)\b(?:should|must|ought to|expected to) (?:\w+ )?(?:be (?:rejected|` +
		`refused|diagnosed|disallowed|` +
		`invalid|illegal|an? (?:\w+ )?error)|reject|refuse|diagnose|error|(?:emit|give|produce|report|raise|print) ` +
		`(?:an? )?(?:error|diagnostic))|` +
		`\b(?:should|must)(?: not|n't) (?:be (?:accepted|allowed)|assemble|accept|allow)|\baccept(?:s|ed|ing)?[- ` +
		`](?:an? )?(?:invalid|illegal)|` +
		`\b(?:silently|incorrectly|wrongly|erroneously) (?:accept|assembl)|\bfails? to (?:reject|diagnose)|\bnot (?:rejected|diagnosed)|` +
		`\binstead of (?:being (?:invalid|rejected)|an error|rejecting)|\bexpected an? (?:error|diagnostic)`)
)

// readStatedFailure records which kinds of failure clause speaks of. Each is a hypothesis that the runs test.
// The parameter lower is clause in lower case.
func readStatedFailure(symptom *repro.Symptom, clause, lower string) {
	if !symptom.CompilerCrashes && (text.ContainsAny(lower, "crash", "segfault", "abort", "dies", "error") ||
		strings.Contains(clause, "ICE")) {
		symptom.CompilerCrashes = compilerCrashPattern.MatchString(clause) &&
			!programCrashPattern.MatchString(clause)
	}
	if !symptom.WrongCode && text.ContainsAny(lower, "compil", "wrong", "incorrect", "bad ") {
		symptom.WrongCode = wrongCodePattern.MatchString(clause)
	}
	if !symptom.ExpectsError && text.ContainsAny(lower, "reject", "refuse", "diagnos", "allow", "valid", "legal",
		"error", "accept", "assembl") {
		symptom.ExpectsError = expectedErrorPattern.MatchString(clause)
	}
	symptom.AsksForBetterCode = symptom.AsksForBetterCode ||
		text.ContainsAny(lower, "miss", "optimal", "optimize", "optimise", "efficien", "redundant", "unnecessar",
			"could be", "could use", "could just", "can be", "should", "better", "worse", "slow", "fast", "perform", "size",
			"fold", "useless", "instead", "spill", "poor", "extra",
			"not vectori", "improve", "expect", "fails to", "needless", "simplif")
	symptom.StatesFault = symptom.StatesFault || symptom.ExpectsError || text.ContainsAny(lower, "should", "instead of", "expected") ||
		classifyMark(clause) == repro.Bad
}
