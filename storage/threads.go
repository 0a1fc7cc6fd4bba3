package storage

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"

	"github.com/backend-triage/triagebot/ingest"
)

const threads table[threadRecord] = "threads"

// Thread returns a case's messages as they were last read, or nil.
func (tx *Tx) Thread(caseID string) (*ingest.Thread, error) {
	record, err := threads.get(tx, hashKey(caseID))
	if record == nil {
		return nil, err
	}
	reader := blobReader{tx: tx}
	thread := reader.decodeThread(record)
	if reader.err != nil {
		return nil, reader.err
	}
	return thread, nil
}

// PutThread stores a case's thread. If a tracker has deleted or hidden one of the stored messages, it also deletes the
// case's cache entries, which may quote that message.
func (tx *Tx) PutThread(thread *ingest.Thread) error {
	key := hashKey(thread.ID)
	if !tx.hasMails(thread.ID) {
		stored, err := threads.get(tx, key)
		if err == nil && stored != nil && isMessageRemoved(stored, thread) {
			err = tx.purgeCaches(thread.ID)
		}
		if err != nil {
			return err
		}
	}
	blobs := blobSet{}
	record := blobs.encodeThread(thread)
	return errors.Join(threads.put(tx, key, record), tx.setBlobs(string(threads), key, blobs))
}

func isMessageRemoved(stored *threadRecord, current *ingest.Thread) bool {
	attachmentCounts := make(map[string]int, len(current.Messages))
	for i := range current.Messages {
		attachmentCounts[current.Messages[i].ID] += len(current.Messages[i].Attachments)
	}
	for i := range stored.Messages {
		if count, exists := attachmentCounts[stored.Messages[i].ID]; !exists || count < len(stored.Messages[i].Attachments) {
			return true
		}
	}
	return false
}

func (tx *Tx) deleteThread(caseID string) error {
	key := hashKey(caseID)
	return errors.Join(threads.getBucket(tx).Delete(key), tx.setBlobs(string(threads), key, nil))
}

// HashThread returns a hash of the thread's stored form, which covers every byte and does not depend on Go identifiers.
func HashThread(thread *ingest.Thread) string {
	hash := sha256.New()
	// Only a date beyond the year 9999 fails to encode, and PutThread reports that.
	_ = json.NewEncoder(hash).Encode(blobSet{}.encodeThread(thread))
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
