// Package execution defines the input and the result of one call of an IR function.
// The interpreter and drivers for machine code both consume and produce these types.
package execution

import (
	"math/big"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

// State records how a lane or a byte differs from a plain value. Machine code always has state 0.
type State uint8

// The state flags. The bits of a flagged lane are those of one allowed execution.
const (
	// Poison is set if the value is poison.
	Poison State = 1 << iota
	// MaybePoison is set if another allowed execution may produce poison.
	MaybePoison
	// Nondeterministic is set if another allowed execution may produce any other bits.
	Nondeterministic
	// MaybeUndef is set, with Nondeterministic, if the value derives from undef and is not frozen.
	MaybeUndef
	// Undef is set, with MaybeUndef, if the value is undef itself.
	Undef
	// AnyNaN is set on a NaN whose sign and payload are unspecified.
	AnyNaN
	// AnyZero is set on a floating-point zero whose sign is unspecified.
	AnyZero
)

// Lane is one scalar: an integer, the bit pattern of a floating-point number, or a pointer.
type Lane struct {
	// Low holds the zero-extended bits of a scalar of at most 64 bits. For a pointer into
	// Input.Buffers[Buffer-1] it is the offset, and for any other pointer the address.
	Low uint64
	// Wide replaces Low, and is non-negative, if the scalar has more than 64 bits. It is never modified.
	Wide *big.Int
	// Buffer is 1 plus the index of the buffer that a pointer is based on, or 0.
	Buffer int
	State  State
	// Origin is the instruction that created the poison or nondeterminism, if it is known.
	Origin *Diagnostic
}

// NewLane returns the lane of the given width that holds bits modulo 2^width.
func NewLane(bits *big.Int, width int) Lane {
	if bits.Sign() < 0 || bits.BitLen() > width {
		mask := new(big.Int).Lsh(big.NewInt(1), uint(width))
		bits = mask.And(bits, mask.Sub(mask, big.NewInt(1)))
	}
	if width > 64 {
		return Lane{Wide: bits}
	}
	return Lane{Low: bits.Uint64()}
}

// Bits returns the lane's bit pattern, which the caller must not modify.
func (l Lane) Bits() *big.Int {
	if l.Wide != nil {
		return l.Wide
	}
	return new(big.Int).SetUint64(l.Low)
}

// Value is a value of any type, flattened in the order of [llvmir.Type.Lanes].
type Value []Lane

// Input is the arguments and the environment of one call.
type Input struct {
	Arguments []Value
	// Buffers are the initial contents of the objects that pointer arguments point into. Each
	// object has exactly this size, and is aligned to BufferAlignment. They are never modified.
	Buffers [][]byte
	// StubResults maps an external function's name to the value that every call of it returns.
	// A stub does not access memory. A call of an external function that has no entry is unsupported.
	StubResults map[string]Value
	// ThreadCount is the size, at most 64, of the one workgroup that runs a GPU kernel. It is 0 for any other function.
	ThreadCount int
}

// The address spaces that NVPTX and AMDGPU have in common. Buffers are in the global one.
const (
	GlobalAddressSpace   = 1
	SharedAddressSpace   = 3
	ConstantAddressSpace = 4
	PrivateAddressSpace  = 5
)

// DynamicSharedSize is the size in bytes of a kernel's external shared variable, and of the target of each shared pointer parameter.
const DynamicSharedSize = 16 << 10

// The placement of the buffers of an [Input]. The interpreter puts buffer i at the address
// FirstBufferAddress + i*BufferSpacing. A subject that uses other addresses cannot be compared
// with a result that has UsesAddresses set.
const (
	BufferAlignment    = 4096
	FirstBufferAddress = 0x1000_0000
	BufferSpacing      = 0x10_0000
)

// Status is how a call ended.
type Status uint8

// The ways in which a call can end.
const (
	// Returned means that the function returned.
	Returned Status = iota
	// UndefinedBehavior means that the interpreter executed an operation with undefined behavior.
	UndefinedBehavior
	// Crashed means that machine code was killed by a signal.
	Crashed
	// LimitExceeded means that a step, memory or time limit ended the call.
	LimitExceeded
	// Unsupported means that the call needs something that is not modeled, so nothing is known.
	Unsupported
	// Exited means that the interpreter reached exit, abort or a trap.
	Exited
)

// Result is the observable behavior of one call. Value, Memory, Calls and Output are valid if Status is Returned.
type Result struct {
	Status Status
	// Diagnostic explains any status other than Returned.
	Diagnostic *Diagnostic
	Value      Value
	// Memory has the final contents of each buffer in order, and then of observable global variables.
	Memory []Object
	// Calls are the calls of external functions, in order.
	Calls []Call
	// Output is the text that printf, puts and putchar wrote.
	Output string
	// Nondeterminism is set if control flow, an address or the absence of undefined behavior
	// depended on a nondeterministic choice. The result is then only one of several allowed ones.
	Nondeterminism *Diagnostic
	// UsesAddresses is set if the result may depend on the numeric address of a buffer.
	UsesAddresses bool
	// Steps is the cost of the call in the interpreter.
	Steps int
}

// Object is the contents of a buffer or a global variable. Its slices must not be modified.
type Object struct {
	// Global is the variable's name, and is empty for a buffer.
	Global string
	Bytes  []byte
	// States has the state of each byte. It is nil if all states are 0.
	States []State
	// Origin is the instruction that created the first poison byte, if it is known.
	Origin *Diagnostic
}

// Call is a call of an external function.
type Call struct {
	Callee    string
	Types     []*llvmir.Type
	Arguments []Value
	// Removable is set if attributes allow a compiler to remove, merge or move the call.
	Removable bool
}

// Diagnostic identifies an operation and the rule that applies to it.
type Diagnostic struct {
	// Instruction is the text of the IR instruction, if there is one.
	Instruction string `json:"instruction,omitempty"`
	// Operands are the formatted values of the instruction's operands.
	Operands []string `json:"operands,omitempty"`
	// Rule states the LangRef rule, or names the unsupported feature, limit or signal.
	Rule string `json:"rule"`
	// Cause is the creation of the poison that made this operation undefined.
	Cause *Diagnostic `json:"cause,omitempty"`
}
