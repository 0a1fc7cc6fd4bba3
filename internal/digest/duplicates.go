package digest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/storage"
)

const maxListedDuplicates = 3

// duplicateGroups holds the open bugs by crash fingerprint.
type duplicateGroups map[string]*duplicateGroup

type duplicateGroup struct {
	Row
	hasNewMember bool
}

// addCase adds c to its group. It must be called with the newest case first.
func (all duplicateGroups) addCase(c *storage.Summary, since time.Time) {
	if c.Fingerprint == "" || c.Closed {
		return
	}
	g := all[c.Fingerprint]
	switch {
	case g == nil:
		g = new(duplicateGroup)
		all[c.Fingerprint] = g
	case len(g.Others) < maxListedDuplicates:
		g.Others = append(g.Others, g.Summary)
	default:
		g.OmittedCount++
	}
	g.Summary, g.hasNewMember = c.Clone(), g.hasNewMember || c.Stored.After(since)
}

// buildRows returns the groups that have gained a member, the largest first.
func (all duplicateGroups) buildRows() (rows []Row) {
	for _, g := range all {
		if g.hasNewMember && len(g.Others) > 0 {
			rows = append(rows, g.Row)
		}
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(len(b.Others)+b.OmittedCount-len(a.Others)-a.OmittedCount, strings.Compare(a.ID, b.ID))
	})
	return rows
}
