// Package regress writes a failure as a regression test for its project's suite: lit for LLVM (lit.go) and DejaGnu for
// GCC (dejagnu.go). A test is returned only after its commands have been run.
package regress

import (
	"context"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/judge"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// A testCandidate is a test file, with the build plan that its directives correspond to.
type testCandidate struct {
	buildPlan plan.BuildPlan
	// output is the program's expected output, or empty if the test does not check it.
	output string
}

// Write returns a test that fails on the predicate's toolchain and passes on its good toolchain, if it has one. It
// returns nil if there is no such test.
func Write(ctx context.Context, predicate experiment.FailurePredicate) (*repro.RegressionTest, error) {
	if predicate.Function != nil {
		return writeFunctionTest(ctx, predicate)
	}
	d, ok := buildCandidate(predicate)
	if !ok {
		return nil, nil
	}
	test := repro.RegressionTest{File: d.buildPlan.Files[0], FailsOn: predicate.Toolchain.Name}
	if result, err := d.evaluate(ctx, predicate, predicate.Toolchain); result != repro.Fail {
		return nil, err
	}
	if predicate.PassingToolchain != nil {
		if result, err := d.evaluate(ctx, predicate, *predicate.PassingToolchain); result != repro.Pass {
			return nil, err
		}
		test.PassesOn = predicate.PassingToolchain.Name
	}
	return &test, nil
}

func buildCandidate(predicate experiment.FailurePredicate) (d testCandidate, ok bool) {
	r := predicate.Plan
	switch {
	case len(r.Files) > 1, len(r.ProgramArgs) > 0, predicate.Compile.Status == judge.Mismatched, r.Executes != predicate.IsMiscompile():
		return d, false
	case predicate.IsMiscompile():
		// A test suite treats any nonzero exit status as a failure.
		if !predicate.Oracle.Known || !predicate.Oracle.Expected.IsSuccess() {
			return d, false
		}
		if predicate.Execution.IsSuccess() {
			d.output = predicate.Oracle.Expected.Output
		}
	case len(predicate.Compile.Errors) > 0 && predicate.Compile.Errors[0].Location != "" &&
		predicate.Compile.Status != judge.Diagnosed && r.Family() == toolchain.LLVM:
		// The expected diagnostics for invalid code cannot be derived automatically.
		return d, false
	}
	if r.Triple == "" && !r.Executes && r.Family() == toolchain.LLVM {
		// An explicit triple makes the test independent of the host.
		if host, known := predicate.Planner.FindTarget(r); known {
			r = r.ForTriple(host.Triple)
		}
	}
	header, ok := formatLitHeader(r, d.output)
	if r.Family() == toolchain.GCC {
		header, ok = formatDejaGnuHeader(r, d.output)
	}
	d.buildPlan = r.WithContent(0, header+"\n"+stripDirectives(r.Files[0].Content))
	return d, ok
}

// stripDirectives removes the lines with the reporter's test directives, which the suite would also execute but which
// were not verified.
func stripDirectives(source string) string {
	var kept strings.Builder
	for line := range strings.Lines(source) {
		if !directivePattern().MatchString(line) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// evaluate evaluates the test as the suite would: by the exit status, and by the output if the test checks it.
func (c testCandidate) evaluate(
	ctx context.Context, predicate experiment.FailurePredicate, compiler toolchain.Toolchain,
) (repro.Result, error) {
	run, err := predicate.RunPlan(ctx, c.buildPlan, compiler)
	// If the flags had to be adapted, the run does not represent the test's command.
	if err != nil || strings.Join(run.Plan.Flags(), " ") != strings.Join(c.buildPlan.Flags(), " ") {
		return repro.Unusable, err
	}
	last := run.Exits[len(run.Exits)-1]
	passes := last.OK() && (c.output == "" || strings.TrimSpace(last.Stdout) == c.output)
	if passes != (run.Result == repro.Pass) {
		return repro.Unusable, nil
	}
	return run.Result, nil
}

func selectCommentPrefix(b plan.BuildPlan) string {
	switch {
	case b.Language == repro.IR:
		return ";"
	case b.Language.IsCLike():
		return "//"
	}
	return "#"
}

var directivePattern = lazyregexp.New(`(?:RUN|REQUIRES|XFAIL|UNSUPPORTED|DEFINE|CHECK[-A-Z]*):|\{\s+dg-`)
