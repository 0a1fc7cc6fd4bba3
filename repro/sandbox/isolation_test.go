package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/backend-triage/triagebot/repro"
)

// createPublicDirectory returns a directory that any user may access, so that only the sandbox can deny access.
func createPublicDirectory(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if err := errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o777)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestCannotReadACanary(t *testing.T) {
	const secret = "canary_7d1f"
	dir := createPublicDirectory(t)
	canary := filepath.Join(dir, "canary")
	if err := errors.Join(os.WriteFile(canary, []byte(secret), 0o644), os.Chmod(canary, 0o644)); err != nil {
		t.Fatal(err)
	}
	for method, job := range map[string]repro.Job{
		"cat":      newJob(newStep("/bin/cat", canary)),
		"#include": newCompileJob(`#include "`+canary+`"`, "-E"),
		".incbin":  newCompileJob(`asm(".incbin \"`+canary+`\"");`, "-c", "-o", "a.o"),
	} {
		job.Collect = []string{"a.o"}
		leaks := func(roots ...string) bool { return strings.Contains(fmt.Sprint(runJob(t, job, roots...)), secret) }
		if leaks() {
			t.Errorf("%s read the canary", method)
		}
		if !leaks(dir) {
			t.Errorf("control run of %s did not read the canary although its directory is mounted", method)
		}
	}
}

func TestCannotReachAListener(t *testing.T) {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer tcp.Close()
	dir := createPublicDirectory(t)
	local, err := net.Listen("unix", dir+"/socket")
	if err != nil {
		t.Fatal(err)
	}
	defer local.Close()
	if err := os.Chmod(dir+"/socket", 0o777); err != nil {
		t.Fatal(err)
	}
	job := newMisbehaveJob(t, fmt.Sprintf("dial %d %s", tcp.Addr().(*net.TCPAddr).Port, local.Addr()))
	checkExit(t, runJob(t, job, dir).Last(), repro.Exit{})
}

func TestSeesOnlyAFixedEnvironment(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", "canary_7d1f")
	checkExit(t, runJob(t, newJob(repro.Step{Tool: "/usr/bin/env", Env: []string{"LC_ALL=POSIX"}})).Last(), repro.Exit{
		Stdout: "LC_ALL=POSIX\nPATH=/usr/bin:/usr/bin:/bin\nSOURCE_DATE_EPOCH=0\n" +
			"LLVM_DISABLE_SYMBOLIZATION=1\nLSAN_OPTIONS=detect_leaks=0\n",
	})
	if exit := runJob(t, newJob(newShellStep("cat /proc/*/environ"))).Last(); strings.Contains(exit.Stdout, "canary") {
		t.Error("the parent's environment is readable in /proc")
	}
}

func TestIsNeverRoot(t *testing.T) {
	// The uid in the sandbox is always 1000. A file with mode 0600 shows whether the host uid is that of the test.
	dir := createPublicDirectory(t)
	if err := os.WriteFile(dir+"/own", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	exit := runJob(t, newJob(newShellStep("id -u; grep CapEff /proc/self/status; test -r "+dir+"/own")), dir).Last()
	if exit.Stdout != "1000\nCapEff:\t0000000000000000\n" || exit.OK() == (os.Geteuid() == 0) {
		t.Errorf("got %+v", exit)
	}
}

// isProcessRunning reports whether a host process has marker in its command line.
func isProcessRunning(marker string) bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), marker) {
			return true
		}
	}
	return false
}

func TestProcessesAreKilledAfterStep(t *testing.T) {
	marker := filepath.Base(filepath.Dir(t.TempDir()))
	job := newMisbehaveJob(t, "detach 0 "+marker)
	job.Steps = append(job.Steps, newShellStep("set -- /proc/[0-9]*; echo $#"))
	checkExit(t, runJob(t, job).Last(), repro.Exit{Stdout: "2\n"})
	if isProcessRunning(marker) {
		t.Error("the detached process is still running")
	}
}

func TestLimitsStopAStep(t *testing.T) {
	for arguments, expected := range map[string]repro.Limit{
		"spin":               repro.CPULimit,
		"spin-in-children":   repro.CPULimit,
		"sleep":              repro.WallLimit,
		"raise 19":           repro.WallLimit,
		"hog 512":            repro.MemoryLimit,
		"hog-in-children 48": repro.MemoryLimit,
		"hog-in-thread 512":  repro.MemoryLimit,
		"fork-and-wait 500":  repro.ProcessLimit,
		"fork-and-leave 500": repro.ProcessLimit,
		"flood 64":           repro.OutputLimit,
		"many-files 20000":   repro.DiskLimit,
	} {
		t.Run(arguments, func(t *testing.T) {
			t.Parallel()
			job := newMisbehaveJob(t, arguments)
			if expected == repro.CPULimit || expected == repro.WallLimit {
				job.Steps[0].CPULimit = 200 * time.Millisecond
			}
			exit := runJob(t, job).Last()
			if exit.Limit != expected || expected == repro.CPULimit && (exit.CPU < 150*time.Millisecond || exit.CPU > 2*time.Second) {
				t.Errorf("limit %q, signal %q, status %d after %v; expected limit %q",
					exit.Limit, exit.Signal, exit.Status, exit.CPU, expected)
			}
		})
	}
}

// Without the watchdog, gcc would report each of these as an error, and most as an internal compiler error.
func TestLimitsApplyToCompilerSubprocesses(t *testing.T) {
	const largeExpansion = "#define A(x) x x x x x x x x x x\nint a = A(A(A(A(A(A(A(1+))))))) 1;\n"
	slow := newCompileJob(largeExpansion, "-c")
	slow.Steps[0].CPULimit = 10 * time.Millisecond
	for expected, job := range map[repro.Limit]repro.Job{
		repro.CPULimit:    slow,
		repro.MemoryLimit: newCompileJob(largeExpansion, "-c"),
		repro.DiskLimit:   newCompileJob("char a[20 << 20] = {1};", "-c"),
	} {
		if exit := runJob(t, job).Last(); exit.Limit != expected {
			t.Errorf("got %+v, expected limit %q", exit, expected)
		}
	}
}

func TestSparseFileIsNotCollected(t *testing.T) {
	job := newJob(newStep("/usr/bin/truncate", "--size=1G", "big"))
	job.Collect = []string{"big"}
	if outcome := runJob(t, job); outcome.Last().Limit != repro.DiskLimit || len(outcome.Files) > 0 {
		t.Errorf("got %+v and %d files", outcome.Last(), len(outcome.Files))
	}
}

func TestJobCannotBypassLimits(t *testing.T) {
	checkExit(t, runJob(t, newMisbehaveJob(t, "bypass-limits")).Last(), repro.Exit{})
}

func TestConcurrentJobsHaveSeparateLimits(t *testing.T) {
	sandbox := mustSandbox(t)
	var group sync.WaitGroup
	for i := range 8 {
		job, expected := newMisbehaveJob(t, "fork-and-wait 24"), repro.Exit{}
		if i%4 == 0 {
			job, expected = newMisbehaveJob(t, "fork-and-wait 500"), repro.Exit{Limit: repro.ProcessLimit}
		}
		// Unlike the program, the shell fails when a fork is refused.
		job.Steps = append(job.Steps, newShellStep("for i in $(seq 24); do sleep 0.2 & done; wait"))
		group.Go(func() {
			if outcome, err := sandbox.Run(t.Context(), job, nil); err != nil {
				t.Error(err)
			} else {
				checkExit(t, outcome.Last(), expected)
			}
		})
	}
	group.Wait()
}

func TestInitIsProtectedFromJob(t *testing.T) {
	// A descriptor without close-on-exec, as make and shells leave them to their children.
	leaked, err := unix.FcntlInt(os.Stderr.Fd(), unix.F_DUPFD, 100)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(leaked)
	job := newMisbehaveJob(t, "disturb-init")
	job.Steps = append(job.Steps, newShellStep("exit 7"))
	outcome := runJob(t, job)
	checkExit(t, outcome.Exits[0], repro.Exit{})
	checkExit(t, outcome.Last(), repro.Exit{Status: 7})
}

func TestInitOpensOnlyRegularJobFiles(t *testing.T) {
	createLinks := newShellStep("ln -s /proc/1/fd/1 report; ln -s /proc/1 init; mkfifo fifo")
	for _, next := range []repro.Step{
		{Tool: "/bin/echo", Stdout: "report"},
		{Tool: "/bin/echo", Stdout: "init/fd/1"},
		{Tool: "/bin/echo", Stdout: "fifo"},
		{Tool: "/bin/cat", Stdin: "init/maps"},
	} {
		job := newJob(createLinks, next)
		job.Collect = []string{"report", "init/maps", "fifo"}
		if outcome := runJob(t, job); !outcome.Last().NotStarted || len(outcome.Files) > 0 {
			t.Errorf("%+v gave %+v", next, outcome)
		}
	}
}
