package main

import (
	"context"
	"fmt"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// caseSink prints, stores and posts finished cases. batch, poster and related may be nil.
type caseSink struct {
	console *console
	batch   *storage.Batch
	poster  *poster
	earlier duplicateLinker
	related *relatedLinker

	counts    publish.Counts
	hasFailed bool
}

func (s *caseSink) processInputs(ctx context.Context, work *pipeline, inputs []string) error {
	err := work.run(ctx, inputs, func(r caseResult) error { return s.handleResult(ctx, r) }, s.console.showProgress)
	s.console.clearProgress()
	if err != nil {
		return err
	}
	if err := s.console.printSummary(&s.counts); err != nil {
		return err
	}
	if s.hasFailed {
		return errReported
	}
	return nil
}

// handleResult handles one result. It returns an error only if every later case would fail too.
func (s *caseSink) handleResult(ctx context.Context, r caseResult) error {
	if r.err != nil {
		s.reportError(r.err)
		return nil //nolint:nilerr // The error is printed, and the other cases continue.
	}
	if err := s.linkCase(&r.triaged, r.input); err != nil {
		return err
	}
	if r.triaged.DuplicateOf != "" || len(r.triaged.Related) > 0 {
		// Cases are rendered concurrently, before they are linked in input order, so render this one again.
		var err error
		r.text, err = s.console.renderCase(&r.triaged)
		if err != nil {
			return err
		}
	}
	s.counts.Add(&r.triaged)
	if s.batch != nil {
		if err := s.batch.Add(r.triaged); err != nil {
			return err
		}
	}
	if err := s.console.printOutput(r.text); err != nil {
		return err
	}
	if s.poster != nil {
		if outcome, err := s.poster.postComment(ctx, r.input, &r.triaged); err != nil {
			s.reportError(fmt.Errorf("%s: posting: %w", r.input, err))
		} else {
			s.console.printMessage(outcome)
		}
	}
	return nil
}

// linkCase sets the duplicate and the related cases of c, which was read from input.
func (s *caseSink) linkCase(c *triage.Case, input string) error {
	// A file is not known to be public, but its links to other files are useful to its owner. Only a URL can be posted on.
	c.IsLocal = !c.Public && !text.HasPrefixFold(input, "https://") && !text.HasPrefixFold(input, "http://") && s.poster == nil
	if err := s.earlier.linkDuplicate(c); err != nil || s.related == nil {
		return err
	}
	if s.batch != nil && s.batch.IsEmpty() {
		s.related.rotateIndexes()
	}
	return s.related.linkRelated(c)
}

func (s *caseSink) reportError(err error) {
	s.hasFailed = s.hasFailed || !ingest.IsWarning(err)
	s.console.printError(err)
}
