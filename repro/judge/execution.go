package judge

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro"
)

// matchesStated reports whether actual is the behaviour that a report states.
// A report often quotes only part of the output, such as one number.
func matchesStated(actual repro.Execution, stated repro.StatedBehaviour) bool {
	if stated.Status != 0 {
		return actual.Status == stated.Status
	}
	if stated.Dies {
		return !actual.IsSuccess()
	}
	statedWords, actualWords := splitOutput(stated.Output), splitOutput(actual.Output)
	for i := 0; len(statedWords) > 0 && i+len(statedWords) <= len(actualWords); i++ {
		if slices.EqualFunc(statedWords, actualWords[i:i+len(statedWords)], isSameValue) {
			return true
		}
	}
	return false
}

func matchesAnyStated(actual repro.Execution, stated []repro.StatedBehaviour) bool {
	return slices.ContainsFunc(stated, func(behaviour repro.StatedBehaviour) bool { return matchesStated(actual, behaviour) })
}

func splitOutput(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return strings.ContainsRune(" \t\n=:,", r) })
}

// isSameValue matches a stated "1.5" with an actual "1.500000".
func isSameValue(stated, actual string) bool {
	x, statedErr := strconv.ParseFloat(stated, 64)
	y, actualErr := strconv.ParseFloat(actual, 64)
	return strings.EqualFold(stated, actual) || statedErr == nil && actualErr == nil && strings.Contains(actual, ".") && x == y
}

// IsWithinRounding reports whether two executions differ only by floating-point rounding.
// Below 1, where a subtraction may have cancelled the leading digits, the tolerance is absolute.
func IsWithinRounding(a, b repro.Execution) bool {
	const tolerance = 1e-5
	return a.HasSameExit(b) && slices.EqualFunc(splitOutput(a.Output), splitOutput(b.Output), func(a, b string) bool {
		x, errA := strconv.ParseFloat(a, 64)
		y, errB := strconv.ParseFloat(b, 64)
		isFractional := errA == nil && errB == nil && strings.Contains(a+b, ".")
		return a == b || isFractional && math.Abs(x-y) <= tolerance*max(math.Abs(x), math.Abs(y), 1)
	})
}

// FindFirstDifference reduces two outputs to the first line in which they differ. Both are empty if none does.
func FindFirstDifference(expected, actual string) (expectedLine, actualLine string) {
	const maxLineBytes = 200
	for expectedLine == actualLine && (expected != "" || actual != "") {
		expectedLine, expected, _ = strings.Cut(expected, "\n")
		actualLine, actual, _ = strings.Cut(actual, "\n")
	}
	if expectedLine == actualLine {
		return "", ""
	}
	truncate := func(line string) string { return strings.ToValidUTF8(line[:min(len(line), maxLineBytes)], "") }
	return truncate(expectedLine), truncate(actualLine)
}
