package main

import (
	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
	"github.com/backend-triage/triagebot/triage/similarity"
)

const (
	// generationSize is the number of documents after which an index in memory is rotated. Two such indexes exist at a time.
	generationSize         = 4096
	maxUnstoredReportBytes = 16 << 10
)

// relatedLinker links each case of a run to similar ones: all stored cases, or else the most recent ones of the run.
type relatedLinker struct {
	// store is nil without a state directory.
	store *storage.Store
	// current and previous hold cases that are not in store.
	current, previous similarity.Index
}

func newRelatedLinker(store *storage.Store) *relatedLinker {
	return &relatedLinker{store: store, current: similarity.NewMemoryIndex(), previous: similarity.NewMemoryIndex()}
}

// extractTerms returns the terms of thread, or nil if its case c is not to be indexed. It is safe for concurrent use.
//
// A store must make all text searchable. Without one, only the start of each bug report is indexed. That keeps a mail archive
// fast, since it is mostly patches and discussion.
func (l *relatedLinker) extractTerms(c *triage.Case, thread ingest.Thread) similarity.Terms {
	if l.store == nil {
		if c.Kind == classify.Patch || c.Kind == classify.Other && c.Signature == "" && len(c.Files) == 0 {
			return nil
		}
		report := thread.Messages[0].Text
		thread.Messages = []ingest.Message{{Text: report[:min(len(report), maxUnstoredReportBytes)]}}
	}
	return triage.ExtractTerms(&thread)
}

// linkRelated sets c.Related, and adds c for later cases to find. It must be called with the cases in input order.
func (l *relatedLinker) linkRelated(c *triage.Case) (err error) {
	if c.ReportTerms == nil {
		return nil
	}
	var matches []similarity.Match
	document := c.BuildDocument()
	switch {
	case !c.CanHaveRelatedCases():
	case l.store != nil:
		matches, err = l.store.FindSimilar(document, triage.MaxRelatedCases, l.current)
	default:
		matches, err = similarity.FindSimilar(document, triage.MaxRelatedCases, l.previous, l.current)
	}
	if err != nil {
		return err
	}
	for _, match := range matches {
		c.Related = append(c.Related, match.ID)
	}
	if l.current.Count() == generationSize {
		l.rotateIndexes()
	}
	_, err = l.current.Add(document)
	return err
}

// rotateIndexes starts a new index in memory. With a store, call it once the cases so far are stored.
func (l *relatedLinker) rotateIndexes() {
	l.previous, l.current = l.current, similarity.NewMemoryIndex()
}
