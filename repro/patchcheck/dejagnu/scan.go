package dejagnu

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// atLeastOnce is the expectedCount of a scan that any match satisfies.
const atLeastOnce = -1

// A scan is a dg-final that counts the matches of a pattern in the assembly or in a dump.
type scan struct {
	line          int
	description   string
	pattern       *regexp.Regexp
	expectedCount int
	// dump is the kind and the pass, such as "tree-optimized". It is empty for the assembly.
	dump string
	// clause is the optional "target" or "xfail" selector.
	clause string
	// function restricts the scan to the body of one function, with the directives that match keptLines.
	function  string
	keptLines *regexp.Regexp
}

var scanPattern = lazyregexp.New(`^scan-(?:assembler|(tree|rtl|ipa)-dump)(-not|-times)?$`)

// parseScan reads the command of a dg-final. isValid is false for any other command.
func parseScan(line int, command string) (s scan, isValid bool) {
	words := splitWords(command)
	if len(words) < 2 {
		return s, false
	}
	match := scanPattern().FindStringSubmatch(words[0])
	pattern, err := compilePattern(words[1])
	if match == nil || err != nil {
		return s, false
	}
	s = scan{line: line, description: words[0] + " " + words[1], pattern: pattern, expectedCount: atLeastOnce}
	rest := directive{arguments: words[2:]}
	index := 0
	switch match[2] {
	case "-not":
		s.expectedCount = 0
	case "-times":
		s.expectedCount, err = strconv.Atoi(rest.getArgument(0))
		index++
	}
	if match[1] != "" {
		s.dump = match[1] + "-" + rest.getArgument(index)
		index++
	}
	s.clause = rest.getArgument(index)
	return s, err == nil && strings.Trim(s.dump, "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
}

// check returns how output differs from what s expects, or "".
func (s scan) check(output string) string {
	if s.function != "" {
		output = s.extractBody(output)
	}
	count := len(s.pattern.FindAllStringIndex(output, -1))
	if count == s.expectedCount || s.expectedCount == atLeastOnce && count > 0 {
		return ""
	}
	return fmt.Sprintf("line %d: %s: found %d times", s.line, s.description, count)
}

// redirectDump makes the flag that enables s's dump write it to a file named after the dump.
func (s scan) redirectDump(flags []string) {
	for index, flag := range flags {
		rest, isDump := strings.CutPrefix(flag, "-fdump-"+s.dump)
		if isDump && s.dump != "" && (rest == "" || rest[0] == '-') && !strings.Contains(rest, "=") {
			flags[index] += "=" + s.dump
		}
	}
}
