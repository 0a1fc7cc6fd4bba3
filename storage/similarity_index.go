package storage

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/backend-triage/triagebot/triage"
	"github.com/backend-triage/triagebot/triage/similarity"
)

const (
	documentsBucket = "documents"
	postingsBucket  = "postings"

	// unindexedKey is in metaBucket while the cases of an older store are being indexed. Its value is the key of the next case.
	unindexedKey = "unindexed"
)

func (tx *Tx) getSimilarityIndex() similarity.Index {
	documents := tx.bucket(documentsBucket)
	documents.FillPercent = 1 // Documents are appended, so bbolt's default would leave each page half empty.
	return similarity.Index{Documents: documents, Postings: tx.bucket(postingsBucket)}
}

// indexCase adds c to the similarity index or replaces it there, and sets summary.documentNumber.
// isSameContent is true if the indexed document was built from the same thread as c.
func (tx *Tx) indexCase(c triage.Case, summary *Summary, isSameContent bool) error {
	index := tx.getSimilarityIndex()
	if c.ReportTerms == nil {
		thread, err := tx.Thread(c.ID)
		if err != nil {
			return err
		}
		if thread != nil {
			c.ReportTerms = triage.ExtractTerms(thread)
		} else if summary.isIndexed && isSameContent {
			// The triage command stores no thread, so only the index has the report's terms.
			indexed, err := index.Load(summary.documentNumber)
			if err != nil {
				return err
			}
			c.ReportTerms = indexed.Terms
		}
	}
	if summary.isIndexed {
		return index.Replace(summary.documentNumber, c.BuildDocument())
	}
	var err error
	summary.documentNumber, err = index.Add(c.BuildDocument())
	summary.isIndexed = true
	return err
}

func (tx *Tx) unindexCase(id string) error {
	summary, err := tx.Summary(id)
	if summary == nil || !summary.isIndexed {
		return err
	}
	return tx.getSimilarityIndex().Delete(summary.documentNumber)
}

// startIndexing schedules the indexing of all cases, if the store has no similarity index yet.
func (tx *Tx) startIndexing() error {
	if tx.bucket(documentsBucket) != nil || tx.bucket(string(cases)) == nil {
		return nil
	}
	return tx.bucket(metaBucket).Put([]byte(unindexedKey), []byte{0})
}

// finishIndexing indexes the scheduled cases in chunks, so memory is bounded and the next Open resumes after a kill.
func (s *Store) finishIndexing() error {
	for {
		isPending, err := Read(s, func(tx *Tx) (bool, error) { return tx.bucket(metaBucket).Get([]byte(unindexedKey)) != nil, nil })
		if !isPending {
			return err
		}
		if err := s.Update((*Tx).indexChunk); err != nil {
			return fmt.Errorf("building the search index: %w", err)
		}
	}
}

func (tx *Tx) indexChunk() error {
	meta, cursor := tx.bucket(metaBucket), cases.getBucket(tx).Cursor()
	key, data := cursor.Seek(meta.Get([]byte(unindexedKey)))
	for count := 0; key != nil && count < migrationChunkRecords; count++ {
		// A damaged record must not keep the store from opening. Reading that case reports the damage.
		if record, err := cases.decode(data); err == nil {
			if err := tx.indexRecord(record); err != nil {
				return fmt.Errorf("case %q: %w", record.ID, err)
			}
		}
		key, data = cursor.Next()
	}
	if key == nil {
		return meta.Delete([]byte(unindexedKey))
	}
	return meta.Put([]byte(unindexedKey), bytes.Clone(key))
}

func (tx *Tx) indexRecord(record *caseRecord) error {
	reader := blobReader{tx: tx}
	c := reader.decodeCase(*record)
	summary, err := tx.Summary(c.ID)
	if summary == nil {
		return errors.Join(err, tx.updateSummary(&c, false))
	}
	return errors.Join(reader.err, tx.indexCase(c, summary, false), tx.putSummary(summary))
}
