package web

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
)

const maxMessages = 20

type casePage struct {
	daemon.CaseDetail
	// Messages holds the first maxMessages messages, and OmittedCount counts the rest. A case that only "triage" stored
	// has no messages.
	Messages     []message `json:"-"`
	OmittedCount int       `json:"-"`
}

type message struct {
	Author   string
	Date     time.Time
	Segments []segment
}

// segment is a substring of a report, which may be highlighted.
type segment struct {
	Text          string
	IsHighlighted bool
}

func (s *server) loadCaseDetail(query url.Values) (daemon.CaseDetail, error) {
	// Try the exact ID first: the dashboard's links use it, and it may look like a Message-ID or a URL.
	if detail, err := s.Admin.LoadCaseDetail(query.Get("id")); detail.Case != nil {
		return detail, err
	}
	id, err := s.Admin.ResolveCaseID(query.Get("id"))
	if err != nil {
		return daemon.CaseDetail{}, err
	}
	detail, err := s.Admin.LoadCaseDetail(id)
	if errors.Is(err, daemon.ErrNoCase) || err == nil && detail.Case == nil {
		err = newHTTPError(http.StatusNotFound, explainMissingCase(&detail))
	}
	return detail, err
}

// explainMissingCase says why detail has no case.
func explainMissingCase(detail *daemon.CaseDetail) string {
	for _, job := range detail.Jobs {
		if job.Problem != "" {
			return "This report has no verdict yet. Its " + job.Kind + " job is on the status page, and last ended with: " + job.Problem
		}
	}
	if len(detail.Jobs) > 0 || detail.State != nil && detail.State.TriagedHash != detail.State.InputHash {
		return "This report is waiting to be triaged."
	}
	return "There is no such case."
}

func (s *server) loadCasePage(query url.Values) (page casePage, err error) {
	page.CaseDetail, err = s.loadCaseDetail(query)
	if err != nil {
		return page, err
	}
	thread, err := storage.Read(s.Admin.Store, func(tx *storage.Tx) (*ingest.Thread, error) { return tx.Thread(page.Case.ID) })
	if thread == nil {
		return page, err
	}
	terms := []string{page.Case.Signature}
	for _, evidence := range page.Case.Hints {
		if slices.Contains(page.Case.Targets, evidence.Target) {
			terms = append(terms, evidence.Text)
		}
	}
	page.OmittedCount = max(len(thread.Messages)-maxMessages, 0)
	for i := range len(thread.Messages) - page.OmittedCount {
		m := &thread.Messages[i]
		page.Messages = append(page.Messages, message{
			Author: m.Author.Address, Date: m.Date, Segments: highlightTerms(formatListing(extractSearchableText(m)), terms),
		})
	}
	return page, nil
}

// extractSearchableText returns the parts of m that the classifier searches for evidence.
func extractSearchableText(m *ingest.Message) string {
	parts := []string{m.Subject, strings.TrimSpace(m.Fields.Component + " " + m.Fields.Target), strings.TrimRight(m.Text, "\n")}
	for _, patch := range m.Patches {
		var paths []string
		for _, change := range patch.Changes {
			paths = append(paths, "Changes "+change.Path)
		}
		parts = append(parts, strings.Join(paths, "\n"))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// foldASCII converts ASCII letters to lower case. Unlike strings.ToLower, it preserves byte offsets.
func foldASCII(text string) []byte {
	folded := []byte(text)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return folded
}

// highlightTerms splits text into segments and highlights each occurrence of terms. It ignores a match that starts inside a word,
// such as "arm" in "harm".
func highlightTerms(text string, terms []string) (segments []segment) {
	folded, isHighlighted := foldASCII(text), make([]bool, len(text))
	isLetter := func(index int) bool { return index >= 0 && 'a' <= folded[index] && folded[index] <= 'z' }
	for _, term := range terms {
		for index, foldedTerm := 0, foldASCII(term); term != ""; index += len(term) {
			offset := bytes.Index(folded[index:], foldedTerm)
			if offset < 0 {
				break
			}
			index += offset
			if !isLetter(index) || !isLetter(index-1) {
				copy(isHighlighted[index:], slices.Repeat([]bool{true}, len(term)))
			}
		}
	}
	for start, end := 0, 1; end <= len(text); end++ {
		if end == len(text) || isHighlighted[end] != isHighlighted[start] {
			segments, start = append(segments, segment{text[start:end], isHighlighted[start]}), end
		}
	}
	return segments
}

func listUnfailedItems(items []repro.CheckItem) []repro.CheckItem {
	return slices.DeleteFunc(slices.Clone(items), func(item repro.CheckItem) bool { return item.State == repro.CheckFailed })
}

// listDetailNotes omits the note that repeats what the page shows in the counterexample.
func listDetailNotes(finding *repro.Finding) []repro.Note {
	isRepeated := func(note repro.Note) bool { return note.Code == repro.CounterexampleEnvironment }
	return slices.DeleteFunc(publish.ListDetailNotes(finding), isRepeated)
}
