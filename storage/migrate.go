package storage

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// The migration to format 3 first moves the buckets whose layout changed into migrationBucket, in the transaction that
// raises the format number. It then drains them in chunks, so memory is bounded and the next Open resumes after a kill.
const (
	migrationBucket = "migration"

	migrationChunkRecords = 1000
	migrationChunkBytes   = 16 << 20
)

// legacyConverters maps the name of each such bucket to the function that stores one of its records in format 3.
var legacyConverters = map[string]func(tx *Tx, key, value []byte) error{
	string(mails):        convertLegacyMail,
	string(outcomeCache): convertLegacyOutcome,
	string(replyCache):   convertLegacyReply,
}

func (tx *Tx) startMigration() error {
	pending, err := tx.bolt.CreateBucket([]byte(migrationBucket))
	if err != nil {
		return err
	}
	for name := range legacyConverters {
		if tx.bucket(name) != nil {
			err = errors.Join(err, tx.bolt.MoveBucket([]byte(name), nil, pending))
		}
	}
	return err
}

func (s *Store) finishMigration() error {
	for {
		isPending, err := Read(s, func(tx *Tx) (bool, error) { return tx.bucket(migrationBucket) != nil, nil })
		if !isPending {
			return err
		}
		if err := s.Update((*Tx).migrateChunk); err != nil {
			return fmt.Errorf("migrating to format %d: %w", currentFormat, err)
		}
	}
}

func (tx *Tx) migrateChunk() error {
	pending := tx.bucket(migrationBucket)
	name, _ := pending.Cursor().First()
	if name == nil {
		return tx.bolt.DeleteBucket([]byte(migrationBucket))
	}
	legacy, convertRecord := pending.Bucket(name), legacyConverters[string(name)]
	for recordCount, byteCount := 0, 0; recordCount < migrationChunkRecords && byteCount < migrationChunkBytes; recordCount++ {
		key, value := legacy.Cursor().First()
		if key == nil {
			return pending.DeleteBucket(name)
		}
		byteCount += len(value)
		if err := errors.Join(convertRecord(tx, bytes.Clone(key), value), legacy.Delete(key)); err != nil {
			return fmt.Errorf("record %x of bucket %q: %w", key, name, err)
		}
	}
	return nil
}

func convertLegacyMail(tx *Tx, key, value []byte) error {
	var record struct {
		mailRecord
		Raw []byte `json:"raw"`
	}
	if err := json.Unmarshal(value, &record); err != nil {
		return err
	}
	return tx.putMail(key[:sha256.Size], new(record.toMail(record.Raw)))
}

// legacyOutcome is a cached run of formats 1 and 2. gob matches fields by name, so these must not be renamed.
type legacyOutcome struct {
	Exits []legacyExit
	Files []legacyFile
	Where string
}

type legacyExit struct {
	Status                        int
	Signal, Limit, Stdout, Stderr string
	NotStarted                    bool
	CPU                           time.Duration
}

type legacyFile struct{ Name, Content string }

func convertLegacyOutcome(tx *Tx, key, value []byte) error {
	var outcome legacyOutcome
	if len(value) < timestampSize || gob.NewDecoder(bytes.NewReader(value[timestampSize:])).Decode(&outcome) != nil {
		return nil //nolint:nilerr // A corrupt cache entry is dropped, and its job runs again.
	}
	blobs := blobSet{}
	payload, err := json.Marshal(outcomeRecord{
		Runner: outcome.Where,
		Files: mapSlice(outcome.Files, func(f legacyFile) fileRecord {
			return fileRecord{Name: f.Name, Content: blobs.encodeText(f.Content)}
		}),
		Exits: mapSlice(outcome.Exits, func(e legacyExit) exitRecord {
			return exitRecord{
				Status: e.Status, Signal: e.Signal, NotStarted: e.NotStarted, Limit: e.Limit,
				Stdout: blobs.encodeText(e.Stdout), Stderr: blobs.encodeText(e.Stderr), CPUTime: e.CPU,
			}
		}),
	})
	if err != nil {
		return err
	}
	entry := cacheEntry{timestamp: value[:timestampSize], ownerKey: unknownOwnerKey, payload: payload, blobs: blobs}
	return outcomeCache.putEntry(tx, key, entry)
}

func convertLegacyReply(tx *Tx, key, value []byte) error {
	if len(value) < timestampSize {
		return nil
	}
	entry := cacheEntry{timestamp: value[:timestampSize], ownerKey: unknownOwnerKey, payload: value[timestampSize:]}
	return replyCache.putEntry(tx, key, entry)
}
