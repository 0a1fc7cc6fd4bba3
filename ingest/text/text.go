// Package text decodes and normalizes input text, and provides the string helpers that the parsers share.
package text

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// IsBinary reports whether the first 8,000 bytes of data contain a NUL, as git does.
func IsBinary(data []byte) bool {
	return bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0
}

// Normalize returns valid UTF-8 with "\n" line ends, plain spaces, and no byte
// order marks or terminal colour codes. Clean text is returned without a copy.
func Normalize(s string) string {
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	for _, replacement := range [...][2]string{
		{"\r\n", "\n"}, {"\r", "\n"},
		{"\u00a0", " "}, {"\u202f", " "}, {"\u2007", " "},
		{"\ufeff", ""}, {"\u200b", ""},
	} {
		if strings.IndexByte(s, replacement[0][0]) >= 0 {
			s = strings.ReplaceAll(s, replacement[0], replacement[1])
		}
	}
	if !strings.Contains(s, "\x1b") {
		return s
	}
	// Strip each line separately, so that an unterminated escape sequence affects only its own line.
	var clean strings.Builder
	for line := range strings.Lines(s) {
		content, ended := strings.CutSuffix(line, "\n")
		clean.WriteString(ansi.Strip(content))
		if ended {
			clean.WriteByte('\n')
		}
	}
	return strings.ToValidUTF8(clean.String(), "\uFFFD")
}

// TrimBlankLines drops blank lines at both ends and ends the text with one line break.
// The first line keeps its indentation.
func TrimBlankLines(s string) string {
	trimmed := strings.TrimRight(s, " \t\n")
	if trimmed == "" {
		return ""
	}
	first := len(trimmed) - len(strings.TrimLeft(trimmed, " \t\n"))
	start := strings.LastIndexByte(trimmed[:first], '\n') + 1
	if strings.HasPrefix(s[len(trimmed):], "\n") {
		return s[start : len(trimmed)+1]
	}
	return trimmed[start:] + "\n"
}

// CollapseSpace replaces every run of white space with one space.
func CollapseSpace(s string) string {
	return strings.Join(strings.Fields(s), " ")
}

// DeobfuscateAddress decodes the "user at example dot org" with which archives obfuscate a mail address.
func DeobfuscateAddress(obfuscated string) string {
	return strings.ReplaceAll(strings.Replace(strings.TrimSpace(obfuscated), " at ", "@", 1), " dot ", ".")
}

// CutLine returns the first line, without its break, and what follows it.
func CutLine(s string) (line, rest string) {
	if i := strings.IndexByte(s, '\n'); i >= 0 {
		return s[:i], s[i+1:]
	}
	return s, ""
}

// HasPrefix reports whether s starts with any of the prefixes.
func HasPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}

// HasPrefixFold is strings.HasPrefix without regard to letter case.
func HasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

// CutDigits splits s after its leading decimal digits.
func CutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && '0' <= s[i] && s[i] <= '9' {
		i++
	}
	return s[:i], s[i:]
}

// IsFence reports whether a line opens or closes a Markdown code fence.
func IsFence(line string) bool {
	line = strings.TrimLeft(line, " ")
	return strings.HasPrefix(line, "```") && !strings.Contains(strings.TrimLeft(line, "`"), "`")
}

// ContainsAny reports whether s contains any of the substrings.
func ContainsAny(s string, substrings ...string) bool {
	for _, substring := range substrings {
		if strings.Contains(s, substring) {
			return true
		}
	}
	return false
}

// NewSet returns a set of members.
func NewSet(members ...string) map[string]bool {
	set := make(map[string]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}

// FirstLine returns the first non-blank line of s.
func FirstLine(s string) string {
	line, _ := CutLine(strings.TrimSpace(s))
	return line
}

// LastLine returns the last non-blank line of s.
func LastLine(s string) string {
	s = strings.TrimSpace(s)
	return s[strings.LastIndex(s, "\n")+1:]
}
