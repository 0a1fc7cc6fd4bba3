// Package command parses the shell lines of a report into supported tools with safe arguments, and quotes commands for
// display. A report's line is never passed to a shell.
package command

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// Call is one simple command of a shell line.
type Call struct {
	// Words starts with the program, after wrappers such as timeout.
	Words []string
	// Stdin, Stdout and Stderr name the files of redirections.
	Stdin, Stdout, Stderr string
	// Input is the text of a here-string.
	Input string
	// MergesStderr is true under "2>&1" or "|&".
	MergesStderr bool
	// Piped is true when the previous call feeds this one.
	Piped   bool
	Negated bool
	// Environment holds the NAME=VALUE assignments before the program.
	Environment []string
}

// maxLineBytes is far above the longest -cc1 line seen, and bounds the parser's recursion.
const maxLineBytes = 32 << 10

// typographyReplacer reverts the substitutions that editors, mail clients and Compiler Explorer make in a pasted command.
var typographyReplacer = strings.NewReplacer(
	"“", `"`, "”", `"`, "‘", "'", "’", "'", " —", " --", " –", " -", "−", "-", "‑", "-", "‐", "-", "\u00a0", " ",
	"<source>", "%s", "<stdin>", "%s", "&lt;source&gt;", "%s",
)

// placeholderPattern matches a directory such as "<build>/", which a shell would take for redirections.
var placeholderPattern = lazyregexp.New(`<([\w-]+)>/`)

// Split returns the calls of a shell line in order. A line that is not valid
// shell, such as a stack dump's unquoted arguments, is split at whitespace.
func Split(line string) []Call {
	if len(line) > maxLineBytes {
		return nil
	}
	line = typographyReplacer.Replace(line)
	if strings.Contains(line, ">/") {
		line = placeholderPattern().ReplaceAllString(line, "$1/")
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	// A backslash between letters is a Windows path, not an escape.
	if err != nil || strings.Contains(line, `:\`) {
		return SplitUnquoted(line)
	}
	var calls []Call
	for _, statement := range file.Stmts {
		calls = appendCalls(calls, statement, line, false)
	}
	return calls
}

// SplitUnquoted splits arguments that a program printed, where no character is special.
func SplitUnquoted(line string) []Call {
	words := strings.Fields(typographyReplacer.Replace(line))
	for i, word := range words {
		if len(word) > 1 && (word[0] == '"' || word[0] == '\'') {
			words[i] = strings.Trim(word, word[:1])
		}
	}
	return appendCall(nil, Call{Words: words})
}

func appendCalls(calls []Call, statement *syntax.Stmt, line string, piped bool) []Call {
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		calls = appendCalls(calls, command.X, line, piped)
		if command.Op == syntax.PipeAll && len(calls) > 0 {
			calls[len(calls)-1].MergesStderr = true
		}
		return appendCalls(calls, command.Y, line, command.Op == syntax.Pipe || command.Op == syntax.PipeAll)
	case *syntax.TimeClause:
		if command.Stmt != nil {
			return appendCalls(calls, command.Stmt, line, piped)
		}
	case *syntax.CallExpr:
		call := Call{Piped: piped}
		for _, assignment := range command.Assigns {
			if assignment.Name != nil && assignment.Value != nil {
				call.Environment = append(call.Environment, assignment.Name.Value+"="+unquoteWord(assignment.Value.Parts, line))
			}
		}
		for _, word := range command.Args {
			call.Words = append(call.Words, unquoteWord(word.Parts, line))
		}
		for _, redirect := range statement.Redirs {
			applyRedirect(&call, redirect, unquoteWord(redirect.Word.Parts, line))
		}
		return appendCall(calls, call)
	}
	return calls
}

func applyRedirect(call *Call, redirect *syntax.Redirect, operand string) {
	isStderr := redirect.N != nil && redirect.N.Value == "2"
	switch redirect.Op {
	case syntax.RdrIn:
		call.Stdin = operand
	case syntax.WordHdoc:
		call.Input = operand
	case syntax.DplOut:
		call.MergesStderr = call.MergesStderr || isStderr && operand == "1"
	case syntax.RdrAll:
		call.Stdout, call.MergesStderr = operand, true
	case syntax.RdrOut, syntax.AppOut:
		if isStderr {
			call.Stderr = operand
		} else {
			call.Stdout = operand
		}
	default:
	}
}

// unquoteWord removes quotes without expansion: a variable or a command substitution is kept verbatim.
func unquoteWord(parts []syntax.WordPart, line string) string {
	var word strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word.WriteString(escapeReplacer.Replace(part.Value))
		case *syntax.SglQuoted:
			word.WriteString(part.Value)
		case *syntax.DblQuoted:
			word.WriteString(unquoteWord(part.Parts, line))
		default:
			if from, to := part.Pos().Offset(), part.End().Offset(); from <= to && to <= uint(len(line)) {
				word.WriteString(line[from:to])
			}
		}
	}
	return word.String()
}

var escapeReplacer = strings.NewReplacer(`\"`, `"`, `\'`, "'", `\ `, " ", `\(`, "(", `\)`, ")", `\<`, "<", `\>`, ">")

func appendCall(calls []Call, call Call) []Call {
	for len(call.Words) > 0 && IsWrapper(call.Words[0]) {
		call.Negated = call.Negated || call.Words[0] == "not"
		call.Words = call.Words[1:]
		for len(call.Words) > 0 && isWrapperArgument(call.Words[0]) {
			if strings.Contains(call.Words[0], "=") {
				call.Environment = append(call.Environment, call.Words[0])
			}
			call.Words = call.Words[1:]
		}
	}
	if len(call.Words) == 0 {
		return calls
	}
	return append(calls, call)
}

// IsWrapper reports whether word names a program that runs the command in its arguments.
func IsWrapper(word string) bool {
	switch stripDirectory(word) {
	case "timeout", "time", "env", "not", "ccache", "sudo", "nice", "exec":
		return true
	}
	return false
}

func isWrapperArgument(word string) bool {
	return word == "" || word[0] == '-' || word[0] >= '0' && word[0] <= '9' || strings.Contains(word, "=") || word == "KILL"
}
