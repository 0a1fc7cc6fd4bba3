package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro/runner/board/boardtest"
)

// newFixtureWithLinker is newDaemonFixture with the system's gcc, which links llc's objects. Its old release
// miscompiles the input of readMiscompileReport.
func newFixtureWithLinker(t *testing.T, changes ...string) *daemonFixture {
	version, err := exec.Command("gcc", "-dumpversion").Output()
	if err != nil {
		t.Fatal(err)
	}
	r := newDaemonFixture(t, append(changes, `"llvm-$NEW"]`, `"llvm-$NEW", "gcc-`+strings.TrimSpace(string(version))+`"]`)...)
	if !llvmtest.Old.HasShiftMiscompiles() {
		prefix := filepath.Join(t.TempDir(), "faulty")
		if err := llvmtest.Old.InstallWithShiftMiscompiles(prefix); err != nil {
			t.Fatal(err)
		}
		r.addSettings(fmt.Sprintf("[[toolchain]]\nname = %q\npath = %q\n", llvmtest.Old.Name(), prefix))
	}
	return r
}

func (r *daemonFixture) addSettings(text string) {
	settings, err := os.ReadFile(filepath.Join(r.directory, "bot.toml"))
	if err != nil {
		r.Fatal(err)
	}
	r.writeFile("bot.toml", string(settings)+text)
}

// addRunner configures and enrolls a runner, and returns a function that starts its process.
func (r *daemonFixture) addRunner(name string) (start func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		r.Fatal(err)
	}
	listener.Close()
	r.addSettings(fmt.Sprintf("[runners]\nlisten = %q\nurl = \"tls://%[1]s\"\n"+
		"[[runner]]\nname = %q\njobs = [\"compile\", \"hardware\"]\n", listener.Addr().String(), name))
	r.runCommand("runner", "enroll", name)
	return func() {
		process := exec.Command(r.binary, "runner", "--credentials", name+".runner")
		process.Dir, process.Stderr = r.directory, r
		if err := process.Start(); err != nil {
			r.Fatal(err)
		}
		r.Cleanup(func() {
			_ = process.Process.Signal(syscall.SIGTERM)
			if process.Wait() != nil {
				r.Errorf("the runner ended with %v", process.ProcessState)
			}
		})
	}
}

// startWithBoard starts the daemon with a real sshd and qemu as a POWER board. It returns a function that counts the
// programs run on the board.
func (r *daemonFixture) startWithBoard() (countPrograms func() int) {
	server, logPath := boardtest.Start(r), filepath.Join(r.directory, "executions.log")
	r.writeFile("qemu", "#!/bin/sh\necho >>"+logPath+"\nexec qemu-ppc64le \"$@\"\n")
	if err := os.Chmod(filepath.Join(r.directory, "qemu"), 0o700); err != nil {
		r.Fatal(err)
	}
	r.addSettings(fmt.Sprintf("[[board]]\nname = \"power\"\narch = \"ppc64le\"\n"+
		"address = %q\nuser = %q\nkey_file = %q\nhost_key = %q\nwrapper = [%q]\n",
		server.Address, server.User, server.KeyFile, server.HostKey, filepath.Join(r.directory, "qemu")))
	r.startAndPoll()
	r.waitUntil("the board", func() bool { return r.fetchStatus().Runners[0].Up })
	return func() int {
		lines, _ := os.ReadFile(logPath)
		return len(lines)
	}
}

func (r *daemonFixture) openReport(author, title, body string) string {
	issue := githubtest.Issue{Owner: "example", Repo: "compiler", Number: 1, Title: title, Body: body, Author: author}
	r.github.AddIssue(issue)
	r.github.SetRole("example/compiler", "maintainer", "triage")
	return r.waitForComment(issue.ID())
}

// waitForComment sends a webhook for id, waits until the daemon is idle, and returns its only comment.
func (r *daemonFixture) waitForComment(id string) string {
	r.Helper()
	if err := r.deliverWebhook(r.github.NewIssueEvent(id, "edited")); err != nil {
		r.Fatal(err)
	}
	r.waitUntilIdle(1)
	comments := r.listBotComments(id)
	if len(comments) != 1 {
		r.Fatalf("comments: %q", comments)
	}
	return comments[0]
}

const firstIssue = "example/compiler#1"

func (r *daemonFixture) postComment(author, text string) string {
	r.Helper()
	r.github.AddComment(firstIssue, author, text)
	return r.waitForComment(firstIssue)
}

func readMiscompileReport(t *testing.T) (title, body string) {
	report, err := os.ReadFile("testdata/funnel-shift.md")
	if err != nil {
		t.Fatal(err)
	}
	title, body, _ = strings.Cut(strings.TrimPrefix(llvmtest.Expand(string(report)), "# "), "\n")
	return title, body
}

func TestBoardRunsOnlyApprovedContent(t *testing.T) {
	t.Parallel()
	r := newFixtureWithLinker(t)
	countPrograms := r.startWithBoard()
	title, body := readMiscompileReport(t)
	expectContains(t, "the first comment", r.openReport("reporter", title, body), "Fixed", "qemu-ppc64le", "command would try it")
	r.postComment("reporter", "@triagebot run")
	if countPrograms() > 0 {
		t.Fatal("the board ran a program without a maintainer's command")
	}
	expectContains(t, "the answer to run", r.postComment("maintainer", "@triagebot run"),
		"Fixed", "power and qemu-ppc64le", "ran on this hardware")

	// The edit and a second command reach the daemon together, so their order is unknown.
	before := countPrograms()
	r.github.AddComment(firstIssue, "maintainer", "@triagebot run")
	r.github.EditIssue(firstIssue, func(issue *githubtest.Issue) { issue.Body = strings.Replace(body, "1UL << 40", "2UL << 39", 1) })
	expectContains(t, "the comment after an edit", r.waitForComment(firstIssue), "command would try it")
	if before == 0 || countPrograms() != before {
		t.Errorf("the board ran %d programs before the edit, and %d in all", before, countPrograms())
	}
}

func TestEditBeforeTheRunCommandRequiresItsHash(t *testing.T) {
	t.Parallel()
	r := newFixtureWithLinker(t)
	countPrograms := r.startWithBoard()
	title, body := readMiscompileReport(t)
	offered := regexp.MustCompile(`@triagebot run [0-9a-f]{32}`)
	seen := offered.FindString(r.openReport("reporter", title, body))
	r.github.EditIssue(firstIssue, func(issue *githubtest.Issue) { issue.Body = strings.Replace(body, "1UL << 40", "2UL << 39", 1) })
	edited := offered.FindString(r.waitForComment(firstIssue))
	if seen == "" || seen == edited {
		t.Fatalf("the comment offered %q, and after the edit %q", seen, edited)
	}
	for _, stale := range []string{"@triagebot run", seen, edited[:len(edited)-20]} {
		expectContains(t, stale, r.postComment("maintainer", stale), "not carried out", edited)
		if countPrograms() > 0 {
			t.Fatalf("%q ran an edit that its author had not seen", stale)
		}
	}
	expectContains(t, "the answer to the new hash", r.postComment("maintainer", edited), "ran on this hardware")
}

func TestRootCauseSearchUsesNoHardware(t *testing.T) {
	t.Parallel()
	countProgramsWith := func(shown string, changes ...string) int {
		r := newFixtureWithLinker(t, append(changes, "posts_per_hour", "trusted_reporters = [\"regular\"]\nposts_per_hour")...)
		countPrograms := r.startWithBoard()
		title, body := readMiscompileReport(t)
		expectContains(t, "the comment", r.openReport("regular", title, body), "ran on this hardware", shown)
		return countPrograms()
	}
	if with, without := countProgramsWith("Root cause"), countProgramsWith("Fixed", disableRootCauseSearch...); with != without {
		t.Errorf("the board ran %d programs with a search, and %d without", with, without)
	}
}

func TestATrustedReportersOwnCodeNeedsNoCommand(t *testing.T) {
	t.Parallel()
	r := newFixtureWithLinker(t, "posts_per_hour", "trusted_reporters = [\"Regular\"]\nposts_per_hour")
	countPrograms := r.startWithBoard()
	title, body := readMiscompileReport(t)
	expectContains(t, "the first comment", r.openReport("regular", title, body), "Fixed", "power and qemu-ppc64le")
	expectContains(t, "the comment after a reply", r.postComment("third-party", "I see this too."), "power and qemu-ppc64le")
	before := countPrograms()
	r.postComment("third-party", strings.Replace(body, "1UL << 40", "2UL << 39", 1))
	if countPrograms() != before {
		t.Error("a third party's source ran on the board")
	}
}

func TestACaseRunsWhenItsRunnerAppears(t *testing.T) {
	t.Parallel()
	r := newFixtureWithLinker(t)
	start := r.addRunner("far")
	r.startAndPoll()
	expectContains(t, "status", r.runCommand("status"), "far", "DOWN")
	// The old release has this bug for any target, and a runner on loopback can offer only this machine's.
	_, body := readMiscompileReport(t)
	native := strings.NewReplacer("-mtriple=powerpc64le-linux-gnu ", "", "powerpc64le-linux-gnu-", "", "qemu-ppc64le ", "")
	r.openReport("reporter", "Wrong result from a funnel shift", native.Replace(body))
	expectContains(t, "the answer to run", r.postComment("maintainer", "@triagebot run"), "No hardware in service", runtime.GOARCH)

	// After the kill, only the database records that the case is waiting.
	_ = r.stopProcess(syscall.SIGKILL)
	start()
	r.startAndPoll()
	r.waitUntil("the verdict from the runner", func() bool {
		return strings.Contains(r.listBotComments(firstIssue)[0], "ran on this hardware")
	})
	expectContains(t, "the comment", r.waitForComment(firstIssue), "Fixed", "far and native")
	expectContains(t, "status", r.runCommand("status"), "far", "up since", runtime.GOARCH)
}

func TestTriageSharesItsBuildsWithARunner(t *testing.T) {
	t.Parallel()
	r := newFixtureWithLinker(t)
	r.addRunner("far")()
	reports := []string{"triage", "--json"}
	for number := range 4 {
		reports = append(reports, fmt.Sprint(number, ".md"))
		r.writeFile(reports[len(reports)-1], "# "+crashTitle+"\n\n"+formatCrashReport(number))
	}
	if output := r.runCommand(reports...); strings.Contains(output, `"far"`) {
		t.Errorf("a file, which is private, went to an outside runner:\n%s", output)
	}
	r.addSettings("private = true\n")
	for number := range 4 {
		r.writeFile(fmt.Sprint(number, ".md"), "# "+crashTitle+"\n\n"+formatCrashReport(10+number))
	}
	output := r.runCommand(reports...)
	expectContains(t, "the cases", output, `"where":"far"`)
	if strings.Count(output, `"verdict":"fixed"`) != 4 {
		t.Errorf("not all are fixed:\n%s", output)
	}
}
