package asmlisting

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// FormatInstructions returns the instructions alone as source for the backend with the id targetID.
// An assembler can print that source in the syntax of a compiler, even if it is an excerpt.
func (l Listing) FormatInstructions(targetID string) string {
	translate := newTranslator(nil, true)
	source := l.formatSyntax(targetID)
	for _, instruction := range l.ListInstructions() {
		if !strings.Contains(instruction, ";") {
			source += "\t" + translate(instruction) + "\n"
		}
	}
	return source
}

var localReferencePattern = lazyregexp.New(`\.?\b[Ll](?:BB|CPI|JTI|tmp|C)?[\d_]+\b`)

func (l Listing) normalizeInstructions() []string {
	instructions := l.ListInstructions()
	for index, instruction := range instructions {
		instructions[index] = strings.ReplaceAll(localReferencePattern().ReplaceAllString(instruction, "L"), ", ", ",")
	}
	return instructions
}

// Contains reports whether l has the instructions of part in order, whatever their local labels.
// Other instructions may come between them. Both listings must be in one syntax.
func (l Listing) Contains(part Listing) bool {
	remaining, expected := l.normalizeInstructions(), part.normalizeInstructions()
	for _, instruction := range expected {
		index := slices.Index(remaining, instruction)
		if index < 0 {
			return false
		}
		remaining = remaining[index+1:]
	}
	return len(expected) > 0
}
