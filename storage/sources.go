package storage

import (
	"encoding/json"
	"time"
)

const (
	sources    table[Source]    = "sources"
	deliveries table[time.Time] = "deliveries"
)

// Source is the read progress of a tracker or mailbox.
type Source struct {
	// FirstStart is when the daemon first watched the source. Older threads are not answered.
	FirstStart time.Time `json:"first_start"`
	// Cursor is opaque: the source's client defines its format.
	Cursor json.RawMessage `json:"cursor,omitempty"`
}

// Source returns a source's progress, or nil before its first start.
func (tx *Tx) Source(name string) (*Source, error) { return sources.get(tx, hashKey(name)) }

// PutSource stores a source's progress.
func (tx *Tx) PutSource(name string, source *Source) error {
	return sources.put(tx, hashKey(name), source)
}

// RecordDelivery records an event's id, and reports whether it is new.
func (tx *Tx) RecordDelivery(id string, arrived time.Time) (isNew bool, err error) {
	if deliveries.getBucket(tx).Get(hashKey(id)) != nil {
		return false, nil
	}
	return true, deliveries.put(tx, hashKey(id), &arrived)
}

// ExpireDeliveries deletes the ids of the events that arrived before cutoff.
func (tx *Tx) ExpireDeliveries(cutoff time.Time) error {
	return deliveries.prune(tx, nil, func(arrived *time.Time) bool { return arrived.Before(cutoff) })
}
