package experiment

import (
	"context"
	"fmt"
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/plan"
)

const replayMainName = "main.ll"

// runWithLLI compiles each module with lli -O0, and returns what its main prints. The result is nil if one of them fails.
func (s session) runWithLLI(ctx context.Context, lli plan.JIT, modules ...string) ([]string, error) {
	var outputs []string
	for _, module := range modules {
		outcome, err := s.Runner.Run(ctx, lli.NewJob(module))
		if err != nil {
			return nil, fmt.Errorf("running lli: %w", err)
		}
		if !outcome.Last().OK() {
			return nil, nil
		}
		outputs = append(outputs, outcome.Last().Stdout)
	}
	return outputs, nil
}

// confirmOutput confirms a difference in what main prints, which the test driver cannot record.
func (s session) confirmOutput(ctx context.Context, p *proof) error {
	lli, isInstalled := s.Planner.FindJIT()
	if !isInstalled {
		p.disagreement = "lli is not installed"
		return nil
	}
	outputs, err := s.runWithLLI(ctx, lli, p.source.Text, p.output.Text)
	if expected := []string{p.ExpectedResult.Output, p.ActualResult.Output}; slices.Equal(outputs, expected) && expected[0] != expected[1] {
		p.confirmedBy = lli.Toolchain
	} else {
		p.disagreement = "the machine code does not print the same as the interpreter"
	}
	return err
}

// addReplay appends the command that prints the wrong value of p to outcome, if a run shows that it does.
// outputName is the file that has p's output.
func (s session) addReplay(ctx context.Context, outcome *Outcome, p *proof, outputName string) error {
	lli, isInstalled := s.Planner.FindJIT()
	if !isInstalled || p.confirmedBy == "" {
		return nil
	}
	if p.Function == "main" && p.ActualResult.Output != "" {
		outcome.Commands = append(outcome.Commands, lli.Command+" "+command.Join([]string{outputName}))
		outcome.Expectation = &repro.Expectation{Output: &p.ExpectedResult.Output}
		if value := p.ExpectedResult.Value; len(value) == 1 {
			outcome.Expectation.Status = int(value[0].Low & 0xff)
		}
		return nil
	}
	sourceMain, _ := p.FormatMain(p.source, p.Function)
	outputMain, isPrintable := p.FormatMain(p.output, p.findOutputName(p.Function))
	if !isPrintable {
		return nil
	}
	outputs, err := s.runWithLLI(ctx, lli, p.source.Text+sourceMain, p.output.Text+outputMain)
	if outputs != nil && outputs[0] != outputs[1] {
		outcome.Files = append(slices.Clip(outcome.Files), repro.File{Name: replayMainName, Content: outputMain})
		outcome.Commands = append(outcome.Commands, command.Join([]string{"cat", outputName, replayMainName})+" | "+lli.Command)
		var printedLanes execution.Value
		if p.Location == "" {
			printedLanes = p.ExpectedResult.Value
		}
		outcome.Expectation = newPrintedExpectation(outputs[0], printedLanes)
	}
	return err
}
