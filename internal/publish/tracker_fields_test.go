package publish

import (
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/triage"
)

// newCaseWithRuns parses runs such as "F14.1.0 p15.1.0+". The letter is the result, and "+" marks a build with assertions.
func newCaseWithRuns(family string, observed repro.FailureKind, runs string) *triage.Case {
	templates := map[byte]repro.Run{
		'p': {Result: repro.Pass}, 'd': {Result: repro.Pass, Detail: "error: invalid type"}, '-': {Result: repro.Unusable},
		'F': {Result: repro.Fail}, 'R': {Result: repro.Fail, Log: "during RTL pass: expand"}, 'f': {Result: repro.Fail, Flaky: true},
		'O': {Result: repro.OtherFailure},
	}
	evidence := repro.Evidence{Observed: observed, Reported: repro.ReportedFailure{Family: family, Version: repro.Version{Major: 11}}}
	for word := range strings.FieldsSeq(runs) {
		run := templates[word[0]]
		run.Version, run.Assertions = strings.CutSuffix(word[1:], "+")
		run.Toolchain = family + "-" + run.Version
		evidence.Runs = append(evidence.Runs, run)
	}
	return &triage.Case{Title: "[Bug target/1] New: ICE in f", Finding: Describe(judge.Decide(evidence))}
}

func TestRegressionLabel(t *testing.T) {
	for runs, expected := range map[string]string{
		"p14.0.6 p15.0.7 F16.0.6 F19.1.7": "regression:16",
		"F14.0.6 p15.0.7 F16.0.6":         "regression:16",
		"p22.1.0+ F23.0.0git+":            "regression:23",
		"p22.1.0 F23.0.0git+":             "",
		"p21.0.0git F22.1.0":              "",
		"p16.0.6 F19.1.7":                 "",
		"p14.0.6 -15.0.7 F16.0.6":         "",
		"p14.0.6 O15.0.7 F16.0.6":         "",
		"p15.0.7 f16.0.6":                 "",
		"p14.0.6 F15.0.7 p16.0.6":         "",
		"F15.0.7 F16.0.6":                 "",
	} {
		if actual := FormatRegressionLabel(newCaseWithRuns("llvm", repro.CompilerCrash, runs)); actual != expected {
			t.Errorf("%s: got label %q, expected %q", runs, actual, expected)
		}
	}
	assertion := newCaseWithRuns("llvm", repro.CompilerCrash, "p15.0.7 F16.0.6")
	assertion.Reported.IsAssertion = true
	for _, c := range []*triage.Case{assertion, newCaseWithRuns("gcc", repro.CompilerCrash, "p11.3.0 F12.2.0")} {
		if actual := FormatRegressionLabel(c); actual != "" {
			t.Errorf("%+v: got label %q, expected none", c.Reported, actual)
		}
	}
}

func renderGCCFields(c *triage.Case) string {
	_, rest, _ := strings.Cut(RenderComment(c), "Proposed Bugzilla fields")
	_, rest, _ = strings.Cut(rest, "```text\n")
	fields, _, _ := strings.Cut(rest, "\n```")
	return fields
}

func TestGCCFields(t *testing.T) {
	for _, test := range []struct {
		observed       repro.FailureKind
		runs, expected string
	}{
		{repro.CompilerCrash, "p11.3.0 F12.2.0 -13.1.0 F16.0.1+",
			"Summary: [12/16 Regression] ICE in f\nKnown to work: 11.3.0\nKnown to fail: 12.2.0, 16.0\nKeywords: ice-on-valid-code"},
		{repro.CompilerCrash, "F11.3.0 d12.2.0", "Known to work: 12.2.0\nKnown to fail: 11.3.0\nKeywords: ice-on-invalid-code"},
		{repro.CompilerCrash, "F11.3.0 F12.2.0", "Known to fail: 11.3.0, 12.2.0"},
		{repro.CompilerCrash, "R12.2.0", "Known to fail: 12.2.0\nKeywords: ice-on-valid-code"},
		{repro.CompilerCrash, "p12.2.0 F16.0.0+", "Known to fail: 16.0\nKeywords: ice-on-valid-code"},
		{repro.Miscompile, "F11.3.0 p12.2.0", "Known to work: 12.2.0\nKnown to fail: 11.3.0\nKeywords: wrong-code"},
		{repro.CompilerHang, "O11.3.0 F12.2.0", "Known to fail: 12.2.0\nKeywords: compile-time-hog"},
		{"", "p11.3.0 p12.2.0", ""},
	} {
		if actual := renderGCCFields(newCaseWithRuns("gcc", test.observed, test.runs)); actual != test.expected {
			t.Errorf("%s: got\n%s\nexpected\n%s", test.runs, actual, test.expected)
		}
	}
	marked := newCaseWithRuns("gcc", repro.Rejection, "p11.3.0 F12.2.0")
	marked.Title = "[12/13/14 regression] f is rejected"
	if actual := renderGCCFields(marked); actual != "Known to work: 11.3.0\nKnown to fail: 12.2.0\nKeywords: rejects-valid" {
		t.Errorf("title with a marker: got\n%s\nexpected no Summary", actual)
	}
	if actual := renderGCCFields(newCaseWithRuns("llvm", repro.Miscompile, "p15.0.7 F16.0.6")); actual != "" {
		t.Errorf("LLVM report: got\n%s\nexpected no fields", actual)
	}
}
