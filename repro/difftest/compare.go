package difftest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/softfloat"
)

// unconstrained are the states of a reference's lane that allow any bits.
const unconstrained = execution.Poison | execution.MaybePoison | execution.Nondeterministic

// difference is an observation of the subject that the reference does not allow.
type difference struct {
	violation  Violation
	diagnostic *execution.Diagnostic
	memory     *memoryRange
	// describe formats the difference. Most differences are never reported, so it is called late.
	describe func() (location, expected, actual string)
}

// Refines reports whether expected allows actual, for a function with the given result type.
func Refines(resultType *llvmir.Type, expected, actual execution.Result) bool {
	return actual.Status == execution.Returned && findDifference(resultType, &expected, &actual) == nil
}

func findDifference(resultType *llvmir.Type, expected, actual *execution.Result) *difference {
	if actual.Status != execution.Returned {
		violation, outcome := NewUndefinedBehavior, "undefined behavior"
		if actual.Status == execution.Crashed {
			violation, outcome = Crash, "a crash"
		}
		return &difference{violation: violation, diagnostic: actual.Diagnostic, describe: func() (string, string, string) {
			return "", execution.FormatValue(resultType, expected.Value), outcome
		}}
	}
	found := cmp.Or(
		compareValues("", resultType, expected.Value, actual.Value),
		compareMemory(expected.Memory, actual.Memory),
		compareCalls(expected.Calls, actual.Calls),
	)
	if found == nil && expected.Output != actual.Output {
		found = &difference{violation: WrongResult, describe: func() (string, string, string) {
			return "the output", fmt.Sprintf("%.200q", expected.Output), fmt.Sprintf("%.200q", actual.Output)
		}}
	}
	if found != nil && found.violation.IsObservable() && actual.Nondeterminism != nil {
		found.diagnostic = actual.Nondeterminism
	}
	return found
}

// compareStates returns the violation of one scalar or byte, or "".
func compareStates(expected, actual execution.State, isEqual func() bool) Violation {
	switch {
	case expected&(execution.Poison|execution.MaybePoison) != 0:
		return ""
	case actual&execution.Poison != 0:
		return NewPoison
	case expected&execution.MaybeUndef == 0 && actual&execution.Undef != 0:
		return NewNondeterminism
	case expected&execution.Nondeterministic != 0 || isEqual():
		return ""
	case actual&execution.MaybeUndef != 0:
		return NewNondeterminism
	}
	return WrongResult
}

// areEquivalent treats all NaNs as equal, since some targets change a NaN that they only copy.
func areEquivalent(t *llvmir.Type, expected, actual execution.Lane) bool {
	if expected.Wide == nil && actual.Wide == nil && expected.Low == actual.Low && expected.Buffer == actual.Buffer {
		return true
	}
	if format, isFloat := softfloat.FindFormat(t.Name); isFloat {
		classes := format.Classify(expected.Bits()) | format.Classify(actual.Bits())
		if classes&^softfloat.NaN == 0 || expected.State&execution.AnyZero != 0 && classes&^softfloat.Zero == 0 {
			return true
		}
	}
	return expected.Buffer == actual.Buffer && expected.Bits().Cmp(actual.Bits()) == 0
}

func compareValues(location string, t *llvmir.Type, expected, actual execution.Value) *difference {
	types, _ := t.Lanes()
	for index := range min(len(expected), len(actual)) {
		x, y := expected[index], actual[index]
		if violation := compareStates(x.State, y.State, func() bool { return areEquivalent(types[index], x, y) }); violation != "" {
			if violation == WrongResult && y.Origin != nil { // The value comes from a freeze or an nsz flag.
				violation = NewNondeterminism
			}
			return &difference{violation: violation, diagnostic: y.Origin, describe: func() (string, string, string) {
				return location, execution.FormatValue(t, expected), execution.FormatValue(t, actual)
			}}
		}
	}
	return nil
}

// compareMemory compares the buffers, and the globals that both results have.
func compareMemory(expected, actual []execution.Object) *difference {
	var globals map[string]*execution.Object
	for index := range expected {
		name := expected[index].Global
		var counterpart *execution.Object
		if index < len(actual) && actual[index].Global == name {
			counterpart = &actual[index]
		} else if name != "" {
			if globals == nil {
				globals = indexGlobals(actual)
			}
			counterpart = globals[name]
		}
		if counterpart == nil || len(counterpart.Bytes) != len(expected[index].Bytes) {
			continue
		}
		if found := compareObjects(index, &expected[index], counterpart); found != nil {
			return found
		}
	}
	return nil
}

func indexGlobals(objects []execution.Object) map[string]*execution.Object {
	globals := map[string]*execution.Object{}
	for index := range objects {
		globals[objects[index].Global] = &objects[index]
	}
	return globals
}

func findByteState(object *execution.Object, offset int) execution.State {
	if object.States == nil {
		return 0
	}
	return object.States[offset]
}

func compareObjects(index int, expected, actual *execution.Object) *difference {
	if actual.States == nil && bytes.Equal(expected.Bytes, actual.Bytes) {
		return nil
	}
	compareByte := func(offset int) Violation {
		state := findByteState(actual, offset)
		return compareStates(findByteState(expected, offset), state, func() bool {
			return expected.Bytes[offset] == actual.Bytes[offset] || state&execution.AnyNaN != 0
		})
	}
	for start := range expected.Bytes {
		violation := compareByte(start)
		if violation == "" {
			continue
		}
		const maxShownBytes = 16
		end := min(start+maxShownBytes, len(expected.Bytes))
		for compareByte(end-1) == "" {
			end--
		}
		found := &difference{violation: violation, memory: &memoryRange{index, start, end}, describe: func() (string, string, string) {
			name := "@" + expected.Global
			if expected.Global == "" {
				name = "buffer" + strconv.Itoa(index)
			}
			return fmt.Sprintf("%s[%d:%d]", name, start, end), formatBytes(expected, start, end), formatBytes(actual, start, end)
		}}
		if violation == NewPoison {
			found.diagnostic = actual.Origin
		}
		return found
	}
	return nil
}

func formatBytes(object *execution.Object, start, end int) string {
	var words []string
	for offset := start; offset < end; offset++ {
		switch state := findByteState(object, offset); {
		case state&execution.Poison != 0:
			words = append(words, "poison")
		case state&execution.Undef != 0:
			words = append(words, "undef")
		default:
			words = append(words, fmt.Sprintf("%02x", object.Bytes[offset]))
		}
	}
	return strings.Join(words, " ")
}

// compareCalls compares the calls of the external functions that neither side may remove.
func compareCalls(expected, actual []execution.Call) *difference {
	if len(expected)+len(actual) == 0 {
		return nil
	}
	isRemovable := map[string]bool{}
	for _, call := range slices.Concat(expected, actual) {
		isRemovable[call.Callee] = isRemovable[call.Callee] || call.Removable
	}
	filter := func(calls []execution.Call) []execution.Call {
		return slices.DeleteFunc(slices.Clone(calls), func(call execution.Call) bool { return isRemovable[call.Callee] })
	}
	expected, actual = filter(expected), filter(actual)
	for index := range max(len(expected), len(actual)) {
		if index >= min(len(expected), len(actual)) || expected[index].Callee != actual[index].Callee {
			return &difference{violation: WrongCalls, describe: func() (string, string, string) {
				return fmt.Sprintf("external call %d", index+1), formatCallee(expected, index), formatCallee(actual, index)
			}}
		}
		call := expected[index]
		for position := range min(len(call.Arguments), len(actual[index].Arguments)) {
			location := "argument " + strconv.Itoa(position+1) + " of @" + call.Callee
			if !call.Types[position].Equal(actual[index].Types[position]) {
				continue
			}
			found := compareValues(location, call.Types[position], call.Arguments[position], actual[index].Arguments[position])
			if found != nil {
				return found
			}
		}
	}
	return nil
}

func formatCallee(calls []execution.Call, index int) string {
	if index >= len(calls) {
		return "no call"
	}
	return "@" + calls[index].Callee
}
