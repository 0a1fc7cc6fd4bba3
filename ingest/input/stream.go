package input

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/mail"
	"github.com/backend-triage/triagebot/ingest/report"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/ingest/unpack"
)

var (
	errEmpty    = errors.New("the input is empty")
	errBinary   = errors.New("binary data, not a report")
	errTooLarge = fmt.Errorf("the report is larger than %d MiB", ingest.MaxMessageSize>>20)
)

// readStream reads one file of any format. If seekable is not nil, it gives random access to the same bytes.
func (r *inputReader) readStream(name string, in io.Reader, seekable io.ReaderAt) error {
	if in == nil {
		return errEmpty
	}
	content, changed, err := decodeStream(in)
	switch {
	case err != nil:
		return err
	case mail.IsMail(content.head):
		in = content.reader
		if changed || seekable == nil {
			in, seekable, err = r.spool.tee(in)
			if err != nil {
				return err
			}
		}
		return r.mailArchive.Add(quoteUnprintable(name), in, seekable)
	case text.IsBinary(content.head):
		return errBinary
	case isJSON(content.head):
		return r.readRecords(name, content)
	}
	return r.readDocument(name, content.reader)
}

func (r *inputReader) readDocument(name string, in io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(in, ingest.MaxMessageSize+1))
	if err != nil {
		return err
	}
	if len(data) > ingest.MaxMessageSize {
		return errTooLarge
	}
	if err := text.ValidateUTF8(data); err != nil {
		return fmt.Errorf("%w; save the file as UTF-8", err)
	}
	content := text.TrimBlankLines(text.Normalize(string(data)))
	if content == "" {
		return errEmpty
	}
	if page, ok := mail.ParsePage(content); ok {
		r.emit(mail.Assemble([]mail.Mail{page}), nil)
		return nil
	}
	m := report.ParseDocument(content)
	m.ID = computeLocalID(name, content)
	r.emit(ingest.Thread{ID: m.ID, Title: m.Subject, Messages: []ingest.Message{m}}, nil)
	return nil
}

// computeLocalID returns the file's base name followed by a content hash, which distinguishes files of the same name.
func computeLocalID(name, content string) string {
	base := unpack.TrimCompression(filepath.Base(name))
	return quoteUnprintable(strings.TrimSuffix(base, filepath.Ext(base))) + "-" + ingest.HashContent(content)
}
