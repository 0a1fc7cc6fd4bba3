package main

import (
	"maps"
	"slices"
	"testing"

	"github.com/backend-triage/triagebot/classify/internal/score"
)

func TestFitFollowsTheDataWithinItsBounds(t *testing.T) {
	var examples []example
	for range 200 {
		for name, isPositive := range map[string]bool{"good": true, "misleading": false} {
			examples = append(examples, example{score.Candidate{Factors: []score.Factor{{Name: name, Value: 1}}}, isPositive})
		}
	}
	got := fitWeights(examples, score.Weights{"good": 1, "misleading": 1, "unseen": -2})
	if got["good"] < 3 || got["misleading"] != minPriorRatio || got["unseen"] != -2 {
		t.Errorf("weights %v", got)
	}
}

func TestWeightsAreFittedForEveryPrior(t *testing.T) {
	prior, err := loadPriors()
	if err != nil {
		t.Fatal(err)
	}
	for _, category := range score.ListCategories() {
		got, expected := slices.Sorted(maps.Keys(score.GetBuiltinWeights(category))), slices.Sorted(maps.Keys(prior))
		if !slices.Equal(got, expected) {
			t.Errorf("weights for %q, priors for %q", got, expected)
		}
	}
}
