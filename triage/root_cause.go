package triage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/isolate"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/reduce"
	"github.com/backend-triage/triagebot/repro/regress"
	"github.com/backend-triage/triagebot/repro/sandbox"
)

// DeepOptions bounds a search for the root cause.
type DeepOptions struct {
	// Budget is the wall time for one case.
	Budget time.Duration
	reduce.Options
	// Histories supplies the prebuilt toolchains that are bisected.
	Histories Histories
}

// IsConfirmed reports whether c has a repeatable failure that is the compiler's fault.
func (c *Case) IsConfirmed() bool {
	return (c.Verdict == repro.Reproduced || c.Verdict == repro.Fixed) && c.hasRepeatableFailure()
}

// IsReducible reports whether [Triager.Reduce] and [Triager.FindRootCause] accept c. A compiler crash can be reduced whoever is at fault.
func (c *Case) IsReducible() bool {
	return c.IsConfirmed() || c.Observed == repro.CompilerCrash && !c.HasProof() && c.hasRepeatableFailure()
}

func (c *Case) hasRepeatableFailure() bool {
	return c.Runs.FindNewest(repro.Fail) >= 0 && !slices.ContainsFunc(c.Runs, func(run repro.Run) bool { return run.Flaky })
}

const errUnconfirmed = experiment.NotApplicableError(repro.NoConfirmedFailure)
const errRemoteFailure = experiment.NotApplicableError(repro.FailureIsRemote)

// newPredicate needs a case that this Triager has just returned, since Case.Failure is not stored.
func (t *Triager) newPredicate(c *Case, isAccepted bool) (experiment.FailurePredicate, error) {
	if c.Failure == nil || !isAccepted {
		return experiment.FailurePredicate{}, errUnconfirmed
	}
	// The toolchain is missing if it is Compiler Explorer's, or if its runner is down.
	environment := t.selectEnvironment(c, nil)
	if _, err := environment.Planner.Inventory.Find(c.Failure.Toolchain.Name); err != nil {
		return experiment.FailurePredicate{}, errRemoteFailure
	}
	return environment.NewPredicate(*c.Failure), nil
}

// Reduce returns the smallest form of a case's failure that is found before ctx ends. The error may be a [experiment.NotApplicableError].
func (t *Triager) Reduce(ctx context.Context, c *Case, options reduce.Options) (*repro.Reduction, []repro.Note, error) {
	predicate, err := t.newPredicate(c, c.IsReducible())
	if err != nil {
		return nil, nil, err
	}
	ctx, release := sandbox.WithReuse(ctx)
	defer release()
	result, err := reduce.Reduce(ctx, predicate, options)
	if err != nil {
		return nil, nil, err
	}
	return newReduction(predicate, result), t.describeCause(repro.Cause{Notes: result.Notes}).Notes, nil
}

func newReduction(predicate experiment.FailurePredicate, result reduce.Result) *repro.Reduction {
	return &repro.Reduction{
		Replay:       newReplay(predicate, result.Plan),
		OriginalSize: predicate.Plan.Size(), ReducedSize: result.Plan.Size(), TimedOut: result.Stopped,
	}
}

func newReplay(predicate experiment.FailurePredicate, buildPlan plan.BuildPlan) repro.Replay {
	return repro.Replay{Files: buildPlan.Files, Commands: predicate.Planner.FormatCommands(buildPlan, predicate.Toolchain)}
}

// FindRootCause bisects a case's failure over prebuilt toolchains, reduces it, isolates it and writes a test for it. It returns
// nil where there is no confirmed failure, and what it has so far when the budget runs out.
func (t *Triager) FindRootCause(ctx context.Context, c *Case, options DeepOptions) (*repro.Cause, error) {
	predicate, err := t.newPredicate(c, c.IsReducible())
	if err != nil {
		return nil, nil
	}
	ctx, release := sandbox.WithReuse(ctx)
	defer release()
	budgetCtx, cancel := context.WithTimeout(ctx, options.Budget)
	defer cancel()
	s := causeSearch{options: options, original: predicate, reduced: predicate, cause: repro.Cause{Toolchain: predicate.Toolchain.Name}}
	bisect := func(ctx context.Context) (err error) {
		s.cause.Bisection, err = options.Histories.bisectAutomatically(ctx, c, predicate)
		return err
	}
	for _, part := range []func(context.Context) error{bisect, s.reduce, s.isolate, s.writeTest} {
		switch err := part(budgetCtx); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil && budgetCtx.Err() != nil:
			s.cause.Notes = append(s.cause.Notes, repro.NewNote(repro.SearchTimedOut, options.Budget.String()))
			return t.describeCause(s.cause), nil
		case err != nil:
			return nil, err
		}
	}
	return t.describeCause(s.cause), nil
}

// describeCause fills in the sentences of the notes of cause.
func (t *Triager) describeCause(cause repro.Cause) *repro.Cause {
	if t.describe == nil {
		return &cause
	}
	return t.describe(repro.Finding{Cause: &cause}).Cause
}

type causeSearch struct {
	options DeepOptions
	// original has the reporter's build plan, and reduced the reduced one.
	original, reduced experiment.FailurePredicate
	// backend is set when llc alone shows clang's crash.
	backend *experiment.FailurePredicate
	cause   repro.Cause
}

// reduceWithDeadline leaves a third of the remaining time for the later steps.
func (s *causeSearch) reduceWithDeadline(ctx context.Context, predicate experiment.FailurePredicate) (reduce.Result, error) {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)*2/3)
	defer cancel()
	return reduce.Reduce(ctx, predicate, s.options.Options)
}

func (s *causeSearch) reduce(ctx context.Context) error {
	result, err := s.reduceWithDeadline(ctx, s.original)
	if notApplicable, ok := errors.AsType[experiment.NotApplicableError](err); ok {
		s.cause.Notes = append(s.cause.Notes, notApplicable.ToNote())
		return nil
	} else if err != nil {
		return err
	}
	s.reduced.Plan = result.Plan
	if s.original.Function != nil {
		// The input is the same, but a smaller function may compute other values.
		run, err := s.reduced.RunPlan(ctx, result.Plan, s.reduced.Toolchain)
		if err != nil {
			return err
		}
		result.Notes = append(result.Notes, repro.NewNote(repro.ReducedCounterexample).WithQuote(run.Detail))
	}
	s.cause.Reduced, s.cause.Notes = newReduction(s.original, result), append(s.cause.Notes, result.Notes...)
	return nil
}

func (s *causeSearch) isolate(ctx context.Context) error {
	// A reduced program may be wrong through another pass, whereas a reduced crash has the same signature.
	predicate := s.reduced
	if predicate.IsMiscompile() {
		predicate = s.original
	}
	result, err := isolate.Isolate(ctx, predicate)
	s.cause.Stage, s.cause.Pass, s.cause.OtherConfigurations = result.Stage, result.Pass, result.OtherConfigurations
	s.cause.Notes = append(s.cause.Notes, result.Notes...)
	if err != nil || result.Backend == nil {
		return err
	}
	backend := predicate.NewPredicate(*result.Backend)
	reduced, err := s.reduceWithDeadline(ctx, backend)
	if err != nil {
		return err
	}
	backend.Plan = reduced.Plan
	s.backend, s.cause.Backend = &backend, new(newReplay(backend, backend.Plan))
	return nil
}

// writeTest takes the smallest form that also passes on the good release, which a reduction does not guarantee.
func (s *causeSearch) writeTest(ctx context.Context) (err error) {
	const maxBytes = 16 << 10
	for _, predicate := range []*experiment.FailurePredicate{s.backend, &s.reduced, &s.original} {
		if predicate != nil && predicate.Plan.Size() <= maxBytes && s.cause.Test == nil && err == nil {
			s.cause.Test, err = regress.Write(ctx, *predicate)
		}
	}
	return err
}
