package experiment

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/kernel"
	"github.com/backend-triage/triagebot/repro/plan"
)

// compiledOnly is the Where of a release whose code was inspected and not run.
const compiledOnly = "compiled only"

// gpuListings is the assembly of one build plan from every release. That a release emits what the report
// quotes does not show that the code is wrong, so these facts never make a run fail or pass.
type gpuListings struct {
	attempts []attempt
	// parsed has one entry per attempt.
	parsed []kernel.Listing
	// matches has the quotes that some release emits, and unmatched the others.
	matches   []quoteMatch
	unmatched []kernel.Quote
}

type quoteMatch struct {
	kernel.Quote
	// isEmitted has one entry per attempt.
	isEmitted []bool
}

func (l gpuListings) hasCode() bool { return slices.ContainsFunc(l.attempts, attempt.isCompiled) }

func (s session) compileGPUListings(ctx context.Context, buildPlan plan.BuildPlan, quotes []kernel.Quote) (l gpuListings, err error) {
	if !buildPlan.IsNVPTX() && !buildPlan.IsAMDGPU() {
		return l, nil
	}
	chains, _ := s.Planner.ListToolchains(buildPlan)
	if l.attempts, err = s.runOnEach(ctx, buildPlan, chains, runOptions{collectListing: true}); err != nil {
		return gpuListings{}, err
	}
	l.parsed = make([]kernel.Listing, len(l.attempts))
	for index, a := range l.attempts {
		if a.isCompiled() {
			l.parsed[index] = kernel.ParseListing(a.listing)
		}
	}
	for _, quote := range quotes {
		match := quoteMatch{Quote: quote}
		for _, listing := range l.parsed {
			match.isEmitted = append(match.isEmitted, listing.Contains(quote))
		}
		if slices.Contains(match.isEmitted, true) {
			l.matches = append(l.matches, match)
		} else {
			l.unmatched = append(l.unmatched, quote)
		}
	}
	slices.SortStableFunc(l.matches, func(a, b quoteMatch) int { return int(a.Mark - b.Mark) })
	return l, nil
}

// addGPUQuoteNotes notes which releases emit the instructions that the report quotes, with the first of buildPlans in which any does.
func (s session) addGPUQuoteNotes(ctx context.Context, o *Outcome, buildPlans []plan.BuildPlan) error {
	quotes := kernel.FindQuotes(s.report.Text)
	if len(quotes) == 0 || len(buildPlans) == 0 {
		return nil
	}
	listings, err := s.compileGPUListings(ctx, buildPlans[0], quotes)
	if len(listings.matches) > 0 {
		o.addNotes(listings.listQuoteNotes()...)
	}
	return err
}

// addListingFacts adds what l shows to o. If o has no runs, each release gets one that is not usable and describes its code.
func (s session) addListingFacts(ctx context.Context, o *Outcome, l gpuListings) error {
	if len(l.attempts) == 0 || o.Counterexample != nil && len(l.matches) == 0 {
		return nil
	}
	if !l.hasCode() {
		if len(o.Runs) == 0 {
			s.describeFailedBuilds(o, l.attempts)
		}
		return nil
	}
	if o.Counterexample != nil {
		l.unmatched = nil
		o.addNotes(l.listQuoteNotes()...)
		return nil
	}
	o.addNotes(l.listQuoteNotes()...)
	if len(l.matches) == 0 {
		o.addNotes(l.listChangeNotes()...)
	}
	findings, err := s.validateGPUListings(ctx, o, l.attempts)
	if err != nil || len(o.Runs) > 0 {
		return err
	}
	var results series
	for index, a := range l.attempts {
		detail := describeFailedBuild(a)
		if a.isCompiled() {
			a.where, detail = compiledOnly, l.describeCode(index)+findings[index]
		} else if a.compile.Status == judge.Crashed {
			a.where = compiledOnly
		}
		results.add(a, repro.Unusable, detail)
	}
	compiled := l.listCompiledIndexes()
	shown := l.attempts[compiled[len(compiled)-1]]
	o.Runs, o.Files, o.Commands = results.runs, shown.buildPlan.Files, s.Planner.FormatCommands(shown.buildPlan, shown.toolchain)
	o.Gaps = slices.Concat(o.Gaps, shown.buildPlan.Gaps)
	o.addNotes(shown.buildPlan.Notes...)
	return nil
}

func describeFailedBuild(a attempt) string {
	if a.compile.Status == judge.Crashed {
		return "crashes: " + a.compile.Detail
	}
	return a.compile.Detail
}

// describeFailedBuilds gives o the runs of attempts, none of which compiled. Then no device could have run them.
func (s session) describeFailedBuilds(o *Outcome, attempts []attempt) {
	var results series
	for _, a := range attempts {
		results.add(a, repro.Unusable, describeFailedBuild(a))
	}
	*o = s.newOutcome(results)
}

func (l gpuListings) listQuoteNotes() []repro.Note {
	const maxNoteCount = 3
	var notes []repro.Note
	for _, match := range l.matches[:min(len(l.matches), maxNoteCount)] {
		var emitters, others []string
		for index, a := range l.attempts {
			if match.isEmitted[index] {
				emitters = append(emitters, a.toolchain.Name)
			} else if a.isCompiled() {
				others = append(others, a.toolchain.Name)
			}
		}
		notes = append(notes, newEmittersNote(match.Mark, match.ListInstructions(), emitters, others))
	}
	isBlamed := func(quote kernel.Quote) bool { return quote.Mark != repro.Good }
	if index := slices.IndexFunc(l.unmatched, isBlamed); index >= 0 && (len(l.matches) == 0 || l.matches[0].Mark == repro.Good) {
		quote := abbreviateInstructions(l.unmatched[index].ListInstructions())
		notes = append(notes, repro.NewNote(repro.ListingNotEmitted).WithQuote(quote))
	}
	return notes
}

func (l gpuListings) listCompiledIndexes() (indexes []int) {
	for index, a := range l.attempts {
		if a.isCompiled() {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// listChangeNotes returns the newest differences between successive releases' code.
func (l gpuListings) listChangeNotes() (notes []repro.Note) {
	const maxNoteCount = 2
	compiled := l.listCompiledIndexes()
	getName := func(position int) string { return l.attempts[compiled[position]].toolchain.Name }
	for position := len(compiled) - 1; position > 0 && len(notes) < maxNoteCount; position-- {
		if older, newer := l.parsed[compiled[position-1]], l.parsed[compiled[position]]; !older.Equal(newer) {
			notes = append(notes, repro.NewNote(repro.CodeChanged, getName(position-1), getName(position)).WithQuote(older.Diff(newer)))
		}
	}
	if len(notes) == 0 && len(compiled) > 1 {
		return []repro.Note{repro.NewNote(repro.CodeUnchanged, getName(0), getName(len(compiled)-1))}
	}
	return notes
}

// numberVariants returns a number from 1 for each element, which is the same for equal ones.
func numberVariants[T any](elements []T, isEqual func(a, b T) bool) []int {
	var distinct []T
	numbers := make([]int, len(elements))
	for position, element := range elements {
		numbers[position] = 1 + slices.IndexFunc(distinct, func(other T) bool { return isEqual(other, element) })
		if numbers[position] == 0 {
			distinct = append(distinct, element)
			numbers[position] = len(distinct)
		}
	}
	return numbers
}

// describeCode says which quotes the attempt at index emits or, if no release emits any, which releases have the same code.
func (l gpuListings) describeCode(index int) string {
	if len(l.matches) == 0 {
		compiled := l.listCompiledIndexes()
		variants := numberVariants(compiled, func(a, b int) bool { return l.parsed[a].Equal(l.parsed[b]) })
		if slices.Max(variants) == 1 {
			return "compiles"
		}
		return fmt.Sprintf("emits code variant %d", variants[slices.Index(compiled, index)])
	}
	names := map[repro.Mark]string{repro.Bad: "the reported code", repro.Unmarked: "the quoted code", repro.Good: "the expected code"}
	var emitted []string
	for position, match := range l.matches {
		// Of several quotes with one mark, the notes tell which is which.
		isFirst := position == 0 || l.matches[position-1].Mark != match.Mark
		if isFirst && match.isEmitted[index] {
			emitted = append(emitted, names[match.Mark])
		}
	}
	if len(emitted) == 0 {
		return "does not emit " + names[l.matches[0].Mark]
	}
	return "emits " + strings.Join(emitted, " and ")
}

// validateGPUListings runs the machine verifier and an assembler on each release's code, and notes the newest rejection
// by each. It returns for each attempt the end of a sentence that gives their findings, or "".
func (s session) validateGPUListings(ctx context.Context, o *Outcome, attempts []attempt) ([]string, error) {
	probes, err := parallel.Map(ctx, attempts, s.validateGPUListing)
	if err != nil {
		return nil, err
	}
	findings, isNoted := make([]string, len(attempts)), map[string]bool{}
	for index, results := range slices.Backward(probes) {
		for position, result := range results {
			probe := repro.Probe{Change: result.name, Toolchain: attempts[index].toolchain.Name, Detail: "accepts it"}
			if result.rejection == "" {
				o.Probes = append(o.Probes, probe)
				if position > 0 { // The machine verifier comes first, and nearly always accepts.
					findings[index] += "; " + result.name + " accepts it"
				}
				continue
			}
			findings[index] += "; " + result.name + " rejects it"
			if !isNoted[result.name] {
				isNoted[result.name] = true
				o.addNotes(repro.NewNote(repro.OutputRejected, probe.Toolchain, result.name).WithQuote(result.rejection))
			}
		}
	}
	return findings, nil
}

// isPTXASMismatch reports whether log objects only to our choice of ptxas or of a processor, and so does not judge the code.
func isPTXASMismatch(log string, buildPlan plan.BuildPlan) bool {
	return text.ContainsAny(log, "Unsupported .version", "Unsupported .target", "is not defined for option") ||
		!buildPlan.NamesGPU() && text.ContainsAny(log, "requires .target", "not supported on .target")
}

type validation struct{ name, rejection string }

func (s session) validateGPUListing(ctx context.Context, a attempt) (results []validation, _ error) {
	if !a.isCompiled() {
		return nil, nil
	}
	for _, validator := range s.Planner.ListValidators(a.buildPlan, a.toolchain, a.listing) {
		outcome, err := s.Runner.Run(ctx, validator.Job)
		if err != nil {
			return nil, fmt.Errorf("running %s: %w", validator.Name, err)
		}
		exit, result := outcome.Last(), validation{name: validator.Name}
		if exit.Limit != "" || isPTXASMismatch(exit.Stderr, a.buildPlan) {
			continue
		}
		if !exit.OK() {
			result.rejection = judge.ParseCompilation(validator.Job.Steps, outcome.Exits).Detail
		}
		results = append(results, result)
	}
	return results, nil
}
