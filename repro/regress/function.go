package regress

import (
	"context"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// writeFunctionTest returns a lit test whose CHECK lines are a correct output for the miscompiled function, or nil.
func writeFunctionTest(ctx context.Context, predicate experiment.FailurePredicate) (*repro.RegressionTest, error) {
	r := predicate.Plan
	if len(r.Files) > 1 || len(r.Commands) > 1 || r.Family() != toolchain.LLVM {
		return nil, nil
	}
	isOptimizer := r.Last().Tool == "opt"
	if host, isKnown := predicate.Planner.FindTarget(r); r.Triple == "" && isKnown && !isOptimizer {
		r = r.ForTriple(host.Triple) // An explicit triple makes the test independent of the host.
	}
	source := stripDirectives(r.Files[0].Content)
	r = r.WithTextOutput().WithContent(0, source)
	output, err := predicate.PrintCorrectOutput(ctx, r)
	name := predicate.Function.Function
	checks := listAssemblyChecks(output, name)
	if isOptimizer {
		checks = listIRChecks(output, name)
	}
	if len(checks) == 0 {
		return nil, err
	}

	run := "RUN: " + formatLitTool(r.Last().Tool) + " " + command.Join(r.Last().Flags) + " %s -o - | FileCheck %s"
	var header strings.Builder
	for _, directive := range slices.Concat([]string{run, ""}, checks) {
		header.WriteString(strings.TrimSpace(selectCommentPrefix(r)+" "+directive) + "\n")
	}
	r = r.WithContent(0, header.String()+"\n"+source)

	test := repro.RegressionTest{File: r.Files[0], FailsOn: predicate.Toolchain.Name}
	if result, err := predicate.RunFileCheck(ctx, r, predicate.Toolchain); result != repro.Fail {
		return nil, err
	}
	if passing := predicate.PassingToolchain; passing != nil {
		if result, err := predicate.RunFileCheck(ctx, r, *passing); result != repro.Pass {
			return nil, err
		}
		test.PassesOn = passing.Name
	}
	return &test, nil
}

// checkWriter turns consecutive lines of output into FileCheck directives.
type checkWriter struct {
	checks     []string
	hasSkipped bool
}

// addLine adds a directive for line. An empty line is skipped, and the next one then need not follow directly.
func (w *checkWriter) addLine(line string) {
	line = strings.Join(strings.Fields(line), " ")
	directive := "CHECK-NEXT"
	switch {
	case line == "":
		w.hasSkipped = true
		return
	case len(w.checks) == 0:
		directive = "CHECK-LABEL"
	case w.hasSkipped:
		directive = "CHECK"
	}
	if strings.Contains(line, "{{") || strings.Contains(line, "[[") {
		directive += "{LITERAL}"
	}
	w.checks, w.hasSkipped = append(w.checks, directive+": "+line), false
}

// releaseSpecificSuffixPattern matches the attribute group and metadata of an instruction, whose numbers vary between releases.
var releaseSpecificSuffixPattern = lazyregexp.New(`(?: #\d+|, !\w[^"]*)$`)

func listIRChecks(output, name string) []string {
	module, err := llvmir.Parse(output)
	if err != nil || module.FindFunction(name) == nil {
		return nil
	}
	var w checkWriter
	w.addLine("@" + llvmir.QuoteName(name) + "(")
	for _, block := range module.FindFunction(name).Blocks {
		w.addLine("")
		for _, instruction := range block.Instructions {
			for line := range strings.Lines(instruction.Text) {
				w.addLine(releaseSpecificSuffixPattern().ReplaceAllString(strings.TrimSpace(line), ""))
			}
		}
	}
	return w.checks
}

var assemblyCommentPattern = lazyregexp.New(`\s(?:#|//|;|@)\s.*`)

// listAssemblyChecks checks the function's instructions, and skips its labels, directives and comments.
func listAssemblyChecks(output, name string) []string {
	_, body, isDefined := strings.Cut(output, "\n"+name+":")
	body, _, hasEnd := strings.Cut(body, "func_end")
	if !isDefined || !hasEnd {
		return nil
	}
	var w checkWriter
	w.addLine(name + ":")
	for line := range strings.Lines(body) {
		if !strings.HasPrefix(line, "\t") || strings.HasPrefix(line, "\t.") {
			line = ""
		}
		w.addLine(assemblyCommentPattern().ReplaceAllString(line, ""))
	}
	return w.checks
}
