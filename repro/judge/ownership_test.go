package judge_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var verdictNames = []string{
	"Reproduced", "Fixed", "Confirmed", "Invalid", "NotReproduced", "NeedsInfo", "Inconclusive", "DifferentFailure", "NoRunner",
}

func isVerdictConstant(expression ast.Expr) bool {
	selector, isSelector := expression.(*ast.SelectorExpr)
	if !isSelector {
		return false
	}
	qualifier, isName := selector.X.(*ast.Ident)
	return isName && qualifier.Name == "repro" && slices.Contains(verdictNames, selector.Sel.Name)
}

// findVerdictAssignments returns the nodes that assign, return or store a verdict constant. Comparing with one is allowed.
func findVerdictAssignments(file *ast.File) []ast.Node {
	var found []ast.Node
	ast.Inspect(file, func(node ast.Node) bool {
		var values []ast.Expr
		switch node := node.(type) {
		case *ast.AssignStmt:
			values = node.Rhs
		case *ast.ValueSpec:
			values = node.Values
		case *ast.ReturnStmt:
			values = node.Results
		case *ast.KeyValueExpr:
			values = []ast.Expr{node.Value}
		}
		if slices.ContainsFunc(values, isVerdictConstant) {
			found = append(found, node)
		}
		return true
	})
	return found
}

func TestOnlyDecideAssignsAVerdict(t *testing.T) {
	const root = "../.."
	positions, decideCount := token.NewFileSet(), 0
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, node := range findVerdictAssignments(file) {
			if path == filepath.Join(root, "repro/judge/decide.go") {
				decideCount++
			} else {
				t.Errorf("%s assigns a verdict; return evidence, and let judge.Decide assign it", positions.Position(node.Pos()))
			}
		}
		return nil
	})
	if err != nil || decideCount < len(verdictNames) {
		t.Fatalf("found %d assignments in decide.go, expected at least %d; error %v", decideCount, len(verdictNames), err)
	}
}
