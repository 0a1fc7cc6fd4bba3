package input

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
)

var errUnterminated = errors.New("unexpected end of JSON input")

// recordScanner splits a sequence of JSON objects and arrays into records, flattening the arrays.
// Unlike json.Decoder it only matches brackets, so it can continue after an oversized or invalid record.
type recordScanner struct {
	input *bufio.Reader
	// arrayDepth is the number of open arrays around the next record.
	arrayDepth int
	record     []byte
}

// readRecord returns the next record, which is valid until the next call, or io.EOF.
// Scanning can continue after errTooLarge, and after no other error.
func (s *recordScanner) readRecord() ([]byte, error) {
	for {
		r, _, err := s.input.ReadRune()
		switch {
		case errors.Is(err, io.EOF) && s.arrayDepth > 0:
			return nil, errUnterminated
		case err != nil:
			return nil, err
		case r == '[':
			s.arrayDepth++
		case r == ']' && s.arrayDepth > 0:
			s.arrayDepth--
		case strings.ContainsRune(" \t\r\n,`\ufeff", r): // concatenated files keep their byte order marks, and pasted ones a code fence
		case r != '{' && s.arrayDepth == 0:
			return nil, fmt.Errorf("invalid JSON: found %q, expected '{' or '['", r)
		default:
			if err := s.input.UnreadRune(); err != nil {
				return nil, err
			}
			return s.readValue()
		}
	}
}

// readValue reads an object, or a scalar element of an array. It discards the bytes past ingest.MaxMessageSize.
func (s *recordScanner) readValue() ([]byte, error) {
	s.record = s.record[:0]
	depth, inString, isEscaped := 0, false, false
	for isComplete := false; !isComplete; {
		c, err := s.input.ReadByte()
		if errors.Is(err, io.EOF) {
			return nil, errUnterminated
		} else if err != nil {
			return nil, err
		}
		switch {
		case inString:
			inString, isEscaped = isEscaped || c != '"', !isEscaped && c == '\\'
		case c == '"':
			inString = true
		case depth == 0 && (c == ',' || c == ']'):
			return s.getRecord(s.input.UnreadByte())
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
			isComplete = depth <= 0
		}
		if len(s.record) <= ingest.MaxMessageSize {
			s.record = append(s.record, c)
		}
	}
	return s.getRecord(nil)
}

func (s *recordScanner) getRecord(err error) ([]byte, error) {
	if len(s.record) > ingest.MaxMessageSize {
		return nil, errTooLarge
	}
	return s.record, err
}

// readLine reads the next line into buffer's storage. It skips a line that is longer than
// ingest.MaxMessageSize and returns errTooLarge. It returns io.EOF after the last line.
func readLine(input *bufio.Reader, buffer []byte) ([]byte, error) {
	line := buffer[:0]
	for {
		chunk, err := input.ReadSlice('\n')
		if len(line) <= ingest.MaxMessageSize {
			line = append(line, chunk...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)):
			return line, err
		case len(line) > ingest.MaxMessageSize:
			return line, errTooLarge
		default:
			return line, nil
		}
	}
}
