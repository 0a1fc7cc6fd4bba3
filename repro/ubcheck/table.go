package ubcheck

import (
	"context"
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// A rule is one check.
type rule struct {
	code    repro.Code
	applies predicate
	run     checkFunc
}

type (
	predicate func(*Subject) bool
	checkFunc func(context.Context, *Subject) (repro.Check, error)
)

var (
	isProgram   predicate = (*Subject).isProgram
	isCProgram  predicate = (*Subject).isCProgram
	isIRProgram predicate = (*Subject).isIRProgram
)

// sanitizerRules run first, since they find most undefined behaviour and explain it best.
var sanitizerRules = []rule{
	{repro.SanitizerReport, allOf(isCProgram, (*Subject).isNative), checkSanitizers},
}

// screeningRules look for the rest of it. A reduction repeats both tables on every candidate.
var screeningRules = []rule{
	{repro.SanitizerTrap, isCProgram, checkTraps},
	{repro.UninitializedRead, isCProgram, checkUninitialized},
	{repro.Contraction, isCProgram, checkContraction},
	{repro.Unsequenced, isCProgram, checkSequencing},
	{repro.StrictAliasing, allOf(isCProgram, lacksFlag(noStrictAliasing)), checkAliasing},
	{repro.Overflow, allOf(isCProgram, lacksFlag(wrapOverflow)), checkOverflow},
	{repro.CharSignedness, allOf(isCProgram, contains("char"), hasNoCorrectBuild), checkCharSignedness},
	{repro.UndefinedIR, isIRProgram, checkInterpreted},
	{repro.NotSanitized, allOf(isProgram, not(isCProgram), not(isIRProgram)), alwaysSuspect},
}

// otherRules are ordered from the most specific explanation to the least, because a comment leads with the first that holds.
var otherRules = []rule{
	// The compiler's own failure.
	{repro.RejectedByBoth, endsIn(judge.Diagnosed), checkSecondCompiler},
	{repro.InstructionAlias, allOf(endsIn(judge.Mismatched), expectsInstructionInProse), checkInstruction},
	{repro.FeatureNotEnabled, failsOnTargetIntrinsic, checkFeatures},

	// Transformations that the language or the flags allow.
	{repro.FloatingPointFlags, allOf(isCProgram, allowsRounding), maskedBy("-fno-fast-math")},
	{repro.FloatingPointFlags, allOf(isCProgram, usesFloatEnvironment), maskedBy("-frounding-math", "-ftrapping-math")},
	{repro.FloatingPointFlags, allOf(isCProgram, isGCC, usesX87), maskedBy("-ffloat-store")},
	{repro.LifetimeViolation, allOf(isCProgram, isGCC, contains("new(", "new (", ".~", "->~")), maskedBy("-fno-lifetime-dse")},
	{repro.AllocationElided, allOf(isCProgram, isCXX, isGCC, contains("new")), maskedBy("-fno-allocation-dce")},
	{repro.AllocationElided, allOf(isCProgram, isCXX, not(isGCC), contains("new")), maskedBy("-fno-builtin")},
	{repro.AllocationElided, allOf(isCProgram, contains("alloc", "strdup")), checkAllocation},
	{repro.FalseAnnotation, allOf(isCProgram, hasAnnotation), checkAnnotations},

	// Constructs that no tool can verify.
	{repro.InlineAssembly, isProgram, checkInlineAssembly},
	{repro.Threads, allOf(isProgram, usesThreads), alwaysSuspect},
	{repro.BuildDependence, isProgram, checkBuildDependence},
	{repro.OutputVaries, hasOracle, checkRepeatability},
	{repro.AddressDependence, isCProgram, checkObjectAddresses},
	{repro.AddressDependence, isCProgram, checkLiteralAddresses},

	// The reference.
	{repro.ExpectedOutputNotSeen, allOf(isProgram, contradictsReport), alwaysSuspect},
	{repro.OtherCompilerAgrees, isCProgram, checkOtherCompiler},
	{repro.ConsistentBehaviour, isCProgram, checkConsistency},
	{repro.OtherTargetAgrees, allOf(isIRProgram, hasNoCorrectBuild), checkOtherTarget},
}

func alwaysSuspect(context.Context, *Subject) (repro.Check, error) { return suspectIf(true), nil }

func allOf(predicates ...predicate) predicate {
	return func(s *Subject) bool {
		return !slices.ContainsFunc(predicates, func(p predicate) bool { return !p(s) })
	}
}

func not(p predicate) predicate { return func(s *Subject) bool { return !p(s) } }

func contains(texts ...string) predicate {
	return func(s *Subject) bool { return s.Failed.Plan.Contains(texts...) }
}

func lacksFlag(flag string) predicate {
	return func(s *Subject) bool { return !slices.Contains(s.Failed.Plan.Flags(), flag) }
}

func endsIn(ending judge.CompileStatus) predicate {
	return func(s *Subject) bool { return s.Failed.Compile.Status == ending }
}

func hasOracle(s *Subject) bool { return s.Oracle != nil }

func hasNoCorrectBuild(s *Subject) bool { return !s.Oracle.Known }

func contradictsReport(s *Subject) bool { return s.Oracle.ContradictsReport }

func isGCC(s *Subject) bool { return s.Failed.Toolchain.Family == toolchain.GCC }

func isCXX(s *Subject) bool { return s.Failed.Plan.Language == repro.CXX }

func allowsRounding(s *Subject) bool { return s.Failed.Plan.AllowsRounding() }

func usesFloatEnvironment(s *Subject) bool {
	return !s.Failed.Plan.Contains("FENV_ACCESS") && s.Failed.Plan.Contains("fesetround", "fetestexcept", "feenableexcept")
}

func usesX87(s *Subject) bool {
	flags := s.Failed.Plan.Flags()
	return (slices.Contains(flags, "-m32") || slices.Contains(flags, "-mfpmath=387")) && s.Failed.Plan.Contains("float", "double")
}

func usesThreads(s *Subject) bool {
	return s.Failed.Plan.Contains(
		"pthread_create", "thrd_create", "<thread>", "<future>", "std::thread", "std::async", "pragma omp", "signal(",
		"signal (", "sigaction")
}
