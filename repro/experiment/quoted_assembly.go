package experiment

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/asmlisting"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/repro/extract"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// The two patterns for the argument registers that a function's signature leaves unused.
const (
	firstFiller  = 0x9E37_79B9_7F4A_7C15
	secondFiller = 0x3C6E_F372_FE94_F82B
)

// A listingTest runs one quoted listing as one function of a machineTest.
type listingTest struct {
	*machineTest
	listing   extract.QuotedAssembly
	reference *difftest.Reference
	features  []string
	// isFromTest is set for the CHECK lines of a test, whose RUN line states the target and the ABI.
	isFromTest bool
	// hasThunk is set if the listing is of a function with scalable vectors, which the release's object calls.
	hasThunk bool
}

// testQuotedAssembly returns the outcome of a listing that is wrong. If there is none, it returns
// fallback, with notes on the listings. No release in tests has a confirmed counterexample.
func (s session) testQuotedAssembly(
	ctx context.Context, listings []extract.QuotedAssembly, hints plan.Hints, tests []*machineTest, fallback Outcome,
) (Outcome, error) {
	refusal, hasRun := "", false
	for _, test := range s.pairListings(listings, hints, tests) {
		p, reason, err := s.runListing(ctx, test)
		if err != nil {
			return Outcome{}, err
		}
		if p != nil {
			return s.newListingOutcome(ctx, test, hints, p)
		}
		refusal, hasRun = cmp.Or(refusal, reason), hasRun || reason == ""
	}
	if hasRun {
		fallback.addNotes(repro.NewNote(repro.ListingAgrees))
	} else if refusal != "" {
		fallback.addNotes(repro.NewNote(repro.ListingNotRun).WithQuote(refusal))
	}
	if len(tests) == 0 {
		return fallback, nil
	}
	notes, err := s.findEmittingReleases(ctx, listings, hints, tests)
	fallback.addNotes(notes...)
	return fallback, err
}

// newListingOutcome returns the outcome in which p shows that t's listing is wrong.
func (s session) newListingOutcome(ctx context.Context, t listingTest, hints plan.Hints, p *machineProof) (Outcome, error) {
	outcome, _, err := s.evaluateMachineTest(ctx, t.machineTest)
	if err != nil {
		return Outcome{}, err
	}
	outcome.Gaps = slices.Clone(t.buildPlan.Gaps)
	s.addMachineProof(&outcome, p, repro.QuotedSource)
	// A release whose code could not be checked may still generate the listing.
	if slices.ContainsFunc(t.runs, func(run machineRun) bool { return run.hasObject() && run.report.ComparedCount == 0 }) {
		var notes []repro.Note
		notes, err = s.findEmittingReleases(ctx, []extract.QuotedAssembly{t.listing}, hints, []*machineTest{t.machineTest})
		outcome.addNotes(notes...)
	}
	return outcome, err
}

// pairListings returns each listing that may be wrong, with each function that it may implement.
func (s session) pairListings(listings []extract.QuotedAssembly, hints plan.Hints, tests []*machineTest) []listingTest {
	const maxPairCount = 16
	var pairs []listingTest
	isPaired := map[string]bool{}
	for _, test := range tests {
		source := test.buildPlan.Files[0].Content
		if isPaired[source] || !slices.ContainsFunc(test.runs, machineRun.hasObject) {
			continue
		}
		isPaired[source] = true
		for _, listing := range listings {
			if !s.isBlamedListing(listing, test.buildPlan.Family()) {
				continue
			}
			for _, reference := range test.references {
				pairs = append(pairs, listingTest{
					machineTest: test, listing: listing, reference: reference,
					features: s.Planner.ListImpliedFeatures(test.buildPlan, hints),
				})
			}
		}
	}
	return pairs[:min(len(pairs), maxPairCount)]
}

// isBlamedListing reports whether the report presents listing as the output of family's compiler that it complains of.
func (s session) isBlamedListing(listing extract.QuotedAssembly, family toolchain.Family) bool {
	caption := strings.ToLower(listing.Caption)
	otherNames := []string{"gcc", "g++ ", "msvc", "icc"}
	if family == toolchain.GCC {
		otherNames = []string{"clang", "llvm", "msvc", "icc"}
	}
	if listing.Mark == repro.Good || text.ContainsAny(strings.ReplaceAll(caption, "clang++", "clang"), otherNames...) {
		return false
	}
	// Outside a report of wrong code, a listing that follows no command may be a proposal.
	return s.claim.Kind == classify.WrongCode || listing.Mark == repro.Bad || text.ContainsAny(caption, "llc -", "clang -", "gcc -")
}

// runListing returns a confirmed counterexample to t's listing. Otherwise refusal says why the listing
// could not be tested, and is empty if it gave the expected result on every input.
func (s session) runListing(ctx context.Context, t listingTest) (_ *machineProof, refusal string, _ error) {
	p, hasLabel, refusal, err := s.buildListing(ctx, t)
	if p == nil {
		return nil, refusal, err
	}
	p.subject.program.Filler = firstFiller
	report, err := t.reference.Check(ctx, p.subject)
	// A signal is more likely to come from how the listing was linked than from its instructions.
	index := slices.IndexFunc(report.Counterexamples, func(c difftest.Counterexample) bool {
		return c.Violation == difftest.WrongResult || t.isFromTest
	})
	switch {
	case err != nil:
		return nil, "", err
	case index < 0 && len(report.Counterexamples) > 0:
		return nil, summarizeCounterexample(report.Counterexamples[0]), nil
	case index < 0 && report.Unknown != nil:
		return nil, report.Unknown.Rule, nil
	case index < 0:
		return nil, "", nil
	}
	p.Counterexample = report.Counterexamples[index]
	if refusal := s.checkListingABI(t, hasLabel, countAgreements(t.reference, p.subject.launch.Results)); refusal != "" {
		return nil, refusal, nil
	}
	refusal, err = s.confirmListing(ctx, t, p)
	if err != nil || refusal != "" {
		return nil, refusal, err
	}
	return p, "", nil
}

// extractListing returns t's listing as source for an assembler. The error says why it cannot be run.
func (s session) extractListing(t listingTest) (asmlisting.Function, error) {
	backend, _ := s.Planner.FindTarget(t.buildPlan)
	symbols, _ := listSymbols(t.reference.Module)
	symbol := t.reference.Function.Name
	if t.hasThunk {
		symbol += scalableSuffix
	}
	function, err := t.listing.ExtractFunction(backend.ID, symbol, symbols)
	switch {
	case err != nil:
		return function, err
	case !function.HasLabel && len(t.references) > 1:
		return function, errors.New("the listing does not name its function")
	}
	return function, s.checkListingSource(t)
}

// buildListing assembles t's listing, and returns a proof that has only its builds and its subject.
func (s session) buildListing(ctx context.Context, t listingTest) (_ *machineProof, hasLabel bool, refusal string, _ error) {
	module := t.reference.Module
	function, reason := s.extractListing(t)
	if reason != nil {
		return nil, false, reason.Error(), nil //nolint:nilerr // A refusal is evidence, and not a fault of the runner.
	}
	runIndex := len(t.runs) - 1
	for !t.runs[runIndex].hasObject() {
		runIndex--
	}
	compiled := t.runs[runIndex].machineBuild
	compiled.module, compiled.program.UpperBits = module, 0
	if t.isFromTest {
		compiled.program.UpperBits = upperBitsPattern
	}
	assembled, err := s.assembleListing(ctx, t.buildPlan.ToAssembledObject(function.Source, t.listAssemblerFeatures()))
	if err != nil || assembled.compile.Status != judge.Finished {
		return nil, false, "it does not assemble: " + assembled.compile.Detail, err
	}
	p := &machineProof{runIndex: runIndex, builds: []machineBuild{{attempt: assembled, module: module}}}
	p.subject = s.newMachineSubject(compiled, t.reference.Function.Name)
	if !t.isFromTest {
		p.subject.requireStableABI()
	}
	if p.subject.refusal != "" {
		return nil, false, p.subject.refusal, nil
	}
	p.subject.program.Objects = []repro.File{{Name: assembled.buildPlan.Last().Output, Content: assembled.listing}}
	if _, definitionCount := listSymbols(module); definitionCount > 1 || t.hasThunk {
		// A release's object supplies the module's other functions and its variables.
		p.subject.program.Objects = append(p.subject.program.Objects, compiled.program.Objects...)
		p.builds = append(p.builds, compiled)
	}
	return p, function.HasLabel, "", nil
}

// listAssemblerFeatures returns t.features, and on RISC-V those of the function, from which llvm-mc derives the object's float ABI.
// A test's listing gets all of the function's features.
func (t listingTest) listAssemblerFeatures() []string {
	features := slices.Clone(t.features)
	attribute := t.reference.Function.Attributes.Find("target-features")
	if attribute != nil && (t.isFromTest || strings.HasPrefix(t.buildPlan.Triple, "riscv")) {
		for feature := range strings.SplitSeq(attribute.Argument, ",") {
			if feature == "+f" || feature == "+d" || t.isFromTest && strings.HasPrefix(feature, "+") {
				features = append(features, feature[1:])
			}
		}
	}
	return features
}

// assembleListing runs buildPlan, which is one llvm-mc command, on the newest release.
func (s session) assembleListing(ctx context.Context, buildPlan plan.BuildPlan) (attempt, error) {
	chain, missing := s.findNewestToolchain(buildPlan)
	if missing != "" {
		return attempt{compile: judge.CompileResult{Status: judge.Unsupported, Detail: missing + " is not installed"}}, nil
	}
	return s.runPlan(ctx, buildPlan, chain, runOptions{collectListing: true, isVerbatim: true})
}

func listSymbols(module *llvmir.Module) (symbols []string, definitionCount int) {
	for _, global := range module.Globals {
		symbols = append(symbols, global.Name)
		if global.Initializer != nil {
			definitionCount++
		}
	}
	for _, function := range module.Functions {
		symbols = append(symbols, function.Name)
		if function.IsDefinition() {
			definitionCount++
		}
	}
	return symbols, definitionCount
}
