package extract_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/extract"
)

const (
	code  = "int twice(int n) {\n  return n + n;\n}\n"
	fence = "```"
)

func extractText(content string) repro.Reproducer {
	return extract.FromThread(ingest.Thread{Title: "A report", Messages: []ingest.Message{{Text: content}}})
}

func prefixLines(prefix, content string) string {
	return prefix + strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n"+prefix) + "\n"
}

var reportFormats = map[string]string{
	"fence":            fence + "c\n" + code + fence + "\nRun `clang -O2 -c t.c`.",
	"untagged":         fence + "\n" + code + fence + "\n\nclang -O2 -c t.c",
	"tildes":           "~~~c\n" + code + "~~~\nIt fails with clang -O2 -c t.c, sadly.",
	"after a sentence": "Take this: " + fence + "c\n" + code + fence + "\n$ clang -O2 -c t.c",
	"closed late":      fence + "c\n" + strings.TrimSpace(code) + fence + "\n$ clang -O2 -c t.c",
	"unclosed":         fence + "c\n" + code + "\nThen I run `clang -O2 -c t.c` and it dies.",
	"unclosed, twice":  fence + "c\n" + code + fence + "cpp\n$ clang -O2 -c t.c\n" + fence,
	"in a list":        "1. Save:\n" + prefixLines("   ", fence+"c\n"+code+fence) + "2. `clang -O2 -c t.c`",
	"indented":         "Code:\n\n" + prefixLines("    ", code) + "\n    clang -O2 -c t.c",
	"block quote":      prefixLines("> ", "$ cat t.c\n"+code+"$ clang -O2 -c t.c"),
	"unfenced":         "long story short, this is all it takes\n" + code + "and then\nclang -O2 -c t.c",
	"html":             "<pre><code>" + code + "</code></pre>\n`clang -O2 -c t.c`",
	"line numbers":     fence + "\n 9 | int twice(int n) {\n10 |   return n + n;\n11 | }\n" + fence + "\n`clang -O2 -c t.c`",
	"macOS prompts":    fence + "\nbox:src me$ clang -O2 -c t.c\nbox:src me$ cat t.c\n" + code + "box:src me$\n" + fence,
	"long prompts":     fence + "\nme@box:~/src$ cat t.c\n" + code + "[517] % clang -O2 \\\n  -c t.c\n" + fence,
	"heredoc":          fence + "sh\ncat <<'END' > t.c\n" + code + "END\nclang -O2 -c t.c\n" + fence,
	"log under code":   fence + "c\n" + code + "Stack dump:\n0.\tProgram arguments: /opt/bin/clang -O2 -c <source>\n" + fence,
	"typography":       fence + "c\n" + code + fence + "\n$ clang –O2 “-c” t.c",
}

func TestEveryFormatGivesTheSameReproducer(t *testing.T) {
	for name, content := range reportFormats {
		found := extractText(content)
		if len(found.Sources) != 1 || found.Sources[0].Content != code || found.Sources[0].Language != repro.C {
			t.Errorf("%s: got sources %+v, expected one C source", name, found.Sources)
		}
		if len(found.Scripts) != 1 || fmt.Sprint(found.Scripts[0].Commands[0].Flags) != "[-O2 -c]" {
			t.Errorf("%s: got scripts %+v, expected one with -O2 -c", name, found.Scripts)
		}
	}
}

func TestDiscussionContainsNoSource(t *testing.T) {
	for _, content := range []string{
		"long jumps are fine, and\nstruct layout is not the problem.\nint would do (I think).",
		"The check is\nif (a == b) { return; }\nwhich looks right.",
		fence + "\nt.c:1:1: error: expected ';'\nint x\n" + fence,
	} {
		if found := extractText(content); len(found.Sources) > 0 {
			t.Errorf("%q: got sources %+v, expected none", content, found.Sources)
		}
	}
}

func TestQuotedSourceIsUsedOnlyWithoutTheOriginal(t *testing.T) {
	reply := ingest.Message{Text: "Me too.", Quoted: code}
	for _, messages := range [][]ingest.Message{{reply}, {{Text: code}, reply}} {
		if found := extract.FromThread(ingest.Thread{Messages: messages}); len(found.Sources) != 1 || found.Sources[0].Message != 0 {
			t.Errorf("%d messages: got sources %+v, expected one from message 0", len(messages), found.Sources)
		}
	}
}

func TestOutputOfAPassIsMarked(t *testing.T) {
	ir := fence + "llvm\ndefine void @f() {\n  ret void\n}\n" + fence + "\n"
	found := extractText(ir + "The pass turns it into:\n" + ir)
	if len(found.Sources) != 2 || found.Sources[0].Product || !found.Sources[1].Product {
		t.Errorf("got sources %+v, expected only the second to be a pass output", found.Sources)
	}
}

func TestVersion(t *testing.T) {
	march := time.Date(2024, time.March, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		content  string
		date     time.Time
		expected repro.Version
	}{
		{content: "No version here, on 64 cores."},
		{content: "Seen with clang 16.0.6.", expected: repro.Version{Major: 16}},
		{content: "Clang 17 crashes, but clang 19 works.", expected: repro.Version{Major: 17}},
		{content: "Clang 17 crashes, and clang 19 does not work either.", expected: repro.Version{Major: 19}},
		{content: "It was fine on 15 and broke in 18.", expected: repro.Version{Major: 18}},
		{content: "Trunk crashes.\n\nclang version 21.0.0git", expected: repro.Version{Major: 21, Development: true}},
		{content: "Clang 16 and trunk crash.", expected: repro.Version{Development: true}},
		{content: "Trunk crashes.", date: march, expected: repro.Version{Major: 19, Development: true}},
		{content: "GCC trunk crashes.", date: march, expected: repro.Version{Major: 14, Development: true}},
	} {
		found := extract.FromThread(ingest.Thread{Messages: []ingest.Message{{Text: c.content + "\n\n" + code, Date: c.date}}})
		if found.Version != c.expected {
			t.Errorf("%q: got %+v, expected %+v", c.content, found.Version, c.expected)
		}
	}
	bug := ingest.Message{Text: code, Fields: ingest.Fields{Product: "gcc", Version: "11.3.0", KnownToFail: []string{"11.3.0", "13.2.0"}}}
	if found := extract.FromThread(ingest.Thread{Messages: []ingest.Message{bug}}); found.Version.Major != 13 {
		t.Errorf("known to fail on 13: got %+v, expected major version 13", found.Version)
	}
}

func TestFlagsInProse(t *testing.T) {
	prints := func(level, output string) repro.FlagGroup {
		return repro.FlagGroup{Flags: []string{level}, Behaviour: repro.StatedBehaviour{Output: output}}
	}
	for content, expected := range map[string][]repro.FlagGroup{
		"It prints 8 at `-O0/1` and prints 1 at `-O2`.": {prints("-O0", "8"), prints("-O1", "8"), prints("-O2", "1")},
		"| -O0 | 8 |\n| -O2 | 1 |":                      {prints("-O0", "8"), prints("-O2", "1")},
		"It aborts with -O2 -mavx, and is fine with -fno-ivopts.": {
			{Flags: []string{"-O2", "-mavx"}, Mark: repro.Bad, Behaviour: repro.StatedBehaviour{Dies: true}},
			{Flags: []string{"-fno-ivopts"}, Mark: repro.Good},
		},
		"It works without -funroll-loops.": {{Flags: []string{"-funroll-loops"}, Mark: repro.Bad}},
	} {
		if diff := cmp.Diff(expected, extractText(code+"\n"+content).Flags); diff != "" {
			t.Errorf("%q (-expected +actual):\n%s", content, diff)
		}
	}
}

func FuzzThread(f *testing.F) {
	for _, content := range reportFormats {
		f.Add(content)
	}
	f.Add("; RUN: llc < %s | FileCheck %s\ndefine void @f() {\n}\n/* { dg-final { scan-assembler {a} } } */ void f() {}")
	f.Fuzz(func(t *testing.T, content string) {
		found := extractText(content)
		for _, source := range found.Sources {
			if !filepath.IsLocal(source.Name) || strings.HasPrefix(source.Name, "-") || source.Language == "" {
				t.Errorf("got source %q in language %q, expected a local name and a language", source.Name, source.Language)
			}
		}
		for _, script := range found.Scripts {
			if len(script.Commands) == 0 {
				t.Error("a script has no command")
			}
		}
	})
}
