package ubcheck

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// The checks in this file disable one assumption of the compiler. If the failure then disappears, the program may have
// violated that assumption. The change can also hide a real bug, so it is proof only together with a diagnostic.

const (
	noStrictAliasing = "-fno-strict-aliasing"
	wrapOverflow     = "-fwrapv"
)

// checkMasking suspects the program if variant passes on the failing toolchain.
func (s *Subject) checkMasking(ctx context.Context, variant plan.BuildPlan, values ...string) (repro.Check, error) {
	build, err := s.runOnFailed(ctx, variant)
	if build.Result == repro.Unusable {
		return skipped, err
	}
	return suspectIf(build.Result == repro.Pass, values...), err
}

// maskedBy returns the check that adds flags.
func maskedBy(flags ...string) checkFunc {
	return func(ctx context.Context, s *Subject) (repro.Check, error) {
		return s.checkMasking(ctx, s.Failed.Plan.With(flags...), strings.Join(flags, " "))
	}
}

// proveByWarning turns a suspect result into a proof with code, if a compiler gives one of warningFlags.
func (s *Subject) proveByWarning(check repro.Check, code repro.Code, warningFlags ...string) (repro.Check, error) {
	if check.Status != repro.Suspect {
		return check, nil
	}
	gcc, gccErr := s.runWithGCCWarnings()
	clang, clangErr := s.runClangSanitized()
	if warning := judge.FindWarning(gcc.Compile.Log+"\n"+clang.Compile.Log, warningFlags...); warning != "" {
		return withCode(code, newCheck(repro.Proven, warning, check.Values...)), nil
	}
	return check, errors.Join(gccErr, clangErr)
}

// enableWarnings removes the flags that hide the warnings which the checks read, and those that would make them errors.
func enableWarnings(buildPlan plan.BuildPlan) plan.BuildPlan {
	return buildPlan.Without(func(option command.Option) bool {
		return slices.Contains([]string{"-w", "-Wno-unsequenced", "-pedantic-errors"}, option[0]) || strings.HasPrefix(option[0], "-Werror")
	})
}

func checkSequencing(_ context.Context, s *Subject) (repro.Check, error) {
	build, err := s.runClangSanitized()
	if warning := judge.FindWarning(build.Compile.Log, "-Wunsequenced"); warning != "" {
		return newCheck(repro.Proven, warning), nil
	}
	return clean, err
}

// checkDefiningFlag is maskedBy for noStrictAliasing or wrapOverflow. A failure that remains with both flags depends on
// neither assumption, so one build usually clears the two.
func (s *Subject) checkDefiningFlag(ctx context.Context, flag string) (repro.Check, error) {
	if build, err := s.runWithDefiningFlags(); err != nil || build.Result == repro.Fail {
		return clean, err
	}
	return maskedBy(flag)(ctx, s)
}

func checkAliasing(ctx context.Context, s *Subject) (repro.Check, error) {
	check, err := s.checkDefiningFlag(ctx, noStrictAliasing)
	if err != nil {
		return check, err
	}
	return s.proveByWarning(check, repro.AliasingDiagnosed, "-Wstrict-aliasing")
}

// checkOverflow clears a failure that -fwrapv hides if clang's sanitizer sees no overflow of any kind.
// Many real miscompiles come from a wrongly inferred nsw flag, and -fwrapv hides those too.
func checkOverflow(ctx context.Context, s *Subject) (repro.Check, error) {
	check, err := s.checkDefiningFlag(ctx, wrapOverflow)
	if err == nil {
		check, err = s.proveByWarning(check, repro.OverflowDiagnosed, "-Winteger-overflow", "-Waggressive-loop-optimizations")
	}
	if err != nil || check.Status != repro.Suspect {
		return check, err
	}
	buildPlan := stripTriggerFlags(s.convertPlan(toolchain.LLVM))
	build, err := s.Run(ctx, buildPlan.With("-O0", "-fsanitize=signed-integer-overflow,shift,pointer-overflow", "-fsanitize-trap=all"),
		Options{})
	if build.Result == repro.Pass {
		return clean, err
	}
	return check, err
}

// checkCharSignedness applies only if every build fails, since the flag also changes the generated code.
func checkCharSignedness(ctx context.Context, s *Subject) (repro.Check, error) {
	check, err := maskedBy("-fsigned-char")(ctx, s)
	if check.Status == repro.Suspect {
		check.Status = repro.Proven
	}
	return check, err
}

func checkAllocation(ctx context.Context, s *Subject) (repro.Check, error) {
	buildPlan := s.Failed.Plan
	for _, function := range []string{"malloc", "calloc", "realloc", "aligned_alloc", "strdup", "free"} {
		if buildPlan.Contains("__builtin_" + function) {
			buildPlan = buildPlan.With("-D__builtin_"+function+"="+function, "-include", "stdlib.h")
		}
		buildPlan = buildPlan.With("-fno-builtin-" + function)
	}
	return s.checkMasking(ctx, buildPlan, "-fno-builtin-malloc")
}

// These patterns match the promises that a program makes to the optimizer, and that no sanitizer verifies.
var (
	attributeListPattern = lazyregexp.New(`__attribute(?:__)?\s*\(\((?:[^()]|\([^()]*\))*\)\)|\[\[[^\[\]]*\]\]`)
	attributePattern     = lazyregexp.New(`\b(?:__)?(?:const|pure|malloc|leaf|noreturn|nothrow|returns_nonnull|nonnull|alloc_size|` +
		`alloc_align|assume_aligned|assume|noescape|reproducible|unsequenced)(?:__)?\b(?:\s*\([^()]*\))?`)
	qualifierPattern  = lazyregexp.New(`\b(?:restrict|__restrict|__restrict__)\b|(?m)^\s*#\s*pragma .*(?:ivdep|assume_safety|omp simd).*`)
	assumptionPattern = lazyregexp.New(`\b__builtin_assume\b`)
)

func stripAnnotations(source string) string {
	source = attributeListPattern().ReplaceAllStringFunc(source, func(list string) string {
		return attributePattern().ReplaceAllString(list, "unused")
	})
	return assumptionPattern().ReplaceAllString(qualifierPattern().ReplaceAllString(source, ""), "(void)")
}

func hasAnnotation(s *Subject) bool {
	for _, file := range s.Failed.Plan.Files {
		if stripAnnotations(file.Content) != file.Content {
			return true
		}
	}
	return false
}

func checkAnnotations(ctx context.Context, s *Subject) (repro.Check, error) {
	return s.checkMasking(ctx, s.Failed.Plan.WithRewrittenFiles(stripAnnotations))
}
