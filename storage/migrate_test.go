package storage

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
)

const legacyMailCount = migrationChunkRecords + 10

// writeFormat2 writes records in the encodings of format 2, and returns the open database.
func writeFormat2(t *testing.T, directory string) *bolt.DB {
	t.Helper()
	db, err := bolt.Open(filepath.Join(directory, fileName), 0o600, nil)
	requireNoError(t, err)
	requireNoError(t, db.Update(func(tx *bolt.Tx) error {
		put := func(bucketName string, key []byte, value string) {
			bucket, err := tx.CreateBucketIfNotExists([]byte(bucketName))
			requireNoError(t, err)
			requireNoError(t, bucket.Put(key, []byte(value)))
		}
		put("meta", []byte("format"), "2")
		put("threads", hashKey("a"),
			`{"ID":"a","Messages":[{"ID":"1","Text":"\u003c",`+
				`"Attachments":[{"Name":"a.c","Content":"int a;"}],"Unread":["x","y (gone)"]}]}`)
		for i := range legacyMailCount {
			arrived := time.Unix(int64(i), 0).UTC().Format(time.RFC3339)
			put("mails", slices.Concat(hashKey("a"), hashKey(fmt.Sprint(i))), fmt.Sprintf(
				`{"source":"s","message_id":"%d","hash":"h","authserv_id":"mx","arrived":%q,"old":true,"public":true,"raw":"/wA="}`,
				i, arrived))
		}
		outcome := bytes.NewBuffer(encodeTimestamp(time.Now()))
		requireNoError(t, gob.NewEncoder(outcome).Encode(legacyOutcome{
			Exits: []legacyExit{{Signal: "SIGSEGV", Stdout: "\xff"}}, Where: "board",
		}))
		put("outcomes", hashKey("run"), outcome.String())
		put("outcomes", hashKey("corrupt"), "not a gob stream")
		put("replies", hashKey("request"), string(encodeTimestamp(time.Now()))+"reply")
		return nil
	}))
	return db
}

func expectMigratedRecords(t *testing.T, store *Store) {
	t.Helper()
	expectedThread := &ingest.Thread{ID: "a", Messages: []ingest.Message{{
		ID: "1", Text: "<", Attachments: []ingest.Attachment{{Name: "a.c", Content: "int a;"}},
		Unread: []ingest.Unread{{Name: "x", Reason: ingest.LinkNotFetched}, {Name: "y", Reason: ingest.ReadFailed, Detail: "gone"}},
	}}}
	var expectedMails []Mail
	for i := range legacyMailCount {
		expectedMails = append(expectedMails, Mail{
			Source: "s", MessageID: fmt.Sprint(i), Hash: "h", AuthServID: "mx", Arrived: time.Unix(int64(i), 0).UTC(),
			Old: true, Public: true, Raw: []byte{0xff, 0},
		})
	}
	actualMails, mailErr := Read(store, func(tx *Tx) ([]Mail, error) { return tx.MailWindow("a", 1) })
	outcome, _, outcomeErr := store.Outcome("run")
	reply, _, replyErr := store.Reply("request")
	requireNoError(t, errors.Join(mailErr, outcomeErr, replyErr))
	diff := cmp.Diff(expectedThread, loadThread(t, store, "a")) + cmp.Diff(expectedMails, actualMails) + cmp.Diff("reply", reply) +
		cmp.Diff(repro.Outcome{Exits: []repro.Exit{{Signal: "SIGSEGV", Stdout: "\xff"}}, Where: "board"}, outcome)
	if diff != "" {
		t.Error(diff)
	}
	expectKeyCounts(t, store, map[string]int{string(outcomeCache): 1, blobsBucket: 2})
}

func TestFormat2IsMigrated(t *testing.T) {
	directory := t.TempDir()
	requireNoError(t, writeFormat2(t, directory).Close())
	for range 2 {
		store := openStore(t, directory)
		expectMigratedRecords(t, store)
		requireNoError(t, store.Close())
	}
}

func TestInterruptedMigrationResumes(t *testing.T) {
	directory := t.TempDir()
	db := writeFormat2(t, directory)
	requireNoError(t, db.Update(prepareBuckets))
	requireNoError(t, db.Update(func(tx *bolt.Tx) error { return (&Tx{tx}).migrateChunk() }))
	requireNoError(t, db.Close())
	expectMigratedRecords(t, openStore(t, directory))
}

func TestReleasedDatabasesKeepEveryRecord(t *testing.T) {
	for _, number := range []string{"1", "2"} {
		compressed, err := os.ReadFile("../cmd/triagebot/testdata/state-format-" + number + ".db.gz")
		requireNoError(t, err)
		reader, err := gzip.NewReader(bytes.NewReader(compressed))
		requireNoError(t, err)
		content, err := io.ReadAll(reader)
		path := filepath.Join(t.TempDir(), fileName)
		requireNoError(t, errors.Join(err, os.WriteFile(path, content, 0o600)))

		db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true})
		requireNoError(t, err)
		expectedCounts := map[string]int{}
		requireNoError(t, db.View(func(tx *bolt.Tx) error {
			for _, name := range []string{"threads", "mails", "outcomes"} {
				expectedCounts[name] = tx.Bucket([]byte(name)).Stats().KeyN
				if expectedCounts[name] == 0 {
					t.Errorf("format %s: bucket %q of the fixture is empty", number, name)
				}
			}
			return nil
		}))
		requireNoError(t, db.Close())

		store := openStore(t, filepath.Dir(path))
		expectKeyCounts(t, store, expectedCounts)
		const caseID = "report-1@example.org"
		window, err := Read(store, func(tx *Tx) ([]Mail, error) { return tx.MailWindow(caseID, 1) })
		requireNoError(t, err)
		if !bytes.Contains(window[0].Raw, []byte("define")) || !strings.Contains(loadThread(t, store, caseID).Messages[0].Text, "define") {
			t.Errorf("format %s: the mail or the thread of %s lost its reproducer", number, caseID)
		}
		// The word is only in the text of the three reports.
		results, err := store.FindCases(CaseQuery{Text: "define", Limit: 3})
		if err != nil || results.Total != 3 {
			t.Errorf("format %s: a search found %d cases (error %v), expected 3", number, results.Total, err)
		}
	}
}
