// Package digest sends maintainers a weekly mail about the cases that need their attention.
//
// Selection ([Build]), rendering (render.go) and scheduling (schedule.go) use no clock or network. mailer.go sends each
// week's mail at most once, and unsubscribe.go serves the unsubscribe link.
package digest

import (
	"iter"
	"slices"
	"time"

	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

const (
	day  = 24 * time.Hour
	week = 7 * day

	maxRows = 8
)

// Scope selects the cases of a digest.
type Scope struct {
	Project string
	// Sources maps each source of the project to whether it can close a bug. Nil matches every source.
	Sources map[string]bool
	// Targets is empty for all.
	Targets []string
}

func (s *Scope) matchesCase(c *storage.Summary) bool {
	if _, ours := s.Sources[c.Source]; !ours && s.Sources != nil && c.Source != "" {
		return false
	}
	return len(s.Targets) == 0 || slices.ContainsFunc(c.Targets, func(id string) bool { return slices.Contains(s.Targets, id) })
}

// Input holds the parameters of [Build].
type Input struct {
	Scope
	// Cases yields the case summaries, newest first.
	Cases iter.Seq2[*storage.Summary, error]
	// LoadCase returns the stored case with the given ID.
	LoadCase func(id string) (c triage.Case, found bool, err error)
	Runners  []runner.State
	// A change after Since is new.
	Since, Now time.Time
	// IncludePrivate includes private cases, for a preview that is not sent.
	IncludePrivate bool
	// ExcludedIDs holds the IDs of the cases to exclude.
	ExcludedIDs map[string]bool
}

// Digest is the content of one mail, before rendering.
type Digest struct {
	Project string
	Targets []string
	Date    time.Time
	// Sections are most urgent first, and none is empty.
	Sections       []Section
	OfflineRunners []runner.State
	// Gaps count the new reports that the bot could not decide, by cause.
	Gaps   []Gap
	Counts []Count
	// SuppressedCount counts the excluded private cases. It never appears in a mail.
	SuppressedCount int
}

// Section holds the first maxRows cases of one topic.
type Section struct {
	Topic
	Rows  []Row
	Total int
}

// Topic names a section.
type Topic struct {
	Title string
	// Singular and Plural follow a number in the subject.
	Singular, Plural string
	// Query is the dashboard filter for the topic.
	Query string
}

// Row is a case, or the earliest of a group of duplicates.
type Row struct {
	*storage.Summary
	// Brief is empty for a group.
	Brief publish.Brief
	// Others holds the latest cases of the group, and OmittedCount counts the rest.
	Others       []*storage.Summary
	OmittedCount int
}

// Build selects the cases of a digest.
func Build(in Input) (*Digest, error) {
	d := &Digest{Project: in.Project, Targets: in.Targets, Date: in.Now, Sections: newSections(), Counts: newCounts(), Gaps: newGaps()}
	similarCases := duplicateGroups{}
	// The cases are loaded after the iteration, which holds a transaction.
	var candidates []*storage.Summary
	for c, err := range in.Cases {
		switch {
		case err != nil:
			return nil, err
		case !in.matchesCase(c) || in.ExcludedIDs[c.ID]:
		case !c.Public && !in.IncludePrivate:
			d.SuppressedCount++
		default:
			if !c.Closed && (in.isNew(c) || in.selectRecurringSection(c) != noSection) {
				candidates = append(candidates, c.Clone())
			}
			d.countCase(c)
			similarCases.addCase(c, in.Since)
		}
	}
	for _, summary := range candidates {
		if err := d.addCase(&in, summary); err != nil {
			return nil, err
		}
	}
	if err := d.addBriefs(&in); err != nil {
		return nil, err
	}
	rows := similarCases.buildRows()
	d.Sections[duplicateSection].Total, d.Sections[duplicateSection].Rows = len(rows), rows[:min(len(rows), maxRows)]
	d.Sections = slices.DeleteFunc(d.Sections, func(s Section) bool { return s.Total == 0 })
	d.OfflineRunners = slices.DeleteFunc(slices.Clone(in.Runners), func(r runner.State) bool { return r.Up })
	d.sortGaps()
	return d, nil
}

// loadVisibleCase returns the case id, or nil if it was deleted or made private after its summary was read.
func (in *Input) loadVisibleCase(id string) (*triage.Case, error) {
	c, found, err := in.LoadCase(id)
	if !found || !c.Public && !in.IncludePrivate {
		return nil, err
	}
	return &c, err
}

// addCase adds an open case to its section, or to the count of the gap that leaves it undecided.
func (d *Digest) addCase(in *Input, summary *storage.Summary) error {
	sectionIndex := in.selectRecurringSection(summary)
	if in.isNew(summary) {
		c, err := in.loadVisibleCase(summary.ID)
		if c == nil {
			return err
		}
		if summary.IsBug() && c.Verdict.IsUndecided() {
			d.countGap(c.ReasonCode())
		}
		sectionIndex = min(sectionIndex, selectNewSection(c))
	}
	d.addToSection(sectionIndex, summary)
	return nil
}

func (d *Digest) addBriefs(in *Input) error {
	for sectionIndex, section := range d.Sections {
		for i := range section.Rows {
			row := &section.Rows[i]
			c, err := in.loadVisibleCase(row.ID)
			if err != nil {
				return err
			}
			row.Brief = newBrief(sectionIndex, row, c, in.Now.Location())
		}
	}
	return nil
}

// IsEmpty reports whether the digest has no section and no offline runner. Counts and gaps alone do not justify a mail.
func (d *Digest) IsEmpty() bool { return len(d.Sections) == 0 && len(d.OfflineRunners) == 0 }

// listCaseIDs returns the ID of each case that the digest lists.
func (d *Digest) listCaseIDs() (ids []string) {
	for _, section := range d.Sections {
		for _, row := range section.Rows {
			ids = append(ids, row.ID)
			for _, other := range row.Others {
				ids = append(ids, other.ID)
			}
		}
	}
	return ids
}
