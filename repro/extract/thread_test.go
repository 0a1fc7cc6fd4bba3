package extract_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/extract"
)

var (
	reporter   = ingest.Author{Address: "reporter@example.org"}
	thirdParty = ingest.Author{Address: "other@example.org"}
)

func extractMessages(messages ...ingest.Message) repro.Reproducer {
	return extract.FromThread(ingest.Thread{Messages: messages})
}

func TestAttachedSourceKeepsItsBytes(t *testing.T) {
	const source = "\n  // clang -O2 -c t.c\r\n  char *s = \"caf\xe9\u00a0\";\r\n  int f() { return 1; }  "
	for _, name := range []string{"t.c", "reproducer.txt"} {
		found := extractMessages(ingest.Message{Attachments: []ingest.Attachment{{Name: name, Content: source}}})
		if len(found.Sources) != 1 || found.Sources[0].Content != source {
			t.Errorf("%s: got sources %+v, expected %q", name, found.Sources, source)
		}
	}
}

func TestUndecodableCodeIsNotASource(t *testing.T) {
	unread := []ingest.Unread{{Name: "message text", Reason: ingest.InvalidEncoding}}
	found := extractMessages(ingest.Message{Text: fence + "c\nint\ufffdf() { return 1; }\n" + fence, Unread: unread})
	if len(found.Sources) > 0 || len(found.Unread) != 1 {
		t.Errorf("got sources %+v and unread %v, expected only the unread text", found.Sources, found.Unread)
	}
}

func TestUnreadIsListedBesideSources(t *testing.T) {
	link := ingest.Unread{Name: "https://godbolt.org/z/abc", Reason: ingest.LinkNotFetched}
	archive := ingest.Unread{Name: "t.zip", Reason: ingest.LimitExceeded, Detail: "more than 1000 files"}
	found := extractMessages(
		ingest.Message{Author: reporter, Text: code, Unread: []ingest.Unread{link}},
		ingest.Message{Author: thirdParty, Unread: []ingest.Unread{link, archive}},
	)
	expected := []repro.Unread{
		{Name: link.Name, Reason: link.Reason},
		{Name: archive.Name, Reason: archive.Reason, Detail: archive.Detail, ByThirdParty: true},
	}
	if diff := cmp.Diff(expected, found.Unread); diff != "" {
		t.Errorf("(-expected +actual)\n%s", diff)
	}
}

func TestThirdPartyContentIsMarked(t *testing.T) {
	const content = code + "\n$ clang -O2 -c t.c\n\nIt is fine with -fno-ivopts."
	for author, expected := range map[ingest.Author]bool{reporter: false, {Address: "Reporter@example.org"}: false,
		thirdParty: true, {}: true} {
		found := extractMessages(ingest.Message{Author: reporter, Text: "It crashes."}, ingest.Message{Author: author, Text: content})
		actual := []bool{found.Sources[0].ByThirdParty, found.Scripts[0].ByThirdParty, found.Flags[0].ByThirdParty}
		if slices.Contains(actual, !expected) {
			t.Errorf("%+v: got ByThirdParty %v, expected %v", author, actual, expected)
		}
	}
}

func TestThirdPartyCannotDisplaceReporterSource(t *testing.T) {
	found := extractMessages(
		ingest.Message{Author: reporter, Text: code},
		ingest.Message{Author: thirdParty, Text: strings.Repeat(fence+"c\n"+code+fence+"\n", 100)},
	)
	if last := found.Sources[len(found.Sources)-1]; len(found.Sources) != 64 || last.ByThirdParty {
		t.Errorf("got %d sources that end with %+v, expected 64 that end with the reporter's", len(found.Sources), last)
	}
	if len(found.Unread) == 0 || slices.ContainsFunc(found.Unread, func(u repro.Unread) bool { return !u.ByThirdParty }) {
		t.Errorf("got unread %+v, expected the third party's skipped sources", found.Unread)
	}
}
