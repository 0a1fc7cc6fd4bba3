// Package patchcheck reviews a patch or a series. Each commit gets four checks:
//
//	applies            applies.go
//	tests-fail-before  before.go
//	tests-pass-after   after.go
//	execution          execution.go
//
// The subpackages lit and dejagnu run one test file. Nothing here builds a compiler.
package patchcheck

import (
	"context"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/history"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// The limits on the work for one series.
const (
	maxCommitCount  = 100
	maxTestCount    = 32
	maxListingCount = 48
)

// Series is what is reviewed.
type Series struct {
	Commits []history.Commit
	// IsComplete is false if a patch of the series is missing.
	IsComplete bool
	// Target is the id of the backend that the series is about, if there is exactly one.
	Target string
}

// Reviewer holds the tools with which a series is reviewed.
type Reviewer struct {
	// Environment has the installed toolchains.
	Environment experiment.Environment
	// Checkout is nil if none is configured for the series' project. Otherwise Base is one of its commits.
	Checkout *history.Checkout
	Base     repro.Revision
	// Builds is nil unless a maintainer has approved a build of the series.
	Builds *Builds
}

// Builds are the compilers of Reviewer.Base without and with a series.
type Builds struct {
	// Environment runs both.
	Environment        experiment.Environment
	Unpatched, Patched toolchain.Toolchain
}

// A session is the review of one series.
type session struct {
	Reviewer
	series  Series
	commits []commit
	// baseline is the unpatched toolchain. It is zero if none can run the tests.
	baseline toolchain.Toolchain
	review   repro.Review
}

// Review checks each commit of series. The evidence has the runs of its first added test on each installed release.
// An error is a fault of ours.
func (r Reviewer) Review(ctx context.Context, series Series) (*repro.Review, repro.Evidence, error) {
	s := &session{Reviewer: r, series: series, review: repro.Review{Base: r.Base}}
	if err := s.applyCommits(ctx); err != nil {
		return nil, repro.Evidence{}, err
	}
	s.selectBaseline(ctx)
	for index := range s.commits {
		c := &s.commits[index]
		patch := repro.PatchReview{Subject: c.Subject, MessageID: c.MessageID, Checks: []repro.PatchCheck{c.checkApplies()}}
		for _, runCheck := range []func(context.Context, *commit) (repro.PatchCheck, error){s.checkBefore, s.checkAfter, s.checkExecution} {
			check, err := runCheck(ctx, c)
			if err != nil {
				return nil, repro.Evidence{}, err
			}
			patch.Checks = append(patch.Checks, check)
		}
		s.review.Patches = append(s.review.Patches, patch)
	}
	evidence, err := s.compareReleases(ctx)
	return &s.review, evidence, err
}

func newCheck(name repro.CheckName, state repro.CheckState, code repro.Code, values ...string) repro.PatchCheck {
	return repro.PatchCheck{Name: name, State: state, Reason: repro.NewNote(code, values...)}
}

func countItems(items []repro.CheckItem, state repro.CheckState) int {
	count := 0
	for _, item := range items {
		if item.State == state {
			count++
		}
	}
	return count
}
