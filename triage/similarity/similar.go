package similarity

import (
	"cmp"
	"math"
	"slices"
)

// Reason is the part of two documents that contributes most to their similarity.
type Reason string

// The reasons.
const (
	SimilarMessage Reason = "crash-message"
	SimilarStack   Reason = "stack"
	SimilarTitle   Reason = "title"
	SimilarText    Reason = "text"
	// SharedReference means that one cites the other, or that both cite a third report.
	SharedReference Reason = "reference"
)

// Match is a similar document.
type Match struct {
	ID     string
	Reason Reason
	Score  float64
}

// aspect is a part of documents that is compared separately, so that a long listing cannot outweigh a title.
type aspect struct {
	reason Reason
	fields fieldSet
	weight float64
	// damping is added to the denominator of the cosine, so that a few common terms cannot make a perfect match.
	damping float64
}

var aspects = [...]aspect{
	{SimilarMessage, messageField, 0.35, 1.5},
	{SimilarStack, topFrameField, 0.2, 0.7},
	{SimilarStack, frameField, 0.25, 1.5},
	{SimilarTitle, titleField, 0.45, 1.5},
	{SimilarText, titleField | messageField | proseField | codeField | topFrameField, 0.6, 3},
	{SharedReference, referenceField, 0.3, 0.3},
}

const (
	// minScore is the score below which two documents are considered unrelated.
	minScore = 0.2
	// maxScannedPostings and maxCandidates make the time of FindSimilar nearly independent of the size of the index.
	maxScannedPostings = 6000
	maxCandidates      = 24
)

// FindSimilar returns up to limit documents of indexes that are similar to document and visible to it, best first.
// Where two indexes have a document with the same id, the better match counts.
func FindSimilar(document Document, limit int, indexes ...Index) ([]Match, error) {
	terms := slices.DeleteFunc(slices.Clone(document.Terms), func(term posting) bool { return term.fields() == searchField })
	found, documentCount := lookUpTerms(terms, indexes...)
	weights := make([]float64, len(terms))
	for i := range terms {
		weights[i] = math.Pow(computeIDF(found[i].documentCount, documentCount), 2)
	}
	var matches []Match
	candidateCount := 0
	for _, number := range rankCandidates(terms, weights, found) {
		candidate, err := loadFromIndexes(number, indexes)
		if err != nil {
			return nil, err
		}
		if candidate.ID == document.ID || !candidate.Visibility.IsVisibleTo(document.Visibility) {
			continue
		}
		if match := compareTerms(terms, weights, &candidate); match.Score >= minScore {
			matches = append(matches, match)
		}
		if candidateCount++; candidateCount == maxCandidates {
			break
		}
	}
	slices.SortFunc(matches, func(a, b Match) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.ID, b.ID)) })
	isListed := map[string]bool{}
	matches = slices.DeleteFunc(matches, func(m Match) bool {
		isRepeated := isListed[m.ID]
		isListed[m.ID] = true
		return isRepeated
	})
	return matches[:min(len(matches), limit)], nil
}

func loadFromIndexes(number int, indexes []Index) (Document, error) {
	for _, x := range indexes {
		if number < x.Count() {
			return x.Load(number)
		}
		number -= x.Count()
	}
	return Document{}, nil
}

// rankCandidates returns the numbers of the documents that share the rarest of terms, most promising first.
func rankCandidates(terms Terms, weights []float64, found []termPostings) []int {
	// A term counts for more in an aspect that has few terms.
	var totals [len(aspects)]float64
	for i, term := range terms {
		addWeight(&totals, term.fields(), weights[i])
	}
	scores, remainingCount := map[int]float64{}, maxScannedPostings
	for _, i := range orderByFrequency(found) {
		var gains [len(aspects)]float64
		addWeight(&gains, terms[i].fields(), weights[i])
		for a := range aspects {
			gains[a] *= aspects[a].weight / (totals[a] + aspects[a].damping)
		}
		for _, s := range slices.Backward(found[i].lists) {
			count := min(s.list.length(), remainingCount)
			remainingCount -= count
			for j := range count {
				p := s.list.at(j)
				if gain := sumAspects(&gains, p.fields()); gain > 0 {
					scores[s.start+p.offset()] += gain
				}
			}
		}
	}
	type candidate struct {
		number int
		score  float64
	}
	var candidates []candidate
	for number, score := range scores {
		if score >= minScore/16 {
			candidates = append(candidates, candidate{number, score})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.score, a.score), a.number-b.number) })
	// The surplus replaces candidates that turn out to be private.
	numbers := make([]int, min(len(candidates), 10*maxCandidates))
	for i := range numbers {
		numbers[i] = candidates[i].number
	}
	return numbers
}

// orderByFrequency returns the indexes of found, rarest term first.
func orderByFrequency(found []termPostings) []int {
	order := make([]int, len(found))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(found[a].documentCount-found[b].documentCount, a-b) })
	return order
}

// addWeight adds weight to the sum of each aspect that includes one of fields.
func addWeight(sums *[len(aspects)]float64, fields fieldSet, weight float64) {
	for a := range aspects {
		if fields&aspects[a].fields != 0 {
			sums[a] += weight
		}
	}
}

// sumAspects returns the sum of the values of the aspects that include one of fields.
func sumAspects(values *[len(aspects)]float64, fields fieldSet) (sum float64) {
	for a := range aspects {
		if fields&aspects[a].fields != 0 {
			sum += values[a]
		}
	}
	return sum
}

// compareTerms returns the weighted sum of the cosine similarities of each aspect. weights has the squared IDF of each of
// terms. A term that only candidate has is given the mean weight, which saves looking it up.
func compareTerms(terms Terms, weights []float64, candidate *Document) Match {
	var totals, counts, shared, sharedCounts, candidateCounts [len(aspects)]float64
	for _, term := range candidate.Terms {
		addWeight(&candidateCounts, term.fields(), 1)
	}
	rest := candidate.Terms
	for i, term := range terms {
		addWeight(&totals, term.fields(), weights[i])
		addWeight(&counts, term.fields(), 1)
		for len(rest) > 0 && rest[0].hash() < term.hash() {
			rest = rest[1:]
		}
		if len(rest) == 0 || rest[0].hash() != term.hash() {
			continue
		}
		for a, aspect := range aspects {
			if term.fields()&aspect.fields != 0 && rest[0].fields()&aspect.fields != 0 {
				shared[a] += weights[i]
				sharedCounts[a]++
			}
		}
	}
	match, best := Match{ID: candidate.ID}, 0.0
	for a, aspect := range aspects {
		if shared[a] == 0 {
			continue
		}
		candidateTotal := shared[a] + (candidateCounts[a]-sharedCounts[a])*totals[a]/counts[a]
		score := aspect.weight * shared[a] / (math.Sqrt(totals[a]*candidateTotal) + aspect.damping)
		match.Score += score
		if aspect.reason == SimilarText {
			score /= 2 // The text includes the other aspects, which are more specific reasons.
		}
		if score > best {
			best, match.Reason = score, aspect.reason
		}
	}
	return match
}
