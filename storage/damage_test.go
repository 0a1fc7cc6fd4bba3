package storage_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

func TestDamagedFileIsRejectedUnmodified(t *testing.T) {
	directory := t.TempDir()
	store, err := storage.Open(directory)
	if err != nil {
		t.Fatal(err)
	}
	var cases []triage.Case
	for i := range 500 {
		cases = append(cases, triage.Case{ID: fmt.Sprint(i), Title: strings.Repeat("x", 300)})
	}
	if err := errors.Join(store.SaveCases(cases...), store.Close()); err != nil {
		t.Fatal(err)
	}
	whole, err := os.ReadFile(filepath.Join(directory, "triagebot.db"))
	if err != nil {
		t.Fatal(err)
	}
	page := os.Getpagesize()
	half := len(bytes.TrimRight(whole, "\x00")) / 2 / page * page
	for name, damaged := range map[string][]byte{
		"not a database": bytes.Repeat([]byte("text"), page),
		"empty":          {},
		"cut short":      whole[:half],
		"zeroed":         slices.Concat(whole[:2*page], make([]byte, len(whole)-2*page)),
		"overwritten":    slices.Concat(whole[:half], bytes.Repeat([]byte{0xa5}, 4*page), whole[half+4*page:]),
	} {
		path := filepath.Join(t.TempDir(), "triagebot.db")
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := storage.Open(filepath.Dir(path)); !errors.Is(err, storage.ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(after, damaged) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}

func TestWriteToDeletedOrReplacedFileFails(t *testing.T) {
	directory := t.TempDir()
	path := filepath.Join(directory, "triagebot.db")
	store, err := storage.Open(directory)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for _, changeFile := range []func() error{
		func() error { return os.Remove(path) },
		func() error { return os.WriteFile(path, []byte("another file"), 0o600) },
	} {
		if err := changeFile(); err != nil {
			t.Fatal(err)
		}
		if err := store.SaveCases(triage.Case{ID: "a"}); !errors.Is(err, storage.ErrFileDeleted) {
			t.Errorf("got %v, expected ErrFileDeleted", err)
		}
	}
}
