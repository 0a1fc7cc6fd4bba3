package interp

import (
	"bytes"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// The address space. All addresses fit in 31 bits.
const (
	firstBufferAddress = execution.FirstBufferAddress
	bufferSpacing      = execution.BufferSpacing
	maxBufferCount     = 256
	firstGlobalAddress = 0x2000_0000
	firstLocalAddress  = 0x4000_0000
	addressLimit       = 0x8000_0000
	// objectGap separates objects, and is the least alignment of their addresses.
	objectGap = 64
)

const (
	// bytesPerStep is the number of bytes that one step copies or initializes.
	bytesPerStep = 8
	// objectOverhead approximates the size of an object's record.
	objectOverhead = 256
)

type objectKind uint8

const (
	// noObject is the kind of objects[0], the provenance of a pointer that is based on no object.
	noObject objectKind = iota
	bufferObject
	globalObject
	stackObject
	heapObject
	// restrictedPointer is not an allocation, but the provenance of a parameter with attributes.
	restrictedPointer
)

// object is an allocation.
type object struct {
	kind      objectKind
	name      string
	function  *llvmir.Function
	address   uint64
	size      int
	alignment int
	// addressSpace is that of a global variable or of a GPU's shared or constant memory.
	addressSpace int

	bytes []byte
	// states and provenances describe each byte. They are nil while all their entries are 0.
	states      []execution.State
	provenances []int32
	// origin is that of the last poison that was stored.
	origin uint16

	// isShared is set while the slices belong to the input or to the initial globals.
	isShared     bool
	isConstant   bool
	isObservable bool
	// isMergeable is set if the object may share its address with another one.
	isMergeable bool
	// isDead is set outside a stack object's lifetime markers, and isFreed after deallocation.
	isDead, isFreed bool
	isWritten       bool
	// unsupported is the reason why a global's contents are unknown.
	unsupported string

	aliasing    *aliasingHistory
	restriction *restriction
}

// findObjectIndex returns the index of the allocation that provenance refers to.
func (m *machine) findObjectIndex(provenance int32) int32 {
	if restricted := m.objects[provenance].restriction; restricted != nil {
		return restricted.object
	}
	return provenance
}

// findObject returns the allocation that provenance refers to. The next allocation invalidates the pointer.
func (m *machine) findObject(provenance int32) *object {
	return &m.objects[m.findObjectIndex(provenance)]
}

// hasArbitraryAddress reports whether the compiler, and not the input, chooses the object's address.
func (m *machine) hasArbitraryAddress(provenance int32) bool {
	return provenance != 0 && m.findObject(provenance).kind != bufferObject
}

// exposeAddress returns the state of an integer that is computed from the address of a pointer.
func (m *machine) exposeAddress(provenance int32) execution.State {
	if m.hasArbitraryAddress(provenance) {
		return nondeterministic
	}
	m.usesAddresses = m.usesAddresses || provenance != 0
	return 0
}

func (m *machine) reserveMemory(size int) {
	m.memorySize += size
	if m.memorySize > MaxMemory {
		exceedLimit("the memory in use", MaxMemory)
	}
}

// addObject assigns an address to o, and returns a pointer to it.
func (m *machine) addObject(o object) lane {
	m.reserveMemory(objectOverhead + o.size)
	alignment := uint64(max(o.alignment, objectGap))
	o.address = (m.nextAddress + objectGap + alignment - 1) / alignment * alignment
	m.nextAddress = o.address + uint64(o.size)
	if m.nextAddress >= addressLimit || o.kind == globalObject && m.nextAddress >= firstLocalAddress {
		exceedLimit("an address", addressLimit)
	}
	m.objects = append(m.objects, o)
	return lane{bits: o.address, provenance: int32(len(m.objects) - 1)}
}

// allocate creates an uninitialized stack or heap object.
func (m *machine) allocate(kind objectKind, size, alignment int) lane {
	pointer := m.addObject(object{kind: kind, size: size, alignment: alignment})
	m.clearObject(&m.objects[pointer.provenance])
	if kind == stackObject {
		m.stackObjects = append(m.stackObjects, pointer.provenance)
	}
	return pointer
}

// clearObject makes the contents of o uninitialized.
func (m *machine) clearObject(o *object) {
	m.charge(slowLaneCost + o.size/bytesPerStep)
	o.bytes = bytes.Repeat([]byte{byte(m.choice) * patternByte}, o.size)
	o.states = slices.Repeat([]execution.State{uninitialized}, o.size)
	o.provenances, o.aliasing = nil, nil
}

func (m *machine) freeObject(o *object) {
	m.memorySize -= o.size
	o.isFreed, o.bytes, o.states, o.provenances, o.aliasing = true, nil, nil, nil, nil
}

// prepareWrite gives o its own copy of its contents.
func (m *machine) prepareWrite(o *object) {
	o.isWritten = true
	if o.isShared {
		m.charge(o.size / bytesPerStep)
		o.bytes, o.states, o.provenances = slices.Clone(o.bytes), slices.Clone(o.states), slices.Clone(o.provenances)
		o.isShared = false
	}
}

// describeBytes sets the state and provenance of size bytes from offset on.
func (m *machine) describeBytes(o *object, offset, size int, state execution.State, provenance int32) {
	if state != 0 && o.states == nil {
		m.charge(o.size / bytesPerStep)
		o.states = make([]execution.State, o.size)
	}
	if provenance != 0 && o.provenances == nil {
		m.charge(o.size / bytesPerStep)
		o.provenances = make([]int32, o.size)
	}
	for index := offset; index < offset+size; index++ {
		if o.states != nil {
			o.states[index] = state
		}
		if o.provenances != nil {
			o.provenances[index] = provenance
		}
	}
}

func (m *machine) resetMemory() {
	m.objects = append(m.objects[:0], m.globals...)
	m.nextAddress = firstLocalAddress
	m.charge(len(m.globals))
	for index, contents := range m.input.Buffers {
		if index >= maxBufferCount || len(contents) >= bufferSpacing {
			refuse("more than %d buffers, or a buffer of %d bytes or more", maxBufferCount, bufferSpacing)
		}
		m.objects = append(m.objects, object{
			kind: bufferObject, address: firstBufferAddress + uint64(index)*bufferSpacing, size: len(contents),
			alignment: execution.BufferAlignment, bytes: contents, isShared: true,
		})
	}
}

// allocateGlobals builds m.globals. An external variable is zero.
func (m *machine) allocateGlobals() {
	m.objects, m.nextAddress, m.stepLimit = []object{{}}, firstGlobalAddress, MaxMemory
	for _, source := range m.module.Functions {
		m.symbols[source.Name] = m.addObject(object{kind: globalObject, function: source, alignment: 1, isMergeable: true}).provenance
	}
	var variables []*llvmir.Global
	for _, global := range m.module.Globals {
		if global.Name == "llvm.global_ctors" {
			refuse("global constructors")
		}
		if global.Unsupported != "" || strings.HasPrefix(global.Name, "llvm.") {
			continue
		}
		o := object{
			kind: globalObject, name: global.Name, size: m.layout.AllocSize(global.Type), alignment: global.Alignment,
			isConstant: global.Constant, isObservable: !global.Constant && !global.Properties.Has("internal", "private"),
			isMergeable: global.Properties.Has("unnamed_addr", "local_unnamed_addr") && global.Constant ||
				global.Properties.Has("extern_weak"),
		}
		o.addressSpace = int(global.Properties.Integer("addrspace"))
		if m.isGPUModule() && o.addressSpace == execution.SharedAddressSpace {
			m.describeSharedVariable(&o, global)
		}
		if o.alignment == 0 {
			o.alignment = m.layout.Alignment(global.Type)
		}
		m.symbols[global.Name] = m.addObject(o).provenance
		variables = append(variables, global)
	}
	m.globals = m.objects
	for _, global := range variables {
		o := &m.objects[m.symbols[global.Name]]
		o.bytes = make([]byte, o.size)
		if m.isGPUModule() && o.addressSpace == execution.SharedAddressSpace {
			m.describeBytes(o, 0, o.size, uninitialized, 0)
		} else if global.Initializer != nil {
			if failure := catchStop(func() { m.writeInitializer(o, 0, global.Initializer) }); failure != nil {
				o.unsupported, o.isObservable = failure.diagnostic.Rule, false
			}
		}
		o.isShared, o.origin = true, 0
	}
	m.objects = nil
}

func (m *machine) writeInitializer(o *object, offset int, value *llvmir.Value) {
	t := value.Type
	switch {
	case value.Kind == llvmir.ZeroValue:
	case value.Kind == llvmir.UndefValue, value.Kind == llvmir.PoisonValue:
		m.describeBytes(o, offset, m.layout.StoreSize(t), uninitialized, 0)
	case value.Kind == llvmir.StringValue:
		copy(o.bytes[offset:], value.Name)
	case t.Kind == llvmir.ArrayKind:
		stride := m.layout.AllocSize(t.Element)
		for index, element := range value.Elements {
			m.writeInitializer(o, offset+index*stride, element)
		}
	case t.Kind == llvmir.StructKind:
		m.describeBytes(o, offset, m.layout.StoreSize(t), uninitialized, 0)
		for index, fieldOffset := range m.layout.FieldOffsets(t) {
			m.describeBytes(o, offset+fieldOffset, m.layout.StoreSize(t.Fields[index]), 0, 0)
			m.writeInitializer(o, offset+fieldOffset, value.Elements[index])
		}
	default:
		c := m.newCompiler(&llvmir.Function{})
		constant := c.compileValue(value)
		chainOperations(c.function.prologue...)(c.function.initialRegisters)
		m.writeValue(o, offset, m.newValueLayout(t), constant.lanes(c.function.initialRegisters))
	}
}
