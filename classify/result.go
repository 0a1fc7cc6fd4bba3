package classify

import (
	"slices"

	"github.com/backend-triage/triagebot/classify/internal/hint"
)

// Kind is the type of problem that a case describes.
type Kind string

// The kinds of case.
const (
	Crash              Kind = "crash"
	WrongCode          Kind = "wrong-code"
	Hang               Kind = "hang"
	RejectsValid       Kind = "rejects-valid"
	AcceptsInvalid     Kind = "accepts-invalid"
	MissedOptimization Kind = "missed-optimization"
	Patch              Kind = "patch"
	Other              Kind = "other"
)

// Result is the classification of a thread, with its evidence.
type Result struct {
	// Targets holds the sorted ids of the backends that the bug or patch is about.
	Targets []string `json:"targets"`
	// Guess is true if Targets is based on weak evidence.
	Guess bool `json:"guess,omitempty"`
	Kind  Kind `json:"kind"`
	// Features names extensions and components, such as SVE or GlobalISel.
	Features []string `json:"features,omitempty"`
	// Hints is sorted by descending weight, and includes evidence for targets that were not selected.
	Hints []Evidence `json:"evidence,omitempty"`
}

// Evidence is one piece of a thread's text that counts for or against a target.
type Evidence struct {
	Target string `json:"target"`
	// Source is the type of evidence, such as "diff path". It never contains the thread's text.
	Source string `json:"source"`
	// Text is the thread's own text.
	Text   string  `json:"text"`
	Weight float64 `json:"weight"`
}

// HasAbstained reports whether Targets is empty because evidence is lacking, rather than because strong evidence places
// the fault in shared code.
func (r Result) HasAbstained() bool {
	const strongCounterWeight = -2
	return len(r.Targets) == 0 && !slices.ContainsFunc(r.Hints, func(e Evidence) bool { return e.Weight <= strongCounterWeight })
}

// minNameWeight excludes the name of a common host, and a name in passing.
const minNameWeight = 1

// ListNamedTargets returns the backends on which to run the report: Targets, then a few others that its title or text names.
func (r Result) ListNamedTargets() []string {
	const maxCount = 3
	named := slices.Clone(r.Targets)
	for _, e := range r.Hints {
		isName := hint.Source(e.Source) == hint.TitleName || len(r.Targets) == 0 && hint.Source(e.Source) == hint.Name
		if isName && e.Weight >= minNameWeight && len(named) < maxCount && !slices.Contains(named, e.Target) {
			named = append(named, e.Target)
		}
	}
	return named
}

// NamesNoTarget reports whether neither Targets nor the title has a backend.
func (r Result) NamesNoTarget() bool {
	return len(r.Targets) == 0 && !slices.ContainsFunc(r.Hints, func(e Evidence) bool {
		return hint.Source(e.Source) == hint.TitleName && e.Weight >= minNameWeight
	})
}
