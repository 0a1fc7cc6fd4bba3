package replay

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest/input"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/triage"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// extractArchive returns the directory of replay.sh.
func extractArchive(t *testing.T, c *triage.Case) string {
	t.Helper()
	archive, err := BuildArchive(c)
	requireNoError(t, err)
	tar := exec.Command("tar", "xzf", "-")
	tar.Dir, tar.Stdin = t.TempDir(), bytes.NewReader(archive)
	requireNoError(t, tar.Run())
	return filepath.Join(tar.Dir, rootDirectory)
}

// expectStatus runs the script in directory with arguments, and returns its standard output and error.
func expectStatus(t *testing.T, directory string, expectedStatus int, arguments ...string) (stdout, stderr string) {
	t.Helper()
	var stdoutBuffer, stderrBuffer strings.Builder
	script := exec.Command(filepath.Join(directory, "replay.sh"), arguments...)
	script.Stdout, script.Stderr = &stdoutBuffer, &stderrBuffer
	if err := script.Run(); script.ProcessState.ExitCode() != expectedStatus {
		t.Errorf("replay.sh %q: %v, expected status %d:\n%s", arguments, err, expectedStatus, &stderrBuffer)
	}
	if !strings.Contains(stderrBuffer.String(), "\nExpected: ") || !strings.Contains(stderrBuffer.String(), "\nActual:   ") {
		t.Errorf("replay.sh %q prints no comparison:\n%s", arguments, &stderrBuffer)
	}
	return stdoutBuffer.String(), stderrBuffer.String()
}

// writeToolchain returns a bin directory whose llc is the shell script body.
func writeToolchain(t *testing.T, body string) string {
	directory := t.TempDir()
	requireNoError(t, os.WriteFile(filepath.Join(directory, "llc"), []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	return directory
}

func newCase(evidence repro.Evidence) *triage.Case {
	evidence.Files = []repro.File{{Name: "a.ll"}}
	if evidence.Commands == nil {
		evidence.Commands = []string{"llc-99 a.ll"}
	}
	return &triage.Case{ID: "a", Finding: repro.Finding{Evidence: evidence}}
}

func TestEachKindOfFailureIsJudged(t *testing.T) {
	const pass, fail, undecided = passStatus, failStatus, undecidedStatus
	diagnosed := repro.Runs{{Result: repro.Pass}, {Result: repro.Pass, Detail: "bad operand"}}
	for name, test := range map[string]struct {
		evidence repro.Evidence
		// statuses maps the body of llc to the script's exit status.
		statuses map[string]int
	}{
		"crash": {repro.Evidence{Observed: repro.CompilerCrash, Runs: diagnosed}, map[string]int{
			"kill -SEGV $$": fail, "echo 'LLVM ERROR: Cannot select' >&2; exit 1": fail, "true": pass,
			"echo 'error: bad operand' >&2; exit 1": pass, "echo 'error: unknown flag' >&2; exit 1": undecided,
		}},
		"rejection": {repro.Evidence{Observed: repro.Rejection, Signature: "out of range"}, map[string]int{
			"echo 'error: out of range' >&2; exit 1": fail, "true": pass, "false": undecided,
		}},
		"acceptance": {repro.Evidence{Observed: repro.Acceptance, Runs: diagnosed}, map[string]int{
			"true": fail, "echo 'error: bad operand' >&2; exit 1": pass, "false": undecided,
		}},
		"output": {repro.Evidence{Expectation: &repro.Expectation{Output: new("1 <any>\nnan"), Status: 3}}, map[string]int{
			"echo ' 1  7 -nan'; exit 3": pass, "echo 1 7 nan": fail, "echo 1.0 7 nan; exit 3": fail, "echo 1 7; exit 3": fail,
			"echo 1 7 nan 0; exit 3": fail,
		}},
		"patterns": {repro.Evidence{Expectation: &repro.Expectation{File: "a.s", Patterns: []repro.OutputPattern{
			{Pattern: `(?m)^\s+paddd`, MatchCount: repro.AtLeastOnce}, {Pattern: `imul\s`, MatchCount: 0},
		}}}, map[string]int{
			`printf 'f:\n paddd\n' >a.s`: pass, "echo paddd >a.s": fail, `printf ' paddd\nimul a' >a.s`: fail, "true": undecided,
		}},
		"quoted lines": {repro.Evidence{Expectation: &repro.Expectation{WrongLines: []string{"ld r24, 3+", "-x"}}}, map[string]int{
			`printf '\tld\tr24, 3+\n-x\n'`: fail, "echo 'ld r24, Z+ -x'": pass, "false": undecided,
		}},
		"known texts": {repro.Evidence{Expectation: &repro.Expectation{
			File: "b.ll", WrongTexts: []string{"{\n  add nsw\n}"}, CorrectTexts: []string{"{\n  add\n}"},
		}}, map[string]int{"echo '{ add nsw }' >b.ll": fail, "echo '{ add }' >b.ll": pass, "echo '{ sub }' >b.ll": undecided}},
		"FileCheck": {repro.Evidence{Observed: repro.OutputMismatch, Commands: []string{
			"llc-99 a.ll 2> errors.txt", "echo CHECK: refused >a.ll", llvmtest.New.Command("FileCheck") + " a.ll < errors.txt",
		}}, map[string]int{"echo refused >&2; exit 1": pass, "echo accepted >&2": fail}},
		"no condition": {repro.Evidence{}, map[string]int{"true": undecided}},
	} {
		t.Run(name, func(t *testing.T) {
			directory := extractArchive(t, newCase(test.evidence))
			for body, status := range test.statuses {
				t.Log(body)
				expectStatus(t, directory, status, writeToolchain(t, body))
			}
			if _, stderr := expectStatus(t, directory, undecided, "98"); !strings.Contains(stderr, "llc-98 is not installed") {
				t.Errorf("the missing program is not named:\n%s", stderr)
			}
		})
	}
}

func TestHangEndsAtTheTimeout(t *testing.T) {
	directory := extractArchive(t, newCase(repro.Evidence{Observed: repro.CompilerHang}))
	expectStatus(t, directory, passStatus, writeToolchain(t, "true"))
	t.Setenv("TIMEOUT", "0.2")
	if _, stderr := expectStatus(t, directory, failStatus, writeToolchain(t, "sleep 600")); !strings.Contains(stderr, "in 0.2 seconds") {
		t.Errorf("the timeout is not reported:\n%s", stderr)
	}
}

func TestReportTextStaysText(t *testing.T) {
	const text = "a\t';touch marker;#\n$(touch marker)`touch marker`\"\\"
	for line, expected := range map[string]string{
		command.Join([]string{"printf", "%s", text}): text,
		// Formats 1 and 2 used this quoting.
		`printf %s $'a\t\';touch marker;#'`: "a\t';touch marker;#",
	} {
		c := newCase(repro.Evidence{
			Commands: []string{line}, Expectation: &repro.Expectation{Output: &expected},
			Counterexample: &repro.Counterexample{Function: text},
		})
		c.ID, c.Title, c.Summary = text, text, text
		directory := extractArchive(t, c)
		t.Chdir(directory)
		if stdout, _ := expectStatus(t, directory, passStatus); stdout != expected {
			t.Errorf("%s printed %q, expected %q", line, stdout, expected)
		}
		if markers, err := exec.Command("find", directory, "-name", "marker").Output(); err != nil || len(markers) > 0 {
			t.Errorf("%s executed the report's text: %s (error %v)", line, markers, err)
		}
	}
}

func TestArchiveNameHasTheCaseID(t *testing.T) {
	for id, expected := range map[string]string{
		"llvm/llvm-project#12": "reproducer-llvm-llvm-project-12.tar.gz", "../\"a\"\r\n": "reproducer-a.tar.gz",
	} {
		if actual := FormatArchiveName(id); actual != expected {
			t.Errorf("FormatArchiveName(%q) = %q, expected %q", id, actual, expected)
		}
	}
}

// Each report in testdata quotes a wrong output, so it is confirmed with any release. The test then corrects that output.
func TestCounterexampleFailsUntilItIsCorrected(t *testing.T) {
	inventory, err := toolchain.Discover(t.Context(), toolchain.Options{})
	requireNoError(t, err)
	inventory, err = inventory.Filter([]string{llvmtest.New.Name()})
	requireNoError(t, err)
	host, err := runner.NewHost(inventory)
	requireNoError(t, err)
	triager := triage.New(triage.Options{Catalogue: target.Builtin(), Inventory: inventory, Runner: host, Describe: publish.Describe})
	for name, correction := range map[string]struct{ file, wrong, correct string }{
		"return-value.md": {"quoted.s", "srli", "srai"},
		"memory.md":       {"quoted.s", "sb", "sh"},
		"optimizer.md":    {"quoted-output.ll", "lshr", "ashr"},
	} {
		for thread, err := range input.Read(t.Context(), filepath.Join("testdata", name), input.Options{Offline: true}) {
			requireNoError(t, err)
			c, err := triager.Triage(t.Context(), thread)
			requireNoError(t, err)
			if c.Kind != classify.WrongCode || c.Verdict != repro.Confirmed {
				t.Fatalf("%s is %s and %s: %s", name, c.Kind, c.Verdict, c.Summary)
			}
			directory := extractArchive(t, &c)
			expectStatus(t, directory, failStatus)
			path := filepath.Join(directory, "files", correction.file)
			content, err := os.ReadFile(path)
			requireNoError(t, err)
			requireNoError(t, os.WriteFile(path, bytes.ReplaceAll(content, []byte(correction.wrong), []byte(correction.correct)), 0o600))
			expectStatus(t, directory, passStatus)
		}
	}
}
