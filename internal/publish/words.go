package publish

import (
	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
)

func newVerdictSpan(verdict repro.Verdict) span {
	switch verdict {
	case "":
		return newText("Not run").withStyle(faint)
	case repro.Reproduced:
		return newText("Reproduced").withStyle(bad)
	case repro.Fixed:
		return newText("Fixed").withStyle(good)
	case repro.Confirmed:
		return newText("Confirmed").withStyle(bad)
	case repro.Inconclusive:
		return newText("Inconclusive").withStyle(faint)
	case repro.NotReproduced:
		return newText("Not reproduced").withStyle(warning)
	case repro.DifferentFailure:
		return newText("Different failure").withStyle(warning)
	case repro.Invalid:
		return newText("Invalid input").withStyle(warning)
	case repro.NeedsInfo:
		return newText("Needs information").withStyle(warning)
	case repro.NoRunner:
		return newText("Cannot be run here").withStyle(faint)
	}
	return newQuote(string(verdict))
}

func newResultSpan(run repro.Run) span {
	var words span
	switch run.Result {
	case repro.Fail:
		words = newText("fails").withStyle(bad)
	case repro.OtherFailure:
		words = newText("fails differently").withStyle(warning)
	case repro.Pass:
		words = newText("passes").withStyle(good)
	case repro.Unusable:
		words = newText("not tested").withStyle(faint)
	default:
		words = newQuote(string(run.Result))
	}
	if run.Flaky {
		words.text += " (flaky)"
	}
	return words
}

func describeKind(kind classify.Kind) string {
	switch kind {
	case classify.WrongCode:
		return "wrong code"
	case classify.RejectsValid:
		return "valid code rejected"
	case classify.AcceptsInvalid:
		return "invalid code accepted"
	case classify.MissedOptimization:
		return "missed optimization"
	default:
		return string(kind)
	}
}
