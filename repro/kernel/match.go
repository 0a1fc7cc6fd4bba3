package kernel

import (
	"maps"
	"slices"
)

// Contains reports whether l has the instructions of quote in order, with the same flow of values between them
// but in any registers. In AMDGPU code, where an inserted wait may be the fix, they must be adjacent unless the
// quote marks a gap. In PTX, anything but a fence or a barrier may come between them.
func (l Listing) Contains(quote Quote) bool {
	const maxComparisonCount = 1 << 20
	m := matcher{remainingCount: maxComparisonCount}
	return m.matchFrom(l.instructions, quote.instructions, renaming{}, true)
}

type matcher struct{ remainingCount int }

// A renaming maps each register of a quote to the register that holds its value in a listing.
type renaming map[string]string

func (m *matcher) matchFrom(emitted, quoted []instruction, names renaming, isFirst bool) bool {
	if len(quoted) == 0 {
		return !isFirst
	}
	for index, candidate := range emitted {
		if m.remainingCount--; m.remainingCount < 0 {
			return false
		}
		if extended := names.extend(quoted[0], candidate); extended != nil && m.matchFrom(emitted[index+1:], quoted[1:], extended, false) {
			return true
		}
		if !isFirst && !quoted[0].followsGap && (!candidate.isPTX() || orderingPattern().MatchString(candidate.opcode)) {
			return false
		}
	}
	return false
}

// extend returns the renaming after quoted is matched with emitted, or nil if they differ.
func (r renaming) extend(quoted, emitted instruction) renaming {
	register := registerPattern()
	isSimilar := func(a, b string) bool {
		return a == b || a[0] == b[0] && register.MatchString(a) && register.MatchString(b)
	}
	if quoted.opcode != emitted.opcode || !slices.EqualFunc(quoted.tokens, emitted.tokens, isSimilar) {
		return nil
	}
	extended := maps.Clone(r)
	for index, name := range quoted.tokens {
		isResult := index >= quoted.firstResult && index < quoted.endResult
		if isResult || !register.MatchString(name) || extended[name] == emitted.tokens[index] {
			continue
		}
		if extended[name] != "" || slices.Contains(slices.Collect(maps.Values(extended)), emitted.tokens[index]) {
			return nil
		}
		extended[name] = emitted.tokens[index]
	}
	for index := quoted.firstResult; index < quoted.endResult; index++ {
		maps.DeleteFunc(extended, func(_, holder string) bool { return holder == emitted.tokens[index] })
		extended[quoted.tokens[index]] = emitted.tokens[index]
	}
	return extended
}
