package main

import (
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/classify/internal/score"
)

const foldCount = 5

// computeFold depends only on id, so a patch and its message are in the same fold.
func computeFold(id string) int { return int(crc32.ChecksumIEEE([]byte(id)) % foldCount) }

// accuracy compares the predictions for one file with its labels.
type accuracy struct {
	all classify.Counts
	// confident omits guesses, for which no label is added.
	confident classify.Counts
}

// crossValidate predicts each sample with weights fitted to the other folds, and returns the accuracy by file name.
func crossValidate(samples []sample, prior score.Weights) map[string]*accuracy {
	byFile := map[string]*accuracy{}
	for fold := range foldCount {
		isInFold := func(s sample) bool { return computeFold(s.ID) == fold }
		weights := fitCategories(slices.DeleteFunc(slices.Clone(samples), isInFold), prior)
		for _, s := range samples {
			if byFile[s.fileName] == nil {
				byFile[s.fileName] = &accuracy{}
			}
			if isInFold(s) {
				byFile[s.fileName].add(s, weights[s.category].ChooseTargets(s.candidates))
			}
		}
	}
	return byFile
}

func (a *accuracy) add(s sample, choices []score.Choice) {
	var predicted []string
	for _, choice := range choices {
		if s.isScored(choice.Target) {
			predicted = append(predicted, choice.Target)
		}
	}
	labelled := slices.DeleteFunc(slices.Clone(s.Targets), func(id string) bool { return !s.isScored(id) })
	a.all.Add(predicted, labelled)
	if slices.ContainsFunc(choices, func(choice score.Choice) bool { return choice.IsGuess }) {
		predicted = nil
	}
	a.confident.Add(predicted, labelled)
}

func (a *accuracy) print(w io.Writer, fileName string) {
	fmt.Fprintf(w, "%s: F1 %.3f, precision %.3f, recall %.3f; without guesses, precision %.3f, recall %.3f\n",
		fileName, a.all.F1(), a.all.Precision(), a.all.Recall(), a.confident.Precision(), a.confident.Recall())
}
