// Package templatetest measures the branch coverage of templates. A template resolves field and method names only
// when it executes them, so an unexecuted branch can hide a stale name.
package templatetest

import (
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"text/template"
)

var branchStart = regexp.MustCompile(`\{\{-? ?(if|else|with|range|define)\b.*?\}\}`)

// Instrument returns a copy of the templates in files that match pattern, and the functions to parse the copy with.
// When t ends, it fails for each file or branch that was never executed.
func Instrument(t *testing.T, files fs.FS, pattern string) (fs.FS, template.FuncMap) {
	t.Helper()
	paths, err := fs.Glob(files, pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no template matches %q (error %v)", pattern, err)
	}
	instrumented, unvisited := fstest.MapFS{}, map[string]bool{}
	for _, path := range paths {
		source, err := fs.ReadFile(files, path)
		if err != nil {
			t.Fatal(err)
		}
		instrumented[path] = &fstest.MapFile{Data: []byte(insertProbes(path, string(source), unvisited))}
	}
	var mutex sync.Mutex
	t.Cleanup(func() {
		mutex.Lock()
		defer mutex.Unlock()
		for _, branch := range slices.Sorted(maps.Keys(unvisited)) {
			t.Errorf("template branch was never executed: %s", branch)
		}
	})
	visitBranch := func(branch string) bool {
		mutex.Lock()
		defer mutex.Unlock()
		delete(unvisited, branch)
		return true
	}
	return instrumented, template.FuncMap{"visitBranch": visitBranch, "or": newEagerOperator(true), "and": newEagerOperator(false)}
}

// insertProbes returns source with a call to visitBranch at the start of each branch, and adds each branch to branches.
func insertProbes(path, source string, branches map[string]bool) string {
	formatProbe := func(branch string) string {
		branches[branch] = true
		return fmt.Sprintf("{{$_ := visitBranch %q}}", branch)
	}
	var output strings.Builder
	// A file that starts with a definition is never executed as a whole.
	if !strings.HasPrefix(source, "{{define") {
		output.WriteString(formatProbe(path))
	}
	offset := 0
	for _, match := range branchStart.FindAllStringIndex(source, -1) {
		start, end := match[0], match[1]
		line, column := 1+strings.Count(source[:start], "\n"), start-strings.LastIndex(source[:start], "\n")
		output.WriteString(source[offset:end])
		output.WriteString(formatProbe(fmt.Sprintf("%s:%d:%d: %s", path, line, column, source[start:end])))
		offset = end
	}
	return output.String() + source[offset:]
}

// newEagerOperator replaces the built-in "or" or "and", which would leave later operands unevaluated.
// The operator returns the first operand whose truth value is decidingValue, or else the last one.
func newEagerOperator(decidingValue bool) func(...reflect.Value) reflect.Value {
	return func(operands ...reflect.Value) reflect.Value {
		for _, operand := range operands {
			if isTrue, _ := template.IsTrue(operand.Interface()); isTrue == decidingValue {
				return operand
			}
		}
		return operands[len(operands)-1]
	}
}
