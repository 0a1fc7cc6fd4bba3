package storage

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/backend-triage/triagebot/repro"
)

// outcomeRecord is the stored form of repro.Outcome.
type outcomeRecord struct {
	Exits  []exitRecord `json:"exits"`
	Files  []fileRecord `json:"files,omitempty"`
	Runner string       `json:"runner,omitempty"`
}

type exitRecord struct {
	Status     int           `json:"status"`
	Signal     string        `json:"signal,omitempty"`
	NotStarted bool          `json:"not_started,omitempty"`
	Limit      string        `json:"limit,omitempty"`
	Stdout     textRecord    `json:"stdout,omitzero"`
	Stderr     textRecord    `json:"stderr,omitzero"`
	CPUTime    time.Duration `json:"cpu_ns"`
}

func (s blobSet) encodeOutcome(outcome repro.Outcome) outcomeRecord {
	return outcomeRecord{
		Runner: outcome.Where,
		Files:  mapSlice(outcome.Files, s.encodeFile),
		Exits: mapSlice(outcome.Exits, func(e repro.Exit) exitRecord {
			return exitRecord{
				Status: e.Status, Signal: e.Signal, NotStarted: e.NotStarted, Limit: string(e.Limit),
				Stdout: s.encodeText(e.Stdout), Stderr: s.encodeText(e.Stderr), CPUTime: e.CPU,
			}
		}),
	}
}

func (r *blobReader) decodeOutcome(record outcomeRecord) repro.Outcome {
	return repro.Outcome{
		Where: record.Runner,
		Files: mapSlice(record.Files, r.decodeFile),
		Exits: mapSlice(record.Exits, func(e exitRecord) repro.Exit {
			return repro.Exit{
				Status: e.Status, Signal: e.Signal, NotStarted: e.NotStarted, Limit: repro.Limit(e.Limit),
				Stdout: r.decodeText(e.Stdout), Stderr: r.decodeText(e.Stderr), CPU: e.CPUTime,
			}
		}),
	}
}

// Outcome returns the outcome cached under key. Together with SaveOutcome, it implements runner.Cache.
func (s *Store) Outcome(key string) (outcome repro.Outcome, found bool, err error) {
	err = s.View(func(tx *Tx) error {
		payload := outcomeCache.getPayload(tx, hashKey(key))
		if payload == nil {
			return nil
		}
		var record outcomeRecord
		if err := json.Unmarshal(payload, &record); err != nil {
			return err
		}
		reader := blobReader{tx: tx}
		outcome, found = reader.decodeOutcome(record), true
		return reader.err
	})
	if err != nil {
		return repro.Outcome{}, false, fmt.Errorf("reading a cached run: %w", err)
	}
	return outcome, found, nil
}

// SaveOutcome caches an outcome for the case that [WithCacheOwner] put in ctx. Concurrent calls share a commit.
func (s *Store) SaveOutcome(ctx context.Context, key string, outcome repro.Outcome) error {
	blobs := blobSet{}
	payload, err := json.Marshal(blobs.encodeOutcome(outcome))
	if err == nil {
		err = outcomeCache.saveEntry(ctx, s, key, payload, blobs)
	}
	if err != nil {
		return fmt.Errorf("caching a run in %s: %w", s.db.Path(), err)
	}
	return nil
}
