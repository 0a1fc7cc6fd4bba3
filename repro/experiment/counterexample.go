package experiment

import (
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
)

// addConfirmedCounterexample records c in o. source is the toolchain whose code is wrong on machine, or repro.QuotedSource.
// control is the build that gives the expected result.
func (o *Outcome) addConfirmedCounterexample(c difftest.Counterexample, source, machine string, control repro.Probe) {
	o.Observed, o.Counterexample = repro.Miscompile, newCounterexample(c, source)
	if c.Violation == difftest.Crash {
		o.Counterexample.Actual = c.Diagnostic.Rule
	}
	control.Detail = "gives " + c.Expected
	o.Probes = append(o.Probes, control)
	o.addNotes(repro.NewNote(repro.MachineCodeConfirmed, machine, control.Toolchain, control.Change))
}

// addEnvironmentNote notes the inputs of c other than its arguments, if it has any.
func (o *Outcome) addEnvironmentNote(c difftest.Counterexample) {
	if len(c.Environment) > 0 {
		o.addNotes(repro.NewNote(repro.CounterexampleEnvironment).WithQuote(strings.Join(c.Environment, "\n")))
	}
}

// describeRejection describes c, and the reason why it was not confirmed.
func describeRejection(c difftest.Counterexample, reason string) string {
	return summarizeCounterexample(c) + " instead of " + c.Expected + ", but " + reason
}
