package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/bugzilla/rest/resttest"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/imap/imaptest"
	"github.com/backend-triage/triagebot/ingest/mailserver"
	"github.com/backend-triage/triagebot/ingest/mailserver/mailservertest"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/internal/smtp/smtptest"
)

// waitTimeout is long, since only a failing test waits for all of it.
const waitTimeout = 3 * time.Minute

// buildBinary builds the program with the release flags, in the directory that testscript removes at exit.
var buildBinary = sync.OnceValues(func() (string, error) {
	script, err := exec.LookPath("triagebot")
	if err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-ldflags", "-s -w", "-o", script+"-built", ".")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return script + "-built", nil
})

// daemonFixture is the built daemon with a fake GitHub and Bugzilla, and real IMAP and SMTP servers.
type daemonFixture struct {
	testing.TB
	directory, binary string
	github            *githubtest.Server
	bugzilla          *resttest.Server
	imap              *imaptest.Dovecot
	smtp              *smtptest.Server

	mu      sync.Mutex
	process *exec.Cmd
	log     bytes.Buffer
}

const fixtureSettings = `state = "state"
use_toolchains = ["llvm-$OLD", "llvm-$NEW"]

[web]
listen = "127.0.0.1:0"
public_listen = "127.0.0.1:0"

[queue]
first_retry = "200ms"
attempts = 100

[github]
api_url = %q
app_id = %d
private_key_file = "app.pem"
webhook_secret_file = "webhook.secret"
write_gap = "1ms"

[smtp]
address = %q
tls = "none"
from = "triagebot@example.org"

[[project]]
name = "compiler"
labels = { riscv = "backend:RISC-V" }
posts_per_hour = 10000

  [[project.github]]
  repository = "example/compiler"
  poll = "1h"

  [[project.bugzilla]]
  url = %q
  product = "compiler"
  key_file = "bugzilla.secret"
  poll = "300ms"
  post = "auto"

  [[project.imap]]
  address = %q
  tls = "none"
  user = %q
  password_file = "imap.secret"
  poll = "1s"
  post = "auto"
`

// disableRootCauseSearch disables the root cause search, whose edit would disturb a test that counts posts.
var disableRootCauseSearch = []string{"[queue]", "[deep]\noff = true\n\n[queue]"}

// newDaemonFixture creates the fixture. replacements holds old-new pairs to apply to the settings template.
func newDaemonFixture(tb testing.TB, replacements ...string) *daemonFixture {
	tb.Helper()
	binary, err := buildBinary()
	if err != nil {
		tb.Fatal(err)
	}
	r := &daemonFixture{
		TB: tb, directory: tb.TempDir(), binary: binary,
		github: githubtest.New(tb), bugzilla: resttest.New(tb),
		imap: imaptest.NewDovecot(tb), smtp: smtptest.New(tb, mailserver.NoTLS),
	}
	r.github.AddRepository("example/compiler", "backend:RISC-V")
	r.writeFile("bot.toml", fmt.Sprintf(llvmtest.Expand(strings.NewReplacer(replacements...).Replace(fixtureSettings)),
		r.github.URL, githubtest.AppID, r.smtp.Account.Address, r.bugzilla.URL, r.imap.Address, mailservertest.User))
	r.writeFile("app.pem", string(githubtest.AppKey()))
	r.writeFile("webhook.secret", githubtest.WebhookSecret+"\n")
	r.writeFile("bugzilla.secret", resttest.Key+"\r\n")
	r.writeFile("imap.secret", mailservertest.Password)
	tb.Cleanup(func() {
		if r.process != nil {
			_ = r.stopProcess(syscall.SIGKILL) // it always reports the signal
		}
		if log := r.readLog(); tb.Failed() {
			tb.Log(log[max(0, len(log)-8000):])
		}
	})
	return r
}

func (r *daemonFixture) writeFile(name, content string) {
	if err := os.WriteFile(filepath.Join(r.directory, name), []byte(content), 0o600); err != nil {
		r.Fatal(err)
	}
}

// Write appends to the daemon's captured log.
func (r *daemonFixture) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(data)
}

func (r *daemonFixture) readLog() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *daemonFixture) newCommand(args ...string) *exec.Cmd {
	command := exec.Command(r.binary, append([]string{"--config", "bot.toml"}, args...)...)
	command.Dir = r.directory
	// The daemon would refresh a nightly that the developer has installed.
	command.Env = append(os.Environ(), "XDG_DATA_HOME="+filepath.Join(r.directory, "data"))
	return command
}

// runCommand runs an operator's command that must succeed.
func (r *daemonFixture) runCommand(args ...string) string {
	r.Helper()
	output, err := r.newCommand(args...).CombinedOutput()
	if err != nil {
		r.Fatalf("%v: %v: %s", args, err, output)
	}
	return string(output)
}

func (r *daemonFixture) startProcess() {
	r.process = r.newCommand("serve")
	r.process.Stderr = r
	if err := r.process.Start(); err != nil {
		r.Fatal(err)
	}
}

// startAndListen launches the daemon, and waits until it listens.
func (r *daemonFixture) startAndListen() {
	r.Helper()
	before := len(r.readLog())
	r.startProcess()
	r.waitUntil("the daemon to listen", func() bool { return strings.Contains(r.readLog()[before:], "msg=started") })
}

// startAndPoll launches the daemon, and waits until it has polled every source once.
func (r *daemonFixture) startAndPoll() {
	r.Helper()
	r.startAndListen()
	r.waitUntil("the first poll of each source", func() bool {
		for _, task := range r.fetchStatus().Tasks {
			if strings.Contains(task.Name, ":") && task.Succeeded.IsZero() {
				return false
			}
		}
		return true
	})
}

func (r *daemonFixture) stopProcess(signal os.Signal) error {
	process := r.process
	r.process = nil
	if err := process.Process.Signal(signal); err != nil {
		return err
	}
	return process.Wait()
}

var listenAddressPattern = regexp.MustCompile(`msg=started listen=(\S+) public_listen=(\S+)`)

// parseListenURLs returns the private and the public URL of the daemon that started last.
func (r *daemonFixture) parseListenURLs() (private, public string) {
	log := r.readLog()
	match := listenAddressPattern.FindStringSubmatch(log[strings.LastIndex(log, "msg=started"):])
	return "http://" + match[1], "http://" + match[2]
}

func (r *daemonFixture) deliverWebhook(event githubtest.Delivery) error {
	_, public := r.parseListenURLs()
	return event.Send(r.Context(), public+"/webhook/github")
}

func (r *daemonFixture) waitUntil(description string, condition func() bool) {
	r.Helper()
	for deadline, pause := time.Now().Add(waitTimeout), time.Millisecond; !condition(); time.Sleep(pause) {
		pause = min(2*pause, 20*time.Millisecond)
		if time.Now().After(deadline) {
			r.Fatalf("timed out waiting for %s\n%s", description, r.runCommand("status"))
		}
	}
}

func (r *daemonFixture) fetchStatus() (status daemon.Status) {
	r.Helper()
	if err := json.Unmarshal([]byte(r.runCommand("status", "--json")), &status); err != nil {
		r.Fatal(err)
	}
	return status
}

// waitUntilIdle waits until the daemon has caseCount cases and an empty queue.
func (r *daemonFixture) waitUntilIdle(caseCount int) {
	r.Helper()
	// A status is not atomic: a case may arrive between its job count and its case count.
	r.waitUntil("the cases", func() bool { return r.fetchStatus().Cases == caseCount })
	r.drainQueue()
}

// drainQueue waits for an empty queue. The timeout restarts whenever the job count changes, since root cause searches run
// one at a time.
func (r *daemonFixture) drainQueue() {
	r.Helper()
	for jobCount := r.countJobs(); jobCount > 0; {
		before := jobCount
		r.waitUntil("the job count to change", func() bool {
			jobCount = r.countJobs()
			return jobCount != before
		})
	}
}

func (r *daemonFixture) countJobs() (jobs int) {
	for _, kind := range r.fetchStatus().Jobs {
		jobs += kind.Count
	}
	return jobs
}

// formatCrashReport crashes only the old release. Reports with different numbers share no cached run.
func formatCrashReport(number int) string {
	return llvmtest.FormatCrashReport(fmt.Sprint("f", number))
}

const crashTitle = "[RISCV] llc crashes on a wide division"

func (r *daemonFixture) openIssue(number int, body string) string {
	issue := githubtest.Issue{
		Owner: "example", Repo: "compiler", Number: number, Title: crashTitle, Body: body, Author: fmt.Sprint("reporter", number),
	}
	r.github.AddIssue(issue)
	return issue.ID()
}

func (r *daemonFixture) openBug(number int) {
	r.bugzilla.AddBug(resttest.Bug{
		ID: number, Summary: crashTitle, Product: "compiler", Creator: "reporter@example.org",
		Comments: []resttest.Comment{{Author: "reporter@example.org", Text: formatCrashReport(number)}},
	})
}

func (r *daemonFixture) sendMail(number int) {
	r.imap.Deliver(fmt.Sprintf("From: Reporter <reporter%d@example.org>\nSubject: %s\nMessage-ID: <report-%[1]d@example.org>\n\n%[3]s",
		number, crashTitle, formatCrashReport(number)))
}

func (r *daemonFixture) listBotComments(id string) (bodies []string) {
	for _, comment := range r.github.Comments(id) {
		if comment.Author == githubtest.BotLogin {
			bodies = append(bodies, comment.Body)
		}
	}
	return bodies
}
