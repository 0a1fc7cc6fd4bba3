package repro

import (
	"iter"
	"slices"
)

// Review is the result of checking a patch or a series.
type Review struct {
	// Revision identifies the text of the series. It is empty if part of that is missing.
	Revision string `json:"revision,omitempty"`
	// Base is the commit that the patches were applied to. It is zero without a checkout.
	Base Revision `json:"base,omitzero"`
	// Baseline is the unpatched toolchain that ran the tests. It is zero if none ran.
	Baseline Baseline `json:"baseline,omitzero"`
	// Patches has one entry per commit, in the order in which they apply.
	Patches []PatchReview `json:"patches"`
}

// Baseline describes a toolchain that lacks the patch.
type Baseline struct {
	Toolchain  string `json:"toolchain"`
	Version    string `json:"version,omitempty"`
	Assertions bool   `json:"assertions,omitempty"`
	// Distance is the number of commits between the toolchain's source and Review.Base, or nil if it is unknown.
	Distance *int `json:"distance,omitempty"`
}

// IsBase reports whether the toolchain was built from the base commit itself.
func (b Baseline) IsBase() bool { return b.Distance != nil && *b.Distance == 0 }

// PatchReview holds the checks of one commit.
type PatchReview struct {
	// Subject and MessageID are untrusted.
	Subject   string `json:"subject,omitempty"`
	MessageID string `json:"message_id,omitempty"`
	// Checks has one entry for each of [ListCheckNames], in that order.
	Checks []PatchCheck `json:"checks"`
}

// CheckName identifies a question about a patch.
type CheckName string

// The checks of a patch. docs/patches.md defines each.
const (
	Applies         CheckName = "applies"
	TestsFailBefore CheckName = "tests-fail-before"
	TestsPassAfter  CheckName = "tests-pass-after"
	ListingExecutes CheckName = "execution"
)

// ListCheckNames returns the names of the checks in the order in which they are shown.
func ListCheckNames() []CheckName {
	return []CheckName{Applies, TestsFailBefore, TestsPassAfter, ListingExecutes}
}

// CheckState is the answer to a check.
type CheckState string

// The states of a check.
const (
	CheckPassed  CheckState = "pass"
	CheckFailed  CheckState = "fail"
	CheckSkipped CheckState = "skipped"
)

// PatchCheck is one check of one commit.
type PatchCheck struct {
	Name   CheckName  `json:"name"`
	State  CheckState `json:"state"`
	Reason Note       `json:"reason"`
	// IsProven is set for a failure that no difference between the bot's setup and the author's can explain.
	IsProven bool `json:"proven,omitempty"`
	// Items are the results for each RUN line, function or stored reproducer.
	Items []CheckItem `json:"items,omitempty"`
}

// CheckItem is the result of a check on one part of a test, or on the reproducer of one bug. Its strings are untrusted.
type CheckItem struct {
	State  CheckState `json:"state"`
	Reason Note       `json:"reason"`
	// Path and Line locate the item in the patched tree. Line is 0 for a whole file.
	Path string `json:"path,omitempty"`
	Line int    `json:"line,omitempty"`
	// Case is the id of the bug whose reproducer was run.
	Case           string          `json:"case,omitempty"`
	Counterexample *Counterexample `json:"counterexample,omitempty"`
	// Replay shows Counterexample.
	Replay *Replay `json:"replay,omitempty"`
}

// IterateChecks yields the checks of every patch.
func (r *Review) IterateChecks() iter.Seq[PatchCheck] {
	return func(yield func(PatchCheck) bool) {
		for _, patch := range r.Patches {
			for _, check := range patch.Checks {
				if !yield(check) {
					return
				}
			}
		}
	}
}

// HasProvenFailure reports whether a check of any patch has a proven failure. r may be nil.
func (r *Review) HasProvenFailure() bool {
	return r != nil && slices.ContainsFunc(r.Patches, func(patch PatchReview) bool { return patch.FindDecisiveCheck().IsProven })
}

// FindDecisiveCheck returns a proven failure, or else a failure, or else a check that passed. Among equals it prefers
// the checks that run the tests.
func (p PatchReview) FindDecisiveCheck() PatchCheck {
	var decisive PatchCheck
	for _, check := range p.Checks {
		isPreferred := check.Name == TestsFailBefore || check.Name == TestsPassAfter && check.State == CheckPassed
		if rank := check.computeRank() - decisive.computeRank(); rank > 0 || rank == 0 && isPreferred {
			decisive = check
		}
	}
	return decisive
}

// computeRank orders checks by how much they need a reviewer's attention.
func (c PatchCheck) computeRank() int {
	rank := 1 + slices.Index([]CheckState{CheckSkipped, CheckPassed, CheckFailed}, c.State)
	if c.IsProven {
		rank++
	}
	return rank
}

// Summarize returns, for each name, the check that most needs attention among the patches of the series. r may be nil.
func (r *Review) Summarize() []PatchCheck {
	if r == nil {
		return nil
	}
	var checks []PatchCheck
	for check := range r.IterateChecks() {
		index := slices.IndexFunc(checks, func(other PatchCheck) bool { return other.Name == check.Name })
		if index < 0 {
			checks = append(checks, check)
		} else if check.computeRank() > checks[index].computeRank() {
			checks[index] = check
		}
	}
	return checks
}
