package mail

import (
	"bytes"
	"fmt"
	"mime"
	netmail "net/mail"
	"strings"
	"time"

	"github.com/emersion/go-message/charset"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
)

const whitespace = " \t\r\n"

// header holds the relevant fields, unfolded but not decoded. The parser skips a malformed line, where a strict parser
// would reject the mail.
type header struct {
	from, replyTo, cc, originalFrom, date, subject string
	messageID, inReplyTo, references               string
	contentType, encoding, disposition             string
	bugzilla                                       struct{ product, component, version, keywords, who string }
	// fieldCount is the number of these fields that are present.
	fieldCount int
}

// lookupField returns a pointer to the field with the lower-case name, or nil.
func (h *header) lookupField(name []byte) *string {
	switch string(name) {
	case "from":
		return &h.from
	case "reply-to":
		return &h.replyTo
	case "cc":
		return &h.cc
	case "x-original-from":
		return &h.originalFrom
	case "date":
		return &h.date
	case "subject":
		return &h.subject
	case "message-id":
		return &h.messageID
	case "in-reply-to":
		return &h.inReplyTo
	case "references":
		return &h.references
	case "content-type":
		return &h.contentType
	case "content-transfer-encoding":
		return &h.encoding
	case "content-disposition":
		return &h.disposition
	case "x-bugzilla-product":
		return &h.bugzilla.product
	case "x-bugzilla-component":
		return &h.bugzilla.component
	case "x-bugzilla-version":
		return &h.bugzilla.version
	case "x-bugzilla-keywords":
		return &h.bugzilla.keywords
	case "x-bugzilla-who":
		return &h.bugzilla.who
	}
	return nil
}

// splitHeader separates a mail's header from its body.
func splitHeader(raw []byte) (h header, body []byte) {
	for len(raw) > 0 {
		if bytes.HasPrefix(raw, []byte("\n")) || bytes.HasPrefix(raw, []byte("\r\n")) {
			return h, raw[findLineEnd(raw):]
		}
		end := findLineEnd(raw)
		for end < len(raw) && (raw[end] == ' ' || raw[end] == '\t') {
			end += findLineEnd(raw[end:])
		}
		if parseFieldName(raw) == nil && parseFieldName(raw[end:]) == nil {
			return h, raw // the blank line above the body was lost
		}
		h.addField(raw[:end])
		raw = raw[end:]
	}
	return h, nil
}

func (h *header) addField(field []byte) {
	var buffer [32]byte
	name := parseFieldName(field)
	if len(name) == 0 || len(name) > len(buffer) {
		return
	}
	for i, c := range name {
		buffer[i] = c | 0x20 // lower case; "-" has the bit already
	}
	if target := h.lookupField(buffer[:len(name)]); target != nil && *target == "" {
		value := strings.ReplaceAll(string(bytes.TrimSpace(field[len(name)+1:])), "\r", "")
		*target = strings.ReplaceAll(value, "\n", "")
		h.fieldCount++
	}
}

// parseFieldName returns the name of the header field that line starts, or nil.
func parseFieldName(line []byte) []byte {
	for i, c := range line {
		if c == ':' {
			return line[:i]
		}
		if c <= ' ' || c > '~' {
			break
		}
	}
	return nil
}

func findLineEnd(b []byte) int {
	if i := bytes.IndexByte(b, '\n'); i >= 0 {
		return i + 1
	}
	return len(b)
}

// IsMail reports whether a file that starts with head is a mail or an mbox.
func IsMail(head []byte) bool {
	head = bytes.TrimLeft(head, whitespace)
	if isSeparator(head[:findLineEnd(head)]) {
		return true
	}
	h, _ := splitHeader(head)
	return len(parseFieldName(head)) > 0 &&
		(h.fieldCount >= 3 || h.from != "" && h.fieldCount >= 2 || h.contentType != "" || h.messageID != "")
}

// IsCompleteMail is a stricter IsMail, for offsets at which a report might only quote a few headers.
func IsCompleteMail(head []byte) bool {
	h, _ := splitHeader(head)
	return isSeparator(head[:findLineEnd(head)]) || IsMail(head) && h.from != "" && h.fieldCount >= 3
}

// parseEnvelope returns a message with every field that the header determines.
func (h *header) parseEnvelope() ingest.Message {
	m := h.parseThreadFields()
	m.Author, m.Date = h.parseAuthor(), parseDate(h.date)
	return m
}

// parseThreadFields returns the subset of envelope that threading needs.
func (h *header) parseThreadFields() ingest.Message {
	m := ingest.Message{Subject: decodeHeaderText(h.subject)}
	if ids := parseMessageIDs(h.messageID); len(ids) > 0 {
		m.ID = ids[0]
	} else {
		m.ID = text.Normalize(strings.Trim(h.messageID, "<> "))
	}
	m.References = parseMessageIDs(h.references)
	if parents := parseMessageIDs(h.inReplyTo); len(parents) > 0 && getParentID(&m) != parents[0] {
		m.References = append(m.References, parents[0])
	}
	m.Series = parseSubject(m.Subject).series
	return m
}

func getParentID(m *ingest.Message) string {
	if len(m.References) == 0 {
		return ""
	}
	return m.References[len(m.References)-1]
}

// parseMessageIDs returns the IDs in angle brackets, without the white space that header folding inserted.
func parseMessageIDs(value string) []string {
	var ids []string
	for {
		before, after, ok := strings.Cut(value, ">")
		if !ok {
			return ids
		}
		if i := strings.LastIndexByte(before, '<'); i >= 0 && strings.TrimSpace(before[i+1:]) != "" {
			id := strings.ReplaceAll(strings.ReplaceAll(before[i+1:], " ", ""), "\t", "")
			ids = append(ids, strings.ToValidUTF8(id, "\uFFFD"))
		}
		value = after
	}
}

// decodeEncodedWords decodes the RFC 2047 words in a header value. It returns value itself if a charset is unknown.
func decodeEncodedWords(value string) string {
	decoder := mime.WordDecoder{CharsetReader: charset.Reader}
	if decoded, err := decoder.DecodeHeader(value); err == nil {
		return decoded
	}
	return value
}

func decodeHeaderText(value string) string {
	return text.CollapseSpace(text.Normalize(decodeEncodedWords(value)))
}

func validateSubject(value string) error {
	if err := text.ValidateUTF8([]byte(decodeEncodedWords(value))); err != nil {
		return fmt.Errorf("header Subject: %w", err)
	}
	return nil
}

func parseDate(value string) time.Time {
	// Try the common layout first, because net/mail tries dozens of layouts in sequence.
	date, err := time.Parse("Mon, 2 Jan 2006 15:04:05 -0700", value)
	if err != nil {
		date, _ = netmail.ParseDate(value)
	}
	return date.UTC()
}
