package publish

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

var update = flag.Bool("update", false, "rewrite the expected files in testdata")

func loadFixture(t testing.TB, name string) *triage.Case {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	var c triage.Case
	if err := json.Unmarshal(data, &c); err != nil {
		t.Fatal(err)
	}
	return &c
}

func checkGolden(t *testing.T, name, actual string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(actual), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expected, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(expected), actual); diff != "" {
		t.Errorf("%s (refresh with -update): %s", name, diff)
	}
}

func TestFixtures(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.json")
	if err != nil {
		t.Fatal(err)
	}
	terminal := Terminal{Width: 100}
	var caseCounts Counts
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".json")
		c := loadFixture(t, name)
		checkGolden(t, name+".md", RenderComment(c))
		checkGolden(t, name+".mail", RenderPlainText(c))
		checkGolden(t, name+".terminal", terminal.RenderCase(c))
		caseCounts.Add(c)
	}
	checkGolden(t, "summary.terminal", terminal.RenderSummary(&caseCounts))
}

func TestColourKeepsColumnsInLine(t *testing.T) {
	c := loadFixture(t, "fixed-crash")
	coloured := Terminal{Width: 100, Colour: true}.RenderCase(c)
	if !strings.Contains(coloured, "\x1b[31mfails") {
		t.Errorf("a failure is not red in %q", coloured)
	}
	expected := strings.ReplaceAll(Terminal{Width: 100}.RenderCase(c), `"`, "")
	if diff := cmp.Diff(expected, ansi.Strip(coloured)); diff != "" {
		t.Error(diff)
	}
}

func TestKnownToWorkNeedsAConfirmedBug(t *testing.T) {
	c := loadFixture(t, "gcc-wrong-code")
	c.Verdict = repro.Invalid
	if actual := RenderPlainText(c); strings.Contains(actual, "Known to") {
		t.Errorf("an invalid report has releases known to work or fail:\n%s", actual)
	}
}

func TestTargetHintWithoutText(t *testing.T) {
	c := loadFixture(t, "fixed-crash")
	c.Hints = c.Hints[:1]
	c.Hints[0].Text, c.Hints[0].Source = "", "passes here on another target"
	if actual := (Terminal{Width: 200}).RenderCase(c); !strings.Contains(actual, ", from a run (passes here on another target)") {
		t.Error(actual)
	}
}

func TestLongFileIsOmittedWhole(t *testing.T) {
	c := loadFixture(t, "fixed-crash")
	// The first is within the limit alone, but not with the rest of the comment.
	for _, size := range []int{maxBytes - 100, 10 * maxBytes} {
		long := repro.File{Name: "long.ll", Content: strings.Repeat("; padding\n", size/10)}
		c.Files = []repro.File{long, {Name: "short.ll", Content: "; short\n"}}
		for _, actual := range []string{RenderComment(c), RenderPlainText(c)} {
			if strings.Contains(actual, "; padding") || !strings.Contains(actual, "too long to show") ||
				!strings.Contains(actual, "; short") {
				t.Errorf("expected only the short file, and a word on the long one:\n%.2000s", actual)
			}
		}
	}
}

func TestTruncatedCommentHasNotice(t *testing.T) {
	c := loadFixture(t, "fixed-crash")
	for range 10000 {
		c.Notes = append(c.Notes, c.Notes[0])
	}
	for _, actual := range []string{RenderComment(c), RenderPlainText(c)} {
		if len(actual) > maxBytes || !strings.Contains(actual, c.Commands[0]) || !strings.HasSuffix(actual, truncationNotice+"\n") {
			t.Errorf("%d bytes, ending in %q", len(actual), actual[len(actual)-100:])
		}
	}
}

func BenchmarkComment(b *testing.B) {
	for _, name := range []string{"not-run", "fixed-crash"} {
		c := loadFixture(b, name)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				RenderComment(c)
			}
		})
	}
}
