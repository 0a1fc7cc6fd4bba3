package judge_test

import (
	"testing"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
)

func TestNightlyMustBeLaterThanTheReport(t *testing.T) {
	trunk := repro.Version{Major: 15, Development: true}
	for _, test := range []struct {
		version     repro.Version
		nightlyDate string
		expected    repro.Code
	}{
		{trunk, "2027-01-09", repro.ToolchainsTooOld},
		{trunk, "2027-01-10", repro.ToolchainsTooOld},
		{trunk, "2027-01-11", repro.NoFailure},
		{repro.Version{}, "2027-01-09", repro.VersionNotStated},
		{repro.Version{Major: 14}, "2027-01-09", repro.NoFailure},
	} {
		evidence := newEvidence("pT")
		evidence.Reported = repro.ReportedFailure{Family: "llvm", Version: test.version, IsAssertion: true, Date: "2027-01-10"}
		evidence.Runs[1].Date = test.nightlyDate
		if finding := judge.Decide(evidence); finding.Reasons[0].Code != test.expected {
			t.Errorf("%+v: got %s, %v", test, finding.Verdict, finding.Reasons)
		}
	}
}

func TestLaterPointReleaseDoesNotHideAnAssertion(t *testing.T) {
	finding := judge.Decide(repro.Evidence{
		Reported: repro.ReportedFailure{Family: "llvm", Version: repro.Version{Major: 22}, IsAssertion: true},
		Runs: repro.Runs{
			{Toolchain: "llvm-22-assertions", Version: "22.1.6", Assertions: true, Result: repro.Fail},
			{Toolchain: "llvm-22", Version: "22.1.8", Result: repro.Pass},
		},
	})
	if finding.Verdict != repro.Reproduced {
		t.Errorf("got %s, %v", finding.Verdict, finding.Reasons)
	}
}
