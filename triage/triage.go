// Package triage holds the one function from a thread to a case, which the
// command line and the daemon both call.
//
// The thread is classified from its text and its reproducer is extracted. Both
// steps are pure. Running the reproducer gives evidence, which decides the verdict
// and refines the classification. Nothing here stores or posts.
package triage

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/sandbox"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Options are what a Triager works with.
type Options struct {
	Catalogue *target.Catalogue
	Inventory toolchain.Inventory
	// Runner is nil to classify and extract only.
	Runner runner.Runner
	// Model is nil unless one is configured.
	Model Model
	// Fleet lists the hardware that Runner can reach. It may be nil.
	Fleet *runner.Fleet
	// Explorer is nil unless one is configured.
	Explorer experiment.Explorer
	// Checkouts are the repositories to which patches are applied.
	Checkouts Checkouts
	// ApproveAll lets every reproducer run on hardware, as when a person has chosen the inputs.
	ApproveAll bool
	// Describe words a finding's codes, as publish.Describe does. If it is nil, Summary and each Note.Text stay empty.
	Describe func(repro.Finding) repro.Finding
}

// Triager turns threads into cases. It is safe for concurrent use.
type Triager struct {
	classifier  *classify.Classifier
	environment experiment.Environment
	model       Model
	fleet       *runner.Fleet
	checkouts   Checkouts
	approveAll  bool
	explorer    experiment.Explorer
	describe    func(repro.Finding) repro.Finding
}

// New returns a Triager.
func New(options Options) *Triager {
	return &Triager{
		classifier: classify.New(options.Catalogue),
		environment: experiment.Environment{
			Planner: plan.Planner{Catalogue: options.Catalogue, Inventory: options.Inventory}, Runner: options.Runner,
		},
		model:      options.Model,
		fleet:      options.Fleet,
		checkouts:  options.Checkouts,
		approveAll: options.ApproveAll,
		explorer:   options.Explorer,
		describe:   options.Describe,
	}
}

// Overrides is what maintainers requested by commands on the thread.
type Overrides struct {
	// Targets replaces the classifier's ids unless it is nil. Empty means no backend.
	Targets []string
	// Flags are added to the report's. They are untrusted, and are filtered like the report's.
	Flags []string
	// Toolchains names the only releases to compare. Empty means all.
	Toolchains []string
	// Approved lists the reproducers, by Case.Reproducer, that may run on hardware.
	Approved []string
}

// Triage returns a thread's case. An error is a fault of ours, worth a retry, and never a verdict.
func (t *Triager) Triage(ctx context.Context, thread ingest.Thread) (Case, error) {
	return t.TriageWith(ctx, thread, Overrides{})
}

// TriageWith is Triage with a maintainer's overrides.
func (t *Triager) TriageWith(ctx context.Context, thread ingest.Thread, overrides Overrides) (Case, error) {
	ctx, release := sandbox.WithReuse(ctx)
	defer release()
	c := newCase(thread)
	found := extractReproducers(thread)
	if found.hasThirdParty {
		// The kind and the target select what is run, so a third party's comment must not change them.
		c.Result = t.classifier.Classify(selectReporterMessages(thread))
	} else {
		c.Result = t.classifier.Classify(thread)
	}
	if annotated, hasSource := t.queryModel(ctx, thread, &c, len(found.primary.Sources) == 0); hasSource {
		found = extractReproducers(annotated)
	}
	c.Kind = judge.RefineKind(c.Kind, found.primary)
	if overrides.Targets != nil {
		c.Result = applyTargetOverride(c.Result, overrides.Targets)
	} else if len(found.primary.Sources) > 0 && c.Kind == classify.WrongCode {
		c.Result = inferTargetFromAssembly(c.Result, joinMessages(selectReporterMessages(thread)))
	}
	c.Reproducer = hashReproducer(found.primary)

	environment, report := t.selectEnvironment(&c, overrides.Approved), newReport(found.primary, c.Result)
	environment.Planner.OnlyToolchains, report.AddedFlags = overrides.Toolchains, command.FilterSafeFlags(overrides.Flags)
	notes := slices.Concat(overrides.listNotes(report.AddedFlags), listRepairs(thread))
	if len(report.Sources) > 0 {
		report.Text = joinMessages(selectReporterMessages(thread))
	}
	switch {
	case environment.Runner == nil:
		c.Evidence = environment.Preview(report)
		addNotes(&c.Evidence, notes)
	case c.Kind == classify.Patch:
		var err error
		if c.Finding, err = t.reviewPatch(ctx, environment, thread, &c); err != nil {
			return Case{}, err
		}
	default:
		if len(report.Sources) == 0 {
			report.SourceHint = findSourceHint(thread)
		}
		outcome, err := collectEvidence(ctx, environment, report, found)
		if err != nil {
			return Case{}, err
		}
		addNotes(&outcome.Evidence, notes)
		if !c.Opened.IsZero() {
			outcome.Reported.Date = c.Opened.UTC().Format(time.DateOnly)
		}
		c.Finding, c.Failure, c.PendingHardware = judge.Decide(outcome.Evidence), outcome.Failure, outcome.PendingHardware
		c.Kind = cmp.Or(outcome.Kind, c.Kind)
		if outcome.Observation != nil && overrides.Targets == nil {
			c.Result = t.classifier.RefineResult(c.Result, *outcome.Observation)
		}
		if example := outcome.Counterexample; example != nil && example.Target == "" && overrides.Targets == nil {
			c.Result = classify.RefineForWrongIR(c.Result)
		}
	}
	c.setSignature(found.primary.Symptom.Crashes)
	if t.describe != nil {
		c.Finding = t.describe(c.Finding)
	}
	return c, nil
}

// addNotes adds notes on how the reproducer was read or run, if there is a reproducer.
func addNotes(evidence *repro.Evidence, notes []repro.Note) {
	if len(evidence.Files) > 0 {
		evidence.Notes = slices.Concat(evidence.Notes, notes)
	}
}

func applyTargetOverride(result classify.Result, targets []string) classify.Result {
	result.Targets, result.Guess, result.Hints = slices.Sorted(slices.Values(targets)), false, nil
	for _, id := range result.Targets {
		result.Hints = append(result.Hints, classify.Evidence{Target: id, Source: "a maintainer's correction", Text: id, Weight: 1})
	}
	return result
}

func (o Overrides) listNotes(addedFlags []string) []repro.Note {
	var notes []repro.Note
	if len(addedFlags) > 0 {
		notes = append(notes, repro.NewNote(repro.FlagsAdded).WithQuote(strings.Join(addedFlags, " ")))
	}
	if len(o.Toolchains) > 0 {
		notes = append(notes, repro.NewNote(repro.ToolchainsRestricted).WithQuote(strings.Join(o.Toolchains, ", ")))
	}
	return notes
}

func newReport(reproducer repro.Reproducer, class classify.Result) experiment.Report {
	report := experiment.Report{
		Subject:     plan.Subject{Reproducer: reproducer, ForbidsGuessing: class.Kind == classify.Patch},
		Kind:        class.Kind,
		ProbeTarget: len(class.Targets) == 0 || class.Guess,
	}
	if len(class.Targets) == 1 {
		report.Target = class.Targets[0]
	}
	report.NamedTargets, report.HasNoTarget = class.ListNamedTargets(), class.NamesNoTarget()
	return report
}

func listRepairs(thread ingest.Thread) []repro.Note {
	var notes []repro.Note
	for i := range thread.Messages {
		for _, repair := range thread.Messages[i].Repairs {
			if !slices.ContainsFunc(notes, func(note repro.Note) bool { return note.Values[0] == repair }) {
				notes = append(notes, repro.NewNote(repro.MessageRepaired, repair))
			}
		}
	}
	return notes
}
