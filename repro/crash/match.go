package crash

import (
	"slices"
	"strings"
	"unicode"

	"github.com/backend-triage/triagebot/ingest/text"
)

// Matches reports whether the observed crash can be the reported one. On the reporter's input and flags it presumes a
// match, unless a field that both logs have differs.
func Matches(reported, seen Crash) bool {
	if reported.hasMessage() && seen.hasMessage() {
		return isSameMessage(reported, seen)
	}
	// Every build prints a fatal error, so its absence is a mismatch. Release builds omit assertions.
	if reported.hasMessage() && reported.Cause == Fatal {
		return false
	}
	return isSameLocation(reported, seen)
}

func (c Crash) hasMessage() bool { return c.Message != "" && !isBareSignal(c.Message) }

// rewordedMessages lists the wordings that one check has had in different releases.
var rewordedMessages = [][]string{
	{"Invalid size request on a scalable vector", "for scalable vector. Scalable flag may be dropped", "convert a scalable size to a fixed",
		"Request for a fixed size on a scalable", "Request for a fixed element count on a scalable"},
	{"ran out of registers", "requires more registers than available", "no registers from class available"},
	{"Unsupported library call operation", "unsupported library call operation", "no libcall available"},
	{"Cannot scavenge register", "Incomplete scavenging", "Error while trying to spill"},
}

// IsInSamePass reports whether both crashes are known to be in one pass.
func IsInSamePass(a, b Crash) bool {
	return a.IsInInstructionSelection() && b.IsInInstructionSelection() || a.Pass != "" && b.Pass != "" && isSamePass(a.Pass, b.Pass)
}

func isSameMessage(a, b Crash) bool {
	aPrefix, aNode := splitOperation(a.Message)
	bPrefix, bNode := splitOperation(b.Message)
	if aPrefix != "" || bPrefix != "" {
		return aPrefix == bPrefix && (aNode == "" || bNode == "" || strings.EqualFold(aNode, bNode))
	}
	aText, bText := normalizeMessage(a.Message), normalizeMessage(b.Message)
	for _, wordings := range rewordedMessages {
		if text.ContainsAny(a.Message, wordings...) && text.ContainsAny(b.Message, wordings...) {
			return true
		}
	}
	if strings.HasPrefix(aText, "in ") || strings.HasPrefix(bText, "in ") {
		// GCC names only the function.
		return aText == bText
	}
	return aText == bText || AreSimilar(stripLocation(a.Message), stripLocation(b.Message))
}

func stripLocation(message string) string {
	message, _, _ = strings.Cut(message, ", at ")
	return message
}

// AreSimilar reports whether a and b share at least 60% of the words of the shorter one, which tolerates rewording between
// releases and abbreviation by the reporter.
func AreSimilar(a, b string) bool {
	shared, shorter := CountSharedWords(a, b)
	return shorter > 0 && shared*10 >= shorter*6
}

// CountSharedWords counts the distinct words that two messages share, and those of the shorter.
func CountSharedWords(a, b string) (shared, shorter int) {
	aWords, bWords := listDistinctWords(a), listDistinctWords(b)
	for _, word := range aWords {
		if _, found := slices.BinarySearch(bWords, word); found {
			shared++
		}
	}
	return shared, min(len(aWords), len(bWords))
}

func listDistinctWords(content string) []string {
	all := strings.FieldsFunc(strings.ToLower(content), func(r rune) bool { return !unicode.IsLetter(r) && r != '_' })
	all = slices.DeleteFunc(all, func(word string) bool { return len(word) < 3 || word == "the" || word == "for" })
	slices.Sort(all)
	return slices.Compact(all)
}

func isSameLocation(reported, seen Crash) bool {
	const innermost = 4
	if sharesFrame(reported.Frames, seen.Frames, 2) || reported.Function != "" && hasMethod(seen.Frames, reported.Function) {
		return true
	}
	if reported.Pass != "" && seen.Pass != "" {
		return isSamePass(reported.Pass, seen.Pass)
	}
	if reported.Phase != UnknownPhase && seen.Phase != UnknownPhase && reported.Phase != seen.Phase {
		// Template instantiation and IR generation interleave, so only a stack dump's context distinguishes the two
		// front-end phases.
		return reported.Context == "" && reported.IsInFrontEnd() && seen.IsInFrontEnd()
	}
	if reported.Context != "" && reported.Context == seen.Context {
		return true
	}
	// A stack dump with frames but no context is from a crash before the input was opened.
	if reported.Context != "" && seen.Context == "" && seen.Phase == UnknownPhase && len(seen.Frames) > 0 {
		return sharesFrame(reported.Frames, seen.Frames, innermost)
	}
	if len(reported.Frames) >= innermost && (len(seen.Frames) >= innermost || len(seen.Frames) > 0 && seen.Phase == UnknownPhase) {
		return sharesFrame(reported.Frames, seen.Frames, innermost)
	}
	return true
}

// sharesFrame reports whether either stack contains one of the other's innermost frames. A release build inlines or
// hides most functions, and continues past a failed assertion.
func sharesFrame(a, b []string, innermost int) bool {
	within := func(inner, stack []string) bool {
		return slices.ContainsFunc(inner[:min(len(inner), innermost)], func(frame string) bool {
			return !isPassManagerFrame(frame) && slices.Contains(stack, frame)
		})
	}
	return within(a, b) || within(b, a)
}

// isPassManagerFrame reports whether frame belongs to the pass manager, which is on the stack of every pass.
func isPassManagerFrame(frame string) bool {
	return text.ContainsAny(frame, "PassManager", "PassModel", "PassAdaptor") || strings.HasPrefix(frame, "MachineFunctionPass::")
}

func hasMethod(frames []string, name string) bool {
	return slices.ContainsFunc(frames, func(frame string) bool { return frame == name || strings.HasSuffix(frame, "::"+name) })
}

// isSamePass compares pass names. It equates "slp-vectorizer" with "SLPVectorizerPass", and "RISCV" with "RISC-V".
func isSamePass(a, b string) bool {
	if strings.Contains(a, "Instruction Selection") && strings.Contains(b, "Instruction Selection") {
		return true
	}
	normalize := func(name string) string {
		return strings.TrimSuffix(strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) {
				return unicode.ToLower(r)
			}
			return -1
		}, name), "pass")
	}
	a, b = normalize(a), normalize(b)
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}
