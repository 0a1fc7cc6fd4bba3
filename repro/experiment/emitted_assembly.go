package experiment

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/asmlisting"
	"github.com/backend-triage/triagebot/repro/extract"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
)

// findEmittingReleases returns a note for each of the first few listings that some release generates in one of tests.
func (s session) findEmittingReleases(
	ctx context.Context, listings []extract.QuotedAssembly, hints plan.Hints, tests []*machineTest,
) ([]repro.Note, error) {
	const maxListingCount, maxTestCount, minInstructionCount = 3, 2, 2
	var notes []repro.Note
	emitted := map[*machineTest][]attempt{}
	for _, listing := range listings[:min(len(listings), maxListingCount)] {
		if len(listing.ListInstructions()) < minInstructionCount {
			continue
		}
		for _, test := range tests[:min(len(tests), maxTestCount)] {
			backend, _ := s.Planner.FindTarget(test.buildPlan)
			source := listing.FormatInstructions(backend.ID)
			printed, err := s.assembleListing(ctx,
				test.buildPlan.ToAssembledText(source, s.Planner.ListImpliedFeatures(test.buildPlan, hints)))
			if err != nil {
				return nil, err
			}
			if printed.compile.Status != judge.Finished {
				continue
			}
			if _, isCompiled := emitted[test]; !isCompiled {
				chains, _ := s.Planner.ListToolchains(test.buildPlan)
				emitted[test], err = s.runOnEach(ctx, test.buildPlan.WithTextOutput(), chains, runOptions{collectListing: true})
				if err != nil {
					return nil, err
				}
			}
			if note, isEmitted := describeEmitters(listing, asmlisting.Parse(printed.listing), emitted[test]); isEmitted {
				notes = append(notes, note)
				break
			}
		}
	}
	return notes, nil
}

// describeEmitters returns the note that names the attempts whose assembly contains printed, which is quoted in llc's syntax.
func describeEmitters(quoted extract.QuotedAssembly, printed asmlisting.Listing, attempts []attempt) (repro.Note, bool) {
	var emitters, others []string
	for _, a := range attempts {
		if asmlisting.Parse(a.listing).Contains(printed) {
			emitters = append(emitters, a.toolchain.Name)
		} else if a.compile.Status == judge.Finished {
			others = append(others, a.toolchain.Name)
		}
	}
	return newEmittersNote(quoted.Mark, quoted.ListInstructions(), emitters, others), len(emitters) > 0
}

// newEmittersNote returns the note that names the toolchains that do and do not generate instructions.
func newEmittersNote(mark repro.Mark, instructions, emitters, others []string) repro.Note {
	code := repro.ListingEmitted
	if mark == repro.Good {
		code = repro.ExpectedListingEmitted
	}
	releases := strings.Join(emitters, ", ")
	if len(others) > 0 {
		releases += ", and not by " + strings.Join(others, ", ")
	}
	return repro.NewNote(code, releases).WithQuote(abbreviateInstructions(instructions))
}

func abbreviateInstructions(instructions []string) string {
	const maxShownCount = 6
	if len(instructions) > maxShownCount {
		instructions = slices.Concat(instructions[:maxShownCount], []string{"…"})
	}
	return strings.Join(instructions, "\n")
}
