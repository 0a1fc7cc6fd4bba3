package main

import (
	_ "embed"
	"maps"
	"math"

	"github.com/pelletier/go-toml/v2"

	"github.com/backend-triage/triagebot/classify/internal/score"
)

//go:embed priors.toml
var priorsFile []byte

func loadPriors() (score.Weights, error) {
	var weights score.Weights
	err := toml.Unmarshal(priorsFile, &weights)
	return weights, err
}

type example struct {
	candidate  score.Candidate
	isPositive bool
}

const (
	// priorPrecision is the inverse variance of each prior.
	priorPrecision = 2.0
	// minPriorRatio is the smallest allowed ratio of a weight to its prior. A factor that is redundant in the training data may
	// be the only evidence in another tracker's reports.
	minPriorRatio  = 0.4
	iterationCount = 500
	learningRate   = 0.3
)

// fitWeights minimises the logistic loss plus the squared distance from the priors, by
// AdaGrad. A weight keeps the sign of its prior, so that the reported evidence is interpretable.
func fitWeights(examples []example, prior score.Weights) score.Weights {
	weights, squaredGradientSums := maps.Clone(prior), score.Weights{}
	for range iterationCount {
		gradient := score.Weights{}
		for _, e := range examples {
			residual := 1 / (1 + math.Exp(-weights.Score(e.candidate)))
			if e.isPositive {
				residual--
			}
			for _, factor := range e.candidate.Factors {
				gradient[factor.Key(prior)] += residual * factor.Value
			}
		}
		for name, priorWeight := range prior {
			derivative := gradient[name] + priorPrecision*(weights[name]-priorWeight)
			squaredGradientSums[name] += derivative * derivative
			weights[name] -= learningRate * derivative / math.Sqrt(squaredGradientSums[name]+1e-9)
			if priorWeight == 0 || weights[name]/priorWeight < minPriorRatio {
				weights[name] = minPriorRatio * priorWeight
			}
		}
	}
	return weights
}
