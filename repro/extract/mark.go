package extract

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
)

var (
	goodWords = text.NewSet("fine", "ok", "okay", "good", "work", "works", "worked", "working", "passes", "passed", "correct",
		"correctly", "right", "expected", "fixed", "succeeds", "compiles", "accept", "accepts", "accepted")
	// workaroundWords mark a configuration as good, even if the same clause names the bug.
	workaroundWords = text.NewSet("away", "disappears", "fixes", "avoid", "avoids", "workaround")
	negations       = text.NewSet("not", "cannot", "no", "never", "doesn", "don", "didn", "isn", "won", "couldn", "unable")
	badWords        = text.NewSet("bad", "bug", "ice", "dies", "happens", "happen", "hang", "hangs", "broke", "broken", "breaks")
	badStems        = []string{"crash", "fail", "wrong", "abort", "miscompil", "incorrect", "segfault", "assert", "reject",
		"regress", "reproduc", "trigger"}
)

// classifyMark classifies a comment on a configuration as Good, Bad or Unmarked.
func classifyMark(comment string) repro.Mark {
	// A negation applies to the next few words, as in "no longer works".
	const negationRange = 3
	mark, negated := repro.Unmarked, 0
	isSeparator := func(r rune) bool { return r != '-' && r != '=' && (r < 'a' || r > 'z') }
	for word := range strings.FieldsFuncSeq(strings.ToLower(comment), isSeparator) {
		wordMark := repro.Unmarked
		switch {
		case workaroundWords[word]:
			return repro.Good
		case negations[word]:
			negated = negationRange + 1
		case goodWords[word], negated > 0 && word == "compile":
			wordMark = repro.Good
		case badWords[word], text.HasPrefix(word, badStems...):
			wordMark = repro.Bad
		}
		if negated > 0 && wordMark != repro.Unmarked {
			return -wordMark
		}
		negated--
		if mark != repro.Bad && wordMark != repro.Unmarked {
			mark = wordMark
		}
	}
	return mark
}
