package ubcheck

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

var sanitizerOptions = Options{IsLocal: true, Env: []string{"ASAN_OPTIONS=detect_leaks=0", "TSAN_OPTIONS=halt_on_error=1"}}

// stripTriggerFlags removes the flags that may trigger the reported bug, so that it does not affect a check.
func stripTriggerFlags(buildPlan plan.BuildPlan) plan.BuildPlan {
	return buildPlan.Without(func(option command.Option) bool {
		flag := option[0]
		return flag == "-mllvm" || flag == "-fglobal-isel" || strings.Contains(flag, "sanitize") || strings.HasPrefix(flag, "-flto")
	})
}

// buildSanitizedPlan returns the unoptimized program with the given sanitizers of family.
func (s *Subject) buildSanitizedPlan(family toolchain.Family, sanitizers string, extraFlags ...string) plan.BuildPlan {
	buildPlan := enableWarnings(stripTriggerFlags(s.convertPlan(family)))
	buildPlan = buildPlan.Without(func(option command.Option) bool { return option[0] == "-static" && s.isNative() })
	// Both compilers define a left shift into the sign bit, and null plus an offset is common in valid reductions.
	exempt := "shift-base,vptr,pointer-overflow"
	if family == toolchain.LLVM {
		exempt += ",function"
	}
	if slices.Contains(buildPlan.Flags(), wrapOverflow) || slices.Contains(buildPlan.Flags(), "-fno-strict-overflow") {
		exempt += ",signed-integer-overflow"
	}
	return buildPlan.With(append([]string{"-O0", "-fsanitize=" + sanitizers, "-fno-sanitize=" + exempt}, extraFlags...)...)
}

// checkSanitizers uses the sanitizers' runtime libraries, which explain what they find but exist only for this machine.
func checkSanitizers(ctx context.Context, s *Subject) (repro.Check, error) {
	const addressAndUndefined = "address,undefined"
	var buildPlans []plan.BuildPlan
	for _, family := range []toolchain.Family{toolchain.GCC, toolchain.LLVM} {
		buildPlans = append(buildPlans, s.buildSanitizedPlan(family, addressAndUndefined, "-fno-sanitize-recover=all"))
	}
	// MemorySanitizer gives false reports on a C++ library that was built without it.
	if s.Failed.Plan.Language == repro.C {
		buildPlans = append(buildPlans, s.buildSanitizedPlan(toolchain.LLVM, "memory", "-fno-sanitize-memory-param-retval"))
	}
	if canDetectRaces(s.Failed.Plan) {
		buildPlans = append(buildPlans, s.buildSanitizedPlan(toolchain.GCC, "thread"), s.buildSanitizedPlan(toolchain.LLVM, "thread"))
	}
	for i := range buildPlans {
		buildPlans[i] = s.preferLLD(buildPlans[i])
	}
	builds, err := s.runEach(ctx, sanitizerOptions, buildPlans...)
	if err != nil {
		return skipped, err
	}
	builds = slices.DeleteFunc(builds, func(b Build) bool { return b.Execution == nil })
	if len(builds) == 0 {
		return skipped, nil
	}
	getSanitizers := func(b Build) string { return command.FindFlagValue(b.Plan.Flags(), "fsanitize") }
	result := clean
	for _, build := range builds {
		report := judge.ParseSanitizerReport(build.Exit)
		if report == "" {
			continue
		}
		// A compiler that frees a coroutine frame too early triggers its own AddressSanitizer, but not the other compiler's.
		isContradicted := text.ContainsAny(report, "AddressSanitizer", "ThreadSanitizer") &&
			slices.ContainsFunc(builds, func(other Build) bool {
				return getSanitizers(other) == getSanitizers(build) && judge.ParseSanitizerReport(other.Exit) == ""
			})
		if !isContradicted {
			return newCheck(repro.Proven, report, build.Toolchain.Name, getSanitizers(build)), nil
		}
		result = withCode(repro.SanitizersDisagree, newCheck(repro.Suspect, report, build.Toolchain.Name, getSanitizers(build)))
	}
	s.addressSanitizerBuilds = slices.DeleteFunc(builds, func(b Build) bool { return getSanitizers(b) != addressAndUndefined })
	return result, nil
}

// preferLLD makes clang link with its own lld, if it has one. GNU ld takes longer over a sanitizer's static runtime than clang
// takes to compile a test case.
func (s *Subject) preferLLD(buildPlan plan.BuildPlan) plan.BuildPlan {
	chains, _ := s.Planner.ListToolchains(buildPlan)
	isLinkerFlag := func(flag string) bool { return text.HasPrefix(flag, "-fuse-ld", "-Wl,", "-Xlinker") }
	if len(chains) == 0 || slices.ContainsFunc(buildPlan.Flags(), isLinkerFlag) {
		return buildPlan
	}
	if _, hasLLD := chains[len(chains)-1].Tools["ld.lld"]; hasLLD {
		return buildPlan.With("-fuse-ld=lld")
	}
	return buildPlan
}

// checkObjectAddresses uses AddressSanitizer's builds, in which objects are further apart.
// That changes the behaviour of a correct unoptimized build only if the program compares their addresses.
func checkObjectAddresses(_ context.Context, s *Subject) (repro.Check, error) {
	if len(s.addressSanitizerBuilds) == 0 || s.Reference == nil || !s.Reference.Plan.IsUnoptimized() {
		return skipped, nil
	}
	isUnchanged := func(b Build) bool { return b.Result != repro.Fail || b.Execution.IsKilled() || b.Exit.Stderr != "" }
	return suspectIf(!slices.ContainsFunc(s.addressSanitizerBuilds, isUnchanged), "-fsanitize=address"), nil
}

// canDetectRaces is false where the threads may be synchronized by something that ThreadSanitizer does not see.
// That includes the C++ library, which was built without it.
func canDetectRaces(buildPlan plan.BuildPlan) bool {
	return buildPlan.Language == repro.C && buildPlan.Contains("pthread_create") &&
		!buildPlan.Contains("fence", "__sync_synchronize", "asm", "volatile", "#pragma omp")
}

var trapChecks = []string{
	"signed-integer-overflow", "shift-exponent", "integer-divide-by-zero", "array-bounds", "null", "alignment",
	"float-cast-overflow", "bool", "builtin", "return", "unreachable", "vla-bound",
}

// runWithTraps runs the program with checks, a comma-separated list, in the mode that needs no runtime library.
func (s *Subject) runWithTraps(ctx context.Context, family toolchain.Family, checks string) (Build, error) {
	if family == toolchain.GCC {
		checks = strings.Replace(checks, "array-bounds", "bounds", 1)
		return s.Run(ctx, s.buildSanitizedPlan(family, checks, "-fsanitize-undefined-trap-on-error"), Options{})
	}
	return s.Run(ctx, s.buildSanitizedPlan(family, checks, "-fsanitize-trap=all"), Options{})
}

// findOrRunClangSanitized returns a build by clang that has all of trapChecks. -fsanitize=undefined includes them, so that
// build serves if it ran to its end.
func (s *Subject) findOrRunClangSanitized(ctx context.Context) (Build, error) {
	for _, build := range s.addressSanitizerBuilds {
		if build.Toolchain.Family == toolchain.LLVM && !build.Execution.IsKilled() && build.Exit.Stderr == "" {
			return build, nil
		}
	}
	return s.runWithTraps(ctx, toolchain.LLVM, strings.Join(trapChecks, ","))
}

// hasTrapped also holds where Execution is nil, because SIGILL under a simulator otherwise means a missing instruction.
func hasTrapped(b Build) bool {
	return b.Compile.Status == judge.Finished && slices.Contains([]string{"SIGILL", "SIGTRAP", "SIGFPE"}, b.Exit.Signal)
}

// checkTraps works under a simulator. A trap does not name its check, so the checks are then tried one at a time.
func checkTraps(ctx context.Context, s *Subject) (repro.Check, error) {
	build, err := s.runClangSanitized()
	// GCC folds some overflows before it instruments them, so it is used only where clang cannot build the program.
	if err == nil && build.Execution == nil && !hasTrapped(build) {
		build, err = s.runWithTraps(ctx, toolchain.GCC, strings.Join(trapChecks, ","))
	}
	if err != nil {
		return skipped, err
	}
	notSanitized := withCode(repro.NotSanitized, suspectIf(true))
	if !hasTrapped(build) {
		if build.Execution == nil || build.Execution.Limit != "" {
			return notSanitized, nil
		}
		return clean, nil
	}
	trapped, err := parallel.Map(ctx, trapChecks, func(ctx context.Context, check string) (bool, error) {
		single, err := s.runWithTraps(ctx, build.Toolchain.Family, check)
		return hasTrapped(single), err
	})
	first := slices.Index(trapped, true)
	// A program that traps whichever check is enabled does so for another reason.
	if err != nil || first < 0 || !slices.Contains(trapped, false) {
		return notSanitized, err
	}
	return newCheck(repro.Proven, "", build.Toolchain.Name, trapChecks[first]), nil
}
