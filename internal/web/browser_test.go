package web

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/backend-triage/triagebot/internal/browsertest"
	"github.com/backend-triage/triagebot/internal/digest"
)

var screenshotDirectory = flag.String("screenshots", "", "the output directory for a screenshot of each page")

type browser struct {
	*fixture
	ctx context.Context
}

func newBrowser(s *fixture) *browser { return &browser{s, browsertest.NewContext(s.TB)} }

func (b *browser) runActions(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.requireNoError(chromedp.Do(b.ctx, steps...))
}

// navigateBy runs step, which starts a navigation, and waits until the page has loaded.
func (b *browser) navigateBy(step chromedp.Action[chromedp.Void]) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, step)
	b.requireNoError(err)
}

func (b *browser) expectValue(expression, expected string) {
	b.Helper()
	actual, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.requireNoError(err)
	if actual != expected {
		b.Fatalf("%s is %q, expected %q", expression, actual, expected)
	}
}

func (b *browser) saveScreenshot(name string) {
	if *screenshotDirectory != "" {
		screenshot, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.requireNoError(err)
		b.requireNoError(os.WriteFile(filepath.Join(*screenshotDirectory, name+".png"), screenshot, 0o644))
	}
}

func TestPagesInChromium(t *testing.T) {
	s := newFixture(t, Options{Password: password})
	s.addGeneratedCases(200, 90)
	s.addMarkupCase()
	b := newBrowser(s)
	b.decideByKeyboard()

	preview, err := s.admin.Mailer().RenderPreview(digest.Scope{Project: "compiler"}, true, time.Now())
	s.requireNoError(err)
	mail := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, preview.HTML) }))
	defer mail.Close()
	for theme, width := range map[string]int64{"light": 1100, "dark": 375} {
		b.runActions(chromedp.EmulateViewport(width, 700))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
		})
		s.requireNoError(err)
		for name, address := range map[string]string{
			"overview": s.url, "cases": s.url + "/cases?target=arm,wasm",
			"case":   s.url + "/case?id=" + url.QueryEscape("odd/"+markup),
			"drafts": s.url + "/drafts", "status": s.url + "/status", "digest": mail.URL,
		} {
			b.runActions(chromedp.Navigate(address))
			b.saveScreenshot(name + "-" + theme)
			b.expectValue(`document.querySelectorAll("img, body script, [href^=javascript]").length`, "0")
			b.expectValue(fmt.Sprintf(`%q + " fits: " + (document.documentElement.scrollWidth <= innerWidth)`, name),
				name+" fits: true")
			if name != "digest" {
				b.expectValue(`getComputedStyle(document.body).color`,
					map[string]string{"light": "rgb(27, 31, 39)", "dark": "rgb(227, 231, 237)"}[theme])
			}
		}
	}
}

func (b *browser) decideByKeyboard() {
	b.runActions(chromedp.Navigate(b.url + "/cases"))
	b.saveScreenshot("login")
	b.navigateBy(chromedp.SendKeys(chromedp.CSS("[name=password]"), password+kb.Enter))
	b.expectValue(`location.pathname + document.cookie`, "/cases")
	// Unlike a keyboard, chromedp types a key's character even if its keydown event was cancelled.
	b.navigateBy(chromedp.KeyEvent("/" + kb.Backspace + "odd" + kb.Enter))
	b.expectValue(`document.querySelectorAll("[data-row]").length`, "1")
	b.navigateBy(chromedp.KeyEvent("j" + kb.Enter))
	b.expectValue(`document.title`, "Odd "+markup+" · triagebot")
	b.expectValue(`[...document.querySelectorAll("mark")].map(m => m.textContent)`, "ARM")
	b.expectValue(`[...document.querySelectorAll("#cause li b")].map(b => b.textContent)`, "Broken by,machine-sink")
	// The content security policy blocks an inline script even if escaping fails.
	b.expectValue(`(document.body.appendChild(document.createElement("script")).text = "window.ran = true", window.ran)`,
		"undefined")

	b.navigateBy(chromedp.Click(chromedp.CSS(`header a[href="/drafts"]`)))
	b.expectDraftCount(2)
	b.runActions(chromedp.Click(chromedp.CSS("button[value=discard]")))
	b.waitForNotices("discard", 1)
	b.saveScreenshot("decided")
	b.expectDraftCount(1)
	if body := b.fetchPage("/api/drafts", http.StatusOK); !strings.Contains(body, "Odd") {
		b.Errorf("the wrong draft was discarded: %s", body)
	}
}
