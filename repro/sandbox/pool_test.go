package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/repro"
)

func runStepWith(ctx context.Context, t testing.TB, step repro.Step, roots ...string) repro.Exit {
	t.Helper()
	outcome, err := mustSandbox(t).Run(ctx, newJob(step), roots)
	if err != nil {
		t.Fatal(err)
	}
	return outcome.Last()
}

// readProcessID returns the process ID of a new step, which grows with each step in one sandbox.
func readProcessID(ctx context.Context, t *testing.T) string {
	t.Helper()
	return runStepWith(ctx, t, newShellStep(`echo $$`)).Stdout
}

func countIdle(ctx context.Context) int {
	pool, _ := ctx.Value(poolKey{}).(*instancePool)
	return len(pool.idle)
}

func TestReusedSandboxHasNoTraceOfEarlierJob(t *testing.T) {
	const inspect = `ls -A; stat -c %a .; umask; ulimit -n; cat /proc/[0-9]*/comm | grep -c sleep`
	expected := runStepWith(t.Context(), t, newShellStep(inspect))
	for script, isReusable := range map[string]bool{
		`mkdir -p a/b; echo x >a/b/c; ln -s /usr/include link; mkfifo pipe; umask 0; ulimit -n 20`: true,
		`setsid sleep 100 & exit 3`:       true,
		`chmod 500 .`:                     false,
		`mkdir a; touch a/b; chmod 000 a`: false,
		`yes`:                             false,
	} {
		t.Run(script, func(t *testing.T) {
			ctx, release := WithReuse(t.Context())
			defer release()
			runStepWith(ctx, t, newShellStep(script))
			if got := countIdle(ctx) == 1; got != isReusable {
				t.Errorf("the sandbox is reusable: %v, expected %v", got, isReusable)
			}
			checkExit(t, runStepWith(ctx, t, newShellStep(inspect)), expected)
		})
	}
}

func TestSandboxIsReusedOnlyWithinOneContext(t *testing.T) {
	ctx, release := WithReuse(t.Context())
	first, second := readProcessID(ctx, t), readProcessID(ctx, t)
	if first == second || countIdle(ctx) != 1 {
		t.Errorf("process IDs %q and %q, with %d idle sandboxes; expected one sandbox", first, second, countIdle(ctx))
	}
	other, releaseOther := WithReuse(t.Context())
	defer releaseOther()
	readProcessID(other, t)
	if countIdle(ctx) != 1 || countIdle(other) != 1 {
		t.Errorf("%d and %d idle sandboxes, expected one in each context", countIdle(ctx), countIdle(other))
	}
	release()
	readProcessID(ctx, t)
	if countIdle(ctx) != 0 {
		t.Error("a released context kept a sandbox")
	}
}

func TestReusedSandboxDoesNotExposeEarlierRoots(t *testing.T) {
	path := filepath.Join(t.TempDir(), "header.h")
	if err := os.WriteFile(path, []byte("content"), 0o644); err != nil {
		t.Fatal(err)
	}
	ctx, release := WithReuse(t.Context())
	defer release()
	if exit := runStepWith(ctx, t, newStep("/bin/cat", path), path); exit.Stdout != "content" {
		t.Fatalf("with the root: %+v", exit)
	}
	if exit := runStepWith(ctx, t, newStep("/bin/cat", path)); exit.OK() {
		t.Errorf("without the root: %+v", exit)
	}
}

func TestCancelledJobEndsReusedSandbox(t *testing.T) {
	ctx, release := WithReuse(t.Context())
	defer release()
	readProcessID(ctx, t)
	limited, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := mustSandbox(t).Run(limited, newJob(newShellStep("sleep 5")), nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("error %v, expected the context's", err)
	}
	if countIdle(ctx) != 0 {
		t.Error("the sandbox of a cancelled job is idle")
	}
}
