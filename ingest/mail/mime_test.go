package mail

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/ingest"
)

func parseMultipart(t *testing.T, lineEnding, part string) Mail {
	t.Helper()
	const start = "Subject: crash\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nText.\n--b\n"
	m, err := Parse([]byte(strings.ReplaceAll(start, "\n", lineEnding) + part))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestAttachmentKeepsItsBytes(t *testing.T) {
	const source = "\ufeff  char *s = \"caf\xe9\u00a0\x1b[0m\";\r\n\r\n"
	const partHeader = "Content-Type: text/x-csrc; charset=ISO-8859-1; name=t.c\r\nContent-Transfer-Encoding: "
	for encoding, encoded := range map[string]string{"base64": base64.StdEncoding.EncodeToString([]byte(source)), "binary": source} {
		m := parseMultipart(t, "\r\n", partHeader+encoding+"\r\n\r\n"+encoded+"\r\n--b--\r\n")
		if !slices.Equal(m.Attachments, []ingest.Attachment{{Name: "t.c", Content: source}}) || m.EncodingErr != nil || len(m.Unread) > 0 {
			t.Errorf("%s: got %+v, unread %v and error %v, expected %+v", encoding, m.Attachments, m.Unread, m.EncodingErr, source)
		}
	}
}

func TestCorruptPartIsListedAsUnread(t *testing.T) {
	for part, expectedName := range map[string]string{
		"Content-Type: text/plain; name=t.c\n\nint f(":                                            "t.c",
		"Content-Type: text/plain; name=t.c\nContent-Transfer-Encoding: base64\n\naW50*\n--b--\n": "t.c",
		"not a header\n\nint a;\n--b--\n":                                                         "remaining MIME parts",
	} {
		m := parseMultipart(t, "\n", part)
		if len(m.Unread) != 1 || m.Unread[0].Name != expectedName || m.Unread[0].Reason != ingest.ReadFailed {
			t.Errorf("%q: got unread %v, expected %q", part, m.Unread, expectedName)
		}
	}
	if m := parseMultipart(t, "\n", "\nNo last boundary follows.\n"); len(m.Unread) > 0 {
		t.Errorf("missing last boundary: got unread %v, expected none", m.Unread)
	}
}

func TestInvalidTextIsReportedAndStillThreaded(t *testing.T) {
	threads, errs := readArchive(t, formatMbox([]testMail{
		{id: "a", subject: "caf\xe9", body: "Text."},
		{id: "b", parent: "a", subject: "Re: crash", body: "caf\xe9"},
	}))
	expectedErrors := []string{
		"box:1: header Subject: the text is not valid UTF-8: byte 0xE9 on its line 1",
		"box:8: the text is not valid UTF-8: byte 0xE9 on its line 1",
	}
	if !slices.Equal(errs, expectedErrors) || !slices.Equal(summarizeThreads(threads), []string{"a: a b"}) {
		t.Fatalf("got threads %q and errors %q, expected one thread and %q", summarizeThreads(threads), errs, expectedErrors)
	}
	if unread := threads[0].Messages[1].Unread; len(unread) != 1 || unread[0].Reason != ingest.InvalidEncoding {
		t.Errorf("got unread %v, expected the message text", unread)
	}
}
