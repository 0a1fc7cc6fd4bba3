package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

const (
	sineLine = "fatal error: error in backend: Cannot select: 0x557ea1e60cd0: f64 = fsin 0x557ea1e60e90"
	sineLog  = "clang -target bpf -O2 -c sine.c\n" + sineLine + "\n  0x557ea1e60e90: f64,ch = CopyFromReg 0x557ea1dfb2c8\n" +
		"In function: sine\nPLEASE submit a bug report to https://github.com/llvm/llvm-project/issues/\nStack dump:\n" +
		"0.\tProgram arguments: clang -target bpf -O2 -c sine.c\n1.\t<eof> parser at end of file\n"
	spillerStack = " #4 0x00000001 llvm::InlineSpiller::foldMemoryOperand()\n #5 0x00000002 llvm::InlineSpiller::spillAroundUses()\n" +
		" #6 0x00000003 llvm::RAGreedy::selectOrSplitImpl()\n"
)

// addLinkedCases stores the duplicates bug-101 to bug-103, of which the last is private, and a pair of related cases for
// each reason. It returns the id of one case of each pair, with the sentence for its reason.
func (s *fixture) addLinkedCases() map[string]string {
	reports := [][2]string{
		{"sin() is unsupported", sineLog}, {"Trigonometry", strings.ReplaceAll(sineLog, "557ea1e", "66001ab")}, {"Embargoed", sineLog},
		{"Counting bits", "LLVM ERROR: Cannot select: t7: i128 = ctpop t3"}, {"Rust", "LLVM ERROR: Cannot select: t9: i128 = ctpop t1"},
		{"Segfault", spillerStack}, {"Kernel build", spillerStack},
		{"Redundant vsetvli inside loop", ""}, {"Loop has redundant vsetvli", ""},
		{"Slow", "unaligned gather scatter peeling epilogue"}, {"Regression", "epilogue peeling unaligned scatter gather"},
		{"Cited", "tailcall sibling thunk"}, {"Citing", "tailcall thunk, as in #112"},
	}
	s.requireNoError(s.admin.Store.Update(func(tx *storage.Tx) (err error) {
		for i, report := range reports {
			number := strconv.Itoa(101 + i)
			c := triage.Case{
				ID: "bug-" + number, URL: "https://example.org/bugs/" + number, Title: report[0], Public: i != 2,
				Opened: time.Unix(int64(i+1), 0), Finding: repro.Finding{Verdict: repro.Reproduced},
			}
			if i < 3 {
				c.Fingerprint = "Cannot select: fsin, on bpf"
			} else if i < 5 {
				c.Signature = "Cannot select: ctpop"
			}
			err = errors.Join(err, triage.LinkDuplicate(&c, tx), storeCase(tx, &c, report[1], i == 1, false))
		}
		return err
	}))
	return map[string]string{
		"bug-104": "Similar crash message: <code>Cannot select: ctpop", "bug-106": "Similar stack trace", "bug-108": "Similar title",
		"bug-110": "Similar text and code", "bug-112": "One cites the other",
	}
}

// expectLinkSections checks each variant of the sections on duplicates and related cases.
func (s *fixture) expectLinkSections() {
	expectedTexts := s.addLinkedCases()
	s.requireNoError(s.admin.Store.Update(func(tx *storage.Tx) (err error) {
		for i := range 53 {
			err = errors.Join(err, tx.PutCase(triage.Case{ID: fmt.Sprint("frequent-", i), Public: true, Fingerprint: "frequent"}))
		}
		return err
	}))
	expectedTexts["bug-101"], expectedTexts["frequent-52"] = "Trigonometry", "2 more are not shown"
	for id, expected := range expectedTexts {
		if page := s.fetchPage("/case?id="+id, http.StatusOK); !strings.Contains(page, expected) || strings.Contains(page, "Embargoed") {
			s.Errorf("the page of %s lacks %q, or names the private case:\n%s", id, expected, page)
		}
	}
}

func TestSearchAcceptsLogsAndAppliesFilters(t *testing.T) {
	s := newFixture(t, Options{})
	s.addLinkedCases()
	longLog := url.QueryEscape(strings.Repeat("warning: unused variable \x00\xff\r\n", 2000) + sineLog)
	for query, expected := range map[string]string{
		"q=" + longLog: "[bug-103 bug-101 bug-102]",
		"q=" + url.QueryEscape(sineLine) + "&state=closed":  "[bug-102]",
		"q=" + url.QueryEscape(sineLine) + "&verdict=fixed": "[]",
	} {
		var ids []string
		for _, c := range fetchJSON[caseList](s, "/cases?"+query).Cases {
			ids = append(ids, c.ID)
		}
		if actual := fmt.Sprint(ids); actual != expected {
			t.Errorf("%.100s: found %s, expected %s", query, actual, expected)
		}
	}
}

func TestSearchAndDuplicatesInChromium(t *testing.T) {
	s := newFixture(t, Options{Password: password})
	s.addGeneratedCases(60, 30)
	s.addLinkedCases()
	b := newBrowser(s)
	b.runActions(chromedp.Navigate(b.url + "/cases"))
	b.navigateBy(chromedp.SendKeys(chromedp.CSS("[name=password]"), password+kb.Enter))

	otherLog := strings.ReplaceAll(sineLog, "557ea1e", "66001ab")
	for _, text := range []string{strings.ReplaceAll(sineLine, "557ea1e", "66001ab"), "https://example.org/bugs/102", otherLog} {
		// insertText replaces the selection as a paste does.
		b.expectValue(fmt.Sprintf(`(search.focus(), search.select(), document.execCommand("insertText", false, %q))`, text), "true")
		b.navigateBy(chromedp.KeyEvent(kb.Enter))
		b.expectValue(`document.querySelector("[data-row]").textContent`, "Trigonometry")
		b.expectValue(`search.value`, text)
	}
	b.saveScreenshot("search")

	const members = `[...document.querySelectorAll("#duplicates li :is(a, b)")].map(e => e.textContent)`
	b.navigateBy(chromedp.Click(chromedp.CSS("[data-row]")))
	b.expectValue(members, "sin() is unsupported,This case")
	b.expectValue(`document.querySelector("#duplicates code").textContent`, "Cannot select: fsin, on bpf")
	b.saveScreenshot("duplicate")
	b.navigateBy(chromedp.Click(chromedp.CSS(`li > a[href="/case?id=bug-101"]`)))
	b.expectValue(members, "This case,Trigonometry")

	b.runActions(chromedp.Navigate(b.url + "/case?id=bug-106"))
	b.expectValue(`document.querySelector("#related li > span:last-child").textContent`, "Similar stack trace")
	b.navigateBy(chromedp.Click(chromedp.CSS("#related a")))
	b.expectValue(`document.querySelector("h1").textContent`, "Kernel build")
}
