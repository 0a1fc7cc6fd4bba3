package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/backend-triage/triagebot/ingest/bugzilla/rest/resttest"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/mailserver/mailservertest"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/storage"
)

func expectContains(t *testing.T, description, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", description, part, text)
		}
	}
}

func httpGet(tb testing.TB, url string) (int, string) {
	tb.Helper()
	return getWithClient(tb, http.DefaultClient, url)
}

// logIn opens link, and returns a client that keeps the session cookie.
func logIn(tb testing.TB, link string) *http.Client {
	tb.Helper()
	jar, err := cookiejar.New(nil)
	if err != nil {
		tb.Fatal(err)
	}
	client := &http.Client{Jar: jar}
	if status, _ := getWithClient(tb, client, link); status != http.StatusOK {
		tb.Fatalf("the login link %s returned status %d", link, status)
	}
	return client
}

// getDashboardPage logs in with the link that "status" prints, and requests path.
func (r *daemonFixture) getDashboardPage(path string) (int, string) {
	r.Helper()
	private, _ := r.parseListenURLs()
	client := logIn(r.TB, regexp.MustCompile(`http://\S+/login\S+`).FindString(r.runCommand("status")))
	defer client.CloseIdleConnections()
	return getWithClient(r.TB, client, private+path)
}

func getWithClient(tb testing.TB, client *http.Client, url string) (int, string) {
	tb.Helper()
	response, err := client.Get(url)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		tb.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func TestServeAnswersEachSource(t *testing.T) {
	t.Parallel()
	r := newDaemonFixture(t, disableRootCauseSearch...)
	r.startAndPoll()
	id := r.openIssue(1, formatCrashReport(1))
	if err := r.deliverWebhook(r.github.NewIssueEvent(id, "opened")); err != nil {
		t.Fatal(err)
	}
	r.openBug(2)
	r.sendMail(3)
	r.waitUntilIdle(3)

	private, public := r.parseListenURLs()
	if status, _ := httpGet(t, private+"/api/cases"); status != http.StatusUnauthorized {
		t.Errorf("/api/cases returned status %d without a login, expected 401", status)
	}
	token, err := os.ReadFile(filepath.Join(r.directory, "state", "dashboard.token"))
	if err != nil || strings.Contains(r.readLog()+r.runCommand("status", "--json"), strings.TrimSpace(string(token))) {
		t.Errorf("the token is missing, or appears in the log or in status --json (error %v)", err)
	}
	_, metrics := r.getDashboardPage("/metrics")
	expectContains(t, "/metrics", metrics, `triagebot_posts_total{outcome="sent",source="github:example/compiler"} 1`,
		`triagebot_verdicts_total{verdict="fixed"} 3`)
	expectContains(t, "/metrics", metrics, `triagebot_verdicts_total{verdict="confirmed"} 0`,
		`triagebot_verdicts_total{verdict="inconclusive"} 0`)
	expectContains(t, "status", strings.Join(strings.Fields(r.runCommand("status")), " "), "Open bugs fixed 3")
	if status, _ := httpGet(t, public+"/metrics"); status != http.StatusNotFound {
		t.Errorf("the public address answers /metrics with %d", status)
	}
	if status, _ := httpGet(t, public+"/healthz"); status != http.StatusOK {
		t.Errorf("/healthz answers %d", status)
	}
	expectContains(t, "show", r.runCommand("show", "https://github.com/Example/Compiler/issues/1"), "Fixed.", "revision 1")
	expectContains(t, "doctor", r.runCommand("doctor"), "readable as triagebot[bot]", "searchable", "[smtp] accepts")
	r.runCommand("backup", "copy.db")

	// A restarted daemon must not post again.
	if err := r.stopProcess(syscall.SIGTERM); err != nil {
		t.Errorf("SIGTERM: %v", err)
	}
	expectContains(t, "status", r.runCommand("status"), "not running")
	r.startAndPoll()
	r.waitUntilIdle(3)

	issue, bug, mails := r.listBotComments(id), r.bugzilla.Comments(2), r.smtp.Mails()
	if len(issue) != 1 || len(bug) != 2 || len(mails) != 1 {
		t.Fatalf("got %d comments on the issue, %d on the bug and %d mails; expected one each", len(issue), len(bug)-1, len(mails))
	}
	expectContains(t, "the comment", issue[0], "**Fixed.**", llvmtest.Old.Name(), llvmtest.New.Name())
	expectContains(t, "the bug's comment", bug[1].Text, "Fixed.", llvmtest.Old.Name())
	expectContains(t, "the mail", string(mails[0].Raw), "Fixed.", "In-Reply-To: <report-3@example.org>", "Auto-Submitted: auto-replied")
	if labels := r.github.Labels(id); !slices.Equal(labels, []string{"backend:RISC-V"}) {
		t.Errorf("labels: %v", labels)
	}
	for _, secret := range []string{githubtest.WebhookSecret, resttest.Key, mailservertest.Password} {
		if strings.Contains(r.readLog(), secret) {
			t.Errorf("the log contains the secret %q", secret)
		}
	}

	restored := t.TempDir()
	if err := os.Rename(filepath.Join(r.directory, "copy.db"), filepath.Join(restored, "triagebot.db")); err != nil {
		t.Fatal(err)
	}
	store, err := storage.Open(restored)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if _, found, err := store.Case(id); !found {
		t.Errorf("the backup lacks the case: %v", err)
	}
}

func TestDraftsWaitForTheOperator(t *testing.T) {
	t.Parallel()
	r := newDaemonFixture(t, `post = "auto"`, "")
	r.startAndPoll()
	r.openBug(1)
	r.sendMail(2)
	r.waitUntilIdle(2)
	const mail = "report-2@example.org"
	bug := strings.TrimPrefix(r.bugzilla.URL, "http://") + "#1"
	expectContains(t, "the list", r.runCommand("drafts"), mail, bug, "fixed")
	expectContains(t, "the draft", r.runCommand("drafts", "show", "<"+mail+">"), "reporter2@example.org", "Fixed.")
	output, err := r.newCommand("drafts", "approve", mail, "7").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "read it again") {
		t.Errorf("approving another revision: %v: %s", err, output)
	}
	r.runCommand("drafts", "discard", bug, "1")

	if err := r.stopProcess(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	r.runCommand("drafts", "approve", mail, "1")
	if sent := len(r.smtp.Mails()); sent != 0 {
		t.Fatalf("%d mails were sent while the daemon was stopped", sent)
	}
	r.startAndPoll()
	r.waitUntilIdle(2)
	expectContains(t, "the list", r.runCommand("drafts"), "No drafts.")
	if mails, comments := len(r.smtp.Mails()), len(r.bugzilla.Comments(1))-1; mails != 1 || comments != 0 {
		t.Errorf("got %d mails and %d comments, expected 1 and 0", mails, comments)
	}
}
