package text

import (
	"iter"
	"regexp"
	"strings"
	"sync"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// Pattern is a regular expression for text that seldom matches. A prefilter rejects most such text many times faster than package
// regexp, and the expression is compiled only when some text passes. It is safe for concurrent use.
type Pattern struct {
	getPrefilter func() *prefilter
	getRegexp    func() *regexp.Regexp
}

// NewPattern returns the Pattern for expression, which it does not parse until first use.
func NewPattern(expression string) Pattern {
	return Pattern{
		getPrefilter: sync.OnceValue(func() *prefilter { return newPrefilter(expression) }),
		getRegexp:    lazyregexp.New(expression),
	}
}

// MatchString is [regexp.Regexp.MatchString].
func (p Pattern) MatchString(s string) bool {
	return p.getPrefilter().mayMatch(s) && p.getRegexp().MatchString(s)
}

// FindStringSubmatch is [regexp.Regexp.FindStringSubmatch].
func (p Pattern) FindStringSubmatch(s string) []string {
	if !p.getPrefilter().mayMatch(s) {
		return nil
	}
	return p.getRegexp().FindStringSubmatch(s)
}

// FindAllStringSubmatch is [regexp.Regexp.FindAllStringSubmatch] without a limit.
func (p Pattern) FindAllStringSubmatch(s string) [][]string {
	if !p.getPrefilter().mayMatch(s) {
		return nil
	}
	return p.getRegexp().FindAllStringSubmatch(s, -1)
}

// MatchesLine reports whether a line of s contains a match. On a long text it is faster than MatchString.
func (p Pattern) MatchesLine(s string) bool {
	_, found := p.ExpandFirstMatch("", s)
	return found
}

// ExpandFirstMatch returns template with the groups of the first match in any line of s, as [regexp.Regexp.Expand] substitutes them.
func (p Pattern) ExpandFirstMatch(template, s string) (expanded string, found bool) {
	for line := range p.IterateCandidateLines(s) {
		if match := p.getRegexp().FindStringSubmatchIndex(line); match != nil {
			return string(p.getRegexp().ExpandString(nil, template, line, match)), true
		}
	}
	return "", false
}

// IterateCandidateLines yields the lines of s that contain a match, and some that do not, each with its line break.
func (p Pattern) IterateCandidateLines(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		filter := p.getPrefilter()
		for line := range strings.Lines(s) {
			if filter.mayMatch(line) && !yield(line) {
				return
			}
		}
	}
}
