package publish

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// writeCause says what the search for the root cause found.
func writeCause(p page, c *repro.Cause) {
	if c == nil {
		return
	}
	writeBisection(p, c.Bisection)
	if c.Toolchain == "" {
		return
	}
	p.writeParagraph(newText("Root cause").withStyle(strong), newText(", with "), newQuote(c.Toolchain), newText(":"))
	switch {
	case c.Stage != "" && c.Pass != "":
		p.writeItem(newText("The fault shows in the "+string(c.Stage)+", in "), newQuote(c.Pass).withStyle(strong), newText("."))
	case c.Stage != "":
		p.writeItem(newText("The fault shows in the " + string(c.Stage) + "."))
	case c.Pass != "":
		p.writeItem(newText("The fault shows in "), newQuote(c.Pass).withStyle(strong), newText("."))
	}
	for _, note := range c.Notes {
		writeNote(p, note)
	}
	for _, probe := range c.OtherConfigurations {
		p.writeItem(newText("Built " + probe.Change + ", it " + probe.Detail + "."))
	}
	if test := c.Test; test != nil && test.PassesOn != "" {
		p.writeItem(newText("The test below fails on "), newQuote(test.FailsOn), newText(" and passes on "),
			newQuote(test.PassesOn), newText("."))
	} else if test != nil {
		p.writeItem(newText("The test below fails on "), newQuote(test.FailsOn), newText(". No release here passes it."))
	}
	// A reduction by less than a tenth is mostly white space, and would only repeat the source.
	if r := c.Reduced; r != nil && r.ReducedSize*10 <= r.OriginalSize*9 {
		intro := fmt.Sprintf("Reduced from %s to %s", english.Plural(r.OriginalSize, "byte", ""), english.Plural(r.ReducedSize, "byte", ""))
		if r.TimedOut {
			intro += " when time ran out"
		}
		writeReplay(p, intro+":", r.Replay)
	}
	if c.Backend != nil {
		writeReplay(p, "The backend alone fails in the same way:", *c.Backend)
	}
	if c.Test != nil {
		writeFile(p, "Test ", c.Test.File)
	}
}

// writeReplay shows a short source at once, since it is the main result.
func writeReplay(p page, intro string, r repro.Replay) {
	const shortFile = 2000
	p.writeParagraph(newText(intro))
	p.writeListing(shellLanguage, sanitizeLines(strings.Join(r.Commands, " &&\n")))
	for _, f := range r.Files {
		if len(r.Files) == 1 && len(f.Content) <= shortFile {
			p.writeListing(selectHighlighting(f.Name), sanitizeLines(f.Content))
		} else {
			writeFile(p, "Reduced ", f)
		}
	}
}

func writeBisection(p page, b *repro.Bisection) {
	switch {
	case b == nil:
	case b.NoResultReason.Text != "":
		p.writeParagraph(newText("Not bisected.").withStyle(strong))
		writeNote(p, b.NoResultReason)
	case b.CompareURL != "":
		verb, before, after := "Broken", " passes, and ", " fails."
		if b.Fixed {
			verb, before, after = "Fixed", " fails, and ", " passes."
		}
		p.writeParagraph(newText(verb+" by a commit in").withStyle(strong), newText(" "),
			newQuote(abbreviateCommit(b.Previous.Commit)+".."+abbreviateCommit(b.First.Commit)), newText(": "),
			newQuote(b.Previous.ID), newText(before), newQuote(b.First.ID), newText(after))
		p.writeParagraph(span{text: sanitizeLine(b.CompareURL, maxTextBytes), isMarkup: true})
	default:
		verb, before := "Broken by ", " passes"
		if b.Fixed {
			verb, before = "Fixed by ", " fails"
		}
		spans := append([]span{newText(verb).withStyle(strong)}, describeRevision(b.First)...)
		p.writeParagraph(append(spans, newText(". The one before it, "), newQuote(b.Previous.ID),
			newText(","+before+". Both were run again to confirm it."))...)
	}
}

func describeRevision(r repro.Revision) []span {
	if r.Subject == "" {
		return []span{newQuote(r.ID)}
	}
	return []span{newQuote(r.ID), newText(" ("), newQuote(r.Subject), newText(")")}
}

func writePatchTest(p page, c *triage.Case, t *repro.PatchTest) {
	if t == nil {
		return
	}
	spans := []span{newText("Patch").withStyle(strong), newText(" "), newQuote(t.Revision)}
	if t.Base.ID != "" {
		spans = append(append(spans, newText(", on ")), describeRevision(t.Base)...)
	}
	p.writeParagraph(append(spans, newText(":"))...)
	if t.Review != nil {
		writeReview(p, c, t.Review)
		writeReviewReplay(p, t.Review)
		return
	}
	writeNote(p, t.Conclusion)
	writeReleases(p, t.Runs)
}

// RenderCauseText renders the result of one search by itself, as plain text.
func RenderCauseText(c *repro.Cause) string {
	page := plainPage{textPage: textPage{width: mailWidth}, finding: &repro.Finding{}}
	writePatchTest(&page, &triage.Case{}, c.PatchTest)
	writeCause(&page, c)
	return page.String()
}
