package similarity

import (
	"slices"
	"strings"
)

const (
	// maxKeywordCount is the word count above which a query is taken for pasted text.
	maxKeywordCount = 6
	// maxQueryTerms and maxSearchPostings bound the time that a pasted log takes.
	maxQueryTerms     = 300
	maxSearchPostings = 1_500_000
	// A document matches pasted text if it has minCoverage of the text's weight, and minRelativeScore of the best score.
	minCoverage      = 0.3
	minRelativeScore = 0.5

	// ExactScore is the score of the document that a query names. Every other score is lower.
	ExactScore = 100
	// TitleScore is the score of a document that has every keyword in its title or crash message.
	TitleScore = 2
)

// Query is a parsed search text.
type Query struct {
	// Keywords holds the lower-case words of a typed query, all of which must match. It is nil for pasted text, such as
	// a crash message or a log, of which a part may match.
	Keywords []string
	terms    Terms
	// weights holds the importance of each term, and isOptional marks those that add to a score but are not required.
	weights    map[termHash]float64
	isOptional map[termHash]bool
	names      Terms
}

// ParseQuery parses words, a crash message or a log. The documents that have one of names rank first.
func ParseQuery(text string, names ...string) Query {
	var nameBuilder Builder
	for _, name := range names {
		nameBuilder.AddName(name)
	}
	q := Query{names: nameBuilder.Build(), weights: map[termHash]float64{}, isOptional: map[termHash]bool{}}
	text = strings.TrimSpace(text[:min(len(text), maxTextBytes)])
	var b Builder
	b.AddReport(text)
	b.AddLog(text)
	isCrash := false
	for _, fields := range b.fields {
		isCrash = isCrash || fields&(messageField|frameField) != 0
	}
	// The excerpt of a SelectionDAG node is short, and has addresses that must not be required.
	isCrash = isCrash || isCrashLine(text) || strings.Contains(text, " = ")
	if words := strings.Fields(strings.ToLower(text)); len(words) <= maxKeywordCount && !isCrash {
		q.Keywords, b = words, Builder{}
		b.addLine(text, searchField)
		q.terms = b.Build()
		return q
	}
	q.selectTerms(&b, text)
	return q
}

// selectTerms sets the terms of pasted text. b has the terms of text as a report.
func (q *Query) selectTerms(b *Builder, text string) {
	addTerm := func(hash termHash, weight float64, isOptional bool) {
		if _, exists := q.weights[hash]; !exists && len(q.terms) < maxQueryTerms {
			q.terms, q.weights[hash], q.isOptional[hash] = append(q.terms, newPosting(hash, 0, 0)), weight, isOptional
		}
	}
	terms := b.Build()
	for _, term := range terms {
		if term.fields()&(messageField|topFrameField) != 0 {
			addTerm(term.hash(), 4, false)
		} else if term.fields()&frameField != 0 {
			addTerm(term.hash(), 2, false)
		}
	}
	// The rest of a crash log depends on the reporter's machine and input.
	hasCrash := len(q.terms) > 0
	addTerm(hashLine(truncateLine(text)), 8, true) // The text may be a title.
	for line := range strings.Lines(text) {
		if line = truncateLine(strings.Trim(line, " \t\r\n>")); isCrashLine(line) {
			addTerm(hashLine(line), 8, true)
			for word := range splitWords(line) {
				addTerm(hashWord(word), 1, hasCrash || isVolatile(word))
			}
		}
	}
	for word := range splitWords(text) {
		if _, isIndexed := b.fields[hashWord(word)]; isIndexed {
			addTerm(hashWord(word), 1, hasCrash || isVolatile(word))
		}
	}
	slices.Sort(q.terms)
}

// Search returns the score of each document, indexed by its number. It is 0 if the document does not match.
func (x Index) Search(q Query) []float32 {
	found, documentCount := lookUpTerms(q.terms, x)
	var scores []float32
	if q.Keywords != nil {
		scores = scoreKeywords(found, documentCount)
	} else {
		scores = q.scorePastedText(found, documentCount)
	}
	named, _ := lookUpTerms(q.names, x)
	for _, term := range named {
		term.forEach(func(number int, fields fieldSet) {
			if fields&searchField != 0 { // Otherwise the document only cites the name.
				scores[number] = ExactScore
			}
		})
	}
	return scores
}

// forEach calls visit for each document that has the term.
func (t termPostings) forEach(visit func(number int, fields fieldSet)) {
	for _, s := range t.lists {
		for i := range s.list.length() {
			p := s.list.at(i)
			visit(s.start+p.offset(), p.fields())
		}
	}
}

// scoreKeywords gives a document that has every term a score of 1, plus the fraction of them in its title or crash message.
func scoreKeywords(found []termPostings, documentCount int) []float32 {
	scores, matchCounts := make([]float32, documentCount), make([]uint16, documentCount)
	for _, term := range found {
		term.forEach(func(number int, fields fieldSet) {
			matchCounts[number]++
			if fields&(titleField|messageField) != 0 {
				scores[number]++
			}
		})
	}
	for number, count := range matchCounts {
		if count > 0 && int(count) == len(found) {
			scores[number] = 1 + scores[number]/float32(count)
		} else {
			scores[number] = 0
		}
	}
	return scores
}

// scorePastedText gives each document the fraction of the query's weight that it has.
func (q *Query) scorePastedText(found []termPostings, documentCount int) []float32 {
	scores, coverages := make([]float32, documentCount), make([]float32, documentCount)
	var total, requiredTotal float32
	scannedCount := 0
	for _, i := range orderByFrequency(found) {
		if scannedCount > maxSearchPostings {
			break
		}
		scannedCount += found[i].documentCount
		hash := q.terms[i].hash()
		weight := float32(q.weights[hash] * computeIDF(found[i].documentCount, documentCount))
		requiredWeight := weight
		if q.isOptional[hash] {
			requiredWeight = 0
		}
		total, requiredTotal = total+weight, requiredTotal+requiredWeight
		found[i].forEach(func(number int, _ fieldSet) {
			scores[number] += weight
			coverages[number] += requiredWeight
		})
	}
	var bestCoverage float32
	for _, coverage := range coverages {
		bestCoverage = max(bestCoverage, coverage)
	}
	threshold := max(minCoverage*requiredTotal, minRelativeScore*bestCoverage)
	for number, coverage := range coverages {
		if coverage < threshold || scores[number] == 0 {
			scores[number] = 0
		} else {
			scores[number] /= total
		}
	}
	return scores
}
