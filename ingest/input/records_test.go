package input_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/ingest"
)

func TestEveryRecordIsReadOrReported(t *testing.T) {
	records := strings.NewReplacer(
		"A", `{"id": "a", "title": "]}\\\"\\"}`,
		"B", `{"id": "b", "title": "t", "comments": [{"body": "x"}]}`,
		"HUGE", `{"title": "`+strings.Repeat("x", ingest.MaxMessageSize)+`"}`,
		"LATIN1", "{\"title\": \"caf\xe9\"}",
	)
	const encodingError = "the text is not valid UTF-8: byte 0xE9 on its line 1; save the file as UTF-8"
	for layout, expectedErrors := range map[string][]string{
		"[A]\n[]\n[B]\n":        nil,
		"[][A]\ufeff[B]":        nil,
		"[[A],[B]]":             nil,
		"[A]\nB\n":              nil,
		"A\n[]\n[B]":            nil,
		"A\n\ufeffB":            nil,
		"[A, B] and more":       {"stdin: after record 2: invalid JSON: found 'a', expected '{' or '['"},
		"[A, B, {\"title\": ":   {"stdin: after record 2: unexpected end of JSON input"},
		"[A, 7, B]":             {"stdin: record 2: a record cannot be a JSON number"},
		"[A, {\"title\" 1}, B]": {"stdin: record 2: invalid JSON: invalid character '1' after object key"},
		"A\nHUGE\nB\n":          {"stdin:2: the report is larger than 64 MiB"},
		"[A, HUGE, B]":          {"stdin: record 2: the report is larger than 64 MiB"},
		"A\nLATIN1\nB\n":        {"stdin:2: " + encodingError},
	} {
		actual := readStdin(t, records.Replace(layout))
		if len(actual.Threads) != 2 || actual.Threads[0].ID != "a" || actual.Threads[1].ID != "b" {
			t.Errorf("%q: got threads %+v, expected a and b", layout, actual.Threads)
		}
		if diff := cmp.Diff(expectedErrors, actual.Errors); diff != "" {
			t.Errorf("%q: errors (-expected +actual)\n%s", layout, diff)
		}
	}
}

func TestInvalidUTF8DocumentIsRefused(t *testing.T) {
	for _, document := range []string{"# Crash\n\ncaf\xe9\n", "\ufeff# Crash\n\ncaf\xe9\n", "# Crash\r\rcaf\xe9\r"} {
		expected := result{Errors: []string{"stdin: the text is not valid UTF-8: byte 0xE9 on its line 3; save the file as UTF-8"}}
		if diff := cmp.Diff(expected, readStdin(t, document)); diff != "" {
			t.Errorf("%q (-expected +actual)\n%s", document, diff)
		}
	}
}
