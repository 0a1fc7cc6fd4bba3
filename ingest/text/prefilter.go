package text

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A prefilter rejects most text in which a regular expression cannot match. It runs the Shift-And algorithm on the first
// prefilterDepth characters of a match, and ignores assertions such as \b. Each byte of the state tracks some of the pattern's
// alternatives.
type prefilter struct {
	// masks has bit 8*n+i set for a character that an alternative of byte n accepts at offset i. The last element is for all
	// characters outside ASCII.
	masks [utf8.RuneSelf + 1]uint64
}

const (
	prefilterDepth  = 8
	firstOffsetBits = 0x0101010101010101
	lastOffsetBits  = firstOffsetBits << (prefilterDepth - 1)
)

// newPrefilter panics if expression is invalid, as regexp.MustCompile does.
func newPrefilter(expression string) *prefilter {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		panic(err)
	}
	program, _ := syntax.Compile(tree.Simplify()) // It has no error case.
	// bits holds, for each instruction, the alternatives and offsets at which it is reached.
	bits := make([]uint64, len(program.Inst))
	for i, start := range appendClosure(nil, program, uint32(program.Start)) {
		markReachable(bits, program, start, 1<<(i*prefilterDepth%64))
	}
	var filter prefilter
	for i := range program.Inst {
		if bits[i] != 0 {
			filter.addInstruction(&program.Inst[i], bits[i])
		}
	}
	return &filter
}

// markReachable sets bit for the instruction start, and the next higher bits for its successors, up to the last offset.
func markReachable(bits []uint64, program *syntax.Prog, start uint32, bit uint64) {
	if bits[start]&bit != 0 {
		return
	}
	bits[start] |= bit
	if bit&lastOffsetBits != 0 {
		return
	}
	if program.Inst[start].Op != syntax.InstMatch {
		start = program.Inst[start].Out
	}
	for _, next := range appendClosure(nil, program, start) {
		markReachable(bits, program, next, bit<<1)
	}
}

// appendClosure appends the instructions that consume a character or match, and that start reaches without input.
func appendClosure(closure []uint32, program *syntax.Prog, start uint32) []uint32 {
	for reached, i := []uint32{start}, 0; i < len(reached); i++ {
		if slices.Contains(reached[:i], reached[i]) {
			continue
		}
		switch instruction := &program.Inst[reached[i]]; instruction.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			reached = append(reached, instruction.Out, instruction.Arg)
		case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
			reached = append(reached, instruction.Out)
		default:
			closure = append(closure, reached[i])
		}
	}
	return closure
}

// addInstruction sets bits for the characters that instruction consumes. Any character may follow the end of a match.
func (f *prefilter) addInstruction(instruction *syntax.Inst, bits uint64) {
	addRange := func(first, last rune) {
		for character := min(first, utf8.RuneSelf); character <= min(last, utf8.RuneSelf); character++ {
			f.masks[character] |= bits
		}
	}
	switch runes := instruction.Rune; {
	case instruction.Op == syntax.InstMatch:
		addRange(0, unicode.MaxRune)
	case len(runes) == 1:
		addRange(runes[0], runes[0])
		if syntax.Flags(instruction.Arg)&syntax.FoldCase != 0 {
			for folded := unicode.SimpleFold(runes[0]); folded != runes[0]; folded = unicode.SimpleFold(folded) {
				addRange(folded, folded)
			}
		}
	default:
		for bounds := range slices.Chunk(runes, 2) {
			addRange(bounds[0], bounds[1])
		}
	}
}

// mayMatch is false only if s contains no match.
func (f *prefilter) mayMatch(s string) bool {
	var state uint64
	for _, character := range s {
		state = (state<<1 | firstOffsetBits) & f.masks[min(uint32(character), utf8.RuneSelf)]
		if state&lastOffsetBits != 0 {
			return true
		}
	}
	// A match that is shorter than prefilterDepth may be at the end of s.
	for range prefilterDepth {
		state = (state<<1 | firstOffsetBits) & f.masks[0]
		if state&lastOffsetBits != 0 {
			return true
		}
	}
	return false
}
