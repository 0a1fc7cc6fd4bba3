// Package crash parses compiler crash logs, and decides whether two logs describe the same bug. One parser handles both
// the reporter's log, often a fragment from an assertions build, and ours, which is complete and usually from a release
// build.
package crash

import (
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// Cause is the kind of message with which a compiler crashed.
type Cause int

// The causes, from least to most specific.
const (
	// UnknownCause is a bare signal, or a log whose first lines were not pasted.
	UnknownCause Cause = iota
	// Fatal is a message that release builds print too: LLVM ERROR, or GCC's internal compiler error.
	Fatal
	// Assertion includes llvm_unreachable. Release builds omit both checks.
	Assertion
)

// Phase is the compiler phase in which a crash occurred.
type Phase int

// The phases. Lowering is clang's generation of IR.
const (
	UnknownPhase Phase = iota
	Parsing
	Lowering
	Passes
)

// Crash is the parsed log of one compiler crash. Any field may be empty.
type Crash struct {
	Cause   Cause
	Message string
	// Function and File are the location of the failed assertion.
	Function, File string
	Phase          Phase
	// Pass is the innermost running pass.
	Pass string
	// Context is the innermost entry of clang's stack dump, without its location.
	Context string
	// Frames lists functions, innermost first, without those that only report the crash.
	Frames []string
}

// IsEmpty reports whether c has no message, phase, pass or frame.
func (c Crash) IsEmpty() bool {
	return c.Message == "" && c.Phase == UnknownPhase && c.Pass == "" && len(c.Frames) == 0
}

// IsInFrontEnd reports whether the crash is known to precede the first pass.
func (c Crash) IsInFrontEnd() bool { return c.Phase == Parsing || c.Phase == Lowering }

// IsInInstructionSelection reports whether the crash is known to be in SelectionDAG's instruction selection.
func (c Crash) IsInInstructionSelection() bool {
	if c.Pass != "" {
		return strings.Contains(c.Pass, "Instruction Selection")
	}
	return text.ContainsAny(c.File, "ISelLowering", "ISelDAGToDAG", "SelectionDAG", "LegalizeDAG", "Types.cpp", "DAGCombiner")
}

// IsMachineVerifierFailure reports whether the machine verifier stopped the compiler.
func (c Crash) IsMachineVerifierFailure() bool {
	return strings.HasPrefix(c.Message, "Bad machine code")
}

// IsInOptimizer reports whether the crash is known to be in the IR optimizer, whose pass manager names passes in lower case.
func (c Crash) IsInOptimizer() bool {
	return c.Context == "Optimizer" || c.Pass != "" && !strings.Contains(c.Pass, " ") && strings.HasPrefix(c.Context, `Running pass "`)
}

// Signature returns a description that is stable across releases, build types and machines: it has no address, line
// number, path or identifier from the input.
func (c Crash) Signature() string {
	switch message := normalizeMessage(c.Message); {
	case c.Cause == Assertion && c.Function != "":
		return "Assertion `" + message + "' in " + c.Function
	case c.Cause == Assertion:
		return "Assertion `" + message + "'"
	case message != "" && !isBareSignal(message):
		return message
	case c.Pass != "":
		return "crash in " + c.Pass
	case len(c.Frames) > 0:
		return "crash in " + c.Frames[0]
	case c.Phase == Parsing:
		return "crash in the front end"
	case c.Phase == Lowering:
		return "crash in IR generation"
	}
	return "crash"
}

// isBareSignal reports whether message is only a signal's name, which GCC prints as an internal compiler error.
func isBareSignal(message string) bool {
	return text.HasPrefix(message, "Segmentation fault", "Aborted", "Bus error", "Floating point exception")
}

var volatilePattern = lazyregexp.New(`,? at \S+:\d+.*|\s*\(in function:? .*|\s*<MCInst.*|\s*#\d+|\b0x[0-9a-fA-F]+:? ?|\bt\d+: `)

func normalizeMessage(message string) string {
	if prefix, node := splitOperation(message); node != "" {
		return prefix + ": " + node
	}
	const maxLength = 160
	message = strings.TrimRight(volatilePattern().ReplaceAllString(message, ""), " :.!")
	if len(message) > maxLength {
		message = strings.ToValidUTF8(message[:maxLength], "")
	}
	return message
}

var nodePattern = lazyregexp.New(`intrinsic %[\w.]+|\bG_[A-Z_0-9]+|= (?:<<.*?>>|[A-Za-z_][\w:]*)`)

// splitOperation splits an instruction selection error into its fixed prefix and the unsupported operation, which identifies
// the bug.
func splitOperation(message string) (prefix, node string) {
	for _, prefix := range []string{"Cannot select", "cannot select", "unable to legalize instruction", "unable to map instruction"} {
		if rest, ok := strings.CutPrefix(message, prefix); ok {
			return prefix, strings.TrimPrefix(nodePattern().FindString(rest), "= ")
		}
	}
	return "", ""
}
