package similarity

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Table is a key-value table, such as a bbolt bucket. Get returns nil for a missing key.
type Table interface {
	Get(key []byte) []byte
	Put(key, value []byte) error
	Delete(key []byte) error
}

// Index is an inverted index. Its documents are numbered from 0, and keep their number when they are replaced.
type Index struct {
	// Documents maps a number to the document. Postings maps a segment's start and a shard to a postingList.
	Documents, Postings Table
}

type memoryTable map[string][]byte

func (t memoryTable) Get(key []byte) []byte { return t[string(key)] }

func (t memoryTable) Put(key, value []byte) error {
	t[string(key)] = value
	return nil
}

func (t memoryTable) Delete(key []byte) error {
	delete(t, string(key))
	return nil
}

// NewMemoryIndex returns an empty index that is not stored. It is not safe for concurrent use.
func NewMemoryIndex() Index { return Index{Documents: memoryTable{}, Postings: memoryTable{}} }

// Visibility determines the documents that may name a document as similar. Its values are stored.
type Visibility byte

// The visibilities.
const (
	// Private documents are never named.
	Private Visibility = iota
	// Local documents come from the operator's own files, and only other local documents name them.
	Local
	Public
)

// IsVisibleTo reports whether a document with the visibility viewer may name one with the visibility v.
func (v Visibility) IsVisibleTo(viewer Visibility) bool {
	return v == Public || v == Local && viewer == Local
}

// Document is the indexed form of a case.
type Document struct {
	ID         string
	Visibility Visibility
	Terms      Terms
}

// countKey is the key of the document count in Index.Postings. It sorts before every shard.
const countKey = "\x00"

func encodeNumber(number int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(number)) }

// Count returns the number of documents that were ever added.
func (x Index) Count() int {
	if data := x.Postings.Get([]byte(countKey)); len(data) == 4 {
		return int(binary.BigEndian.Uint32(data))
	}
	return 0
}

func (d *Document) encode() []byte {
	data := make([]byte, 0, 1+binary.MaxVarintLen32+len(d.ID)+postingSize*len(d.Terms))
	data = binary.AppendUvarint(append(data, byte(d.Visibility)), uint64(len(d.ID)))
	return appendPostings(append(data, d.ID...), d.Terms)
}

// Load returns the document with this number. A deleted document is private, and has no id and no terms.
func (x Index) Load(number int) (Document, error) {
	data := x.Documents.Get(encodeNumber(number))
	if len(data) == 0 {
		return Document{}, nil
	}
	idLength, size := binary.Uvarint(data[1:])
	if size <= 0 || idLength > uint64(len(data[1+size:])) {
		return Document{}, fmt.Errorf("document %d of the search index is damaged", number)
	}
	rest := data[1+size:]
	return Document{ID: string(rest[:idLength]), Visibility: Visibility(data[0]), Terms: postingList(rest[idLength:]).decode()}, nil
}

// Add adds a new document, and returns its number.
func (x Index) Add(document Document) (int, error) {
	number := x.Count()
	segments := listSegments(number + 1)
	merged := segments[len(segments)-1]
	var postings []posting
	for _, s := range listSegments(number)[len(segments)-1:] {
		for shard := range s.countShards() {
			list := postingList(x.Postings.Get(s.buildShardKey(shard)))
			for i := range list.length() {
				postings = append(postings, list.at(i).addOffset(s.start-merged.start))
			}
			if err := x.Postings.Delete(s.buildShardKey(shard)); err != nil {
				return 0, err
			}
		}
	}
	for _, term := range document.Terms {
		postings = append(postings, term.addOffset(number-merged.start))
	}
	slices.Sort(postings)
	for shard := range merged.countShards() {
		if err := x.putShard(merged, shard, cutShard(&postings, merged, shard)); err != nil {
			return 0, err
		}
	}
	return number, errors.Join(
		x.Documents.Put(encodeNumber(number), document.encode()), x.Postings.Put([]byte(countKey), encodeNumber(number+1)))
}

// cutShard removes the leading postings that belong to shard from *sorted, and returns them.
func cutShard(sorted *[]posting, s segment, shard int) []posting {
	all, count := *sorted, 0
	for count < len(all) && s.selectShard(all[count].hash()) == shard {
		count++
	}
	*sorted = all[count:]
	return all[:count]
}

func (x Index) putShard(s segment, shard int, postings []posting) error {
	if len(postings) == 0 {
		return x.Postings.Delete(s.buildShardKey(shard))
	}
	return x.Postings.Put(s.buildShardKey(shard), appendPostings(make([]byte, 0, postingSize*len(postings)), postings))
}

// Replace replaces the document with this number. None of its old terms remains.
func (x Index) Replace(number int, document Document) error {
	encoded := document.encode()
	if bytes.Equal(x.Documents.Get(encodeNumber(number)), encoded) {
		return nil
	}
	return errors.Join(x.replacePostings(number, document.Terms), x.Documents.Put(encodeNumber(number), encoded))
}

// Delete deletes the document with this number, and its terms.
func (x Index) Delete(number int) error {
	return errors.Join(x.replacePostings(number, nil), x.Documents.Delete(encodeNumber(number)))
}

func (x Index) replacePostings(number int, terms []posting) error {
	old, err := x.Load(number)
	if err != nil {
		return err
	}
	segments := listSegments(x.Count())
	segmentIndex := slices.IndexFunc(segments, func(s segment) bool { return number < s.start+s.size })
	if segmentIndex < 0 {
		return fmt.Errorf("document %d is not in the search index, which has %d", number, x.Count())
	}
	s, oldTerms := segments[segmentIndex], []posting(old.Terms)
	for shard := range s.countShards() {
		added := cutShard(&terms, s, shard)
		if slices.Equal(added, cutShard(&oldTerms, s, shard)) {
			continue
		}
		postings := postingList(x.Postings.Get(s.buildShardKey(shard))).decode()
		postings = slices.DeleteFunc(postings, func(p posting) bool { return p.offset() == number-s.start })
		for _, term := range added {
			postings = append(postings, term.addOffset(number-s.start))
		}
		slices.Sort(postings)
		if err := x.putShard(s, shard, postings); err != nil {
			return err
		}
	}
	return nil
}
