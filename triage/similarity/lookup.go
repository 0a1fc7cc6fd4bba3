package similarity

import "math"

// termPostings holds the postings of one term, in one or more indexes.
type termPostings struct {
	lists []segmentPostings
	// documentCount is the term's document frequency.
	documentCount int
}

type segmentPostings struct {
	// start is the number of the segment's first document, counted across the indexes.
	start int
	list  postingList
}

// lookUpTerms returns the postings of each of terms, and the total document count. The documents of each index are
// numbered after those of the previous one.
func lookUpTerms(terms Terms, indexes ...Index) (found []termPostings, documentCount int) {
	found = make([]termPostings, len(terms))
	for _, x := range indexes {
		for _, s := range listSegments(x.Count()) {
			var shardList postingList
			loadedShard := -1
			for i, term := range terms {
				if shard := s.selectShard(term.hash()); shard != loadedShard {
					loadedShard, shardList = shard, x.Postings.Get(s.buildShardKey(shard))
				}
				if list := shardList.selectTerm(term.hash()); len(list) > 0 {
					found[i].lists = append(found[i].lists, segmentPostings{documentCount + s.start, list})
					found[i].documentCount += list.length()
				}
			}
		}
		documentCount += x.Count()
	}
	return found, documentCount
}

// computeIDF returns a weight from 0, for a term of every document, to 1, for a term of at most one.
func computeIDF(frequency, documentCount int) float64 {
	// Without a prior, the terms that the only two documents share would have no weight.
	const priorDocumentCount = 50
	total := float64(documentCount + priorDocumentCount)
	return math.Log(total/float64(max(frequency, 1))) / math.Log(total)
}
