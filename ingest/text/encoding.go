package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/emersion/go-message/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrInvalidEncoding is wrapped by the errors for text that is not valid in its declared or default encoding.
var ErrInvalidEncoding = errors.New("the text is not valid")

// HasBOM reports whether head starts with a UTF-8 or UTF-16 byte order mark.
func HasBOM(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\ufeff")) || HasUTF16BOM(head)
}

// HasUTF16BOM reports whether head starts with a UTF-16 byte order mark.
func HasUTF16BOM(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
}

// NewBOMReader returns r as UTF-8 without its byte order mark. The parameter head holds the first bytes of r.
// Reading invalid UTF-16 fails with ErrInvalidEncoding.
func NewBOMReader(head []byte, r io.Reader) io.Reader {
	if HasUTF16BOM(head) {
		r = transform.NewReader(r, utf16Validator{isBigEndian: head[0] == 0xfe})
	}
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// utf16Validator copies UTF-16 and fails on what the decoder would silently replace with U+FFFD.
type utf16Validator struct {
	transform.NopResetter
	isBigEndian bool
}

// Transform implements [transform.Transformer].
func (v utf16Validator) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	const highSurrogate, lowSurrogate = 0xd8, 0xdc
	errInvalid := fmt.Errorf("%w UTF-16", ErrInvalidEncoding)
	surrogateBits := func(offset int) byte {
		if !v.isBigEndian {
			offset++
		}
		return src[offset] & 0xfc
	}
	for read < len(src) {
		size := 2
		if read+size <= len(src) && surrogateBits(read) == highSurrogate {
			size = 4
		}
		switch {
		case read+size > len(src) && !atEOF:
			return read, read, transform.ErrShortSrc
		case read+size > len(src), (surrogateBits(read+size-2) == lowSurrogate) != (size == 4):
			return read, read, errInvalid
		case read+size > len(dst):
			return read, read, transform.ErrShortDst
		}
		read += copy(dst[read:], src[read:read+size])
	}
	return read, read, nil
}

// ValidateUTF8 returns an error that wraps ErrInvalidEncoding and names the first invalid byte of data, or nil.
func ValidateUTF8(data []byte) error {
	if utf8.Valid(data) {
		return nil
	}
	offset := 0
	for {
		r, size := utf8.DecodeRune(data[offset:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	line := bytes.Count(data[:offset], []byte("\n")) + 1
	return fmt.Errorf("%w UTF-8: byte 0x%02X on its line %d", ErrInvalidEncoding, data[offset], line)
}

// DecodeCharset converts data from a MIME charset to UTF-8. An empty or unregistered name means UTF-8.
// If data is not valid, it returns what can be decoded, and an error that wraps ErrInvalidEncoding.
func DecodeCharset(name string, data []byte) (string, error) {
	if name == "" || strings.EqualFold(name, "utf-8") || strings.EqualFold(name, "us-ascii") {
		return string(data), ValidateUTF8(data)
	}
	decoder, err := charset.Reader(name, bytes.NewReader(data))
	if err != nil {
		return string(data), ValidateUTF8(data)
	}
	decoded, err := io.ReadAll(decoder)
	// The decoders replace an invalid sequence with U+FFFD and do not fail.
	if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) {
		return string(decoded), fmt.Errorf("%w in its declared encoding %q", ErrInvalidEncoding, name)
	}
	return string(decoded), nil
}
