package daemon

import (
	"context"
	"encoding/json"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/storage"
)

// clockTolerance is the largest offset between a service's clock and the local clock that is ignored.
const clockTolerance = time.Minute

// loadProgress loads the cursor and first start time of the named source. [New] stores a record for each source.
func (d *Daemon) loadProgress(name string) (*storage.Source, error) {
	return storage.Read(d.Store, func(tx *storage.Tx) (*storage.Source, error) { return tx.Source(name) })
}

// pollTracker enqueues a read of each case that changed on the tracker, and advances the cursor in the same commit.
func (d *Daemon) pollTracker(ctx context.Context, name string, t tracker) error {
	progress, err := d.loadProgress(name)
	if err != nil {
		return err
	}
	previous, err := decodeCursor(progress)
	if err != nil {
		return err
	}
	ids, cursor, err := t.listChanged(ctx, previous)
	if err != nil {
		return err
	}
	if skew := cursor.Clocks.Skew(); (skew - previous.Clocks.Skew()).Abs() > clockTolerance {
		d.Log.Warn("the offset between the tracker's clock and the local clock changed",
			"source", name, "offset", skew.Round(time.Second))
	}
	progress.FirstStart = adjustFirstStart(progress, previous.Clocks, cursor.Clocks)
	progress.Cursor, err = json.Marshal(cursor)
	if err != nil {
		return err
	}
	d.metrics.events.WithLabelValues(name, "poll").Add(float64(len(ids)))
	return d.Store.Update(func(tx *storage.Tx) error {
		for _, id := range ids {
			if err := d.enqueueRead(tx, id, name); err != nil {
				return err
			}
		}
		return tx.PutSource(name, progress)
	})
}

// decodeCursor returns the stored cursor, or one at progress.FirstStart if there is no usable one.
func decodeCursor(progress *storage.Source) (remote.Cursor, error) {
	now := time.Now()
	if progress.Cursor != nil {
		var cursor remote.Cursor
		err := json.Unmarshal(progress.Cursor, &cursor)
		// A cursor in the future without clock readings has hidden the changes of an unknown period.
		if err != nil || !cursor.Clocks.Local.IsZero() || !cursor.Since.After(now) {
			return cursor, err
		}
	}
	start := progress.FirstStart
	if start.After(now) {
		start = now
	}
	return remote.Cursor{Since: start.Add(-clockTolerance), Clocks: remote.Clocks{Tracker: start, Local: start}}, nil
}

// adjustFirstStart returns progress.FirstStart on the tracker's clock, which sets the creation time of reports.
func adjustFirstStart(progress *storage.Source, previous, current remote.Clocks) time.Time {
	firstStart := progress.FirstStart
	switch {
	case progress.Cursor == nil && current.Skew().Abs() > clockTolerance:
		return firstStart.Add(current.Skew())
	case firstStart.After(current.Local) && firstStart.After(current.Tracker.Add(clockTolerance)):
		// FirstStart came from a clock that has since been corrected, and would mark every new report as old.
		return current.Tracker.Add(-current.Local.Sub(previous.Local).Abs() - time.Second)
	}
	return firstStart
}
