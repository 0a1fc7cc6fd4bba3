package digest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/internal/policy"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// An unanswered patch is listed between these ages: it first needs time to find a reviewer, and is stale after a month.
const (
	minPatchAge = 3 * day
	maxPatchAge = 30 * day
)

// The indexes of the sections.
const (
	regressionSection = iota
	reproducedSection
	confirmedSection
	failedPatchSection
	fixedSection
	invalidSection
	notReproducedSection
	duplicateSection
	needsInfoSection
	unansweredPatchSection
	noSection
)

// newSections returns the empty sections. No title claims more than the comments do: none says that a bug can be closed.
func newSections() []Section {
	topics := []Topic{
		regressionSection:      {"New regressions", "new regression", "new regressions", "verdict=regression"},
		reproducedSection:      {"Newly reproduced", "bug reproduced", "bugs reproduced", "verdict=reproduced"},
		confirmedSection:       {"Confirmed by running the quoted output", "bug confirmed", "bugs confirmed", "verdict=confirmed"},
		failedPatchSection:     {"Patches that fail a check", "patch fails a check", "patches fail a check", "kind=patch"},
		fixedSection:           {"No longer reproduce", "open bug no longer reproduces", "open bugs no longer reproduce", "verdict=fixed"},
		invalidSection:         {"Invalid input", "report has invalid input", "reports have invalid input", "verdict=invalid"},
		notReproducedSection:   {"Not reproduced", "report not reproduced", "reports not reproduced", "verdict=not-reproduced"},
		duplicateSection:       {"Likely duplicates", "group of duplicates", "groups of duplicates", "kind=crash"},
		needsInfoSection:       {"Without a reproducer", "report has no reproducer", "reports have no reproducer", "verdict=needs-info"},
		unansweredPatchSection: {"Unanswered patches", "unanswered patch", "unanswered patches", "kind=patch"},
	}
	sections := make([]Section, len(topics))
	for i := range topics {
		sections[i].Topic = topics[i]
	}
	return sections
}

// isNew reports whether the verdict of summary, or the latest version of its patch, is later than in.Since.
func (in *Input) isNew(summary *storage.Summary) bool {
	return summary.VerdictChanged.After(in.Since) || summary.UnansweredSince.After(in.Since)
}

// selectRecurringSection returns the section that lists summary for as long as its state lasts, or noSection.
func (in *Input) selectRecurringSection(summary *storage.Summary) int {
	age := in.Now.Sub(summary.UnansweredSince)
	switch {
	case summary.Kind == classify.Patch && age >= minPatchAge && age <= maxPatchAge:
		return unansweredPatchSection
	case summary.IsBug() && summary.Verdict == repro.Fixed && in.Sources[summary.Source]:
		// A source that cannot close bugs has each listed only when it is new, or it would be listed indefinitely.
		return fixedSection
	}
	return noSection
}

// selectNewSection returns the section that lists c in the week of its verdict, or noSection.
func selectNewSection(c *triage.Case) int {
	switch {
	case c.Kind == classify.Patch && c.GetReview().HasProvenFailure():
		return failedPatchSection
	case c.Kind == classify.Patch || !policy.IsAutoPosted(c):
		return noSection
	case c.IsRegression():
		return regressionSection
	case c.Verdict == repro.NeedsInfo && describeReporterGap(c) != "":
		return needsInfoSection
	}
	section, isListed := map[repro.Verdict]int{
		repro.Reproduced: reproducedSection, repro.Confirmed: confirmedSection, repro.Fixed: fixedSection,
		repro.Invalid: invalidSection, repro.NotReproduced: notReproducedSection,
	}[c.Verdict]
	// Formats 1 and 2 have no reason codes, and gave "not-reproduced" also where no toolchain could show the bug.
	if !isListed || c.Verdict == repro.NotReproduced && c.ReasonCode() == "" {
		return noSection
	}
	return section
}

// describeReporterGap says what the report lacks, or returns "" unless the reason code shows that the gap is the reporter's.
// The comment's own sentence addresses the reporter.
func describeReporterGap(c *triage.Case) string {
	return map[repro.Code]string{
		repro.SourceMissing:       "The report has no source.",
		repro.CommandInputMissing: "The report has a command, but not the file that it compiles.",
	}[c.ReasonCode()]
}

// addToSection counts c in the section at sectionIndex, and adds its row if it is among the first maxRows.
func (d *Digest) addToSection(sectionIndex int, c *storage.Summary) {
	if sectionIndex == noSection {
		return
	}
	section := &d.Sections[sectionIndex]
	index := len(section.Rows)
	if sectionIndex == fixedSection {
		// Recent changes sort before the bugs that earlier digests listed.
		index, _ = slices.BinarySearchFunc(section.Rows, c, func(a Row, b *storage.Summary) int {
			return cmp.Or(b.VerdictChanged.Compare(a.VerdictChanged), strings.Compare(a.ID, b.ID))
		})
	}
	section.Total++
	if index < maxRows {
		section.Rows = slices.Insert(section.Rows, index, Row{Summary: c})[:min(section.Total, maxRows)]
	}
}

// newBrief returns the lines below the title of row, in the section at sectionIndex. c is nil if it is no longer available.
func newBrief(sectionIndex int, row *Row, c *triage.Case, zone *time.Location) (brief publish.Brief) {
	switch {
	case c == nil:
	case sectionIndex == needsInfoSection:
		brief.Lines = []string{describeReporterGap(c)}
	case c.Kind != classify.Patch || c.Review != nil:
		brief = publish.NewBrief(c)
	}
	if sectionIndex == unansweredPatchSection {
		brief.Lines = slices.Insert(brief.Lines, 0, "No reply since "+row.UnansweredSince.In(zone).Format("2 January")+".")
	}
	return brief
}
