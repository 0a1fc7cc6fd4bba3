package judge

import (
	"slices"
	"strconv"

	"github.com/backend-triage/triagebot/repro"
)

// Decide returns the finding that follows from evidence. It is the only function that assigns a verdict.
//
// The order of precedence is: a proof that the input is at fault, a suspect input, a failure, and the absence of one.
// An observed failure counts whatever else was missing. The absence of one counts only if there is no gap.
func Decide(evidence repro.Evidence) repro.Finding {
	verdict, reasons := decider{evidence, evidence.Runs}.decide()
	return repro.Finding{Verdict: verdict, Reasons: reasons, Evidence: evidence}
}

type decider struct {
	evidence repro.Evidence
	runs     repro.Runs
}

func (d decider) decide() (repro.Verdict, []repro.Note) {
	hasFailure := d.runs.FindNewest(repro.Fail) >= 0
	if proofs := d.listChecks(repro.Proven); len(proofs) > 0 {
		// If the input did not even fail, it may be an excerpt of a reproducer that was not read.
		if unread := d.listGaps(repro.InputGap); !hasFailure && len(unread) > 0 {
			return repro.Inconclusive, append(unread, proofs...)
		}
		return repro.Invalid, proofs[:1]
	}
	if suspects := d.listChecks(repro.Suspect); len(suspects) > 0 {
		return repro.Inconclusive, suspects
	}
	isQuotedOutputWrong := d.evidence.Counterexample != nil && d.evidence.Counterexample.Source == repro.QuotedSource
	switch {
	case hasFailure:
		return d.decideWithFailure()
	case isQuotedOutputWrong:
		return repro.Confirmed, []repro.Note{repro.NewNote(repro.QuotedOutputWrong)}
	case d.runs.FindNewestUsable() >= 0:
		return d.decideWithoutFailure()
	}
	return d.decideWithoutRuns()
}

func (d decider) decideWithFailure() (repro.Verdict, []repro.Note) {
	newest, failing := d.runs.FindNewestUsable(), d.runs.FindNewest(repro.Fail)
	// Another build of the same release cannot show a fix, nor can a later snapshot without the reported assertion.
	isSameRelease := d.parseVersion(newest) == d.parseVersion(failing) && d.runs[newest].Assertions != d.runs[failing].Assertions
	if isSameRelease && (!d.parseVersion(newest).Development || d.evidence.Reported.IsAssertion && d.runs[failing].Assertions) {
		return repro.Reproduced, []repro.Note{d.newNote(repro.FailsOnNewest, failing)}
	}
	if failing == newest {
		reasons := []repro.Note{d.newNote(repro.FailsOnNewest, newest)}
		if last := len(d.runs) - 1; newest != last {
			reasons = append(reasons, d.newNote(repro.NewerUnusable, last))
		}
		return repro.Reproduced, reasons
	}
	if d.runs[newest].Result == repro.OtherFailure {
		return repro.Inconclusive, []repro.Note{d.newNote(repro.NewestFailsDifferently, failing, newest)}
	}
	firstPassing := failing + slices.IndexFunc(d.runs[failing:], func(run repro.Run) bool { return run.Result == repro.Pass })
	if reasons := d.listReasonsAgainstFix(failing, firstPassing, newest); len(reasons) > 0 {
		return repro.Inconclusive, reasons
	}
	reasons := []repro.Note{d.newNote(repro.PassesOnLater, failing, firstPassing)}
	if !d.hasReportedVersion() {
		reasons = append(reasons, d.newNote(repro.VersionNotStated, newest))
	}
	return repro.Fixed, reasons
}

// listReasonsAgainstFix returns why the runs at the given indexes, a failure and later passes, do not show a fix.
func (d decider) listReasonsAgainstFix(failing, firstPassing, newest int) []repro.Note {
	reported := d.evidence.Reported
	switch {
	case d.runs[failing].Flaky:
		return []repro.Note{d.newNote(repro.FlakyFailure, failing)}
	case !d.parseVersion(firstPassing).After(reported.Version):
		return []repro.Note{d.newNote(repro.ReporterVersionPasses, failing, firstPassing)}
	case reported.IsAssertion && !d.runs[newest].Assertions && reported.Version.Major != d.parseVersion(failing).Major:
		return []repro.Note{repro.NewNote(repro.NoAssertionsBuild)}
	}
	// The search for a source that still fails was cut short.
	return slices.DeleteFunc(d.listGaps(repro.InputGap), func(gap repro.Note) bool { return gap.Code != repro.SourcesSkipped })
}

func (d decider) decideWithoutFailure() (repro.Verdict, []repro.Note) {
	newest := d.runs.FindNewestUsable()
	gaps := slices.Concat(d.listToolchainGaps(newest), d.listGaps(repro.InputGap, repro.ConfigurationGap, repro.RunnerGap))
	if other := d.runs.FindNewest(repro.OtherFailure); other >= 0 {
		return repro.DifferentFailure, append([]repro.Note{d.newNote(repro.OnlyOtherFailure, other)}, gaps...)
	}
	if len(gaps) > 0 {
		return repro.Inconclusive, gaps
	}
	reasons := []repro.Note{d.newNote(repro.NoFailure, newest)}
	if !d.hasRunReportedVersion() && d.evidence.Reported.Version.Major != 0 {
		reasons = append(reasons, repro.NewNote(repro.ReporterVersionNotTried, d.describeReportedVersion()))
	}
	return repro.NotReproduced, reasons
}

// listToolchainGaps returns why no passing toolchain could have shown the reported failure, or nil if one could.
func (d decider) listToolchainGaps(newest int) []repro.Note {
	var gaps []repro.Note
	hasAssertions := false
	for i, run := range d.runs {
		hasAssertions = hasAssertions || run.Result == repro.Pass && run.Assertions && (d.isNewEnough(i) || d.predatesReport(i))
		// The reporter's compiler accepted the input, so what was extracted is not what the reporter ran.
		if run.Result == repro.Unusable && d.hasReportedVersion() && d.parseVersion(i) == d.evidence.Reported.Version {
			gaps = append(gaps, d.newNote(repro.BuildFailed, i).WithQuote(run.Detail))
		}
	}
	if d.evidence.Reported.IsAssertion && !hasAssertions {
		gaps = append(gaps, repro.NewNote(repro.NoAssertionsBuild))
	}
	switch {
	case d.isNewEnough(newest):
	case d.hasReportedVersion() && d.predatesReport(newest):
		nightly := d.runs[newest].Toolchain + ", from the start of " + d.runs[newest].Date
		gaps = append(gaps, repro.NewNote(repro.ToolchainsTooOld, nightly, "trunk as of "+d.evidence.Reported.Date))
	case d.hasReportedVersion():
		gaps = append(gaps, repro.NewNote(repro.ToolchainsTooOld, d.runs[newest].Toolchain, d.describeReportedVersion()))
	default:
		gaps = append(gaps, d.newNote(repro.VersionNotStated, newest))
	}
	return gaps
}

// isNewEnough reports whether the toolchain at index is the reporter's version or a later one.
// A report without a version number may be about trunk, so it needs a development build.
func (d decider) isNewEnough(index int) bool {
	version, reported := d.parseVersion(index), d.evidence.Reported.Version
	switch {
	case d.predatesReport(index):
		return false
	case reported.Major == 0:
		return version.Development
	}
	return !reported.After(version)
}

// predatesReport reports whether the development build at index may lack commits that the reporter's trunk has. A nightly is
// built from the start of its day.
func (d decider) predatesReport(index int) bool {
	reported, date := d.evidence.Reported, d.runs[index].Date
	mayBeSameTrunk := reported.Version.Major == 0 || reported.Version == d.parseVersion(index)
	return mayBeSameTrunk && date != "" && date <= reported.Date
}

func (d decider) decideWithoutRuns() (repro.Verdict, []repro.Note) {
	otherGaps := d.listGaps(repro.InputGap, repro.ConfigurationGap)
	if absent := d.listGaps(repro.RunnerGap); len(absent) > 0 {
		return repro.NoRunner, append(absent, otherGaps...)
	}
	if len(otherGaps) > 0 {
		return repro.Inconclusive, otherGaps
	}
	if missing := d.listGaps(repro.ReporterGap); len(missing) > 0 {
		return repro.NeedsInfo, missing
	}
	return repro.Inconclusive, []repro.Note{repro.NewNote(repro.NoEvidence)}
}

func (d decider) listChecks(status repro.CheckStatus) []repro.Note {
	var notes []repro.Note
	for _, check := range d.evidence.Checks {
		if check.Status == status {
			notes = append(notes, check.Note)
		}
	}
	return notes
}

func (d decider) listGaps(kinds ...repro.GapKind) []repro.Note {
	var notes []repro.Note
	for _, gap := range d.evidence.Gaps {
		if slices.Contains(kinds, gap.Kind) {
			notes = append(notes, gap.Note)
		}
	}
	return notes
}

// newNote returns a note whose values are the toolchains of the runs at indexes.
func (d decider) newNote(code repro.Code, indexes ...int) repro.Note {
	note := repro.NewNote(code)
	for _, index := range indexes {
		note.Values = append(note.Values, d.runs[index].Toolchain)
	}
	return note
}

func (d decider) parseVersion(index int) repro.Version {
	return repro.ParseVersion(d.evidence.Reported.Family, d.runs[index].Version)
}

func (d decider) hasReportedVersion() bool { return d.evidence.Reported.Version != repro.Version{} }

func (d decider) hasRunReportedVersion() bool {
	for i, run := range d.runs {
		if run.Result == repro.Pass && d.parseVersion(i) == d.evidence.Reported.Version {
			return true
		}
	}
	return false
}

// describeReportedVersion returns a name such as "llvm-20", "llvm-23git" or "trunk".
func (d decider) describeReportedVersion() string {
	reported := d.evidence.Reported
	if reported.Version.Major == 0 {
		return "trunk"
	}
	name := reported.Family + "-" + strconv.Itoa(reported.Version.Major)
	if reported.Version.Development {
		name += "git"
	}
	return name
}
