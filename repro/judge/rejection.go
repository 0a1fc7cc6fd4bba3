package judge

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/crash"
)

// FindErrorOnSameLine returns the second compiler's first error, and whether it is on the line of first.
// An error about the first compiler's extensions does not count.
func FindErrorOnSameLine(first Diagnostic, second CompileResult) (Diagnostic, bool) {
	if second.Status != Diagnosed || first.Location == "" {
		return Diagnostic{}, false
	}
	other := second.Errors[0]
	lacksFeature := text.ContainsAny(other.Message, "not supported", "unimplemented", "only available with", "extension",
		"unrecognized", "unknown", "no such instruction", "bad instruction", "does not support", "requires") ||
		strings.Contains(other.Message, "expected ") && !text.ContainsAny(other.Message, "range", "immediate") ||
		strings.Contains(other.Message, "__builtin") && !strings.HasPrefix(other.Message, "argument ")
	return other, other.Location == first.Location && !lacksFeature
}

// HasSameReason reports whether two compilers' errors have similar wording. A warning does not
// count even under -Werror: it is a heuristic, and two compilers can share a false positive.
func HasSameReason(a, b Diagnostic) bool {
	if parseWarningName(a) != nil || parseWarningName(b) != nil {
		return false
	}
	shared, _ := crash.CountSharedWords(stripNames(a.Message), stripNames(b.Message))
	return shared > 0
}

var ignoredWordPattern = lazyregexp.New(`'[^']*'|\b(?:not|cannot|type|with|from)\b`)

func stripNames(message string) string { return ignoredWordPattern().ReplaceAllString(message, "") }

// FindSimilarWarning returns a second compiler's warning about what the first rejects by default, such as
// an implicit declaration. The first compiler's warning flag may have more words.
func FindSimilarWarning(first Diagnostic, second CompileResult) (Diagnostic, bool) {
	refused := parseWarningName(first)
	if refused == nil || strings.HasPrefix(refused[0], "error") {
		return Diagnostic{}, false
	}
	for _, warning := range parseDiagnostics(second.Log, "warning: ") {
		name := parseWarningName(warning)
		if name != nil && warning.Location == first.Location && !slices.ContainsFunc(name, func(word string) bool {
			return !slices.Contains(refused, word)
		}) {
			return warning, true
		}
	}
	return Diagnostic{}, false
}

// parseWarningName returns the words of the flag that ends a diagnostic, as in "[-Wint-conversion]".
func parseWarningName(d Diagnostic) []string {
	_, flag, found := strings.Cut(d.Message, " [-W")
	if !found {
		return nil
	}
	return strings.Split(strings.TrimSuffix(flag, "]"), "-")
}
