package llvmir_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

func TestFindDefinitions(t *testing.T) {
	definitions := []string{
		"define void @oneLine() { ret void }",
		"define { i32, i1 } @structs({ i8 } %a,\n    { i8 } %b)\n{\n  %r = call { i32, i1 } @g() ; }\n  ret { i32, i1 } %r\n  }",
		"define void @\"a {b\"() prefix { i32 } { i32 1 } {\ndefine:\n  call void asm \"}\", \"\"()\n  future_opcode\n}",
	}
	text := "; define void @comment() {\ndefine void @unclosed() {\n  ret void\n" +
		strings.Join(definitions, " ; comment\n  ") + "\n!0 = !{}"
	var texts, names, firstLines []string
	for _, d := range llvmir.FindDefinitions(text) {
		firstLine, _, _ := strings.Cut(strings.TrimSpace(text[d.BodyStart:d.Span.End]), "\n")
		texts, names, firstLines = append(texts, text[d.Span.Start:d.Span.End]), append(names, d.Name), append(firstLines, firstLine)
	}
	if !slices.Equal(texts, definitions) || !slices.Equal(names, []string{"oneLine", "structs", "a {b"}) ||
		!slices.Equal(firstLines, []string{"ret void }", "%r = call { i32, i1 } @g() ; }", "define:"}) {
		t.Errorf("got definitions %q, names %q and first lines %q", texts, names, firstLines)
	}
}

func FuzzFindDefinitions(f *testing.F) {
	f.Add(sampleModule)
	f.Fuzz(func(t *testing.T, text string) {
		end := 0
		for _, d := range llvmir.FindDefinitions(text) {
			if !slices.IsSorted([]int{end, d.Span.Start, d.NameSpan.Start, d.NameSpan.End, d.BodyStart, d.Span.End, len(text)}) {
				t.Fatalf("the offsets of %+v are out of order", d)
			}
			end = d.Span.End
		}
	})
}
