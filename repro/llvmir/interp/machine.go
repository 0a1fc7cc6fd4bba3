package interp

import (
	"math/big"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

const (
	poison           = execution.Poison
	maybePoison      = execution.MaybePoison
	nondeterministic = execution.Nondeterministic
	maybeUndef       = execution.MaybeUndef
	anyNaN           = execution.AnyNaN
	anyZero          = execution.AnyZero
	undef            = execution.Undef | maybeUndef | nondeterministic
	// hasPadding marks a byte in memory that a store of a type such as i1 or i7 filled only in part.
	hasPadding execution.State = 1 << 7

	// inherited are the flags that a result inherits from its operands.
	inherited = maybePoison | nondeterministic | maybeUndef
	// uninitialized memory is undef today, and the LangRef is moving toward poison.
	uninitialized = undef | maybePoison
)

// lane is one scalar in a register.
type lane struct {
	// bits holds a scalar of at most 64 bits, zero-extended. A pointer's bits are its address.
	bits uint64
	// wide holds a wider scalar, and nil means 0. The integer is never modified.
	wide *big.Int
	// provenance is an index into machine.objects, or 0 if the pointer is based on no object.
	provenance int32
	// origin is 1 plus an index into machine.origins, or 0.
	origin uint16
	state  execution.State
}

const laneSize = 24

var zero, one = new(big.Int), big.NewInt(1)

func newLane(bits *big.Int, width int) lane {
	wrapped := execution.NewLane(bits, width)
	return lane{bits: wrapped.Low, wide: wrapped.Wide}
}

func newBoolean(value bool) lane {
	if value {
		return lane{bits: 1}
	}
	return lane{}
}

func (x lane) unsigned() *big.Int {
	if x.wide != nil {
		return x.wide
	}
	return new(big.Int).SetUint64(x.bits)
}

func (x lane) signed(width int) *big.Int {
	if width <= 64 {
		return big.NewInt(signExtend(x.bits, width))
	}
	value := x.unsigned()
	if value.Bit(width-1) == 0 {
		return value
	}
	return new(big.Int).Sub(value, powerOfTwo(width))
}

func (x lane) integer(width int, isSigned bool) *big.Int {
	if isSigned {
		return x.signed(width)
	}
	return x.unsigned()
}

func signExtend(bits uint64, width int) int64 { return int64(bits<<(64-width)) >> (64 - width) }

func powerOfTwo(exponent int) *big.Int { return new(big.Int).Lsh(one, uint(exponent)) }

// operand is a range of a function's registers.
type operand struct {
	offset, count int
	valueType     *llvmir.Type
}

func (o operand) lanes(registers []lane) []lane { return registers[o.offset : o.offset+o.count] }

// lane returns the lane at index. A scalar operand of a vector instruction applies to every index.
func (o operand) lane(registers []lane, index int) lane {
	if o.count == 1 {
		index = 0
	}
	return registers[o.offset+index]
}

// site is an instruction with its registers assigned.
type site struct {
	*llvmir.Instruction
	operands []operand
	result   operand
}

// operation executes one instruction on a frame's registers.
type operation func(registers []lane)

// origin records the creation of poison or nondeterminism. It is formatted only if it reaches a result.
type origin struct {
	site     *site
	rule     string
	operands []lane
}

const maxOrigins = 1024

// machine is the state of an [Interpreter].
type machine struct {
	module               *llvmir.Module
	layout               *llvmir.DataLayout
	choice               Choice
	hasVectorizationHint bool
	setupFailure         *stop

	functions map[*llvmir.Function]*function
	// symbols maps the name of a global or function to its index in globals and objects.
	symbols map[string]int32
	// globals are the initial objects, which each run copies on write.
	globals           []object
	compiledLaneCount int

	// objects keeps its capacity between runs.
	objects []object

	runState
}

// runState is the part of a machine that each run resets.
type runState struct {
	threadState
	// workgroup is nil unless the input is a kernel's.
	workgroup *workgroup

	input            execution.Input
	steps, stepLimit int
	memorySize       int
	nextAddress      uint64
	origins          []origin
	calls            []execution.Call
	output           []byte
	nondeterminism   *execution.Diagnostic
	usesAddresses    bool
}

func (m *machine) charge(steps int) {
	m.steps += steps
	if m.steps > m.stepLimit {
		exceedLimit("the step count", m.stepLimit)
	}
}

func captureOrigin(s *site, registers []lane, rule string) origin {
	captured := origin{site: s, rule: rule}
	for _, source := range s.operands {
		captured.operands = append(captured.operands, source.lanes(registers)...)
	}
	return captured
}

// recordOrigin returns the value for lane.origin, which is 0 once the table is full.
func (m *machine) recordOrigin(s *site, registers []lane, rule string) uint16 {
	if len(m.origins) == maxOrigins {
		return 0
	}
	m.origins = append(m.origins, captureOrigin(s, registers, rule))
	m.charge(len(m.origins[len(m.origins)-1].operands))
	return uint16(len(m.origins))
}

func (m *machine) newPoison(s *site, registers []lane, rule string) lane {
	return lane{state: poison, origin: m.recordOrigin(s, registers, rule)}
}

func (m *machine) describeOrigin(index uint16) *execution.Diagnostic {
	return m.describe(m.origins[index-1])
}

func (m *machine) describe(source origin) *execution.Diagnostic {
	diagnostic := &execution.Diagnostic{Instruction: source.site.Text, Rule: source.rule}
	lanes := source.operands
	m.steps += slowLaneCost * len(lanes)
	for _, described := range source.site.operands {
		value := m.exportBits(described.valueType, lanes[:described.count])
		diagnostic.Operands = append(diagnostic.Operands, execution.FormatValue(described.valueType, value))
		lanes = lanes[described.count:]
	}
	return diagnostic
}

// raiseUndefined ends the run with undefined behavior.
func (m *machine) raiseUndefined(s *site, registers []lane, rule string) {
	panic(&stop{execution.UndefinedBehavior, m.describe(captureOrigin(s, registers, rule))})
}

// markUncertain records that another allowed execution, or another reading of the LangRef, may
// take a different path or have undefined behavior at s.
func (m *machine) markUncertain(s *site, reason string) {
	if m.nondeterminism == nil {
		m.nondeterminism = &execution.Diagnostic{Instruction: s.Text, Rule: reason}
	}
}

// requireDefined raises undefined behavior if x, described by use, is poison or undef.
func (m *machine) requireDefined(s *site, registers []lane, x lane, use string) {
	if x.state&(poison|execution.Undef) != 0 {
		diagnostic := m.describe(captureOrigin(s, registers, use+" must not be poison or undef"))
		if x.origin != 0 {
			diagnostic.Cause = m.describeOrigin(x.origin)
		}
		panic(&stop{execution.UndefinedBehavior, diagnostic})
	}
	if x.state&(maybePoison|maybeUndef) != 0 {
		m.markUncertain(s, use+" may be poison or undef")
	}
}

// requireDeterministic is requireDefined for a value that selects a path or an address.
func (m *machine) requireDeterministic(s *site, registers []lane, x lane, use string) {
	if x.state != 0 {
		m.requireDefined(s, registers, x, use)
		m.markUncertain(s, use+" is nondeterministic")
	}
}

const patternByte = 0x55

// chooseBits returns the run's choice for an arbitrary value of the given width.
func (m *machine) chooseBits(width int, state execution.State) lane {
	var chosen lane
	if m.choice == ChoosePattern {
		pattern := powerOfTwo(width + width%2)
		chosen = newLane(pattern.Quo(pattern, big.NewInt(3)), width) // patternByte, repeated
	}
	chosen.state = state
	return chosen
}
