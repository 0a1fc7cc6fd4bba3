package publish

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strconv"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro"
)

func TestEveryReviewCodeHasASentence(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "../../repro/review_code.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if literal, isLiteral := node.(*ast.BasicLit); isLiteral {
			code, _ := strconv.Unquote(literal.Value)
			text := describeReviewNote(repro.NewNote(repro.Code(code), "1", "2"), &repro.Review{})
			if text == "" || strings.Contains(strings.Replace(text, "{case}", "", 1), "{") {
				t.Errorf("code %q has the sentence %q", code, text)
			}
		}
	}
}
