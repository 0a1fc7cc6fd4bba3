package storage

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/triage"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t testing.TB, directory string) *Store {
	t.Helper()
	store, err := Open(directory)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, store.Close()) })
	return store
}

func newCrashCase(id string) triage.Case {
	return triage.Case{
		ID: id, Title: "llc crashes on a select", Opened: time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC),
		Result: classify.Result{Targets: []string{"riscv"}, Kind: classify.Crash},
		Finding: repro.Finding{Verdict: repro.Reproduced, Evidence: repro.Evidence{
			Runs:  []repro.Run{{Toolchain: "llvm-19", Result: repro.Fail}},
			Files: []repro.File{{Name: "a.ll", Content: strings.Repeat("  %a = add i32 %b, 1\n", 50)}},
		}},
		Messages: []triage.Message{{ID: "1@example.org"}},
	}
}

func expectStoredCase(t *testing.T, store *Store, expected triage.Case) {
	t.Helper()
	got, found, err := store.Case(expected.ID)
	requireNoError(t, err)
	if diff := cmp.Diff(expected, got); !found || diff != "" {
		t.Errorf("found %v: %s", found, diff)
	}
}

func TestCasesSurviveReopening(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "new", "state")
	cases := []triage.Case{newCrashCase("llvm-1"), newCrashCase(""), newCrashCase(strings.Repeat("long", 10000))}
	store := openStore(t, directory)
	requireNoError(t, store.SaveCases(cases...))
	requireNoError(t, store.Close())

	store = openStore(t, directory)
	for _, c := range cases {
		expectStoredCase(t, store, c)
	}
	if _, found, err := store.Case("llvm-2"); found || err != nil {
		t.Errorf("a case that was never saved: found %v, %v", found, err)
	}
	info, err := os.Stat(filepath.Join(directory, fileName))
	requireNoError(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("others can read the store: %v", info.Mode())
	}
}

func TestCaseWithoutRunKeepsVerdictOnlyForSameContent(t *testing.T) {
	for name, test := range map[string]struct {
		storedHash, newHash, newReproducer string
		isKept                             bool
	}{
		"same content":               {storedHash: "a", newHash: "a", isKept: true},
		"other content":              {storedHash: "a", newHash: "b"},
		"format 2, same reproducer":  {newHash: "a", isKept: true},
		"format 2, other reproducer": {newHash: "a", newReproducer: "other"},
	} {
		t.Run(name, func(t *testing.T) {
			store := openStore(t, t.TempDir())
			stored := newCrashCase("llvm-1")
			stored.ContentHash = test.storedHash
			expected := stored
			expected.ContentHash, expected.Reproducer, expected.Finding = test.newHash, test.newReproducer, repro.Finding{}
			requireNoError(t, store.SaveCases(stored, expected))
			if test.isKept {
				expected.Finding = stored.Finding
			}
			expectStoredCase(t, store, expected)

			expected.Finding = repro.Finding{Verdict: repro.Fixed}
			requireNoError(t, store.SaveCases(expected))
			expectStoredCase(t, store, expected)
		})
	}
}

func TestBatchCommitsAtSizeAndAgeLimits(t *testing.T) {
	store := openStore(t, t.TempDir())
	batch := store.NewBatch()
	for i := range maxBatchCases + 1 {
		requireNoError(t, batch.Add(newCrashCase(strconv.Itoa(i))))
	}
	expectStoredCase(t, store, newCrashCase("0"))
	requireNoError(t, batch.Flush())
	expectStoredCase(t, store, newCrashCase(strconv.Itoa(maxBatchCases)))

	batch.lastCommitTime = time.Now().Add(-maxBatchAge)
	requireNoError(t, batch.Add(newCrashCase("slow")))
	expectStoredCase(t, store, newCrashCase("slow"))
}

func TestOutcomesKeepEveryByte(t *testing.T) {
	var cache runner.Cache = openStore(t, t.TempDir())
	if _, found, err := cache.Outcome("key"); found || err != nil {
		t.Fatalf("an empty cache: found %v, %v", found, err)
	}
	expected := repro.Outcome{
		Exits: []repro.Exit{{}, {Signal: "SIGSEGV", Stdout: "\xff\x00\xfe", CPU: time.Second}},
		Files: []repro.File{{Name: "a.o", Content: "\x7fELF\x80"}},
	}
	requireNoError(t, cache.SaveOutcome(t.Context(), "key", expected))
	got, found, err := cache.Outcome("key")
	requireNoError(t, err)
	if diff := cmp.Diff(expected, got); !found || diff != "" {
		t.Errorf("found %v: %s", found, diff)
	}
}

func TestSecondOpenReportsLock(t *testing.T) {
	directory := t.TempDir()
	openStore(t, directory)
	if _, err := Open(directory); err == nil || !strings.Contains(err.Error(), "in use by another triagebot") {
		t.Errorf("got %v", err)
	}
}

func TestUnknownFilesAreRejectedUnmodified(t *testing.T) {
	database := func(bucket, number string) func(string) error {
		return func(path string) error {
			db, err := bolt.Open(path, 0o600, &bolt.Options{NoFreelistSync: true})
			requireNoError(t, err)
			requireNoError(t, db.Update(func(tx *bolt.Tx) error {
				b, err := tx.CreateBucket([]byte(bucket))
				requireNoError(t, err)
				return b.Put([]byte(formatKey), []byte(number))
			}))
			return db.Close()
		}
	}
	for expected, write := range map[string]func(path string) error{
		"newer triagebot":       database(metaBucket, strconv.Itoa(currentFormat+1)),
		"not a triagebot store": database("other", "1"),
		"invalid database":      func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte("text\n"), 9000), 0o600) },
	} {
		path := filepath.Join(t.TempDir(), fileName)
		requireNoError(t, write(path))
		before, err := os.ReadFile(path)
		requireNoError(t, err)
		if _, err := Open(filepath.Dir(path)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
		after, err := os.ReadFile(path)
		requireNoError(t, err)
		if !bytes.Equal(before, after) {
			t.Errorf("%s: the file changed", expected)
		}
	}
}

func BenchmarkBatch(b *testing.B) {
	batch := openStore(b, b.TempDir()).NewBatch()
	c := newCrashCase("")
	for i := range b.N {
		c.ID = strconv.Itoa(i)
		requireNoError(b, batch.Add(c))
	}
	requireNoError(b, batch.Flush())
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "cases/s")
}
