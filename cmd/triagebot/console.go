package main

import (
	"fmt"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/triage"
)

// maxWidth limits the line length in a wide terminal, and is the width for a pipe.
const maxWidth = 120

// console serializes standard output and standard error, so that the progress bar never interleaves with a line.
type console struct {
	isJSON     bool
	renderer   publish.Terminal
	hasPrinted bool
	// bar is nil unless standard error is a terminal.
	bar          *progressbar.ProgressBar
	isBarVisible bool
}

func newConsole(json bool) *console {
	s := &console{isJSON: json, renderer: newTerminalRenderer()}
	if isTerminal(os.Stderr) {
		s.bar = progressbar.NewOptions(-1, progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetDescription("Triaging"), progressbar.OptionShowCount(), progressbar.OptionSetWidth(24),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionUseANSICodes(true),
			progressbar.OptionSetTheme(progressbar.Theme{Saucer: "█", SaucerPadding: "░"}),
			// At any other interval the spinner draws from a goroutine of its own.
			progressbar.OptionSpinnerType(14), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	return s
}

// newTerminalRenderer returns a renderer with the width and colour support of standard output.
func newTerminalRenderer() publish.Terminal {
	view := publish.Terminal{Width: maxWidth, Colour: isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""}
	if columns, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil && columns > 0 {
		view.Width = min(columns, maxWidth)
	}
	return view
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// renderCase formats c. It is the only method that is safe for concurrent use.
func (c *console) renderCase(triaged *triage.Case) ([]byte, error) {
	if c.isJSON {
		return jsonLine(triaged)
	}
	return []byte(c.renderer.RenderCase(triaged)), nil
}

func (c *console) printOutput(text []byte) error {
	c.clearProgress()
	if c.hasPrinted && !c.isJSON {
		text = append([]byte("\n"), text...)
	}
	c.hasPrinted = true
	_, err := os.Stdout.Write(text)
	return err
}

func (c *console) printSummary(counts *publish.Counts) error {
	if c.isJSON || counts.CaseCount < 2 {
		return nil
	}
	return c.printOutput([]byte(c.renderer.RenderSummary(counts)))
}

// printMessage writes one line to standard error.
func (c *console) printMessage(message string) {
	c.clearProgress()
	fmt.Fprintln(os.Stderr, "triagebot:", publish.SanitizeLine(message))
}

func (c *console) printError(err error) { c.printMessage(err.Error()) }

// showProgress draws a bar, or a spinner while total is unknown or 1. Like clearProgress, it ignores errors, which
// affect only the display.
func (c *console) showProgress(done, total int) {
	if c.bar == nil {
		return
	}
	if total > 1 && c.bar.GetMax() != total {
		c.bar.ChangeMax(total)
	}
	_ = c.bar.Set(done)
	c.isBarVisible = true
}

func (c *console) clearProgress() {
	if c.isBarVisible {
		_ = c.bar.Clear()
		c.isBarVisible = false
	}
}
