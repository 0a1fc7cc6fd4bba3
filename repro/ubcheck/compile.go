package ubcheck

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
)

// The checks in this file are for failures of the compiler itself: an error, a crash or a missing instruction.

// checkSecondCompiler tests whether code that one compiler rejects is invalid.
func checkSecondCompiler(ctx context.Context, s *Subject) (repro.Check, error) {
	buildPlan, isPortable := s.Failed.Plan.ConvertToFamily(plan.OtherFamily(s.Failed.Toolchain.Family))
	if !isPortable {
		return skipped, nil
	}
	// Under -Werror these flags decide what is rejected, and both compilers accept them.
	warningFlags := slices.DeleteFunc(s.Failed.Plan.Flags(), func(flag string) bool { return flag != "-Wall" && flag != "-Wextra" })
	second, err := s.Run(ctx, buildPlan.With(warningFlags...), Options{})
	if err != nil || second.Toolchain.Name == "" {
		return skipped, err
	}
	reported := s.Claim.FindReportedError(s.Failed.Compile)
	if warning, found := judge.FindSimilarWarning(reported, second.Compile); found {
		return withCode(repro.WarnedByOther, newCheck(repro.Suspect, warning.String(), second.Toolchain.Name)), nil
	}
	// If any release accepts the code, or the reporter's other compiler does, a maintainer must decide whether it is valid.
	other, isSameLine := judge.FindErrorOnSameLine(reported, second.Compile)
	switch {
	case !isSameLine || s.hasPassingRelease() || s.Claim.OtherCompilerAccepts:
		return clean, nil
	case judge.HasSameReason(reported, other):
		return withCode(repro.InvalidCode, newCheck(repro.Proven, other.String(), second.Toolchain.Name)), nil
	}
	return newCheck(repro.Suspect, other.String(), second.Toolchain.Name), nil
}

func expectsInstructionInProse(s *Subject) bool {
	return s.Failed.Plan.Checks == nil && s.Claim.ExpectsInstructionInProse()
}

// checkInstruction tests that the word which the report asks for is an instruction, and is not printed under another name.
func checkInstruction(ctx context.Context, s *Subject) (repro.Check, error) {
	mnemonic, listing := s.Claim.Scans[0].Name, judge.ListInstructions(s.Failed.Listing)
	var substituted strings.Builder
	for line := range strings.Lines(listing) {
		if _, operands, hasOperands := strings.Cut(line, " "); hasOperands {
			substituted.WriteString(mnemonic + " " + operands)
		}
	}
	assemble := s.Failed.Plan.ForAssembler
	builds, err := s.runEach(ctx, Options{},
		assemble(mnemonic), assemble(listing), assemble(substituted.String()), assemble(listing).With("-show-inst"))
	if err != nil {
		return skipped, err
	}
	bare, canonical, alternative, withOpcodes := builds[0], builds[1], builds[2], builds[3]
	suspect := newCheck(repro.Suspect, mnemonic)
	// A release that emits the instruction shows both that it exists and how it is printed.
	switch instructions := judge.ListInstructions(canonical.Exit.Stdout); {
	case s.hasPassingRelease():
		return clean, nil
	case judge.IsUnknownInstruction(bare.Compile):
		return withCode(repro.NotAnInstruction, suspect), nil
	case instructions == "":
		return suspect, nil
	default:
		// An alias with the same operands, such as "sal" for "shl", is printed in its canonical form.
		for line := range strings.Lines(judge.ListInstructions(alternative.Exit.Stdout)) {
			if strings.Contains("\n"+instructions, "\n"+line) {
				return suspect, nil
			}
		}
	}
	// An alias with other operands, such as "lsr" for "ubfm", has the opcode's name, as in UBFMWri.
	opcode := regexp.MustCompile(`<MCInst #\d+ (?i:` + regexp.QuoteMeta(mnemonic) + `)[WX]?[^A-Z]`)
	if opcode.MatchString(withOpcodes.Exit.Stdout) {
		return suspect, nil
	}
	return clean, nil
}

// featureSets lists, for each backend, subtargets that together enable nearly all of its intrinsics.
// An entry that starts with "+" is a list of features, and any other is a CPU.
var featureSets = map[string][]string{
	"x86":       {"diamondrapids", "sapphirerapids", "znver3", "bdver4", "arrowlake-s"},
	"aarch64":   {"+all", "+v9a,+sve2,+sme,+crypto,+sha3,+sm4,+mte,+bf16,+i8mm"},
	"arm":       {"+v8.6a,+neon,+crypto,+crc,+dotprod,+fullfp16,+dsp", "cortex-m55"},
	"riscv":     {"+m,+a,+f,+d,+v,+zfh,+zba,+zbb,+zbc,+zbs,+zk,+zks"},
	"powerpc":   {"pwr10"},
	"amdgpu":    {"gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1200", "gfx1250"},
	"nvptx":     {"sm_90a", "sm_100a"},
	"systemz":   {"z16"},
	"wasm":      {"+simd128,+relaxed-simd,+atomics,+bulk-memory,+reference-types,+exception-handling"},
	"loongarch": {"+d,+lsx,+lasx"},
	"mips":      {"+mips32r5,+fp64,+msa", "+dspr2"},
	"hexagon":   {"+hvxv68,+hvx-length64b", "+hvxv68,+hvx-length128b"},
}

var (
	intrinsicPattern = lazyregexp.New(`\bllvm\.(?:x86|aarch64|arm|riscv|ppc|amdgcn|r600|nvvm|s390|wasm|loongarch|` +
		`mips|hexagon|bpf|ve|xcore)\.`)
	// Without its feature, an intrinsic may also be lowered to a target node, or have a type that is not legal.
	loweredPattern      = lazyregexp.New(`^Cannot select: [^\n]*ISD::|^Do not know how to `)
	cpuAttributePattern = lazyregexp.New(`"target-cpu"="[^"]*"`)
	featuresPattern     = lazyregexp.New(`("target-features"="[^"]+)"`)
)

// failsOnTargetIntrinsic is false if a release passes, since the feature is then evidently enabled.
func failsOnTargetIntrinsic(s *Subject) bool {
	message := s.Failed.Compile.Crash.Message
	hasIntrinsic := slices.ContainsFunc(s.Failed.Plan.Files, func(f repro.File) bool { return intrinsicPattern().MatchString(f.Content) })
	isSelection := strings.HasPrefix(message, "Cannot select") && intrinsicPattern().MatchString(message) ||
		loweredPattern().MatchString(message)
	return hasIntrinsic && isSelection && !s.hasPassingRelease()
}

// checkFeatures suspects the input if it compiles for a subtarget with more features.
func checkFeatures(ctx context.Context, s *Subject) (repro.Check, error) {
	backend, isKnown := s.Planner.FindTarget(s.Failed.Plan)
	if !isKnown || featureSets[backend.ID] == nil {
		return suspectIf(true), nil
	}
	for _, subtarget := range featureSets[backend.ID] {
		build, err := s.runOnFailed(ctx, withSubtarget(s.Failed.Plan, subtarget))
		if err != nil || build.Result == repro.Pass {
			return newCheck(repro.Suspect, "compiles for "+subtarget), err
		}
	}
	return clean, nil
}

// withSubtarget returns buildPlan for an entry of featureSets. A function's attributes override the command line, so they change too.
func withSubtarget(buildPlan plan.BuildPlan, subtarget string) plan.BuildPlan {
	isClang := command.IsClang(buildPlan.Commands[0].Tool)
	if !strings.HasPrefix(subtarget, "+") {
		buildPlan = buildPlan.Without(func(option command.Option) bool {
			return strings.HasPrefix(strings.TrimLeft(option[0], "-"), "mcpu")
		})
		buildPlan = buildPlan.WithRewrittenFiles(func(ir string) string {
			return cpuAttributePattern().ReplaceAllString(ir, `"target-cpu"="`+subtarget+`"`)
		})
		if isClang {
			return buildPlan.With("-Xclang", "-target-cpu", "-Xclang", subtarget)
		}
		return buildPlan.With("-mcpu=" + subtarget)
	}
	buildPlan = buildPlan.WithRewrittenFiles(func(ir string) string {
		return featuresPattern().ReplaceAllString(ir, "${1},"+subtarget+`"`)
	})
	if !isClang {
		return buildPlan.With("-mattr=" + subtarget)
	}
	for feature := range strings.SplitSeq(subtarget, ",") {
		buildPlan = buildPlan.With("-Xclang", "-target-feature", "-Xclang", feature)
	}
	return buildPlan
}
