package publish

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/triage"
)

// foldLines is the length from which a source is collapsed. A log is always collapsed.
const foldLines = 12

// RenderComment renders a case as a GitHub comment of at most 64,000 bytes.
// Untrusted text appears only as code, where it can mention, link and mark up nothing.
func RenderComment(c *triage.Case) string {
	var page markdownPage
	writeCase(&page, c)
	return page.String()
}

type markdownPage struct{ buffer }

func (m *markdownPage) writeHeadline(verdict span, summary []span) {
	m.add(strings.TrimSpace(m.renderSpans(verdict.withStyle(strong)) + " " + m.renderSpans(summary...)))
}

func (m *markdownPage) writeClassification(c *triage.Case) { writeBackends(m, c) }

func (*markdownPage) formatCaseReference(c *triage.Case) span {
	// GitHub links "#12" within a repository, but not inside code.
	if repository, number, isIssue := splitTrackerID(c.DuplicateOf); isIssue && strings.HasPrefix(c.ID, repository+"#") {
		return span{text: "#" + number, isMarkup: true}
	}
	return newQuote(c.DuplicateOf)
}

func (m *markdownPage) writeParagraph(spans ...span) { m.add(m.renderSpans(spans...)) }

func (m *markdownPage) writeItem(spans ...span) { m.addItem("- " + m.renderSpans(spans...)) }

func (m *markdownPage) writeTable(header []string, rows [][]cell) {
	texts := alignCells(header, rows, func(spans ...span) string {
		// A pipe ends a cell even inside code. Parsers disagree on a pipe after two
		// backslashes, so an untrusted backslash is kept apart from ours.
		return strings.ReplaceAll(strings.ReplaceAll(m.renderSpans(spans...), `\|`, `\ |`), "|", `\|`)
	})
	rule := make([]string, len(header))
	for i, title := range texts[0] {
		rule[i] = strings.Repeat("-", len(title))
	}
	var table []string
	for _, row := range slices.Insert(texts, 1, rule) {
		table = append(table, "| "+strings.Join(row, " | ")+" |")
	}
	m.add(strings.Join(table, "\n"))
}

func (m *markdownPage) writeListing(language, text string) { m.add(formatCodeBlock(language, text)) }

func (m *markdownPage) writeAppendix(caption []span, language, text string) bool {
	body := formatCodeBlock(language, text)
	if language == outputLanguage || countLines(text) >= foldLines {
		body = "<details><summary>Show</summary>\n\n" + body + "\n\n</details>"
	}
	return m.tryAdd(m.renderSpans(caption...)+":\n\n"+body, false)
}

func (*markdownPage) renderSpans(spans ...span) string {
	var out strings.Builder
	for _, s := range spans {
		switch {
		case s.text == "":
		case s.isMarkup:
			out.WriteString(s.text)
		case s.quoted:
			out.WriteString(formatCodeSpan(s.text))
		case s.style == strong || s.style == bad:
			out.WriteString("**" + escapeProse(s.text) + "**")
		default:
			out.WriteString(escapeProse(s.text))
		}
	}
	return out.String()
}

// escapeProse sets as code those of our own words that Markdown would act on, such as
// "__builtin_trap" or "<source>". Backslash escapes would be visible in plain text.
func escapeProse(text string) string {
	const markup = "\\`*_~[]<>&@#$"
	if !strings.ContainsAny(text, markup) {
		return text
	}
	words := strings.Split(text, " ")
	for i, word := range words {
		if bare := strings.TrimRight(word, ".,;:"); strings.ContainsAny(bare, markup) {
			words[i] = formatCodeSpan(bare) + word[len(bare):]
		}
	}
	return strings.Join(words, " ")
}

func formatCodeSpan(text string) string {
	if !strings.Contains(text, "`") {
		return "`" + text + "`"
	}
	ticks := selectBackticks(text, 1)
	return ticks + " " + text + " " + ticks
}

func formatCodeBlock(language, text string) string {
	fence := selectBackticks(text, 3)
	return fence + language + "\n" + text + "\n" + fence
}

// selectBackticks returns a run of backticks that is longer than any in the text.
func selectBackticks(text string, atLeast int) string {
	for {
		start := strings.IndexByte(text, '`')
		if start < 0 {
			return strings.Repeat("`", atLeast)
		}
		rest := strings.TrimLeft(text[start:], "`")
		atLeast = max(atLeast, len(text)-start-len(rest)+1)
		text = rest
	}
}
