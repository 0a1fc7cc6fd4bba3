package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
	"unsafe"

	bolt "go.etcd.io/bbolt"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
)

// Each dashboard page scans all summaries directly from the file, so that memory use is independent of the number of
// cases. Decoding JSON or gob is ten times too slow for that, so summaries have a custom binary layout.
const (
	listingBucket                  = "listing"
	listedTimes   table[time.Time] = "listed"
	// jsonSummaries held the summaries in format 1.
	jsonSummaries table[Summary] = "summaries"

	timeSize = 12
	// headerSize covers the byte of flags and the four times.
	headerSize = 1 + 4*timeSize
	// indexedFlag is set in the first byte if a document number of numberSize bytes follows the times.
	indexedFlag = 1 << 7
	numberSize  = 4
)

var errDamagedSummary = fmt.Errorf("a stored record in %q is damaged", listingBucket)

// appendTime appends an encoding of t that sorts later times first.
func appendTime(data []byte, t time.Time) []byte {
	data = binary.BigEndian.AppendUint64(data, uint64(t.Unix())^(1<<63-1)) //nolint:gosec // readTime undoes it.
	return binary.BigEndian.AppendUint32(data, ^uint32(t.Nanosecond()))    //nolint:gosec // It is under 1e9.
}

func readTime(data []byte) time.Time {
	seconds := int64(binary.BigEndian.Uint64(data) ^ (1<<63 - 1)) //nolint:gosec // It was an int64.
	return time.Unix(seconds, int64(^binary.BigEndian.Uint32(data[8:]))).UTC()
}

func buildListingKey(id string, opened time.Time) []byte {
	return append(appendTime(nil, opened), hashKey(id)...)
}

// encode returns the stored form of s. Changing the order of its fields requires a new format.
func (s *Summary) encode() []byte {
	s.searchText = strings.ToLower(s.ID + "\n" + s.Title + "\n" + s.Signature + "\n" + s.Fingerprint)
	data := []byte{0}
	for i, flag := range []bool{s.Public, s.Closed, s.Regression} {
		if flag {
			data[0] |= 1 << i
		}
	}
	for _, t := range []time.Time{s.Opened, s.Stored, s.VerdictChanged, s.UnansweredSince} {
		data = appendTime(data, t)
	}
	if s.isIndexed {
		data[0] |= indexedFlag
		data = binary.BigEndian.AppendUint32(data, uint32(s.documentNumber))
	}
	texts := []string{
		s.ID, s.Title, s.URL, s.Source, string(s.Kind), string(s.Verdict), s.Description, s.Signature, s.Fingerprint, s.searchText,
	}
	for _, text := range append(texts, s.Targets...) {
		data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
	}
	return data
}

// decode overwrites s with the record in data. It reuses the capacity of s.Targets.
// The strings are slices of one copy of data, which stays valid after the transaction.
func (s *Summary) decode(data []byte) error { return s.decodeShared(data, string(data)) }

// decodeShared is decode with strings that are slices of content, which has the same bytes as data.
func (s *Summary) decodeShared(data []byte, content string) error {
	s.documentNumber, s.isIndexed = readDocumentNumber(data)
	offset := headerSize
	if len(data) > 0 && data[0]&indexedFlag != 0 {
		offset += numberSize
	}
	if len(data) < offset {
		return errDamagedSummary
	}
	s.Public, s.Closed, s.Regression = data[0]&1 != 0, data[0]&2 != 0, data[0]&4 != 0
	s.Opened, s.Stored = readTime(data[1:]), readTime(data[1+timeSize:])
	s.VerdictChanged, s.UnansweredSince = readTime(data[1+2*timeSize:]), readTime(data[1+3*timeSize:])
	// Formats 1 and 2 copied Stored to Opened for a report without a date.
	if s.Opened.Equal(s.Stored) {
		s.Opened = time.Time{}
	}
	texts := textReader{data: data, content: content, offset: offset}
	s.ID, s.Title, s.URL, s.Source = texts.readText(), texts.readText(), texts.readText(), texts.readText()
	s.Kind, s.Verdict = classify.Kind(texts.readText()), repro.Verdict(texts.readText())
	s.Description, s.Signature, s.Fingerprint, s.searchText = texts.readText(), texts.readText(), texts.readText(), texts.readText()
	s.Targets = s.Targets[:0]
	for texts.offset < len(data) {
		s.Targets = append(s.Targets, texts.readText())
	}
	if texts.isDamaged {
		return errDamagedSummary
	}
	return nil
}

// readDocumentNumber returns the number in the similarity index of the encoded summary in data.
func readDocumentNumber(data []byte) (number int, isIndexed bool) {
	if len(data) < headerSize+numberSize || data[0]&indexedFlag == 0 {
		return 0, false
	}
	return int(binary.BigEndian.Uint32(data[headerSize:])), true
}

// textReader reads the length-prefixed strings of data, as slices of content.
type textReader struct {
	data      []byte
	content   string
	offset    int
	isDamaged bool
}

func (r *textReader) readText() string {
	length, size := binary.Uvarint(r.data[r.offset:])
	start := r.offset + size
	if size <= 0 || length > uint64(len(r.data[start:])) {
		r.offset, r.isDamaged = len(r.data), true
		return ""
	}
	text := r.content[start:][:length]
	r.offset = start + len(text)
	return text
}

func (tx *Tx) getListingBucket() *bolt.Bucket { return tx.bolt.Bucket([]byte(listingBucket)) }

// Summary returns a case's summary, or nil.
func (tx *Tx) Summary(id string) (*Summary, error) {
	opened, err := listedTimes.get(tx, hashKey(id))
	if opened == nil {
		return nil, err
	}
	s := &Summary{Targets: []string{}}
	if err := s.decode(tx.getListingBucket().Get(buildListingKey(id, *opened))); err != nil {
		return nil, err
	}
	return s, nil
}

// Summaries yields every case's summary, newest first, within one transaction. It reuses one Summary, so the caller
// must Clone those that it retains. An error ends the sequence.
func (s *Store) Summaries() iter.Seq2[*Summary, error] {
	return func(yield func(*Summary, error) bool) {
		err := s.View(func(tx *Tx) error {
			row, cursor := new(Summary), tx.getListingBucket().Cursor()
			for key, data := cursor.First(); key != nil; key, data = cursor.Next() {
				if err := row.decode(data); err != nil || !yield(row, nil) {
					return err
				}
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// ScanSummaries calls visit for every case's summary. It takes half the time of Summaries, because the strings point into the
// database file: visit must not retain the summary or any of its strings.
func (s *Store) ScanSummaries(visit func(*Summary)) error {
	return s.View(func(tx *Tx) error { return tx.scanSummaries(nil, func(row *Summary, _ []byte) { visit(row) }) })
}

// scanSummaries is ScanSummaries within a transaction. visit also gets the encoded record, and must not use tx. If mayMatch
// is not nil, the records for which it is false are not decoded.
func (tx *Tx) scanSummaries(mayMatch func(data []byte) bool, visit func(row *Summary, data []byte)) error {
	// Finding the records takes about as long as decoding them, so a second goroutine does it.
	const batchSize, maxPendingBatches = 512, 8
	batches := make(chan [][]byte, maxPendingBatches)
	go func() {
		defer close(batches)
		batch, cursor := make([][]byte, 0, batchSize), tx.getListingBucket().Cursor()
		for key, data := cursor.First(); key != nil; key, data = cursor.Next() {
			if mayMatch == nil || mayMatch(data) {
				batch = append(batch, data)
			}
			if len(batch) == batchSize {
				batches <- batch
				batch = make([][]byte, 0, batchSize)
			}
		}
		batches <- batch
	}()
	// The goroutine must not outlive the transaction, even after an error or a panic.
	defer func() {
		for range batches {
			continue
		}
	}()
	row := new(Summary)
	for batch := range batches {
		for _, data := range batch {
			if err := row.decodeShared(data, unsafe.String(unsafe.SliceData(data), len(data))); err != nil {
				return err
			}
			visit(row, data)
		}
	}
	return nil
}

func (tx *Tx) putSummary(s *Summary) error {
	key, data := buildListingKey(s.ID, s.getListedTime()), s.encode()
	if bytes.Equal(tx.getListingBucket().Get(key), data) {
		return nil
	}
	return errors.Join(tx.deleteSummary(s.ID), listedTimes.put(tx, hashKey(s.ID), new(s.getListedTime())),
		tx.getListingBucket().Put(key, data))
}

func (tx *Tx) deleteSummary(id string) error {
	opened, err := listedTimes.get(tx, hashKey(id))
	if opened == nil {
		return err
	}
	return errors.Join(tx.getListingBucket().Delete(buildListingKey(id, *opened)), listedTimes.getBucket(tx).Delete(hashKey(id)))
}

// convertSummaries migrates the summaries of format 1. It inserts in key order, since any other order takes quadratic
// time within one transaction.
func (tx *Tx) convertSummaries() error {
	if jsonSummaries.getBucket(tx) == nil {
		return nil
	}
	all, err := jsonSummaries.list(tx, nil, nil)
	for i := 0; i < len(all) && err == nil; i++ {
		err = listedTimes.put(tx, hashKey(all[i].ID), &all[i].Opened)
	}
	slices.SortStableFunc(all, func(a, b Summary) int { return b.Opened.Compare(a.Opened) })
	for i := 0; i < len(all) && err == nil; i++ {
		err = tx.getListingBucket().Put(buildListingKey(all[i].ID, all[i].Opened), all[i].encode())
	}
	return errors.Join(err, tx.bolt.DeleteBucket([]byte(jsonSummaries)))
}
