package diff

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"

	"github.com/backend-triage/triagebot/ingest"
)

func TestPaths(t *testing.T) {
	const hunk = "@@ -1 +1 @@\n-a\n+b\n"
	for header, expected := range map[string]string{
		"--- a/x.c~first-try\n+++ a/x.c\n":                                                      "x.c",
		"--- lib/x.c\t(revision 7)\n+++ lib/x.c\t(working copy)\n":                              "lib/x.c",
		"--- old/lib/x.c 2026-01-01 10:00:00\n+++ new/lib/x.c 2026-01-02 10:00\n":               "lib/x.c",
		"Index: lib/x.c\n====\nRCS file: x.c,v\ndiff -u -r1.2 x.c\n--- x.c\n+++ x.c\n":          "lib/x.c",
		"diff --git lib/x.c lib/x.c\n--- lib/x.c\n+++ lib/x.c\n":                                "lib/x.c",
		"--- \"a/\\303\\251.c\"\n+++ \"b/\\303\\251.c\"\n":                                      "é.c",
		"diff --git a/gone.c b/gone.c\ndeleted file mode 100644\n--- a/gone.c\n+++ /dev/null\n": "gone.c",
	} {
		var m ingest.Message
		prose := Extract(&m, "--- before ---\n"+header+hunk+"after\n")
		if prose != "--- before ---\nafter\n" || len(m.Patches) != 1 || m.Patches[0].Changes[0].Path != expected {
			t.Errorf("%q: got patches %+v and prose %q, expected the path %q", header, m.Patches, prose, expected)
		}
	}
}

func TestContextAndMergeDiffs(t *testing.T) {
	var m ingest.Message
	prose := Extract(&m, "*** a.c\t(revision 1)\n--- a.c\t(working copy)\n***************\n*** 1 ****\n! a\n--- 1 ----\n! b\n"+
		"*** b.c\n--- b.c\n*************** f ()\n*** 1 ****\n--- 1,2 ----\n+ c\n"+
		"diff --cc c.c\nindex 1,2..3\n--- a/c.c\n+++ b/c.c\n@@@ -1,1 -1,1 +1,1 @@@\n- a\n -b\n++c\nafter\n")
	var paths []string
	for _, change := range m.Patches[0].Changes {
		paths = append(paths, change.Path+change.Content)
	}
	if actual := fmt.Sprint(paths); actual != "[a.c b.c c.c]" || prose != "after\n" {
		t.Errorf("got paths %s and prose %q, expected three paths and the last line", actual, prose)
	}
}

func TestBinaryPatch(t *testing.T) {
	const blocks = "GIT binary patch\nliteral 1\nIc$@\n\nliteral 0\nHc$@\n\n"
	var m ingest.Message
	nameless := "diff --git \n" + blocks
	prose := Extract(&m, nameless+"diff --git a/x.bc b/x.bc\n"+blocks+"after\n")
	if prose != nameless+"after\n" || m.Patches[0].Changes[0].Path != "x.bc" {
		t.Errorf("got patches %+v and prose %q, expected only x.bc to be extracted", m.Patches, prose)
	}
}

func TestProseAfterAShortenedHunkIsKept(t *testing.T) {
	var m ingest.Message
	prose := Extract(&m, "--- a/x.c\n+++ b/x.c\n@@ -1,40 +1,40 @@\n-a\n+b\nWith this it crashes:\nint x;\n")
	if prose != "With this it crashes:\nint x;\n" || len(m.Repairs) > 0 {
		t.Errorf("got prose %q and repairs %q, expected the last two lines and no repair", prose, m.Repairs)
	}
}

// An intact diff must be extracted exactly, even if the files contain lines that look like diff syntax.
func TestIntactDiffs(t *testing.T) {
	line := rapid.SampledFrom([]string{"int a;\n", "\n", "+\n", "- \n", "-- a/x\n", "diff --git a/y b/y\n", "@@ -1 +1 @@\n",
		"```\n", " b\n"})
	file := rapid.Map(rapid.SliceOfN(line, 1, 20), func(lines []string) string { return strings.Join(lines, "") })
	for seed := range 300 {
		before, after, added := file.Example(3*seed), file.Example(3*seed+1)+"end\n", file.Example(3*seed+2)
		body := fmt.Sprintf("before\n%s--- /dev/null\n+++ b/new.c\n@@ -0,0 +1,%d @@\n+%s\nafter\n",
			udiff.Unified("a/old.c", "b/old.c", before, after),
			strings.Count(added, "\n"), strings.ReplaceAll(strings.TrimSuffix(added, "\n"), "\n", "\n+"))
		var m ingest.Message
		prose := Extract(&m, body)
		edited := udiff.Unified("a/old.c", "b/old.c", before, after)
		created := body[len("before\n"+edited) : len(body)-len("after\n")]
		expected := fmt.Sprint([]ingest.Patch{{Changes: []ingest.Change{{Path: "old.c", Diff: edited},
			{Path: "new.c", Content: added, Diff: created}}}})
		if prose != "before\nafter\n" || fmt.Sprint(m.Patches) != expected || len(m.Repairs) > 0 {
			t.Fatalf("unexpected message %+v or prose %q from\n%s", m, prose, body)
		}
	}
}

func FuzzExtract(f *testing.F) {
	f.Add("-- >8 --\nSubject: a\n b\n---\ndiff --git a/x\nb/x\n--- /dev/null\n+++ b/x\n@@ -0,0 +1,2 @@\n+ at g = 1\nmore\n+2\n\\ No\n")
	f.Add("Index: x\n--- x\n+++ x\n@@ -1,3 +1,3 @@\na\n-b\n+c\n d\ndiff --git a/y b/y\nGIT binary patch\nliteral 1\nA\n\n")
	f.Fuzz(func(t *testing.T, body string) {
		var m ingest.Message
		if prose := ExtractQuoted(&m, body); len(m.Patches) == 0 && prose != body {
			t.Errorf("text was lost without a patch: %q", prose)
		}
	})
}
