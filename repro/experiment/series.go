package experiment

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
)

// A series is one build plan on every release, oldest first. Both slices have one entry per release.
type series struct {
	attempts []attempt
	runs     repro.Runs
}

func (s *series) add(a attempt, result repro.Result, detail string) {
	run := repro.Run{
		Toolchain: a.toolchain.Name, Version: a.toolchain.Version, Assertions: a.toolchain.Assertions,
		Result: result, Detail: detail, Where: a.where,
	}
	if a.parseVersion().Development {
		run.Commit, run.Date = a.toolchain.Commit, a.toolchain.FormatDate()
	}
	if result != repro.Pass {
		run.Log = truncateLog(a.compile.Log)
	}
	s.attempts, s.runs = append(s.attempts, a), append(s.runs, run)
}

// truncateLog keeps the part of a log before the stack frames, whose addresses differ on every run.
func truncateLog(log string) string {
	const maxBytes = 2000
	log, _, _ = strings.Cut(log, "Stack dump without symbol names")
	return strings.ToValidUTF8(log[:min(len(log), maxBytes)], "")
}

// A rank orders series by how much they say about the report.
type rank int

const (
	rankEmpty rank = iota
	rankUnusable
	rankPassing
	rankOtherFailure
	rankOlderFailure
	rankCurrentFailure
)

func (s series) computeRank() rank {
	switch newest, failing := s.runs.FindNewestUsable(), s.runs.FindNewest(repro.Fail); {
	case len(s.runs) == 0:
		return rankEmpty
	case newest < 0:
		return rankUnusable
	case failing == newest:
		return rankCurrentFailure
	case failing >= 0:
		return rankOlderFailure
	case s.runs.FindNewest(repro.OtherFailure) >= 0:
		return rankOtherFailure
	}
	return rankPassing
}

// selectAttempt returns the attempt that a reader would repeat: the newest failure, or else the newest usable run.
func (s series) selectAttempt() attempt {
	for _, index := range []int{s.runs.FindNewest(repro.Fail), s.runs.FindNewest(repro.OtherFailure), s.runs.FindNewestUsable()} {
		if index >= 0 {
			return s.attempts[index]
		}
	}
	return s.attempts[len(s.attempts)-1]
}

// newFailure returns the newest failure of results, or nil. oracle is nil unless the failure is a program's.
func (s session) newFailure(results series, oracle *judge.Oracle) *Failure {
	failing := results.runs.FindNewest(repro.Fail)
	if failing < 0 {
		return nil
	}
	a := results.attempts[failing]
	failure := Failure{Plan: a.buildPlan, Toolchain: a.toolchain, Compile: a.compile, Oracle: oracle, Claim: s.claim}
	for _, exit := range a.exits {
		failure.CPU = max(failure.CPU, exit.CPU)
	}
	if a.execution != nil {
		failure.Execution = *a.execution
	}
	for i, run := range results.runs {
		if run.Result != repro.Pass || run.Flaky {
			continue
		}
		failure.PassingToolchain = &results.attempts[i].toolchain
		if i > failing {
			break
		}
	}
	return &failure
}

// newOutcome returns the evidence that results gives by itself.
func (s session) newOutcome(results series) Outcome {
	shown := results.selectAttempt()
	outcome := Outcome{Evidence: repro.Evidence{
		Reported: repro.ReportedFailure{
			Family: string(shown.toolchain.Family), Version: s.report.Version, IsAssertion: s.claim.IsAssertion(),
		},
		Runs:  slices.Clone(results.runs),
		Gaps:  slices.Concat(s.explainUnusable(results), shown.buildPlan.Gaps),
		Notes: slices.Clone(shown.buildPlan.Notes),
		Files: shown.buildPlan.Files,
	}}
	outcome.Commands = s.Planner.FormatCommands(shown.buildPlan, shown.toolchain)
	if library := s.Planner.ListRuntimeFiles(shown.buildPlan); library != nil {
		outcome.Files = slices.Concat(outcome.Files, library)
		outcome.addNotes(repro.NewNote(repro.MinimalLibraryUsed))
	}
	if results.runs.FindNewest(repro.Fail) >= 0 {
		outcome.Observed = classifyFailure(shown)
	}
	if shown.buildPlan.Contains("clang __debug") {
		outcome.addNotes(repro.NewNote(repro.DebugPragmaIgnored))
	}
	return outcome
}

func classifyFailure(a attempt) repro.FailureKind {
	switch a.compile.Status {
	case judge.Finished:
		return repro.Miscompile
	case judge.Exhausted:
		return repro.CompilerHang
	case judge.Diagnosed, judge.Unreadable:
		return repro.Rejection
	case judge.Mismatched:
		return repro.OutputMismatch
	default:
		return repro.CompilerCrash
	}
}

// explainUnusable returns the gap for a series that has no usable run, and otherwise nil.
func (s session) explainUnusable(results series) []repro.Gap {
	if results.computeRank() != rankUnusable {
		return nil
	}
	newest, detail := results.attempts[len(results.attempts)-1], results.runs[len(results.runs)-1].Detail
	ending := newest.compile.Status
	isNewerIR := s.report.Version.Major > newest.toolchain.Major && ending == judge.Unreadable && !newest.buildPlan.Language.IsCLike()
	gap := repro.Gap{Kind: repro.ConfigurationGap, Note: repro.NewNote(repro.BuildFailed, newest.toolchain.Name).WithQuote(detail)}
	switch {
	case newest.getProgramExit() != nil && newest.buildPlan.NeedsInput():
		gap.Note = repro.NewNote(repro.ProgramNeedsInput)
	case newest.execution != nil:
		gap.Note = repro.NewNote(repro.ProgramNeverFinishes).WithQuote(detail)
	case ending == judge.Unsupported, ending == judge.Finished, isNewerIR:
		gap.Kind, gap.Code = repro.RunnerGap, repro.ConfigurationUnsupported
	}
	return []repro.Gap{gap}
}

// A search keeps the series with the strongest evidence about the report, and what the others could not test.
type search struct {
	best series
	// tested lists the build plans that had a usable run.
	tested []plan.BuildPlan
	// gaps explain the reporter's own commands that had none.
	gaps []repro.Gap
}

// addSeries records results, and reports whether it is the best so far.
func (s session) addSeries(state *search, results series) bool {
	if buildPlan := results.selectAttempt().buildPlan; results.computeRank() > rankUnusable {
		state.tested = append(state.tested, buildPlan)
	} else if buildPlan.Origin != repro.Guessed && len(state.gaps) == 0 {
		state.gaps = s.explainUnusable(results)
	}
	isBest := results.computeRank() > state.best.computeRank()
	if isBest {
		state.best = results
	}
	return isBest
}

// addMissingTool records a build plan that no toolchain can run.
func (state *search) addMissingTool(name string) {
	if len(state.gaps) == 0 {
		state.gaps = []repro.Gap{{Kind: repro.RunnerGap, Note: repro.NewNote(repro.ToolMissing).WithQuote(name)}}
	}
}

// listSearchGaps returns what a finished search left untested. That matters only if it found no failure.
func (s session) listSearchGaps(state search) []repro.Gap {
	switch state.best.computeRank() {
	case rankEmpty:
		return state.gaps
	case rankPassing, rankOtherFailure:
		return slices.Concat(state.gaps, s.listUntestedSources(state.tested))
	default:
		return nil
	}
}
