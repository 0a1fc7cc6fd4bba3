// Package reduce minimizes a failing source and its flags.
//
// A shrinker (shrink.go) tests edits against a predicate and keeps the smallest passing text, so a reduction can stop
// at any time. The edits come from passes over C's bracket structure (syntax.go, clike.go), or from the function that a
// stack dump names in IR (ir.go). llvm-reduce and cvise reduce the result further (llvmreduce.go, cvise.go). A
// candidate is kept only if the failure predicate confirms the same failure.
package reduce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/plan"
)

// Options configures [Reduce].
type Options struct {
	// CVise also applies cvise's transformations to C and C++, unless the program is executed. They take several times
	// as long.
	CVise bool
}

// Result is a reduced build plan that has the original failure.
type Result struct {
	Plan plan.BuildPlan
	// Stopped is set if the context was done before the reduction finished.
	Stopped bool
	// Notes name each tool that was missing or failed.
	Notes []repro.Note
}

type reduction struct {
	predicate     experiment.FailurePredicate
	isInteresting experiment.InterestingnessTest
	buildPlan     plan.BuildPlan
	notes         []repro.Note
}

// Reduce returns the smallest build plan found before ctx is done. The error is a [experiment.NotApplicableError] if the failure has no
// reliable predicate.
func Reduce(ctx context.Context, predicate experiment.FailurePredicate, options Options) (Result, error) {
	isInteresting, err := predicate.NewInterestingnessTest(ctx)
	if err != nil {
		return Result{}, err
	}
	r := reduction{predicate: predicate, isInteresting: isInteresting, buildPlan: predicate.Plan}
	err = r.run(ctx, options)
	result := Result{Plan: r.buildPlan, Stopped: ctx.Err() != nil, Notes: r.notes}
	if result.Stopped && errors.Is(err, ctx.Err()) {
		err = nil
	}
	return result, err
}

// run reduces the flags last, so that the reduced source also fails with the reporter's flags.
func (r *reduction) run(ctx context.Context, options Options) error {
	for i := range r.buildPlan.Files {
		s := shrinker{best: r.buildPlan.Files[i].Content, test: func(ctx context.Context, text string) (bool, error) {
			return r.testCandidate(ctx, r.buildPlan.WithContent(i, text))
		}}
		err := r.shrinkFile(ctx, &s, i, options)
		r.buildPlan = r.buildPlan.WithContent(i, s.best)
		if err != nil {
			return err
		}
	}
	return r.shrinkFlags(ctx)
}

func (r *reduction) testCandidate(ctx context.Context, buildPlan plan.BuildPlan) (bool, error) {
	return r.isInteresting(ctx, buildPlan)
}

func (r *reduction) shrinkFile(ctx context.Context, s *shrinker, i int, options Options) error {
	language := repro.DetectLanguage(r.buildPlan.Files[i].Name)
	if i == 0 {
		language = r.buildPlan.Language
	}
	switch {
	case r.predicate.Function != nil:
		return s.shrinkFunction(ctx, r.predicate.Function.Function)
	case r.predicate.IsMiscompile():
		return s.shrinkC(ctx, nil)
	case language.IsCLike() || language == repro.Header:
		if err := s.shrinkC(ctx, listFinePasses()); err != nil || !options.CVise {
			return err
		}
		return r.runCVise(ctx, s, language)
	case language == repro.IR && i == 0 && r.predicate.IsCrash():
		if err := r.reduceFromStackDump(ctx, s); err != nil {
			return err
		}
		if err := s.stripModule(ctx); err != nil {
			return err
		}
		return r.runLLVMReduce(ctx, s)
	}
	return s.repeatWhileShrinking(func() error { return s.applyPass(ctx, removeLines) })
}

// reduceFromStackDump tries to keep only the instruction, or else the function, on which the compiler crashed.
func (r *reduction) reduceFromStackDump(ctx context.Context, s *shrinker) error {
	name := findCrashFunction(r.predicate.Compile.Log)
	extracted, found := isolateFunction(s.best, name, extractInstructions)
	if !found {
		return nil
	}
	run, err := r.predicate.RunPlan(ctx, r.buildPlan.WithContent(0, extracted), r.predicate.Toolchain)
	if err != nil {
		return err
	}
	singleInstruction, ok := isolateFunction(extracted, findCrashFunction(run.Compile.Log), formatDefinition)
	if ok && run.Result == repro.Fail && len(singleInstruction) < len(s.best) {
		if adopted, err := s.tryCandidate(ctx, singleInstruction); adopted || err != nil {
			return err
		}
	}
	singleFunction, _ := isolateFunction(s.best, name, formatDefinition)
	_, err = s.tryCandidate(ctx, singleFunction)
	return err
}

// shrinkFlags removes unnecessary flags. It keeps those that name the target, without which the command would depend on
// the host.
func (r *reduction) shrinkFlags(ctx context.Context) error {
	key := func(option command.Option) string { return fmt.Sprintf("%q", option) }
	var optional []string
	for _, c := range r.buildPlan.Commands {
		for _, option := range command.GroupOptions(c.Tool, c.Flags) {
			if !isStructuralFlag(option[0]) && !slices.Contains(optional, key(option)) {
				optional = append(optional, key(option))
			}
		}
	}
	keepOnly := func(kept []string) plan.BuildPlan {
		return r.buildPlan.Without(func(option command.Option) bool {
			return !isStructuralFlag(option[0]) && !slices.Contains(kept, key(option))
		})
	}
	kept, err := MinimizeSubset(ctx, optional, func(ctx context.Context, kept []string) (bool, error) {
		return r.testCandidate(ctx, keepOnly(kept))
	})
	r.buildPlan = keepOnly(kept)
	return err
}

// isStructuralFlag reports whether flag selects the output type, the language or the target.
func isStructuralFlag(flag string) bool {
	name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
	return slices.Contains([]string{
		"c", "S", "E", "emit-llvm", "fsyntax-only", "filetype", "static", "target", "mtriple", "triple", "march", "std",
		"run-pass", "stop-after", "stop-before", "analyze", "precompile",
	}, name)
}
