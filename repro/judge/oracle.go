package judge

import (
	"slices"

	"github.com/backend-triage/triagebot/repro"
)

// Observation is what one build of a program did, with what the report says of that build.
type Observation struct {
	Execution     repro.Execution
	Mark          repro.Mark
	Stated        repro.StatedBehaviour
	IsUnoptimized bool
	// IsIndependent is true for a build by the compiler that the report is not about.
	IsIndependent bool
}

// Oracle is what a program should do.
type Oracle struct {
	Expected repro.Execution
	// Known is false when no build can be trusted. Then only the reported behaviour is a failure.
	Known bool
	// AgreeingBuildCount is the number of builds whose execution is Expected.
	AgreeingBuildCount int
	// ContradictsReport is true when the report shows what its builds print, and Expected is none of those outputs.
	ContradictsReport bool
	// HasStatement is true when the report states a correct or an incorrect behaviour.
	HasStatement bool
	// HasCorrectStatement is true when it states a correct one.
	HasCorrectStatement bool
	// Source says where Expected comes from.
	Source repro.Code
	// Incorrect lists the behaviours that the report calls wrong.
	Incorrect []repro.StatedBehaviour
}

// SelectOracle chooses the correct behaviour among observations. The report only selects one of them:
// outputs are compared with each other, never with a transcription.
// The unoptimized build has a low priority, because it can be the miscompiled one.
func (c Claim) SelectOracle(observations []Observation) Oracle {
	correct, incorrect := c.classifyStatements(observations)
	oracle := Oracle{Incorrect: incorrect, HasStatement: len(correct)+len(incorrect) > 0, HasCorrectStatement: len(correct) > 0}
	isCorrect := func(o Observation) bool { return matchesAnyStated(o.Execution, correct) }
	isReported := func(o Observation) bool { return matchesAnyStated(o.Execution, incorrect) }
	isSharedBySuspect := func(o Observation) bool {
		return slices.ContainsFunc(observations, func(other Observation) bool {
			return !other.IsIndependent && other.Execution == o.Execution
		})
	}
	rules := []struct {
		source    repro.Code
		isTrusted func(Observation) bool
	}{
		{repro.ReferenceReport, func(o Observation) bool { return isCorrect(o) && !isReported(o) }},
		{repro.ReferenceReport, func(o Observation) bool { return isCorrect(o) && o.Mark != repro.Bad }},
		{repro.ReferenceBothCompilers, func(o Observation) bool { return o.IsIndependent && isSharedBySuspect(o) && !isReported(o) }},
		{repro.ReferenceGoodBuild, func(o Observation) bool { return o.Mark == repro.Good && !isReported(o) }},
		{repro.ReferenceUnoptimized, func(o Observation) bool {
			return o.IsUnoptimized && !o.IsIndependent && o.Mark != repro.Bad && !isReported(o)
		}},
		{repro.ReferenceOtherBuilds, func(o Observation) bool { return !isReported(o) && (len(incorrect) > 0 || o.Mark != repro.Bad) }},
	}
	for _, rule := range rules {
		trusted := slices.DeleteFunc(slices.Clone(observations), func(o Observation) bool {
			return o.Execution.IsKilled() || !rule.isTrusted(o)
		})
		if len(trusted) > 0 {
			oracle.Expected, oracle.Known, oracle.Source = findMostCommon(trusted), true, rule.source
			oracle.AgreeingBuildCount = countEqual(observations, oracle.Expected)
			oracle.ContradictsReport = contradictsReport(observations, correct, oracle.Expected)
			break
		}
	}
	return oracle
}

// classifyStatements sorts the behaviours that the report states into correct and incorrect ones.
func (c Claim) classifyStatements(observations []Observation) (correct, incorrect []repro.StatedBehaviour) {
	if c.Expected != "" {
		correct = append(correct, repro.StatedBehaviour{Output: c.Expected})
	}
	if c.Actual != "" {
		incorrect = append(incorrect, repro.StatedBehaviour{Output: c.Actual})
	}
	for _, o := range observations {
		if o.Stated != (repro.StatedBehaviour{}) && o.Mark == repro.Good {
			correct = append(correct, o.Stated)
		}
	}
	for _, o := range observations {
		isCorrect := matchesAnyStated(repro.Execution{Output: o.Stated.Output}, correct)
		if o.Stated != (repro.StatedBehaviour{}) && !isCorrect && (o.Mark == repro.Bad || len(correct) > 0) {
			incorrect = append(incorrect, o.Stated)
		}
	}
	if c.Dies {
		incorrect = append(incorrect, repro.StatedBehaviour{Dies: true})
	}
	return correct, incorrect
}

func contradictsReport(observations []Observation, correct []repro.StatedBehaviour, expected repro.Execution) bool {
	stated := slices.Clone(correct)
	for _, o := range observations {
		if o.Stated.Output != "" && !slices.Contains(stated, o.Stated) {
			stated = append(stated, o.Stated)
		}
	}
	return len(stated) > 1 && !matchesAnyStated(expected, stated)
}

// findMostCommon returns the most frequent execution. The newest release wins a tie.
func findMostCommon(observations []Observation) repro.Execution {
	best := observations[len(observations)-1].Execution
	for _, o := range observations {
		if countEqual(observations, o.Execution) > countEqual(observations, best) {
			best = o.Execution
		}
	}
	return best
}

func countEqual(observations []Observation, execution repro.Execution) int {
	count := 0
	for _, o := range observations {
		if o.Execution == execution {
			count++
		}
	}
	return count
}

// IsReported reports whether actual is a behaviour that the report calls wrong.
func (o Oracle) IsReported(actual repro.Execution) bool { return matchesAnyStated(actual, o.Incorrect) }

// Evaluate returns the result of one execution. A wrong output need not equal the reported one, which is often garbage.
func (o Oracle) Evaluate(actual repro.Execution) repro.Result {
	isReported := o.IsReported(actual)
	switch {
	case o.Known && actual == o.Expected, !o.Known && !isReported && !actual.IsKilled():
		return repro.Pass
	case isReported, o.Known && (len(o.Incorrect) == 0 || !actual.IsKilled()):
		return repro.Fail
	case !o.Known:
		// No build finishes, so the program needs something that the report does not give.
		return repro.Unusable
	}
	return repro.OtherFailure
}
