package experiment

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/irlisting"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/testinput"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// The budget for one module. Its functions share the inputs and the interpreter's steps.
const (
	maxFunctionCount      = 8
	interpretedInputCount = 4096
)

// printIR runs a build plan whose output is IR. The module is nil unless the build plan finished and its output was parsed.
func (s session) printIR(ctx context.Context, buildPlan plan.BuildPlan, chain toolchain.Toolchain) (attempt, *llvmir.Module, error) {
	a, err := s.runPlan(ctx, buildPlan, chain, runOptions{collectListing: true})
	if err != nil || a.compile.Status != judge.Finished {
		return a, nil, err
	}
	module, parseErr := llvmir.Parse(a.listing)
	if parseErr != nil {
		a.compile.Detail = parseErr.Error()
	}
	return a, module, nil
}

// loadModule returns the unoptimized IR of buildPlan's first file, or nil if no LLVM release accepts it.
// It also returns buildPlan, with that file repaired if it is an excerpt of IR or is in Alive2's notation.
func (s session) loadModule(ctx context.Context, buildPlan plan.BuildPlan) (plan.BuildPlan, *llvmir.Module, error) {
	texts := []string{buildPlan.Files[0].Content}
	if buildPlan.Language == repro.IR {
		texts[0] = irlisting.CompleteInput(texts[0])
		if listings := irlisting.Scan(buildPlan.Files[0].Content); len(listings) > 0 {
			first := listings[0].Text
			texts = append(texts, irlisting.CompleteInput(first), irlisting.CompleteInput(irlisting.TranslateAlive2(first)))
		}
	}
	return s.loadFirstModule(ctx, buildPlan, texts)
}

// loadFirstModule is loadModule for the first of texts that a release accepts as buildPlan's first file.
func (s session) loadFirstModule(ctx context.Context, buildPlan plan.BuildPlan, texts []string) (plan.BuildPlan, *llvmir.Module, error) {
	// A restriction to some toolchains applies to the table of releases, and not to the reference.
	s.Planner.OnlyToolchains = nil
	reference, isSupported := buildPlan.ToReference()
	if !isSupported {
		return buildPlan, nil, nil
	}
	chains, _ := s.Planner.ListToolchains(reference)
	if len(chains) > 2 && buildPlan.Language == repro.IR {
		// Between them, the newest release and the last one with typed pointers read nearly all IR.
		const lastTypedPointerMajor = 14
		older := slices.IndexFunc(chains, func(chain toolchain.Toolchain) bool { return chain.Major >= lastTypedPointerMajor })
		chains = slices.CompactFunc([]toolchain.Toolchain{chains[max(older, 0)], chains[len(chains)-1]}, isSameToolchain)
	} else {
		chains = chains[max(len(chains)-2, 0):]
	}
	for _, chain := range slices.Backward(chains) {
		for _, text := range slices.Compact(slices.Clone(texts)) {
			if _, module, err := s.printIR(ctx, reference.WithContent(0, text), chain); err != nil || module != nil {
				return buildPlan.WithContent(0, text), module, err
			}
		}
	}
	return buildPlan, nil, nil
}

// findNewestToolchain returns the newest installed toolchain that can run buildPlan, even if the report is restricted to others.
// If there is none, missing names a tool that is needed.
func (s session) findNewestToolchain(buildPlan plan.BuildPlan) (_ toolchain.Toolchain, missing string) {
	s.Planner.OnlyToolchains = nil
	chains, missing := s.Planner.ListToolchains(buildPlan)
	if len(chains) == 0 {
		return toolchain.Toolchain{}, missing
	}
	return chains[len(chains)-1], ""
}

// loadOwnModule returns a's IR as a's toolchain reads it, or newest if that has the same instructions. A newer opt upgrades IR as it
// reads it, which can give a meaning to what was undefined for an older release.
func (s session) loadOwnModule(ctx context.Context, a attempt, newest *llvmir.Module) (*llvmir.Module, error) {
	if _, hasOpt := a.toolchain.Tools["opt"]; !hasOpt {
		return newest, nil
	}
	reference, _ := a.buildPlan.With("-data-layout=" + newest.Layout.Text).ToReference()
	_, own, err := s.printIR(ctx, reference, a.toolchain)
	if own == nil || listOpcodes(own) == listOpcodes(newest) {
		return newest, err
	}
	return replaceLayout(own, newest.Layout), nil
}

func isSameToolchain(a, b toolchain.Toolchain) bool { return a.Name == b.Name }

// listTestedFunctions returns the definitions of module that the report mentions most, without Alive2's @tgt functions.
func (s session) listTestedFunctions(module *llvmir.Module) []*llvmir.Function {
	functions := slices.DeleteFunc(slices.Clone(module.Functions), func(function *llvmir.Function) bool {
		return !function.IsDefinition() || module.FindFunction(cmp.Or(irlisting.FindSourceName(function.Name), "@")) != nil
	})
	const maxRankedCount = 256
	functions = functions[:min(len(functions), maxRankedCount)]
	mentionCounts := map[*llvmir.Function]int{}
	for _, function := range functions {
		mentionCounts[function] = strings.Count(s.report.Text, function.Name)
	}
	if len(functions) > maxFunctionCount {
		slices.SortStableFunc(functions, func(a, b *llvmir.Function) int { return mentionCounts[b] - mentionCounts[a] })
	}
	return functions[:min(len(functions), maxFunctionCount)]
}

// newReferences interprets the tested functions of module. options.Count is shared between them.
func (s session) newReferences(module *llvmir.Module, options testinput.Options) []*difftest.Reference {
	functions := s.listTestedFunctions(module)
	options.Count /= max(len(functions), 1)
	options.Hints = testinput.ReadHints(s.report.Text)
	var references []*difftest.Reference
	for _, function := range functions {
		inputs, err := testinput.Generate(module, function, options)
		reference := difftest.NewReference(module, function, inputs, difftest.DefaultStepLimit/len(functions))
		if err != nil {
			reference.Unknown = &execution.Diagnostic{Rule: err.Error()}
		}
		references = append(references, reference)
	}
	return references
}

// explainNoComparison returns why no input of references could be compared, given the subject's report.
func explainNoComparison(references []*difftest.Reference, report difftest.Report) repro.Note {
	unknown := report.Unknown
	for _, reference := range references {
		if len(reference.Inputs) == 0 && reference.UndefinedCount > reference.UnknownCount {
			return repro.NewNote(repro.AlwaysUndefined).WithQuote(reference.Undefined.Format())
		}
		unknown = cmp.Or(unknown, reference.Unknown)
	}
	if unknown == nil {
		return repro.NewNote(repro.ResultUnconstrained)
	}
	return repro.NewNote(repro.NotInterpreted).WithQuote(unknown.Format())
}
