package judge

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/crash"
)

// OutputMatch is how a tool's output compares with the one that a report quotes.
type OutputMatch int

// The results of a comparison, from the closest to the least informative.
const (
	// SameOutput means that the tool prints every significant line of the quoted output.
	SameOutput OutputMatch = iota
	// CorrectedOutput means that it prints what the report asks for in place of a few of them.
	CorrectedOutput
	// OtherOutput is any other difference, which may be only one of format.
	OtherOutput
)

var (
	outputTokenPattern      = lazyregexp.New(`[\w.]+|[-+!<*]`)
	outputDumpPattern       = lazyregexp.New(`^[0-9a-f]+:\s+((?:(?:[0-9a-f]{2})+ )*(?:[0-9a-f]{2})+)(?:\s{2,}|\s*\t|$)`)
	outputAnnotationPattern = lazyregexp.New(`\s(?:<-+|<=+|←|(?:#|//) *(?i:wrong|bad|should|expected|incorrect|bug))\s.*|` +
		`\s(?:#|//) *(?i:wrong|bad)$`)
	outputPositionPattern = lazyregexp.New(`^.*?\b(?:warning|error|Warning|Error): `)
)

// An outputLine is a line of a tool's output, with tokens that do not depend on spacing, number base or the grouping of bytes.
type outputLine struct {
	text   string
	tokens []string
}

func parseOutput(output string) []outputLine {
	const maxLineCount = 2000
	var lines []outputLine
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(outputAnnotationPattern().ReplaceAllString(line, ""))
		if len(lines) == maxLineCount || isInsignificant(line) {
			continue
		}
		// File names differ, and an object dump's addresses depend on the lines that the reporter left out.
		rest := outputPositionPattern().ReplaceAllString(line, "")
		var tokens []string
		if match := outputDumpPattern().FindStringSubmatch(rest); match != nil {
			tokens, rest = []string{formatLittleEndian(match[1])}, rest[len(match[0]):]
		}
		if tokens = append(tokens, tokenize(rest)...); len(tokens) > 0 {
			lines = append(lines, outputLine{strings.Join(strings.Fields(line), " "), tokens})
		}
	}
	return lines
}

func isInsignificant(line string) bool {
	return strings.Trim(line, ".…[]()^~| \t") == "" || text.HasPrefix(line, ".text", ".file", "Disassembly of section", "File: ") ||
		text.ContainsAny(line, "file format ", " generated.") || strings.HasSuffix(line, ">:")
}

// formatLittleEndian returns the bytes of an object dump in memory order. Releases print either bytes or whole words.
func formatLittleEndian(groups string) string {
	var bytes strings.Builder
	for group := range strings.FieldsSeq(groups) {
		for end := len(group); end > 0; end -= 2 {
			bytes.WriteString(group[end-2 : end])
		}
	}
	return bytes.String()
}

func tokenize(content string) []string {
	tokens := outputTokenPattern().FindAllString(strings.ToLower(content), -1)
	for i, token := range tokens {
		if digits, isHexadecimal := strings.CutPrefix(token, "0x"); isHexadecimal {
			if value, err := strconv.ParseUint(digits, 16, 64); err == nil {
				token = strconv.FormatUint(value, 10)
			}
		}
		tokens[i] = strings.TrimRight(token, ".")
	}
	return tokens
}

// HasSignificantOutput reports whether quoted has a line that can be compared.
func HasSignificantOutput(quoted string) bool { return len(parseOutput(quoted)) > 0 }

// CompareOutput compares what a tool printed with quoted, which may be an excerpt. detail is the first line that differs,
// as the tool prints it.
func (c Claim) CompareOutput(quoted, printed string) (match OutputMatch, detail string) {
	const maxChangedCount = 4
	quotedLines, printedLines := parseOutput(quoted), parseOutput(printed)
	subtract := func(lines, others []outputLine) []outputLine {
		isOther := map[string]bool{}
		for _, other := range others {
			isOther[strings.Join(other.tokens, " ")] = true
		}
		return slices.DeleteFunc(slices.Clone(lines), func(line outputLine) bool { return isOther[strings.Join(line.tokens, " ")] })
	}
	missing, added := subtract(quotedLines, printedLines), subtract(printedLines, quotedLines)
	switch {
	case len(missing) == 0:
		return SameOutput, ""
	case len(added) == 0:
		return OtherOutput, ""
	}
	mentioned, isCorrected := tokenize(c.Text), len(missing) <= maxChangedCount
	for _, line := range missing[:min(len(missing), maxChangedCount)] {
		replacement := slices.MaxFunc(added, func(a, b outputLine) int { return countShared(a, line) - countShared(b, line) })
		if detail == "" {
			detail = replacement.text
		}
		isRefusal := text.ContainsAny(replacement.text, "<unknown>", "invalid instruction encoding", "(bad)") &&
			text.ContainsAny(strings.ToLower(c.Text), "invalid", "illegal", "reserved", "unknown")
		isMentioned := countShared(replacement, line) > 0 &&
			!slices.ContainsFunc(replacement.tokens, func(token string) bool {
				return !slices.Contains(mentioned, token) && !slices.Contains(line.tokens, token)
			})
		isCorrected = isCorrected && (isRefusal || isMentioned)
	}
	if isCorrected {
		return CorrectedOutput, detail
	}
	return OtherOutput, detail
}

func countShared(a, b outputLine) int {
	count := 0
	for _, token := range a.tokens {
		if slices.Contains(b.tokens, token) {
			count++
		}
	}
	return count
}

// QuotesError reports whether quoted contains an error message.
func QuotesError(quoted string) bool { return len(parseErrors(trimLines(quoted))) > 0 }

// HasQuotedError reports whether compile has the first error that quoted contains.
func HasQuotedError(quoted string, compile CompileResult) bool {
	expected := parseErrors(trimLines(quoted))[0]
	return slices.ContainsFunc(compile.Errors, func(actual Diagnostic) bool { return isSameError(expected.Message, actual.Message) })
}

// ListWarnings returns the lines of log that are warnings.
func ListWarnings(log string) string {
	var warnings strings.Builder
	for _, warning := range slices.Concat(parseDiagnostics(log, "warning: "), parseDiagnostics(log, "Warning: ")) {
		warnings.WriteString(warning.Message + "\n")
	}
	return warnings.String()
}

func trimLines(content string) string {
	var trimmed strings.Builder
	for line := range strings.Lines(content) {
		trimmed.WriteString(strings.TrimLeft(line, " \t"))
	}
	return trimmed.String()
}

// isSameError tolerates rewording between releases. An undefined symbol is identified by its name alone.
func isSameError(reported, actual string) bool {
	if text.HasPrefix(reported, "undefined reference", "undefined symbol") {
		findSymbol := func(message string) string { return strings.Trim(message[strings.LastIndex(message, " ")+1:], "`'") }
		return strings.HasPrefix(actual, "undefined ") && findSymbol(reported) == findSymbol(actual)
	}
	return crash.AreSimilar(reported, actual)
}
