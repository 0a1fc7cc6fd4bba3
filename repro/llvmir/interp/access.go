package interp

import (
	"math/big"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

// access is a read or write of memory by one instruction.
type access struct {
	site      *site
	size      int
	alignment int
	isWrite   bool
	// isNullInvalid is set if an access through null is certain to be undefined behavior.
	isNullInvalid bool
	metadata      *aliasingMetadata
}

func (c *compiler) isNullInvalid(pointerType *llvmir.Type) bool {
	return pointerType.Scalar().AddressSpace == 0 && !c.function.source.Attributes.Has("null_pointer_is_valid")
}

func (c *compiler) newAccess(s *site, pointerIndex, size, alignment int, isWrite bool) *access {
	return &access{
		site: s, size: size, alignment: max(alignment, 1), isWrite: isWrite, metadata: parseAliasingMetadata(s),
		isNullInvalid: c.isNullInvalid(s.operands[pointerIndex].valueType) && s.Flags&llvmir.Volatile == 0,
	}
}

// resolveProvenance returns the provenance of pointer. A pointer that was made from an integer
// may access any object that contains its address.
func (m *machine) resolveProvenance(pointer lane) int32 {
	if pointer.provenance != 0 {
		return pointer.provenance
	}
	m.charge(len(m.objects) / bytesPerStep)
	m.usesAddresses = true
	return int32(max(0, slices.IndexFunc(m.objects, func(o object) bool { return pointer.bits-o.address < uint64(o.size) })))
}

// checkAccess checks a against the rules for pointer, and returns the object and the offset in it.
func (m *machine) checkAccess(a *access, registers []lane, pointer lane) (*object, int) {
	s := a.site
	m.requireDeterministic(s, registers, pointer, "the address of a memory access")
	provenance := m.resolveProvenance(pointer)
	o := m.findObject(provenance)
	offset := pointer.bits - o.address
	isInBounds := offset <= uint64(o.size) && a.size <= o.size-int(offset)
	switch {
	case provenance == 0 && pointer.bits == 0 && a.isNullInvalid:
		m.raiseUndefined(s, registers, "a memory access through null is undefined behavior")
	case provenance == 0, o.function != nil, !isInBounds && s.Flags&llvmir.Volatile != 0:
		refuse("a memory access outside all known objects")
	case o.unsupported != "":
		refuse("%s, in the initializer of @%s", o.unsupported, o.name)
	case o.isFreed, o.isDead && a.isWrite:
		m.raiseUndefined(s, registers, "a memory access outside the object's lifetime is undefined behavior")
	case !isInBounds:
		m.raiseUndefined(s, registers, "a memory access outside the object's bounds is undefined behavior")
	case pointer.bits&uint64(a.alignment-1) != 0:
		m.raiseUndefined(s, registers, "a memory access that is less aligned than it declares is undefined behavior")
	case a.isWrite && o.isConstant:
		m.raiseUndefined(s, registers, "a write to a constant is undefined behavior")
	case o.isDead:
		m.markUncertain(s, "a stack object is read outside its lifetime")
	case a.alignment > o.alignment:
		m.markUncertain(s, "a memory access declares more alignment than its object has")
	}
	if a.isWrite {
		m.prepareWrite(o)
	}
	span := byteRange{int(offset), int(offset) + a.size}
	m.checkAliasing(a, registers, provenance, span)
	if m.workgroup != nil {
		m.checkRace(a, m.findObjectIndex(provenance), span)
	}
	return o, int(offset)
}

func (c *compiler) compileAlloca(s *site) operation {
	if strings.Contains(s.Text, "inalloca") || strings.Contains(s.ElementType.String(), "vscale") {
		refuse("an inalloca or scalable alloca")
	}
	m, elementSize, isDead := c.machine, big.NewInt(int64(c.layout.AllocSize(s.ElementType))), c.hasLifetimeMarker[s.Name]
	return func(registers []lane) {
		size := elementSize
		if len(s.operands) > 0 {
			count := registers[s.operands[0].offset]
			if count.state != 0 {
				refuse("an alloca of poison or nondeterministic size")
			}
			size = new(big.Int).Mul(size, count.unsigned())
		}
		pointer := m.allocate(stackObject, clampSize(size), max(s.Alignment, 1))
		m.objects[pointer.provenance].isDead = isDead
		registers[s.result.offset] = pointer
	}
}

// clampSize converts a non-negative size, limiting it to one that no object has.
func clampSize(size *big.Int) int {
	if !size.IsInt64() {
		return MaxMemory + 1
	}
	return int(min(size.Int64(), MaxMemory+1))
}

func (c *compiler) compileLoad(s *site) operation {
	m, layout := c.machine, c.newValueLayout(s.Type)
	a := c.newAccess(s, 0, layout.size, s.Alignment, false)
	if layout.size == 0 {
		refuse("a load of size 0")
	}
	return func(registers []lane) {
		o, offset := m.checkAccess(a, registers, registers[s.operands[0].offset])
		m.readValue(o, offset, layout, s.result.lanes(registers))
	}
}

func (c *compiler) compileStore(s *site) operation {
	m, layout := c.machine, c.newValueLayout(s.operands[0].valueType)
	a := c.newAccess(s, 1, layout.size, s.Alignment, true)
	if layout.size == 0 {
		refuse("a store of size 0")
	}
	return func(registers []lane) {
		o, offset := m.checkAccess(a, registers, registers[s.operands[1].offset])
		lanes := s.operands[0].lanes(registers)
		for _, x := range lanes {
			m.checkCapture(s, x)
		}
		m.writeValue(o, offset, layout, lanes)
	}
}

// compileAtomic compiles atomicrmw and cmpxchg without regard to memory orders.
func (c *compiler) compileAtomic(s *site) operation {
	t := s.operands[1].valueType
	if t.Kind != llvmir.IntegerKind || s.Flags&llvmir.Weak != 0 {
		refuse("a weak or non-integer %s", s.Opcode)
	}
	m, layout := c.machine, c.newValueLayout(t)
	read, write := c.newAccess(s, 0, layout.size, s.Alignment, false), c.newAccess(s, 0, layout.size, s.Alignment, true)
	combine := findAtomicKernel(s.Predicate, t.Bits)
	return func(registers []lane) {
		pointer, result := registers[s.operands[0].offset], s.result.lanes(registers)
		m.checkAccess(read, registers, pointer)
		o, offset := m.checkAccess(write, registers, pointer)
		m.readValue(o, offset, layout, result)
		stored := registers[s.operands[len(s.operands)-1].offset]
		switch {
		case s.Opcode == "cmpxchg":
			expected := registers[s.operands[1].offset]
			if expected.state|result[0].state != 0 {
				refuse("cmpxchg of a poison or nondeterministic value")
			}
			result[1] = newBoolean(haveSameBits(result[0], expected))
			if result[1].bits == 0 {
				return
			}
		case s.Predicate != "xchg":
			stored = m.applyKernel(s, registers, combine, []lane{result[0], stored})
		}
		m.writeValue(o, offset, layout, []lane{stored})
		if m.input.ThreadCount > 1 && isReduction(s) {
			result[0].state |= nondeterministic // The old value depends on the order of the threads.
		}
	}
}

func findAtomicKernel(name string, width int) kernel {
	switch name {
	case "", "xchg":
		return kernel{}
	case "add", "sub", "and", "or", "xor":
		return newArithmeticKernel(name, 0, width)
	case "min", "max":
		name = "s" + name
	}
	k, ok := findIntegerKernel(name, width, width)
	if !ok {
		refuse("atomicrmw %s", name)
	}
	return k
}

// compileTransfer compiles the memcpy, memmove and memset intrinsics.
func (c *compiler) compileTransfer(s *site, name string) operation {
	m, isFill := c.machine, strings.HasPrefix(name, "memset")
	write := c.newAccess(s, 0, 0, int(s.Call.ArgumentAttributes[0].Integer("align")), true)
	read := c.newAccess(s, 1, 0, int(s.Call.ArgumentAttributes[1].Integer("align")), false)
	return func(registers []lane) {
		destination, source, length := registers[s.operands[0].offset], registers[s.operands[1].offset], registers[s.operands[2].offset]
		m.requireDeterministic(s, registers, length, "the length of llvm."+name)
		size := clampSize(length.unsigned())
		if size == 0 {
			return
		}
		write.size, read.size = size, size
		o, offset := m.checkAccess(write, registers, destination)
		m.charge(size / 2)
		if isFill {
			for index := range size {
				o.bytes[offset+index] = byte(source.bits)
			}
			m.describeBytes(o, offset, size, source.state, 0)
			return
		}
		sourceObject, sourceOffset := m.checkAccess(read, registers, source)
		if name != "memmove" && o == sourceObject && offset != sourceOffset && max(offset, sourceOffset)-min(offset, sourceOffset) < size {
			m.raiseUndefined(s, registers, "the operands of llvm.memcpy must be equal or not overlap")
		}
		m.copyBytes(o, offset, sourceObject, sourceOffset, size)
	}
}

func (m *machine) copyBytes(destination *object, offset int, source *object, sourceOffset, size int) {
	copy(destination.bytes[offset:], source.bytes[sourceOffset:sourceOffset+size])
	for step := range size {
		index := step
		if offset > sourceOffset { // Copy backward, in case the ranges overlap.
			index = size - 1 - step
		}
		var x lane
		if source.states != nil {
			x.state = source.states[sourceOffset+index]
		}
		if source.provenances != nil {
			x.provenance = source.provenances[sourceOffset+index]
		}
		if x.state&poison != 0 {
			destination.origin = source.origin
		}
		m.describeBytes(destination, offset+index, 1, x.state, x.provenance)
	}
}

// compileMaskedAccess compiles llvm.masked.load, store, gather and scatter. Until LLVM 22 the
// alignment is an operand after the pointer, and from then on an attribute.
func (c *compiler) compileMaskedAccess(s *site, name string) operation {
	isWrite, isContiguous := name == "masked.store" || name == "masked.scatter", name == "masked.load" || name == "masked.store"
	pointerIndex, maskIndex, data := 0, len(s.operands)-2, s.operands[len(s.operands)-1]
	if isWrite {
		pointerIndex, maskIndex, data = 1, len(s.operands)-1, s.operands[0]
	}
	m, layout := c.machine, c.newValueLayout(data.valueType.Element)
	if c.layout.Bits(data.valueType.Element)%8 != 0 {
		refuse("llvm.%s of %s", name, data.valueType)
	}
	alignment := s.Call.ArgumentAttributes[pointerIndex].Integer("align")
	if len(s.operands) == 4 {
		alignment = s.Operands[pointerIndex+1].Bits.Uint64()
	}
	a := c.newAccess(s, pointerIndex, layout.size, 1, isWrite)
	return func(registers []lane) {
		copy(s.result.lanes(registers), data.lanes(registers))
		for index, enabled := range s.operands[maskIndex].lanes(registers) {
			if enabled.state != 0 {
				refuse("llvm.%s with a poison or nondeterministic mask", name)
			}
			if enabled.bits == 0 {
				continue
			}
			pointer := s.operands[pointerIndex].lane(registers, index)
			if alignment > 1 && (pointer.bits%alignment != 0 || uint64(m.findObject(pointer.provenance).alignment) < alignment) {
				m.markUncertain(s, "a masked access may be misaligned")
			}
			if isContiguous {
				pointer.bits += uint64(index * layout.size)
			}
			o, offset := m.checkAccess(a, registers, pointer)
			if isWrite {
				m.writeValue(o, offset, layout, data.lanes(registers)[index:])
			} else {
				m.readValue(o, offset, layout, s.result.lanes(registers)[index:])
			}
		}
	}
}

func (m *machine) compileLifetimeMarker(s *site, isStart bool) operation {
	return func(registers []lane) {
		pointer := registers[s.operands[len(s.operands)-1].offset]
		if pointer.state&poison != 0 {
			return
		}
		o := m.findObject(pointer.provenance)
		if pointer.state != 0 || o.kind != stackObject || o.isFreed || pointer.bits != o.address {
			refuse("a lifetime marker on a pointer other than an alloca")
		}
		// Until LLVM 22 a marker has a size, which is -1 for the whole object.
		if len(s.operands) == 2 && registers[s.operands[0].offset].bits < uint64(o.size) {
			refuse("a lifetime marker on part of an object")
		}
		if isStart && !o.isDead && o.isWritten {
			m.markUncertain(s, "a stack object is written before its lifetime starts")
		}
		o.isDead, o.isWritten = !isStart, false
		m.clearObject(o)
	}
}
