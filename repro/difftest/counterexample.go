package difftest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// Violation is a way in which a subject fails to refine its reference.
type Violation string

// The violations. Running machine code can show the first three, and only the interpreter the others.
const (
	// WrongResult is a different return value, memory byte, argument of an external call, or output.
	WrongResult Violation = "wrong-result"
	// Crash is a signal in machine code.
	Crash Violation = "crash"
	// WrongCalls is a different sequence of external calls.
	WrongCalls Violation = "wrong-calls"
	// NewUndefinedBehavior is undefined behavior in the subject.
	NewUndefinedBehavior Violation = "new-undefined-behavior"
	// NewPoison is poison where the reference has a value.
	NewPoison Violation = "new-poison"
	// NewNondeterminism is undef, or a choice that allows a wrong result, where the reference has one value.
	NewNondeterminism Violation = "new-nondeterminism"
)

// violations is ordered from the strongest evidence to the weakest.
var violations = []Violation{WrongResult, Crash, WrongCalls, NewUndefinedBehavior, NewPoison, NewNondeterminism}

// Compare orders violations from the strongest evidence to the weakest.
func (v Violation) Compare(other Violation) int {
	return slices.Index(violations, v) - slices.Index(violations, other)
}

// IsObservable reports whether running machine code can show the violation.
func (v Violation) IsObservable() bool { return v == WrongResult || v == Crash || v == WrongCalls }

// Counterexample is an input on which a subject does not refine its reference.
type Counterexample struct {
	Violation Violation `json:"violation"`
	Function  string    `json:"function"`
	Arguments []string  `json:"arguments"`
	// Environment describes the bytes that each pointer argument points to, and the results of external functions.
	Environment []string `json:"environment,omitempty"`
	// Location is where Expected and Actual are observed. It is empty for the return value.
	Location string `json:"location,omitempty"`
	Expected string `json:"expected"`
	Actual   string `json:"actual"`
	// Diagnostic is the subject's instruction that has undefined behavior, or creates poison or nondeterminism.
	Diagnostic *execution.Diagnostic `json:"diagnostic,omitempty"`

	// Input and the two results let the caller confirm the counterexample.
	Input          execution.Input  `json:"-"`
	ExpectedResult execution.Result `json:"-"`
	ActualResult   execution.Result `json:"-"`
	// memory is set if Location is in memory.
	memory *memoryRange
}

// HasPoisonArgument reports whether a lane of an argument is poison.
func (c *Counterexample) HasPoisonArgument() bool {
	return slices.ContainsFunc(slices.Concat(c.Input.Arguments...), func(lane execution.Lane) bool {
		return lane.State&execution.Poison != 0
	})
}

func (r *Reference) newCounterexample(index int, actual *execution.Result, found *difference) Counterexample {
	c := Counterexample{
		Violation: found.violation, Function: r.Function.Name, Arguments: []string{}, Diagnostic: found.diagnostic,
		Input: r.Inputs[index], ExpectedResult: r.Results[index], ActualResult: *actual, memory: found.memory,
	}
	c.Location, c.Expected, c.Actual = found.describe()
	for position, parameter := range r.Function.Parameters {
		c.Arguments = append(c.Arguments, execution.FormatValue(parameter.Type, c.Input.Arguments[position]))
	}
	for _, lane := range slices.Concat(c.Input.Arguments...) {
		const shownByteCount, maxLineCount = 16, 8
		if lane.Buffer == 0 || len(c.Environment) == maxLineCount {
			continue
		}
		buffer := c.Input.Buffers[lane.Buffer-1]
		if start, end := int(lane.Low), min(int(lane.Low)+shownByteCount, len(buffer)); start < end {
			c.Environment = append(c.Environment, fmt.Sprintf("buffer%d[%d:%d] = % x", lane.Buffer-1, start, end, buffer[start:end]))
		}
	}
	c.Environment = slices.Compact(c.Environment)
	for _, name := range slices.Sorted(maps.Keys(c.Input.StubResults)) {
		isCalled := slices.ContainsFunc(c.ExpectedResult.Calls, func(call execution.Call) bool { return call.Callee == name })
		if value := c.Input.StubResults[name]; isCalled && len(value) > 0 {
			resultType := r.Module.FindFunction(name).Type.Element
			c.Environment = append(c.Environment, "@"+name+" returns "+execution.FormatValue(resultType, value))
		}
	}
	return c
}
