package mail

import (
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/backend-triage/triagebot/ingest"
)

// Past any of these limits, a thread keeps its first messages and the rest are reported as unread.
const (
	maxThreadMessages = 10_000
	// maxThreadRawSize bounds the undecoded bytes of a thread's mails.
	maxThreadRawSize = 256 << 20
	// MaxThreadSize bounds the decompressed bytes of a thread's attachments and diffs.
	MaxThreadSize = 64 << 20
)

// Archive threads the mail of any number of files. The zero value is ready to use.
type Archive struct {
	entries []entry
	threads threadGrouper
}

// entry is the location of a message. Only it stays in memory until the thread is loaded.
type entry struct {
	span
	file *archiveFile
}

type archiveFile struct {
	name    string
	content io.ReaderAt
}

// Add indexes r, which is one mail or an mbox. Threads reads the same bytes again
// from content. The messages before a read error stay in the archive.
func (a *Archive) Add(name string, r io.Reader, content io.ReaderAt) error {
	source := &archiveFile{name: name, content: content}
	return splitMbox(r, func(location span, rawHeader []byte) {
		h, _ := splitHeader(rawHeader)
		a.entries = append(a.entries, entry{span: location, file: source})
		a.threads.addMessage(&h)
	})
}

// Threads yields each thread, in the order of its first message, and an error for
// each message that could not be read.
func (a *Archive) Threads() iter.Seq2[ingest.Thread, error] {
	return func(yield func(ingest.Thread, error) bool) {
		var buffer []byte
		for _, members := range a.threads.buildGroups() {
			mails, errs := a.loadThread(members, &buffer)
			if len(mails) > 0 && !yield(Assemble(mails), nil) {
				return
			}
			for _, err := range errs {
				if !yield(ingest.Thread{}, err) {
					return
				}
			}
		}
	}
}

// loadThread parses the mails of one thread. A mail with an encoding error is in both results.
func (a *Archive) loadThread(members []member, buffer *[]byte) (mails []Mail, errs []error) {
	var rawSize, unpackedSize int64
	var unread ingest.Message
	for n, member := range members {
		e := a.entries[member.number]
		if n == maxThreadMessages || rawSize > maxThreadRawSize || unpackedSize > MaxThreadSize {
			err := fmt.Errorf("the thread exceeds %d messages, %d MiB, or %d MiB of attachments and diffs: %d were not read",
				maxThreadMessages, maxThreadRawSize>>20, MaxThreadSize>>20, len(members)-n)
			unread.AddUnread("messages of the thread", ingest.LimitExceeded, err)
			errs = append(errs, e.wrapError(err))
			break
		}
		m, err := e.parseMail(buffer)
		if err != nil {
			unread.AddUnread("a message of the thread", ingest.ReadFailed, err)
			errs = append(errs, e.wrapError(err))
			continue
		}
		// Most list archives have a few such mails, which their reader cannot correct.
		if m.EncodingErr != nil && len(a.entries) > 1 {
			errs = append(errs, ingest.WarningError{Err: e.wrapError(m.EncodingErr)})
		} else if m.EncodingErr != nil {
			errs = append(errs, e.wrapError(m.EncodingErr))
		}
		rawSize, unpackedSize = rawSize+e.size, unpackedSize+m.UnpackedSize()
		m.thread, m.Superseded = member.thread, member.superseded && m.Series.Version > 0
		mails = append(mails, m)
	}
	if len(mails) > 0 {
		mails[0].Unread = append(mails[0].Unread, unread.Unread...)
	}
	return mails, errs
}

func (e entry) parseMail(buffer *[]byte) (Mail, error) {
	if e.size > ingest.MaxMessageSize {
		return Mail{}, errTooLarge
	}
	*buffer = slices.Grow((*buffer)[:0], int(e.size))
	raw := (*buffer)[:e.size]
	if n, err := e.file.content.ReadAt(raw, e.offset); n < len(raw) {
		return Mail{}, fmt.Errorf("the file changed while it was read: %w", err)
	}
	if e.escaped {
		raw = unescapeFromLines(raw)
	}
	return Parse(raw)
}

func (e entry) wrapError(err error) error {
	return fmt.Errorf("%s:%d: %w", e.file.name, e.line, err)
}
