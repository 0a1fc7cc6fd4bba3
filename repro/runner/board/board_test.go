package board_test

import (
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner/board"
	"github.com/backend-triage/triagebot/repro/runner/board/boardtest"
)

func newBoard(t *testing.T, change func(*board.Options)) (*board.Board, string) {
	t.Helper()
	server := boardtest.Start(t)
	key, err := os.ReadFile(server.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	options := board.Options{
		Name: "board", Address: server.Address, User: server.User, PrivateKey: key, HostKey: server.HostKey,
		Arch: runtime.GOARCH, Directory: t.TempDir(), Log: slog.New(slog.DiscardHandler),
	}
	if change != nil {
		change(&options)
	}
	b, err := board.New(options)
	if err != nil {
		t.Fatal(err)
	}
	_ = b.Check(t.Context())
	return b, options.Directory
}

func newScriptJob(body string, args ...string) repro.Job {
	return repro.Job{
		Files: []repro.File{{Name: "a.out", Content: "#!/bin/sh\n" + body + "\n"}},
		Steps: []repro.Step{{Tool: "./a.out", Args: args, CPULimit: time.Second}},
	}
}

func TestReportsExitOfProgram(t *testing.T) {
	t.Parallel()
	metacharacters := "it's $(touch x) `id` \"a b\"\n*"
	for name, c := range map[string]struct {
		job         repro.Job
		gracePeriod time.Duration
		expected    repro.Exit
	}{
		"output": {
			job: newScriptJob(`printf '\377a'; echo b >&2; exit 3`), expected: repro.Exit{Status: 3, Stdout: "\xffa", Stderr: "b\n"},
		},
		"arguments":        {job: newScriptJob(`printf %s "$1$HOME"`, metacharacters), expected: repro.Exit{Stdout: metacharacters}},
		"a high status":    {job: newScriptJob("exit 139"), expected: repro.Exit{Status: 139}},
		"SIGSEGV":          {job: newScriptJob("kill -SEGV $$"), expected: repro.Exit{Signal: "SIGSEGV"}},
		"SIGBUS":           {job: newScriptJob("kill -BUS $$"), expected: repro.Exit{Signal: "SIGBUS"}},
		"an endless loop":  {job: newScriptJob("while :; do :; done"), expected: repro.Exit{Limit: repro.CPULimit}},
		"an endless sleep": {job: newScriptJob("exec sleep 1000"), gracePeriod: time.Second, expected: repro.Exit{Limit: repro.WallLimit}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, directory := newBoard(t, func(o *board.Options) { o.GracePeriod = c.gracePeriod })
			outcome, err := b.Run(t.Context(), c.job, nil)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.expected, outcome.Last()); diff != "" {
				t.Error(diff)
			}
			if remaining, _ := os.ReadDir(directory); len(remaining) > 0 {
				t.Errorf("files not removed: %v", remaining)
			}
		})
	}
}

func TestJobsAreSerializedAndChildrenKilled(t *testing.T) {
	t.Parallel()
	b, _ := newBoard(t, nil)
	lock := filepath.Join(t.TempDir(), "lock")
	var group errgroup.Group
	for range 3 {
		group.Go(func() error {
			// The child inherits the lock, and would hold it against the next job.
			outcome, err := b.Run(t.Context(), newScriptJob(`exec 9>"$1"; flock -n 9 || exit; sleep 1000 & sleep 0.2`, lock), nil)
			if err == nil && !outcome.Last().OK() {
				t.Errorf("the previous job still holds the lock: %+v", outcome.Last())
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if err := exec.Command("flock", "-w", "60", lock, "true").Run(); err != nil {
		t.Errorf("a child process still holds the lock: %v", err)
	}
}

func TestMisconfiguredBoardStaysDown(t *testing.T) {
	t.Parallel()
	for problem, change := range map[string]func(*board.Options){
		"host key mismatch":      func(o *board.Options) { o.HostKey = boardtest.Start(t).HostKey },
		"unable to authenticate": func(o *board.Options) { o.PrivateKey, _ = os.ReadFile(boardtest.Start(t).KeyFile) },
		"not mips":               func(o *board.Options) { o.Arch = "mips" },
		"No such file":           func(o *board.Options) { o.Directory += "/missing" },
	} {
		b, _ := newBoard(t, change)
		_, err := b.Run(t.Context(), newScriptJob("true"), nil)
		if err == nil || b.State().Up || !strings.Contains(b.State().Problem, problem) {
			t.Errorf("%s: %v, %q", problem, err, b.State().Problem)
		}
	}
}

func TestUnhealthyBoardGoesDownAndRecovers(t *testing.T) {
	t.Parallel()
	overheatedFile := filepath.Join(t.TempDir(), "overheated")
	b, _ := newBoard(t, func(o *board.Options) {
		o.HealthCommand = "if [ -e " + overheatedFile + " ]; then echo too hot; exit 1; fi"
	})
	if state := b.State(); !state.Up || state.Arch != runtime.GOARCH || len(state.Features) == 0 {
		t.Fatalf("initial state: %+v", state)
	}
	// The board may have caused the crash, so Run must return an error.
	_, err := b.Run(t.Context(), newScriptJob(`touch "$1"; kill -SEGV $$`, overheatedFile), nil)
	if err == nil || !strings.Contains(b.State().Problem, "too hot") {
		t.Fatalf("while unhealthy: %v, %+v", err, b.State())
	}
	if err := os.Remove(overheatedFile); err != nil {
		t.Fatal(err)
	}
	if err := b.Check(t.Context()); err != nil || !b.State().Up {
		t.Errorf("after recovery: %v", err)
	}
}
