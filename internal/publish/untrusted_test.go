package publish

import (
	"flag"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	source "github.com/yuin/goldmark/text"
	"pgregory.net/rapid"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// TestMain seeds the properties. -rapid.seed=0 explores further.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// untrustedMarker is in every untrusted text, and in none of our own words.
const untrustedMarker = "Ж"

func generateUntrustedText() *rapid.Generator[string] {
	fragment := rapid.OneOf(rapid.StringN(0, 3, -1), rapid.SampledFrom([]string{
		untrustedMarker, "`", "``", "```", "\n```\n", "\n````", "~~~", "|", `\`, `\|`, `\\|`, " ", "    ", "\t", "\n", "\n\n", "\r", "\r\n",
		"@someone", "#12", "GH-12", "https://example.org", "www.example.org", "a@example.org", "[a](b)", "![a](b)", "[a]: b",
		"<b>", "</details>", "<!--", "&lt;", "**", "_", "# ", "> ", "- ", "1. ", "---", "===", "\nKnown to fail: 4.9",
		"\x00", "\x1b[2J", "\x1b]0;title\a", "\u009b", "\u202e", "\u2028", "\u00a0", "\xff",
	}))
	return rapid.Custom(func(t *rapid.T) string {
		text := strings.Join(rapid.SliceOfN(fragment, 0, 6).Draw(t, "before"), "") + untrustedMarker +
			strings.Join(rapid.SliceOfN(fragment, 0, 6).Draw(t, "after"), "")
		return strings.Repeat(text, rapid.SampledFrom([]int{1, 1, 1, 1, 1, 1, 1, 2, 40, 2000}).Draw(t, "times"))
	})
}

// generateUntrustedCase has untrusted text in every field that may hold one.
func generateUntrustedCase(t *rapid.T) *triage.Case {
	generator := generateUntrustedText()
	s := func() string { return generator.Draw(t, "text") }
	c := &triage.Case{
		ID: s(), Title: s(), URL: s(), DuplicateOf: s(),
		Result:  classify.Result{Targets: []string{"arm"}, Kind: classify.Crash, Features: []string{s()}},
		Finding: repro.Finding{Verdict: repro.Reproduced, Summary: "Fails everywhere."},
	}
	c.Signature = s()
	c.Reasons = []repro.Note{{Text: "It fails:", Quote: s()}}
	c.Reference = &repro.Reference{
		Source: repro.ReferenceReport, Expected: repro.Execution{Output: s()}, Actual: &repro.Execution{Output: s()},
	}
	if rapid.Bool().Draw(t, "counterexample") {
		c.Counterexample = &repro.Counterexample{Function: s(), Arguments: []string{s()}, Expected: s(), Actual: s()}
	}
	results := []repro.Result{repro.Fail, repro.Pass, repro.OtherFailure}
	for i := range rapid.IntRange(1, 3).Draw(t, "entries") {
		c.Hints = append(c.Hints, classify.Evidence{Target: "arm", Source: "triple", Text: s()})
		c.Runs = append(c.Runs, repro.Run{Toolchain: s(), Version: s(), Result: results[i], Detail: s(), Where: s(), Log: s()})
		c.Probes = append(c.Probes, repro.Probe{Change: s(), Toolchain: s(), Detail: s()})
		c.Notes = append(c.Notes, repro.Note{Text: "It says:", Quote: s()})
		c.Files = append(c.Files, repro.File{Name: s(), Content: s()})
		c.Commands = append(c.Commands, s())
	}
	return c
}

func TestUntrustedTextStaysCode(t *testing.T) {
	parser := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser()
	rapid.Check(t, func(t *rapid.T) {
		c := generateUntrustedCase(t)
		comment := []byte(RenderComment(c))
		rows := 0
		err := ast.Walk(parser.Parse(source.NewReader(comment)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
			if !entering || node.Kind() == ast.KindCodeSpan {
				return ast.WalkSkipChildren, nil
			}
			if node.Kind() == tables.KindTableRow {
				rows++
			}
			if !isExpectedNode(node, comment) {
				t.Fatalf("untrusted text created a %s in:\n%s", node.Kind(), comment)
			}
			return ast.WalkContinue, nil
		})
		if err != nil || rows != len(c.Runs) {
			t.Fatalf("%d rows for %d runs (%v) in:\n%s", rows, len(c.Runs), err, comment)
		}
	})
}

// isExpectedNode reports whether a node outside code is one that the renderer means to make.
func isExpectedNode(node ast.Node, comment []byte) bool {
	switch node := node.(type) {
	case *ast.Text:
		return !strings.ContainsAny(string(node.Value(comment)), untrustedMarker+"@#`|<[")
	case *ast.FencedCodeBlock:
		return node.Info == nil || !strings.Contains(string(node.Info.Value(comment)), untrustedMarker)
	case *ast.HTMLBlock:
		html := strings.TrimSpace(string(node.Lines().Value(comment)))
		return html == "<details><summary>Show</summary>" || html == "</details>"
	case *tables.TableRow:
		// A stray pipe would push the result out of its column.
		result := string(node.LastChild().PreviousSibling().Lines().Value(comment))
		return result == "**fails**" || result == "passes" || result == "fails differently"
	case *ast.Document, *ast.Paragraph, *ast.TextBlock, *ast.List, *ast.ListItem, *ast.Emphasis,
		*tables.Table, *tables.TableHeader, *tables.TableCell:
		return true
	}
	return false
}

func TestEveryFormIsShortAndPrintable(t *testing.T) {
	control := func(r rune) bool {
		return r != '\n' && r != '\t' && (unicode.IsControl(r) || r == '\u202e' || r == '\u2028')
	}
	rapid.Check(t, func(t *rapid.T) {
		c := generateUntrustedCase(t)
		for _, actual := range []string{RenderComment(c), RenderPlainText(c), Terminal{Width: 80}.RenderCase(c), SanitizeLine(c.Title)} {
			if len(actual) > maxBytes || !utf8.ValidString(actual) || strings.ContainsFunc(actual, control) {
				t.Fatalf("%d bytes: %q", len(actual), actual)
			}
		}
	})
}

func TestUntrustedTextStartsNoMailLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for line := range strings.Lines(RenderPlainText(generateUntrustedCase(t))) {
			for _, start := range []string{untrustedMarker, "@", "#", ">", "Known to"} {
				if strings.HasPrefix(line, start) {
					t.Fatalf("untrusted text started the line %q", line)
				}
			}
		}
	})
}
