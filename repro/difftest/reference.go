package difftest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/interp"
)

// DefaultStepLimit allows about a tenth of a second of interpretation.
const DefaultStepLimit = 8_000_000

// Reference is the behavior of one IR function on the inputs where it is defined.
type Reference struct {
	Module   *llvmir.Module
	Function *llvmir.Function
	// Inputs are those on which every allowed execution returns, and Results has the result of each.
	Inputs  []execution.Input
	Results []execution.Result
	// UndefinedCount is the number of inputs with undefined behavior, and Undefined explains the first.
	UndefinedCount int
	Undefined      *execution.Diagnostic
	// UnknownCount is the number of inputs that are unsupported, nondeterministic or past a limit, and Unknown explains the first.
	UnknownCount int
	Unknown      *execution.Diagnostic

	stepLimit int
}

// NewReference interprets function on inputs, in at most stepLimit steps in total.
func NewReference(module *llvmir.Module, function *llvmir.Function, inputs []execution.Input, stepLimit int) *Reference {
	r := &Reference{Module: module, Function: function, stepLimit: stepLimit}
	for index, result := range interpretAll(module, function.Name, interp.ChooseZero, inputs, stepLimit) {
		switch {
		case result.Status == execution.UndefinedBehavior:
			r.UndefinedCount++
			r.Undefined = cmp.Or(r.Undefined, result.Diagnostic)
		case result.Status != execution.Returned || result.Nondeterminism != nil:
			r.UnknownCount++
			r.Unknown = cmp.Or(r.Unknown, result.Diagnostic, result.Nondeterminism)
		default:
			r.Inputs, r.Results = append(r.Inputs, inputs[index]), append(r.Results, result)
		}
	}
	return r
}

// interpretAll returns one result per input. No input may use more than a share of stepLimit, so
// that a few long loops leave steps for the other inputs.
func interpretAll(module *llvmir.Module, name string, choice interp.Choice, inputs []execution.Input, stepLimit int) []execution.Result {
	const maxShares = 64
	interpreter, share := interp.New(module, choice), stepLimit/max(min(len(inputs), maxShares), 1)
	results := make([]execution.Result, len(inputs))
	for index, input := range inputs {
		results[index] = interpreter.Run(name, input, min(share, max(stepLimit, 0)))
		stepLimit -= results[index].Steps
		if results[index].Status == execution.LimitExceeded {
			share -= share / 8
		}
	}
	return results
}

// Report is the result of comparing a subject with a reference.
type Report struct {
	// Counterexamples has the first few of each [Violation], ordered by violation. It is empty if
	// the subject refines the reference on every input that was compared.
	Counterexamples []Counterexample
	// ComparedCount is the number of inputs on which the subject could have been found wrong.
	ComparedCount int
	// AgreedCount is the number of those on which it was right.
	AgreedCount int
	// Unknown explains the first input on which the subject's behavior is not known.
	Unknown *execution.Diagnostic
}

const maxCounterexamplesPerViolation = 3

func (r *Report) add(counterexample Counterexample) {
	r.Counterexamples = append(r.Counterexamples, counterexample)
	slices.SortStableFunc(r.Counterexamples, func(a, b Counterexample) int { return a.Violation.Compare(b.Violation) })
}

// Merge adds the report on another function to r.
func (r *Report) Merge(other Report) {
	for _, counterexample := range other.Counterexamples {
		r.add(counterexample)
	}
	r.ComparedCount += other.ComparedCount
	r.AgreedCount += other.AgreedCount
	r.Unknown = cmp.Or(r.Unknown, other.Unknown)
}

func (r *Report) countViolations(violation Violation) int {
	count := 0
	for _, counterexample := range r.Counterexamples {
		if counterexample.Violation == violation {
			count++
		}
	}
	return count
}

// Check runs subject on the reference's inputs, and compares the results.
func (r *Reference) Check(ctx context.Context, subject Subject) (Report, error) {
	results, err := subject.Run(ctx, r.Inputs)
	if err != nil {
		return Report{}, err
	}
	if len(results) != len(r.Inputs) {
		return Report{}, fmt.Errorf("the subject returned %d results for %d inputs", len(results), len(r.Inputs))
	}
	return r.Compare(results), nil
}

// Compare compares results, which has one entry per input, with the reference's.
func (r *Reference) Compare(results []execution.Result) Report {
	var report Report
	for index := range results {
		expected, actual := &r.Results[index], &results[index]
		if actual.Status == execution.Unsupported || actual.Status == execution.LimitExceeded || actual.Status == execution.Exited {
			report.Unknown = cmp.Or(report.Unknown, actual.Diagnostic)
			continue
		}
		found := findDifference(r.Function.Type.Element, expected, actual)
		if IsConstrained(expected) {
			report.ComparedCount++
			if found == nil {
				report.AgreedCount++
			}
		}
		if found != nil && report.countViolations(found.violation) < maxCounterexamplesPerViolation {
			report.add(r.newCounterexample(index, actual, found))
		}
	}
	return report
}

// IsConstrained reports whether result is void or has a lane that allows only some values.
func IsConstrained(result *execution.Result) bool {
	return len(result.Value) == 0 ||
		slices.ContainsFunc(result.Value, func(lane execution.Lane) bool { return lane.State&unconstrained == 0 })
}

// CheckIR interprets the named function of module as the subject.
func (r *Reference) CheckIR(module *llvmir.Module, name string) Report {
	if reason := r.findIncompatibility(module, name); reason != "" {
		return Report{Unknown: &execution.Diagnostic{Rule: reason}}
	}
	// Optimized code may take more steps, since a vector instruction costs one step per lane.
	results := interpretAll(module, name, interp.ChooseZero, r.Inputs, 2*r.stepLimit)
	report := r.Compare(results)
	if len(report.Counterexamples) > 0 || !slices.ContainsFunc(results, dependsOnChoice) {
		return report
	}
	// The two runs differ only in their choices, so any new difference comes from nondeterminism.
	for _, counterexample := range r.Compare(interpretAll(module, name, interp.ChoosePattern, r.Inputs, 2*r.stepLimit)).Counterexamples {
		if counterexample.Violation == WrongResult || counterexample.Violation == WrongCalls {
			counterexample.Violation = NewNondeterminism
		}
		report.add(counterexample)
	}
	return report
}

func dependsOnChoice(result execution.Result) bool {
	return result.Nondeterminism != nil || len(result.Calls) > 0 ||
		slices.ContainsFunc(result.Value, func(lane execution.Lane) bool { return lane.State&^execution.Poison != 0 }) ||
		slices.ContainsFunc(result.Memory, func(object execution.Object) bool { return object.States != nil })
}

// findIncompatibility returns why the subject cannot be called like the reference, or "".
func (r *Reference) findIncompatibility(module *llvmir.Module, name string) string {
	subject := module.FindFunction(name)
	switch {
	case subject == nil || !subject.IsDefinition():
		return fmt.Sprintf("the output does not define @%s", name)
	case !subject.Type.Equal(r.Function.Type):
		return fmt.Sprintf("the output changes the type of @%s", name)
	case subject.Linkage == "internal" || subject.Linkage == "private":
		// Interprocedural passes specialize such a function for its callers.
		if isReferenced(r.Module, r.Function) {
			return fmt.Sprintf("@%s has local linkage and callers", name)
		}
	}
	isInitialized := map[string]bool{}
	for _, global := range r.Module.Globals {
		isInitialized[global.Name] = global.Initializer != nil
	}
	for _, global := range module.Globals {
		if global.Initializer == nil && isInitialized[global.Name] {
			return fmt.Sprintf("the output does not define @%s", global.Name)
		}
	}
	return ""
}

func isReferenced(module *llvmir.Module, function *llvmir.Function) bool {
	count := 0
	llvmir.RenameGlobals(module.Text, func(name string) string {
		if name == function.Name {
			count++
		}
		return name
	})
	return count > 1
}
