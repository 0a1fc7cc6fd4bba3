package web

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// clickDelays are the intervals between the two clicks: shorter and longer than a page load.
var clickDelays = []time.Duration{0, 40 * time.Millisecond, 150 * time.Millisecond, 400 * time.Millisecond, 1200 * time.Millisecond}

// addEqualDrafts stores drafts of equal height, so that a reload would put the next draft's buttons under the pointer.
func (s *fixture) addEqualDrafts(count int) {
	s.requireNoError(s.admin.Store.Update(func(tx *storage.Tx) error {
		for i := range count {
			s.requireNoError(storeCase(tx, &triage.Case{ID: fmt.Sprintf("case-%02d", i), Title: "A crash"}, "", false, true))
		}
		return nil
	}))
}

func (s *fixture) listDraftCases() (caseIDs []string) {
	drafts, err := s.admin.Outbox().ListDrafts("")
	s.requireNoError(err)
	for i := range drafts {
		caseIDs = append(caseIDs, drafts[i].Case)
	}
	return caseIDs
}

// doubleClick clicks twice at the position of the first button for action.
func (b *browser) doubleClick(action string, delay time.Duration) {
	b.Helper()
	position, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](fmt.Sprintf(`{
		const box = document.querySelector("button[value=%s]").getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2]
	}`, action)))
	b.requireNoError(err)
	b.runActions(chromedp.MouseClickXY(position[0], position[1]), chromedp.Sleep(delay),
		chromedp.MouseClickXY(position[0], position[1], chromedp.ClickCount(2)))
}

func TestDoubleClickDecidesOneDraft(t *testing.T) {
	s := newFixture(t, Options{})
	s.addEqualDrafts(40)
	b := newBrowser(s)
	b.runActions(chromedp.EmulateViewport(1100, 1000), chromedp.Navigate(FormatLoginLink(s.url, s.secret)))
	for _, isScriptDisabled := range []bool{false, true} {
		_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled,
			emulation.SetScriptExecutionDisabledParams{Value: isScriptDisabled})
		s.requireNoError(err)
		for _, action := range []string{"approve", "discard"} {
			for _, delay := range clickDelays {
				expected := s.listDraftCases()[1:]
				b.runActions(chromedp.Navigate(s.url + "/drafts"))
				if !isScriptDisabled {
					// Decide one draft first, so that its notice is showing.
					expected = expected[1:]
					b.runActions(chromedp.Click(chromedp.CSS("button[value=" + action + "]")))
					b.waitForNotices(action, 1)
				}
				b.doubleClick(action, delay)
				if isScriptDisabled {
					b.runActions(chromedp.WaitVisible(chromedp.CSS("[role=status], [role=alert]")))
					b.expectValue(`document.querySelectorAll("main button").length`, "0")
				} else {
					b.waitForNotices(action, 2)
					b.expectValue(`document.getElementById("draft-count").textContent`, fmt.Sprint(len(expected)))
				}
				if actual := s.listDraftCases(); !slices.Equal(actual, expected) {
					t.Fatalf("%s with delay %v and isScriptDisabled=%v left %v, expected %v",
						action, delay, isScriptDisabled, actual, expected)
				}
			}
		}
	}
}

// waitForNotices waits until count notices confirm action, and no request is pending.
func (b *browser) waitForNotices(action string, count int) {
	b.Helper()
	expression := fmt.Sprintf(`[...document.querySelectorAll("[role=status]")].map(n => n.textContent.startsWith(%q)).join()
		=== Array(%d).fill(true).join()`, describeDecision(action), count)
	_, err := chromedp.Run(b.ctx, chromedp.Poll[bool](expression))
	b.requireNoError(err)
}

func TestStaleDecisionShowsAnError(t *testing.T) {
	s := newFixture(t, Options{})
	s.addEqualDrafts(2)
	b := newBrowser(s)
	b.runActions(chromedp.Navigate(FormatLoginLink(s.url, s.secret)), chromedp.Navigate(s.url+"/drafts"))
	s.sendRequest("/api/drafts", "case=case-00&revision=1&action=discard",
		http.StatusNoContent, "Authorization", "Bearer "+s.secret)
	b.runActions(chromedp.Click(chromedp.CSS("button[value=approve]")), chromedp.WaitVisible(chromedp.CSS("[role=alert]")))
	b.expectValue(`document.querySelector("[role=alert]").textContent.includes("already decided")`, "true")
	s.expectDraftCount(1)
}
