package classify

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify/internal/hint"
	"github.com/backend-triage/triagebot/classify/target"
)

// Observation is the result of running a report's reproducer.
type Observation struct {
	// CrashLog is the standard error of the observed crash: its message, passes and stack frames.
	CrashLog string
	// TargetID is the ID of the target that the reproducer was compiled for.
	TargetID string
	// FailsOnOtherTarget and PassesOnOtherTarget describe the same input on another target.
	// Both are false when that was not tried.
	FailsOnOtherTarget, PassesOnOtherTarget bool
	// AlsoFailsOn lists the other targets that the report names, and on which the input crashes in the same way.
	AlsoFailsOn []string
	// IsInstructionFault is true, and CrashLog empty, if an assembler or disassembler mishandles the target's instructions.
	IsInstructionFault bool
}

// runWeight is the weight of evidence from a run. It exceeds the weight of any evidence from the text.
const runWeight = 10

// RefineResult returns result, corrected by observation. A patch keeps the targets whose code it changes.
func (c *Classifier) RefineResult(result Result, observation Observation) Result {
	runTarget, known := c.catalogue.FindByID(observation.TargetID)
	if !known || result.Kind == Patch {
		return result
	}
	if observation.IsInstructionFault {
		if len(result.Targets) == 0 {
			result = result.confirmTarget(observation.TargetID, "its instructions were assembled or disassembled here", "")
		}
		return result
	}
	result = c.refineForCrash(result, observation, runTarget)
	if slices.Contains(result.Targets, observation.TargetID) && !result.Guess {
		for _, id := range observation.AlsoFailsOn {
			result.Targets = slices.Compact(slices.Sorted(slices.Values(append(slices.Clip(result.Targets), id))))
			result.Hints = append(slices.Clip(result.Hints), Evidence{id, "crashed here too", "", runWeight})
		}
	}
	return result
}

func (c *Classifier) refineForCrash(result Result, observation Observation, runTarget *target.Target) Result {
	log := c.getScanner().ScanLog(observation.CrashLog)
	targetCodeText := findHintText(log, observation.TargetID, hint.CrashSite, hint.TopFrame, hint.Pass)
	selectorText := findHintText(log, observation.TargetID, hint.Selector)
	stage := log.DetectStage()
	if targetCodeText != "" || selectorText != "" {
		stage = hint.BackendCrash
	}
	switch {
	case stage == hint.OptimizerCrash:
		// The vectorizers use the target's cost model, so a pass on another target does not implicate the backend.
		return result.clearTargets(observation.TargetID, "crashed here in a generic pass", log.Body[stage][0])
	case stage == hint.FrontEndCrash:
		// Types and builtins differ between targets, so the same holds for the front end.
		return result.clearTargets(observation.TargetID, "crashed here in the front end", log.Body[stage][0])
	case observation.PassesOnOtherTarget && !observation.FailsOnOtherTarget:
		return result.confirmTarget(observation.TargetID, "passes here on another target", "")
	case targetCodeText != "":
		return result.confirmTarget(observation.TargetID, "crashed here in the target's code", targetCodeText)
	case log.Body.Has(hint.SelectionFailure):
		// Each backend must select or expand a node itself, so a failure on another target does not implicate shared
		// code.
		return result.confirmTarget(observation.TargetID, "crashed here in the target's code", log.Body[hint.SelectionFailure][0])
	case observation.FailsOnOtherTarget && (selectorText == "" || result.Guess):
		return result.clearTargets(observation.TargetID, "fails here on another target too", "")
	case selectorText != "" && !runTarget.Host && !observation.FailsOnOtherTarget && !slices.Contains(result.Targets, observation.TargetID):
		// Release builds hide a backend's frames, and the selector runs shared code too.
		result = result.confirmTarget(observation.TargetID, "crashed here in the target's selector", selectorText)
		result.Guess = true
	case len(result.Targets) > 0 && !slices.Contains(result.Targets, observation.TargetID):
		// The reported crash occurs without the backend that the text names.
		result.Guess = true
		counterEvidence := Evidence{result.Targets[0], "crashed here on another target", runTarget.ID, -runWeight}
		result.Hints = append(slices.Clip(result.Hints), counterEvidence)
	}
	return result
}

// RefineForWrongIR returns result for a miscompile that is already in the optimizer's output. It has no target, unless the
// text names code of that target which runs in the optimizer: a pass, a class or an intrinsic.
func RefineForWrongIR(result Result) Result {
	ownCodeSources := []hint.Source{hint.Pass, hint.Symbol, hint.Intrinsic, hint.SourcePath}
	namesOwnCode := slices.ContainsFunc(result.Hints, func(e Evidence) bool {
		return slices.Contains(result.Targets, e.Target) && slices.Contains(ownCodeSources, hint.Source(e.Source))
	})
	if result.Kind == Patch || len(result.Targets) == 0 || namesOwnCode {
		return result
	}
	return result.clearTargets(result.Targets[0], "the optimized IR is wrong here", "")
}

// findHintText returns the text of the first hint for targetID that comes from one of sources, or "".
func findHintText(scanResult *hint.ScanResult, targetID string, sources ...hint.Source) string {
	for _, found := range scanResult.Hints {
		if found.Target == targetID && slices.Contains(sources, found.Source) {
			return found.Texts[0]
		}
	}
	return ""
}

// confirmTarget returns r with targetID as a confirmed target. If r already has it with confidence, the other targets stay,
// because only targetID was run.
func (r Result) confirmTarget(targetID, source, text string) Result {
	if r.Guess || !slices.Contains(r.Targets, targetID) {
		r.Targets = []string{targetID}
	}
	r.Guess = false
	r.Hints = slices.Concat([]Evidence{{targetID, source, strings.Clone(text), runWeight}}, r.Hints)
	return r
}

func (r Result) clearTargets(targetID, source, text string) Result {
	r.Targets, r.Guess = []string{}, false
	r.Hints = slices.Concat(r.Hints, []Evidence{{targetID, source, strings.Clone(text), -runWeight}})
	return r
}
