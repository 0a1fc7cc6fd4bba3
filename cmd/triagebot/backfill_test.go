package main

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/github/githubtest"
)

func TestFirstDigestListsImportedBugsThatNowPass(t *testing.T) {
	t.Parallel()
	const digestSettings = "  [[project.digest]]\n  to = [\"team@example.org\"]\n  targets = [\"riscv\"]\n\n"
	r := newDaemonFixture(t, "  [[project.github]]", digestSettings+"  [[project.github]]")
	r.github.AddIssue(githubtest.Issue{
		Owner: "example", Repo: "compiler", Number: 1, Title: crashTitle, Body: formatCrashReport(1), Author: "reporter",
		Created: time.Now().AddDate(-1, 0, 0),
	})
	r.writeFile("public.md", "# [RISCV] From a public archive\n\n"+formatCrashReport(2))
	r.writeFile("private.md", "# [RISCV] Embargoed\n\n"+formatCrashReport(3))
	r.startAndPoll()
	expectContains(t, "backfill", r.runCommand("backfill"), "Found 1, of which 1 are new")
	r.runCommand("backfill", "--public", "public.md")
	r.runCommand("backfill", "private.md")
	r.waitUntil("an empty backlog", func() bool { return r.fetchStatus().Backlog == 0 })
	r.waitUntilIdle(3)
	expectContains(t, "digest", r.runCommand("digest"),
		"2 open bugs no longer reproduce", "issues/1", "From a public archive", "Left out: 1 private case")
	expectContains(t, "digest --send", r.runCommand("digest", "--send"), "team@example.org  compiler riscv  sent")
	if err := r.stopProcess(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	expectContains(t, "digest --send without the daemon", r.runCommand("digest", "--send"), "already sent this week")
	if mails := r.smtp.Mails(); len(mails) != 1 || strings.Contains(string(mails[0].Raw), "Embargoed") || r.github.WriteCount() != 0 {
		t.Errorf("%d writes to GitHub, and these mails: %s", r.github.WriteCount(), mails)
	}
}
