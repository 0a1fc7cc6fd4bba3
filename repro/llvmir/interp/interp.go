// Package interp interprets LLVM IR with the semantics of the LangRef: poison, undef,
// undefined behavior, object bounds and pointer provenance.
//
// IR is nondeterministic, and one run serves two purposes. Its bits are those of one allowed
// execution, so a wrong value, poison or undefined behavior that it reports can really occur.
// Its state flags and [execution.Result.Nondeterminism] over-approximate all other allowed
// executions, so a value without flags is the only correct one. Where neither can be
// guaranteed, the run ends as [execution.Unsupported] and names the feature.
//
// Each function is compiled on its first call into closures over a flat register file.
package interp

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// The limits of one run, other than its step limit.
const (
	// MaxMemory is the total size in bytes of all live objects and registers.
	MaxMemory = 64 << 20
	// MaxCallDepth is the depth of the call stack.
	MaxCallDepth = 1000
)

// Choice selects how a run resolves undef, uninitialized memory, freeze and the nsz flag.
type Choice uint8

// The two resolutions.
const (
	// ChooseZero uses zero bits, and keeps the sign of zeros.
	ChooseZero Choice = iota
	// ChoosePattern uses a non-zero bit pattern, and flips the sign of an nsz instruction's zero operands.
	ChoosePattern
)

// Interpreter runs the functions of one module. It is not safe for concurrent use.
type Interpreter struct{ machine *machine }

// New returns an interpreter for module, which must have passed LLVM's verifier.
func New(module *llvmir.Module, choice Choice) *Interpreter {
	m := &machine{
		module: module, layout: module.Layout, choice: choice,
		functions: map[*llvmir.Function]*function{}, symbols: map[string]int32{},
		// A vectorization hint lets the loop vectorizer reorder floating-point operations.
		hasVectorizationHint: strings.Contains(module.Text, `"llvm.loop.vectorize.`),
	}
	m.setupFailure = catchStop(m.allocateGlobals)
	return &Interpreter{m}
}

// Run calls the named function on input, starting from the initial values of all globals. A step
// is about one scalar instruction.
func (i *Interpreter) Run(name string, input execution.Input, stepLimit int) execution.Result {
	m := i.machine
	var result execution.Result
	m.runState = runState{threadState: threadState{frames: m.frames}, input: input, stepLimit: stepLimit}
	failure := m.setupFailure
	if failure == nil {
		failure = catchStop(func() { result = m.callEntry(name) })
	}
	if failure != nil {
		result = execution.Result{Status: failure.status, Diagnostic: failure.diagnostic}
	}
	result.Nondeterminism, result.UsesAddresses, result.Steps = m.nondeterminism, m.usesAddresses, m.steps
	return result
}

// stop is the panic value that ends a run.
type stop struct {
	status     execution.Status
	diagnostic *execution.Diagnostic
}

// catchStop runs action and returns the stop that ended it, or nil.
func catchStop(action func()) (failure *stop) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case *stop:
			failure = recovered
		case error:
			// The compiler relies on the verifier's typing rules, so ill-typed IR indexes out of range.
			if _, ok := errors.AsType[runtime.Error](recovered); !ok {
				panic(recovered)
			}
			failure = &stop{execution.Unsupported, &execution.Diagnostic{Rule: "malformed IR: " + recovered.Error()}}
		default:
			panic(recovered)
		}
	}()
	action()
	return nil
}

// refuse ends the run because it needs the named feature.
func refuse(format string, arguments ...any) {
	panic(&stop{execution.Unsupported, &execution.Diagnostic{Rule: fmt.Sprintf(format, arguments...)}})
}

func exceedLimit(name string, limit int) {
	panic(&stop{execution.LimitExceeded, &execution.Diagnostic{Rule: fmt.Sprintf("%s exceeds %d", name, limit)}})
}

func (m *machine) callEntry(name string) execution.Result {
	m.resetMemory()
	index, ok := m.symbols[name]
	if !ok || m.objects[index].function == nil || !m.objects[index].function.IsDefinition() {
		refuse("a call of @%s, which has no definition", name)
	}
	source := m.objects[index].function
	if len(m.input.Arguments) != len(source.Parameters) {
		refuse("a call of @%s with %d arguments", name, len(m.input.Arguments))
	}
	var arguments []lane
	for _, argument := range m.input.Arguments {
		arguments = append(arguments, m.importValue(argument)...)
	}
	var returned []lane
	if m.input.ThreadCount > 0 {
		m.runWorkgroup(m.compileFunction(source), arguments)
	} else {
		returned = m.callFunction(m.compileFunction(source), arguments)
	}
	return execution.Result{
		Value: m.exportValue(source.Type.Element, returned), Memory: m.exportMemory(), Calls: m.calls, Output: string(m.output),
	}
}

func (m *machine) importValue(value execution.Value) []lane {
	lanes := make([]lane, len(value))
	for index, imported := range value {
		lanes[index] = lane{bits: imported.Low, wide: imported.Wide, state: imported.State}
		if imported.Buffer != 0 {
			lanes[index].provenance = int32(len(m.globals) + imported.Buffer - 1)
			lanes[index].bits += m.objects[lanes[index].provenance].address
		}
	}
	return lanes
}

func (m *machine) exportValue(t *llvmir.Type, lanes []lane) execution.Value {
	m.charge(laneSize / bytesPerStep * len(lanes))
	value := m.exportBits(t, lanes)
	for index, exported := range lanes {
		if exported.origin != 0 && exported.state != 0 {
			value[index].Origin = m.describeOrigin(exported.origin)
		}
	}
	return value
}

// exportBits identifies a pointer by its address alone, since passes need not preserve provenance exactly.
func (m *machine) exportBits(t *llvmir.Type, lanes []lane) execution.Value {
	types, _ := t.Lanes()
	value := make(execution.Value, len(lanes))
	for index, x := range lanes {
		value[index] = execution.Lane{Low: x.bits, State: x.state}
		if types[index].Bits > 64 {
			value[index].Wide = cmp.Or(x.wide, zero)
		}
		if types[index].Kind != llvmir.PointerKind {
			continue
		}
		if m.hasArbitraryAddress(x.provenance) {
			value[index].State |= nondeterministic
		} else if buffer := (x.bits - firstBufferAddress) / bufferSpacing; buffer < uint64(len(m.input.Buffers)) {
			value[index].Buffer, value[index].Low = int(buffer)+1, (x.bits-firstBufferAddress)%bufferSpacing
		}
	}
	return value
}

func (m *machine) exportMemory() []execution.Object {
	var exported []execution.Object
	for index := range m.input.Buffers {
		exported = append(exported, m.exportObject(&m.objects[len(m.globals)+index]))
	}
	for index := range m.globals {
		if m.objects[index].isObservable {
			exported = append(exported, m.exportObject(&m.objects[index]))
		}
	}
	return exported
}

func (m *machine) exportObject(o *object) execution.Object {
	exported := execution.Object{Global: o.name, Bytes: o.bytes}
	m.charge(len(o.bytes) / 256)
	if o.states == nil && o.provenances == nil {
		return exported
	}
	m.charge(len(o.bytes) / bytesPerStep)
	exported.States = make([]execution.State, len(o.bytes))
	for index, state := range o.states {
		if state&(hasPadding|anyNaN|anyZero) != 0 {
			state |= nondeterministic
		}
		exported.States[index] = state &^ hasPadding
	}
	for index, provenance := range o.provenances {
		exported.States[index] |= m.exposeAddress(provenance)
	}
	if o.origin != 0 {
		exported.Origin = m.describeOrigin(o.origin)
	}
	return exported
}
