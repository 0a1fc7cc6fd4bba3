package storage

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

func newReportedCase(id, report string) triage.Case {
	thread := ingest.Thread{ID: id, Messages: []ingest.Message{{Text: report}}}
	return triage.Case{ID: id, Title: "Report", Public: true, ContentHash: report, ReportTerms: triage.ExtractTerms(&thread)}
}

func listSummaryIDs(summaries []*Summary) []string {
	return mapSlice(summaries, func(s *Summary) string { return s.ID })
}

func expectSearchResults(t *testing.T, store *Store, text string, expected ...string) {
	t.Helper()
	results, err := store.FindCases(CaseQuery{Text: text, Limit: 10})
	requireNoError(t, err)
	if actual := listSummaryIDs(results.Cases); !slices.Equal(actual, expected) {
		t.Errorf("search for %q found %q, expected %q", text, actual, expected)
	}
}

func TestEditAndDeletionRemoveOldTerms(t *testing.T) {
	store := openStore(t, t.TempDir())
	for i := range 20 {
		requireNoError(t, store.SaveCases(newReportedCase(fmt.Sprint("case-", i), fmt.Sprint("marker", i))))
	}
	expectSearchResults(t, store, "marker3", "case-3")
	requireNoError(t, store.SaveCases(newReportedCase("case-3", "redacted")))
	expectSearchResults(t, store, "marker3")
	expectSearchResults(t, store, "redacted", "case-3")

	// A case that is loaded and stored again has no ReportTerms.
	loaded, _, err := store.Case("case-3")
	requireNoError(t, errors.Join(err, store.SaveCases(loaded)))
	expectSearchResults(t, store, "redacted", "case-3")

	for i := range 20 {
		requireNoError(t, store.Update(func(tx *Tx) error { return tx.DeleteCaseData(fmt.Sprint("case-", i)) }))
	}
	// Only the document count remains.
	expectKeyCounts(t, store, map[string]int{documentsBucket: 0, postingsBucket: 1})
}

func TestSearchFindsNamesAndOwnRuns(t *testing.T) {
	store := openStore(t, t.TempDir())
	issue, citing := newReportedCase("llvm/llvm-project#1234", "It crashes."), newReportedCase("llvm/llvm-project#12345", "See #1234.")
	issue.Verdict = repro.Reproduced
	issue.Runs = repro.Runs{{Result: repro.Fail, Log: "LLVM ERROR: Cannot select: t5: f64 = fsin t2"}}
	requireNoError(t, store.SaveCases(issue, citing, newReportedCase("merged@example.org", "obsolete")))
	requireNoError(t, store.Update(func(tx *Tx) error { return tx.MergeCase(&CaseState{ID: "merged@example.org"}, issue.ID) }))
	// A later --no-run keeps the runs, and so their terms.
	requireNoError(t, store.SaveCases(newReportedCase(issue.ID, "It crashes.")))
	for _, text := range []string{
		"https://github.com/llvm/llvm-project/issues/1234#issuecomment-5", "<merged@example.org>",
		"error in backend: Cannot select: 0x55: f64 = fsin 0x56",
	} {
		expectSearchResults(t, store, text, issue.ID)
	}
	expectSearchResults(t, store, "#1234", issue.ID, citing.ID)
	expectSearchResults(t, store, "obsolete")
	// A part of a word matches in the id and the title.
	expectSearchResults(t, store, "REPO 2345", citing.ID)
	expectSearchResults(t, store, "repo absent")
}

func TestLinksNameOnlyVisibleCases(t *testing.T) {
	store := openStore(t, t.TempDir())
	const report = "LLVM ERROR: Cannot select: t5: f64 = fsin t2\nThe sine intrinsic has no libcall expansion."
	for _, id := range []string{"private", "local", "public", "later-public", "similar-private", "similar-local", "similar-public"} {
		c := newReportedCase(id, report)
		c.Public = slices.Contains([]string{"public", "later-public", "similar-public"}, id)
		c.IsLocal = id == "local" || id == "similar-local"
		if !slices.Contains([]string{"similar-private", "similar-local", "similar-public"}, id) {
			c.Fingerprint = "fsin"
		}
		requireNoError(t, store.SaveCases(c))
	}
	expectLinks := func(id, expected string) {
		t.Helper()
		c, _, err := store.Case(id)
		requireNoError(t, err)
		links, err := Read(store, func(tx *Tx) (CaseLinks, error) { return tx.FindLinks(&c) })
		requireNoError(t, err)
		var members []*Summary
		if links.Duplicates != nil {
			members = links.Duplicates.Members
		}
		actual := fmt.Sprint(listSummaryIDs(members), mapSlice(links.Related, func(r RelatedCase) string { return r.ID }))
		if actual != expected {
			t.Errorf("the group and the related cases of %s are %s, expected %s", id, actual, expected)
		}
	}
	expectLinks("public", "[public later-public] [similar-public]")
	expectLinks("private", "[public later-public private] [similar-public]")
	expectLinks("local", "[public later-public local] [similar-local similar-public]")
	for _, id := range []string{"later-public", "similar-public"} {
		requireNoError(t, store.Update(func(tx *Tx) error {
			_, err := tx.MarkPrivate(id)
			return err
		}))
	}
	expectLinks("public", "[] []")
}

func TestIndexingResumesOnOpen(t *testing.T) {
	directory := t.TempDir()
	store := openStore(t, directory)
	requireNoError(t, store.Update(func(tx *Tx) (err error) {
		for i := range migrationChunkRecords + 10 {
			record := &caseRecord{ID: fmt.Sprint(i), Title: "Hoisting"}
			err = errors.Join(err, cases.put(tx, hashKey(record.ID), record), tx.putSummary(&Summary{ID: record.ID}))
		}
		return errors.Join(err, tx.bolt.DeleteBucket([]byte(documentsBucket)))
	}))
	requireNoError(t, errors.Join(store.db.Update(prepareBuckets), store.Update((*Tx).indexChunk), store.Close()))
	results, err := openStore(t, directory).FindCases(CaseQuery{Text: "hoisted", Limit: 1})
	if err != nil || results.Total != migrationChunkRecords+10 {
		t.Errorf("%d cases were found (error %v), expected %d", results.Total, err, migrationChunkRecords+10)
	}
}
