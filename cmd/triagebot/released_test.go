package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const releasedSettings = `state = "."
github.token_env = "UNUSED"
project = [{ name = "compiler", github = [{ repository = "example/compiler" }] }]`

var stateFixture = flag.String("write-state", "", "write a database of the current format to this new file, gzipped")

// Each fixture was written by the release of its format, and represents users' files, so it must never be regenerated.
func TestReleasedStateOpensWithoutLoss(t *testing.T) {
	t.Parallel()
	if *stateFixture != "" {
		writeStateFixture(t, *stateFixture)
	}
	for _, format := range []string{"1", "2"} {
		t.Run("format "+format, func(t *testing.T) { checkStateFixture(t, "testdata/state-format-"+format+".db.gz") })
	}
}

func checkStateFixture(t *testing.T, path string) {
	t.Helper()
	compressed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	decompressor, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		t.Fatal(err)
	}
	database, err := io.ReadAll(decompressor)
	directory := t.TempDir()
	settings := filepath.Join(directory, "bot.toml")
	err = errors.Join(err, os.WriteFile(filepath.Join(directory, "triagebot.db"), database, 0o600))
	if err := errors.Join(err, os.WriteFile(settings, []byte(releasedSettings), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, check := range []struct{ command, expected []string }{
		{[]string{"status", "--json"}, []string{`"cases":3`}},
		{[]string{"show", "example/compiler#1"}, []string{"Fixed.", "llvm-14", "llvm-19", "issuecomment-1"}},
		{[]string{"search", "define"}, []string{"example/compiler#1", "report-1@example.org"}},
		{[]string{"drafts"}, []string{"report-1@example.org"}},
		{[]string{"drafts", "show", "report-1@example.org"}, []string{"reporter1@example.org", "passes since llvm-19"}},
	} {
		output, err := exec.Command("triagebot", append([]string{"--config", settings}, check.command...)...).CombinedOutput()
		if err != nil {
			t.Errorf("%v: %v: %s", check.command, err, output)
		}
		expectContains(t, check.command[0], string(bytes.ReplaceAll(output, []byte(`": `), []byte(`":`))), check.expected...)
	}
}

// writeStateFixture writes a database with an answered issue, an answered bug, and a mail whose answer is a draft.
func writeStateFixture(t *testing.T, path string) {
	t.Helper()
	r := newDaemonFixture(t, "poll = \"1s\"\n  post = \"auto\"", `poll = "1s"`)
	r.startAndPoll()
	if err := r.deliverWebhook(r.github.NewIssueEvent(r.openIssue(1, formatCrashReport(1)), "opened")); err != nil {
		t.Fatal(err)
	}
	r.openBug(1)
	r.sendMail(1)
	r.waitUntilIdle(3)
	r.runCommand("backup", "copy.db")
	database, err := os.ReadFile(filepath.Join(r.directory, "copy.db"))
	var compressed bytes.Buffer
	compressor := gzip.NewWriter(&compressed)
	_, _ = compressor.Write(database) // a buffer cannot fail
	if err := errors.Join(err, compressor.Close(), r.stopProcess(syscall.SIGTERM),
		os.WriteFile(path, compressed.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
}
