package storage_test

import (
	"errors"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// newSummaryLister returns a function that commits a change and lists the summaries.
func newSummaryLister(t *testing.T) func(func(*storage.Tx) error) []*storage.Summary {
	store, err := storage.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return func(change func(*storage.Tx) error) []*storage.Summary {
		t.Helper()
		if err := store.Update(change); err != nil {
			t.Fatal(err)
		}
		var rows []*storage.Summary
		for row, err := range store.Summaries() {
			if err != nil {
				t.Fatal(err)
			}
			rows = append(rows, row.Clone())
		}
		return rows
	}
}

func TestSummariesFollowEachChange(t *testing.T) {
	commitAndList := newSummaryLister(t)
	older := triage.Case{ID: "older", Title: "Bad SPILL", Public: true, Opened: time.Now().Add(-time.Hour), Finding: repro.Finding{
		Verdict: repro.Reproduced, Evidence: repro.Evidence{Runs: repro.Runs{{Result: repro.Pass}, {Result: repro.Fail}}},
	}}
	first := commitAndList(func(tx *storage.Tx) error { return tx.PutCase(older) })
	if s := first[0]; !s.Regression || !s.Public || s.Title != older.Title {
		t.Fatalf("%+v", s)
	}
	rows := commitAndList(func(tx *storage.Tx) error {
		stored := errors.Join(tx.PutCase(older), tx.PutCase(triage.Case{ID: "undated"}),
			tx.PutCaseState(&storage.CaseState{ID: "older", Source: "here", IssueState: storage.IssueState{Closed: true}}))
		_, err := tx.MarkPrivate("older")
		return errors.Join(stored, err)
	})
	if s := rows[1]; rows[0].ID != "undated" || s.Public || !s.Closed || s.Source != "here" ||
		!s.VerdictChanged.Equal(first[0].VerdictChanged) {
		t.Fatalf("%+v", s)
	}
	if len(first) != 1 || first[0].Closed {
		t.Error("a list that was handed out has changed")
	}
	older.Verdict = repro.Fixed
	rows = commitAndList(func(tx *storage.Tx) error { return errors.Join(tx.PutCase(older), tx.DeleteCaseData("undated")) })
	if s := rows[0]; len(rows) != 1 || s.Regression || !s.Closed || !s.VerdictChanged.After(first[0].VerdictChanged) {
		t.Fatalf("%d rows, the first %+v", len(rows), s)
	}
	older.Opened = older.Opened.Add(-time.Hour)
	if rows = commitAndList(func(tx *storage.Tx) error {
		return tx.PutCase(older)
	}); len(rows) != 1 || !rows[0].Opened.Equal(older.Opened) {
		t.Errorf("after a change of date: %+v", rows)
	}
}

func TestAPingDoesNotAnswerAPatch(t *testing.T) {
	commitAndList := newSummaryLister(t)
	for replier, unanswered := range map[string]bool{"author@example.org": true, "reviewer@example.org": false} {
		thread := ingest.Thread{ID: "patch", Messages: []ingest.Message{
			{Author: ingest.Author{Address: "author@example.org"}}, {Author: ingest.Author{Address: replier}},
		}}
		c := triage.Case{ID: "patch", Result: classify.Result{Kind: classify.Patch}, Messages: []triage.Message{{IsPatch: true}, {}}}
		rows := commitAndList(func(tx *storage.Tx) error { return errors.Join(tx.PutThread(&thread), tx.PutCase(c)) })
		if rows[0].UnansweredSince.IsZero() == unanswered {
			t.Errorf("after a reply from %s: unanswered since %v", replier, rows[0].UnansweredSince)
		}
	}
}
