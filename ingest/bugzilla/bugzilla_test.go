package bugzilla

import (
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/ingest"
)

func TestUnwrap(t *testing.T) {
	// "~" is padded until the first line reaches the wrap column.
	for _, test := range []struct {
		first, next string
		joined      bool
	}{
		{"$ gcc -O2 -I~ -march=z13", "-msoft-float t.c", true},
		{"$ gcc -O2 -I~ -c", "t.c", true},
		{"$ gcc -O2 -I~ t.c -o", "prog", true},
		{"Build it in ~ with -O2", "-fno-inline, and it aborts.", true},
		{`  puts ("a ~ long`, `message");`, true},
		{"#define ADD(a, b) ~ (a +", "b)", true},
		{"// this ~ must", "not be inlined", true},
		{"$ gcc -O2 -I~ -c t.c", "t.c: In function 'f':", false},
		{"$ gcc -O2 -I~ -c t.c", "$ ./a.out", false},
		{"$ gcc -O2 -I~ t.c && ./a.out", "Aborted", false},
		{"$ gcc -O2 -I~ t.c && ./a.out", "0.500000", false},
		{"// this ~ must", "static int", false},
		{"// this ~ must", "f (void)", false},
		{"#define N ~ 1", "int a[N];", false},
		{"int ~ = 1;", "#include <stdio.h>", false},
	} {
		first := strings.Replace(test.first, "~", strings.Repeat("x", maxLineLength+1-len(test.first)), 1)
		expected := first + map[bool]string{true: " ", false: "\n"}[test.joined] + test.next
		var m ingest.Message
		if got := unwrapLines(&m, first+"\n"+test.next); got != expected || (len(m.Repairs) > 0) != test.joined {
			t.Errorf("got %q, repairs %q", got, m.Repairs)
		}
		if short := test.first + "\n" + test.next; unwrapLines(&m, short) != short {
			t.Errorf("joined %q, whose first line is shorter than the wrap column", short)
		}
	}
}

func TestMailWithBugLinkIsNotNotification(t *testing.T) {
	var m ingest.Message
	if got, ok := ReadNotification(&m, "https://example.org/show_bug.cgi?id=3\n\nMine looks like this one.\n"); ok {
		t.Errorf("got %+v", got)
	}
}

func TestParseURL(t *testing.T) {
	const expectedSite = "https://bugs.example.org/bz"
	for path, isValid := range map[string]bool{
		"/show_bug.cgi?id=7#c2":              true,
		"/show_bug.cgi?format=multiple&id=7": true,
		"/show_bug.cgi?ctype=xml;id=7;id=8":  true,
		"/show_bug.cgi?list_id=3&id=7&x=y":   true,
		"/show_bug.cgi?list_id=7":            false,
		"/show_bug.cgi?format=multiple#id=7": false,
		"/show_bug.cgi?id=alias":             false,
		"/buglist.cgi?id=7":                  false,
	} {
		if site, number, ok := ParseURL(expectedSite + path); ok != isValid || ok && (site != expectedSite || number != 7) {
			t.Errorf("ParseURL(%q) = %q, %d, %v", expectedSite+path, site, number, ok)
		}
	}
}

func TestNotificationsWithoutAComment(t *testing.T) {
	const (
		address = "https://example.org/show_bug.cgi?id=3\n"
		table   = "\n           What    |Removed                     |Added\n" + "--------------------\n"
		footer  = "\n-- \nYou are receiving this mail because:\nYou are watching the component.\n"
	)
	for body, expected := range map[string][]string{
		"\nReviewer <r at example dot org> changed:\n" + table + "      Known to fail|   |13.2.0, 14.1.0\n     |   |15.0\n": {
			"13.2.0", "14.1.0", "15.0",
		},
		"Bug 3 depends on bug 4, which changed state.\n\nBug 4 Summary: ICE on riscv64\n" + table + "  Status|NEW |RESOLVED\n": nil,
	} {
		var m ingest.Message
		got, ok := ReadNotification(&m, address+body+footer)
		if !ok || got.ID != "example.org#3" || got.Comment != "" || !slices.Equal(m.Fields.KnownToFail, expected) {
			t.Errorf("%q: got %+v and %+v", body, got, m.Fields)
		}
	}
}
