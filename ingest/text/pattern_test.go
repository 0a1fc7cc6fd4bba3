package text

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPatternAgreesWithRegexp(t *testing.T) {
	expressions := []string{
		``, `a`, `(?i)k|ſ`, `é+x`, `[^a]b$`, `^(?:ab)*c`, `(a*)*b`, `\bab\b.*\bc`, `(?s)a.{9}b`, `(?i)\b(?:x86[-_]64|x64|(amd)64)\b`,
		`a|bb|ccc|dddd|eeeee|ffffff|ggggggg|hhhhhhhh|iiiiiiiii|jjjjjjjjjj`, `(?i)(?:^|[^\w/])(?:global[- ]?isel|gisel)(?:$|[^\w/])`,
	}
	for _, expression := range expressions {
		pattern, reference := NewPattern(expression), regexp.MustCompile(expression)
		matching := rapid.StringMatching(strings.NewReplacer(`\b`, "", "(?:^|", "(?:", "(?:$|", "(?:").Replace(expression))
		padding := rapid.SampledFrom([]string{"", " ", "a", "\n", "\u212a", "S", "\xff", "some other words "})
		for seed := range 200 {
			s := padding.Example(seed) + matching.Example(seed) + padding.Example(seed+1000)
			for _, s := range []string{s, s[len(s)/2:], s[:len(s)/2]} {
				if actual, expected := pattern.FindStringSubmatch(s), reference.FindStringSubmatch(s); !slices.Equal(actual, expected) {
					t.Fatalf("%#q on %q = %q, expected %q", expression, s, actual, expected)
				}
			}
		}
	}
}

func TestPatternSkipsLinesWithoutMatch(t *testing.T) {
	pattern := NewPattern(`(?i)\b(?:power ?|pwr)([7-9]|1[01])\b`)
	content := "It is slow on\nmy empower9 and\nPOWER 10 or pwr8.\nOlder processors are not affected."
	expected := []string{"my empower9 and\n", "POWER 10 or pwr8.\n"}
	if lines := slices.Collect(pattern.IterateCandidateLines(content)); !slices.Equal(lines, expected) {
		t.Errorf("candidate lines = %q, expected %q", lines, expected)
	}
	if value, found := pattern.ExpandFirstMatch("pwr$1", content); value != "pwr10" || !found {
		t.Errorf("ExpandFirstMatch = %q, %t, expected pwr10", value, found)
	}
	if pattern.MatchesLine("my empower9") {
		t.Error("MatchesLine ignored a word boundary")
	}
}
