package explorer

import (
	"math/bits"
	"strings"
	"unicode/utf16"
)

const base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// The first three codes of lz-string are not phrases.
const (
	codeByte = iota
	codeUnit
	codeEnd
	firstPhrase
)

// decompressLZ inverts lz-string's compressToBase64: LZW over UTF-16 code units, in which each unit is encoded
// literally on first use.
func decompressLZ(compressed string, limit int) (string, error) {
	// Every phrase is a run of the output, so the dictionary only holds positions.
	type phrase struct{ start, end int }
	var (
		// URL decoding has converted an unescaped "+" to a space.
		in       = bitReader{digits: strings.ReplaceAll(compressed, " ", "+")}
		out      []uint16
		phrases  = make([]phrase, firstPhrase)
		previous phrase
	)
	for {
		start := len(out)
		switch code := in.readBits(bits.Len(uint(len(phrases)))); {
		case in.failed, code == codeEnd && start == 0:
			return "", errCorrupt
		case code == codeEnd:
			return string(utf16.Decode(out)), nil
		case code == codeByte || code == codeUnit:
			out = append(out, uint16(in.readBits(8<<code)))
			phrases = append(phrases, phrase{start, start + 1})
		case code < len(phrases):
			out = append(out, out[phrases[code].start:phrases[code].end]...)
		case code == len(phrases) && start > 0: // the phrase that this step defines
			out = append(append(out, out[previous.start:previous.end]...), out[previous.start])
		default:
			return "", errCorrupt
		}
		if len(out) > limit {
			return "", ErrTooLarge
		}
		if start > 0 {
			phrases = append(phrases, phrase{previous.start, previous.end + 1})
		}
		previous = phrase{start, len(out)}
	}
}

type bitReader struct {
	digits   string
	position int
	failed   bool
}

// readBits takes bits from the high end of each digit, and returns the first as the lowest.
func (r *bitReader) readBits(count int) (n int) {
	for i := range count {
		digit := -1
		if r.position/6 < len(r.digits) {
			digit = strings.IndexByte(base64Alphabet, r.digits[r.position/6])
		}
		if digit < 0 {
			r.failed = true
			return 0
		}
		n |= (digit >> (5 - r.position%6) & 1) << i
		r.position++
	}
	return n
}
