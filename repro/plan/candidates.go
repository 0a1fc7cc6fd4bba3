package plan

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// MaxCandidates bounds the work on one report.
const MaxCandidates = 10

// Subject is what a case is about.
type Subject struct {
	repro.Reproducer
	// Target is the backend's id, when there is exactly one.
	Target string
	// NamedTargets has the ids of the backends that the report names, the likeliest first.
	NamedTargets []string
	// HasNoTarget is true if the report names them only in passing.
	HasNoTarget bool
	Hints       Hints
	// AddedFlags lists the flags that a maintainer asked to add to the report's.
	AddedFlags []string
	// ForbidsGuessing forbids guessing a command.
	ForbidsGuessing bool
}

// ListCandidates returns the ways to compile a report, most promising first: the
// reporter's commands, then those with the flags that the prose adds, then
// guesses for the sources that no command fits.
// isTruncated is true if the limit excluded one of the reporter's commands, or every command for a source.
func (p Planner) ListCandidates(subject Subject) (candidates []BuildPlan, isTruncated bool) {
	subject.Hints.proseValues = map[proseQuery]string{}
	given, bound := bindScripts(subject)
	candidates = slices.Clone(given)
	for _, buildPlan := range given {
		if buildPlan.Origin == repro.FromStackDump || buildPlan.Origin == repro.FromDirective {
			continue
		}
		for _, flags := range listSuspectFlags(subject.Flags, buildPlan.Commands[0].Tool) {
			candidates = append(candidates, buildPlan.With(flags...))
		}
	}
	var rounds [][]BuildPlan
	for _, buildPlan := range candidates[:min(len(candidates), 4*MaxCandidates)] {
		rounds = append(rounds, p.listConfigured(buildPlan, subject))
	}
	candidates = removeDuplicates(append(interleave(rounds), p.guessPlans(subject, bound, MaxCandidates)...))
	if suspects := slices.DeleteFunc(slices.Clone(candidates), func(r BuildPlan) bool {
		return r.Mark == repro.Good || string(r.Family()) != subject.Family
	}); len(suspects) > 0 {
		candidates = suspects
	}
	kept := candidates[:min(len(candidates), MaxCandidates)]
	isTruncated = slices.ContainsFunc(candidates[len(kept):], func(skipped BuildPlan) bool {
		isGuess := skipped.Origin == repro.Guessed || !slices.ContainsFunc(rounds, func(round []BuildPlan) bool {
			return round[0].computeKey() == skipped.computeKey()
		})
		return !isGuess || !slices.ContainsFunc(kept, func(r BuildPlan) bool { return r.Uses(skipped.Files[0]) })
	})
	return kept, isTruncated
}

// bindScripts binds each of the report's scripts to each source that it can take.
func bindScripts(subject Subject) (buildPlans []BuildPlan, bound map[int]bool) {
	bound = map[int]bool{}
	for _, script := range subject.Scripts {
		for i, source := range subject.Sources {
			isOtherSource := script.Source != "" && script.Source != source.Name
			if isOtherSource || source.Product && (script.Mark != repro.Bad || script.Executes) || len(buildPlans) >= 4*MaxCandidates {
				continue
			}
			if buildPlan, ok := bindScript(script, subject.Sources, i); ok {
				buildPlans = append(buildPlans, buildPlan)
				bound[i] = bound[i] || script.Mark != repro.Good && string(buildPlan.Family()) == subject.Family
			}
		}
	}
	return buildPlans, bound
}

// guessPlans returns likely commands for the sources that are not bound, each in at most configurationCount configurations.
func (p Planner) guessPlans(subject Subject, bound map[int]bool, configurationCount int) []BuildPlan {
	var rounds [][]BuildPlan
	for i, source := range subject.Sources {
		// A crash of clang-tidy is not clang's, but IR is tried whichever tool produced it.
		if bound[i] || source.Product || subject.ForbidsGuessing ||
			subject.ForeignTool != "" && source.Language != repro.IR || len(rounds) > MaxCandidates {
			continue
		}
		var round [][]BuildPlan
		for _, c := range listLikelyCommands(subject, source) {
			if buildPlan, ok := bindScript(repro.Script{Commands: []repro.Command{c}, Origin: repro.Guessed}, subject.Sources, i); ok {
				configured := p.listConfigured(buildPlan, subject)
				round = append(round, configured[:min(len(configured), configurationCount)])
			}
		}
		rounds = append(rounds, interleave(round))
	}
	// Every source gets its likeliest command before any gets its second.
	return interleave(rounds)
}

func listLikelyCommands(subject Subject, source repro.Source) []repro.Command {
	var commands []repro.Command
	addCommand := func(tool string, flags ...string) {
		commands = append(commands, repro.Command{Tool: tool, Flags: flags})
	}
	addVariants := func(tool string, defaults ...[]string) {
		stated := listSuspectFlags(subject.Flags, tool)
		for _, flags := range slices.Concat(stated, defaults) {
			addCommand(tool, flags...)
		}
	}
	driver := "clang"
	if subject.Family == string(toolchain.GCC) {
		driver = "gcc"
	}
	switch source.Language {
	case repro.IR:
		commands = listNamedPassCommands(subject)
		addVariants("llc", nil, []string{"-O0"})
		addCommand("opt", "-O2")
	case repro.MIR:
		addVariants("llc", nil)
	case repro.Assembly:
		// Beside another source, assembly is its output.
		symptom := subject.Symptom
		if len(subject.Sources) == 1 && (len(symptom.Crashes)+len(symptom.Errors) > 0 || symptom.ExpectsError) {
			if subject.Family == string(toolchain.LLVM) {
				addCommand("llvm-mc", "-filetype=obj")
			} else {
				addCommand("as")
			}
		}
	case repro.Fortran:
		if subject.Family == string(toolchain.LLVM) {
			addVariants("flang", nil, []string{"-O2"})
		}
	case repro.MLIR:
		for _, flags := range listSuspectFlags(subject.Flags, "mlir-opt") {
			addCommand("mlir-opt", flags...)
		}
	case repro.CXX:
		addVariants(driver, []string{"-std=c++2b", "-O2"}, []string{"-std=c++17"})
	case repro.C, repro.ObjC, repro.OpenCL, repro.CUDA, repro.HIP:
		addVariants(driver, []string{"-O2"}, nil)
	case repro.Header, repro.Bytes, repro.LinkerScript, repro.Foreign:
	}
	return commands
}

// listNamedPassCommands returns an opt command for each pass that the prose or a stack dump names.
func listNamedPassCommands(subject Subject) []repro.Command {
	var commands []repro.Command
	for _, flags := range listSuspectFlags(subject.Flags, "opt") {
		if command.FindFlagValue(flags, "passes") != "" {
			commands = append(commands, repro.Command{Tool: "opt", Flags: flags})
		}
	}
	for _, reported := range subject.Symptom.Crashes {
		if name := reported.Pass; name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == "" {
			commands = append(commands, repro.Command{Tool: "opt", Flags: []string{"-passes=" + name}})
		}
	}
	return commands
}

// listSuspectFlags returns the flag groups from prose that tool accepts, except those that the report says work.
func listSuspectFlags(groups []repro.FlagGroup, tool string) [][]string {
	var suspects [][]string
	groups = slices.Clone(groups)
	slices.SortStableFunc(groups, func(a, b repro.FlagGroup) int { return int(a.Mark - b.Mark) })
	for _, group := range groups {
		if flags := filterFlagsForTool(tool, group.Flags); group.Mark != repro.Good && len(flags) > 0 {
			suspects = append(suspects, flags)
		}
	}
	return suspects[:min(len(suspects), MaxCandidates/2)]
}

// filterFlagsForTool returns the flags that tool accepts, since prose does not say whether they are a driver's, llc's or opt's.
func filterFlagsForTool(tool string, flags []string) []string {
	forDriver := matchPrefixes("-f", "-m", "-std", "--std", "-g", "-D", "-U", "-x", "-X", "-W", "--target", "--param",
		"-cl-", "--cuda", "--offload", "-pedantic", "-nogpu", "-nocuda")
	forLLVM := matchPrefixes("-mtriple", "--mtriple", "-mattr", "--mattr", "-global-isel", "-fast-isel", "-filetype",
		"-force-", "-passes", "--passes")
	forBoth := matchPrefixes("-O", "-march", "-mcpu")
	var kept []string
	for _, option := range command.GroupOptions("clang", flags) {
		isDriverFlag := forDriver(option) && !forLLVM(option) && tool != "mlir-opt"
		isOptFlag := matchPrefixes("-passes", "--passes")(option)
		if forBoth(option) || (command.LookUpTool(tool).Role == command.Driver) == isDriverFlag &&
			(!isOptFlag || tool == "opt") &&
			!matchFlags("-c", "-S", "-emit-llvm")(option) {
			kept = append(kept, option...)
		}
	}
	return kept
}

func removeDuplicates(buildPlans []BuildPlan) []BuildPlan {
	seen := map[string]bool{}
	return slices.DeleteFunc(buildPlans, func(buildPlan BuildPlan) bool {
		key := buildPlan.computeKey()
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}
