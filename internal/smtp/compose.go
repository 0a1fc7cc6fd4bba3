// Package smtp writes and sends the bot's mail.
//
// SMTP cannot say whether a mail went out when its last reply is lost. So composing
// is apart from sending: store the bytes and their Message-ID, send, and record
// whether it went, did not, or may have.
package smtp

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	netmail "net/mail"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"

	"github.com/backend-triage/triagebot/ingest/text"
)

const (
	// idPrefix lets us know our own mail after a list has rewritten its sender.
	idPrefix = "triagebot."
	// A header line holds 998 bytes, and an id cannot be folded.
	maxID         = 900
	maxReferences = 20
	maxSubject    = 300
)

// NewMessageID returns a fresh id, without angle brackets, in the domain of from.
func NewMessageID(from string) string {
	domain := "invalid"
	if address, err := netmail.ParseAddress(from); err == nil {
		domain = Domain(address.Address)
	}
	return idPrefix + strings.ToLower(rand.Text()) + "@" + domain
}

// Mail is a mail of ours. Its ids have no angle brackets.
type Mail struct {
	MessageID string
	From      string
	To        []string
	Subject   string
	Date      time.Time
	// References are the ancestors of a reply, oldest first.
	References []string
	Text       string
	// HTML, if given, is an alternative to Text.
	HTML string
	// Unsubscribe, if given, is an https address that ends a subscription at one click.
	Unsubscribe string
}

// Compose returns the mail as it is sent, marked as automatic.
func (m Mail) Compose() ([]byte, error) {
	if !IsID(m.MessageID) {
		return nil, fmt.Errorf("%q is not a Message-ID", m.MessageID)
	}
	if len(m.To) == 0 {
		return nil, errors.New("the mail has no recipient")
	}
	msg := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	if err := errors.Join(msg.From(m.From), msg.To(m.To...)); err != nil {
		return nil, err
	}
	msg.SetMessageIDWithValue(m.MessageID)
	msg.Subject(subjectLine(m.Subject))
	if !m.Date.IsZero() {
		msg.SetDateWithValue(m.Date)
	}
	msg.SetBulk() // for the responders that do not know Auto-Submitted
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	if len(m.References) > 0 {
		msg.SetGenHeader("Auto-Submitted", "auto-replied")
		thread(msg, m.References)
	}
	if m.Unsubscribe != "" {
		if err := msg.SetListUnsubscribeOneClick(m.Unsubscribe); err != nil {
			return nil, err
		}
	}
	msg.SetBodyString(gomail.TypeTextPlain, m.Text)
	if m.HTML != "" {
		msg.AddAlternativeString(gomail.TypeTextHTML, m.HTML)
	}
	var raw bytes.Buffer
	_, err := msg.WriteTo(&raw)
	return raw.Bytes(), err
}

// thread keeps the root and the nearest ancestors, as mail readers do.
func thread(msg *gomail.Msg, references []string) {
	var ids []string
	for _, id := range references {
		if IsID(id) {
			ids = append(ids, "<"+id+">")
		}
	}
	if len(ids) > maxReferences {
		ids = append(ids[:1], ids[len(ids)-maxReferences+1:]...)
	}
	if len(ids) > 0 {
		msg.SetGenHeaderPreformatted(gomail.HeaderInReplyTo, ids[len(ids)-1])
		msg.SetGenHeaderPreformatted(gomail.HeaderReferences, strings.Join(ids, "\r\n "))
	}
}

// IsOwnID reports whether NewMessageID made an id.
func IsOwnID(id string) bool { return strings.HasPrefix(id, idPrefix) }

// IsID reports whether a header can carry an id.
func IsID(id string) bool {
	return id != "" && len(id) <= maxID && !strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' || r == '<' || r == '>' })
}

// subjectLine keeps a stranger's subject to one line of bounded length. It also
// breaks "=?", or a reader would decode what was only text in the original.
func subjectLine(subject string) string {
	subject = strings.ReplaceAll(text.OneLine(subject), "=?", "= ?")
	return strings.ToValidUTF8(subject[:min(len(subject), maxSubject)], "")
}

// Domain returns the domain of a bare address, in lower case.
func Domain(address string) string {
	return strings.ToLower(address[strings.LastIndexByte(address, '@')+1:])
}
