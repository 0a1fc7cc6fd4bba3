package publish

import (
	"slices"

	"github.com/backend-triage/triagebot/repro"
)

// causeSentences has the wording of each code of a root-cause search, in the form of sentences.
var causeSentences = map[repro.Code]string{
	repro.NoConfirmedFailure: "There is no confirmed failure to start from.",
	repro.FailureIsRemote:    "The failure was seen on another machine, where no search is made.",
	repro.SearchTimedOut:     "The search was stopped after {0}.",
	repro.ReportChanged:      "The report changed during the search.",

	repro.EmptySourceFails: "It was not reduced: an empty source would fail the same checks.",
	repro.ReductionUncheckable: "It was not reduced: a reduction may add undefined behaviour, and only C and C++ in " +
		"one command can be checked for it.",
	repro.NoPassingBuild: "It was not reduced: no build here passes, so a smaller source could not be validated.",
	repro.NoValidatingSanitizer: "It was not reduced: no sanitizer validates the program, so a smaller one could not " +
		"be validated.",
	repro.FunctionIsNotIR:        "It was not reduced: a function without a main is reduced only if it is IR.",
	repro.ReducerMissing:         "The source may shrink further with a tool that is not installed:",
	repro.ReducerResultDiscarded: "The result of this tool fails in another way, and was discarded:",
	repro.ReducerFailed:          "The source may shrink further, but this tool gave up:",
	repro.ReducedCounterexample:  "In the reduced source:",

	repro.WrongWithoutOptionalPasses: "No optional pass is to blame: the code is also wrong with",
	repro.PassLimitInconclusive:      "No pass is named, since the program does neither the right nor the reported thing with",
	repro.PassLimitAmbiguous:         "The code is first wrong with this limit, which names no single pass:",
	repro.PassLimitFound:             "The code is right with -opt-bisect-limit={0}, and wrong with {1}, which adds:",
	repro.OneFlagFixes:               "The code is wrong with every other optimisation switched off, and right with only:",
	repro.SeveralFlagsFix:            "Any one of these makes the code right:",
	repro.NoFlagFixes:                "No pass with a switch is to blame: the code is wrong with all of them off.",

	repro.HistoryMissing:   "The settings have no [[history]] for the family:",
	repro.BoundUnknown:     "An end of the range is not in the project's history.",
	repro.NoRevisionBuilds: "None of the revisions that were tried builds. The first error is:",
	repro.AssertionsDiffer: "The result changes between two builds of which only one has assertions:",
	repro.BoundsUnusable:   "The ends of this range do not build, or fail in another way:",
	repro.BoundsAgree:      "Both ends of this range {0}. Please name two that differ:",
	repro.RangeUnusable: "It changed in one of {0} revisions, but those tried between these two do not build, " +
		"or fail in another way:",
	repro.RevisionFlaky: "The result varies from run to run with:",

	repro.ThreadHasNoPatch:     "The thread holds no patch.",
	repro.SeriesNotBuildable:   "The series lacks a patch, or has one twice.",
	repro.DiffNotUnified:       "Part of the patch is neither git's nor a unified diff, and cannot be applied.",
	repro.PatchRevisionChanged: "The patch has changed, so nothing was built. Its revision is now:",
	repro.NoMatchingCheckout:   "No checkout in the settings' [[history]] has the files that the patch changes.",
	repro.BaseDoesNotBuild:     "The project does not build even without the patch:",
}

// DescribeCauseNote returns note with the sentence for its code. A note without a code keeps its stored sentence.
func DescribeCauseNote(note repro.Note) repro.Note {
	if sentence, isKnown := causeSentences[note.Code]; isKnown {
		note.Text = substituteValues(sentence, note.Values)
	}
	return note
}

// describeCause returns a copy of cause in which every note has its sentence.
func describeCause(cause repro.Cause) *repro.Cause {
	cause.Notes = slices.Clone(cause.Notes)
	for index, note := range cause.Notes {
		cause.Notes[index] = DescribeCauseNote(note)
	}
	if cause.Bisection != nil {
		cause.Bisection = new(*cause.Bisection)
		cause.Bisection.NoResultReason = DescribeCauseNote(cause.Bisection.NoResultReason)
	}
	if cause.PatchTest != nil {
		cause.PatchTest = new(*cause.PatchTest)
		cause.PatchTest.Conclusion = DescribeCauseNote(cause.PatchTest.Conclusion)
		if review := cause.PatchTest.Review; review != nil {
			cause.PatchTest.Review = describeReview(review)
		}
	}
	return &cause
}
