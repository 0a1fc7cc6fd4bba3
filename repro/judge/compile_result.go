// Package judge interprets runs. It parses how a job ended and compares that
// with the report, and [Decide] derives the verdict from the evidence. It starts
// no process.
package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/crash"
)

// CompileStatus is how the compilers of a job ended.
type CompileStatus int

// The statuses of a compilation.
const (
	Finished CompileStatus = iota
	Crashed
	// FatalError is a fatal error that exits like a diagnostic, as LLVM's do when they blame the user.
	FatalError
	// Exhausted is a compiler stopped at the limit of CPU time or memory.
	Exhausted
	// Diagnosed is an ordinary error about the program.
	Diagnosed
	// Unverified is input IR that the verifier rejects.
	Unverified
	// Unreadable is input that cannot be parsed as IR, lacks a header, or does not link.
	Unreadable
	// Unsupported is a target, CPU or flag that the release lacks.
	Unsupported
	// Mismatched is a compilation whose output fails the report's checks.
	Mismatched
)

// CompileResult is what one toolchain did when compiling.
type CompileResult struct {
	Status CompileStatus
	Crash  crash.Crash
	// Detail is the one line that explains the status.
	Detail string
	Log    string
	// Errors lists the diagnostics, also those that came before a crash.
	Errors []Diagnostic
	// IsAfterFrontEnd is true if the first error is a backend's, or is about the output of an earlier stage.
	IsAfterFrontEnd bool
	// HasAssertions is true if the toolchain has them.
	HasAssertions bool
	CPU           time.Duration
}

// Diagnostic is a compiler's error or warning.
type Diagnostic struct {
	// Location is "file:line", or empty.
	Location string
	Message  string
}

func (d Diagnostic) String() string { return d.Location + ": " + d.Message }

// ParseCompilation reads the steps of a job that ran compilers.
func ParseCompilation(steps []repro.Step, exits []repro.Exit) CompileResult {
	last, tool := exits[len(exits)-1], steps[len(exits)-1].Tool
	compile := CompileResult{Log: last.Stderr, Errors: parseErrors(last.Stderr), CPU: last.CPU}
	for _, exit := range exits {
		// llc only warns of an unknown CPU, then passes or crashes for another reason.
		for line := range strings.Lines(exit.Stderr) {
			// To turn off a feature that the release does not have changes nothing.
			if text.ContainsAny(line, "is not a recognized processor", "is not a recognized feature") && !strings.HasPrefix(line, "'-") {
				return compile.withStatus(Unsupported, strings.TrimSpace(line))
			}
		}
	}
	switch {
	case last.OK():
		return compile
	case last.Limit == repro.CPULimit, last.Limit == repro.WallLimit:
		return compile.withStatus(Exhausted, fmt.Sprintf("stopped after %s", steps[len(exits)-1].CPULimit))
	case last.Limit == repro.MemoryLimit, hasCrashed(tool, last) &&
		findLine(last.Stderr, "LLVM ERROR: out of memory", "std::bad_alloc") != "":
		return compile.withStatus(Exhausted, "ran out of memory")
	case last.NotStarted:
		return compile.withStatus(Unreadable, text.FirstLine(last.Stderr))
	case last.Limit != "":
		return compile.withStatus(Unreadable, fmt.Sprintf("stopped at the limit on %s", last.Limit))
	case hasCrashed(tool, last):
		compile.Crash = crash.ParseLast(last.Stderr)
		if text.ContainsAny(compile.Crash.Message, "not a valid CPU", "is not registered",
			"subtarget that doesn't support", "unknown pass name") {
			return compile.withStatus(Unsupported, compile.Crash.Message)
		}
		return compile.withStatus(Crashed, compile.Crash.Signature())
	}
	if isFatalError(compile) {
		compile.Crash = crash.ParseLast(last.Stderr)
		return compile.withStatus(FatalError, compile.Crash.Signature())
	}
	return compile.classifyRejection(tool, len(exits) == 1)
}

func (c CompileResult) withStatus(status CompileStatus, detail string) CompileResult {
	c.Status, c.Detail = status, detail
	return c
}

// hasCrashed detects a crash from how the tool exited. An input can make a compiler print anything.
func hasCrashed(tool string, exit repro.Exit) bool {
	const gccInternalError, clangFatalError, signalled = 4, 70, 128
	switch {
	case exit.Signal != "":
		return true
	case isGCC(tool):
		// "confused by earlier errors" is how a release build words a crash after a diagnostic.
		return exit.Status == gccInternalError
	case tool == "flang":
		return exit.Status > signalled || strings.Contains(exit.Stderr, "\nflang") && strings.Contains(exit.Stderr, "failed due to signal")
	case strings.HasPrefix(tool, "clang"):
		// When it also links, the driver runs the compiler as a child. The driver prints the last line, so an input cannot forge it.
		last := text.LastLine(exit.Stderr)
		reportsChild := strings.HasPrefix(last, "clang") && strings.Contains(last, ": error: clang frontend command failed")
		return exit.Status == clangFatalError || exit.Status > signalled || reportsChild
	}
	return false
}

// isFatalError trusts the log only if the fatal error is the only one: a compiler prints input text only as part of a diagnostic.
func isFatalError(compile CompileResult) bool {
	log := "\n" + compile.Log
	return len(compile.Errors) == 0 && strings.Contains(log, "\nLLVM ERROR: ") ||
		len(compile.Errors) == 1 && strings.Contains(log, "\nfatal error: error in backend: ")
}

func isGCC(tool string) bool {
	return strings.HasSuffix(tool, "gcc") || tool == "g++" || strings.HasSuffix(tool, "-g++")
}

var unsupportedMessages = []string{
	"unknown argument", "Unknown command line argument", "unrecognized command-line option", "unrecognized argument",
	"unknown target", "unable to get target",
	"invalid target", "unknown pass", "unsupported option", "unsupported argument", "invalid arch name",
	"invalid value '", "bad value", "unknown value",
	"No available targets", "unable to create target", "Cannot find option named", "is not registered",
	"not supported on this target", "is not supported, please use",
	"nsupported CUDA gpu architecture", "for the --", "invalid integral value", "language not recognized",
	"does not support '-m", "cannot find ROCm", "cannot find libdevice",
	"unknown function pass", "unknown module pass", "unknown loop pass", "invalid argument '",
	"does not support generation of this file type",
}

func (c CompileResult) classifyRejection(tool string, firstStep bool) CompileResult {
	var first Diagnostic
	if len(c.Errors) > 0 {
		first = c.Errors[0]
	} else {
		first.Message = text.FirstLine(c.Log)
	}
	c.IsAfterFrontEnd = !firstStep || first.Location == "" || strings.Contains(first.Location, ".s:") ||
		text.HasPrefix(first.Location, "<inline", "asm>", "<unknown>")
	isCompiler := isGCC(tool) || strings.HasPrefix(tool, "clang")
	switch {
	case first.Location == "" && text.ContainsAny(first.Message, "input module is broken",
		"input module cannot be verified", "invalid LLVM IR input"):
		if !firstStep {
			// The module is an earlier step's product, not the reporter's.
			c.Crash = crash.Crash{Cause: crash.Fatal, Phase: crash.Passes, Message: text.FirstLine(c.Log)}
			return c.withStatus(Crashed, c.Crash.Signature())
		}
		return c.withStatus(Unverified, text.FirstLine(c.Log))
	case first.Location == "" && text.ContainsAny(first.Message, unsupportedMessages...), lacksSystemHeader(first), lacksRuntime(c.Log),
		strings.Contains(first.Message, "support not available"):
		return c.withStatus(Unsupported, first.Message)
	case text.ContainsAny(first.Message, "file not found", "No such file", "linker command failed", "ld returned",
		"assembler command failed", "undefined reference"),
		strings.Contains(first.Location, ".ll:"), strings.Contains(first.Location, ".mir:"), !isCompiler &&
			strings.Contains(first.Message, ".mir:"), len(c.Errors) == 0:
		return c.withStatus(Unreadable, cmp.Or(findLine(c.Log, "undefined reference"), first.Message))
	}
	return c.withStatus(Diagnosed, first.Message)
}

// lacksRuntime recognises a linker that misses the toolchain's own files.
func lacksRuntime(log string) bool {
	return text.ContainsAny(findLine(log, "cannot open", "cannot find"), "crt1", "libclang_rt", "-lstdc++", "-lc++")
}

var standardCHeaders = strings.Fields(`assert.h complex.h ctype.h errno.h fenv.h inttypes.h locale.h math.h pthread.h setjmp.h
	signal.h stdio.h stdlib.h string.h threads.h time.h unistd.h wchar.h`)

// lacksSystemHeader reports whether a diagnostic is about a missing header of the C or C++ library.
func lacksSystemHeader(diagnostic Diagnostic) bool {
	name, isMissing := strings.CutSuffix(diagnostic.Message, "' file not found")
	if !isMissing {
		name, isMissing = strings.CutSuffix(diagnostic.Message, ": No such file or directory")
	}
	name = strings.TrimPrefix(name, "'")
	// The headers of the C++ library have no extension.
	isCXXHeader := !strings.ContainsAny(name, "./") && name == strings.ToLower(name)
	return isMissing && (isCXXHeader || slices.Contains(standardCHeaders, name) || strings.HasPrefix(diagnostic.Location, "/usr/"))
}

var linkerErrorPattern = lazyregexp.New(`(?m)^\S.*?: ((?:relocation (?:truncated|R_)|undefined reference to ).*)`)

// parseErrors finds the errors of compilers and LLVM's tools, and those of GNU's assembler and linker, which have other forms.
func parseErrors(log string) []Diagnostic {
	found := parseDiagnostics(log, "Error: ")
	if !strings.Contains(log, "ld.lld: ") && text.ContainsAny(log, "relocation ", "undefined reference") {
		if match := linkerErrorPattern().FindStringSubmatch(log); match != nil {
			found = append(found, Diagnostic{Message: match[1]})
		}
	}
	found = append(found, parseDiagnostics(log, "error: ")...)
	// GCC puts an error about an intrinsic's argument in the system header, and names the caller in another line.
	if len(found) > 0 && strings.HasPrefix(found[0].Location, "/") && !strings.Contains(found[0].Message, "file") {
		if match := callerPattern().FindStringSubmatch(log); match != nil {
			found[0].Location = match[1] + match[2]
		}
	}
	return found
}

var callerPattern = lazyregexp.New(`(?m)inlined from .* at ([^/\s:]+:\d+)|^([^/\s:]+:\d+):\d+: note: in expansion of macro`)

// parseDiagnostics finds the messages of one severity. The source lines that a compiler echoes are indented, or follow a message.
func parseDiagnostics(log, severity string) []Diagnostic {
	const maxCount = 50
	var found []Diagnostic
	for line := range strings.Lines(log) {
		before, message, ok := strings.Cut(strings.TrimRight(line, "\n"), severity)
		if !ok || strings.HasPrefix(line, " ") || strings.HasPrefix(line, "#") || len(found) == maxCount {
			continue
		}
		// llc puts its own name and the severity ahead of the parser's message.
		if inner, rest, nested := strings.Cut(message, ": "+severity); nested && strings.Count(inner, ":") >= 2 {
			before, message = inner+": ", rest
		}
		found = append(found, Diagnostic{Location: parseLocation(before), Message: strings.TrimSpace(message)})
	}
	return found
}

func parseLocation(prefix string) string {
	for word := range strings.FieldsSeq(prefix) {
		if parts := strings.Split(word, ":"); len(parts) >= 3 && parts[1] != "" && strings.Trim(parts[1], "0123456789") == "" {
			return parts[0] + ":" + parts[1]
		}
	}
	return ""
}

func findLine(log string, parts ...string) string {
	for line := range strings.Lines(log) {
		if text.ContainsAny(line, parts...) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}
