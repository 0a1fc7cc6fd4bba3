package main

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/internal/browsertest"
	"github.com/backend-triage/triagebot/internal/smtp/smtptest"
)

var screenshotDirectory = flag.String("screenshots", "", "the output directory for screenshots of TestOperatorPagesInChromium")

const (
	smtpRow = `[data-task=smtp]`
	// timePattern matches the result of daemon.FormatTime.
	timePattern = `\d+ \w+ \d\d:\d\d:\d\d UTC`
)

// operatorFixture is the built daemon with a browser that is logged in to its dashboard.
type operatorFixture struct {
	*daemonFixture
	browser                context.Context
	dashboardURL           string
	smtpProxy, githubProxy *faultProxy
}

func TestOperatorPagesInChromium(t *testing.T) {
	t.Parallel()
	// With this first_retry no periodic check and no retry runs, so only the requests of jobs can change a service's state.
	r := newDaemonFixture(t, slices.Concat(disableRootCauseSearch, []string{
		`"200ms"`, `"1h"`, `poll = "1h"`, "poll = \"1h\"\npost = \"review\"", `poll = "300ms"`, `poll = "1h"`,
		`"backend:RISC-V"`, `"backend:RISC-V", nvptx = "backend:NVPTX"`,
	})...)
	r.addSettings("\n[[project.digest]]\nto = [\"team@example.org\"]\n")
	f := &operatorFixture{
		daemonFixture: r, browser: browsertest.NewContext(t),
		smtpProxy: r.addFaultProxy(r.smtp.Account.Address), githubProxy: r.addFaultProxy(r.github.URL),
	}
	r.startAndPoll()
	f.dashboardURL, _ = r.parseListenURLs()
	f.runActions(chromedp.Navigate(regexp.MustCompile(`http://\S+/login\S+`).FindString(r.runCommand("status"))))

	f.checkSMTPOutage()
	f.checkRefusedMail()
	f.checkApprovalOutcomes()
	f.checkTrackerOutage()
	f.checkDiscardedDraft()
	f.checkRefusedDigest()
}

func (f *operatorFixture) runActions(actions ...chromedp.Action[chromedp.Void]) {
	f.Helper()
	if err := chromedp.Do(f.browser, actions...); err != nil {
		f.Fatal(err)
	}
}

func (f *operatorFixture) openPage(path string) {
	f.Helper()
	f.runActions(chromedp.Navigate(f.dashboardURL + path))
}

// readText returns the text of the elements that selector matches.
func (f *operatorFixture) readText(selector string) string {
	f.Helper()
	expression := fmt.Sprintf(`[...document.querySelectorAll(%q)].map(element => element.textContent).join("\n")`, selector)
	text, err := chromedp.Run(f.browser, chromedp.Evaluate[string](expression))
	if err != nil {
		f.Fatal(err)
	}
	return text
}

func (f *operatorFixture) expectMatch(text, pattern string) {
	f.Helper()
	if !regexp.MustCompile("(?s)" + pattern).MatchString(text) {
		f.Fatalf("expected a match of %q in:\n%s", pattern, text)
	}
}

func (f *operatorFixture) waitForText(selector, pattern string) {
	f.Helper()
	expected := regexp.MustCompile("(?s)" + pattern)
	f.waitUntil(fmt.Sprintf("%s to match %q", selector, pattern), func() bool { return expected.MatchString(f.readText(selector)) })
}

// waitForStatus waits until the output of "status" matches pattern, and then opens the status page.
func (f *operatorFixture) waitForStatus(pattern string) {
	f.Helper()
	expected := regexp.MustCompile(pattern)
	f.waitUntil(fmt.Sprintf("status to match %q", pattern), func() bool { return expected.MatchString(f.runCommand("status")) })
	f.openPage("/status")
}

// clickButton clicks the only button for action, and waits until the notice in its place matches pattern.
func (f *operatorFixture) clickButton(action, pattern string) {
	f.Helper()
	f.runActions(chromedp.Click(chromedp.CSS("button[value=" + action + "]")))
	f.waitForText(".actions .notice", pattern)
}

func (f *operatorFixture) saveScreenshot(name string) {
	if *screenshotDirectory == "" {
		return
	}
	screenshot, err := chromedp.Run(f.browser, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshotDirectory, name+".png"), screenshot, 0o600)
	}
	if err != nil {
		f.Fatal(err)
	}
}

func (f *operatorFixture) checkSMTPOutage() {
	f.waitForStatus(`smtp +ok`)
	f.smtpProxy.setMode(refusing)
	f.sendMail(1)
	f.waitForStatus(`send of report-1@example.org: retrying`)
	f.saveScreenshot("outage")
	f.expectMatch(f.readText(smtpRow), `Down since `+timePattern+`.*connection refused`)
	f.expectMatch(f.runCommand("status"), `smtp +FAILING. Down since `+timePattern)
	attemptsPattern := `1 failed attempt, the last at ` + timePattern + `.*Next try: ` + timePattern
	f.expectMatch(f.readText(".job"), attemptsPattern)
	f.expectMatch(f.runCommand("status"), attemptsPattern)

	f.smtpProxy.setMode(serving)
	f.clickButton("retry", "tried again")
	f.waitUntilIdle(1)
	f.openPage("/status")
	f.expectMatch(f.readText(smtpRow), `^smtpok`)

	f.smtpProxy.setMode(hanging)
	f.sendMail(2)
	f.waitForStatus(`smtp +NO ANSWER`)
	f.expectMatch(f.readText(smtpRow), `No answer since `+timePattern)
	f.smtpProxy.setMode(serving) // This also closes the connection that hangs.
	f.waitForStatus(`send of report-2@example.org: retrying`)
	f.expectMatch(f.readText(smtpRow), `Down since `)
	f.runCommand("retry", "report-2@example.org", "--job", "send")
	f.waitUntilIdle(2)
	f.expectMatch(f.runCommand("status"), `smtp +ok`)
}

// checkRefusedMail discards three refused mails, each in another way.
func (f *operatorFixture) checkRefusedMail() {
	for i, discardMail := range []func(caseID string){
		func(string) { f.clickButton("discard", "Discarded") },
		func(caseID string) { f.runCommand("discard", caseID) },
		func(caseID string) { f.runCommand("drafts", "discard", caseID, "1") },
	} {
		caseID := fmt.Sprintf("report-%d@example.org", 3+i)
		f.smtp.InjectFaults(smtptest.RejectRecipient)
		f.sendMail(3 + i)
		f.waitForStatus(`send of ` + caseID + `: set aside`)
		f.expectMatch(f.readText(smtpRow), `^smtpok`)
		f.openPage("/case?id=" + url.QueryEscape(caseID))
		f.saveScreenshot("refused")
		f.expectMatch(f.readText("#deliveries"), `550.*1 failed attempt.*Next try: none`)
		f.expectMatch(f.readText(`main a[href="/drafts"]`), `^$`)
		discardMail(caseID)
		f.waitUntilIdle(3 + i)
		f.expectMatch(f.runCommand("show", caseID), `revision 1. Discarded`)
	}
	if output, err := f.newCommand("discard", "report-3@example.org").CombinedOutput(); err == nil {
		f.Errorf("a second discard succeeded: %s", output)
	}
	if mailCount := len(f.smtp.Mails()); mailCount != 2 {
		f.Errorf("%d mails were sent, expected 2", mailCount)
	}
}

// openDraft opens an issue, waits for its draft, and opens the drafts page.
func (f *operatorFixture) openDraft(number int) (caseID string) {
	caseID = f.openIssueWithWebhook(number, formatCrashReport(1))
	f.waitUntil("the draft of "+caseID, func() bool { return strings.Contains(f.runCommand("drafts"), caseID) })
	f.openPage("/drafts")
	return caseID
}

func closeIssue(issue *githubtest.Issue) { issue.Closed = true }

func (f *operatorFixture) checkApprovalOutcomes() {
	// The daemon gets no webhook for these changes, so it finds them only after the approval.
	closedID := f.openDraft(1)
	f.github.EditIssue(closedID, closeIssue)
	f.clickButton("approve", `Not sent: the issue was closed`)
	f.saveScreenshot("closed")
	f.expectMatch(f.runCommand("show", closedID), `revision 1. Not sent: the issue was closed`)

	editedID := f.openDraft(2)
	f.github.EditIssue(editedID, func(issue *githubtest.Issue) { issue.Body = formatCrashReport(2) })
	output, err := f.newCommand("drafts", "approve", editedID, "1", "--wait", waitTimeout.String()).CombinedOutput()
	f.expectMatch(fmt.Sprint(string(output), err), `Not sent: the report was edited.*revision 2 replaces it.*exit status 1`)
	f.openPage("/drafts")
	f.expectMatch(f.readText(".notice"), `Revision 1 was approved but not sent: the report was edited`)
	f.clickButton("approve", `Sent at `+timePattern)

	// Here the webhook arrives between loading the page and approving.
	withdrawnID := f.openDraft(3)
	f.github.EditIssue(withdrawnID, closeIssue)
	if err := f.deliverWebhook(f.github.NewIssueEvent(withdrawnID, "closed")); err != nil {
		f.Fatal(err)
	}
	f.drainQueue()
	f.clickButton("approve", `was withdrawn: the issue was closed`)

	for caseID, expected := range map[string]int{closedID: 0, editedID: 1, withdrawnID: 0} {
		if actual := len(f.listBotComments(caseID)); actual != expected {
			f.Errorf("%s has %d comments, expected %d", caseID, actual, expected)
		}
	}
}

func (f *operatorFixture) checkTrackerOutage() {
	const githubRow = `[data-task^=github]`
	caseID := f.openDraft(4)
	f.githubProxy.setMode(refusing)
	f.clickButton("approve", `Not sent yet: the send job failed and will be retried.*connection refused`)
	f.openPage("/status")
	f.expectMatch(f.readText(githubRow), `Down since `+timePattern)
	f.githubProxy.setMode(serving)
	f.clickButton("retry", "tried again")
	f.waitUntil("the comment", func() bool { return len(f.listBotComments(caseID)) == 1 })
	f.drainQueue()
	f.openPage("/status")
	f.expectMatch(f.readText(githubRow+" td"), `^ok`)
}

func (f *operatorFixture) checkDiscardedDraft() {
	// The evidence for this report's backend is weak enough for a comment to change the draft's text.
	issue := githubtest.Issue{
		Owner: "example", Repo: "compiler", Number: 5, Author: "reporter5", Title: "llc crashes on RISC-V",
		Body: "It crashes on my file:\n\n```\nLLVM ERROR: Unsupported library call operation!\n```\n",
	}
	f.github.AddIssue(issue)
	caseID := issue.ID()
	deliverEvent := func(event githubtest.Delivery) {
		if err := f.deliverWebhook(event); err != nil {
			f.Fatal(err)
		}
		f.drainQueue()
		f.openPage("/drafts")
	}
	deliverEvent(f.github.NewIssueEvent(caseID, "opened"))
	f.expectMatch(f.runCommand("show", caseID), `Backend: probably riscv`)
	f.clickButton("discard", "Discarded")
	deliverEvent(f.github.NewCommentEvent(caseID, f.github.AddComment(caseID, "third-party", "Also on NVPTX here")))
	if output := f.runCommand("show", caseID); strings.Contains(output, "Backend: probably riscv") {
		f.Fatalf("the comment did not change the answer:\n%s", output)
	}
	f.expectMatch(f.readText("main"), `Nothing waits for approval`)
	deliverEvent(f.github.NewCommentEvent(caseID, f.github.AddComment(caseID, "reporter5", "@triagebot retest")))
	f.expectMatch(f.readText("main"), `Revision \d.*Needs information`)
}

func (f *operatorFixture) checkRefusedDigest() {
	f.smtp.InjectFaults(smtptest.RejectRecipient)
	if output, err := f.newCommand("digest", "--send").CombinedOutput(); err == nil {
		f.Fatalf("a refused digest was reported as sent: %s", output)
	}
	f.waitForStatus(`digest +FAILING since`)
	f.saveScreenshot("digest")
	f.expectMatch(f.readText("#failed-digests"), `team@example.org: refused, `+timePattern+`.*550`)
	f.expectMatch(f.readText(smtpRow), `^smtpok`)
	f.runCommand("digest", "--send")
	f.openPage("/status")
	f.expectMatch(f.readText("#failed-digests, #tasks .fail"), `^$`)
}
