package remote_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
)

// fakeTracker maps an issue number to the time of its last change.
type fakeTracker map[int]time.Time

func (issues fakeTracker) listChanges(since time.Time, offset int) (remote.Page, error) {
	const pageSize = 3
	var changes []remote.Change
	for number, updated := range issues {
		if !updated.Before(since) {
			changes = append(changes, remote.Change{Number: number, Updated: updated})
		}
	}
	slices.SortFunc(changes, func(a, b remote.Change) int { return cmp.Or(a.Updated.Compare(b.Updated), a.Number-b.Number) })
	end := min(offset+pageSize, len(changes))
	return remote.Page{Changes: changes[min(offset, end):end], HasMore: end < len(changes)}, nil
}

// poll advances cursor through a JSON round trip, deletes the reported issues from unread, and returns the change
// count.
func (issues fakeTracker) poll(t *testing.T, now remote.Clocks, cursor *remote.Cursor, unreported map[int]bool) int {
	t.Helper()
	changes, next, err := cursor.Advance(now, remote.DefaultOverlap, issues.listChanges)
	stored, _ := json.Marshal(next)
	*cursor = remote.Cursor{}
	if err != nil || json.Unmarshal(stored, cursor) != nil {
		t.Fatal(err)
	}
	for _, change := range changes {
		delete(unreported, change.Number)
	}
	return len(changes)
}

// Changes arrive in bursts, in the same second as a poll, and up to 30 seconds after their timestamp.
func TestEveryChangeIsReportedAndPollsConverge(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		now := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
		issues, unreported, cursor := fakeTracker{}, map[int]bool{}, remote.Cursor{Since: now.Add(-time.Minute)}
		poll := func() int { return issues.poll(t, remote.Clocks{Tracker: now, Local: now}, &cursor, unreported) }
		for range 300 {
			now = now.Add([]time.Duration{0, 0, 0, time.Second, 45 * time.Second}[random.IntN(5)])
			number, timestamp := random.IntN(200), now.Add(-time.Duration(random.IntN(2))*30*time.Second)
			if timestamp.Equal(now) || timestamp.After(issues[number]) {
				issues[number], unreported[number] = timestamp, true
			}
			if random.Uint64N(seed+1) == 0 {
				poll()
			}
		}
		now = now.Add(2 * time.Second)
		for pollCount := 0; poll() > 0; pollCount++ {
			if pollCount > 10 {
				t.Fatalf("seed %d: polls keep reporting changes", seed)
			}
		}
		if len(unreported) > 0 {
			t.Fatalf("seed %d: missed %v", seed, slices.Sorted(maps.Keys(unreported)))
		}
		now = now.Add(time.Hour)
		if poll() > 0 || len(cursor.Seen) > 0 {
			t.Fatalf("seed %d: cursor.Seen = %v, expected no entries", seed, cursor.Seen)
		}
	}
}

func TestClockErrorsHideNoChange(t *testing.T) {
	const day = 24 * time.Hour
	// Each field is the error of one clock during the middle third of the polls.
	type clockErrors struct{ reported, timestamps, local time.Duration }
	for name, skew := range map[string]clockErrors{
		"Date header ahead":    {reported: day},
		"Date header behind":   {reported: -day},
		"tracker clock ahead":  {reported: day, timestamps: day},
		"tracker clock behind": {reported: -day, timestamps: -day},
		"local clock ahead":    {local: day},
		"local clock behind":   {local: -day},
		"both clocks ahead":    {reported: day, timestamps: day, local: day},
		"both clocks behind":   {reported: -day, timestamps: -day, local: -day},
	} {
		now := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
		issues, cursor := fakeTracker{}, remote.Cursor{}
		issues[1000] = now.Add(-time.Hour)
		issues.poll(t, remote.Clocks{Tracker: now, Local: now}, &cursor, nil)
		for number := range 9 {
			current := []clockErrors{{}, skew, {}}[number/3]
			now = now.Add(5 * time.Minute)
			issues[number] = now.Add(current.timestamps)
			now = now.Add(5 * time.Minute)
			clocks := remote.Clocks{Tracker: now.Add(current.reported), Local: now.Add(current.local)}
			unreported := map[int]bool{number: true}
			changeCount := issues.poll(t, clocks, &cursor, unreported)
			if len(unreported) > 0 {
				t.Errorf("%s: issue %d was not reported", name, number)
			}
			if skew.timestamps == 0 && skew.local == 0 && changeCount != 1 {
				t.Errorf("%s: poll %d reported %d changes, expected 1", name, number, changeCount)
			}
		}
	}
}

func TestCursorInFutureMovesBack(t *testing.T) {
	now := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	issues, cursor := fakeTracker{1: now.Add(-10 * time.Second)}, remote.Cursor{Since: now.AddDate(1, 0, 0)}
	if changeCount := issues.poll(t, remote.Clocks{Tracker: now, Local: now}, &cursor, nil); changeCount != 1 || cursor.Since.After(now) {
		t.Errorf("got %d changes and Since = %v, expected 1 change and Since before %v", changeCount, cursor.Since, now)
	}
}
