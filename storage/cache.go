package storage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"
)

// cacheBucket is a bucket whose values are the time of writing, the key of the owning case, and a payload.
type cacheBucket string

const (
	outcomeCache cacheBucket = "outcomes"
	replyCache   cacheBucket = "replies"

	cacheOwnersBucket = "cache_owners"

	timestampSize   = 8
	cacheHeaderSize = timestampSize + sha256.Size
	// expiryChunkSize is the number of entries examined per transaction. Other writers can run between two transactions.
	expiryChunkSize = 2000
)

// unknownOwnerKey owns the entries that were written without WithCacheOwner, or by formats 1 and 2.
var unknownOwnerKey = make([]byte, sha256.Size)

type cacheOwnerKey struct{}

// WithCacheOwner returns a context whose cached runs and model replies belong to the case caseID.
func WithCacheOwner(ctx context.Context, caseID string) context.Context {
	return context.WithValue(ctx, cacheOwnerKey{}, caseID)
}

type cacheEntry struct {
	timestamp, ownerKey, payload []byte
	blobs                        blobSet
}

func encodeTimestamp(t time.Time) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(t.Unix())) //nolint:gosec // The time is after 1970.
}

// getPayload returns nil if there is no entry at key.
func (c cacheBucket) getPayload(tx *Tx, key []byte) []byte {
	value := tx.bucket(string(c)).Get(key)
	if len(value) < cacheHeaderSize {
		return nil
	}
	return value[cacheHeaderSize:]
}

// saveEntry stores payload for the owner in ctx, in a group commit.
func (c cacheBucket) saveEntry(ctx context.Context, store *Store, name string, payload []byte, blobs blobSet) error {
	return store.UpdateInGroup(func(tx *Tx) error {
		entry := cacheEntry{timestamp: encodeTimestamp(time.Now()), ownerKey: unknownOwnerKey, payload: payload, blobs: blobs}
		if caseID, hasOwner := ctx.Value(cacheOwnerKey{}).(string); hasOwner {
			entry.ownerKey = hashKey(caseID)
			if threads.getBucket(tx).Get(entry.ownerKey) == nil {
				return nil // The case was deleted or merged while its job ran.
			}
		}
		return c.putEntry(tx, hashKey(name), entry)
	})
}

func (c cacheBucket) putEntry(tx *Tx, key []byte, entry cacheEntry) error {
	return errors.Join(
		c.deleteEntry(tx, key),
		tx.bucket(string(c)).Put(key, slices.Concat(entry.timestamp, entry.ownerKey, entry.payload)),
		tx.bucket(cacheOwnersBucket).Put(slices.Concat(entry.ownerKey, key, []byte(c)), []byte{}),
		tx.setBlobs(string(c), key, entry.blobs),
	)
}

func (c cacheBucket) deleteEntry(tx *Tx, key []byte) error {
	value := tx.bucket(string(c)).Get(key)
	if len(value) < cacheHeaderSize {
		return nil
	}
	return errors.Join(
		tx.bucket(cacheOwnersBucket).Delete(slices.Concat(value[timestampSize:cacheHeaderSize], key, []byte(c))),
		tx.bucket(string(c)).Delete(key),
		tx.setBlobs(string(c), key, nil),
	)
}

// purgeCaches deletes every cache entry that may derive from a case: its own, and those without a known owner.
func (tx *Tx) purgeCaches(caseID string) error {
	return errors.Join(tx.deleteOwnedCacheEntries(hashKey(caseID)), tx.deleteOwnedCacheEntries(unknownOwnerKey))
}

func (tx *Tx) deleteOwnedCacheEntries(ownerKey []byte) error {
	for _, indexKey := range listKeys(tx.bucket(cacheOwnersBucket), ownerKey) {
		key, cache := indexKey[sha256.Size:2*sha256.Size], cacheBucket(indexKey[2*sha256.Size:])
		if err := cache.deleteEntry(tx, key); err != nil {
			return err
		}
	}
	return nil
}

// ExpireCaches deletes the runs and model replies that were cached before cutoff.
func (s *Store) ExpireCaches(cutoff time.Time) error {
	for _, cache := range []cacheBucket{outcomeCache, replyCache} {
		for startKey := []byte{}; startKey != nil; {
			err := s.Update(func(tx *Tx) (err error) {
				startKey, err = cache.expireChunk(tx, startKey, encodeTimestamp(cutoff))
				return err
			})
			if err != nil {
				return fmt.Errorf("expiring entries of bucket %q: %w", cache, err)
			}
		}
	}
	return nil
}

// expireChunk returns the key at which the next chunk starts, or nil at the end of the bucket.
func (c cacheBucket) expireChunk(tx *Tx, startKey, cutoff []byte) (nextKey []byte, err error) {
	var expiredKeys [][]byte
	cursor := tx.bucket(string(c)).Cursor()
	key, value := cursor.Seek(startKey)
	for entryCount := 0; key != nil && entryCount < expiryChunkSize; entryCount++ {
		if bytes.Compare(value, cutoff) < 0 {
			expiredKeys = append(expiredKeys, bytes.Clone(key))
		}
		key, value = cursor.Next()
	}
	nextKey = bytes.Clone(key)
	// Deleting while advancing a cursor would skip keys.
	for _, key := range expiredKeys {
		if err := c.deleteEntry(tx, key); err != nil {
			return nil, err
		}
	}
	return nextKey, nil
}
