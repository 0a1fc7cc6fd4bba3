package publish

import (
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
)

func TestEveryCodeHasASentence(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "../../repro/code.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	declared := map[repro.Code]bool{}
	for node := range ast.Preorder(file) {
		if literal, isLiteral := node.(*ast.BasicLit); isLiteral {
			value, _ := strconv.Unquote(literal.Value)
			if declared[repro.Code(value)] {
				t.Errorf("two codes have the value %q", value)
			}
			declared[repro.Code(value)] = true
		}
	}
	evidence := repro.Evidence{Observed: repro.CompilerCrash, Runs: repro.Runs{{Result: repro.Fail}, {Result: repro.Pass}}}
	for code := range declared {
		if text := describeReason(repro.NewNote(code, "a", "b", "c"), &evidence); text == "" || strings.Contains(text, "{") {
			t.Errorf("code %q has the sentence %q", code, text)
		}
	}
	if len(declared) < len(sentences) {
		t.Errorf("found %d codes for %d sentences", len(declared), len(sentences))
	}
}

func TestEveryCauseCodeHasASentence(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "../../repro/cause_code.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	var cause repro.Cause
	for node := range ast.Preorder(file) {
		if literal, isLiteral := node.(*ast.BasicLit); isLiteral {
			value, _ := strconv.Unquote(literal.Value)
			cause.Notes = append(cause.Notes, repro.NewNote(repro.Code(value), "a", "b"))
		}
	}
	if len(cause.Notes) != len(causeSentences) {
		t.Errorf("found %d codes for %d sentences", len(cause.Notes), len(causeSentences))
	}
	for _, note := range Describe(repro.Finding{Cause: &cause}).Cause.Notes {
		if note.Text == "" || strings.Contains(note.Text, "{") || sentences[note.Code]+reviewSentences[note.Code] != "" {
			t.Errorf("code %q has the sentence %q, or is declared twice", note.Code, note.Text)
		}
	}
}

func TestCauseNoteOfFormat2KeepsItsSentence(t *testing.T) {
	cause := Describe(repro.Finding{Cause: &repro.Cause{
		Bisection: &repro.Bisection{NoResultReason: repro.Note{Text: "A stored sentence."}},
		PatchTest: &repro.PatchTest{Conclusion: repro.NewNote(repro.ThreadHasNoPatch)},
	}}).Cause
	if text := RenderCauseText(cause); !strings.Contains(text, "A stored sentence.") || !strings.Contains(text, "holds no patch") {
		t.Errorf("a sentence is missing:\n%s", text)
	}
}

func TestSummaryNamesTheReleases(t *testing.T) {
	results := map[rune]repro.Result{'F': repro.Fail, 'p': repro.Pass, 'O': repro.OtherFailure, '-': repro.Unusable}
	majors := []string{"13", "14", "15", "16", "19"}
	for pattern, expected := range map[string]string{
		"FFFpp": "Miscompiled by llvm-13 to llvm-15, and fixed in llvm-16.",
		"p-FFp": "Miscompiled by llvm-15 to llvm-16, but no longer by llvm-19.",
		"pp-FF": "Miscompiled by llvm-16 to llvm-19. This is a regression: llvm-14 passes.",
		"ppOOF": "Miscompiled by llvm-19.",
		"-pppp": "The reported failure does not occur with llvm-14 to llvm-19.",
	} {
		evidence := repro.Evidence{
			Observed: repro.Miscompile, Reported: repro.ReportedFailure{Family: "llvm", Version: repro.Version{Major: 14}},
		}
		for i, symbol := range pattern {
			evidence.Runs = append(evidence.Runs, repro.Run{
				Toolchain: "llvm-" + majors[i], Version: majors[i] + ".1.0", Result: results[symbol],
			})
		}
		if actual := Describe(judge.Decide(evidence)).Summary; actual != expected {
			t.Errorf("%s: summary %q, expected %q", pattern, actual, expected)
		}
	}
}

func listJSONKeys(valueType reflect.Type, prefix string) (keys []string) {
	switch valueType.Kind() {
	case reflect.Pointer, reflect.Slice:
		return listJSONKeys(valueType.Elem(), prefix)
	case reflect.Struct:
		for field := range valueType.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Anonymous && name == "" {
				keys = append(keys, listJSONKeys(field.Type, prefix)...)
			} else if field.IsExported() && name != "-" {
				keys = append(append(keys, prefix+name), listJSONKeys(field.Type, prefix+name+".")...)
			}
		}
	default:
	}
	return keys
}

// A new key is compatible. A changed or removed key breaks users' scripts.
func TestJSONKeysAreStable(t *testing.T) {
	checkGolden(t, "json-keys.txt", strings.Join(listJSONKeys(reflect.TypeFor[CaseJSON](), ""), "\n")+"\n")
}

func TestDuplicateIsWrittenAsTheTrackerLinksIt(t *testing.T) {
	c := loadFixture(t, "fixed-crash")
	c.ID, c.DuplicateOf, c.DuplicateURL = "bugs.example.org#9", "bugs.example.org#2", "https://bugs.example.org/show_bug.cgi?id=2"
	if actual := RenderPlainText(c); !strings.Contains(actual, "duplicate of bug 2,") {
		t.Errorf("Bugzilla would not link the duplicate:\n%s", actual)
	}
	c.ID, c.DuplicateOf, c.DuplicateURL = "example/compiler#9", "example/compiler#2", ""
	if actual := RenderComment(c); !strings.Contains(actual, "duplicate of #2,") {
		t.Errorf("GitHub would not link the duplicate:\n%s", actual)
	}
	c.ID = "example/other#9"
	if actual := RenderComment(c); !strings.Contains(actual, "duplicate of `example/compiler#2`,") {
		t.Errorf("a duplicate in another repository is not quoted:\n%s", actual)
	}
}

func TestSourceThatBugzillaWouldAlterIsOmitted(t *testing.T) {
	c := loadFixture(t, "fixed-crash")
	c.Files = []repro.File{{Name: "a.c", Content: "char *text = \"attachment 1\";\n"}}
	if actual := RenderPlainText(c); !strings.Contains(actual, "attachment 1") {
		t.Errorf("a mail omits the source:\n%s", actual)
	}
	c.URL = "https://bugs.example.org/show_bug.cgi?id=9"
	if actual := RenderPlainText(c); strings.Contains(actual, "attachment 1") || !strings.Contains(actual, "is not shown") {
		t.Errorf("a Bugzilla comment has the source, or no notice:\n%s", actual)
	}
}
