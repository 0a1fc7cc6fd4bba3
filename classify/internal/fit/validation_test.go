package main

import (
	"strconv"
	"testing"

	"github.com/backend-triage/triagebot/classify/internal/score"
)

func TestCrossValidationExcludesThePredictedFold(t *testing.T) {
	var samples []sample
	prior := score.Weights{"start": -3}
	for i := range 200 {
		id := strconv.Itoa(i)
		// The factor of the file "leaking" occurs in one fold only, so nothing can be learned about it from the others.
		for fileName, factor := range map[string]string{"general": "shared", "leaking": "fold " + strconv.Itoa(computeFold(id))} {
			prior[factor] = 0.1
			factors := []score.Factor{{Name: "start", Value: 1}, {Name: factor, Value: 1}}
			samples = append(samples, sample{
				record: record{ID: id, Targets: []string{"arm"}}, fileName: fileName, category: "bug",
				candidates:      []score.Candidate{{Target: "arm", Factors: factors}},
				labelledTargets: map[string]bool{"arm": true},
			})
		}
	}
	byFile := crossValidate(samples, prior)
	if general, leaking := byFile["general"].all, byFile["leaking"].all; general.Recall() != 1 || leaking.Recall() != 0 {
		t.Errorf("got counts %+v and %+v, expected recall 1 and 0", general, leaking)
	}
}
