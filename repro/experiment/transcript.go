package experiment

import (
	"context"
	"slices"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// A replay is one of the report's commands on one release, compared with what the report shows.
type replay struct {
	attempt
	// result is Fail if the outcome is the quoted one, and Pass if it is the one that the report asks for.
	result repro.Result
	detail string
}

// listTranscripts returns the commands whose quoted outcome may be the symptom, or nil. Errors alone are tested as a rejection.
func (s session) listTranscripts() []plan.BuildPlan {
	if !s.claim.StatesFault && s.report.Kind == classify.Other || len(s.claim.Crashes) > 0 {
		return nil
	}
	transcripts, isComplete := s.Planner.ListTranscripts(s.report.Subject)
	if len(s.report.Scripts) == 0 && s.claim.ExpectsError {
		candidates, _ := s.Planner.ListCandidates(s.report.Subject)
		transcripts = slices.DeleteFunc(candidates[:min(len(candidates), 1)], func(b plan.BuildPlan) bool {
			return b.Language != repro.Assembly || !b.IsTargetCertain
		})
	}
	transcripts = slices.DeleteFunc(transcripts, func(b plan.BuildPlan) bool {
		return !s.claim.ExpectsError && !judge.QuotesError(b.Printed) && !judge.HasSignificantOutput(s.selectQuotedOutput(b))
	})
	// That a compiler still emits some code does not make it wrong, and the differential test can tell.
	isUnprovable := func(b plan.BuildPlan) bool {
		return b.PrintsGeneratedCode() && !judge.QuotesError(b.Printed) && b.Printed != "" && b.Language != repro.MLIR &&
			s.report.Kind != classify.MissedOptimization && !s.claim.ExpectsError
	}
	isSuccess := func(b plan.BuildPlan) bool { return !judge.QuotesError(b.Printed) }
	if !isComplete || slices.ContainsFunc(transcripts, isUnprovable) || !slices.ContainsFunc(transcripts, isSuccess) {
		return nil
	}
	return transcripts
}

// selectQuotedOutput returns the part of the quoted output of b that can be a symptom. A command that writes a binary file
// prints only warnings, which are incidental in a report of another kind of failure.
func (s session) selectQuotedOutput(b plan.BuildPlan) string {
	switch {
	case b.HasTextOutput() && (command.LookUpTool(b.Last().Tool).Role != command.Driver || judge.ListWarnings(b.Printed) == ""):
		return b.Printed
	case s.report.Kind == classify.Other || s.report.Kind == classify.RejectsValid:
		return judge.ListWarnings(b.Printed)
	}
	return ""
}

// replayTranscripts runs transcripts on each release. A release fails only if it repeats all of them, since a report also
// shows controls, and does not say which command is the faulty one.
func (s session) replayTranscripts(ctx context.Context, transcripts []plan.BuildPlan) (Outcome, error) {
	var outcome Outcome
	var chains []toolchain.Toolchain
	for i, transcript := range transcripts {
		usable, missing := s.listToolchains(transcript)
		if i > 0 {
			usable = slices.DeleteFunc(usable, func(chain toolchain.Toolchain) bool {
				return !slices.ContainsFunc(chains, func(other toolchain.Toolchain) bool { return other.Name == chain.Name })
			})
		}
		if chains = usable; len(chains) == 0 {
			outcome.addMissingTool(missing)
			return outcome, nil
		}
	}
	// replays has one row for each transcript, and one column for each release.
	replays := make([][]replay, len(transcripts))
	for i, transcript := range transcripts {
		if command.LookUpTool(transcript.Last().Tool).Role == command.Driver {
			transcript = transcript.WithoutLinking()
		}
		attempts, err := s.runOnEach(ctx, transcript, chains, runOptions{collectListing: transcript.HasTextOutput()})
		if err != nil {
			return Outcome{}, err
		}
		for _, a := range attempts {
			replays[i] = append(replays[i], s.compareReplay(a))
		}
	}
	r := newReplaySeries(replays)
	outcome = s.newOutcome(r)
	s.observeInstructionFault(r.selectAttempt().buildPlan, &outcome)
	switch {
	case r.runs.FindNewest(repro.Fail) < 0:
		if r.selectAttempt().compile.Status == judge.Finished {
			outcome.Gaps = slices.Clone(r.selectAttempt().buildPlan.Gaps) // The toolchains support the configuration.
		}
		outcome.addGap(repro.ConfigurationGap, repro.NewNote(repro.QuotedOutputNotSeen))
	case s.claim.ExpectsError:
		outcome.Observed, outcome.Kind = repro.Acceptance, classify.AcceptsInvalid
		if !s.isShownInvalid(r) {
			outcome.Checks = []repro.Check{{Note: repro.NewNote(repro.NotShownInvalid), Status: repro.Suspect}}
		}
	case s.report.Kind == classify.MissedOptimization && r.selectAttempt().buildPlan.PrintsGeneratedCode():
		outcome.Observed = repro.QuotedOutput
	case r.selectAttempt().buildPlan.HasTextOutput() && judge.ListWarnings(r.selectAttempt().buildPlan.Printed) == "":
		outcome.Observed, outcome.Kind = repro.QuotedOutput, classify.WrongCode
	default:
		outcome.Observed = repro.QuotedOutput
	}
	if outcome.Observed == repro.QuotedOutput {
		outcome.Expectation = s.newTranscriptExpectation(r.selectAttempt())
	}
	return outcome, nil
}

// isShownInvalid reports whether a release later than those that accept the input rejects it. An error that the report
// quotes does not count: the report may be about that error.
func (s session) isShownInvalid(results series) bool {
	passing := results.runs.FindNewest(repro.Pass)
	return passing > results.runs.FindNewest(repro.Fail) && !s.claim.ClaimsValid &&
		(len(s.claim.Errors) == 0 || s.claim.FindReportedError(results.attempts[passing].compile) == judge.Diagnostic{})
}

func (s session) compareReplay(a attempt) replay {
	status, quoted := a.compile.Status, s.selectQuotedOutput(a.buildPlan)
	switch {
	case status == judge.Crashed, status == judge.Exhausted:
		return replay{a, repro.OtherFailure, a.compile.Detail}
	case judge.QuotesError(a.buildPlan.Printed) && judge.HasQuotedError(a.buildPlan.Printed, a.compile):
		return replay{a, repro.Fail, a.compile.Detail}
	case judge.QuotesError(a.buildPlan.Printed) && status == judge.Finished:
		return replay{a, repro.OtherFailure, "accepts the input that the report shows to be rejected"}
	case s.claim.ExpectsError && !judge.QuotesError(a.buildPlan.Printed) && (status == judge.Diagnosed || status == judge.Unverified):
		return replay{a, repro.Pass, a.compile.Detail}
	case status != judge.Finished:
		return replay{a, repro.Unusable, a.compile.Detail}
	}
	warnings := judge.ListWarnings(a.compile.Log)
	if s.claim.ExpectsError && warnings != "" && judge.ListWarnings(a.buildPlan.Printed) == "" &&
		!s.claim.Mentions(text.FirstLine(warnings)) {
		return replay{a, repro.OtherFailure, "accepts it with a warning: " + text.FirstLine(warnings)}
	}
	printed := a.compile.Log + a.listing
	if quoted != a.buildPlan.Printed {
		printed = warnings
	}
	match, detail := s.claim.CompareOutput(quoted, printed)
	switch {
	case match == judge.SameOutput && s.claim.ExpectsError:
		return replay{a, repro.Fail, "accepts it"}
	case match == judge.SameOutput:
		return replay{a, repro.Fail, "prints the quoted output"}
	case quoted != a.buildPlan.Printed && warnings == "":
		return replay{a, repro.Pass, "does not warn"}
	case detail == "":
		return replay{a, repro.OtherFailure, "omits a part of the quoted output"}
	case match == judge.CorrectedOutput && !a.buildPlan.PrintsGeneratedCode():
		return replay{a, repro.Pass, "prints " + detail}
	}
	return replay{a, repro.OtherFailure, "prints " + detail}
}

// newReplaySeries returns one run for each release, which is the least conclusive of its replays.
func newReplaySeries(replays [][]replay) series {
	precedence := []repro.Result{repro.Fail, repro.Pass, repro.OtherFailure, repro.Unusable}
	// The faulty command is one that some release corrects. Failing that, reports show their controls first.
	shown := slices.IndexFunc(replays, func(row []replay) bool {
		return slices.ContainsFunc(row, func(r replay) bool { return r.result == repro.Pass })
	})
	for i := len(replays) - 1; shown < 0; i-- {
		if !judge.QuotesError(replays[i][0].buildPlan.Printed) {
			shown = i
		}
	}
	// Once a release has corrected that command, the others are known to be controls, which may have had bugs of their own.
	if first := slices.IndexFunc(replays[shown], func(r replay) bool { return r.result == repro.Fail }); first >= 0 &&
		slices.ContainsFunc(replays[shown][first:], func(r replay) bool { return r.result == repro.Pass }) {
		replays, shown = replays[shown:shown+1], 0
	}
	var results series
	hasFailed := false
	for release, decisive := range replays[shown] {
		for _, row := range replays {
			if slices.Index(precedence, row[release].result) > slices.Index(precedence, decisive.result) {
				decisive = row[release]
			}
		}
		// A release before the first failing one may lack the instruction, or format its output differently.
		hasFailed = hasFailed || decisive.result == repro.Fail
		if !hasFailed && (decisive.result == repro.OtherFailure || judge.IsUnknownSyntax(decisive.compile)) {
			decisive.result = repro.Unusable
		}
		results.add(decisive.attempt, decisive.result, decisive.detail)
	}
	return results
}
