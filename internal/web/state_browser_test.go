package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/triage"
)

func (b *browser) openPage(path string) {
	b.Helper()
	b.runActions(chromedp.Navigate(b.url + path))
}

// expectTexts compares the visible text of the elements that match selector, joined with "|".
func (b *browser) expectTexts(selector, expected string) {
	b.Helper()
	b.expectValue(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText.replace(/\s+/g, " ").trim()).join("|")`, selector),
		expected)
}

func (b *browser) submitPassword() {
	b.Helper()
	b.navigateBy(chromedp.SendKeys(chromedp.CSS("[name=password]"), password+kb.Enter))
}

func TestCaseStateInChromium(t *testing.T) {
	b := newBrowser(newFixture(t, Options{Password: password}))
	b.checkLoginLeadsToOverview()
	b.checkOverviewCounts()
	b.checkCasePages()
	b.checkPhoneLayout()
}

func (b *browser) checkLoginLeadsToOverview() {
	b.openPage("/login")
	b.submitPassword()
	b.expectTexts("h1", "All backends")
	// Another tab logs out, so this page's button is stale.
	b.expectValue(`(request = new XMLHttpRequest(), request.open("POST", "/logout", false), request.send(), request.status)`, "401")
	b.navigateBy(chromedp.Click(chromedp.CSS("header button")))
	b.submitPassword()
	b.expectTexts("h1", "All backends")
}

func (b *browser) checkOverviewCounts() {
	b.expectValue(`document.querySelectorAll(".empty-state").length`, "1")
	b.addPendingReports()
	b.openPage("/")
	b.expectTexts("#pending a, .empty-state", "1 waiting|1 failed")
	b.openPage("/case?id=waiting")
	b.expectTexts("[role=alert]", "This report is waiting to be triaged.")
	b.openPage("/case?id=failed")
	b.expectValue(`document.querySelector("[role=alert]").innerText.endsWith("disk full")`, "true")

	b.addProvenCases()
	b.openPage("/")
	b.expectTexts("#undated, .chart", "Without a date, and so not in the chart: 2.")
	b.navigateBy(chromedp.Click(chromedp.CSS(`.statistics [href*="kind=other"]`)))
	b.expectTexts("[data-row], time", "undecided")
}

func (b *browser) checkCasePages() {
	b.openPage("/case?id=undecided")
	b.expectTexts(".verdict-summary, #fix-hints pre", "Inconclusive This is an assertion failure, and no toolchain here that is new "+
		"enough has assertions.|triagebot toolchains install llvm-trunk")
	b.openPage("/case?id=function")
	b.saveScreenshot("counterexample")
	b.expectTexts(".counterexample dd", "rotate(3, &buffer0[0])|buffer0[0:2] = 01 02|buffer0[0:1]|96|"+markup+"|llvm-14, run on riscv64")
	b.expectTexts("#cause li", "Broken by a commit in 0123456789ab..fedcba987654. 2027-01-08 passes, and 2027-01-09 fails.")
	b.openPage("/case?id=program")
	b.expectTexts("#reference dd", "prints 1|dies with SIGSEGV")
	b.openPage("/case?id=series")
	b.saveScreenshot("patch")
	b.expectTexts(".verdict-summary, .patch-checks :is(th, b), .counterexample dd, [download]",
		"Patch check failed The assembly is wrong.|execution|fail|f()|1|2|the quoted output|Download with replay.sh")
	header, _ := b.sendRequest("/reproducer?id=series", "", http.StatusOK, "Authorization", "Bearer "+b.secret)
	if actual := header.Get("Content-Disposition"); actual != `attachment; filename="reproducer-series.tar.gz"` {
		b.Errorf("the download has the header %q", actual)
	}
	b.fetchPage("/reproducer?id=undecided", http.StatusNotFound)
}

func (b *browser) checkPhoneLayout() {
	var cases []triage.Case
	for i := range 139 {
		result := classify.Result{Kind: classify.Crash, Targets: []string{"loongarch"}}
		cases = append(cases, triage.Case{ID: fmt.Sprint("dated", i), Opened: time.Now().Add(-time.Hour), Result: result})
	}
	b.requireNoError(b.admin.Store.SaveCases(cases...))
	status, err := b.admin.Status()
	b.requireNoError(err)
	status.Tasks = []daemon.TaskState{{Name: "imap:triagebot@imap.lists.example.org:993/INBOX", Problem: "dial tcp: connection refused"}}
	statusPage := httptest.NewRecorder()
	b.requireNoError(loadTemplates().ExecuteTemplate(statusPage, "status.html", layoutData[daemon.Status]{Page: status, IsLoggedIn: true}))

	expectNoOverflow := func(name string) {
		b.saveScreenshot(name + "-phone")
		b.expectValue(fmt.Sprintf(`%q + [document.documentElement, ...document.querySelectorAll(".scrollable, .card")]
			.filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText.slice(0, 40))`, name), name)
	}
	b.runActions(chromedp.EmulateViewport(360, 700))
	for _, id := range []string{"function", "series", "undecided"} {
		b.openPage("/case?id=" + id)
		expectNoOverflow(id)
	}
	b.openPage("/")
	expectNoOverflow("overview")
	b.expectTexts(".chart li:last-child b", "139")
	b.expectValue(`[...document.querySelectorAll(".chart b")].every(b => b.getClientRects().length == 1 &&
		b.offsetWidth <= b.parentNode.offsetWidth + 1)`, "true")
	// Only a running daemon has tasks, so the page is rendered here.
	b.expectValue(fmt.Sprintf(`(document.body = new DOMParser().parseFromString(%q, "text/html").body).tagName`, statusPage.Body), "BODY")
	expectNoOverflow("status")
}
