package publish

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/backend-triage/triagebot/repro"
)

// reviewSentences words the codes of a patch's checks. {base} is the base commit, and {baseline} the unpatched toolchain.
var reviewSentences = map[repro.Code]string{
	repro.PatchApplies:          "The patch applies to {base}.",
	repro.PatchConflicts:        "The patch does not apply to {base}:",
	repro.PatchAlreadyApplied:   "The patch is already in {base}.",
	repro.PatchIncomplete:       "Part of the diff or of the series is missing or corrupt.",
	repro.PatchTooLarge:         "The series has more than 100 patches, or changes more than 48 MiB of files.",
	repro.PatchHasNoDiff:        "The thread has no diff of its own.",
	repro.EarlierPatchConflicts: "An earlier patch of the series was not applied.",
	repro.CheckoutMissing:       "No configured checkout has the patch's files.",

	repro.PatchChangesNoTest: "The patch adds and changes no test.",
	repro.PatchIsNFC:         "An NFC change needs no failing test.",
	repro.PatchOnlyHasTests:  "The patch changes only tests or documentation.",
	repro.TestsNotRun:        "Not every test could be run.",

	repro.TestFailsUnpatched:    "fails without the patch:",
	repro.TestPassesUnpatched:   "already passes without the patch.",
	repro.TestNotRebuilt:        "not run: the diff has only part of it.",
	repro.TestLimitReached:      "not run: past the limit on tests and RUN lines.",
	repro.TestUnsupported:       "not run, because this is not supported:",
	repro.TestRequirementUnmet:  "not run, because of this condition:",
	repro.TestExpectedToFail:    "not run, because it is expected to fail:",
	repro.TestToolMissing:       "not run, because this is not available:",
	repro.TestRejected:          "the toolchain does not accept it:",
	repro.TestResultUnreliable:  "has a failure that may come from the bot's setup:",
	repro.TestFailsOnBothBuilds: "fails with the patch, but its previous version also fails without it:",

	repro.BuildNotRequested: "This needs a build, which a maintainer's test command starts.",
	repro.PatchNotBuilt:     "The patch could not be applied, so it was not built.",
	repro.PatchDoesNotBuild: "The patch does not build on {base}:",
	repro.TestsFailPatched:  "A test or a bug's reproducer fails with the patch.",
	repro.TestsPassPatched:  "What was run passes with the patch.",
	repro.TestsFixed:        "A test fails without the patch, and passes with it.",

	repro.TestFixed:         "fails before, passes after.",
	repro.TestPassesPatched: "passes with the patch.",
	repro.TestFailsPatched:  "fails with the patch:",
	repro.BugFixed:          "Fixes {case}: its reproducer fails without the patch, and passes with it.",
	repro.BugAlsoFixed:      "Also fixes {case}: its reproducer fails without the patch, and passes with it.",
	repro.BugNotFixed:       "Does not fix {case}. Its reproducer still fails with the patch:",
	repro.BugBroughtBack:    "Brings back {case}. Its reproducer passes without the patch, and fails with it:",
	repro.BugNotShown:       "The reproducer of {case} does not show the bug on these builds.",

	repro.AssemblyWrong: "The assembly that a test expects does not compute what its IR means.",
	repro.AssemblyWrongForABI: "The assembly that a test expects gives a wrong result when an unpatched compiler calls it. " +
		"That is a miscompile unless the ABI has changed.",
	repro.AssemblyAbsent:     "No test has new CHECK lines for llc's assembly.",
	repro.AssemblyNotRebuilt: "The diff has only part of the tests that it edits.",
	repro.AssemblyNotRun:     "The expected assembly could not be run.",

	repro.FunctionAgrees: "agrees with its IR.",
	repro.FunctionWrong:  "miscompiled.",
	repro.FunctionNotRun: "not run:",
}

// describeReview returns a copy of review in which each note has its text.
func describeReview(review *repro.Review) *repro.Review {
	described := *review
	described.Patches = slices.Clone(review.Patches)
	for patchIndex := range described.Patches {
		checks := slices.Clone(described.Patches[patchIndex].Checks)
		for index := range checks {
			check := &checks[index]
			check.Reason.Text, check.Items = describeReviewNote(check.Reason, review), slices.Clone(check.Items)
			for itemIndex := range check.Items {
				item := &check.Items[itemIndex]
				item.Reason.Text = strings.Replace(describeReviewNote(item.Reason, review), "{case}", "the bug", 1)
			}
		}
		described.Patches[patchIndex].Checks = checks
	}
	return &described
}

func describeReviewNote(note repro.Note, review *repro.Review) string {
	text := reviewSentences[note.Code]
	switch values := note.Values; note.Code {
	case repro.TestsFailUnpatched:
		text = values[0] + " of " + values[1] + " tests " + selectVerb(values[0], "fails", "fail") + " on {baseline}."
		if values[1] == "1" {
			text = "The test fails on {baseline}."
		}
		text += describeDistance(review.Baseline)
	case repro.TestsPassUnpatched:
		text = "The " + values[1] + selectVerb(values[0], " test already passes", " tests already pass") + " on {baseline}. " +
			"A test that already passes without the patch does not cover it." + describeDistance(review.Baseline)
	case repro.AssemblyAgrees:
		text = "The expected assembly agrees with the IR on every input tried, in " + values[0] + " of " + values[1] + " new or changed " +
			selectVerb(values[1], "listing.", "listings.")
	default:
	}
	if note.Quote == "" && strings.HasSuffix(text, ":") {
		text = strings.TrimSuffix(text, ":") + "."
	}
	return strings.NewReplacer("{base}", abbreviateCommit(review.Base.ID), "{baseline}", describeBaseline(review.Baseline)).Replace(text)
}

func selectVerb(count, singular, plural string) string {
	if count == "1" {
		return singular
	}
	return plural
}

func describeBaseline(baseline repro.Baseline) string {
	name := "unpatched " + baseline.Toolchain
	if baseline.IsBase() {
		name = "an unpatched build of the base commit"
	}
	switch {
	case baseline.Assertions:
		return name + ", with assertions"
	case strings.HasPrefix(baseline.Toolchain, "gcc"):
		return name + ", without checking"
	}
	return name + ", without assertions"
}

// describeDistance returns a sentence, with a leading space, that says how far baseline is from the base commit.
func describeDistance(baseline repro.Baseline) string {
	switch {
	case baseline.IsBase():
		return ""
	case baseline.Distance == nil:
		return " The result on the patch's base may differ: its distance from " + baseline.Version + " is unknown."
	}
	distance := *baseline.Distance
	return " The result on the base may differ: it is " + humanize.Comma(int64(distance)) +
		selectVerb(strconv.Itoa(distance), " commit", " commits") + " from " + baseline.Toolchain + "."
}
