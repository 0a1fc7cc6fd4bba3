package classify

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/backend-triage/triagebot/classify/internal/hint"
	"github.com/backend-triage/triagebot/classify/internal/score"
	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest"
)

const (
	maxEvidence = 12
	maxFeatures = 6
)

// Classifier classifies threads. It is safe for concurrent use.
type Classifier struct {
	catalogue  *target.Catalogue
	getScanner func() *hint.Scanner
}

// New returns a classifier that chooses among the catalogue's targets.
// It indexes them on first use.
func New(catalogue *target.Catalogue) *Classifier {
	return &Classifier{catalogue, sync.OnceValue(func() *hint.Scanner { return hint.NewScanner(catalogue) })}
}

// Classify returns the targets, kind and features of thread. Targets is empty, never nil, when the evidence identifies
// no backend.
func (c *Classifier) Classify(thread ingest.Thread) Result {
	scanResult := c.getScanner().ScanThread(thread)
	result := Result{Targets: []string{}, Kind: detectKind(scanResult)}
	candidates := score.BuildCandidates(scanResult, c.catalogue)
	weights := score.GetBuiltinWeights(score.DetectCategory(scanResult))
	for _, choice := range weights.ChooseTargets(candidates) {
		result.Targets = append(result.Targets, choice.Target)
		result.Guess = result.Guess || choice.IsGuess
	}
	slices.Sort(result.Targets)
	result.Hints = collectEvidence(candidates, weights, result.Targets)
	for _, feature := range scanResult.Features {
		isRelevant := feature.Target == "" || slices.Contains(result.Targets, feature.Target)
		if isRelevant && len(result.Features) < maxFeatures && !slices.Contains(result.Features, feature.Name) {
			result.Features = append(result.Features, strings.Clone(feature.Name))
		}
	}
	return result
}

// collectEvidence returns the terms of the candidates' scores, strongest first. If chosenTargets is empty, it appends the
// negative terms of the highest-scoring candidate.
func collectEvidence(candidates []score.Candidate, weights score.Weights, chosenTargets []string) []Evidence {
	var supporting, counterEvidence []Evidence
	bestScore := math.Inf(-1)
	for _, candidate := range candidates {
		var negativeEvidence []Evidence
		for _, factor := range candidate.Factors {
			weight := roundWeight(factor.Value * weights[factor.Key(weights)])
			// Cloning the substring lets the message be garbage collected.
			evidence := Evidence{Target: candidate.Target, Source: factor.Name, Text: strings.Clone(factor.Text), Weight: weight}
			if factor.IsHint {
				supporting = append(supporting, evidence)
			} else if weight < 0 && factor.Text != "" {
				negativeEvidence = addCounterEvidence(negativeEvidence, evidence)
			}
		}
		if candidateScore := weights.Score(candidate); candidateScore > bestScore {
			bestScore, counterEvidence = candidateScore, negativeEvidence
		}
	}
	compareByWeight := func(a, b Evidence) int { return cmp.Compare(b.Weight, a.Weight) }
	slices.SortStableFunc(supporting, compareByWeight)
	supporting = supporting[:min(len(supporting), maxEvidence)]
	if len(chosenTargets) > 0 {
		return supporting
	}
	slices.SortStableFunc(counterEvidence, compareByWeight)
	return append(supporting, counterEvidence...)
}

// addCounterEvidence appends item, or adds its weight to an existing entry with the same text. One word can count in the
// title, a tag and the body.
func addCounterEvidence(counterEvidence []Evidence, item Evidence) []Evidence {
	i := slices.IndexFunc(counterEvidence, func(e Evidence) bool { return e.Text == item.Text })
	if i < 0 {
		return append(counterEvidence, item)
	}
	counterEvidence[i].Weight = roundWeight(counterEvidence[i].Weight + item.Weight)
	return counterEvidence
}

func roundWeight(weight float64) float64 { return math.Round(100*weight) / 100 }

func detectKind(scanResult *hint.ScanResult) Kind {
	if scanResult.IsPatch() {
		return Patch
	}
	switch scanResult.DetectSymptom() {
	case hint.Crash:
		return Crash
	case hint.Hang:
		return Hang
	case hint.WrongCode:
		return WrongCode
	case hint.RejectsValid:
		return RejectsValid
	case hint.MissedOptimization:
		return MissedOptimization
	default:
		return Other
	}
}
