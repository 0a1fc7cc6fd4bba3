package mail

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/diff"
	"github.com/backend-triage/triagebot/ingest/text"
)

const (
	signatureSeparator = "-- "
	// maxFooterLines prevents a report after a stray separator from being removed as a footer.
	maxFooterLines = 12
)

// readBody splits body into m.Text, m.Quoted and m.Patches. If isReply is false, ">" is a prompt or a log prefix, and a
// forwarded mail is the report itself.
func readBody(m *ingest.Message, body string, isReply bool) {
	if !isReply && !strings.Contains(body, "wrote:\n") && !strings.Contains(body, "\n> From: ") {
		m.Text = text.TrimBlankLines(cutSignature(diff.Extract(m, body)))
		return
	}
	body, history := cutHistory(body)
	own, quoted := splitQuotes(diff.Extract(m, body))
	if history != "" {
		above, below := splitQuotes(history)
		quoted += above + below
	}
	m.Text = text.TrimBlankLines(cutSignature(own))
	m.Quoted = text.TrimBlankLines(diff.ExtractQuoted(m, quoted))
}

// cutHistory separates the earlier mails that Outlook appends without quote marks.
func cutHistory(body string) (own, history string) {
	for _, separator := range [...]string{"\n-----Original Message-----\n", "\n________________________________\nFrom: "} {
		if i := strings.Index(body, separator); i >= 0 {
			return body[:i+1], body[i+1:]
		}
	}
	return body, ""
}

func splitQuotes(body string) (own, quoted string) {
	if !strings.HasPrefix(body, ">") && !strings.Contains(body, "\n>") {
		return body, ""
	}
	var ownLines, quotedLines strings.Builder
	quotedLines.Grow(len(body))
	fenced := false
	for body != "" {
		var line string
		line, body = text.CutLine(body)
		if text.IsFence(line) {
			fenced = !fenced
		}
		switch {
		case fenced:
		case strings.HasPrefix(line, ">From "): // an mbox's escape, which archives keep
			line = line[1:]
		case strings.HasPrefix(line, ">"):
			quotedLines.WriteString(stripQuoteMarkers(line))
			quotedLines.WriteByte('\n')
			continue
		case strings.HasSuffix(line, "wrote:") && strings.HasPrefix(strings.TrimLeft(body, "\n"), ">"):
			continue
		}
		ownLines.WriteString(line)
		ownLines.WriteByte('\n')
	}
	return ownLines.String(), quotedLines.String()
}

func stripQuoteMarkers(line string) string {
	for strings.HasPrefix(line, ">") {
		line = strings.TrimPrefix(line[1:], " ")
	}
	return line
}

func cutSignature(body string) string {
	for _, separator := range [...]string{"\n" + signatureSeparator + "\n", "\n--\n"} {
		// Reporters also separate their test case with two dashes.
		if before, after, ok := cutNearEnd(body, separator); ok && !strings.ContainsAny(after, "{$") {
			body = before
		}
	}
	return body
}

// cutFooter removes the footer that a mailing list appends to every mail.
func cutFooter(body string) string {
	for _, footer := range [...]struct{ separator, requiredText string }{
		{"\n_______________________________________________\n", "mailing list"},
		{"\n" + signatureSeparator + "\nYou received this message because", ""},
		{"\n-------------- next part --------------\nAn HTML attachment was scrubbed", ""},
	} {
		if strings.HasPrefix(body, footer.separator[1:]) {
			body = "\n" + body
		}
		if before, after, ok := cutNearEnd(body, footer.separator); ok && strings.Contains(after, footer.requiredText) {
			body = before
		}
	}
	return body
}

// cutNearEnd splits body at separator, if separator is within the last maxFooterLines lines.
func cutNearEnd(body, separator string) (before, after string, ok bool) {
	start := len(strings.TrimRight(body, "\n"))
	for range maxFooterLines {
		start = strings.LastIndexByte(body[:start], '\n')
		if start < 0 {
			break
		}
		if after, ok := strings.CutPrefix(body[start:], separator); ok {
			return body[:start+1], after, true
		}
	}
	return body, "", false
}
