package digest

import (
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
)

// Count compares the last seven days with those before.
type Count struct {
	Name               string
	ThisWeek, LastWeek int
}

// The indexes of Digest.Counts.
const (
	reportCounter = iota
	patchCounter
	triagedCounter
	reproducedCounter
	confirmedCounter
	fixedCounter
	undecidedCounter
)

func newCounts() []Count {
	return []Count{
		reportCounter:     {Name: "Bugs filed"},
		patchCounter:      {Name: "Patches"},
		triagedCounter:    {Name: "Bugs triaged"},
		reproducedCounter: {Name: "Reproduced"},
		confirmedCounter:  {Name: "Confirmed"},
		fixedCounter:      {Name: "Found fixed"},
		undecidedCounter:  {Name: "Undecided"},
	}
}

func (d *Digest) countCase(c *storage.Summary) {
	switch {
	case c.Kind == classify.Patch:
		d.Counts[patchCounter].countEvent(d.Date.Sub(c.Opened))
	case c.Verdict == repro.Reproduced:
		d.Counts[reproducedCounter].countEvent(d.Date.Sub(c.VerdictChanged))
	case c.Verdict == repro.Confirmed:
		d.Counts[confirmedCounter].countEvent(d.Date.Sub(c.VerdictChanged))
	case c.Verdict == repro.Fixed:
		d.Counts[fixedCounter].countEvent(d.Date.Sub(c.VerdictChanged))
	case c.Verdict.IsUndecided() && c.IsBug():
		// It is counted but has no section: the limitation is the bot's, so the reporter has nothing to supply.
		d.Counts[undecidedCounter].countEvent(d.Date.Sub(c.VerdictChanged))
	}
	if c.IsBug() {
		d.Counts[reportCounter].countEvent(d.Date.Sub(c.Opened))
	}
	if c.IsBug() && c.Verdict != "" {
		d.Counts[triagedCounter].countEvent(d.Date.Sub(c.VerdictChanged))
	}
}

func (c *Count) countEvent(age time.Duration) {
	if age < week {
		c.ThisWeek++
	} else if age < 2*week {
		c.LastWeek++
	}
}
