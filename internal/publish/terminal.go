package publish

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// Terminal renders for a person at a command line.
type Terminal struct {
	// Width is in columns.
	Width  int
	Colour bool
}

func (t Terminal) newPage() *textPage {
	return &textPage{width: t.Width, colour: t.Colour, margin: "  ", maxAppendix: 40}
}

// RenderCase renders a case under its title.
func (t Terminal) RenderCase(c *triage.Case) string {
	page := t.newPage()
	heading := page.wrap(page.applyStyle("# ", faint), "  ", page.renderCell(newQuote(cmp.Or(c.Title, c.ID)).withStyle(strong)))
	if c.Title != "" {
		heading += "\n  " + page.renderCell(newQuote(cmp.Or(c.URL, c.ID)).withStyle(faint))
	}
	page.add(heading)
	writeCase(terminalPage{page}, c)
	return page.String()
}

// terminalPage also shows why a case has its classification.
type terminalPage struct{ *textPage }

func (terminalPage) formatCaseReference(c *triage.Case) span { return newQuote(c.DuplicateOf) }

func (p terminalPage) writeClassification(c *triage.Case) {
	p.writeItem(explainBackends(c)...)
	kind := []span{newText("Kind: "), newText(describeKind(c.Kind))}
	if len(c.Features) > 0 {
		kind = append(kind, newText("; involves "), newQuote(strings.Join(c.Features, ", ")))
	}
	p.writeItem(append(kind, newText("."))...)
	isInTable := slices.ContainsFunc(c.Runs, func(run repro.Run) bool { return strings.Contains(run.Detail, c.Signature) })
	if c.Signature != "" && !isInTable {
		p.writeItem(newText("Signature: "), newQuote(c.Signature))
	}
}

// explainBackends names the targets, and the strongest evidence for them.
func explainBackends(c *triage.Case) []span {
	const maxHints = 3
	spans := describeBackends(c)
	if spans == nil {
		return []span{newText("Backend: none in particular.")}
	}
	separator, shown := ", from ", make([]string, 0, maxHints)
	for _, hint := range c.Hints {
		text := strings.ToLower(hint.Text)
		if len(shown) == maxHints || !slices.Contains(c.Targets, hint.Target) || slices.Contains(shown, text) {
			continue
		}
		subject := newQuote(hint.Text)
		if text == "" {
			subject = newText("a run")
		}
		spans = append(spans, newText(separator), subject, newText(" ("+hint.Source+")").withStyle(faint))
		separator, shown = ", ", append(shown, text)
	}
	return append(spans, newText("."))
}

// Counts counts cases for a summary. The zero value is ready.
type Counts struct {
	CaseCount                 int
	verdicts, kinds, backends histogram
}

// Add counts a case.
func (t *Counts) Add(c *triage.Case) {
	t.CaseCount++
	if c.Review != nil {
		result := newReviewSpan(findDecisiveCheck(c.Review))
		result.text = strings.ToLower(result.text)
		t.verdicts.add(result)
	} else if c.Verdict != "" {
		verdict := newVerdictSpan(c.Verdict)
		verdict.text = strings.ToLower(verdict.text)
		t.verdicts.add(verdict)
	}
	t.kinds.add(newText(describeKind(c.Kind)))
	for _, target := range c.Targets {
		t.backends.add(newText(target))
	}
}

// RenderSummary renders a tally.
func (t Terminal) RenderSummary(caseCounts *Counts) string {
	page := t.newPage()
	page.add(page.applyStyle("# ", faint) + page.applyStyle(english.Plural(caseCounts.CaseCount, "case", ""), strong))
	for _, row := range []struct {
		label  string
		counts histogram
	}{{"Verdicts: ", caseCounts.verdicts}, {"Kinds:    ", caseCounts.kinds}, {"Backends: ", caseCounts.backends}} {
		if len(row.counts) > 0 {
			indent := page.margin + strings.Repeat(" ", len(row.label))
			page.addItem(page.wrap(page.margin+page.applyStyle(row.label, faint), indent, page.renderCell(row.counts.listByCount()...)))
		}
	}
	return page.String()
}

type histogram map[span]int

func (c *histogram) add(name span) {
	if *c == nil {
		*c = histogram{}
	}
	(*c)[name]++
}

// listByCount lists the counts, the largest first.
func (c histogram) listByCount() []span {
	names := slices.SortedFunc(maps.Keys(c), func(a, b span) int {
		return cmp.Or(cmp.Compare(c[b], c[a]), cmp.Compare(a.text, b.text))
	})
	var spans []span
	for _, name := range names {
		spans = append(spans, newText(", "), name, newText(" "+humanize.Comma(int64(c[name]))))
	}
	return spans[1:]
}
