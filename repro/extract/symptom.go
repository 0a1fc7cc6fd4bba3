package extract

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
)

// valuePattern matches a program's output in prose: a quoted string or a number.
const valuePattern = "(?:`([^`]+)`|\"([^\"]+)\"|(-?(?:0x[0-9a-fA-F]+|[0-9][0-9a-fA-F]*(?:\\.[0-9]+)?)(?: -?[0-9]+)*\\b))"

const valueStartCharacters = "`\"0123456789"

// valueConnector matches the words between a keyword and its value.
const valueConnector = `(?: (?:output|result|value|answer|behaviou?r))?(?: (?:is|was|would be))?[*: ]+`

var (
	expectedValuePattern = text.NewPattern(`(?i)(?:(?:should|must|has to|ought to|supposed to|expected to) (?:print|output|be|give|show)|` +
		`expect(?:ed|ing|s)?|correct|right|instead of|rather than)` + valueConnector + valuePattern)
	actualValuePattern  = text.NewPattern(`(?i)\b(?:actual|got|observed|wrong)` + valueConnector + valuePattern)
	printedValuePattern = text.NewPattern(`(?i)\b(?:prints?|printed|outputs?|gives?|gets?|produces?)(?: out)?[*: ]+` + valuePattern)
	abnormalExitPattern = text.NewPattern(`(?i)\b(?:aborts?|segfaults?|sigsegv|sigabrt|sigfpe|traps|hangs|` +
		`(?:exits with|returns) (?:status |code )?[1-9])`)
	hangPattern = text.NewPattern(`(?i)\b(?:hang(?:s|ing)?\b|(?:infinite|endless) loop|(?:never|not) (?:finish|terminat|complet)|` +
		`out of memory|oom\b|all (?:\w+ ){0,2}memory|times? out|forever|(?:extremely|very) slow)`)
	expectedInstructionPattern = text.NewPattern("(?i)(?:(?:should|could|can|expect(?:ed)?(?: it to)?|fails? to|does not|doesn't) " +
		"(?:just |simply )?" +
		"(?:use|emit|generate|select|produce|become|be|see|(?:be (?:lowered|folded|combined) (?:in)?to))|expect(?:ed)?:?) " +
		"(?:an? |the |one |just )*(?:single )?(?:`([a-z][a-z0-9_.]+)[^`]*`|([a-z][a-z0-9_.]+) instruction)")
	singleInstructionPattern   = text.NewPattern(`(?i:expect|should|could)\b.*\b(?:single|one|just) ([a-z][a-z0-9_.]*[a-z0-9])\b`)
	replacedInstructionPattern = text.NewPattern("(?i)(?:instead of|rather than) (?:an? |the |one )*(?:single )?`([a-z][a-z0-9_.]+)[^`]*`")
	diagnosticPattern          = text.NewPattern("(?:\\berror|\\d: Error): ([^`]+)|" +
		": ((?:relocation (?:truncated|R_)|undefined reference to ).+)")
)

func findFirstValue(pattern text.Pattern, content string) string {
	if m := pattern.FindStringSubmatch(content); m != nil {
		if value := strings.TrimSpace(strings.Join(m[1:], "")); !isFlag(value) {
			return value
		}
	}
	return ""
}

func describesAbnormalExit(lower string) bool {
	return text.ContainsAny(lower, "abort", "segfault", "sig", "traps", "hangs", "exits", "returns") &&
		abnormalExitPattern.MatchString(lower)
}

// parseBehaviour parses the program behaviour that a clause or a table row states.
func parseBehaviour(clause string) repro.StatedBehaviour {
	if describesAbnormalExit(strings.ToLower(clause)) {
		return repro.StatedBehaviour{Dies: true}
	}
	cells := strings.Split(strings.Trim(clause, "| "), "|")
	if len(cells) == 1 {
		// "-O0: 7" is a row too.
		label, output, ok := strings.Cut(strings.TrimLeft(clause, "*- `"), ":")
		if !ok || !strings.HasPrefix(label, "O") || strings.Count(strings.TrimSpace(output), " ") > 2 {
			return repro.StatedBehaviour{Output: findFirstValue(printedValuePattern, clause)}
		}
		cells = []string{label, output}
	}
	output, _ := stripAnnotation(cells[1], repro.Unmarked)
	return repro.StatedBehaviour{Output: strings.Trim(output, " `*")}
}

func readSymptom(symptom *repro.Symptom, clauses, logs []string, captioned []captionedOutput) {
	for _, block := range captioned {
		caption := strings.ToLower(block.caption[strings.LastIndex(block.caption, ". ")+1:])
		if text.ContainsAny(caption, "actual", "got", "wrong", "incorrect", "observed") {
			setIfEmpty(&symptom.Actual, block.output)
		} else if text.ContainsAny(caption, "expect", "should", "correct") {
			setIfEmpty(&symptom.Expected, block.output)
		}
	}
	for _, clause := range clauses {
		readClause(symptom, clause)
	}
	// Reports about a false warning also call the code valid, and their logs may contain an unrelated error.
	symptom.ClaimsValid = symptom.ClaimsValid &&
		!slices.ContainsFunc(logs, func(line string) bool { return strings.Contains(line, "warning: ") })
	for _, line := range slices.Concat(logs, clauses) {
		if text.ContainsAny(line, "rror: ", "relocation ", "undefined reference") &&
			!text.ContainsAny(line, "command failed", "compiler error", "internal error", "in backend", "ld returned") {
			if m := diagnosticPattern.FindStringSubmatch(line); m != nil {
				symptom.Errors = append(symptom.Errors, strings.Join(m[1:], ""))
			}
		}
	}
}

func readClause(symptom *repro.Symptom, clause string) {
	// The substring checks save parsing the patterns, which is a measurable part of a short report's time.
	lower := strings.ToLower(clause)
	if strings.ContainsAny(clause, valueStartCharacters) {
		if symptom.Expected == "" && text.ContainsAny(lower, "should", "must", " to ", "expect", "correct", "right", "instead", "rather") {
			symptom.Expected = findFirstValue(expectedValuePattern, clause)
		}
		if symptom.Actual == "" && text.ContainsAny(lower, "actual", "got", "observed", "wrong") {
			symptom.Actual = findFirstValue(actualValuePattern, clause)
		}
	}
	symptom.Hang = symptom.Hang ||
		text.ContainsAny(lower, "hang", "loop", "finish", "terminat", "complet", "memory", " out", "forever", "slow", "oom") &&
			hangPattern.MatchString(clause)
	symptom.Dies = symptom.Dies || describesAbnormalExit(lower)
	readStatedFailure(symptom, clause, lower)
	symptom.AtRunTime = symptom.AtRunTime || text.ContainsAny(lower, "qemu", "at run time", "at runtime", "at run-time",
		"when run,", "when executed", "executable", "a.out",
		"program aborts", "program crashes", "program segfaults", "program hangs")
	symptom.ClaimsValid = symptom.ClaimsValid ||
		text.ContainsAny(lower, "is valid", "is well-formed", "is legal", "should compile", "should be accepted")
	symptom.OtherCompilerAccepts = symptom.OtherCompilerAccepts ||
		text.ContainsAny(lower, "gcc", "g++", "clang", "msvc", "edg", "other compiler") && classifyMark(clause) == repro.Good
	if len(symptom.Scans) == 0 && text.ContainsAny(clause, "`", " instruction", " single ") {
		symptom.Scans = findExpectedInstruction(clause)
	}
}

func setIfEmpty(field *string, value string) { *field = cmp.Or(*field, value) }

// findExpectedInstruction reads "should use `bswap`", and "emits two shifts instead of `bswap`".
func findExpectedInstruction(clause string) []repro.Scan {
	mnemonic := findFirstValue(expectedInstructionPattern, clause)
	if mnemonic == "" && !text.ContainsAny(clause, "should", "could", "can ", "would") {
		mnemonic = findFirstValue(replacedInstructionPattern, clause)
	}
	if word := findFirstValue(singleInstructionPattern, clause); mnemonic == "" && isMnemonic(word) {
		mnemonic = word
	}
	if mnemonic == "" || mnemonic == "single" || mnemonic == "one" {
		return nil
	}
	// x86's assemblers add a letter for the operand size, and AVX a "v".
	return []repro.Scan{{Name: mnemonic, Pattern: `(?mi)^\s+v?` + regexp.QuoteMeta(mnemonic) + `[bwlq]?(?:\.\S+)?(?:\s|$)`,
		MatchCount: repro.AtLeastOnce, FromProse: true}}
}

var nonMnemonicWords = text.NewSet("shift", "branch", "call", "jump", "pass", "test", "step", "check", "block", "spill",
	"mask", "push", "splat", "switch", "string", "struct", "word")

// isMnemonic distinguishes "rbit" from "multiply" in prose: mnemonics have few vowels.
func isMnemonic(word string) bool {
	vowels := len(word) - len(strings.Map(func(r rune) rune {
		if strings.ContainsRune("aeiouy", r) {
			return -1
		}
		return r
	}, word))
	return word != "" && !nonMnemonicWords[word] && (strings.ContainsAny(word, "._0123456789") || vowels*4 <= len(word))
}
