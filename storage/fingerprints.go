package storage

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/backend-triage/triagebot/triage"
	"github.com/backend-triage/triagebot/triage/similarity"
)

const fingerprints table[caseLink] = "fingerprints"

type caseLink struct {
	ID  string `json:"id"`
	URL string `json:"url,omitempty"`
}

// hashFingerprint keeps local cases apart from public ones, so that a lookup for a comment cannot find them.
func hashFingerprint(fingerprint string, visibility similarity.Visibility) []byte {
	hash := hashKey(fingerprint)
	if visibility == similarity.Local {
		hash[0] ^= 1
	}
	return hash
}

// buildIndexPrefix returns the key prefix of c in fingerprints, which sorts by opening time with undated cases last. It
// returns nil if c is nil, is private or has no fingerprint.
func buildIndexPrefix(c *triage.Case) []byte {
	if c == nil || c.Visibility() == similarity.Private || c.Fingerprint == "" {
		return nil
	}
	opened := uint64(math.MaxUint64)
	if !c.Opened.IsZero() {
		opened = uint64(max(c.Opened.Unix(), 0))
	}
	return binary.BigEndian.AppendUint64(hashFingerprint(c.Fingerprint, c.Visibility()), opened)
}

// updateFingerprintIndex replaces the index entry of before with that of after. Either may be nil.
func (tx *Tx) updateFingerprintIndex(before, after *triage.Case) error {
	oldPrefix, newPrefix := buildIndexPrefix(before), buildIndexPrefix(after)
	if bytes.Equal(oldPrefix, newPrefix) {
		return nil
	}
	if oldPrefix != nil {
		if err := fingerprints.prune(tx, oldPrefix, func(link *caseLink) bool { return link.ID == before.ID }); err != nil {
			return err
		}
	}
	if newPrefix == nil {
		return nil
	}
	// The sequence number orders cases that were opened in the same second.
	sequence, err := fingerprints.getBucket(tx).NextSequence()
	if err != nil {
		return err
	}
	return fingerprints.put(tx, binary.BigEndian.AppendUint64(newPrefix, sequence), &caseLink{ID: after.ID, URL: after.URL})
}

// MarkPrivate marks a case as private, which removes it from the digest and the fingerprint index. It returns the ids of the
// public cases that are marked as its duplicates.
func (tx *Tx) MarkPrivate(id string) (duplicateIDs []string, err error) {
	c, err := tx.Case(id)
	if c == nil || !c.Public {
		return nil, err
	}
	similarCases, err := fingerprints.list(tx, hashFingerprint(c.Fingerprint, similarity.Public), nil)
	if err != nil {
		return nil, err
	}
	for _, link := range similarCases {
		other, err := tx.Case(link.ID)
		if err != nil {
			return nil, err
		}
		if other != nil && other.DuplicateOf == id {
			duplicateIDs = append(duplicateIDs, other.ID)
		}
	}
	c.Public = false
	return duplicateIDs, tx.PutCase(*c)
}

// FindFirstWithFingerprint implements [triage.DuplicateIndex].
func (tx *Tx) FindFirstWithFingerprint(fingerprint string, visibility similarity.Visibility) (id, url string, found bool, err error) {
	prefix := hashFingerprint(fingerprint, visibility)
	key, data := fingerprints.getBucket(tx).Cursor().Seek(prefix)
	if !bytes.HasPrefix(key, prefix) {
		return "", "", false, nil
	}
	first, err := fingerprints.decode(data)
	if err != nil {
		return "", "", false, err
	}
	return first.ID, first.URL, true, nil
}

// FindFirstWithFingerprint implements [triage.DuplicateIndex].
func (s *Store) FindFirstWithFingerprint(fingerprint string, visibility similarity.Visibility) (id, url string, found bool, err error) {
	err = s.View(func(tx *Tx) error {
		id, url, found, err = tx.FindFirstWithFingerprint(fingerprint, visibility)
		return err
	})
	return id, url, found, err
}
