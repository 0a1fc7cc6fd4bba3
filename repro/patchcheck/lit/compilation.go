package lit

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

// A Compilation is a RUN line in which FileCheck reads the assembly that llc prints for the test itself.
type Compilation struct {
	Line int
	LLC  repro.Command
	// Prefixes are FileCheck's.
	Prefixes []string
	// substitutions are the commands of a sed that precedes llc.
	substitutions []string
}

// Preprocess returns the IR that llc reads, given the test's text.
func (c Compilation) Preprocess(content string) (_ string, err error) {
	for _, substitution := range c.substitutions {
		if content, err = applySubstitution(substitution, content); err != nil {
			return "", err
		}
	}
	return content, nil
}

// ListCompilations returns the RUN lines of the form "[sed ... |] llc ... | FileCheck %s".
func (s Script) ListCompilations() []Compilation {
	var compilations []Compilation
	for _, line := range s.ListRunLines() {
		pipelines, _ := parsePipelines(line.Text) // A line that cannot be parsed has no pipelines.
		if len(pipelines) != 1 || len(compilations) == maxRunLineCount {
			continue
		}
		calls, compilation := pipelines[0], Compilation{Line: line.Line}
		readsTest := slices.Contains(calls[0].words, "%s") || calls[0].stdin == "%s"
		if calls[0].words[0] == "sed" {
			isNotCommand := func(word string) bool { return word == "-e" || word == "%s" }
			compilation.substitutions = slices.DeleteFunc(calls[0].words[1:], isNotCommand)
			calls = calls[1:]
		}
		if !readsTest || len(calls) != 2 || calls[0].words[0] != "llc" || calls[1].words[0] != fileCheck ||
			!slices.Contains(calls[1].words, "%s") {
			continue
		}
		compilation.LLC, _ = command.Parse(command.Call{Words: calls[0].words})
		compilation.Prefixes = listPrefixes(calls[1].words[1:])
		if len(compilation.LLC.Dropped) == 0 {
			compilations = append(compilations, compilation)
		}
	}
	return compilations
}

func listPrefixes(arguments []string) []string {
	var prefixes []string
	for index, argument := range arguments {
		name, value, hasValue := strings.Cut(strings.TrimLeft(argument, "-"), "=")
		if name != "check-prefix" && name != "check-prefixes" {
			continue
		}
		if !hasValue && index+1 < len(arguments) {
			value = arguments[index+1]
		}
		prefixes = append(prefixes, strings.Split(value, ",")...)
	}
	if len(prefixes) == 0 {
		return []string{"CHECK"}
	}
	return prefixes
}
