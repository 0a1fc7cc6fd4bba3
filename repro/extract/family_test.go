package extract_test

import (
	"testing"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro/extract"
)

func TestReportCommandOverridesTrackerProduct(t *testing.T) {
	const source = "```c\nint twice(int n) {\n  return n + n;\n}\n```\n"
	for _, test := range []struct{ report, reply, expected string }{
		{report: "```\nStack dump:\n0.\tProgram arguments: clang -O2 -S t.c\n```", expected: "llvm"},
		{report: "```\n$ llc -filetype=obj t.ll\n$ gcc main.c t.o\n$ ./a.out\n```", expected: "llvm"},
		{report: "It crashes with `clang -O2 -c t.c`.", expected: "llvm"},
		{report: "It crashes at -O2.", expected: "gcc"},
		{report: "It crashes at -O2, but `clang -O2 -c t.c` works.", expected: "gcc"},
		{report: "The loop is scalar. Compare clang -O2.", expected: "gcc"},
		{report: "```\n$ gcc -O2 -c t.c\n$ clang -O2 -c t.c\n```", expected: "gcc"},
		{report: "It crashes at -O2.", reply: "```\n$ clang -O2 -c t.c\n```", expected: "gcc"},
	} {
		fields := ingest.Fields{Product: "gcc", Version: "14.1.0"}
		found := extract.FromThread(ingest.Thread{
			Messages: []ingest.Message{{Text: source + test.report, Fields: fields}, {Text: test.reply}},
		})
		if found.Family != test.expected {
			t.Errorf("report %q, reply %q: got family %q, expected %q", test.report, test.reply, found.Family, test.expected)
		}
		if (found.Version.Major == 14) != (test.expected == "gcc") {
			t.Errorf("report %q: got version %+v, expected the Version field to apply only to GCC", test.report, found.Version)
		}
	}
}
