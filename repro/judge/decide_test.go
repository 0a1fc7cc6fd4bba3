package judge_test

import (
	"flag"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
)

// newEvidence reads one character for each release from 14 on: F fails, f fails but is flaky, p passes,
// A passes with assertions, T is a passing trunk with assertions, O fails in another way, and - is unusable.
func newEvidence(pattern string) repro.Evidence {
	results := map[rune]repro.Result{
		'F': repro.Fail, 'f': repro.Fail, 'p': repro.Pass, 'A': repro.Pass, 'T': repro.Pass, 'O': repro.OtherFailure, '-': repro.Unusable,
	}
	evidence := repro.Evidence{Reported: repro.ReportedFailure{Family: "llvm"}}
	for i, symbol := range pattern {
		run := repro.Run{
			Toolchain: fmt.Sprint("llvm-", 14+i), Version: fmt.Sprint(14+i, ".1.0"),
			Result: results[symbol], Assertions: symbol == 'A' || symbol == 'T', Flaky: symbol == 'f',
		}
		if symbol == 'T' {
			run.Version += "git"
		}
		evidence.Runs = append(evidence.Runs, run)
	}
	return evidence
}

func newGap(kind repro.GapKind, code repro.Code) []repro.Gap {
	return []repro.Gap{{Kind: kind, Note: repro.NewNote(code)}}
}

var (
	unreadLink    = newGap(repro.InputGap, repro.InputUnread)
	skippedSource = newGap(repro.InputGap, repro.SourcesSkipped)
	droppedFlag   = newGap(repro.ConfigurationGap, repro.ArgumentsDropped)
	missingTool   = newGap(repro.RunnerGap, repro.ToolMissing)
	missingSource = newGap(repro.ReporterGap, repro.SourceMissing)
	ourGaps       = slices.Concat(unreadLink, skippedSource, droppedFlag, missingTool, newGap(repro.InputGap, repro.SourceNotRun))
	checkStatuses = []repro.CheckStatus{repro.Clean, repro.Skipped, repro.Suspect, repro.Proven}
)

func TestDecide(t *testing.T) {
	release := func(major int) repro.Version { return repro.Version{Major: major} }
	trunk := repro.Version{Development: true}
	for _, test := range []struct {
		runs        string
		version     repro.Version
		isAssertion bool
		isQuoted    bool
		gaps        []repro.Gap
		check       repro.CheckStatus
		verdict     repro.Verdict
		reason      repro.Code
	}{
		{runs: "pFF", verdict: repro.Reproduced, reason: repro.FailsOnNewest},
		{runs: "FpF-", verdict: repro.Reproduced, reason: repro.FailsOnNewest},
		{runs: "pF", gaps: ourGaps, check: repro.Clean, verdict: repro.Reproduced, reason: repro.FailsOnNewest},
		{runs: "pF", check: repro.Suspect, verdict: repro.Inconclusive, reason: repro.SanitizerReport},
		{runs: "pF", gaps: unreadLink, check: repro.Proven, verdict: repro.Invalid, reason: repro.SanitizerReport},
		{runs: "--", check: repro.Proven, verdict: repro.Invalid, reason: repro.SanitizerReport},
		{runs: "--", gaps: unreadLink, check: repro.Proven, verdict: repro.Inconclusive, reason: repro.InputUnread},

		{runs: "Fpp", verdict: repro.Fixed, reason: repro.PassesOnLater},
		{runs: "FFp", version: release(15), verdict: repro.Fixed, reason: repro.PassesOnLater},
		{runs: "FFp", version: repro.Version{Major: 16, Development: true}, verdict: repro.Fixed, reason: repro.PassesOnLater},
		{runs: "FFp", version: release(16), verdict: repro.Inconclusive, reason: repro.ReporterVersionPasses},
		{runs: "FFp", version: trunk, verdict: repro.Inconclusive, reason: repro.ReporterVersionPasses},
		{runs: "Fppp", version: release(16), verdict: repro.Inconclusive, reason: repro.ReporterVersionPasses},
		{runs: "fp", verdict: repro.Inconclusive, reason: repro.FlakyFailure},
		{runs: "FpO", verdict: repro.Inconclusive, reason: repro.NewestFailsDifferently},
		{runs: "F-p", version: release(15), isAssertion: true, verdict: repro.Inconclusive, reason: repro.NoAssertionsBuild},
		{runs: "F-A", version: release(15), isAssertion: true, verdict: repro.Fixed, reason: repro.PassesOnLater},
		{runs: "FFp", version: release(15), isAssertion: true, verdict: repro.Fixed, reason: repro.PassesOnLater},
		{runs: "Fp", gaps: skippedSource, verdict: repro.Inconclusive, reason: repro.SourcesSkipped},
		{runs: "Fp", version: release(14), gaps: unreadLink, verdict: repro.Fixed, reason: repro.PassesOnLater},

		{runs: "pp", isQuoted: true, gaps: droppedFlag, verdict: repro.Confirmed, reason: repro.QuotedOutputWrong},
		{runs: "", isQuoted: true, check: repro.Suspect, verdict: repro.Inconclusive, reason: repro.SanitizerReport},

		{runs: "ppp", version: release(15), verdict: repro.NotReproduced, reason: repro.NoFailure},
		{runs: "pT", verdict: repro.NotReproduced, reason: repro.NoFailure},
		{runs: "pA", version: release(15), isAssertion: true, verdict: repro.NotReproduced, reason: repro.NoFailure},
		{runs: "Ap", version: release(15), isAssertion: true, verdict: repro.Inconclusive, reason: repro.NoAssertionsBuild},
		{runs: "-pp", version: release(14), verdict: repro.Inconclusive, reason: repro.BuildFailed},
		{runs: "ppp", verdict: repro.Inconclusive, reason: repro.VersionNotStated},
		{runs: "pp-", version: release(17), verdict: repro.Inconclusive, reason: repro.ToolchainsTooOld},
		{runs: "ppp", version: trunk, verdict: repro.Inconclusive, reason: repro.ToolchainsTooOld},
		{runs: "pp", version: release(15), gaps: unreadLink, verdict: repro.Inconclusive, reason: repro.InputUnread},
		{runs: "pp", version: release(15), gaps: droppedFlag, verdict: repro.Inconclusive, reason: repro.ArgumentsDropped},
		{runs: "pp", version: release(15), gaps: missingTool, verdict: repro.Inconclusive, reason: repro.ToolMissing},
		{runs: "Opp", verdict: repro.DifferentFailure, reason: repro.OnlyOtherFailure},

		{runs: "", gaps: missingSource, verdict: repro.NeedsInfo, reason: repro.SourceMissing},
		{runs: "", gaps: slices.Concat(missingSource, unreadLink), verdict: repro.Inconclusive, reason: repro.InputUnread},
		{runs: "--", gaps: slices.Concat(droppedFlag, missingTool), verdict: repro.NoRunner, reason: repro.ToolMissing},
		{runs: "", verdict: repro.Inconclusive, reason: repro.NoEvidence},
	} {
		evidence := newEvidence(test.runs)
		evidence.Reported.Version, evidence.Reported.IsAssertion, evidence.Gaps = test.version, test.isAssertion, test.gaps
		if test.check != "" {
			evidence.Checks = []repro.Check{{Note: repro.NewNote(repro.SanitizerReport), Status: test.check}}
		}
		if test.isQuoted {
			evidence.Counterexample = &repro.Counterexample{Source: repro.QuotedSource}
		}
		if actual := judge.Decide(evidence); actual.Verdict != test.verdict || actual.ReasonCode() != test.reason {
			t.Errorf("%+v: actual verdict %s, reason %s", test, actual.Verdict, actual.ReasonCode())
		}
	}
}

func generateEvidence(t *rapid.T) repro.Evidence {
	evidence := newEvidence(rapid.StringMatching(`[FfpATO-]{0,5}`).Draw(t, "runs"))
	evidence.Reported.Version.Major = rapid.SampledFrom([]int{0, 13, 14, 16, 18, 20}).Draw(t, "major")
	evidence.Reported.Version.Development = rapid.Bool().Draw(t, "development")
	evidence.Reported.IsAssertion = rapid.Bool().Draw(t, "assertion")
	evidence.Gaps = rapid.SliceOfN(rapid.SampledFrom(slices.Concat(ourGaps, missingSource)), 0, 2).Draw(t, "gaps")
	for _, status := range rapid.SliceOfN(rapid.SampledFrom(checkStatuses), 0, 2).Draw(t, "checks") {
		evidence.Checks = append(evidence.Checks, repro.Check{Note: repro.NewNote(repro.SanitizerReport), Status: status})
	}
	if rapid.Bool().Draw(t, "quoted") {
		evidence.Counterexample = &repro.Counterexample{Source: repro.QuotedSource}
	}
	return evidence
}

func isPosted(verdict repro.Verdict) bool {
	return verdict != repro.Inconclusive && verdict != repro.NoRunner && verdict != repro.DifferentFailure
}

func checkProperty(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "5000"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

func TestOurGapNeverCausesAPost(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		evidence := generateEvidence(t)
		before := judge.Decide(evidence).Verdict
		evidence.Gaps = append(evidence.Gaps, rapid.SampledFrom(ourGaps).Draw(t, "added"))
		after := judge.Decide(evidence).Verdict
		if isPosted(after) && after != before {
			t.Fatalf("a gap changed %s to %s", before, after)
		}
		if after == repro.NeedsInfo || after == repro.NotReproduced {
			t.Fatalf("verdict %s despite a gap of ours", after)
		}
	})
}

func TestDecideKeepsEvidenceAndGivesAReason(t *testing.T) {
	checkProperty(t, func(t *rapid.T) {
		evidence := generateEvidence(t)
		original := evidence
		original.Runs, original.Gaps, original.Checks = slices.Clone(evidence.Runs), slices.Clone(evidence.Gaps),
			slices.Clone(evidence.Checks)
		finding := judge.Decide(evidence)
		if finding.ReasonCode() == "" || !reflect.DeepEqual(finding.Evidence, original) {
			t.Fatalf("finding %+v from evidence %+v", finding, original)
		}
		isSuspect := slices.ContainsFunc(evidence.Checks, func(check repro.Check) bool { return check.Status == repro.Suspect })
		if isSuspect && finding.Verdict != repro.Inconclusive && finding.Verdict != repro.Invalid {
			t.Fatalf("verdict %s on a suspect input", finding.Verdict)
		}
	})
}
