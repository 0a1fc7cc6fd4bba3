package mail

import (
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/diff"
	"github.com/backend-triage/triagebot/ingest/text"
)

// ParsePage parses a mail that was saved as text: a pipermail page, or the body of a tracker notification. It returns
// false for any other text. Neither form shows whether the mail is a reply, so both are parsed as replies.
func ParsePage(page string) (Mail, bool) {
	var m Mail
	body, isPipermail := m.cutPageHeading(page)
	if isPipermail {
		m.Series = parseSubject(m.Subject).series
		m.parseBody(cutFooter(cutPageFooter(body)), "", true)
		diff.RepairText(&m.Message)
		return m, true
	}
	first, rest := text.CutLine(strings.TrimLeft(page, " \n"))
	switch {
	case parseTrackerKey(parseSubject(first)) != "" && strings.HasPrefix(first, "["):
		m.Subject = text.CollapseSpace(first)
		m.parseBody(cutFooter(rest), "", true)
	case strings.Contains(first, "/show_bug.cgi?id="):
		m.parseBody(cutFooter(page), "", true)
	}
	return m, m.tracker.id != ""
}

// cutPageHeading reads the subject, author, address and date that open a pipermail page.
func (m *Mail) cutPageHeading(page string) (body string, ok bool) {
	const maxHeadingLines = 6
	var lines []string
	for body = page; body != "" && len(lines) < maxHeadingLines; {
		var line string
		line, body = text.CutLine(body)
		if strings.TrimSpace(line) == "" {
			continue
		}
		line = text.CollapseSpace(line)
		date, isDate := parsePageDate(line)
		if !isDate {
			lines = append(lines, line)
			continue
		}
		if len(lines) < 2 || !strings.Contains(lines[len(lines)-1], " at ") {
			break
		}
		m.Subject, m.Date, m.Author = strings.TrimPrefix(lines[0], "# "), date, parsePageAuthor(lines[1:])
		return cutNavigation(body), true
	}
	return "", false
}

// parsePageAuthor reads "Name" and "user at host", which a browser may put on one line.
func parsePageAuthor(lines []string) ingest.Author {
	author := strings.Join(lines[max(len(lines)-2, 0):], " ")
	start := strings.LastIndexByte(author[:strings.LastIndex(author, " at ")], ' ') + 1
	h := header{from: author[:start] + "<" + author[start:] + ">"}
	return h.parseAuthor()
}

func parsePageDate(line string) (time.Time, bool) {
	// time.Parse knows only the local time zone's abbreviation. These are the zones of the major list servers.
	offsets := map[string]int{"PST": -8, "PDT": -7, "EST": -5, "EDT": -4, "CET": 1, "CEST": 2}
	words := strings.Fields(line)
	if len(words) != 6 {
		return time.Time{}, false
	}
	date, err := time.Parse(time.ANSIC, strings.Join(words[:4], " ")+" "+words[5])
	return date.Add(-time.Duration(offsets[words[4]]) * time.Hour), err == nil
}

func isNavigation(line string) bool {
	return text.HasPrefix(strings.TrimLeft(line, " \t*•-"), "Previous message", "Next message", "Messages sorted by:")
}

func cutNavigation(body string) string {
	for body != "" {
		line, rest := text.CutLine(body)
		if !isNavigation(line) && strings.Trim(line, " \t-_") != "" {
			break
		}
		body = rest
	}
	return body
}

func cutPageFooter(body string) string {
	body, _, _ = cutNearEnd(body, "\nMore information about the ")
	for body != "" {
		start := strings.LastIndexByte(body[:len(body)-1], '\n') + 1
		if line := body[start:]; !isNavigation(line) && strings.Trim(line, " \t\n_") != "" {
			break
		}
		body = body[:start]
	}
	return body
}
