// Package experiment runs a reproducer and collects [repro.Evidence]. Package plan says what could run, this package
// chooses what to run next, and package judge says what the evidence means. Nothing here names a verdict.
//
// hypothesis.go lists the readings that a report allows, and tests them in turn until one shows a failure:
//   - compile.go watches the compilers for a crash, a hang, an error or a failed CHECK line;
//   - execute.go runs a program, and compare.go compares it with a reference;
//   - function.go compares a function that has no main with the interpretation of its IR, and kernel.go does so for GPU code;
//   - transcript.go repeats commands, and compares what they print with what the report quotes;
//   - inspect.go compares the assembly across releases, where the symptom cannot be checked.
//
// hardware.go repeats a program on other machines, and explorer.go repeats a crash on Compiler Explorer.
package experiment

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/extract"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Environment is the tools and the runner with which reports are run.
type Environment struct {
	Planner  plan.Planner
	Runner   runner.Runner
	Hardware Hardware
	// Explorer is nil unless one is configured and the report is public.
	Explorer Explorer
}

// Report is the input of a run.
type Report struct {
	plan.Subject
	Kind classify.Kind
	// Text is the title, on one line, and then the reporter's messages.
	Text string
	// SourceHint is text in the thread that may be a source, or lead to one, although none was extracted.
	SourceHint string
	// ProbeTarget asks whether a backend crash depends on the target, at the cost of one more run.
	ProbeTarget bool
}

// Outcome is the evidence on a report, with the data that later steps need.
type Outcome struct {
	repro.Evidence
	// Kind is that of the failure which the runs show. It is empty if they show none.
	Kind classify.Kind
	// Observation is set when the reported crash was seen.
	Observation *classify.Observation
	// Failure is set when some release shows the reported symptom.
	Failure *Failure
	// PendingHardware is set when an approved run found no hardware in service that has what it needs.
	PendingHardware *repro.Requirements
}

// A session is the run of one report. Its methods take it by value, so that a step can change a copy.
type session struct {
	Environment
	report Report
	claim  judge.Claim
}

// prefetch starts the jobs of work, a step that is likely to follow, so that no core is idle while another step is awaited.
// The step must still be run for its result.
func (s session) prefetch(work func(session, context.Context) error) {
	memo, isMemoized := s.Runner.(*runner.Memo)
	if !isMemoized {
		return
	}
	memo.Prefetch(func(ctx context.Context, prefetching runner.Runner) error {
		s.Runner = prefetching
		return work(s, ctx)
	})
}

// CollectEvidence runs report. An error is a fault of ours, and never becomes a verdict.
func (e Environment) CollectEvidence(ctx context.Context, report Report) (Outcome, error) {
	s := session{
		Environment: e, report: report.withHints(), claim: judge.Claim{Kind: report.Kind, Symptom: report.Symptom, Text: report.Text},
	}
	memo := runner.NewMemo(ctx, e.Runner)
	defer memo.Close()
	s.Runner = memo
	outcome, err := s.testHypotheses(ctx)
	if err == nil {
		outcome, err = s.testOtherFamily(ctx, outcome)
	}
	if err == nil {
		err = s.runMachineVerifier(ctx, &outcome)
	}
	if err == nil {
		memo.Wait()
	}
	outcome.Gaps = slices.Concat(listUnread(report), outcome.Gaps)
	return outcome, err
}

// withHints returns the report with what its text says about the configuration.
func (r Report) withHints() Report {
	r.Hints = plan.Hints{Text: r.Text}
	for _, listing := range extract.FindAssembly(r.Text) {
		r.Hints.Instructions = append(r.Hints.Instructions, listing.ListInstructions()...)
	}
	return r
}

// Preview returns the files and commands that CollectEvidence would start with, and runs nothing.
func (e Environment) Preview(report Report) repro.Evidence {
	evidence := repro.Evidence{Gaps: listUnread(report)}
	if candidates, _ := e.Planner.ListCandidates(report.withHints().Subject); len(candidates) > 0 {
		evidence.Files = candidates[0].Files
		evidence.Commands = e.Planner.FormatCommands(candidates[0], toolchain.Toolchain{})
	}
	return evidence
}

// hasOutputChecks reports whether the symptom is a condition on the compiler's output.
// The CHECK lines of a crash's test may be outdated, so they are ignored.
func (s session) hasOutputChecks(buildPlan plan.BuildPlan) bool {
	switch s.claim.Kind {
	case classify.Crash, classify.Hang, classify.RejectsValid:
		return false
	case classify.MissedOptimization:
		// An instruction that prose asks for is searched for in assembly, never in IR.
		return buildPlan.Checks != nil || len(s.claim.Scans) > 0 &&
			command.ResolveOutputExtension(buildPlan.WithTextOutput().Last()) == ".s"
	default:
		return buildPlan.Checks != nil || len(s.claim.Scans) > 0 && buildPlan.Origin == repro.FromDirective
	}
}

func (s session) explainNoCandidate() Outcome {
	var outcome Outcome
	hasSource := len(s.report.Sources) > 0
	switch {
	case hasSource && s.report.ForeignTool != "":
		outcome.addGap(repro.RunnerGap, repro.NewNote(repro.ToolUnsupported).WithQuote(s.report.ForeignTool))
	case hasSource:
		outcome.addGap(repro.ConfigurationGap, repro.NewNote(repro.CommandMissing))
	case s.report.ForeignTool != "" && len(s.report.Scripts) == 0 && len(s.report.Unread) == 0:
		outcome.addGap(repro.RunnerGap, repro.NewNote(repro.ToolUnsupported).WithQuote(s.report.ForeignTool))
	case s.report.SourceHint != "" && len(s.report.Unread) == 0:
		outcome.addGap(repro.InputGap, repro.NewNote(repro.SourceUnrecognized).WithQuote(s.report.SourceHint))
	case len(s.report.Scripts) > 0:
		outcome.addGap(repro.ReporterGap, repro.NewNote(repro.CommandInputMissing))
	default:
		outcome.addGap(repro.ReporterGap, repro.NewNote(repro.SourceMissing))
	}
	return outcome
}

func listUnread(report Report) []repro.Gap {
	if len(report.Unread) == 0 {
		return nil
	}
	names := make([]string, len(report.Unread))
	reasons := make([]string, len(report.Unread))
	for i, unread := range report.Unread {
		names[i], reasons[i] = unread.String(), string(unread.Reason)
	}
	note := repro.NewNote(repro.InputUnread, slices.Compact(slices.Sorted(slices.Values(reasons)))...)
	return []repro.Gap{{Kind: repro.InputGap, Note: note.WithQuote(strings.Join(names, "\n"))}}
}

// listUntestedSources returns a gap for the report's compilable sources that no build plan in tested contains.
func (s session) listUntestedSources(tested []plan.BuildPlan) []repro.Gap {
	var names []string
	for _, source := range s.report.Sources {
		isInput := !source.Product && (source.Language.IsCLike() || source.Language == repro.IR || source.Language == repro.MIR)
		if isInput && !slices.ContainsFunc(tested, func(b plan.BuildPlan) bool { return b.Uses(source.File) }) {
			names = append(names, source.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []repro.Gap{{Kind: repro.InputGap, Note: repro.NewNote(repro.SourceNotRun).WithQuote(strings.Join(names, ", "))}}
}

func (o *Outcome) addGap(kind repro.GapKind, note repro.Note) {
	o.Gaps = append(slices.Clip(o.Gaps), repro.Gap{Kind: kind, Note: note})
}

func (o *Outcome) addMissingTool(name string) {
	o.addGap(repro.RunnerGap, repro.NewNote(repro.ToolMissing).WithQuote(name))
}

func (o *Outcome) addNotes(notes ...repro.Note) { o.Notes = slices.Concat(o.Notes, notes) }

func (o *Outcome) hasUsableRun() bool { return o.Runs.FindNewestUsable() >= 0 }
