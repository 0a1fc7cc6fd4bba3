package storage

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// Summary holds the fields of a case that lists show. It is updated whenever the case or its state is stored.
type Summary struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	URL    string `json:"url,omitempty"`
	Public bool   `json:"public"`
	// Source is empty for a case that the daemon does not know.
	Source string `json:"source,omitempty"`
	Closed bool   `json:"closed,omitempty"`
	// Opened is zero if the report has no date. Stored is when the case was first stored.
	Opened time.Time `json:"opened,omitzero"`
	Stored time.Time `json:"stored"`

	Targets     []string      `json:"targets"`
	Kind        classify.Kind `json:"kind"`
	Verdict     repro.Verdict `json:"verdict"`
	Description string        `json:"summary,omitempty"`
	Signature   string        `json:"signature,omitempty"`
	Fingerprint string        `json:"fingerprint,omitempty"`
	// Regression marks a reproduced bug that an older toolchain does not have.
	Regression bool `json:"regression,omitempty"`
	// VerdictChanged is when the case got its verdict.
	VerdictChanged time.Time `json:"verdict_changed"`
	// UnansweredSince is the date of a patch to which nobody else has replied.
	UnansweredSince time.Time `json:"unanswered_since,omitzero"`

	// searchText is the lower-case text in which a search finds parts of words. It is set when the summary is stored.
	searchText string
	// documentNumber is the case's number in the similarity index, if isIndexed.
	documentNumber int
	isIndexed      bool
}

// getListedTime returns the time by which lists sort the case.
func (s *Summary) getListedTime() time.Time { return cmp.Or(s.Opened, s.Stored) }

// IsBug reports whether the case is a bug report, as opposed to a patch or a discussion.
func (s *Summary) IsBug() bool {
	isProven := s.Verdict == repro.Reproduced || s.Verdict == repro.Confirmed || s.Verdict == repro.Fixed
	return s.Kind != classify.Patch && (s.Kind != classify.Other || isProven)
}

// containsWords reports whether each of words, which must be lower-case, occurs in the id, title, signature or fingerprint.
func (s *Summary) containsWords(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(s.searchText, word) })
}

// Clone returns a copy that stays valid after an iteration of Store.Summaries.
func (s *Summary) Clone() *Summary {
	clone := *s
	clone.Targets = append([]string{}, s.Targets...)
	return &clone
}

// updateSummary recomputes and stores the summary of c, and its document in the similarity index.
func (tx *Tx) updateSummary(c *triage.Case, isSameContent bool) error {
	earlier, err := tx.Summary(c.ID)
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	s := &Summary{
		ID: c.ID, Title: c.Title, URL: c.URL, Public: c.Public, Stored: now, VerdictChanged: now,
		Targets: c.Targets, Kind: c.Kind, Verdict: c.Verdict, Description: c.Summary,
		Signature: c.Signature, Fingerprint: c.Fingerprint,
		Regression: c.IsRegression(),
	}
	if earlier != nil {
		s.Stored, s.documentNumber, s.isIndexed = earlier.Stored, earlier.documentNumber, earlier.isIndexed
		if earlier.Verdict == s.Verdict {
			s.VerdictChanged = earlier.VerdictChanged
		}
	}
	// A mail's date is untrusted, and one in the future would sort first in every list.
	if !c.Opened.After(s.Stored) {
		s.Opened = c.Opened.UTC()
	}
	watch, err := caseStates.get(tx, hashKey(c.ID))
	if err != nil {
		return err
	}
	if watch != nil {
		s.Source, s.Closed = watch.Source, watch.Closed
	}
	if c.Kind == classify.Patch && (watch == nil || !watch.IsDraftOrReviewed) {
		thread, err := tx.Thread(c.ID)
		if err != nil {
			return err
		}
		s.UnansweredSince = findUnansweredSince(c, thread, s.getListedTime())
	}
	return errors.Join(tx.indexCase(*c, s, isSameContent), tx.putSummary(s))
}

// findUnansweredSince returns the date of the last patch, or zero if someone else has replied to it. If thread is nil, the
// authors are unknown and any later message counts as a reply.
func findUnansweredSince(c *triage.Case, thread *ingest.Thread, opened time.Time) time.Time {
	lastPatchIndex := 0
	for i := range c.Messages {
		if c.Messages[i].IsPatch {
			lastPatchIndex = i
		}
	}
	if thread == nil || len(thread.Messages) <= lastPatchIndex {
		if lastPatchIndex < len(c.Messages)-1 {
			return time.Time{}
		}
		return opened
	}
	patch := &thread.Messages[lastPatchIndex]
	isByOtherAuthor := func(m ingest.Message) bool { return m.Author.Address != patch.Author.Address }
	if slices.ContainsFunc(thread.Messages[lastPatchIndex+1:], isByOtherAuthor) {
		return time.Time{}
	}
	return cmp.Or(patch.Date.UTC(), opened)
}
