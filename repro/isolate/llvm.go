package isolate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/plan"
)

// maxPassCount is an upper bound on the number of pass executions for any reproducer.
const maxPassCount = 1 << 20

func withPassLimit(buildPlan plan.BuildPlan, commandIndex, limit int) plan.BuildPlan {
	return buildPlan.WithLLVMOption(commandIndex, fmt.Sprintf("-opt-bisect-limit=%d", limit))
}

// isolateLLVMPass finds the first optional pass that makes the code wrong, in the first command that has one.
func (s *search) isolateLLVMPass(ctx context.Context) error {
	for commandIndex, c := range s.Plan.Commands {
		if command.IsGCC(c.Tool) {
			continue
		}
		result, err := s.runPlan(ctx, withPassLimit(s.Plan, commandIndex, 0))
		if err != nil {
			return err
		}
		if result == repro.Pass {
			return s.bisectPasses(ctx, commandIndex)
		}
		s.failsWithoutOptionalPasses = result == repro.Fail
	}
	if s.failsWithoutOptionalPasses {
		s.addNote(repro.WrongWithoutOptionalPasses, "-opt-bisect-limit=0")
		if s.Plan.Commands[0].Tool == "llc" {
			s.Stage = repro.BackEnd
		}
	}
	return nil
}

// bisectPasses doubles -opt-bisect-limit until the code is wrong, which does not require the pass count, and then
// bisects.
func (s *search) bisectPasses(ctx context.Context, commandIndex int) error {
	good, bad, log := 0, 0, ""
	for bad != good+1 {
		limit := (good + bad) / 2
		if bad == 0 {
			limit = max(128, 2*good)
		}
		run, err := s.RunPlan(ctx, withPassLimit(s.Plan, commandIndex, limit), s.Toolchain)
		switch {
		case err != nil:
			return err
		case run.Result == repro.Fail:
			bad, log = limit, run.Exits[commandIndex].Stderr
		case run.Result == repro.Pass && limit < maxPassCount:
			good = limit
		default:
			s.addNote(repro.PassLimitInconclusive, fmt.Sprintf("-opt-bisect-limit=%d", limit))
			return nil
		}
	}
	// clang restarts the count for each source file.
	passNames := findPassesByNumber(log, bad)
	if len(passNames) != 1 {
		s.addNote(repro.PassLimitAmbiguous, fmt.Sprintf("-opt-bisect-limit=%d", bad))
		return nil
	}
	s.Pass, _, _ = strings.Cut(passNames[0], " on ")
	s.addNote(repro.PassLimitFound, passNames[0], fmt.Sprint(good), fmt.Sprint(bad))
	return s.findStageOfPass(ctx, commandIndex, bad)
}

// findPassesByNumber returns the passes that log lists under number, such as "InstCombinePass on main".
func findPassesByNumber(log string, number int) []string {
	var passNames []string
	prefix := fmt.Sprintf("BISECT: running pass (%d) ", number)
	for line := range strings.Lines(log) {
		if pass, ok := strings.CutPrefix(strings.TrimSpace(line), prefix); ok {
			passNames = append(passNames, pass)
		}
	}
	return slices.Compact(passNames)
}

// findStageOfPass sets s.Stage to the stage of the numbered pass. For clang, it checks whether the pass runs before IR is
// emitted.
func (s *search) findStageOfPass(ctx context.Context, commandIndex, number int) error {
	switch c := s.Plan.Commands[commandIndex]; {
	case c.Tool == "llc":
		s.Stage = repro.BackEnd
	case c.Tool == "opt":
		s.Stage = repro.MiddleEnd
	case len(s.Plan.Commands) == 1 && len(c.Inputs) == 1:
		run, err := s.RunPlan(ctx, withPassLimit(s.Plan.ToIR(), commandIndex, number), s.Toolchain)
		if run.Result != repro.Pass {
			return err
		}
		s.Stage = repro.BackEnd
		if len(findPassesByNumber(run.Compile.Log, number)) > 0 {
			s.Stage = repro.MiddleEnd
		}
	}
	return nil
}
