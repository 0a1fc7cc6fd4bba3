package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/backend-triage/triagebot/ingest/diff"
	"github.com/backend-triage/triagebot/ingest/mail"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/ingest/unpack"
)

// headSize is the number of bytes used for format detection. It exceeds the Received headers of real mail.
const headSize = 32 << 10

// peekedStream is a stream and its first bytes. The field head is valid until reader is read.
type peekedStream struct {
	head   []byte
	reader io.Reader
}

func peekStream(r io.Reader) (peekedStream, error) {
	buffered := bufio.NewReaderSize(r, headSize)
	head, err := buffered.Peek(headSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return peekedStream{head, buffered}, err
}

// decodeStream removes compression, a byte order mark, CR line endings and a title, and reports whether it changed the
// stream.
func decodeStream(in io.Reader) (c peekedStream, changed bool, err error) {
	c, err = peekStream(in)
	// A step that does not apply returns a nil reader.
	for _, step := range [...]func(peekedStream) (io.Reader, error){decompressStream, decodeBOM, convertLineEndings, skipTitle} {
		if err != nil {
			break
		}
		var inner io.Reader
		inner, err = step(c)
		if err == nil && inner != nil {
			c, err = peekStream(inner)
			changed = true
		}
	}
	return c, changed, err
}

func decompressStream(c peekedStream) (io.Reader, error) {
	if !unpack.IsCompressed(c.head) {
		return nil, nil
	}
	return unpack.Decompress(c.head, c.reader)
}

func decodeBOM(c peekedStream) (io.Reader, error) {
	if !text.HasBOM(c.head) {
		return nil, nil
	}
	return text.NewBOMReader(c.head, c.reader), nil
}

// convertLineEndings converts a file with CR line endings. The parsers accept CRLF.
func convertLineEndings(c peekedStream) (io.Reader, error) {
	if bytes.Contains(c.head, []byte("\n")) || bytes.Count(c.head, []byte("\r")) < 2 {
		return nil, nil
	}
	return lineEndingReader{c.reader}, nil
}

// lineEndingReader replaces CR with LF, and keeps all other bytes.
type lineEndingReader struct{ reader io.Reader }

func (r lineEndingReader) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// skipTitle replaces up to two title lines above mail or JSON records with empty lines, which preserves line numbers.
func skipTitle(c peekedStream) (io.Reader, error) {
	const maxTitleLines = 2
	if mail.IsMail(c.head) || isJSON(c.head) {
		return nil, nil
	}
	offset, lines, titleLines := 0, 0, 0
	for line := range bytes.Lines(c.head) {
		if len(bytes.TrimSpace(line)) > 0 {
			// A commit under a title is a report that holds a patch.
			titleLines++
			if titleLines > maxTitleLines+1 || diff.StartsCommit(string(line)) {
				break
			}
			if rest := c.head[offset:]; mail.IsCompleteMail(rest) || isJSON(rest) && hasRecordKeys(rest) {
				_, err := io.CopyN(io.Discard, c.reader, int64(offset))
				return io.MultiReader(bytes.NewReader(bytes.Repeat([]byte("\n"), lines)), c.reader), err
			}
		}
		offset, lines = offset+len(line), lines+1
	}
	return nil, nil
}
