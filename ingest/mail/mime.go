package mail

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/emersion/go-message"
	gomail "github.com/emersion/go-message/mail"
	"github.com/emersion/go-message/textproto"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/ingest/unpack"
)

const (
	maxDepth = 20
	maxParts = 1000
)

var (
	errTooDeep         = fmt.Errorf("MIME parts are nested more than %d deep", maxDepth)
	errTooManyParts    = fmt.Errorf("more than %d MIME parts", maxParts)
	errMalformedHeader = errors.New("a MIME part has a malformed header")
	errTruncated       = errors.New("the attachment is truncated or its transfer encoding is corrupt")
)

// bufferPool avoids growing a new buffer for every part, which costs more than decoding the part.
var bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// mimeWalker collects a mail's text and attachments from its MIME tree.
type mimeWalker struct {
	message   *ingest.Message
	unpacker  unpack.Unpacker
	partCount int
	// plain and html hold the inline texts, in order.
	plain, html []string
	// alternatives holds the markup of HTML parts that have a plain text alternative.
	alternatives []string
	// encodingErr is the error of the first inline text that is not valid in its charset.
	encodingErr error
}

func (w *mimeWalker) readMail(h *header, body []byte, depth int) error {
	var fields message.Header
	fields.Set("Content-Type", h.contentType)
	fields.Set("Content-Transfer-Encoding", h.encoding)
	fields.Set("Content-Disposition", h.disposition)
	countBefore := w.partCount
	if err := w.readPart(fields, bytes.NewReader(body), depth); err != nil {
		return err
	}
	// Pipermail and gateways flatten a mail and keep its multipart header.
	if w.partCount == countBefore+1 && strings.HasPrefix(parseMediaType(fields), "multipart/") {
		w.plain = append(w.plain, text.Normalize(w.decodeText("", body)))
	}
	return nil
}

func parseMediaType(fields message.Header) string {
	// Header.ContentType fails on a malformed parameter, which must not hide the type.
	kind, _, _ := strings.Cut(fields.Get("Content-Type"), ";")
	if !strings.Contains(kind, "/") {
		return "text/plain"
	}
	return strings.ToLower(strings.TrimSpace(kind))
}

func (w *mimeWalker) readPart(fields message.Header, body io.Reader, depth int) error {
	w.partCount++
	if w.partCount > maxParts {
		return errTooManyParts
	}
	if depth > maxDepth {
		return errTooDeep
	}
	kind := parseMediaType(fields)
	_, parameters, _ := fields.ContentType()
	if strings.HasPrefix(kind, "multipart/") {
		return w.readMultipart(textproto.NewMultipartReader(body, parameters["boundary"]), kind == "multipart/alternative", depth+1)
	}
	if !isReadable(kind) {
		return nil
	}
	content := bufferPool.Get().(*bytes.Buffer)
	defer bufferPool.Put(content)
	content.Reset()
	_, readErr := content.ReadFrom(newTransferDecoder(fields, body))
	if readErr != nil && !errors.Is(readErr, io.ErrUnexpectedEOF) {
		w.message.AddRepairs("kept the readable start of a part whose encoding is broken")
	}
	name, _ := (&gomail.AttachmentHeader{Header: fields}).Filename()
	switch {
	case kind == "message/rfc822":
		h, body := splitHeader(content.Bytes())
		w.inheritEnvelope(&h)
		return w.readMail(&h, body, depth+1)
	case name == "" && kind == "text/html":
		w.html = append(w.html, w.decodeText(parameters["charset"], content.Bytes()))
	case name == "" && strings.HasPrefix(kind, "text/"):
		plain := text.Normalize(w.decodeText(parameters["charset"], content.Bytes()))
		if strings.EqualFold(parameters["format"], "flowed") {
			plain = decodeFlowed(plain, strings.EqualFold(parameters["delsp"], "yes"))
		}
		w.plain = append(w.plain, plain)
	default:
		w.unpacker.Add(w.message, name, content.Bytes())
		if readErr != nil {
			w.message.AddUnread(cmp.Or(text.CollapseSpace(text.Normalize(name)), "attachment"), ingest.ReadFailed, errTruncated)
		}
	}
	return nil
}

// newTransferDecoder decodes base64 or quoted-printable. It ignores the charset, so that an attachment keeps its bytes.
func newTransferDecoder(fields message.Header, body io.Reader) io.Reader {
	var transferFields message.Header
	transferFields.Set("Content-Transfer-Encoding", fields.Get("Content-Transfer-Encoding"))
	// With the error for an unknown encoding, New returns an entity that reads body unchanged.
	entity, _ := message.New(transferFields, body)
	return entity.Body
}

// decodeText converts an inline text to UTF-8. It keeps an invalid text, whose subject and diffs are still useful, and lists it as unread.
func (w *mimeWalker) decodeText(charset string, data []byte) string {
	decoded, err := text.DecodeCharset(charset, data)
	if err != nil && w.encodingErr == nil {
		w.encodingErr = err
		w.message.AddUnread("message text", ingest.InvalidEncoding, err)
	}
	return decoded
}

// isReadable is false for the media types that never contain a reproducer.
func isReadable(kind string) bool {
	return !text.HasPrefix(kind, "image/", "video/", "audio/", "text/calendar", "text/vcard", "text/x-vcard") &&
		!strings.HasSuffix(kind, "-signature") && kind != "application/pgp-keys"
}

func (w *mimeWalker) readMultipart(parts *textproto.MultipartReader, isAlternative bool, depth int) error {
	plainStart, htmlStart := len(w.plain), len(w.html)
	// hasBoundary is true if a boundary ended the previous part. A missing last boundary is not an error.
	for hasBoundary := false; ; {
		part, err := parts.NextPart()
		if err != nil {
			if hasBoundary && !errors.Is(err, io.EOF) {
				w.message.AddUnread("remaining MIME parts", ingest.ReadFailed, errMalformedHeader)
			}
			break
		}
		fields := message.Header{Header: part.Header}
		// An HTML alternative is needed only in a relayed GitHub issue, where it has the URL.
		isRedundant := isAlternative && parseMediaType(fields) == "text/html" && hasText(w.plain[plainStart:]) &&
			!strings.HasPrefix(strings.TrimSpace(w.plain[plainStart]), "Issue")
		if !isRedundant {
			if err := w.readPart(fields, part, depth); err != nil {
				return err
			}
		}
		_, err = io.Copy(io.Discard, part)
		hasBoundary = err == nil
	}
	if isAlternative && hasText(w.plain[plainStart:]) {
		w.alternatives, w.html = append(w.alternatives, w.html[htmlStart:]...), w.html[:htmlStart]
	}
	return nil
}

func hasText(texts []string) bool {
	return slices.ContainsFunc(texts, func(s string) bool { return strings.TrimSpace(s) != "" })
}

// inheritEnvelope copies the subject and author of a forwarded mail to the outer mail, if it lacks them.
func (w *mimeWalker) inheritEnvelope(h *header) {
	inner := h.parseEnvelope()
	if w.message.Subject == "" {
		w.message.Subject = inner.Subject
	}
	if w.message.Author.Address == "" {
		w.message.Author = inner.Author
	}
}

// joinTexts concatenates the inline texts, each without its list footer.
func (w *mimeWalker) joinTexts() string {
	var texts []string
	for _, markup := range w.html {
		texts = append(texts, convertHTMLToText(markup))
	}
	texts = append(texts, w.plain...)
	for i := range texts {
		texts[i] = cutFooter(texts[i])
	}
	return strings.Join(texts, "\n")
}
