package experiment

import (
	"context"
	"fmt"
	"slices"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
)

// inspect returns the gap that keeps the symptom from being checked, with what the generated code shows regardless.
func (s session) inspect(ctx context.Context, buildPlan plan.BuildPlan) (outcome Outcome, err error) {
	backend, isKnown := s.Planner.Catalogue.FindByID(s.report.Target)
	if !isKnown || !backend.Device {
		backend, isKnown = s.Planner.FindTarget(buildPlan)
	}
	isWrongCode := s.claim.Kind == classify.WrongCode
	isDeviceCode := isWrongCode && isKnown && backend.Device
	if isWrongCode && (!isDeviceCode || backend.Triple != "") || s.claim.Kind == classify.MissedOptimization {
		outcome, err = s.compareListings(ctx, buildPlan)
	}
	switch {
	case isDeviceCode:
		outcome.addMissingTool("a device or simulator for " + backend.Name)
	case isWrongCode:
		outcome.addGap(repro.ConfigurationGap, repro.NewNote(repro.NoEntryPoint))
	case s.claim.Kind == classify.MissedOptimization:
		outcome.addGap(repro.ConfigurationGap, repro.NewNote(repro.ExpectedCodeUnknown))
	default:
		outcome.addGap(repro.ConfigurationGap, repro.NewNote(repro.SymptomUnknown))
	}
	return outcome, err
}

// compareListings notes between which releases the assembly changed, and whether the verifier or an assembler rejects it.
func (s session) compareListings(ctx context.Context, buildPlan plan.BuildPlan) (Outcome, error) {
	var outcome Outcome
	buildPlan = buildPlan.WithTextOutput()
	buildPlan.Checks = nil
	chains, _ := s.listToolchains(buildPlan)
	attempts, err := s.runOnEach(ctx, buildPlan, chains, runOptions{collectListing: true})
	if err != nil {
		return outcome, err
	}
	for _, a := range slices.Backward(attempts) {
		if a.compile.Status == judge.Crashed {
			outcome.addNotes(repro.NewNote(repro.CrashesWhenCompiled, a.toolchain.Name).WithQuote(a.compile.Detail))
			break
		}
	}
	attempts = slices.DeleteFunc(attempts, func(a attempt) bool { return a.compile.Status != judge.Finished })
	if len(attempts) == 0 {
		return outcome, nil
	}
	newest := attempts[len(attempts)-1]
	outcome.Files, outcome.Commands = newest.buildPlan.Files, s.Planner.FormatCommands(newest.buildPlan, newest.toolchain)
	outcome.addNotes(slices.Concat(listCodeChanges(attempts), newest.buildPlan.Notes)...)
	return outcome, s.validateListing(ctx, newest, &outcome)
}

// listCodeChanges returns the differences between successive releases' code, newest first.
func listCodeChanges(attempts []attempt) []repro.Note {
	const maxQuotedDiffs = 2
	var notes []repro.Note
	for i := len(attempts) - 1; i > 0; i-- {
		older, newer := attempts[i-1], attempts[i]
		if diff := judge.DiffListings(older.listing, newer.listing); diff != "" {
			note := repro.NewNote(repro.CodeChanged, older.toolchain.Name, newer.toolchain.Name)
			if len(notes) < maxQuotedDiffs {
				note.Quote = diff
			}
			notes = append(notes, note)
		}
	}
	if len(notes) == 0 && len(attempts) > 1 {
		return []repro.Note{repro.NewNote(repro.CodeUnchanged, attempts[0].toolchain.Name, attempts[len(attempts)-1].toolchain.Name)}
	}
	return notes
}

func (s session) validateListing(ctx context.Context, a attempt, outcome *Outcome) error {
	validators := s.Planner.ListValidators(a.buildPlan, a.toolchain, a.listing)
	results, err := parallel.Map(ctx, validators, func(ctx context.Context, validator plan.Validator) (judge.CompileResult, error) {
		result, err := s.Runner.Run(ctx, validator.Job)
		if err != nil {
			return judge.CompileResult{}, fmt.Errorf("running %s: %w", validator.Name, err)
		}
		return judge.ParseCompilation(validator.Job.Steps, result.Exits), nil
	})
	for i, result := range results {
		if name := validators[i].Name; result.Status == judge.Finished {
			outcome.Probes = append(outcome.Probes, repro.Probe{Change: name, Toolchain: a.toolchain.Name, Detail: "accepts it"})
		} else {
			outcome.addNotes(repro.NewNote(repro.OutputRejected, a.toolchain.Name, name).WithQuote(result.Detail))
		}
	}
	return err
}
