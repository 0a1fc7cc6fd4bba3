package storage

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"
)

const (
	blobsBucket               = "blobs"
	blobRefsBucket            = "blob_refs"
	blobCounts     table[int] = "blob_counts"

	// maxInlineSize is the size in bytes up to which a blob would cost more than it saves.
	maxInlineSize = 1024
)

// textRecord is a string field that may be large or hold any bytes. Its JSON form is a string for short, valid UTF-8
// and {"blob": HASH} for everything else. Formats 1 and 2 stored every such field as a string, which decodes unchanged.
type textRecord struct {
	inline   string
	blobHash string
}

type blobReference struct {
	Hash string `json:"blob"`
}

// MarshalJSON implements json.Marshaler.
func (t textRecord) MarshalJSON() ([]byte, error) {
	if t.blobHash != "" {
		return json.Marshal(blobReference{Hash: t.blobHash})
	}
	return json.Marshal(t.inline)
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *textRecord) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, &t.inline)
	}
	var reference blobReference
	err := json.Unmarshal(data, &reference)
	t.blobHash = reference.Hash
	return err
}

// blobSet collects the blobs of one record while it is encoded: each content by its SHA-256 hash.
type blobSet map[[sha256.Size]byte]string

// encodeText returns the stored form of content, and adds content to the set unless it is stored inline.
func (s blobSet) encodeText(content string) textRecord {
	if len(content) <= maxInlineSize && utf8.ValidString(content) {
		return textRecord{inline: content}
	}
	hash := sha256.Sum256([]byte(content))
	s[hash] = content
	return textRecord{blobHash: hex.EncodeToString(hash[:])}
}

// setBlobs makes blobs the only ones that the record at key in bucketName references. It stores the new ones, and deletes
// those that lose their last reference. Call it whenever such a record is written, and with nil when it is deleted.
func (tx *Tx) setBlobs(bucketName string, key []byte, blobs blobSet) error {
	references, referrer := tx.bucket(blobRefsBucket), slices.Concat([]byte(bucketName), []byte{0}, key)
	oldHashes := bytes.Clone(references.Get(referrer))
	added := maps.Clone(blobs)
	for hash := range slices.Chunk(oldHashes, sha256.Size) {
		if _, isKept := blobs[[sha256.Size]byte(hash)]; isKept {
			delete(added, [sha256.Size]byte(hash))
		} else if err := tx.releaseBlob(hash); err != nil {
			return err
		}
	}
	for hash, content := range added {
		if err := tx.retainBlob(hash[:], content); err != nil {
			return err
		}
	}
	if len(blobs) == 0 {
		return references.Delete(referrer)
	}
	var newHashes []byte
	for hash := range blobs {
		newHashes = append(newHashes, hash[:]...)
	}
	return references.Put(referrer, newHashes)
}

func (tx *Tx) retainBlob(hash []byte, content string) error {
	count, err := blobCounts.get(tx, hash)
	if err != nil {
		return err
	}
	if count == nil {
		return errors.Join(tx.bucket(blobsBucket).Put(hash, []byte(content)), blobCounts.put(tx, hash, new(1)))
	}
	return blobCounts.put(tx, hash, new(*count+1))
}

func (tx *Tx) releaseBlob(hash []byte) error {
	count, err := blobCounts.get(tx, hash)
	if err != nil {
		return err
	}
	if count != nil && *count > 1 {
		return blobCounts.put(tx, hash, new(*count-1))
	}
	return errors.Join(tx.bucket(blobsBucket).Delete(hash), blobCounts.getBucket(tx).Delete(hash))
}

// blobReader resolves the text fields of a record. Check err once, after the last field.
type blobReader struct {
	tx  *Tx
	err error
}

// decodeText returns the content of record, which stays valid after the transaction.
func (r *blobReader) decodeText(record textRecord) string {
	if record.blobHash == "" {
		return record.inline
	}
	hash, err := hex.DecodeString(record.blobHash)
	content := r.tx.bucket(blobsBucket).Get(hash)
	if err != nil || content == nil {
		r.err = cmp.Or(r.err, fmt.Errorf("blob %s is missing: %w", record.blobHash, ErrDamaged))
	}
	return string(content)
}
