package digest

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

var update = flag.Bool("update", false, "rewrite testdata/week.txt")

// monday is one hour after the default due time.
var monday = time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)

func newBusyWeekInput() Input {
	in := Input{
		Scope: Scope{
			Project: "llvm", Sources: map[string]bool{"tracker": true, "list": false}, Targets: []string{"amdgpu", "riscv"},
		},
		Since: monday.Add(-week), Now: monday,
		Runners: []runner.State{
			{Up: true}, {Capabilities: runner.Capabilities{Machine: repro.Machine{Name: "gfx1100"}}, Since: monday.Add(-day)},
		},
	}
	builder := &weekBuilder{cases: map[string]triage.Case{}}
	builder.addExcludedCases()
	builder.addBugs()
	builder.addPatches()
	in.Cases = func(yield func(*storage.Summary, error) bool) {
		for _, summary := range builder.summaries {
			if !yield(summary, nil) {
				return
			}
		}
	}
	in.LoadCase = func(id string) (triage.Case, bool, error) { return builder.cases[id], true, nil }
	return in
}

// weekBuilder collects the cases of a week. The digest must omit each whose title starts with "HIDDEN".
type weekBuilder struct {
	summaries []*storage.Summary
	cases     map[string]triage.Case
}

// addCase adds a public crash that got finding ageInDays days ago, and returns its summary.
func (b *weekBuilder) addCase(title string, ageInDays int, finding repro.Finding) *storage.Summary {
	timestamp, number := monday.Add(-time.Duration(ageInDays)*day), len(b.summaries)+1
	summary := &storage.Summary{
		ID: fmt.Sprint("bug-", number), URL: fmt.Sprint("https://example.org/", number), Title: title, Public: true, Source: "tracker",
		Opened: timestamp, Stored: timestamp, VerdictChanged: timestamp, Targets: []string{"amdgpu"},
		Kind: classify.Crash, Verdict: finding.Verdict,
	}
	if finding.Review != nil {
		summary.Kind, summary.UnansweredSince = classify.Patch, timestamp
	} else {
		finding = publish.Describe(finding)
	}
	b.summaries = append(b.summaries, summary)
	b.cases[summary.ID] = triage.Case{ID: summary.ID, Public: true, Result: classify.Result{Kind: summary.Kind}, Finding: finding}
	return summary
}

// newFinding returns a crash's finding. results are those of llvm-18 and llvm-19.
func newFinding(verdict repro.Verdict, reason repro.Code, results ...repro.Result) repro.Finding {
	finding := repro.Finding{Verdict: verdict, Reasons: []repro.Note{repro.NewNote(reason)}}
	finding.Observed, finding.Reported.Family = repro.CompilerCrash, "llvm"
	for i, result := range results {
		finding.Runs = append(finding.Runs, repro.Run{
			Toolchain: fmt.Sprint("llvm-", 18+i), Version: fmt.Sprint(18+i, ".1.0"), Result: result,
		})
	}
	return finding
}

func newReproduced() repro.Finding {
	return newFinding(repro.Reproduced, repro.FailsOnNewest, repro.Fail, repro.Fail)
}

func newFixed() repro.Finding {
	return newFinding(repro.Fixed, repro.PassesOnLater, repro.Fail, repro.Pass)
}

const sharedFingerprint = "Cannot select: fsin"

func (b *weekBuilder) addExcludedCases() {
	private := b.addCase("HIDDEN private", 1, newReproduced())
	private.Public, private.Fingerprint = false, sharedFingerprint
	b.cases[b.addCase("HIDDEN made private meanwhile", 1, newReproduced()).ID] = triage.Case{Finding: newReproduced()}
	b.addCase("HIDDEN closed", 1, newFixed()).Closed = true
	b.addCase("HIDDEN other target", 1, newReproduced()).Targets = []string{"arm"}
	b.addCase("HIDDEN other project", 1, newReproduced()).Source = "elsewhere"
	b.addCase("HIDDEN old mail", 20, newFixed()).Source = "list"
	question := b.addCase("HIDDEN question", 1, newFinding(repro.NeedsInfo, repro.SourceMissing))
	c := b.cases[question.ID]
	question.Kind, c.Kind = classify.Other, classify.Other
	b.cases[question.ID] = c
	b.addCase("HIDDEN needs-info without a reason code", 1, repro.Finding{Verdict: repro.NeedsInfo})
	b.addCase("HIDDEN not-reproduced without a reason code", 1, repro.Finding{Verdict: repro.NotReproduced})
	for _, reason := range []repro.Code{repro.InputUnread, repro.NoAssertionsBuild, repro.NoAssertionsBuild, repro.BuildFailed} {
		b.addCase("HIDDEN gap of the bot", 1, newFinding(repro.Inconclusive, reason))
	}
	b.addCase("HIDDEN missing tool", 1, newFinding(repro.NoRunner, repro.ToolMissing))
	b.addCase("HIDDEN last week's gap", 8, newFinding(repro.Inconclusive, repro.NoAssertionsBuild))
}

var counterexample = &repro.Counterexample{Function: "scramble", Arguments: []string{"1"}, Expected: "32", Actual: "8", Target: "riscv64"}

func (b *weekBuilder) addBugs() {
	regression := newFinding(repro.Reproduced, repro.FailsOnNewest, repro.Pass, repro.Fail)
	regression.Signature = "Cannot select: fcos"
	regression.Cause = &repro.Cause{Pass: "machine-sink", Bisection: &repro.Bisection{
		Previous: repro.Revision{ID: "monday", Commit: "0123abc"}, First: repro.Revision{ID: "tuesday", Commit: "4567def"},
		CompareURL: "https://example.org/compare/0123abc...4567def",
	}}
	b.addCase("A regression", 1, regression)
	assertion := newFinding(repro.Reproduced, repro.FailsOnNewest, repro.Pass, repro.Fail)
	assertion.Reported.IsAssertion, assertion.Runs[1].Assertions = true, true
	b.addCase("An assertion that the passing release omits", 1, assertion).Regression = true
	b.addCase("<script>\x1b[31m\nUnsubscribe: here", 1, newReproduced()).URL = "javascript:alert(1)"
	b.addCase("A vague report", 2, newFinding(repro.NeedsInfo, repro.SourceMissing)).Fingerprint = sharedFingerprint
	b.addCase("The first of its kind", 9, newReproduced()).Fingerprint = sharedFingerprint

	confirmed := newFinding(repro.Confirmed, repro.QuotedOutputWrong)
	confirmed.Counterexample = counterexample
	b.addCase("Wrong quoted assembly", 1, confirmed)
	invalid := newFinding(repro.Invalid, repro.InvalidIR)
	invalid.Reasons[0] = repro.NewNote(repro.InvalidIR, "llvm-19").WithQuote("<script> does not dominate all uses")
	b.addCase("Broken IR", 1, invalid)
	b.addCase("No crash", 1, newFinding(repro.NotReproduced, repro.NoFailure, repro.Pass, repro.Pass))

	unversioned := newFixed()
	unversioned.Reasons = append(unversioned.Reasons, repro.NewNote(repro.VersionNotStated, "llvm-19"))
	b.addCase("A bug of an unknown version", 1, unversioned).Source = "list"
	bisected := newFixed()
	bisected.Cause = &repro.Cause{Bisection: &repro.Bisection{Fixed: true, First: repro.Revision{ID: "89abcde", Subject: "Expand fsin"}}}
	b.addCase("A bisected fix", 50, bisected)
	for i := range maxRows {
		b.addCase("An old bug", 100+i, newFixed())
	}
}

func (b *weekBuilder) addPatches() {
	addPatch := func(title string, ageInDays int, check repro.PatchCheck) {
		review := &repro.Review{Patches: []repro.PatchReview{{Checks: []repro.PatchCheck{check}}}}
		b.addCase(title, ageInDays, repro.Finding{Review: review})
	}
	skipped := repro.PatchCheck{Name: repro.Applies, State: repro.CheckSkipped}
	addPatch("HIDDEN fresh patch", 1, skipped)
	addPatch("HIDDEN old patch", 40, skipped)
	addPatch("HIDDEN unproven failure", 1, repro.PatchCheck{Name: repro.Applies, State: repro.CheckFailed})
	addPatch("An unchecked patch", 5, skipped)
	addPatch("A tested patch", 6, repro.PatchCheck{
		Name: repro.TestsFailBefore, State: repro.CheckPassed, Reason: repro.Note{Text: "The test fails without the patch."},
	})
	addPatch("A patch with wrong CHECK lines", 4, repro.PatchCheck{
		Name: repro.ListingExecutes, State: repro.CheckFailed, IsProven: true, Reason: repro.Note{Text: "The expected assembly is wrong."},
		Items: []repro.CheckItem{{State: repro.CheckFailed, Counterexample: counterexample}},
	})
}

func TestDigestMatchesGoldenFile(t *testing.T) {
	d, err := Build(newBusyWeekInput())
	if err != nil {
		t.Fatal(err)
	}
	rendered, err := d.Render(Links{
		DashboardURL: "https://triage.example.org", UnsubscribeURL: "https://example.org/unsubscribe?token=t",
	})
	if err != nil {
		t.Fatal(err)
	}
	actual := rendered.Subject + "\n\n" + rendered.Text
	if *update {
		if err := os.WriteFile("testdata/week.txt", []byte(actual), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	expected, err := os.ReadFile("testdata/week.txt")
	if diff := cmp.Diff(string(expected), actual); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for _, forbidden := range []string{"HIDDEN", "closed", "javascript:", "\x1b"} {
		if strings.Contains(rendered.Text+rendered.HTML, forbidden) {
			t.Errorf("the digest contains %q", forbidden)
		}
	}
	if !strings.Contains(rendered.HTML, "&lt;script&gt;") || strings.Contains(rendered.HTML, "<script") {
		t.Error("a title is not escaped in the HTML part")
	}
}

func TestEachWeekIsDueOnceWhenClocksChange(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	// 02:30 is skipped on one Sunday of the year, and occurs twice on another.
	for _, s := range []Schedule{{time.Sunday, 2, 30, berlin}, {time.Monday, 8, 0, berlin}, {time.Saturday, 23, 59, time.UTC}} {
		last, weeks := s.findLastDueTime(monday), 0
		for now := monday; now.Before(monday.Add(52 * week)); now = now.Add(10 * time.Minute) {
			due := s.findLastDueTime(now)
			if due.Equal(last) {
				continue
			}
			if gap := due.Sub(last); (gap-week).Abs() > time.Hour || due.Weekday() != s.Day ||
				now.Sub(due) >= 10*time.Minute || due.Minute() != s.Minute {
				t.Fatalf("%v: at %v, due %v follows %v", s, now, due, last)
			}
			last, weeks = due, weeks+1
		}
		if weeks != 52 {
			t.Errorf("%v: %d weeks in a year", s, weeks)
		}
	}
}
