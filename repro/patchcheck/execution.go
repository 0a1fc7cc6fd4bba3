package patchcheck

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/asmlisting"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/internal/parallel"
	"github.com/backend-triage/triagebot/repro/patchcheck/lit"
)

// A listing is the new or changed CHECK lines of one function under one RUN line.
type listing struct {
	asmlisting.Expectation
	path, function string
	llc            repro.Command
	module         *testModule
}

// checkExecution runs the assembly that c's tests expect against their IR.
func (s *session) checkExecution(ctx context.Context, c *commit) (repro.PatchCheck, error) {
	var listings []listing
	for _, t := range c.tests {
		listings = append(listings, listChangedListings(t)...)
	}
	if len(listings) == 0 {
		isUnknown := func(t test) bool { return t.problem == repro.TestNotRebuilt && path.Ext(t.Name) == ".ll" }
		if slices.ContainsFunc(c.tests, isUnknown) {
			return newCheck(repro.ListingExecutes, repro.CheckSkipped, repro.AssemblyNotRebuilt), nil
		}
		return newCheck(repro.ListingExecutes, repro.CheckSkipped, repro.AssemblyAbsent), nil
	}
	const minListingCount = 4
	selected := selectListings(listings, max(maxListingCount/len(s.commits), minListingCount))
	results, err := parallel.Map(ctx, selected, s.runListing)
	if err != nil {
		return repro.PatchCheck{}, err
	}
	check := repro.PatchCheck{Name: repro.ListingExecutes, State: repro.CheckSkipped, Reason: repro.NewNote(repro.AssemblyNotRun)}
	for index, result := range results {
		item := newExecutionItem(selected[index], result)
		// The caller comes from an unpatched toolchain, so a changed ABI would look like a miscompile.
		isProven := result.IsWrongValue && !c.changesABI() && (!result.DependsOnABI || result.IsCallerRecent)
		if item.State == repro.CheckFailed && countItems(check.Items, repro.CheckFailed) == 0 {
			item.Replay = &repro.Replay{
				Files: result.Evidence.Files, Commands: result.Evidence.Commands, Expectation: result.Evidence.Expectation,
			}
		}
		check.Items, check.IsProven = append(check.Items, item), check.IsProven || isProven
	}
	switch passedCount := countItems(check.Items, repro.CheckPassed); {
	case check.IsProven:
		check.State, check.Reason = repro.CheckFailed, repro.NewNote(repro.AssemblyWrong)
	case countItems(check.Items, repro.CheckFailed) > 0:
		check.State, check.Reason = repro.CheckFailed, repro.NewNote(repro.AssemblyWrongForABI)
	case passedCount > 0:
		check.State = repro.CheckPassed
		check.Reason = repro.NewNote(repro.AssemblyAgrees, strconv.Itoa(passedCount), strconv.Itoa(len(listings)))
	}
	return check, nil
}

func (s *session) runListing(ctx context.Context, l listing) (experiment.AssemblyResult, error) {
	if l.Problem != "" {
		return experiment.AssemblyResult{Refusal: "a CHECK line leaves the assembly open: " + l.Problem}, nil
	}
	return s.Environment.TestExpectedAssembly(ctx, experiment.ExpectedAssembly{
		LLC: l.llc, Function: l.function, Assembly: l.Text,
		Module: repro.File{Name: "test.ll", Content: l.module.extractFunction(l.function)},
	})
}

func newExecutionItem(l listing, result experiment.AssemblyResult) repro.CheckItem {
	item := repro.CheckItem{State: repro.CheckPassed, Reason: repro.NewNote(repro.FunctionAgrees), Path: l.path, Line: l.Line}
	if item.Counterexample = result.Evidence.Counterexample; item.Counterexample != nil {
		item.State, item.Reason = repro.CheckFailed, repro.NewNote(repro.FunctionWrong)
	} else if result.Refusal != "" {
		item.State, item.Reason = repro.CheckSkipped, repro.NewNote(repro.FunctionNotRun).WithQuote(result.Refusal)
	}
	return item
}

var abiPattern = lazyregexp.New(`\b(?:ps)?ABI\b|(?i:calling[ -]?conv|CallLowering|data ?layout)`)

// changesABI reports whether c may change how arguments are passed.
func (c commit) changesABI() bool {
	return abiPattern().MatchString(c.Subject+"\n"+c.Description) || slices.ContainsFunc(c.Changes, func(change ingest.Change) bool {
		return !isInTestSuite(change.Path) && (abiPattern().MatchString(change.Path) ||
			text.ContainsAny(change.Diff, "LowerFormalArguments", "LowerReturn", "LowerCall(", "ForCallingConv", "addRegisterClass"))
	})
}

// listChangedListings returns the listings of t that its previous content lacks. RUN lines that share a listing give it once.
func listChangedListings(t test) []listing {
	if t.problem != "" || repro.DetectLanguage(t.Name) != repro.IR {
		return nil
	}
	var listings []listing
	isListed := map[string]bool{}
	for _, compilation := range lit.Parse(t.Content).ListCompilations() {
		source, err := compilation.Preprocess(t.Content)
		if err != nil {
			continue
		}
		module := parseTestModule(source)
		current := asmlisting.ParseExpectations(t.Content, compilation.Prefixes)
		previous := asmlisting.ParseExpectations(t.previousContent, compilation.Prefixes)
		for _, name := range module.names {
			label := name
			if _, isFound := current[label]; !isFound {
				label = "_" + name
			}
			expectation, isFound := current[label]
			// A listing that is right for one pointer width may be wrong for another.
			key := fmt.Sprint(expectation.Line, findArchitecture(compilation.LLC))
			if isFound && expectation.Text != previous[label].Text && !isListed[key] && asmlisting.Parse(expectation.Text).IsAssembly() {
				isListed[key] = true
				listings = append(listings, listing{
					Expectation: expectation, path: t.Name, function: name, llc: compilation.LLC, module: module,
				})
			}
		}
	}
	return listings
}

func findArchitecture(llc repro.Command) string {
	architecture, _, _ := strings.Cut(command.FindFlagValue(llc.Flags, "mtriple"), "-")
	return architecture
}

// selectListings returns at most limit listings, evenly spaced among those that can be run. If none can, it returns the first.
func selectListings(listings []listing, limit int) []listing {
	exact := slices.DeleteFunc(slices.Clone(listings), func(l listing) bool { return l.Problem != "" })
	if len(exact) == 0 {
		return listings[:1]
	}
	selected := make([]listing, min(limit, len(exact)))
	for index := range selected {
		selected[index] = exact[index*len(exact)/len(selected)]
	}
	return selected
}
