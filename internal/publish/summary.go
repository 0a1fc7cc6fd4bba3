package publish

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro"
)

// Describe returns finding with Summary and the Text of each note filled in from their codes.
func Describe(finding repro.Finding) repro.Finding {
	finding.Reasons, finding.Notes = slices.Clone(finding.Reasons), slices.Clone(finding.Notes)
	finding.Gaps, finding.Checks = slices.Clone(finding.Gaps), slices.Clone(finding.Checks)
	for i, note := range finding.Reasons {
		finding.Reasons[i].Text = describeReason(note, &finding.Evidence)
	}
	for i, note := range finding.Notes {
		finding.Notes[i].Text = describeNote(note)
	}
	for i, gap := range finding.Gaps {
		finding.Gaps[i].Text = describeNote(gap.Note)
	}
	for i, check := range finding.Checks {
		// A check's sentence states the fault, so a check that found none has no text.
		if check.Status == repro.Suspect || check.Status == repro.Proven {
			finding.Checks[i].Text = describeNote(check.Note)
		}
	}
	if len(finding.Reasons) > 0 {
		finding.Summary = dropQuoteIntroduction(finding.Reasons[0].Text)
	}
	if finding.Cause != nil {
		finding.Cause = describeCause(*finding.Cause)
	}
	if finding.Review != nil {
		finding.Review = describeReview(finding.Review)
		finding.Summary = dropQuoteIntroduction(findDecisiveCheck(finding.Review).Reason.Text)
	}
	return finding
}

func describeNote(note repro.Note) string { return substituteValues(sentences[note.Code], note.Values) }

func substituteValues(sentence string, values []string) string {
	var replacements []string
	for i, value := range values {
		replacements = append(replacements, "{"+strconv.Itoa(i)+"}", value)
	}
	return strings.NewReplacer(replacements...).Replace(sentence)
}

// dropQuoteIntroduction makes text complete without the quote that its final colon introduces.
func dropQuoteIntroduction(text string) string {
	text, hasQuote := strings.CutSuffix(text, ":")
	if !hasQuote {
		return text
	}
	if end := strings.LastIndex(text, ". "); end >= 0 {
		text = text[:end]
	}
	return text + "."
}

// failurePhrases has the start of a sentence for each kind of failure. The toolchains follow it.
var failurePhrases = map[repro.FailureKind]struct{ verb, preposition string }{
	repro.CompilerCrash:  {"Crashes", "with"},
	repro.CompilerHang:   {"Hangs", "with"},
	repro.Miscompile:     {"Miscompiled", "by"},
	repro.Rejection:      {"Rejected", "by"},
	repro.Acceptance:     {"Accepted without an error", "by"},
	repro.QuotedOutput:   {"The quoted output is printed", "by"},
	repro.OutputMismatch: {"The expected code is not generated", "by"},
}

func describeReason(note repro.Note, evidence *repro.Evidence) string {
	runs, phrase := evidence.Runs, failurePhrases[evidence.Observed]
	switch note.Code {
	case repro.NoFailure:
		first := slices.IndexFunc(runs, func(run repro.Run) bool { return run.Result == repro.Pass })
		return "The reported failure does not occur with " + describeRange(runs, first, runs.FindNewest(repro.Pass)) + "."
	case repro.FailsOnNewest, repro.PassesOnLater:
	default:
		return describeNote(note)
	}
	last := runs.FindNewest(repro.Fail)
	before := runs[:last].FindNewest(repro.Pass, repro.OtherFailure)
	first := before + 1 + slices.IndexFunc(runs[before+1:], func(run repro.Run) bool { return run.Result == repro.Fail })
	text := phrase.verb + " " + phrase.preposition + " " + describeRange(runs, first, last)
	switch {
	case note.Code == repro.PassesOnLater:
		next := runs[last+slices.IndexFunc(runs[last:], func(run repro.Run) bool { return run.Result == repro.Pass })]
		// With a release missing in between, it is not known which one has the fix.
		family := evidence.Reported.Family
		if repro.ParseVersion(family, next.Version).Major == repro.ParseVersion(family, runs[last].Version).Major+1 {
			return text + ", and fixed in " + describeToolchain(next) + "."
		}
		return text + ", but no longer " + phrase.preposition + " " + describeToolchain(next) + "."
	case runs[last].Flaky:
		return text + ", but not every time."
	case before >= 0 && evidence.IsKnownToWork(runs[before]):
		return text + ". This is a regression: " + describeToolchain(runs[before]) + " passes."
	}
	return text + "."
}

func describeRange(runs repro.Runs, first, last int) string {
	if first == last {
		return describeToolchain(runs[first])
	}
	return describeToolchain(runs[first]) + " to " + describeToolchain(runs[last])
}

// ListNotes returns the detail notes of finding, and then how to settle it if it is undecided.
func ListNotes(finding *repro.Finding) []repro.Note {
	return append(ListDetailNotes(finding), ListFixHints(finding)...)
}

// ListDetailNotes returns what a reader needs beside the decisive reason of finding: its other reasons, its gaps,
// the source of the expected behaviour, and its notes.
func ListDetailNotes(finding *repro.Finding) []repro.Note {
	notes := slices.Clone(finding.Reasons)
	for _, gap := range finding.Gaps {
		isListed := slices.ContainsFunc(notes, func(note repro.Note) bool { return note.Code == gap.Code })
		if !isListed && gap.Kind != repro.ReporterGap {
			notes = append(notes, gap.Note)
		}
	}
	notes = notes[min(1, len(finding.Reasons)):]
	return slices.Concat(notes, describeReference(finding), finding.Notes)
}

// describeReference says why a miscompile's expected behaviour can be trusted.
func describeReference(finding *repro.Finding) []repro.Note {
	if finding.Reference == nil || finding.Verdict != repro.Reproduced && finding.Verdict != repro.Fixed {
		return nil
	}
	isClean := func(code repro.Code) bool {
		return slices.ContainsFunc(finding.Checks, func(check repro.Check) bool {
			return check.Code == code && check.Status == repro.Clean
		})
	}
	note := repro.Note{Code: finding.Reference.Source, Text: sentences[finding.Reference.Source]}
	if isClean(repro.SanitizerReport) {
		note.Text += " UBSan and ASan report nothing."
	} else if isClean(repro.SanitizerTrap) {
		note.Text += " UBSan reports nothing."
	}
	return []repro.Note{note}
}
