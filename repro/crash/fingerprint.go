package crash

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
)

// Fingerprint is equal for two crashes only when they are very likely one bug.
// It is empty for a crash that many bugs share, such as a bare segfault.
//
// One assertion can fail because of different callers, so the fingerprint includes the callers that the log shows.
func (c Crash) Fingerprint() string {
	var callers []string
	for _, frame := range c.Frames {
		if !isUtilityFrame(frame) && !slices.Contains(callers, frame) {
			callers = append(callers, frame)
		}
	}
	const depth = 3
	switch _, node := splitOperation(c.Message); {
	case node != "":
		// Loads, stores and similar nodes fail selection for many reasons, which depend on types and operands.
		if slices.Contains([]string{"load", "store", "bitcast", "setcc", "Constant", "BUILD_VECTOR"}, node) {
			return ""
		}
		return c.Signature()
	case c.Cause == Fatal && !strings.HasPrefix(c.Message, "in ") && (c.Phase != Passes || isVerifierFailure(c)):
		return ""
	case len(callers) >= depth:
		return c.Signature() + ", from " + strings.Join(callers[:depth], " < ")
	case c.Cause == Assertion && strings.HasSuffix(c.File, ".cpp") && strings.Contains(c.Message, `"`) &&
		!strings.HasPrefix(c.Function, "get"):
		return c.Signature()
	case c.Cause == Fatal && strings.HasPrefix(c.Message, "in ") && !isGCCChecker(c.Message):
		return c.Signature()
	}
	return ""
}

// isUtilityFrame reports whether frame is a container, cast or other utility, which detects bugs that its callers cause.
func isUtilityFrame(frame string) bool {
	return isPassManagerFrame(frame) || text.HasPrefix(frame, "cast", "dyn_cast", "isa", "APInt::", "SmallVector", "DenseMap",
		"ArrayRef", "std::", "StmtVisitor",
		"ASTContext::get", "Evaluate", "Expr::Evaluate", "Operation::", "OpBuilder::", "OperandStorage::", "Lexer::Lex", "Preprocessor::")
}

// isVerifierFailure reports whether c is a verifier failure, whose stack does not identify the faulty pass.
func isVerifierFailure(c Crash) bool {
	return strings.Contains(strings.ToLower(c.Pass), "verif") || strings.HasPrefix(c.Message, "Broken ") ||
		c.IsMachineVerifierFailure()
}

// isGCCChecker reports whether message names a GCC function that detects the errors of other functions.
func isGCCChecker(message string) bool {
	return text.ContainsAny(message, "extract_", "verify_", "_check", "final_scan", "simplify_subreg", "emit_move", "lra_",
		"curr_insn", "expand_expr", "fold_convert", "tsubst", "operator", "as_a")
}
