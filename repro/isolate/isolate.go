// Package isolate finds the faulty part of a compiler: the stage and pass of a crash (stage.go), the pass that
// miscompiles (llvm.go, gcc.go), and whether other targets and the other instruction selector also fail
// (configurations.go). A field that the runs do not establish is left empty.
package isolate

import (
	"context"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Result is the location of a failure in the compiler.
type Result struct {
	Stage repro.Stage
	Pass  string
	// Backend is an llc build plan with the same crash as clang's, or nil.
	Backend             *experiment.Failure
	OtherConfigurations []repro.Probe
	Notes               []repro.Note
}

type search struct {
	experiment.FailurePredicate
	Result
	// failsWithoutOptionalPasses is set if the code is wrong even with all of LLVM's optional passes skipped.
	failsWithoutOptionalPasses bool
}

// Isolate locates the predicate's failure. With an error, it also returns the partial result.
func Isolate(ctx context.Context, predicate experiment.FailurePredicate) (Result, error) {
	s := search{FailurePredicate: predicate}
	var err error
	switch {
	case s.IsCrash():
		err = s.locateCrash(ctx)
	case s.Compile.Status == judge.Exhausted:
		err = s.findStage(ctx)
	case s.IsMiscompile() && s.Toolchain.Family == toolchain.LLVM:
		err = s.isolateLLVMPass(ctx)
	case s.IsMiscompile():
		err = s.isolateGCCPass(ctx)
	default:
		return Result{}, nil
	}
	if err == nil && s.Stage != repro.FrontEnd && s.Compile.Status != judge.Exhausted {
		err = s.probeOtherConfigurations(ctx)
	}
	return s.Result, err
}

func (s *search) runPlan(ctx context.Context, buildPlan plan.BuildPlan) (repro.Result, error) {
	run, err := s.RunPlan(ctx, buildPlan, s.Toolchain)
	return run.Result, err
}

func (s *search) addNote(code repro.Code, quote string, values ...string) {
	s.Notes = append(s.Notes, repro.NewNote(code, values...).WithQuote(quote))
}
