package command

import "fmt"

// Problem is the code of a syntax error in a command's arguments.
type Problem string

// The syntax errors.
const (
	LineTooLong        Problem = "line-too-long"
	UnclosedQuote      Problem = "unclosed-quote"
	InvalidTargets     Problem = "invalid-targets"
	InvalidToolchains  Problem = "invalid-toolchains"
	InvalidRunArgument Problem = "invalid-run-argument"
)

// problemTexts holds each problem's message, which may be reworded, and its part of [Command.Key], which may not.
var problemTexts = map[Problem]struct{ message, keyPart string }{
	LineTooLong: {
		message: fmt.Sprintf("the arguments are longer than %d characters", maxArgumentsLength),
		keyPart: "the command is longer than 1000 characters",
	},
	UnclosedQuote: {
		message: "a quotation mark is not closed",
		keyPart: "a quotation mark is not closed",
	},
	InvalidTargets: {
		message: "target takes target ids, such as amdgpu",
		keyPart: "target needs the names of targets, such as amdgpu",
	},
	InvalidToolchains: {
		message: "retest takes toolchains, such as llvm-19, and then compiler flags",
		keyPart: "retest takes toolchains, such as llvm-19, and then compiler flags",
	},
	InvalidRunArgument: {
		message: "run takes only the reproducer's hash",
		keyPart: "run takes nothing after it",
	},
}

// Describe returns the message for the command's author. It is empty if there is no problem.
func (p Problem) Describe() string { return problemTexts[p].message }
