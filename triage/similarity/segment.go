package similarity

import (
	"encoding/binary"
	"math/bits"
	"sort"
)

// posting is one term of one document: 40 bits of hash, 16 of the document's offset in its segment, and 8 of fields.
type posting uint64

const postingSize = 8

func newPosting(hash termHash, offset int, fields fieldSet) posting {
	return posting(hash)<<24 | posting(offset)<<8 | posting(fields)
}

func (p posting) hash() termHash   { return termHash(p >> 24) }
func (p posting) offset() int      { return int(uint16(p >> 8)) }
func (p posting) fields() fieldSet { return fieldSet(p) }

// addOffset returns p with its offset raised by delta.
func (p posting) addOffset(delta int) posting { return p + posting(delta)<<8 }

// postingList is the stored form of sorted postings.
type postingList []byte

func appendPostings(list postingList, postings []posting) postingList {
	for _, p := range postings {
		list = binary.LittleEndian.AppendUint64(list, uint64(p))
	}
	return list
}

func (l postingList) length() int { return len(l) / postingSize }

func (l postingList) at(index int) posting {
	return posting(binary.LittleEndian.Uint64(l[index*postingSize:]))
}

func (l postingList) decode() []posting {
	postings := make([]posting, l.length())
	for i := range postings {
		postings[i] = l.at(i)
	}
	return postings
}

// selectTerm returns the postings of l that have hash.
func (l postingList) selectTerm(hash termHash) postingList {
	l = l[postingSize*sort.Search(l.length(), func(i int) bool { return l.at(i).hash() >= hash }):]
	if l.length() == 0 || l.at(0).hash() != hash {
		return nil
	}
	return l[:postingSize*sort.Search(l.length(), func(i int) bool { return l.at(i).hash() > hash })]
}

// A segment holds the postings of the documents start to start+size-1.
//
// With one key per term, every new document would rewrite hundreds of scattered pages. So a new document is a segment
// of size 1, and mergeFactor segments of one size are merged. The document count alone determines the segments.
type segment struct{ start, size int }

const (
	mergeFactor = 4
	// maxSegmentSize bounds the memory that a merge takes.
	maxSegmentSize = 1 << 14
	// documentsPerShard makes a shard about one page long, so that an edit rewrites little.
	documentsPerShard = 4
)

func listSegments(documentCount int) []segment {
	var segments []segment
	for start, size := 0, maxSegmentSize; start < documentCount; {
		if start+size > documentCount {
			size /= mergeFactor
			continue
		}
		segments = append(segments, segment{start, size})
		start += size
	}
	return segments
}

func (s segment) countShards() int { return max(s.size/documentsPerShard, 1) }

// selectShard returns the shard of s that holds hash. Shards partition the hashes in order.
func (s segment) selectShard(hash termHash) int {
	return int(hash >> (hashBits - bits.TrailingZeros(uint(s.countShards()))))
}

func (s segment) buildShardKey(shard int) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(make([]byte, 0, 6), uint32(s.start)), uint16(shard))
}
