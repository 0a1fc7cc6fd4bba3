// Package report reads text that is not mail: Markdown, plain text and bare diffs.
package report

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/diff"
	"github.com/backend-triage/triagebot/ingest/link"
	"github.com/backend-triage/triagebot/ingest/text"
)

// ParseMessage reads an issue's or comment's body. The caller adds the id, author and date.
func ParseMessage(subject, body string) ingest.Message {
	m := ingest.Message{Subject: text.CollapseSpace(text.Normalize(subject))}
	m.Text = text.TrimBlankLines(diff.Extract(&m, text.Normalize(body)))
	link.Scan(&m, m.Text)
	return m
}

// maxTitleLength is GitHub's limit on a title's length, applied to bytes.
const maxTitleLength = 256

// ParseDocument parses normalized file content whose first heading or line is the title.
func ParseDocument(content string) ingest.Message {
	content = text.TrimBlankLines(content)
	first, rest := text.CutLine(content)
	second, afterSecond := text.CutLine(rest)
	if title, ok := parseHeading(first); ok {
		return ParseMessage(title, rest)
	}
	if len(second) >= 3 && strings.Trim(second, "= ") == "" {
		return ParseMessage(first, afterSecond)
	}
	// Any other first line may be code or the command, so it also stays in the text.
	m := ParseMessage("", content)
	m.Subject = findTitleLine(m.Text)
	if len(m.Patches) > 0 && m.Subject == "" {
		m.Subject = "Patch to " + m.Patches[0].Changes[0].Path
	}
	return m
}

// parseHeading parses "# Title". It rejects "#include" and a preprocessor line marker such as `# 1 "x.c"`.
func parseHeading(line string) (string, bool) {
	title := strings.TrimLeft(line, "#")
	number, rest := text.CutDigits(strings.TrimSpace(title))
	isLineMarker := number != "" && strings.HasPrefix(rest, ` "`)
	return title, title != line && strings.HasPrefix(title, " ") && !isLineMarker
}

func findTitleLine(prose string) string {
	for line := range strings.Lines(prose) {
		if title := text.CollapseSpace(line); title != "" && title != "---" && !text.IsFence(line) {
			return strings.ToValidUTF8(title[:min(len(title), maxTitleLength)], "")
		}
	}
	return ""
}
