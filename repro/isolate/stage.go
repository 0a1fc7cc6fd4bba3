package isolate

import (
	"context"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

func (s *search) locateCrash(ctx context.Context) error {
	// A verifier only detects the error of an earlier pass.
	if pass := s.Compile.Crash.Pass; !strings.Contains(strings.ToLower(pass), "verif") {
		s.Pass = pass
	}
	switch {
	case strings.Contains(s.Compile.Log, "during RTL pass: ") && s.Toolchain.Family == toolchain.GCC:
		s.Stage = repro.BackEnd
	case s.Pass != "" && s.Toolchain.Family == toolchain.GCC:
		s.Stage = repro.MiddleEnd
	default:
		return s.findStage(ctx)
	}
	return nil
}

// findStage stops the compiler after each stage, to find the first stage that fails.
func (s *search) findStage(ctx context.Context) error {
	switch tool := s.Plan.Commands[0].Tool; {
	case len(s.Plan.Commands) > 1 || s.Plan.Executes:
	case tool == "opt":
		s.Stage = repro.MiddleEnd
	case tool == "llc", tool == "llvm-mc":
		s.Stage = repro.BackEnd
	case command.IsGCC(tool):
		result, err := s.runPlan(ctx, s.Plan.With("-fsyntax-only"))
		if result == repro.Fail {
			s.Stage = repro.FrontEnd
		}
		return err
	case command.IsClang(tool) && s.Plan.Language != repro.Assembly:
		return s.findClangStage(ctx)
	}
	return nil
}

func (s *search) findClangStage(ctx context.Context) error {
	lowered, err := s.runPlan(ctx, s.Plan.ToIR().With("-Xclang", "-disable-llvm-passes"))
	if lowered == repro.Fail {
		s.Stage = repro.FrontEnd
	}
	if lowered != repro.Pass {
		return err
	}
	optimized, err := s.RunWithListing(ctx, s.Plan.ToIR())
	if optimized.Result == repro.Fail {
		s.Stage = repro.MiddleEnd
	}
	if optimized.Result != repro.Pass || optimized.Compile.Status != judge.Finished {
		return err
	}
	s.Stage = repro.BackEnd
	if _, installed := s.Toolchain.Tools["llc"]; !installed || !s.IsCrash() {
		return nil
	}
	backend, err := s.RunPlan(ctx, s.Plan.FromIR(optimized.Listing), s.Toolchain)
	if backend.Result == repro.Fail {
		failure := s.Failure
		failure.Plan, failure.Compile = backend.Plan, backend.Compile
		s.Backend = &failure
	}
	return err
}
