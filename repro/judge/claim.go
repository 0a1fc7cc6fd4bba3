package judge

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/crash"
)

// Claim is what a report says goes wrong.
type Claim struct {
	Kind classify.Kind
	repro.Symptom
	// Text is what the reporter wrote.
	Text string
	// NeedsBackendError is true if a diagnostic about the source is not the symptom.
	NeedsBackendError bool
}

// Mentions reports whether the reporter's text contains message, and message is long enough to identify a failure.
func (c Claim) Mentions(message string) bool {
	const minWordCount = 4
	words := strings.Fields(strings.TrimRight(message, ".!"))
	return len(words) >= minWordCount && strings.Contains(strings.Join(strings.Fields(c.Text), " "), strings.Join(words, " "))
}

// EvaluateSeries judges one build plan's compilations, oldest release first. They are
// judged together because a diagnostic means a fix after a crash, and a missing feature before one.
func (c Claim) EvaluateSeries(compiles []CompileResult, limit time.Duration) []repro.Result {
	results := make([]repro.Result, len(compiles))
	for i, s := range compiles {
		results[i] = c.Evaluate(s, limit)
	}
	for i, s := range compiles {
		if s.Status == Diagnosed && results[i] == repro.Unusable && c.isCrashReplacedByError(compiles, results, i) {
			results[i] = repro.Pass
		}
		// Old releases abort on a usage error, and later ones print the same message and exit.
		if s.Status == Crashed && len(c.Crashes) == 0 && slices.ContainsFunc(compiles[i+1:], func(newer CompileResult) bool {
			return newer.Status == FatalError && crash.Matches(newer.Crash, s.Crash)
		}) {
			results[i] = repro.Unusable
		}
	}
	return results
}

// Evaluate judges one compilation by itself.
func (c Claim) Evaluate(compile CompileResult, limit time.Duration) repro.Result {
	switch compile.Status {
	case Finished:
		// A release that needs over a quarter of the limit may be as slow as reported.
		if c.Kind == classify.Hang && compile.CPU > limit/4 {
			return repro.Unusable
		}
		return repro.Pass
	case Crashed:
		return selectFailureResult(c.isReported(compile.Crash) || c.IsPastAssertion(compile) || c.isPrecededByAssertion(compile))
	case FatalError:
		if slices.ContainsFunc(c.Crashes, func(reported crash.Crash) bool {
			return reported.Cause == crash.Fatal && crash.Matches(reported, compile.Crash)
		}) || len(c.Crashes) == 0 && c.Mentions(compile.Crash.Message) {
			return repro.Fail
		}
	case Exhausted:
		return selectFailureResult(c.Kind == classify.Hang || c.Hang)
	case Mismatched:
		return repro.Fail
	case Diagnosed, Unreadable:
		isEligible := compile.Status == Diagnosed || c.QuotesLinkerError()
		if c.Kind == classify.RejectsValid && isEligible && (compile.IsAfterFrontEnd || !c.NeedsBackendError) &&
			c.FindReportedError(compile) != (Diagnostic{}) {
			return repro.Fail
		}
	case Unverified, Unsupported:
	}
	return repro.Unusable
}

func selectFailureResult(reported bool) repro.Result {
	if reported {
		return repro.Fail
	}
	return repro.OtherFailure
}

func (c Claim) isReported(actual crash.Crash) bool {
	if len(c.Crashes) == 0 {
		return c.Kind == classify.Crash || c.Mentions(actual.Message)
	}
	return slices.ContainsFunc(c.Crashes, func(reported crash.Crash) bool { return crash.Matches(reported, actual) })
}

// IsPastAssertion reports whether a build without assertions has a fatal error in the pass of the reported assertion. It continues
// where the reporter's build stopped, as it does when it ends in a bare segfault.
func (c Claim) IsPastAssertion(compile CompileResult) bool {
	return !compile.HasAssertions && compile.Crash.Cause == crash.Fatal && !c.isReported(compile.Crash) &&
		slices.ContainsFunc(c.Crashes, func(reported crash.Crash) bool {
			return reported.Cause == crash.Assertion && crash.IsInSamePass(reported, compile.Crash)
		})
}

// isPrecededByAssertion is the converse of [Claim.IsPastAssertion]: our build has assertions, and the reporter's has none.
func (c Claim) isPrecededByAssertion(compile CompileResult) bool {
	return compile.Crash.Cause == crash.Assertion && !c.IsAssertion() &&
		slices.ContainsFunc(c.Crashes, func(reported crash.Crash) bool { return crash.IsInSamePass(reported, compile.Crash) })
}

// IsCausedByGuess recognises the crash that a guessed command causes by itself, when it leaves a feature off.
// If the command omits one that the report implies, only the report's own message counts.
func (c Claim) IsCausedByGuess(compile CompileResult, omitsImpliedFlags bool) bool {
	const unselectable = "Cannot select"
	if omitsImpliedFlags && (compile.Status == Crashed || compile.Status == FatalError) && !compile.Crash.IsInFrontEnd() {
		return !c.Mentions(compile.Crash.Message) && !slices.ContainsFunc(c.Crashes, func(reported crash.Crash) bool {
			return reported.Message != "" && compile.Crash.Message != "" && crash.Matches(reported, compile.Crash)
		})
	}
	return strings.HasPrefix(compile.Crash.Message, unselectable+": intrinsic") &&
		!slices.ContainsFunc(c.Crashes, func(reported crash.Crash) bool { return strings.HasPrefix(reported.Message, unselectable) })
}

// QuotesLinkerError reports whether the first quoted error is a linker's.
func (c Claim) QuotesLinkerError() bool {
	return len(c.Errors) > 0 && text.ContainsAny(c.Errors[0], "relocation ", "undefined reference", "undefined symbol", ".o:(")
}

// FindReportedError returns the diagnostic that the report quotes. If it quotes none, the first one counts.
func (c Claim) FindReportedError(compile CompileResult) Diagnostic {
	for _, found := range compile.Errors {
		// These come from our older library, or from the includes that the reporter left out.
		if text.ContainsAny(found.Message, "in namespace 'std'", "not a member of 'std'") ||
			len(c.Errors) == 0 && lacksDeclaration(found.Message) {
			break
		}
		if len(c.Errors) == 0 || isSameError(c.Errors[0], found.Message) {
			return found
		}
	}
	return Diagnostic{}
}

// isCrashReplacedByError reports whether the diagnostic of release i is the fix for a crash in other releases.
func (c Claim) isCrashReplacedByError(compiles []CompileResult, results []repro.Result, i int) bool {
	if c.Kind != classify.Crash && c.Kind != classify.Hang && !c.Hang {
		return false
	}
	for _, newer := range compiles[i+1:] {
		// A newer release gets past this point, so this one merely lacks a feature.
		if newer.Status == Finished || newer.Status == Crashed && newer.Crash.Phase > crash.Parsing {
			return false
		}
	}
	if older := slices.Index(results[:i], repro.Fail); older >= 0 {
		// A front end that grew stricter about something else hides a back end's crash without fixing it.
		return compiles[older].Crash.Phase != crash.Passes || compiles[i].IsAfterFrontEnd || isAboutTarget(compiles[i].Detail)
	}
	reportedIn := func(phases ...crash.Phase) bool {
		return slices.ContainsFunc(c.Crashes, func(reported crash.Crash) bool { return slices.Contains(phases, reported.Phase) })
	}
	// An incomplete program gets these errors too.
	incomplete := lacksDeclaration(compiles[i].Detail) || strings.Contains(compiles[i].Detail, "expected ")
	return slices.Contains(results, repro.Fail) || reportedIn(crash.Parsing) || reportedIn(crash.Lowering) && !incomplete ||
		reportedIn(crash.Passes) && i == len(compiles)-1 && strings.Contains(compiles[i].Detail, "constraint")
}

// isAboutTarget reports whether message rejects what a target cannot do, rather than the way in which the source is written.
func isAboutTarget(message string) bool {
	return !strings.Contains(message, "[-W") && text.ContainsAny(message, "tail call", "musttail", "constraint", "register", "inline asm",
		"not supported", "unsupported", "impossible", "target", "calling convention", "out of range", "exceeds")
}

func lacksDeclaration(message string) bool {
	return text.ContainsAny(message, "undeclared", "not declared", "not been declared", "unknown type name",
		"does not name a type", "no template named")
}

// ExpectsInstructionInProse reports whether the claim is that an instruction which a sentence names is missing.
func (c Claim) ExpectsInstructionInProse() bool { return len(c.Scans) > 0 && c.Scans[0].FromProse }

// IsAssertion reports whether the reported symptom is one that release builds hide.
func (c Claim) IsAssertion() bool {
	return slices.ContainsFunc(c.Crashes, func(reported crash.Crash) bool {
		// GCC compiles these checks in only with --enable-checking, and -fchecking does not add them.
		return reported.Cause == crash.Assertion ||
			text.HasPrefix(reported.Message, "tree check", "RTL check", "RTL flag check", "gimple check")
	})
}

// FindScanMismatch tests listing against the report's conditions, and describes the first that fails.
func FindScanMismatch(scans []repro.Scan, listing string) (mismatch string) {
	for _, scan := range scans {
		found := len(regexp.MustCompile(scan.Pattern).FindAllStringIndex(listing, -1))
		if scan.MatchCount == repro.AtLeastOnce && found == 0 {
			return "no match for " + scan.Name
		} else if scan.MatchCount != repro.AtLeastOnce && found != scan.MatchCount {
			return fmt.Sprintf("%d matches for %s instead of %d", found, scan.Name, scan.MatchCount)
		}
	}
	return ""
}

// IsUnknownInstruction reports whether an assembler, given a bare mnemonic, does not know it.
func IsUnknownInstruction(assembled CompileResult) bool {
	return text.ContainsAny(assembled.Detail, "invalid instruction", "unrecognized instruction", "unknown instruction")
}

// IsUnknownSyntax reports whether an assembler rejects an input because it lacks an instruction or a directive.
func IsUnknownSyntax(assembled CompileResult) bool {
	return IsUnknownInstruction(assembled) ||
		text.ContainsAny(assembled.Detail, "unknown directive", "unknown pseudo-op", "expected instruction")
}

// ApplyFileCheck combines FileCheck's exit with the result of the compilation.
func ApplyFileCheck(compiled CompileResult, fileCheck repro.Exit) CompileResult {
	const mismatch = 1
	checked := CompileResult{Log: fileCheck.Stderr, CPU: compiled.CPU, Errors: parseDiagnostics(fileCheck.Stderr, "error: ")}
	switch {
	case fileCheck.OK():
		return checked
	case compiled.Status == Crashed:
		return compiled
	case fileCheck.Status == mismatch && len(checked.Errors) > 0:
		return checked.withStatus(Mismatched, checked.Errors[0].Location+": "+checked.Errors[0].Message)
	}
	return checked.withStatus(Unreadable, text.FirstLine(fileCheck.Stderr))
}
