package experiment

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/irlisting"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/testinput"
)

// An irTester compares IR with IR. Releases often print the same module, so it interprets each text once.
type irTester struct {
	session
	listings   []irlisting.Listing
	references map[string][]*difftest.Reference
	reports    map[[2]string]difftest.Report
}

func (s session) newIRTester() *irTester {
	return &irTester{
		session: s, listings: irlisting.Scan(s.report.Text),
		references: map[string][]*difftest.Reference{}, reports: map[[2]string]difftest.Report{},
	}
}

// A transformation is a module before and after optimization.
type transformation struct {
	source, output *llvmir.Module
	// isQuoted is set if the report gives the output. Then @tgt, if it is defined, is the output for @src.
	isQuoted bool
}

// findOutputName returns the name in t.output of the source's function with the given name.
func (t transformation) findOutputName(name string) string {
	for _, function := range t.output.Functions {
		if t.isQuoted && function.IsDefinition() && irlisting.FindSourceName(function.Name) == name {
			return function.Name
		}
	}
	return name
}

// stripHeader drops the lines of module that name its file.
func stripHeader(module *llvmir.Module) string {
	if _, rest, hasName := strings.Cut(module.Text, "\nsource_filename = "); hasName {
		_, rest, _ = strings.Cut(rest, "\n")
		return rest
	}
	return module.Text
}

func (t *irTester) findReferences(module *llvmir.Module) []*difftest.Reference {
	key := stripHeader(module)
	if _, isCached := t.references[key]; !isCached {
		t.references[key] = t.newReferences(module, testinput.Options{Count: interpretedInputCount, Poison: true})
	}
	return t.references[key]
}

// compare checks each tested function of pair.
func (t *irTester) compare(pair transformation) difftest.Report {
	key := [2]string{stripHeader(pair.source), stripHeader(pair.output)}
	report, isCached := t.reports[key]
	if isCached && !pair.isQuoted {
		return report
	}
	report = difftest.Report{}
	for _, reference := range t.findReferences(pair.source) {
		if name := pair.findOutputName(reference.Function.Name); !pair.isQuoted || pair.isQuotedOutputOf(reference.Function, name) {
			report.Merge(reference.CheckIR(pair.output, name))
		}
	}
	if !pair.isQuoted {
		t.reports[key] = report
	}
	return report
}

// compareOnInput checks one function of pair on the input of an earlier counterexample.
func compareOnInput(pair transformation, earlier difftest.Counterexample, signature *llvmir.Type) difftest.Report {
	function := pair.source.FindFunction(earlier.Function)
	if function == nil || !function.IsDefinition() || !function.Type.Equal(signature) {
		return difftest.Report{}
	}
	reference := difftest.NewReference(pair.source, function, []execution.Input{earlier.Input}, difftest.DefaultStepLimit)
	return reference.CheckIR(pair.output, pair.findOutputName(function.Name))
}

// A proof is a counterexample to a transformation, with the outcome of its confirmation.
type proof struct {
	transformation
	difftest.Counterexample
	// buildPlan has the source as its first file.
	buildPlan plan.BuildPlan
	// confirmedBy names the llc that confirmed an observable violation. If it could not, disagreement says why.
	confirmedBy, disagreement string
}

func (p *proof) getSignature() *llvmir.Type { return p.source.FindFunction(p.Function).Type }

// selectProof returns the strongest counterexample of report that stands, or else the first one
// whose confirmation failed, or nil. Machine code cannot confirm new poison or undefined behavior,
// so those count only if the report blames the transformation.
func (s session) selectProof(
	ctx context.Context, buildPlan plan.BuildPlan, pair transformation, report difftest.Report, isBlamed bool,
) (*proof, error) {
	const maxConfirmations = 3
	var unconfirmed *proof
	for index, counterexample := range report.Counterexamples {
		p := &proof{transformation: pair, Counterexample: counterexample, buildPlan: buildPlan}
		switch {
		case !counterexample.Violation.IsObservable() && isBlamed:
			return p, nil
		case !counterexample.Violation.IsObservable(), index >= maxConfirmations:
			continue
		}
		if err := s.confirm(ctx, p); err != nil || p.disagreement == "" {
			return p, err
		}
		if unconfirmed == nil {
			unconfirmed = p
		}
	}
	return unconfirmed, nil
}

// confirm compiles both sides of p with llc -O0, and checks that they do what the interpreter says.
func (s session) confirm(ctx context.Context, p *proof) error {
	if p.Function == "main" && p.ExpectedResult.Output+p.ActualResult.Output != "" {
		return s.confirmOutput(ctx, p)
	}
	resultType := p.getSignature().Element
	// The two modules usually agree with the host's data layout, so the host stands in for a target that cannot run.
	hasSameTriple := func(a, b plan.BuildPlan) bool { return a.Triple == b.Triple }
	for _, buildPlan := range slices.CompactFunc([]plan.BuildPlan{p.buildPlan, {}}, hasSameTriple) {
		chain, missing := s.findNewestToolchain(buildPlan.ToUnoptimizedCode(""))
		if missing != "" {
			p.disagreement = missing + " is not installed"
			return nil
		}
		before, err := s.runUnoptimized(ctx, buildPlan, chain, p.source, p.Function, p.Input)
		if err != nil {
			return err
		}
		after, err := s.runUnoptimized(ctx, buildPlan, chain, p.output, p.findOutputName(p.Function), p.Input)
		switch {
		case err != nil:
			return err
		case before.Status == execution.Unsupported || after.Status == execution.Unsupported:
			p.disagreement = cmp.Or(before.Diagnostic, after.Diagnostic).Format()
			continue
		case !difftest.Refines(resultType, p.ExpectedResult, before):
			p.disagreement = "the machine code of the input does not give " + p.Expected
		case !difftest.Refines(resultType, p.ActualResult, after) || difftest.Refines(resultType, p.ExpectedResult, after):
			p.disagreement = "the machine code of the output does not give " + p.Actual
		default:
			p.confirmedBy, p.disagreement = chain.Name, ""
		}
		return nil
	}
	return nil
}

// addProof records p in o. source is the name of the toolchain whose output is wrong, or repro.QuotedSource.
func (o *Outcome) addProof(p *proof, source string) {
	o.Observed, o.Counterexample = repro.Miscompile, newCounterexample(p.Counterexample, source)
	o.addEnvironmentNote(p.Counterexample)
	switch {
	case p.disagreement != "":
		note := repro.NewNote(repro.InterpreterUnconfirmed).WithQuote(p.disagreement)
		o.Checks = append(o.Checks, repro.Check{Note: note, Status: repro.Suspect})
	case p.confirmedBy != "":
		o.addNotes(repro.NewNote(repro.InterpreterConfirmed, p.confirmedBy))
	case p.Diagnostic != nil:
		o.addNotes(repro.NewNote(repro.RuleViolated).WithQuote(p.Diagnostic.Format()))
	default:
		o.addNotes(repro.NewNote(repro.UndefinedValuePropagated))
	}
}
