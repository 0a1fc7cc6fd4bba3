package score

import (
	_ "embed"
	"fmt"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/backend-triage/triagebot/classify/internal/hint"
)

// Scores are log odds.
const (
	// minSelectionScore is a probability of 38%. F1 peaks near it, and a target in the title just reaches it without other
	// evidence.
	minSelectionScore = -0.5
	// minConfidentScore is a probability of 75%. A target with a lower score is marked as a guess.
	minConfidentScore = 1.1
)

// Weights maps the name of a factor to its weight.
type Weights map[string]float64

// ThreadCategory is a type of thread that has its own weights. A title tag is stronger evidence on a patch, whose author knows
// the fault's location. Assembly is weaker evidence in a missed optimization, where most reports include it.
type ThreadCategory string

// DetectCategory returns "patch", "missed-optimization" or "bug".
func DetectCategory(scanResult *hint.ScanResult) ThreadCategory {
	switch {
	case scanResult.IsPatch():
		return "patch"
	case scanResult.DetectSymptom() == hint.MissedOptimization:
		return "missed-optimization"
	}
	return "bug"
}

// ListCategories returns every category.
func ListCategories() []ThreadCategory {
	return []ThreadCategory{"bug", "missed-optimization", "patch"}
}

//go:embed weights.toml
var weightsFile []byte

// GetBuiltinWeights returns the fitted weights. The caller must not change them.
func GetBuiltinWeights(category ThreadCategory) Weights { return loadBuiltinWeights()[category] }

var loadBuiltinWeights = sync.OnceValue(func() map[ThreadCategory]Weights {
	var table map[ThreadCategory]Weights
	if err := toml.Unmarshal(weightsFile, &table); err != nil {
		panic(fmt.Sprintf("decoding the embedded weights.toml: %v", err))
	}
	return table
})

// Score returns the log odds that the thread is about the candidate.
func (w Weights) Score(candidate Candidate) float64 {
	score := 0.0
	for _, factor := range candidate.Factors {
		score += factor.Value * w[factor.Key(w)]
	}
	return score
}

// Choice is a target that a thread is about.
type Choice struct {
	Target  string
	IsGuess bool
}

// ChooseTargets returns the backends whose code a diff changes. If there are none, it returns the best candidate if its score
// reaches minSelectionScore, and any other confident candidate that the title, a tracker field or a source path names.
func (w Weights) ChooseTargets(candidates []Candidate) []Choice {
	var chosen []Choice
	bestScore := minSelectionScore
	for _, candidate := range candidates {
		if candidate.IsChanged() {
			chosen = append(chosen, Choice{Target: candidate.Target})
		}
		bestScore = max(bestScore, w.Score(candidate))
	}
	if chosen != nil {
		return chosen
	}
	for _, candidate := range candidates {
		score := w.Score(candidate)
		isNamed := candidate.hasSource(hint.TitleTag, hint.TitleName, hint.TargetField, hint.SourcePath)
		if score == bestScore || score >= minConfidentScore && isNamed {
			chosen = append(chosen, Choice{candidate.Target, score < minConfidentScore})
		}
	}
	return chosen
}

// IsChanged reports whether a diff or its ChangeLog changes the candidate's backend. Such a candidate is always selected.
func (c Candidate) IsChanged() bool { return c.hasSource(hint.DiffPath, hint.ChangeLog) }
