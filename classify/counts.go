package classify

import "slices"

// Counts compares predicted targets with labels. It counts pairs of a thread and a target.
type Counts struct {
	TruePositives  int `json:"right"`
	FalsePositives int `json:"extra"`
	FalseNegatives int `json:"missed"`
}

// Add counts the predicted and labelled targets of one thread.
func (t *Counts) Add(predicted, labelled []string) {
	truePositives := 0
	for _, id := range predicted {
		if slices.Contains(labelled, id) {
			truePositives++
		}
	}
	t.TruePositives += truePositives
	t.FalsePositives += len(predicted) - truePositives
	t.FalseNegatives += len(labelled) - truePositives
}

// Precision returns the fraction of predicted targets that are labelled, or 0 if none was predicted.
func (t *Counts) Precision() float64 {
	return computeRatio(t.TruePositives, t.TruePositives+t.FalsePositives)
}

// Recall returns the fraction of labelled targets that were predicted, or 0 if there are no labels.
func (t *Counts) Recall() float64 {
	return computeRatio(t.TruePositives, t.TruePositives+t.FalseNegatives)
}

// F1 returns the harmonic mean of precision and recall.
func (t *Counts) F1() float64 {
	return computeRatio(2*t.TruePositives, 2*t.TruePositives+t.FalsePositives+t.FalseNegatives)
}

func computeRatio(numerator, denominator int) float64 {
	return float64(numerator) / float64(max(denominator, 1))
}
