package mail

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/backend-triage/triagebot/ingest/diff"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// maxHeaderSize is the number of header bytes that indexing keeps.
const maxHeaderSize = 1 << 20

var separatorPattern = lazyregexp.New(`^From .*\w{3},? +(\w{3} +\d\d?|\d\d? \w{3} \d{4}) +\d\d?:\d\d`)

// isSeparator requires a date, because pipermail does not escape "From " lines in a body.
func isSeparator(line []byte) bool {
	return bytes.HasPrefix(line, []byte("From ")) && separatorPattern().Match(line)
}

// span is the byte range and first line number of a message in its file.
type span struct {
	offset, size int64
	line         int
	// escaped is true in an mbox, which writes ">From " for "From ".
	escaped bool
}

// mboxSplitter finds the messages of an mbox, or the one message of any other file.
type mboxSplitter struct {
	onMessage func(span, []byte)
	current   span
	header    []byte
	started   bool
	inBody    bool
	// pipermail is true in a pipermail archive. It escapes nothing, so a git "From " line there is part of a pasted
	// patch.
	pipermail bool
}

// splitMbox calls onMessage with each message's span and raw header.
func splitMbox(r io.Reader, onMessage func(span, []byte)) error {
	s := mboxSplitter{onMessage: onMessage}
	lines := bufio.NewReaderSize(r, 16<<10)
	var offset int64
	for number, atLineStart := 1, true; ; {
		line, err := lines.ReadSlice('\n')
		if atLineStart && s.startsMessage(line) {
			s.flush(offset)
			s.current, s.started = span{offset: offset + int64(len(line)), line: number, escaped: true}, true
		} else if !s.inBody {
			s.appendHeaderLine(line, atLineStart)
		}
		offset += int64(len(line))
		atLineStart = err == nil
		switch {
		case atLineStart:
			number++
		case errors.Is(err, io.EOF):
			s.flush(offset)
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

func (s *mboxSplitter) startsMessage(line []byte) bool {
	if len(line) == 0 || line[0] != 'F' || s.started && !s.current.escaped || !isSeparator(line) {
		return false
	}
	if s.pipermail && diff.StartsCommit(string(line)) {
		return false
	}
	s.pipermail = bytes.Contains(line, []byte(" at "))
	return true
}

func (s *mboxSplitter) appendHeaderLine(line []byte, atLineStart bool) {
	if atLineStart && len(bytes.TrimRight(line, "\r\n")) == 0 || len(s.header) == 0 && len(bytes.TrimSpace(line)) == 0 {
		s.inBody = len(s.header) > 0
		return
	}
	if !s.started {
		s.started, s.current.line = true, 1
	}
	if len(s.header) < maxHeaderSize {
		s.header = append(s.header, line...)
	}
}

func (s *mboxSplitter) flush(end int64) {
	if s.started {
		s.current.size = end - s.current.offset
		s.onMessage(s.current, s.header)
	}
	s.header, s.inBody = s.header[:0], false
}

// unescapeFromLines removes, in place, one ">" from each line that an mbox escaped.
func unescapeFromLines(raw []byte) []byte {
	if !bytes.Contains(raw, []byte(">From ")) {
		return raw
	}
	out := raw[:0]
	for line := range bytes.Lines(raw) {
		if line[0] == '>' && bytes.HasPrefix(bytes.TrimLeft(line, ">"), []byte("From ")) {
			line = line[1:]
		}
		out = append(out, line...)
	}
	return out
}
