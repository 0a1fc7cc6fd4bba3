// Package difftest checks that compiled code refines the IR function that it came from.
//
// The reference is the interpreted IR before any pass (reference.go). An input counts only if the reference is defined on it
// in every allowed execution. A result that may vary is not compared: undef, freeze, uninitialized memory, the address of a
// local or global, the sign of an nsz zero, the bits of a computed NaN, any result under reassoc, arcp or afn, and a rounded
// one under contract. Package experiment confirms a counterexample independently before it is claimed.
package difftest

import (
	"context"

	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// Subject is an implementation of one function: interpreted IR, or machine code behind a driver.
type Subject interface {
	// Run calls the function once per input, each time from the initial state of its globals, and
	// returns one result per input. An error is a failure of the runner, not of the function.
	Run(ctx context.Context, inputs []execution.Input) ([]execution.Result, error)
}
