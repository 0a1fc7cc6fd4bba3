package daemon

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

const (
	// maxKnownBugCount limits the stored reproducers that run on one patch's build, besides those of the bugs that it names.
	maxKnownBugCount = 100
	fetchInterval    = 15 * time.Minute
	fetchTimeout     = 30 * time.Minute
)

// newFetchTask returns the task that keeps the checkouts up to date, so that a patch is applied to the branch's present head.
func (d *Daemon) newFetchTask() *task {
	return &task{name: "checkouts", interval: fetchInterval, run: trackRequest(func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		for _, checkout := range d.environment.Load().Histories.Checkouts {
			err = errors.Join(err, checkout.Fetch(ctx))
		}
		return err
	})}
}

// testPatch builds the patch of c, and runs its tests and the stored reproducers.
func (d *Daemon) testPatch(
	ctx context.Context, environment *Environment, c *triage.Case, thread *ingest.Thread, revision string,
) (repro.PatchTest, error) {
	bugs, err := d.listKnownBugs(ctx, c, thread)
	if err != nil {
		return repro.PatchTest{}, err
	}
	return environment.Triager.TestPatch(ctx, *thread, environment.Histories.Checkouts, revision, bugs)
}

// listKnownBugs returns the public bugs that the patch in thread names, and the newest reproduced or fixed ones of c's backends.
// A patch to shared code concerns every backend.
func (d *Daemon) listKnownBugs(ctx context.Context, c *triage.Case, thread *ingest.Thread) ([]triage.KnownBug, error) {
	numbers := triage.ListFixedNumbers(*thread)
	tracker, _, isOnTracker := strings.Cut(c.ID, "#")
	var bugs []triage.KnownBug
	for summary, err := range d.Store.Summaries() {
		if err != nil {
			return nil, err
		}
		otherTracker, number, _ := strings.Cut(summary.ID, "#")
		isNamed := slices.Contains(numbers, number) && (!isOnTracker || otherTracker == tracker)
		isRelated := (summary.Verdict == repro.Reproduced || summary.Verdict == repro.Fixed) && len(bugs) < maxKnownBugCount &&
			(len(c.Targets) == 0 || slices.ContainsFunc(summary.Targets, func(id string) bool { return slices.Contains(c.Targets, id) }))
		if summary.Public && summary.IsBug() && summary.ID != c.ID && (isNamed || isRelated) {
			bugs = append(bugs, triage.KnownBug{Thread: ingest.Thread{ID: summary.ID}, IsNamed: isNamed})
		}
	}
	var loaded []triage.KnownBug
	for _, bug := range bugs {
		_, stored, err := d.loadThread(bug.Thread.ID)
		if stored != nil {
			err = d.links.Follow(ctx, stored)
			bug.Thread, bug.MayDisclose = *stored, func(ctx context.Context) (bool, error) {
				return d.isStillPublic(ctx, stored.ID)
			}
			loaded = append(loaded, bug)
		}
		if err != nil {
			return nil, err
		}
	}
	return loaded, nil
}
