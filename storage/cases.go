package storage

import (
	"errors"
	"fmt"

	"github.com/backend-triage/triagebot/triage"
)

const cases table[caseRecord] = "cases"

// Case returns the stored case with this id.
func (s *Store) Case(id string) (c triage.Case, found bool, err error) {
	stored, err := Read(s, func(tx *Tx) (*triage.Case, error) { return tx.Case(id) })
	if stored == nil {
		return c, false, err
	}
	return *stored, true, nil
}

// SaveCases stores all of the cases or none, as PutCase does.
// Every call waits for the disk: use a Batch for a stream of cases.
func (s *Store) SaveCases(all ...triage.Case) error {
	err := s.Update(func(tx *Tx) error {
		for _, c := range all {
			if err := tx.PutCase(c); err != nil {
				return fmt.Errorf("case %q: %w", c.ID, err)
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("saving cases in %s: %w", s.db.Path(), err)
	}
	return nil
}

// Case returns the stored case with this id, or nil.
func (tx *Tx) Case(id string) (*triage.Case, error) {
	record, err := cases.get(tx, hashKey(id))
	if record == nil {
		return nil, err
	}
	reader := blobReader{tx: tx}
	c := reader.decodeCase(*record)
	return &c, reader.err
}

// PutCase stores a case, replacing the one with its id.
// A case that was not run keeps the finding that an earlier run stored for the same content.
func (tx *Tx) PutCase(c triage.Case) error {
	earlier, err := tx.Case(c.ID)
	if err != nil {
		return err
	}
	isSameContent := earlier != nil && hasSameContent(earlier, &c)
	if c.Verdict == "" && isSameContent && earlier.Verdict != "" {
		c.Finding, c.Fingerprint = earlier.Finding, earlier.Fingerprint
	}
	if err := errors.Join(tx.updateFingerprintIndex(earlier, &c), tx.updateSummary(&c, isSameContent)); err != nil {
		return err
	}
	key, blobs := hashKey(c.ID), blobSet{}
	return errors.Join(cases.put(tx, key, blobs.encodeCase(&c)), tx.setBlobs(string(cases), key, blobs))
}

// hasSameContent reports whether two cases were triaged from the same input. Formats 1 and 2 stored no ContentHash.
func hasSameContent(stored, c *triage.Case) bool {
	if stored.ContentHash == "" {
		return stored.Reproducer == c.Reproducer && stored.Title == c.Title && len(stored.Messages) == len(c.Messages)
	}
	return stored.ContentHash == c.ContentHash
}

func (tx *Tx) deleteCase(id string) error {
	earlier, err := tx.Case(id)
	if earlier == nil {
		return err
	}
	if err := errors.Join(tx.updateFingerprintIndex(earlier, nil), tx.unindexCase(id), tx.deleteSummary(id)); err != nil {
		return err
	}
	return errors.Join(cases.getBucket(tx).Delete(hashKey(id)), tx.setBlobs(string(cases), hashKey(id), nil))
}
