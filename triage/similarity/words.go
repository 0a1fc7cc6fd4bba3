package similarity

import (
	"iter"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// termHash is the 40-bit hash of a term. It is stored, so changing the hash or the tokenizer requires reindexing.
type termHash uint64

const hashBits = 40

// hashText returns the FNV-1a hash of text, ignoring the case of ASCII letters. Different namespaces give different hashes.
func hashText(namespace byte, text string) termHash {
	const offsetBasis, prime, goldenRatio = 14695981039346656037, 1099511628211, 0x9e3779b97f4a7c15
	hash := (offsetBasis ^ uint64(namespace)) * prime
	for i := range len(text) {
		c := text[i]
		if isUpper(c) {
			c += 'a' - 'A'
		}
		hash = (hash ^ uint64(c)) * prime
	}
	// The top bits select a shard, and FNV alone barely changes them with the last byte.
	return termHash((hash * goldenRatio) >> (64 - hashBits))
}

// The namespaces of terms.
const (
	wordNamespace byte = iota
	nameNamespace
	lineNamespace
	signatureNamespace
)

func hashWord(word string) termHash {
	for i := range len(word) {
		if word[i] >= utf8.RuneSelf {
			word = strings.ToLower(word)
			break
		}
	}
	return hashText(wordNamespace, stripSuffix(word))
}

// stripSuffix removes English inflections, so that "crash", "crashes" and "crashed" are one term.
func stripSuffix(word string) string {
	const minStemLength = 3
	for _, suffix := range [...]string{"ing", "ed", "es", "e", "s"} {
		stemLength := len(word) - len(suffix)
		if stemLength < minStemLength || word[len(word)-1]|0x20 != suffix[len(suffix)-1] || !strings.EqualFold(word[stemLength:], suffix) {
			continue
		}
		if suffix != "s" || word[stemLength-1]|0x20 != 's' {
			return word[:stemLength]
		}
	}
	return word
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// splitWords yields the runs of letters, digits and underscores in text.
func splitWords(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool {
		if r < utf8.RuneSelf {
			return !isLower(byte(r)|0x20) && !isDigit(byte(r)) && r != '_'
		}
		return !unicode.IsLetter(r)
	})
}

// splitIdentifier yields the parts of a snake_case or camelCase identifier. It yields nothing for a simple word.
func splitIdentifier(word string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for i := 1; i < len(word); i++ {
			startsPart := isUpper(word[i]) && (isLower(word[i-1]) || i+1 < len(word) && isLower(word[i+1]))
			if !startsPart && word[i] != '_' {
				continue
			}
			if part := strings.Trim(word[start:i], "_"); part != "" && !yield(part) {
				return
			}
			start = i
		}
		if part := strings.Trim(word[start:], "_"); start > 0 && part != "" {
			yield(part)
		}
	}
}

// isVolatile reports whether word differs between two logs of one bug: a number, an address or a SelectionDAG node id.
func isVolatile(word string) bool {
	return isDigit(word[0]) || len(word) > 1 && word[0] == 't' && strings.Trim(word[1:], "0123456789") == ""
}

// loadStopWords returns the words that say nothing about similarity. IDF alone would not discount them in a small index.
var loadStopWords = sync.OnceValue(func() map[termHash]bool {
	hashes := map[termHash]bool{}
	for word := range strings.FieldsSeq(`about after all also an and any are as at be because been before but by can could did do does
		for from get had has have here how if in into is it its just like may me more my no not of on one only or other our see seems
		should so some such than that the their then there these this to too under up us use used using very was we were what when
		where which while who why will with without would you your
		bug issue report following code test case example version compiler compile error fail failed failure crash assertion
		llvm clang gcc https http com org www github godbolt`) {
		hashes[hashWord(word)] = true
	}
	return hashes
})
