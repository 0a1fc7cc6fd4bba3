package publish

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Bounds, in bytes, of one span.
const (
	maxTextBytes  = 1000
	maxQuoteBytes = 200
)

// style is the emphasis or colour of a span.
type style int

const (
	normal style = iota
	strong
	faint
	good
	warning
	bad
)

// span is a part of one line.
type span struct {
	text string
	// quoted marks untrusted text, which must never be read as markup.
	quoted bool
	// isMarkup marks text of ours that the tracker is meant to turn into a link.
	isMarkup bool
	style    style
}

// newText makes a span of our own words.
func newText(text string) span { return span{text: sanitizeLine(text, maxTextBytes)} }

// newQuote makes a span of untrusted text.
func newQuote(text string) span {
	return span{text: strings.TrimSpace(sanitizeLine(text, maxQuoteBytes)), quoted: true}
}

func (s span) withStyle(t style) span {
	s.style = t
	return s
}

func sanitizeLine(text string, limit int) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' {
			return ' '
		}
		return replaceControl(r)
	}, truncate(text, limit))
}

// sanitizeLines prepares untrusted text for a listing.
func sanitizeLines(text string) string {
	return strings.Map(replaceControl, strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n"))
}

// replaceControl replaces control characters, line separators and bidirectional overrides.
func replaceControl(r rune) rune {
	switch {
	case ' ' <= r && r <= '~', r == '\n', r == '\t':
		return r
	case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
		return utf8.RuneError
	}
	return r
}

func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// truncateLines returns the start of a log or of another long quotation.
func truncateLines(text string) string {
	const maxLines = 12
	var kept []string
	for line := range strings.SplitSeq(strings.Trim(text, "\r\n"), "\n") {
		if len(kept) == maxLines {
			kept = append(kept, "...")
			break
		}
		kept = append(kept, truncate(line, 2*maxQuoteBytes))
	}
	return sanitizeLines(strings.Join(kept, "\n"))
}

func countLines(text string) int { return strings.Count(strings.TrimRight(text, "\n"), "\n") + 1 }
