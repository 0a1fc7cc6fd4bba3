// Package browsertest starts a headless Chromium for tests.
package browsertest

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// NewContext returns a chromedp context whose browser starts at its first use, and stops when the test ends.
func NewContext(tb testing.TB) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	// chromedp prefers chromium-browser, which on Ubuntu is a stub that asks for a snap.
	if chrome, err := exec.LookPath("google-chrome-stable"); err == nil {
		options = append(options, chromedp.ExecPath(chrome))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, cancelTimeout := context.WithTimeout(context.Background(), 4*time.Minute)
	ctx, cancelAllocator := chromedp.NewExecAllocator(ctx, options...)
	ctx, cancelBrowser := chromedp.NewContext(ctx)
	tb.Cleanup(func() {
		cancelBrowser()
		cancelAllocator()
		cancelTimeout()
	})
	return ctx
}
