// Package irlisting finds the LLVM IR that a report quotes, tells inputs from outputs, and makes
// an excerpt or Alive2's notation acceptable to opt.
package irlisting

import (
	"maps"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// Listing is a run of IR in a report.
type Listing struct {
	Text string
	// Source is the index of the listing that the report says was compiled to this one, or -1.
	Source int
}

// maxListings bounds the work on one report.
const maxListings = 8

var (
	definitionStartPattern = lazyregexp.New(`^define [^@]*@("[^"]*"|[-\w$.]+)\(`)
	topLevelEntityPattern  = lazyregexp.New(`^(?:declare |target (?:triple|datalayout) |source_filename |attributes #|[%@!$]\S+ = )`)
)

type scanner struct {
	listings []Listing
	// lines and names, the set of defined functions, are those of the current listing.
	lines []string
	names map[string]bool
	// caption is the text between the previous listing and the current one.
	caption    []string
	isInBody   bool
	lastSource int
}

// Scan returns the listings in text that define a function, in order.
func Scan(text string) []Listing {
	s := scanner{lastSource: -1, names: map[string]bool{}}
	for line := range strings.Lines(text) {
		s.addLine(strings.TrimSpace(line))
		if len(s.listings) == maxListings {
			return s.listings
		}
	}
	s.endListing()
	return s.listings
}

func (s *scanner) addLine(line string) {
	switch definition := definitionStartPattern().FindStringSubmatch(line); {
	case s.isInBody && !strings.HasPrefix(line, "```"):
		s.isInBody = !strings.HasPrefix(line, "}")
		if s.isInBody && line != "" && !strings.HasSuffix(strings.Fields(line)[0], ":") {
			line = "  " + line
		}
	case definition != nil:
		if s.names[definition[1]] {
			s.splitListing()
		}
		s.names[definition[1]], s.isInBody = true, !strings.HasSuffix(line, "}")
	case line == "", strings.HasPrefix(line, ";"), topLevelEntityPattern().MatchString(line):
	default:
		s.endListing()
		if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") && !strings.HasPrefix(line, "-----") {
			s.caption = append(s.caption, line)
		}
		return
	}
	s.lines = append(s.lines, line)
}

// splitListing ends the listing before a second definition of a function. The comments before that definition are its caption.
func (s *scanner) splitListing() {
	end := len(s.lines)
	for s.lines[end-1] == "" || strings.HasPrefix(s.lines[end-1], ";") {
		end--
	}
	comments := strings.ReplaceAll(strings.Join(s.lines[end:], " "), ";", " ")
	s.lines = s.lines[:end]
	s.endListing()
	s.caption = []string{strings.TrimSpace(comments)}
}

func (s *scanner) endListing() {
	if len(s.names) > 0 {
		listing := Listing{Text: strings.TrimSpace(strings.Join(s.lines, "\n")) + "\n", Source: -1}
		if s.lastSource >= 0 && s.isOutput(listing.Text) {
			listing.Source = s.lastSource
		} else {
			s.lastSource = len(s.listings)
		}
		s.listings, s.caption, s.names = append(s.listings, listing), nil, map[string]bool{}
	}
	s.lines, s.isInBody = nil, false
}

var (
	outputWords = strings.Fields(`output outputs into after produces produced generates generated emits yields gives becomes result results
		resulting transformed optimized optimised folded folds miscompiled actual get got => -> opt`)
	// otherWords mark a caption whose listing is the expected output, or another input.
	otherWords = strings.Fields(`expect expected should could would want correct correctly instead ideally if without works
		another also similar variant reduce reduced reducing reproducer original input before source example test testcase
		change changed changing modify modified replace replaced replacing rewrite rewriting remove removing patch fix fixed`)
	// outputPhrase ends a caption, and outweighs the other words in it.
	outputPhrasePattern = lazyregexp.New(`\bthe (?:transformed|optimi[sz]ed) ir(?: is)?:?$`)
	optCommentPattern   = lazyregexp.New(`(?m)^;.*\bopt\b`)
)

// isOutput reports whether the report presents the current listing as what became of the last input.
func (s *scanner) isOutput(text string) bool {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(s.names)), func(name string) bool { return FindSourceName(name) == "" }) {
		return true
	}
	if strings.Join(s.caption, "") == "" {
		return optCommentPattern().MatchString(s.listings[len(s.listings)-1].Text) && !optCommentPattern().MatchString(text)
	}
	lastLine := strings.ToLower(s.caption[len(s.caption)-1])
	if outputPhrasePattern().MatchString(lastLine) {
		return true
	}
	var words []string
	for word := range strings.FieldsSeq(lastLine[strings.LastIndex(lastLine, ". ")+1:]) {
		words = append(words, strings.Trim(word[strings.LastIndexByte(word, '/')+1:], "`*_#:.,()"))
	}
	hasAny := func(list []string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(list, word) })
	}
	return (hasAny(outputWords) || slices.Equal(words, []string{"to"})) && !hasAny(otherWords)
}

var outputNamePattern = lazyregexp.New(`^tgt|(?:[_.]|\b)tgt\d*$`)

// FindSourceName returns the name of the function that Alive2 pairs with the named one, such as
// "src1" for "tgt1". It returns "" if name is not that of an output.
func FindSourceName(name string) string {
	if !outputNamePattern().MatchString(name) {
		return ""
	}
	return strings.Replace(name, "tgt", "src", 1)
}
