package storage

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
)

func newThreadWithAttachment(caseID, content string) *ingest.Thread {
	return &ingest.Thread{ID: caseID, Messages: []ingest.Message{{ID: "1", Attachments: []ingest.Attachment{{Content: content}}}}}
}

func expectKeyCounts(t *testing.T, store *Store, expectedCounts map[string]int) {
	t.Helper()
	requireNoError(t, store.View(func(tx *Tx) error {
		for name, expected := range expectedCounts {
			if actual := len(listKeys(tx.bucket(name), nil)); actual != expected {
				t.Errorf("bucket %q has %d keys, expected %d", name, actual, expected)
			}
		}
		return nil
	}))
}

func readSnapshot(t *testing.T, store *Store) []byte {
	t.Helper()
	file, err := store.CreateSnapshot()
	requireNoError(t, err)
	content, err := io.ReadAll(file)
	requireNoError(t, errors.Join(err, file.Close()))
	return content
}

func TestBlobIsStoredOnceAndReleasedWithLastReferrer(t *testing.T) {
	store, content := openStore(t, t.TempDir()), strings.Repeat("<", 1<<20)
	requireNoError(t, store.Update(func(tx *Tx) error {
		a, b := newThreadWithAttachment("a", content), newThreadWithAttachment("b", content)
		return errors.Join(tx.PutThread(a), tx.PutThread(a), tx.PutThread(b))
	}))
	requireNoError(t, store.SaveOutcome(WithCacheOwner(t.Context(), "b"), "run", repro.Outcome{Files: []repro.File{{Content: content}}}))
	if size := len(readSnapshot(t, store)); size > len(content)*5/4 {
		t.Errorf("three references to %d bytes take %d bytes", len(content), size)
	}

	requireNoError(t, store.Update(func(tx *Tx) error { return tx.PutThread(newThreadWithAttachment("a", "short")) }))
	requireNoError(t, store.ExpireCaches(time.Now().Add(time.Hour)))
	if loadThread(t, store, "b").Messages[0].Attachments[0].Content != content {
		t.Error("the last referrer lost its blob")
	}
	requireNoError(t, store.Update(func(tx *Tx) error { return tx.DeleteCaseData("b") }))
	expectKeyCounts(t, store, map[string]int{blobsBucket: 0, blobRefsBucket: 0, string(blobCounts): 0, cacheOwnersBucket: 0})
}

func TestInvalidUTF8SurvivesStorage(t *testing.T) {
	store := openStore(t, t.TempDir())
	expected := newThreadWithAttachment("a", "char *s = \"caf\xe9\";\r\n\x00")
	requireNoError(t, store.Update(func(tx *Tx) error { return tx.PutThread(expected) }))
	if actual := loadThread(t, store, "a").Messages[0].Attachments[0]; actual != expected.Messages[0].Attachments[0] {
		t.Errorf("got %q", actual.Content)
	}
	if HashThread(newThreadWithAttachment("a", "\xe8")) == HashThread(newThreadWithAttachment("a", "\xe9")) {
		t.Error("threads with different bytes have one hash")
	}
}

func TestDeletedCaseIsAbsentFromSnapshot(t *testing.T) {
	store := openStore(t, t.TempDir())
	saveCacheEntries := func(caseID string) {
		ctx := WithCacheOwner(t.Context(), caseID)
		requireNoError(t, store.SaveOutcome(ctx, caseID, repro.Outcome{Exits: []repro.Exit{{Stderr: caseID + "_text"}}}))
		requireNoError(t, store.SaveReply(ctx, caseID, caseID+"_text"))
	}
	for _, caseID := range []string{"deleted", "kept"} {
		text := strings.Repeat(caseID+"_text ", 2000)
		post := &Post{Case: caseID, DeliveredCount: 1, Sent: &OutboxMessage{Text: text}}
		requireNoError(t, store.Update(func(tx *Tx) error {
			return errors.Join(tx.PutThread(newThreadWithAttachment(caseID, text)), tx.PutPost(post))
		}))
		saveCacheEntries(caseID)
	}
	requireNoError(t, store.SaveOutcome(t.Context(), "no owner", repro.Outcome{Exits: []repro.Exit{{Stderr: "deleted_text"}}}))
	requireNoError(t, store.Update(func(tx *Tx) error {
		return errors.Join(tx.DeleteCaseData("deleted"), tx.PutPost(&Post{Case: "draft", Next: &OutboxMessage{Text: "draft"}}))
	}))
	saveCacheEntries("deleted") // a job that was still running

	snapshot := readSnapshot(t, store)
	if bytes.Contains(snapshot, []byte("deleted_text")) {
		t.Error("the snapshot contains text of the deleted case")
	}
	directory := t.TempDir()
	requireNoError(t, os.WriteFile(filepath.Join(directory, fileName), snapshot, 0o600))
	restored := openStore(t, directory)
	expectKeyCounts(t, restored, map[string]int{
		string(outcomeCache): 1, string(replyCache): 1, string(threads): 1, string(postTable): 3, string(unsentIndex): 1,
	})
	if _, found, err := restored.Outcome("kept"); !found {
		t.Errorf("the run of the other case is missing: %v", err)
	}
}

func TestRemovedCommentPurgesRunCache(t *testing.T) {
	store, thread := openStore(t, t.TempDir()), newThreadWithAttachment("a", "report")
	putThread := func() { requireNoError(t, store.Update(func(tx *Tx) error { return tx.PutThread(thread) })) }
	putThread()
	requireNoError(t, store.SaveOutcome(WithCacheOwner(t.Context(), "a"), "run", repro.Outcome{}))
	thread.Messages = append(thread.Messages, ingest.Message{ID: "2"})
	putThread()
	expectKeyCounts(t, store, map[string]int{string(outcomeCache): 1})
	thread.Messages = thread.Messages[:1]
	putThread()
	expectKeyCounts(t, store, map[string]int{string(outcomeCache): 0})
}
