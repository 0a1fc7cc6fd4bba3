// Package lexicon finds thousands of words and phrases in text, in one pass.
//
// Text is split into segments, the runs of ASCII letters and digits. A pattern is indexed by the hash of its first one
// or two segments, so most words cost one table lookup. An equivalent regular expression is hundreds of times slower.
package lexicon

import "strings"

// Mode specifies the case sensitivity and the word boundaries of a pattern.
type Mode uint8

const (
	// Part matches in any letter case, also between the underscores of an identifier.
	Part Mode = iota
	// Whole matches in any letter case, but not within an identifier.
	Whole
	// Symbol matches the exact start of a longer name, also inside a camel-case or mangled one.
	Symbol
)

// Match is one pattern found at text[Start:End].
type Match[V any] struct {
	Start, End int
	Value      V
}

// Lexicon maps patterns to values. Once filled, it is safe for concurrent use.
type Lexicon[V any] struct {
	// heads holds the index of the first entry in each hash bucket. Entry 0 is unused, and terminates a chain.
	heads   [1 << 16]int32
	entries []entry[V]
}

type entry[V any] struct {
	pattern string
	// prefixLength is the length of the punctuation before the first segment, as in "-mavx" and "__m128".
	prefixLength uint8
	isPrefix     bool
	mode         Mode
	next         int32
	hash         uint32
	value        V
}

// stemLength is the number of bytes that are hashed for a prefix pattern that ends inside its first segment.
const stemLength = 3

// New returns an empty lexicon with capacity for patternCount patterns.
func New[V any](patternCount int) *Lexicon[V] {
	return &Lexicon[V]{entries: make([]entry[V], 1, patternCount+1)}
}

// Add indexes pattern. A final "*" matches any ending of its last word.
func (l *Lexicon[V]) Add(pattern string, mode Mode, value V) {
	pattern, isPrefix := strings.CutSuffix(pattern, "*")
	isPrefix = isPrefix || mode == Symbol
	prefixLength := 0
	for prefixLength < len(pattern) && !isAlphanumeric(pattern[prefixLength]) {
		prefixLength++
	}
	hash, end := hashSegment(0, pattern, prefixLength)
	switch {
	case isPrefix && end == len(pattern):
		hash = hashStem(pattern[prefixLength:])
	case hasNextSegment(pattern, end):
		if twoSegmentHash, stop := hashSegment(hash, pattern, end+1); !isPrefix || stop < len(pattern) {
			hash = twoSegmentHash
		}
	}
	head := &l.heads[hash>>16]
	l.entries = append(l.entries, entry[V]{pattern, uint8(prefixLength), isPrefix, mode, *head, hash, value})
	*head = int32(len(l.entries) - 1)
}

// Find appends the matches in text to matches, in order. It keeps only the longest patterns at each offset, and
// continues after them.
func (l *Lexicon[V]) Find(text string, matches []Match[V]) []Match[V] {
	s := search[V]{lexicon: l, text: text, matches: matches}
	for offset := 0; offset < len(text); {
		if !isAlphanumeric(text[offset]) {
			offset++
			continue
		}
		s.firstIndex, s.maxLength = len(s.matches), 0
		hash, end := hashSegment(0, text, offset)
		s.matchBucket(hash, offset, false)
		if hasNextSegment(text, end) {
			twoSegmentHash, _ := hashSegment(hash, text, end+1)
			s.matchBucket(twoSegmentHash, offset, false)
		}
		if end-offset >= stemLength {
			s.matchBucket(hashStem(text[offset:]), offset, false)
		}
		for inner := offset + 1; inner+stemLength <= end && s.maxLength == 0; inner++ {
			if isUpper(text[inner]) && !isUpper(text[inner-1]) {
				s.matchBucket(hashStem(text[inner:]), inner, true)
			}
		}
		offset = end
		if s.maxLength > 0 {
			offset = max(end, s.matches[len(s.matches)-1].End)
		}
	}
	return s.matches
}

type search[V any] struct {
	lexicon *Lexicon[V]
	text    string
	matches []Match[V]
	// matches[firstIndex:] are the matches at the current offset. Their patterns are maxLength bytes long.
	firstIndex, maxLength int
}

func (s *search[V]) matchBucket(hash uint32, offset int, symbolsOnly bool) {
	if head := s.lexicon.heads[hash>>16]; head != 0 {
		s.matchChain(head, hash, offset, symbolsOnly)
	}
}

func (s *search[V]) matchChain(head int32, hash uint32, offset int, symbolsOnly bool) {
	for i := head; i != 0; i = s.lexicon.entries[i].next {
		e := &s.lexicon.entries[i]
		if e.hash != hash || len(e.pattern) < s.maxLength || symbolsOnly && e.mode != Symbol {
			continue
		}
		start := offset - int(e.prefixLength)
		end, ok := e.matchAt(s.text, start)
		if !ok {
			continue
		}
		if len(e.pattern) > s.maxLength {
			s.matches, s.maxLength = s.matches[:s.firstIndex], len(e.pattern)
		}
		s.matches = append(s.matches, Match[V]{start, end, e.value})
	}
}

func (e *entry[V]) matchAt(text string, start int) (end int, ok bool) {
	end = start + len(e.pattern)
	if start < 0 || end > len(text) || !strings.EqualFold(text[start:end], e.pattern) {
		return 0, false
	}
	before, last, after := byteAt(text, start-1), text[end-1], byteAt(text, end)
	switch e.mode {
	case Symbol:
		// "ARMFrameLowering" and "IntrinsicsARM.td", but not "ARMv7" or "Thumbnail".
		const minWholeNameLength = len("SIFold")
		isWholeName := !isIdentifierByte(after) && (len(e.pattern) >= minWholeNameLength || isAlphanumeric(before))
		ok = text[start:end] == e.pattern && (last == '_' || isUpper(after) || after == '_' || isWholeName)
	case Whole:
		ok = !isIdentifierByte(before) && (e.isPrefix || !isIdentifierByte(last) || !isIdentifierByte(after))
	case Part:
		ok = e.isPrefix || !isAlphanumeric(last) || !isAlphanumeric(after)
	}
	for e.isPrefix && isIdentifierByte(byteAt(text, end)) {
		end++
	}
	return end, ok
}

func hashSegment(hash uint32, text string, offset int) (sum uint32, end int) {
	for ; offset < len(text) && isAlphanumeric(text[offset]); offset++ {
		hash = hashByte(hash, text[offset])
	}
	return hash, offset
}

func hashStem(text string) uint32 {
	hash := uint32('*')
	for i := range min(stemLength, len(text)) {
		hash = hashByte(hash, text[i])
	}
	return hash
}

func hashByte(hash uint32, b byte) uint32 {
	const lowerCaseBit, goldenRatio = 0x20, 0x9e3779b1
	return (hash + uint32(b|lowerCaseBit)) * goldenRatio
}

// hasNextSegment reports whether another segment of the same word follows text[offset].
func hasNextSegment(text string, offset int) bool {
	return offset+1 < len(text) && (text[offset] == '_' || text[offset] == '-' || text[offset] == '.') && isAlphanumeric(text[offset+1])
}

func byteAt(text string, offset int) byte {
	if offset < 0 || offset >= len(text) {
		return 0
	}
	return text[offset]
}

func isUpper(b byte) bool          { return b-'A' < 26 }
func isAlphanumeric(b byte) bool   { return (b|0x20)-'a' < 26 || b-'0' < 10 }
func isIdentifierByte(b byte) bool { return isAlphanumeric(b) || b == '_' }
