package mail

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/bugzilla"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// parseTrackerKey returns the tracker number in a notification's subject: "#12" for a bug, issue or pull request, "D12" for a
// Phabricator review, or "".
func parseTrackerKey(s subject) string {
	for _, tag := range s.tags {
		if text.HasPrefixFold(tag, "Bug ") || text.HasPrefixFold(tag, "Issue ") {
			if number, rest := text.CutDigits(tag[strings.LastIndexAny(tag, " /")+1:]); number != "" && rest == "" {
				return "#" + number
			}
		}
	}
	if review, ok := strings.CutPrefix(s.title, "D"); ok {
		if number, rest := text.CutDigits(review); number != "" && strings.HasPrefix(rest, ": ") {
			return "D" + number
		}
	}
	if i := strings.LastIndexByte(s.title, '('); i >= 0 && text.HasPrefix(s.title[i:], "(PR #", "(Issue #") {
		if number, rest := text.CutDigits(strings.TrimLeft(s.title[i:], "(PRIsue #")); number != "" && rest == ")" {
			return "#" + number
		}
	}
	return ""
}

// readRelay sets m.tracker if m is a tracker notification, and returns body without the notification's boilerplate. The
// parameter markup is the mail's HTML alternative.
func (m *Mail) readRelay(body, markup string) string {
	if notification, ok := bugzilla.ReadNotification(&m.Message, body); ok {
		m.tracker = tracker{id: notification.ID, url: notification.URL, title: notification.Summary}
		return notification.Comment
	}
	key := parseTrackerKey(parseSubject(m.Subject))
	switch {
	case strings.HasPrefix(key, "D"):
		if url := findURL(body, "/"+key); url != "" {
			_, id, _ := strings.Cut(url, "://")
			m.tracker = tracker{id: id, url: url}
		}
	case key != "":
		for _, kind := range [...]string{"/pull/", "/issues/"} {
			url := findURL(body+markup, kind+key[1:])
			if parts := strings.Split(url, "/"); len(parts) == 7 {
				m.tracker.id, m.tracker.url = parts[3]+"/"+parts[4]+key, url
			}
		}
		return m.cutIssueTable(body)
	}
	return body
}

// findURL returns the last URL in s that contains suffix without a following digit, truncated after suffix.
func findURL(s, suffix string) string {
	for range 100 {
		i := strings.LastIndex(s, suffix)
		if i < 0 {
			break
		}
		url := s[strings.LastIndexAny(s[:i], " \t\n\"'(<=")+1 : i+len(suffix)]
		if more, _ := text.CutDigits(s[i+len(suffix):]); more == "" && text.HasPrefix(url, "https://", "http://") {
			return url
		}
		s = s[:i]
	}
	return ""
}

var issueTablePattern = lazyregexp.New(`\A\s*Issue\b\s*\d+[^\n]*\s+Summary\s+([^\n]+)\s+` +
	`Labels\b(?s:.*?)Assignees\b(?s:.*?)Reporter\s+(\S+)[^\n]*\n`)

// cutIssueTable drops the table that LLVM's relay puts above a new GitHub issue.
func (m *Mail) cutIssueTable(body string) string {
	match := issueTablePattern().FindStringSubmatch(body[:min(len(body), 2000)])
	if match == nil {
		return body
	}
	m.tracker.title = strings.TrimSpace(match[1])
	m.Author.Name, m.Author.Address = "", match[2]
	return body[len(match[0]):]
}

// markUpdatedDiffs supersedes the diffs of a review or pull request that came before
// its latest update, which the relay announces as "NAME updated ...".
func markUpdatedDiffs(messages []ingest.Message) {
	updated := false
	for i := range slices.Backward(messages) {
		if m := &messages[i]; hasOwnPatch(m) {
			_, action, _ := strings.Cut(m.Text, " ")
			m.Superseded = m.Superseded || updated
			updated = updated || strings.HasPrefix(action, "updated ")
		}
	}
}
