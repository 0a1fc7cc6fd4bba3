package digest

import (
	"cmp"
	"slices"

	"github.com/backend-triage/triagebot/repro"
)

// Gap counts the new reports that are undecided because of one limitation of the bot or its toolchains.
type Gap struct {
	// Singular and Plural follow "1 report" and "N reports".
	Singular, Plural string
	Count            int

	// reasons are the decisive reason codes that the gap counts. It is nil for the gap that counts all others.
	reasons []repro.Code
}

func newGaps() []Gap {
	return []Gap{
		{Singular: "needs an assertions build", Plural: "need an assertions build", reasons: []repro.Code{repro.NoAssertionsBuild}},
		{Singular: "needs a newer toolchain", Plural: "need a newer toolchain", reasons: []repro.Code{
			repro.ToolchainsTooOld, repro.ReporterVersionPasses, repro.VersionNotStated,
		}},
		{
			Singular: "needs a tool or target that is not installed", Plural: "need a tool or target that is not installed",
			reasons: []repro.Code{repro.ToolMissing, repro.ConfigurationUnsupported, repro.LibraryReplaced},
		},
		{
			Singular: "needs approval to run on a GPU", Plural: "need approval to run on a GPU",
			reasons: []repro.Code{repro.DeviceNotApproved},
		},
		{
			Singular: "has a link or attachment that the bot did not read", Plural: "have a link or attachment that the bot did not read",
			reasons: []repro.Code{repro.InputUnread},
		},
		{Singular: "is undecided for another reason", Plural: "are undecided for other reasons"},
	}
}

func (d *Digest) countGap(reason repro.Code) {
	d.Gaps[slices.IndexFunc(d.Gaps, func(gap Gap) bool { return gap.reasons == nil || slices.Contains(gap.reasons, reason) })].Count++
}

// sortGaps removes the gaps without reports, and sorts the named ones by count.
func (d *Digest) sortGaps() {
	slices.SortStableFunc(d.Gaps[:len(d.Gaps)-1], func(a, b Gap) int { return cmp.Compare(b.Count, a.Count) })
	d.Gaps = slices.DeleteFunc(d.Gaps, func(gap Gap) bool { return gap.Count == 0 })
}
