package triage

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro/extract"
)

// inferTargetFromAssembly returns result with a guessed target, if a report of wrong code has none and its strong
// hints point to one backend, one of them an instruction that text quotes. Such a report must run on that backend.
func inferTargetFromAssembly(result classify.Result, text string) classify.Result {
	if len(result.Targets) > 0 || len(result.Hints) == 0 {
		return result
	}
	targetID := result.Hints[0].Target
	isConflicting := func(hint classify.Evidence) bool {
		return hint.Target != targetID && 2*hint.Weight > result.Hints[0].Weight || hint.Weight < 0
	}
	if slices.ContainsFunc(result.Hints, isConflicting) {
		return result
	}
	for _, listing := range extract.FindAssembly(text) {
		for _, instruction := range listing.ListInstructions() {
			mnemonic, _, _ := strings.Cut(instruction, " ")
			if slices.ContainsFunc(result.Hints, func(hint classify.Evidence) bool {
				return hint.Text == mnemonic && hint.Target == targetID
			}) {
				result.Targets, result.Guess = []string{targetID}, true
				return result
			}
		}
	}
	return result
}
