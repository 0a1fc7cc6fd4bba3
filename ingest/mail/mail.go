// Package mail reads mail: single messages, mboxes, pipermail's archives and
// pages, and the notifications that trackers relay to lists.
//
// Parse decodes one mail, and Assemble builds a thread from related mails. An Archive does both in bounded memory: it
// indexes the headers, groups them into threads, and then loads one thread at a time.
//
// A thread is whatever References and In-Reply-To connect, in any order and across absent parents (group.go). Patches
// without references are joined if their author, version and total agree and they are at most ten minutes apart. A patch
// is superseded when its author sends its title again with a higher version, or in the same thread (series.go).
// A notification takes the tracker's id (relay.go). Anyone can forge one, so it must never decide where a comment is posted.
package mail

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/bugzilla"
	"github.com/backend-triage/triagebot/ingest/diff"
	"github.com/backend-triage/triagebot/ingest/link"
)

var (
	errTooLarge = fmt.Errorf("the message is larger than %d MiB", ingest.MaxMessageSize>>20)
	errNoHeader = errors.New("the message has no mail header")
)

// Mail is a decoded message, with the tracker item that it relays, if any.
type Mail struct {
	ingest.Message
	// EncodingErr is not nil if the subject or the text is not valid in its declared or default encoding.
	// The invalid bytes are then replaced with U+FFFD, and an invalid text is listed in Unread.
	EncodingErr error
	tracker     tracker
	// thread is an Archive's number for the mail's thread.
	thread int
}

type tracker struct{ id, url, title string }

// Parse decodes one mail. It fails only if raw exceeds a limit or has no header. Corruption is repaired where possible
// and listed in Repairs.
func Parse(raw []byte) (Mail, error) {
	if len(raw) > ingest.MaxMessageSize {
		return Mail{}, errTooLarge
	}
	h, body := splitHeader(bytes.TrimLeft(raw, whitespace))
	if h.fieldCount == 0 {
		return Mail{}, errNoHeader
	}
	// A file that passed through several systems mixes line ends, which hides MIME boundaries.
	// In a part with the transfer encoding "binary", CRLF is data.
	if crlf := []byte("\r\n"); bytes.Contains(body, crlf) && !hasBinaryPart(raw) {
		body = bytes.ReplaceAll(body, crlf, crlf[1:])
	}
	m := Mail{Message: h.parseEnvelope()}
	m.Fields = ingest.Fields{
		Product:   decodeHeaderText(h.bugzilla.product),
		Component: decodeHeaderText(h.bugzilla.component),
		Version:   decodeHeaderText(h.bugzilla.version),
		Keywords:  bugzilla.SplitList(decodeHeaderText(h.bugzilla.keywords)),
	}
	w := mimeWalker{message: &m.Message}
	if err := w.readMail(&h, body, 0); err != nil {
		return Mail{}, err
	}
	m.EncodingErr = cmp.Or(w.encodingErr, validateSubject(h.subject))
	m.parseBody(w.joinTexts(), strings.Join(w.alternatives, "\n"), len(m.References) > 0 || parseSubject(m.Subject).reply)
	// Pipermail's archives write the sender's address in the same way.
	if !strings.Contains(h.from, "@") && strings.Contains(h.from, " at ") {
		diff.RepairText(&m.Message)
	}
	return m, nil
}

func hasBinaryPart(raw []byte) bool {
	return bytes.Contains(raw, []byte("\nContent-Transfer-Encoding: binary"))
}

// UnpackedSize returns the decompressed size in bytes of the mail's attachments and diffs.
func (m *Mail) UnpackedSize() (size int64) {
	for content := range m.iterateContents {
		size += int64(len(content))
	}
	return size
}

// iterateContents yields the content of the mail's attachments and diffs.
func (m *Mail) iterateContents(yield func(string) bool) {
	for _, file := range m.Attachments {
		if !yield(file.Content) {
			return
		}
	}
	for _, patch := range m.Patches {
		for _, change := range patch.Changes {
			if !yield(change.Diff) {
				return
			}
		}
	}
}

func hasOwnPatch(m *ingest.Message) bool {
	return slices.ContainsFunc(m.Patches, func(p ingest.Patch) bool { return !p.Quoted })
}

func (m *Mail) parseBody(body, markup string, isReply bool) {
	if m.ID == "" {
		m.ID = "mail-" + ingest.HashContent(m.Subject+"\n"+m.Date.String()+"\n"+strings.TrimSpace(body))
	}
	readBody(&m.Message, m.readRelay(body, markup), isReply)
	link.Scan(&m.Message, m.Text)
	// Pipermail removes "Re:", so a "[PATCH]" mail without a diff is a reply.
	if m.Series.Index > 0 && !hasOwnPatch(&m.Message) {
		m.Series = ingest.Series{}
	}
}
