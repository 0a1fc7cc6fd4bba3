package text_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/backend-triage/triagebot/ingest/text"
)

func TestBOMReaderValidatesUTF16(t *testing.T) {
	for data, expected := range map[string]string{
		"\xff\xfea\x00\x3d\xd8\x00\xde": "a😀",
		"\xfe\xff\x00a\xd8\x3d\xde\x00": "a😀",
		"\xff\xfe\xfd\xff":              "\ufffd",
		"\xff\xfea":                     "",
		"\xff\xfe\x3d\xd8":              "",
		"\xff\xfe\x3d\xd8a\x00":         "",
		"\xff\xfe\x00\xde":              "",
	} {
		actual, err := io.ReadAll(text.NewBOMReader([]byte(data), iotest.OneByteReader(strings.NewReader(data))))
		if string(actual) != expected || errors.Is(err, text.ErrInvalidEncoding) != (expected == "") {
			t.Errorf("%q: got %q and error %v, expected %q", data, actual, err, expected)
		}
	}
}

func TestDecodeCharset(t *testing.T) {
	for _, test := range []struct{ charset, data, expected, expectedError string }{
		{charset: "windows-1252", data: "caf\xe9", expected: "café"},
		{charset: "US-ASCII", data: "café \ufffd", expected: "café \ufffd"},
		{charset: "unknown-8bit", data: "café", expected: "café"},
		{data: "a\ncaf\xe9", expectedError: "UTF-8: byte 0xE9 on its line 2"},
		{charset: "Shift_JIS", data: "\x81", expectedError: `"Shift_JIS"`},
	} {
		actual, err := text.DecodeCharset(test.charset, []byte(test.data))
		if test.expectedError == "" && (err != nil || actual != test.expected) {
			t.Errorf("%+v: got %q and error %v", test, actual, err)
		}
		if test.expectedError != "" && (!errors.Is(err, text.ErrInvalidEncoding) || !strings.HasSuffix(err.Error(), test.expectedError)) {
			t.Errorf("%+v: got error %v", test, err)
		}
	}
}
