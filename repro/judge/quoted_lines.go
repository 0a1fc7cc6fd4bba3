package judge

import "slices"

// SelectQuotedLines returns the lines of printed that [Claim.CompareOutput] finds in quoted.
func SelectQuotedLines(quoted, printed string) []string {
	var lines []string
	quotedLines := parseOutput(quoted)
	for _, line := range parseOutput(printed) {
		if slices.ContainsFunc(quotedLines, func(other outputLine) bool { return slices.Equal(line.tokens, other.tokens) }) {
			lines = append(lines, line.text)
		}
	}
	return lines
}
