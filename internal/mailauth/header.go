// Package mailauth evaluates the header of an incoming mail: whether to answer it, who gets the answer, and whether its
// sender is authenticated.
package mailauth

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	netmail "net/mail"
	"net/url"
	"slices"
	"strings"

	"github.com/emersion/go-message/charset"

	"github.com/backend-triage/triagebot/ingest/mail"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/smtp"
)

// Header is the header of an incoming mail.
type Header struct {
	// MessageID has no angle brackets, and is empty if the mail has none.
	MessageID string
	// Author is the writer's address, even if a list has rewritten From to pass DMARC. It is empty if the list did not
	// preserve the address in any field.
	Author string
	// ListID identifies the list that relayed the mail, and ListPost is its posting address. A sender can forge both,
	// like every other field.
	ListID, ListPost string

	fields     netmail.Header
	subject    string
	references []string
}

// ParseHeader parses the header of raw, which may omit the body. A mail for which it fails can still be triaged, but must not
// be answered.
func ParseHeader(raw []byte) (Header, error) {
	body := bytes.NewReader(raw)
	strict, err := netmail.ReadMessage(body)
	if err != nil {
		return Header{}, fmt.Errorf("the mail's header is malformed: %w", err)
	}
	// Use the same parser as threading does for the ids and the author, so that the two agree.
	lenient, err := mail.Parse(formatThreadFields(strict.Header))
	if err != nil {
		return Header{}, err
	}
	h := Header{fields: strict.Header, subject: lenient.Subject, references: lenient.References, Author: lenient.Author.Address}
	if h.fields.Get("Message-Id") != "" {
		h.MessageID = lenient.ID
	}
	h.ListID = strings.ToLower(h.fields.Get("List-Id"))
	if i := strings.LastIndexByte(h.ListID, '<'); i >= 0 {
		h.ListID, _, _ = strings.Cut(h.ListID[i+1:], ">")
	}
	h.ListPost = parseListPost(h.fields.Get("List-Post"))
	if _, err := netmail.ParseAddress(h.Author); err != nil || strings.EqualFold(h.Author, h.ListPost) {
		h.Author = ""
	}
	return h, nil
}

func formatThreadFields(header netmail.Header) []byte {
	var fields bytes.Buffer
	for _, name := range [...]string{"From", "X-Original-From", "Reply-To", "Cc", "Subject", "Message-Id", "In-Reply-To", "References"} {
		fmt.Fprintf(&fields, "%s: %s\n", name, header.Get(name))
	}
	return fields.Bytes()
}

// parseListPost returns the first mail address in a List-Post field, which may also be "NO".
func parseListPost(field string) string {
	_, link, _ := strings.Cut(strings.ToLower(field), "<mailto:")
	link, _, _ = strings.Cut(link, ">")
	link, _, _ = strings.Cut(link, "?")
	link, _ = url.PathUnescape(link)
	if address, err := netmail.ParseAddress(link); err == nil {
		return address.Address
	}
	return ""
}

func newAddressParser() *netmail.AddressParser {
	return &netmail.AddressParser{WordDecoder: &mime.WordDecoder{CharsetReader: charset.Reader}}
}

// ParentID returns the Message-ID of the mail that this one answers, or "".
func (h Header) ParentID() string {
	if len(h.references) == 0 {
		return ""
	}
	return h.references[len(h.references)-1]
}

// HasParticipant reports whether an address wrote the mail, is the list that it came through, or is in To or Cc.
func (h Header) HasParticipant(address string) bool {
	parties := []string{h.Author, h.ListPost}
	for _, field := range slices.Concat(h.fields["To"], h.fields["Cc"]) {
		list, _ := newAddressParser().ParseList(field) // a malformed field names nobody
		for _, party := range list {
			parties = append(parties, party.Address)
		}
	}
	return address != "" && slices.ContainsFunc(parties, func(party string) bool { return strings.EqualFold(party, address) })
}

// parseFrom returns the address in From, if there is exactly one.
func (h Header) parseFrom() string {
	address, err := newAddressParser().Parse(h.fields.Get("From"))
	if err != nil || len(h.fields["From"]) != 1 {
		return ""
	}
	return address.Address
}

// getKeyword returns a field's value in lower case, without parameters or a comment.
func (h Header) getKeyword(name string) string {
	value := h.fields.Get(name)
	if i := strings.IndexAny(value, ";("); i >= 0 {
		value = value[:i]
	}
	return strings.ToLower(strings.TrimSpace(value))
}

// IsOwn reports whether the bot sent the mail, judging by its Message-ID or by the bot's address botAddress.
func (h Header) IsOwn(botAddress string) bool {
	address, err := netmail.ParseAddress(botAddress)
	return smtp.IsOwnMessageID(h.MessageID) ||
		err == nil && (strings.EqualFold(h.Author, address.Address) || strings.EqualFold(h.parseFrom(), address.Address))
}

// CheckAnswerable returns an error if a bot at botAddress must not answer the mail. List mail is answerable.
func (h Header) CheckAnswerable(botAddress string) error {
	sender, _, _ := strings.Cut(strings.ToLower(h.parseFrom()), "@")
	switch automatic, precedence := h.getKeyword("Auto-Submitted"), h.getKeyword("Precedence"); {
	case h.IsOwn(botAddress):
		return errors.New("the mail is our own")
	case automatic != "" && automatic != "no",
		precedence == "junk" || precedence == "auto_reply" || precedence == "bulk" && h.ListID == "",
		h.getKeyword("X-Autoreply") != "" || h.getKeyword("X-Autorespond") != "" || h.getKeyword("X-Bugzilla-Type") != "":
		return errors.New("the mail was sent automatically")
	case strings.ReplaceAll(h.getKeyword("Return-Path"), " ", "") == "<>", h.getKeyword("Content-Type") == "multipart/report",
		sender == "mailer-daemon" || sender == "postmaster":
		return errors.New("the mail is a bounce or a receipt")
	case slices.ContainsFunc(strings.Split(h.getKeyword("X-Auto-Response-Suppress"), ","), suppressesAutoReply):
		return errors.New("the sender wants no automatic answer")
	case isAutomatedSender(sender) && h.ListPost == "":
		return errors.New("the sender is a program")
	case !smtp.IsValidMessageID(h.MessageID):
		return errors.New("the mail has no Message-ID to refer to")
	case len(h.Recipients(true)) == 0:
		return errors.New("the mail gives no address to answer to")
	}
	return nil
}

func suppressesAutoReply(kind string) bool {
	kind = strings.TrimSpace(kind)
	return kind == "all" || kind == "autoreply"
}

func isAutomatedSender(localPart string) bool {
	localPart, _, _ = strings.Cut(localPart, "+")
	return text.HasPrefix(localPart, "noreply", "no-reply", "donotreply", "do-not-reply", "owner-") ||
		strings.HasSuffix(localPart, "-bounces") || strings.HasSuffix(localPart, "-request") || strings.HasSuffix(localPart, "-owner")
}

// Recipients returns the author, and the list if toList is set. Reply-To and Cc are ignored, so that one mail cannot
// direct the bot's answer to arbitrary addresses.
func (h Header) Recipients(toList bool) []string {
	var to []string
	if h.Author != "" {
		to = append(to, h.Author)
	}
	if toList && h.ListPost != "" {
		to = append(to, h.ListPost)
	}
	return to
}

// NewReply returns an answer with its subject and threading set. The caller adds the rest.
func (h Header) NewReply() smtp.Mail {
	reply := smtp.Mail{Subject: h.subject, References: append(slices.Clone(h.references), h.MessageID)}
	if !text.HasPrefixFold(reply.Subject, "Re:") {
		reply.Subject = "Re: " + reply.Subject
	}
	return reply
}
