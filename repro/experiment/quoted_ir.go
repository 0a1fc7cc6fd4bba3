package experiment

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/irlisting"
	"github.com/backend-triage/triagebot/repro/llvmir"
)

const (
	quotedInputName  = "test.ll"
	quotedOutputName = "quoted-output.ll"
	maxQuotedPairs   = 4
)

// A quotedPair is the text of a module and of what the report says became of it. The output is
// empty if the source has both sides, as @src and @tgt.
type quotedPair struct{ source, output string }

func (t *irTester) listQuotedPairs() []quotedPair {
	var pairs []quotedPair
	addSelfPair := func(text string) {
		if strings.Contains(text, "tgt") && strings.Contains(text, "src") && !slices.Contains(pairs, quotedPair{source: text}) {
			pairs = append(pairs, quotedPair{source: text})
		}
	}
	for _, listing := range t.listings {
		if listing.Source >= 0 {
			pairs = append(pairs, quotedPair{t.listings[listing.Source].Text, listing.Text})
		} else {
			addSelfPair(listing.Text)
		}
	}
	// An attachment or a Compiler Explorer link is not part of the report's text.
	for _, source := range t.report.Sources {
		if listings := irlisting.Scan(source.Content); source.Language == repro.IR && len(listings) == 1 {
			addSelfPair(listings[0].Text)
		}
	}
	return pairs[:min(len(pairs), maxQuotedPairs)]
}

// isQuotedOutputOf reports whether the named function of t.output can be the output for source.
// Passes keep the names of parameters, so other names mean another test with the same function name.
func (t transformation) isQuotedOutputOf(source *llvmir.Function, name string) bool {
	output := t.output.FindFunction(name)
	if output == nil || name != source.Name {
		return output != nil
	}
	return t.output != t.source && slices.EqualFunc(source.Parameters, output.Parameters, func(a, b llvmir.Parameter) bool {
		// The translation of Alive2's notation renames numbered values.
		return strings.TrimPrefix(a.Name, "v.") == strings.TrimPrefix(b.Name, "v.")
	})
}

// testQuotedIR returns a counterexample to a transformation that the report quotes and calls wrong, or nil.
func (t *irTester) testQuotedIR(ctx context.Context) (*proof, error) {
	// In a report of a missed optimization, a pair is a proposal and not a compiler's output.
	isBlamed := t.claim.Kind == classify.WrongCode || t.claim.Kind == classify.Other && strings.Contains(t.report.Text, "doesn't verify")
	if !isBlamed {
		return nil, nil
	}
	var unconfirmed *proof
	for _, pair := range t.listQuotedPairs() {
		p, err := t.testQuotedPair(ctx, pair)
		if err != nil || p != nil && p.disagreement == "" {
			return p, err
		}
		if unconfirmed == nil {
			unconfirmed = p
		}
	}
	return unconfirmed, nil
}

func (t *irTester) testQuotedPair(ctx context.Context, texts quotedPair) (*proof, error) {
	buildPlan := t.Planner.NewOptPlan(t.report.Subject, repro.File{Name: quotedInputName, Content: texts.source})
	buildPlan, source, err := t.loadModule(ctx, buildPlan)
	if source == nil {
		return nil, err
	}
	pair := transformation{source: source, output: source, isQuoted: true}
	if texts.output != "" {
		variants := []string{
			irlisting.CompleteOutput(texts.output, source), irlisting.CompleteOutput(irlisting.TranslateAlive2(texts.output), source),
		}
		loaded, output, err := t.loadFirstModule(ctx, buildPlan, variants)
		if output == nil {
			return nil, err
		}
		pair.output = output
		buildPlan.Files = append(slices.Clip(buildPlan.Files), repro.File{Name: quotedOutputName, Content: loaded.Files[0].Content})
	}
	report := t.compare(pair)
	// An excerpt may omit the attributes that allow a call to be removed.
	report.Counterexamples = slices.DeleteFunc(report.Counterexamples, func(c difftest.Counterexample) bool {
		return c.Violation == difftest.WrongCalls
	})
	return t.selectProof(ctx, buildPlan, pair, report, true)
}

// newQuotedOutcome returns the outcome of quoted, with the runs of released, in which no release fails.
func (s session) newQuotedOutcome(ctx context.Context, quoted *proof, released Outcome) (Outcome, error) {
	outcome := Outcome{Evidence: repro.Evidence{Reported: released.Reported, Files: quoted.buildPlan.Files}}
	if released.hasUsableRun() {
		outcome.Runs = released.Runs
	}
	outcome.addProof(quoted, repro.QuotedSource)
	err := s.addReplay(ctx, &outcome, quoted, outcome.Files[len(outcome.Files)-1].Name)
	return outcome, err
}
