package remote

import (
	"maps"
	"time"
)

const (
	// DefaultOverlap covers the delay between a change's timestamp and its appearance in a tracker's list.
	DefaultOverlap = time.Minute
	// clockJitter is the difference between two clock readings that request latency and rounding explain.
	clockJitter = 15 * time.Second
	// timestampSettleTime is the age after which no further change can get the same timestamp.
	timestampSettleTime = 2 * time.Second
	// maxPagesPerPoll ends a poll that is far behind. The next poll continues from there.
	maxPagesPerPoll = 20
)

// Cursor records how far a tracker has been polled. The zero Cursor starts from the
// current time. Store it as JSON, in one transaction with the changes returned with it.
type Cursor struct {
	// Since is the timestamp from which the next poll lists changes.
	Since time.Time `json:"since"`
	// Seen maps an issue number to the timestamp of its reported change, if that is at or after Since.
	Seen map[int]time.Time `json:"seen,omitempty"`
	// Clocks holds the clock readings of the poll that returned the cursor. It may be zero.
	Clocks Clocks `json:"clocks,omitzero"`
}

// Clocks holds simultaneous readings of the tracker's clock and this machine's. Either may be wrong.
type Clocks struct {
	Tracker time.Time `json:"tracker"`
	Local   time.Time `json:"local"`
}

// Skew returns how far the tracker's clock is ahead of the local one.
func (c Clocks) Skew() time.Duration {
	return c.Tracker.Sub(c.Local)
}

// selectEarlier returns the earlier reading, so that one clock that is ahead cannot move a cursor into the future.
func (c Clocks) selectEarlier() time.Time {
	return minTime(c.Tracker, c.Local)
}

// isSettled reports whether, by both clocks, no further change can get timestamp.
func (c Clocks) isSettled(timestamp time.Time) bool {
	return c.Tracker.Sub(timestamp).Abs() >= timestampSettleTime && c.Local.Sub(timestamp).Abs() >= timestampSettleTime
}

// Change records that the issue or bug with Number was last changed at Updated.
type Change struct {
	Number  int
	Created time.Time
	Updated time.Time
}

// Page is part of a list of changes, oldest first.
type Page struct {
	Changes []Change
	// HasMore is true unless this page is known to be the last.
	HasMore bool
}

// ListFunc lists the changes at or after since, omitting the first offset items.
// offset is always the sum of the lengths of whole pages.
type ListFunc func(since time.Time, offset int) (Page, error)

// Advance returns the changes that c has not reported, oldest first, and the next cursor.
//
// The next cursor trails the earlier clock by overlap, and moves back when the tracker's clock has moved back.
// Timestamps have a resolution of one second, so the next call reports again a change that is under two seconds old.
func (c Cursor) Advance(now Clocks, overlap time.Duration, list ListFunc) ([]Change, Cursor, error) {
	if c.Since.IsZero() {
		return nil, Cursor{Since: now.selectEarlier(), Clocks: now}, nil
	}
	next := Cursor{Since: c.computeStart(now, overlap), Seen: map[int]time.Time{}, Clocks: now}
	listed, completeUntil, err := listChanges(next.Since.Truncate(time.Second), now.selectEarlier().Add(-overlap), list)
	if err != nil {
		return nil, c, err
	}
	if completeUntil.After(next.Since) {
		next.Since = completeUntil
	}
	maps.Copy(next.Seen, c.Seen)
	var changes []Change
	for _, change := range listed {
		if !c.hasReported(change, now) {
			changes = append(changes, change)
		}
		if now.isSettled(change.Updated) {
			next.Seen[change.Number] = change.Updated
		}
	}
	maps.DeleteFunc(next.Seen, func(_ int, updated time.Time) bool { return updated.Before(next.Since.Truncate(time.Second)) })
	return changes, next, nil
}

// computeStart returns c.Since, unless the tracker's clock has moved back. Changes made after the
// previous poll may then have timestamps as early as that poll's time on the new clock.
func (c Cursor) computeStart(now Clocks, overlap time.Duration) time.Time {
	previousPollTime := now.Tracker
	hasMovedBack := c.Since.After(now.Tracker.Add(clockJitter))
	if !c.Clocks.Local.IsZero() {
		// The difference is negative if the local clock has moved back too.
		previousPollTime = now.Tracker.Add(-now.Local.Sub(c.Clocks.Local).Abs())
		hasMovedBack = hasMovedBack || now.Skew() < c.Clocks.Skew()-clockJitter
	}
	if !hasMovedBack {
		return c.Since
	}
	return minTime(c.Since, previousPollTime.Add(-overlap))
}

// hasReported reports whether an earlier poll returned change. A cursor that has moved back lists old
// changes again, and those ahead of the tracker's clock cannot have been made after the clock moved.
func (c Cursor) hasReported(change Change, now Clocks) bool {
	if change.Updated.Equal(c.Seen[change.Number]) {
		return true
	}
	return !c.Clocks.Local.IsZero() && change.Updated.Before(minTime(c.Since, now.Local).Add(-DefaultOverlap)) &&
		change.Updated.After(now.Tracker.Add(DefaultOverlap))
}

// listChanges advances since instead of the page number, because trackers reject high page numbers and
// pages shift when an item changes. Only a bulk edit within one second needs an offset.
// It also returns the time up to which the list is complete, which is at most horizon.
func listChanges(since, horizon time.Time, list ListFunc) ([]Change, time.Time, error) {
	var changes []Change
	latestUpdates := map[int]time.Time{}
	for pageCount, offset := 1, 0; ; pageCount++ {
		page, err := list(since, offset)
		if err != nil {
			return nil, since, err
		}
		for _, change := range page.Changes {
			if change.Updated.After(latestUpdates[change.Number]) {
				latestUpdates[change.Number] = change.Updated
				changes = append(changes, change)
			}
		}
		if !page.HasMore || len(page.Changes) == 0 {
			return changes, horizon, nil
		}
		lastUpdate := page.Changes[len(page.Changes)-1].Updated
		switch {
		case !lastUpdate.After(since):
			offset += len(page.Changes)
		case pageCount >= maxPagesPerPoll && lastUpdate.Before(horizon):
			return changes, lastUpdate, nil
		default:
			since, offset = lastUpdate, 0
		}
	}
}

func minTime(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
