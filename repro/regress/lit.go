package regress

import (
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/plan"
)

// formatLitHeader returns the lit directives, and whether they can express the build plan. A program is run through %run, as in
// compiler-rt's tests.
func formatLitHeader(b plan.BuildPlan, output string) (string, bool) {
	names := map[string]string{b.Files[0].Name: "%s"}
	var lines []string
	if b.Executes && b.Triple != "" {
		arch, _, _ := strings.Cut(b.Triple, "-")
		lines = append(lines, "REQUIRES: target={{"+arch+".*}}")
	}
	for i, c := range b.Commands {
		words := []string{formatLitTool(c.Tool)}
		if len(c.Flags) > 0 {
			words = append(words, command.Join(c.Flags))
		}
		for _, input := range c.Inputs {
			words = append(words, names[input])
		}
		names[c.Output] = "%t" + strings.Repeat("x", i) + path.Ext(c.Output)
		if command.ResolveOutputExtension(c) == "" {
			words = append(words, "-lm")
		}
		if !slices.Contains(c.Flags, "-fsyntax-only") {
			words = append(words, "-o", names[c.Output])
		}
		lines = append(lines, "RUN: "+strings.Join(words, " "))
	}
	if run := "RUN: %run " + names[b.Last().Output]; output != "" {
		lines = append(append(lines, run+" | FileCheck --match-full-lines %s"), formatCheckLines(output)...)
	} else if b.Executes {
		lines = append(lines, run)
	}
	commentPrefix := selectCommentPrefix(b) + " "
	return commentPrefix + strings.Join(lines, "\n"+commentPrefix) + "\n", !strings.Contains(output, "\n\n")
}

func formatLitTool(tool string) string {
	switch tool {
	case "clang", "gcc":
		return "%clang"
	case "clang++":
		return "%clangxx"
	}
	return tool
}

func formatCheckLines(output string) []string {
	var lines []string
	for i, line := range strings.Split(output, "\n") {
		name := "CHECK-NEXT"
		if i == 0 {
			name = "CHECK"
		}
		if strings.Contains(line, "{{") || strings.Contains(line, "[[") {
			name += "{LITERAL}"
		}
		lines = append(lines, name+": "+line)
	}
	return lines
}
