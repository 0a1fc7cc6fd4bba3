// Package bugzilla parses Bugzilla's notification mail: the bug's URL, the table of fields, and the comment, with its
// line wrapping removed where that is safe.
package bugzilla

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
)

// Notification holds the parts of a notification mail that are not stored in the message's fields.
type Notification struct {
	ID, URL string
	// Summary is empty unless the bug is new or was renamed.
	Summary string
	// Comment is the comment's text, without its heading.
	Comment string
}

// ReadNotification parses body if it is a notification, and sets m's fields, author and comment number.
func ReadNotification(m *ingest.Message, body string) (Notification, bool) {
	url, rest := text.CutLine(strings.TrimLeft(body, " \n"))
	url = strings.TrimSpace(url)
	id, ok := ParseCaseID(url)
	// A person's mail may also open with a link to a bug.
	secondLine, _ := text.CutLine(strings.TrimLeft(rest, " \n"))
	secondLine = strings.TrimSpace(secondLine)
	if !ok || !text.HasPrefixFold(secondLine, "Bug ") && !strings.HasPrefix(secondLine, "--- Comment #") &&
		!strings.HasSuffix(secondLine, " changed:") {
		return Notification{}, false
	}
	// A dependency notification describes only the other bug.
	if strings.HasPrefix(secondLine, "Bug ") && strings.Contains(secondLine, " depends on bug ") {
		return Notification{ID: id, URL: url}, true
	}
	// The footer follows the signature separator "-- ", whose trailing space archives remove.
	rest, _, _ = strings.Cut(rest, "\nYou are receiving this mail because:")
	rest = strings.TrimSuffix(strings.TrimRight(rest, " "), "\n--")
	parser := notificationParser{message: m, remainingText: rest, values: map[string]string{}}
	parser.parseNewBugTable()
	parser.parseChangeTables()
	parser.setFields()
	return Notification{ID: id, URL: url, Summary: parser.values["summary"], Comment: unwrapLines(m, parser.parseComments())}, true
}

type notificationParser struct {
	message       *ingest.Message
	remainingText string
	// values is keyed by the field's label in lower case.
	values map[string]string
}

// parseNewBugTable parses "Label: value" rows. A long value continues on an indented line.
func (parser *notificationParser) parseNewBugTable() {
	rest := strings.TrimLeft(parser.remainingText, " \n")
	if !text.HasPrefixFold(rest, "Bug ID:") && !text.HasPrefixFold(rest, "Bug #:") {
		return
	}
	const valueColumn = 20
	label := ""
	for rest != "" {
		line, after := text.CutLine(rest)
		name, value, isRow := strings.Cut(line, ":")
		switch {
		case strings.TrimSpace(line) == "":
			parser.remainingText = after
			return
		case isRow && len(name) < valueColumn:
			label = strings.ToLower(strings.TrimSpace(name))
			parser.values[label] = strings.TrimSpace(value)
		case line[0] == ' ' || label == "summary" || label == "keywords":
			parser.appendValue(label, line)
		default: // A saved page has no blank line after the table.
			parser.remainingText = rest
			return
		}
		rest = after
	}
	parser.remainingText = ""
}

// parseChangeTables parses the "What|Removed|Added" tables, and stores the Added column.
func (parser *notificationParser) parseChangeTables() {
	label, inTable := "", false
	for parser.remainingText != "" {
		line, after := text.CutLine(parser.remainingText)
		line = strings.TrimSpace(line)
		cells := strings.SplitN(line, "|", 3)
		switch {
		case len(cells) == 3 && strings.TrimSpace(cells[0]) == "What":
			inTable = true
		case len(cells) == 3 && inTable:
			if name := strings.TrimSpace(cells[0]); name != "" {
				label = strings.ToLower(name)
			}
			parser.appendValue(label, cells[2])
		case strings.HasSuffix(line, "> changed:"):
			parser.setAuthor(strings.TrimSuffix(line, " changed:"))
		case strings.Trim(line, "- ") != "":
			return
		}
		parser.remainingText = after
	}
}

func (parser *notificationParser) appendValue(label, continuation string) {
	const maxValueLength = 1000 // Four times Bugzilla's own field limit.
	if len(parser.values[label]) < maxValueLength {
		parser.values[label] = text.CollapseSpace(parser.values[label] + " " + continuation)
	}
}

func (parser *notificationParser) setFields() {
	if reporter := parser.values["reporter"]; reporter != "" {
		parser.setAuthor("<" + reporter + ">")
	}
	fields := &parser.message.Fields
	for label, field := range map[string]*string{
		"product": &fields.Product, "component": &fields.Component, "version": &fields.Version,
		"target": &fields.Target, "host": &fields.Host,
	} {
		if value := parser.values[label]; value != "" {
			*field = value
		}
	}
	if len(fields.Keywords) == 0 {
		fields.Keywords = SplitList(parser.values["keywords"])
	}
	fields.KnownToFail = SplitList(parser.values["known to fail"])
}

// SplitList splits a Bugzilla list of keywords or releases at commas and spaces.
func SplitList(list string) []string {
	if strings.TrimSpace(list) == "" {
		return nil
	}
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

// parseComments returns the remaining text without comment headings, and sets the message's author and comment number from
// them.
func (parser *notificationParser) parseComments() string {
	var comment strings.Builder
	for line := range strings.Lines(parser.remainingText) {
		if heading, ok := strings.CutPrefix(strings.TrimSpace(line), "--- Comment #"); ok {
			number, from := text.CutDigits(heading)
			parser.message.Comment = number
			parser.setAuthor(strings.TrimSuffix(strings.TrimPrefix(from, " from "), " ---"))
		} else {
			comment.WriteString(line)
		}
	}
	return comment.String()
}

// setAuthor parses "Name <user at example dot org>" into the message's author.
func (parser *notificationParser) setAuthor(mailbox string) {
	name, address, ok := strings.Cut(mailbox, "<")
	if ok {
		address, _, _ = strings.Cut(address, ">")
		parser.message.Author = ingest.Author{Name: strings.TrimSpace(name), Address: text.DeobfuscateAddress(address)}
	}
}
