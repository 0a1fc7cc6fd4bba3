package judge

import (
	"slices"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/plan"
)

// RefineKind refines the kind that a report's words suggest, using its logs and commands.
// "Crash" and "hang" are said of programs as well as of compilers.
func RefineKind(suggested classify.Kind, reproducer repro.Reproducer) classify.Kind {
	symptom := reproducer.Symptom
	statedOutputCount := 0
	for _, group := range reproducer.Flags {
		if group.Behaviour.Output != "" {
			statedOutputCount++
		}
	}
	hasMain := slices.ContainsFunc(reproducer.Sources, func(s repro.Source) bool { return plan.HasMain(s.File) })
	hasRunProgram := hasMain && symptom.AtRunTime && symptom.Dies ||
		slices.ContainsFunc(reproducer.Scripts, func(s repro.Script) bool { return s.Executes && s.Behaviour != (repro.StatedBehaviour{}) })
	switch {
	case suggested == classify.Patch:
	case len(symptom.Crashes) > 0:
		if suggested == classify.Other || suggested == classify.MissedOptimization ||
			suggested == classify.RejectsValid && len(symptom.Errors) == 0 {
			return classify.Crash
		}
	case suggested == classify.MissedOptimization:
		// The name of a transformation, such as "vectorized", suggests this kind too.
		if len(reproducer.Sources) > 0 && !symptom.AsksForBetterCode && len(symptom.Scans) == 0 {
			return classify.Other
		}
	case hasRunProgram:
		return classify.WrongCode
	case suggested != classify.Other:
	case statedOutputCount > 1 || symptom.Expected != "" && hasMain && len(symptom.Errors) == 0:
		return classify.WrongCode
	case len(symptom.Errors) > 0 && symptom.ClaimsValid:
		return classify.RejectsValid
	case symptom.CompilerCrashes:
		return classify.Crash
	case symptom.ExpectsError:
		return classify.AcceptsInvalid
	case symptom.Hang:
		return classify.Hang
	}
	return suggested
}
