package similarity

import (
	"slices"
	"strings"
	"testing"
)

const (
	sineLine   = "fatal error: error in backend: Cannot select: 0x557ea1e60cd0: f64 = fsin 0x557ea1e60e90"
	sineReport = "Calling sin stops the compiler.\n```\n" + sineLine + "\n```\n"

	boilerplate = "PLEASE submit a bug report to https://github.com/llvm/llvm-project/issues/ and include the crash backtrace.\n" +
		"Stack dump:\n0.\tProgram arguments: /opt/compiler-explorer/clang-trunk/bin/llc -o /app/output.s <source>\n" +
		" #0 0x0000000004238d78 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) (/usr/bin/llc+0x4238d78)\n"
	spillerFrames = " #4 0x0000000001000010 llvm::InlineSpiller::foldMemoryOperand(llvm::MachineInstr*) (/usr/bin/llc+0x10)\n" +
		" #5 0x0000000001000020 llvm::InlineSpiller::spillAroundUses(llvm::Register) (/usr/bin/llc+0x20)\n" +
		" #6 0x0000000001000030 llvm::RAGreedy::selectOrSplitImpl(llvm::LiveInterval const&) (/usr/bin/llc+0x30)\n"
	debuggerFrames = "#0  0x000055555d390b44 in foldMemoryOperand (this=0x1) at InlineSpiller.cpp:10\n" +
		"#1  0x000055555d390b55 in spillAroundUses (this=0x1) at InlineSpiller.cpp:20\n" +
		"#2  0x000055555d390b66 in selectOrSplitImpl (this=0x1) at RegAllocGreedy.cpp:30\n"
)

func newExampleIndex(t *testing.T) (Index, []Document) {
	t.Helper()
	index, documents := NewMemoryIndex(), []Document{
		newDocument("bug-100", "Trigonometry on BPF", strings.ReplaceAll(sineReport, "557ea1e", "66001ab")),
		newDocument("bug-101", "sin() is unsupported", sineReport),
		newDocument("bug-102", "Register allocation segfaults", "It crashed while spilling.\n"+boilerplate+spillerFrames),
		newDocument("bug-103", "Slow loop on RISC-V", "A redundant vsetvli is not hoisted out of the loop. Größe"),
		newDocument("bug-104", "Broken debug info", "LLVM ERROR: Cannot select: t7: i128 = ctpop t3\n"+boilerplate),
		newDocument("bug-105", "Fold a & ~b to a - (a & b)", ""), newDocument("bug-106", "Fold a - (a & b) to a & ~b", ""),
	}
	for _, document := range documents {
		if _, err := index.Add(document); err != nil {
			t.Fatal(err)
		}
	}
	return index, documents
}

func TestSearchRanksTheExpectedDocumentFirst(t *testing.T) {
	index, documents := newExampleIndex(t)
	for _, test := range []struct {
		query, first string
		matchCount   int
	}{
		{sineLine, "bug-101", 2},
		{"> `" + strings.ReplaceAll(sineLine, "557ea1e", "66001ab") + "`\r\n", "bug-100", 2},
		{"LLVM ERROR: Cannot select: t5: f64 = fsin t2\n" + boilerplate, "bug-100", 2},
		{"0x1234: i128 = ctpop 0x5678", "bug-104", 1},
		{spillerFrames, "bug-102", 1},
		{debuggerFrames, "bug-102", 1},
		{"InlineSpiller::spillAroundUses", "bug-102", 1},
		{"HOISTING vsetvli größe", "bug-103", 1},
		{"bug-103", "bug-103", 1},
		{"Fold a - (a & b) to a & ~b", "bug-106", 2},
		{"vsetvli fsin", "", 0},
		{"x.cpp:1: void f(): Assertion `isValid() && \"unseen interval\"' failed.\n" + boilerplate, "", 0},
		{"?!", "", 0},
	} {
		scores := index.Search(ParseQuery(test.query, test.query))
		first, best := "", slices.Max(scores)
		if best > 0 {
			first = documents[slices.Index(scores, best)].ID
		}
		matchCount := len(slices.DeleteFunc(scores, func(score float32) bool { return score == 0 }))
		if first != test.first || matchCount != test.matchCount {
			t.Errorf("%q: %d matches with %q first, expected %d with %q", test.query, matchCount, first, test.matchCount, test.first)
		}
	}
}

func TestFindSimilarGivesTheReason(t *testing.T) {
	index, _ := newExampleIndex(t)
	for _, test := range []struct {
		title, report, id string
		reason            Reason
	}{
		{"Counting bits", "LLVM ERROR: Cannot select: 0x99: i128 = ctpop 0x98", "bug-104", SimilarMessage},
		{"Rust build dies", debuggerFrames, "bug-102", SimilarStack},
		{"RISC-V loops are slow", "", "bug-103", SimilarTitle},
		{"Performance", "This is like #103, with a loop.", "bug-103", SharedReference},
		{"Crash with the following code", "This is a bug in the compiler.\n" + boilerplate, "", ""},
	} {
		matches, err := FindSimilar(newDocument("bug-200", test.title, test.report), 3, index)
		if actual := append(matches, Match{})[0]; err != nil || actual.ID != test.id || actual.Reason != test.reason {
			t.Errorf("%q: matches %v (error %v), expected %q for the reason %q", test.title, matches, err, test.id, test.reason)
		}
	}
}

func TestFindSimilarNamesOnlyVisibleDocuments(t *testing.T) {
	index, ids := NewMemoryIndex(), map[Visibility]string{Private: "private", Local: "local", Public: "public"}
	for visibility, id := range ids {
		document := newDocument(id, "sin() is unsupported", sineReport)
		document.Visibility = visibility
		if _, err := index.Add(document); err != nil {
			t.Fatal(err)
		}
	}
	for viewer, expected := range map[Visibility][]string{Private: {"public"}, Local: {"local", "public"}, Public: {"public"}} {
		document := newDocument("new", "sin() is unsupported", sineReport)
		document.Visibility = viewer
		matches, err := FindSimilar(document, 3, index, index)
		if err != nil || !slices.EqualFunc(matches, expected, func(m Match, id string) bool { return m.ID == id }) {
			t.Errorf("a %s document is similar to %v (error %v), expected %v", ids[viewer], matches, err, expected)
		}
	}
}
