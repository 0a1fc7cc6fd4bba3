package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/backend-triage/triagebot/repro"

	_ "embed"
)

//go:embed testdata/misbehave.c
var misbehaveSource string

var testSandbox = sync.OnceValues(func() (*Sandbox, error) {
	return New(Limits{Memory: 128 << 20, Tasks: 32, Output: 8 << 20, Disk: 16 << 20})
})

func runJob(t testing.TB, job repro.Job, roots ...string) repro.Outcome {
	t.Helper()
	outcome, err := mustSandbox(t).Run(t.Context(), job, roots)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func mustSandbox(t testing.TB) *Sandbox {
	t.Helper()
	sandbox, err := testSandbox()
	if err != nil {
		t.Fatal(err)
	}
	return sandbox
}

func newStep(tool string, args ...string) repro.Step { return repro.Step{Tool: tool, Args: args} }

func newShellStep(script string) repro.Step { return newStep("/bin/sh", "-c", script) }

func newJob(list ...repro.Step) repro.Job { return repro.Job{Steps: list} }

func newCompileJob(source string, flags ...string) repro.Job {
	return repro.Job{
		Files: []repro.File{{Name: "a.c", Content: source}},
		Steps: []repro.Step{newStep("/usr/bin/gcc", append(flags, "a.c")...)},
	}
}

var buildMisbehave = sync.OnceValues(func() (repro.Outcome, error) {
	sandbox, err := testSandbox()
	if err != nil {
		return repro.Outcome{}, err
	}
	job := newCompileJob(misbehaveSource, "-pthread")
	job.Collect = []string{"a.out"}
	return sandbox.Run(context.Background(), job, nil)
})

// newMisbehaveJob returns a job that runs testdata/misbehave.c with the space-separated arguments.
func newMisbehaveJob(t *testing.T, arguments string) repro.Job {
	t.Helper()
	built, err := buildMisbehave()
	if err != nil || len(built.Files) != 1 {
		t.Fatalf("building misbehave.c: %+v, %v", built.Exits, err)
	}
	return repro.Job{Files: built.Files, Steps: []repro.Step{newStep("./a.out", strings.Fields(arguments)...)}}
}

func checkExit(t *testing.T, got, expected repro.Exit) {
	t.Helper()
	if diff := cmp.Diff(expected, got, cmpopts.IgnoreFields(repro.Exit{}, "CPU")); diff != "" {
		t.Errorf("exit (-expected +got):\n%s", diff)
	}
}

func TestReportsStatusAndSignal(t *testing.T) {
	for arguments, expected := range map[string]repro.Exit{
		"exit 0":    {},
		"exit 139":  {Status: 139},
		"raise 11":  {Signal: "SIGSEGV"},
		"raise 6":   {Signal: "SIGABRT"},
		"raise 40":  {Signal: "SIG40"},
		"recurse 7": {},
		"recurse 9": {Signal: "SIGSEGV"},
	} {
		t.Run(arguments, func(t *testing.T) { checkExit(t, runJob(t, newMisbehaveJob(t, arguments)).Last(), expected) })
	}
}

func TestStepsShareDirectoryAndStopAtFailure(t *testing.T) {
	outcome := runJob(t, repro.Job{
		Files: []repro.File{{Name: "sub/dir/in", Content: "abc\xff"}},
		Steps: []repro.Step{
			{Tool: "/usr/bin/tr", Args: []string{"a-c", "A-C"}, Stdin: "sub/dir/in", Stdout: "out"},
			newShellStep("cat out; pwd >/dev/stderr; exit 3"),
			newShellStep("touch never"),
		},
		Collect: []string{"never", "out"},
	})
	if expected := []repro.File{{Name: "out", Content: "ABC\xff"}}; len(outcome.Exits) != 2 || !cmp.Equal(outcome.Files, expected) {
		t.Fatalf("got %+v", outcome)
	}
	checkExit(t, outcome.Last(), repro.Exit{Status: 3, Stdout: "ABC\xff", Stderr: WorkDirectory + "\n"})
}

func TestMissingProgram(t *testing.T) {
	if exit := runJob(t, newJob(newStep("./a.out"))).Last(); !exit.NotStarted || exit.OK() {
		t.Errorf("running a program that the job did not build: got %+v, expected NotStarted", exit)
	}
	if _, err := mustSandbox(t).Run(t.Context(), newJob(newStep("/usr/bin/no-such-llc")), nil); err == nil {
		t.Error("a missing tool returned no error")
	}
}

func TestRejectsMalformedJobs(t *testing.T) {
	ok := []repro.Step{newStep("/bin/true")}
	for _, job := range []repro.Job{
		{},
		{Steps: ok, Files: []repro.File{{Name: "../a"}}},
		{Steps: ok, Collect: []string{"/proc/1/environ"}},
		newJob(newStep("")),
		newJob(newStep("./../usr/bin/true")),
		newJob(repro.Step{Tool: "/bin/true", Stdout: "/dev/null"}),
	} {
		if _, err := mustSandbox(t).Run(t.Context(), job, nil); err == nil {
			t.Errorf("job %+v returned no error", job)
		}
	}
}

func TestAddressesAreDeterministic(t *testing.T) {
	first := runJob(t, newMisbehaveJob(t, "address")).Last()
	checkExit(t, runJob(t, newMisbehaveJob(t, "address")).Last(), repro.Exit{Stdout: first.Stdout})
}

func TestAddressSanitizerRuns(t *testing.T) {
	for index, expectsReport := range map[string]bool{"3": false, "4": true} {
		job := newCompileJob("#include <stdlib.h>\nint main(void) { ((char *)malloc(4))["+index+"] = 0; }", "-fsanitize=address")
		job.Steps = append(job.Steps, newStep("./a.out"))
		exit := runJob(t, job).Last()
		if exit.OK() == expectsReport || strings.Contains(exit.Stderr, "heap-buffer-overflow") != expectsReport {
			t.Errorf("index %s: %+v", index, exit)
		}
	}
}

func TestTruncatesMiddleOfLongOutput(t *testing.T) {
	exit := runJob(t, newMisbehaveJob(t, "warn-and-crash 50000")).Last()
	if exit.Signal != "SIGABRT" || len(exit.Stderr) > 300<<10 || !strings.HasPrefix(exit.Stderr, "warning 0\n") ||
		!strings.Contains(exit.Stderr, " bytes left out]\n") || !strings.HasSuffix(exit.Stderr, "warning 49999\nStack dump\n") {
		t.Errorf("signal %q, limit %q, %d bytes kept", exit.Signal, exit.Limit, len(exit.Stderr))
	}
}

func TestMountsRootBelowPrivateDirectory(t *testing.T) {
	private := t.TempDir()
	root := filepath.Join(private, "bin")
	err := errors.Join(os.Chmod(private, 0o700), os.Mkdir(root, 0o700), os.Chmod(root, 0o755),
		os.Symlink("/bin/sh", root+"/sh"), os.WriteFile(private+"/secret", nil, 0o644))
	if err != nil {
		t.Fatal(err)
	}
	exit := runJob(t, newJob(newStep(root+"/sh", "-c", "ls "+private+"; touch "+root+"/new 2>/dev/null")), root).Last()
	checkExit(t, exit, repro.Exit{Status: 1, Stdout: "bin\n"})
}

// Root and unprivileged users take different code paths, so root reruns the tests as an unprivileged user, and from a
// binary that only its owner may execute.
func TestRunsAsOtherUsers(t *testing.T) {
	binary, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	rerun := func(mode os.FileMode, user *syscall.Credential, tests string) {
		path := filepath.Join(t.TempDir(), "copy.test")
		if err := errors.Join(os.WriteFile(path, binary, mode), os.Chmod(path, mode)); err != nil {
			t.Fatal(err)
		}
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		cmd := exec.CommandContext(t.Context(), "/proc/self/fd/3", "-test.run", tests, "-test.skip", t.Name())
		cmd.Env, cmd.ExtraFiles = []string{"PATH=" + os.Getenv("PATH")}, []*os.File{file}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("mode %v, user %v: %v\n%s", mode, user, err, output)
		}
	}
	rerun(0o700, nil, "TestSteps|TestInit")
	if os.Geteuid() == 0 {
		rerun(0o755, &syscall.Credential{Uid: 54321, Gid: 54321}, "Test")
	}
}

func TestCancelEndsTheJob(t *testing.T) {
	// The short delays cancel while bubblewrap is still setting up.
	for _, delay := range []time.Duration{0, time.Millisecond, 3 * time.Millisecond, 100 * time.Millisecond} {
		marker := filepath.Base(filepath.Dir(t.TempDir()))
		ctx, cancel := context.WithTimeout(t.Context(), delay)
		_, err := mustSandbox(t).Run(ctx, newMisbehaveJob(t, "sleep 0 "+marker), nil)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || isProcessRunning(marker) {
			t.Errorf("after %v: error %v, still running: %v", delay, err, isProcessRunning(marker))
		}
	}
}

func TestWorksWithBubblewrapBefore08(t *testing.T) {
	job, dir := newMisbehaveJob(t, "bypass-limits"), t.TempDir()
	script := `#!/bin/sh
for word; do case $word in --size | --disable-userns) echo "bwrap: Unknown option $word" >&2; exit 1; esac; done
exec ` + mustSandbox(t).bubblewrap + ` "$@"`
	if err := errors.Join(os.WriteFile(dir+"/bwrap", []byte(script), 0o755), os.Chmod(dir+"/bwrap", 0o755)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	sandbox, err := New(mustSandbox(t).limits)
	if err != nil {
		t.Fatal(err)
	}
	job.Steps = append(job.Steps, newShellStep("head -c 64M /dev/urandom >big"))
	outcome, err := sandbox.Run(t.Context(), job, nil)
	if err != nil {
		t.Fatal(err)
	}
	checkExit(t, outcome.Exits[0], repro.Exit{})
	checkExit(t, outcome.Last(), repro.Exit{Limit: repro.DiskLimit})
}

func TestDiagnosesLaunchFailure(t *testing.T) {
	const appArmorSetting = "kernel.apparmor_restrict_unprivileged_userns=1"
	const noNamespace = "bwrap: No permissions to create new namespace, likely because the kernel does not allow it\nexit status 1"
	for _, test := range []struct{ output, sysctl, expected string }{
		{"bwrap: Unknown option --as-pid-1\n", "", "too old"},
		{"bwrap: setting up uid map: Permission denied\n", appArmorSetting, "apparmor_parser"},
		{"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted\n", appArmorSetting, "apparmor_parser"},
		{noNamespace, "kernel.unprivileged_userns_clone=0", "unprivileged_userns_clone=1"},
		{noNamespace, "user.max_user_namespaces=0", "max_user_namespaces=15000"},
		{noNamespace, "", "--security-opt"},
	} {
		got := newStartError(test.output, func(name string) string { return strings.TrimPrefix(test.sysctl, name+"=") }).Error()
		if !strings.Contains(got, test.expected) || strings.Contains(got, "\n") {
			t.Errorf("%q with %s: %s", test.output, test.sysctl, got)
		}
	}

	var failed *StartError
	if _, err := mustSandbox(t).Run(t.Context(), newJob(newStep("/bin/true")), []string{"/no-such-root"}); !errors.As(err, &failed) {
		t.Errorf("with a missing root: %v", err)
	}
	t.Setenv("PATH", t.TempDir())
	if _, err := New(DefaultLimits()); !errors.As(err, &failed) || !strings.Contains(failed.FixHint, "install bubblewrap") {
		t.Errorf("without bubblewrap: %v", err)
	}
}

// The differences from the first result are the sandbox's overhead per job.
func BenchmarkLaunch(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			if err := exec.Command("/bin/true").Run(); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("sandboxed", func(b *testing.B) {
		for b.Loop() {
			runJob(b, newJob(newStep("/bin/true")))
		}
	})
	b.Run("reused", func(b *testing.B) {
		ctx, release := WithReuse(b.Context())
		defer release()
		for b.Loop() {
			runStepWith(ctx, b, newStep("/bin/true"))
		}
	})
}

func TestExternalKillOfCompilerIsError(t *testing.T) {
	const killCompilerProper = `printf '#!/bin/sh\nkill -9 $$\n' >die; chmod +x die; echo >a.c; exec gcc -wrapper ./die -c a.c`
	for _, script := range []string{"kill -9 $$", killCompilerProper} {
		step := newShellStep(script)
		runJob(t, newJob(step)) // A reproducer's own program may legitimately end with SIGKILL.
		step.Toolchain = "gcc"
		if outcome, err := mustSandbox(t).Run(t.Context(), newJob(step), nil); err == nil {
			t.Errorf("%s: got %+v, expected an error", script, outcome)
		}
	}
}
