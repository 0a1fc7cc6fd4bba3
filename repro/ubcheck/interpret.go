package ubcheck

import (
	"context"
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/interp"
)

// programStepLimit allows about two seconds of interpretation.
const programStepLimit = 200_000_000

// checkInterpreted runs a program in IR with the interpreter, since no sanitizer detects poison or undef.
// A program that cannot be interpreted to its end is suspect.
func checkInterpreted(ctx context.Context, s *Subject) (repro.Check, error) {
	options := Options{IsLocal: true, CollectListing: true}
	if len(s.Failed.Plan.Files) == 1 {
		options.Toolchain = &s.Failed.Toolchain // A program with a main in C needs clang, which that toolchain may lack.
	}
	build, err := s.Run(ctx, s.Failed.Plan.ToProgramReference(), options)
	if err != nil {
		return skipped, err
	}
	module, parseErr := llvmir.Parse(build.Listing)
	if parseErr != nil {
		return newUnprovenCheck(parseErr.Error()), nil
	}
	result := interp.New(module, interp.ChooseZero).Run("main", newMainInput(module), programStepLimit)
	switch {
	case result.Nondeterminism != nil:
		return newUnprovenCheck(result.Nondeterminism.Format()), nil
	case result.Status == execution.UndefinedBehavior:
		return newCheck(repro.Proven, result.Diagnostic.Format()), nil
	case result.Status != execution.Returned && result.Status != execution.Exited:
		return newUnprovenCheck(result.Diagnostic.Format()), nil
	case len(result.Value) == 0 || result.Value[0].State == 0:
		return clean, nil
	case result.Value[0].State&(execution.Poison|execution.Undef) != 0:
		return newCheck(repro.Proven, result.Value[0].Origin.Format()+"\nmain returns poison or undef"), nil
	}
	return newUnprovenCheck("main returns a nondeterministic value"), nil
}

// newMainInput passes 1 for argc. The other parameters point to no object, so reading them is unsupported.
func newMainInput(module *llvmir.Module) execution.Input {
	var input execution.Input
	if main := module.FindFunction("main"); main != nil && len(main.Parameters) > 0 {
		const unmappedAddress = 8
		input.Arguments = slices.Repeat([]execution.Value{{{Low: unmappedAddress}}}, len(main.Parameters))
		input.Arguments[0] = execution.Value{{Low: 1}}
	}
	return input
}

func newUnprovenCheck(reason string) repro.Check {
	return withCode(repro.NotShownDefined, newCheck(repro.Suspect, reason))
}
