package storage

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/bugzilla"
	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/triage/similarity"
)

// CaseQuery selects a page of cases.
type CaseQuery struct {
	// Text is words, a crash message, a log, an id or a URL. If it is empty, every case matches.
	Text string `json:"text"`
	// Filter may be nil. It must not retain the summary or its strings.
	Filter func(*Summary) bool `json:"-"`
	Offset int                 `json:"offset"`
	Limit  int                 `json:"limit"`
}

// CaseResults is the result of a CaseQuery.
type CaseResults struct {
	// Cases is the selected page, best match first and then newest first. Total counts the matches on all pages.
	Cases []*Summary `json:"cases"`
	Total int        `json:"total"`
	// Targets lists the targets of the cases that match the text, whatever the filter.
	Targets []string `json:"-"`
}

// FindCases returns the cases that match query, including private ones: it is for the operator.
func (s *Store) FindCases(query CaseQuery) (CaseResults, error) {
	return Read(s, func(tx *Tx) (results CaseResults, err error) {
		search, err := tx.newSearch(strings.TrimSpace(query.Text))
		if err != nil {
			return results, err
		}
		// Without a text the records arrive in their final order, so those before the page are only counted.
		skippedCount := 0
		if search.text == "" {
			skippedCount = query.Offset
		}
		best := bestMatches{limit: min(query.Offset-skippedCount, math.MaxInt32) + query.Limit}
		err = tx.scanSummaries(search.mayMatch, func(row *Summary, data []byte) {
			score := search.scoreCase(row)
			if score == 0 {
				return
			}
			for _, id := range row.Targets {
				if !slices.Contains(results.Targets, id) {
					results.Targets = append(results.Targets, strings.Clone(id))
				}
			}
			if query.Filter == nil || query.Filter(row) {
				if results.Total++; results.Total > skippedCount {
					best.add(scoredRecord{score, data})
				}
			}
		})
		if err != nil {
			return results, err
		}
		results.Cases, err = best.decodeFrom(query.Offset - skippedCount)
		return results, err
	})
}

// caseSearch is a search text with its result from the similarity index.
type caseSearch struct {
	text string
	// keywords is nil unless text is a few typed words. fragment is a part of one of them.
	keywords []string
	fragment []byte
	// scores is indexed by document number.
	scores []float32
}

func (tx *Tx) newSearch(text string) (*caseSearch, error) {
	if text == "" {
		return &caseSearch{}, nil
	}
	name := strings.Trim(text, "<>")
	if ref, ok := github.ParseURL(name); ok {
		name = ref.String()
	} else if id, ok := bugzilla.ParseCaseID(name); ok {
		name = id
	}
	id, err := tx.ResolveAlias(name)
	query := similarity.ParseQuery(text, text, name, id)
	return &caseSearch{
		text: text, keywords: query.Keywords, fragment: selectFragment(query.Keywords), scores: tx.getSimilarityIndex().Search(query),
	}, err
}

// selectFragment returns the suffix of one of keywords that starts with the rarest letter. bytes.Contains stops at each occurrence
// of that first byte.
func selectFragment(keywords []string) (fragment []byte) {
	const bytesByFrequency, minLength = "etaoinsrlcdmhupfgybvwkxjqz", 4
	bestRank := math.MinInt
	for _, keyword := range keywords {
		for i := range max(len(keyword)-minLength, 0) + 1 {
			if rank := strings.IndexByte(bytesByFrequency, keyword[i]); rank > bestRank {
				fragment, bestRank = []byte(keyword[i:]), rank
			}
		}
	}
	return fragment
}

func (c *caseSearch) lookUpScore(documentNumber int, isIndexed bool) float32 {
	if isIndexed && documentNumber < len(c.scores) {
		return c.scores[documentNumber]
	}
	return 0
}

// mayMatch is false only for an encoded summary whose score is 0. It is much faster than decoding the summary.
func (c *caseSearch) mayMatch(data []byte) bool {
	return c.text == "" || c.lookUpScore(readDocumentNumber(data)) > 0 || c.keywords != nil && bytes.Contains(data, c.fragment)
}

// scoreCase returns the score of a case, which is 0 if it does not match.
func (c *caseSearch) scoreCase(s *Summary) float32 {
	if c.text == "" {
		return 1
	}
	score := c.lookUpScore(s.documentNumber, s.isIndexed)
	// The index has only whole words, and a keyword may be a part of one.
	if c.keywords != nil && s.containsWords(c.keywords) {
		score = max(score, similarity.TitleScore)
		if isNumberOf(s.ID, c.text) {
			score = similarity.ExactScore
		}
	}
	return score
}

// isNumberOf reports whether text, such as "#12" or "12", is the number that id ends with.
func isNumberOf(id, text string) bool {
	number := strings.TrimPrefix(text, "#")
	return number != "" && strings.HasSuffix(id, number) && len(strings.TrimRight(id, "0123456789")) == len(id)-len(number)
}

type scoredRecord struct {
	score float32
	data  []byte
}

// bestMatches keeps the limit records with the highest scores. Of equal scores, the record that was added first wins.
type bestMatches struct {
	limit   int
	records []scoredRecord
	// threshold is the score that a new record must exceed.
	threshold float32
}

func (b *bestMatches) add(record scoredRecord) {
	if record.score > b.threshold {
		b.records = append(b.records, record)
	}
	if len(b.records) > 2*b.limit {
		b.truncate()
	}
}

func (b *bestMatches) truncate() {
	slices.SortStableFunc(b.records, func(x, y scoredRecord) int { return cmp.Compare(y.score, x.score) })
	if len(b.records) > b.limit {
		b.threshold, b.records = b.records[b.limit].score, b.records[:b.limit]
	}
}

// decodeFrom returns the summaries of the kept records, without the best offset of them.
func (b *bestMatches) decodeFrom(offset int) ([]*Summary, error) {
	b.truncate()
	summaries := []*Summary{}
	for _, record := range b.records[min(offset, len(b.records)):] {
		summary := &Summary{Targets: []string{}}
		if err := summary.decode(record.data); err != nil {
			return nil, err
		}
		summaries = append(summaries, summary)
	}
	return summaries, nil
}
