// Package replay builds the archive with which a maintainer repeats a case: its files, and a script that judges a toolchain.
//
// The script is functions.sh between a generated header and the generated steps. Every untrusted string in it is one
// quoted word, and long ones are in files under expected/.
package replay

import (
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/triage"
)

//go:embed functions.sh
var shellFunctions string

const scriptHeader = `#!/bin/sh
# Replays a report. Its files are untrusted, and this script runs them outside any sandbox: read them first.
# The commands are at the end. They run on a copy of files/ in replay-output/.
#
# usage: [TIMEOUT=SECONDS] ./replay.sh [MAJOR_VERSION | BIN_DIRECTORY]
#
# The exit status suits "git bisect run": 1 if the bug is present, 0 if it is not, and 125 if the run cannot tell.

`

// timeoutFactor converts the sandbox's limit on CPU time to the script's limit on wall time.
const timeoutFactor = 2

var (
	// programPattern splits a line of command.Join into its first word and the rest.
	programPattern = lazyregexp.New(`(?s)^((?:'[^']*'|\\.|[^\s'\\])*) ?(.*)$`)
	versionPattern = lazyregexp.New(`-\d+$`)
)

// quoteWords returns words as shell arguments.
func quoteWords(words ...string) string {
	return strings.TrimPrefix(command.Join(append([]string{":"}, words...)), ": ")
}

// formatScript returns replay.sh, which runs the commands of evidence and applies check.
func formatScript(c *triage.Case, evidence *repro.Evidence, check check) string {
	var script strings.Builder
	script.WriteString(scriptHeader)
	// Formats 1 and 2 quote control characters as $'...', which dash would end at an escaped apostrophe.
	stepShell := "sh"
	if slices.ContainsFunc(evidence.Commands, func(line string) bool { return strings.Contains(line, "$'") }) {
		stepShell = "bash"
	}
	timeout := timeoutFactor * plan.BuildPlan{Files: evidence.Files}.CompileLimit()
	fmt.Fprintf(&script, "TIMEOUT=${TIMEOUT:-%d}\nstep_shell=%s\nexpected=%s\n\n%s\n",
		int(timeout.Seconds()), stepShell, quoteWords(publish.SanitizeLine(check.expected)), shellFunctions)
	fmt.Fprintf(&script, "report %s ''\n", quoteWords(
		publish.SanitizeLine(c.ID+": "+c.Title), publish.SanitizeLine(publish.RenderHeadline(c))))
	script.WriteString(check.setup)
	for index, line := range evidence.Commands {
		match := programPattern().FindStringSubmatch(line)
		fmt.Fprintf(&script, "\nrun_step %s %s\n", formatProgram(evidence, match[1]), quoteWords(match[2]))
		// A test under lit's "not" fails by design, and FileCheck then reads its errors.
		if index < len(evidence.Commands)-1 && !strings.HasSuffix(line, " 2> errors.txt") {
			script.WriteString(check.afterStep + "\n")
		}
	}
	return script.String() + strings.Join(check.afterLastStep, "\n") + "\n"
}

// formatProgram returns the shell word for program. The script's argument replaces the programs of the toolchain under test.
func formatProgram(evidence *repro.Evidence, program string) string {
	name := versionPattern().ReplaceAllString(path.Base(strings.Trim(program, "'")), "")
	toolName, _, _ := command.RecognizeTool(name)
	tool := command.LookUpTool(toolName)
	// With a counterexample, lli and the linker belong to the harness, and are the newest that are installed.
	isHarness := tool.Role == command.Checker || evidence.Counterexample != nil && (toolName == "lli" || tool.Role == command.Linker)
	if isHarness || tool.Family == "" || tool.Family != findFamily(evidence) {
		return program
	}
	return `"$(select_program ` + program + " " + quoteWords(name) + `)"`
}

// findFamily returns the family of the toolchain under test.
func findFamily(evidence *repro.Evidence) string {
	if evidence.Reported.Family != "" {
		return evidence.Reported.Family
	}
	toolName, _, _ := command.RecognizeTool(programPattern().FindStringSubmatch(evidence.Commands[0])[1])
	return command.LookUpTool(toolName).Family
}

func formatFinish(status int, actual string) string {
	return "finish " + strconv.Itoa(status) + " " + quoteWords(actual)
}
