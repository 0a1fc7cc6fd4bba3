package publish

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// minColumn is the narrowest that text is wrapped to.
const minColumn = 30

// textPage is a page without markup. No line of it starts with untrusted text,
// where a reader or another bot could take them for ours.
type textPage struct {
	buffer
	// width is where lines wrap. Commands and files never do, so that they can be pasted.
	width  int
	colour bool
	// margin starts every line.
	margin string
	// maxAppendix is the maximum number of lines in an appendix.
	maxAppendix int
}

func (t *textPage) writeHeadline(verdict span, summary []span) {
	lead := t.renderSpans(verdict)
	if t.colour {
		lead = ansi.NewStyle().Bold().Styled(lead)
	}
	t.add(t.wrap(t.margin, t.margin+"  ", strings.TrimSpace(lead+" "+t.renderSpans(summary...))))
}

func (t *textPage) writeParagraph(spans ...span) { t.add(t.renderSentence(spans...)) }

func (t *textPage) renderSentence(spans ...span) string {
	return t.wrap(t.margin, t.margin+"  ", t.renderSpans(spans...))
}

func (t *textPage) writeItem(spans ...span) {
	t.addItem(t.wrap(t.margin+t.renderSpans(newText("- ").withStyle(faint)), t.margin+"  ", t.renderSpans(spans...)))
}

func (t *textPage) writeTable(header []string, rows [][]cell) {
	var table []string
	for _, row := range alignCells(header, rows, t.renderCell) {
		last := len(row) - 1
		start := t.margin + "  " + strings.Join(row[:last], "  ") + "  "
		line := t.wrap(start, strings.Repeat(" ", ansi.StringWidth(start)), row[last])
		table = append(table, strings.TrimRight(line, " "))
	}
	t.add(strings.Join(table, "\n"))
}

func (t *textPage) writeListing(language, body string) { t.add(t.indentListing(language, body)) }

func (t *textPage) writeAppendix(caption []span, language, body string) bool {
	return countLines(body) <= t.maxAppendix &&
		t.tryAdd(t.renderSentence(append(caption, newText(":"))...)+"\n\n"+t.indentListing(language, body), false)
}

func (t *textPage) indentListing(language, body string) string {
	indent := t.margin + "    "
	rows := strings.Split(body, "\n")
	for i, row := range rows {
		switch {
		case row == "":
		case language == shellLanguage:
			rows[i] = indent + t.applyStyle(row, strong)
		case language == outputLanguage:
			rows[i] = t.wrap(indent, indent+"  ", strings.ReplaceAll(row, "\t", " "))
		default:
			rows[i] = indent + row
		}
	}
	return strings.Join(rows, "\n")
}

// renderSpans sets untrusted text apart from our sentence: by colour, or else by quotation marks.
func (t *textPage) renderSpans(spans ...span) string {
	var out strings.Builder
	for _, s := range spans {
		switch {
		case !s.quoted || s.text == "":
			out.WriteString(t.applyStyle(s.text, s.style))
		case t.colour:
			out.WriteString(ansi.NewStyle().ForegroundColor(ansi.Cyan).Styled(s.text))
		default:
			out.WriteString(`"` + s.text + `"`)
		}
	}
	return out.String()
}

// renderCell needs no quotation marks, since the column sets its text apart.
func (t *textPage) renderCell(spans ...span) string {
	var out strings.Builder
	for _, s := range spans {
		out.WriteString(t.applyStyle(s.text, s.style))
	}
	return out.String()
}

func (t *textPage) applyStyle(words string, spanStyle style) string {
	if !t.colour || words == "" {
		return words
	}
	style := ansi.NewStyle()
	switch spanStyle {
	case normal:
		return words
	case strong:
		style = style.Bold()
	case faint:
		style = style.Faint()
	case good:
		style = style.ForegroundColor(ansi.Green)
	case warning:
		style = style.ForegroundColor(ansi.Yellow)
	case bad:
		style = style.ForegroundColor(ansi.Red)
	}
	return style.Styled(words)
}

// wrap fills lines, the first after start and the others after indent. It breaks
// only at spaces: ansi.Wordwrap also breaks at hyphens, which would split flags and triples.
func (t *textPage) wrap(start, indent, words string) string {
	capacity := max(t.width-len(indent), minColumn)
	if len(words) <= capacity {
		return start + words
	}
	var out strings.Builder
	out.WriteString(start)
	used := -1
	for word := range strings.SplitSeq(words, " ") {
		width := ansi.StringWidth(word)
		switch {
		case used < 0:
			used = 0
		case used > 0 && used+1+width > capacity:
			out.WriteString("\n" + indent)
			used = 0
		default:
			out.WriteByte(' ')
			used++
		}
		out.WriteString(word)
		used += width
	}
	return out.String()
}
