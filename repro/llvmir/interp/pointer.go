package interp

import (
	"math"
	"math/big"
	"math/bits"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// addressTerm is one index of a getelementptr. Its offset is fieldOffset if the index selects a
// struct field, and otherwise the index times stride.
type addressTerm struct {
	isField     bool
	fieldOffset int
	stride      int
	indexWidth  int
}

// addressComputation is a compiled getelementptr.
type addressComputation struct {
	machine       *machine
	terms         []addressTerm
	flags         llvmir.Flags
	width         int
	isNullInvalid bool
}

func (c *compiler) compileAddress(s *site) operation {
	pointerType := s.operands[0].valueType.Scalar()
	a := &addressComputation{
		machine: c.machine, flags: s.Flags, width: c.layout.Bits(pointerType), isNullInvalid: c.isNullInvalid(pointerType),
	}
	if c.layout.IndexBits(pointerType.AddressSpace) != a.width {
		refuse("an index width that differs from the pointer width")
	}
	if strings.Contains(s.ElementType.String(), "vscale") {
		refuse("scalable vectors")
	}
	current := &llvmir.Type{Kind: llvmir.ArrayKind, Element: s.ElementType}
	for _, index := range s.Operands[1:] {
		term := addressTerm{indexWidth: index.Type.Scalar().Bits}
		if current.Kind == llvmir.StructKind {
			field := evaluateFieldIndex(index)
			term.isField, term.fieldOffset, current = true, c.layout.FieldOffsets(current)[field], current.Fields[field]
		} else {
			term.stride = c.layout.AllocSize(current.Element)
			if term.stride == llvmir.MaxSize || current.Kind == llvmir.VectorKind && 8*term.stride != c.layout.Bits(current.Element) {
				refuse("getelementptr into %s", current)
			}
			current = current.Element
		}
		a.terms = append(a.terms, term)
	}
	general := c.mapLanes(s, kernel{canCreatePoison: s.Flags != 0, compute: a.compute})
	if s.Type.Kind == llvmir.VectorKind {
		return general
	}
	return func(registers []lane) {
		if !a.computeInBounds(s, registers) {
			general(registers)
		}
	}
}

func evaluateFieldIndex(index *llvmir.Value) int {
	switch index.Kind {
	case llvmir.NumberValue:
		return int(index.Bits.Int64())
	case llvmir.ZeroValue:
		return 0
	default:
		return evaluateFieldIndex(index.Elements[0])
	}
}

// computeInBounds is the fast path, for non-negative offsets that stay in an object and so satisfy every flag.
func (a *addressComputation) computeInBounds(s *site, registers []lane) bool {
	pointer := registers[s.operands[0].offset]
	o := a.machine.findObject(pointer.provenance)
	offset := pointer.bits - o.address
	if pointer.state != 0 || pointer.provenance == 0 || offset > uint64(o.size) {
		return false
	}
	for position, term := range a.terms {
		index := &registers[s.operands[position+1].offset]
		high, scaled := bits.Mul64(index.bits, uint64(term.stride))
		if index.state != 0 || term.indexWidth > 64 || index.bits>>(min(term.indexWidth, a.width)-1) != 0 ||
			high != 0 || scaled > math.MaxInt32 {
			return false
		}
		offset += scaled + uint64(term.fieldOffset)
	}
	registers[s.result.offset] = lane{bits: o.address + offset, provenance: pointer.provenance}
	return offset <= uint64(o.size)
}

func (a *addressComputation) compute(operands []lane) (lane, string) {
	result := lane{bits: operands[0].bits, provenance: operands[0].provenance}
	signedTotal := new(big.Int)
	for position, term := range a.terms {
		offset, rule := a.computeOffset(term, operands[position+1])
		if rule != "" {
			return lane{}, rule
		}
		signedOffset := offset.signed(a.width)
		if a.flags&llvmir.NoUnsignedSignedWrap != 0 && !isInRange(signedTotal.Add(signedTotal, signedOffset), a.width, true) {
			return lane{}, "getelementptr inbounds or nusw is poison if its offset overflows"
		}
		base, address := result, result.unsigned()
		result.bits = newLane(new(big.Int).Add(address, signedOffset), a.width).bits
		if a.flags&llvmir.InBounds != 0 && a.checkBounds(base, &result) {
			return lane{}, "getelementptr inbounds is poison if an address is outside the object"
		}
		if a.flags&llvmir.NoUnsignedSignedWrap != 0 && !isInRange(new(big.Int).Add(address, signedOffset), a.width, false) ||
			a.flags&llvmir.NoUnsignedWrap != 0 && !isInRange(new(big.Int).Add(address, offset.unsigned()), a.width, false) {
			return lane{}, "getelementptr nusw or nuw is poison if the address wraps"
		}
		if a.flags != 0 && !a.machine.isInBounds(result) {
			// Whether the address wraps depends on where the object is.
			if a.machine.exposeAddress(result.provenance) != 0 {
				result.state |= maybePoison
			}
		}
	}
	return result, ""
}

func (a *addressComputation) computeOffset(term addressTerm, index lane) (lane, string) {
	if term.isField {
		return newLane(big.NewInt(int64(term.fieldOffset)), a.width), ""
	}
	stride, resized := big.NewInt(int64(term.stride)), newLane(index.signed(term.indexWidth), a.width)
	isSignedValid := isInRange(index.signed(term.indexWidth), a.width, true) &&
		isInRange(new(big.Int).Mul(resized.signed(a.width), stride), a.width, true)
	offset := new(big.Int).Mul(resized.unsigned(), stride)
	isUnsignedValid := isInRange(index.unsigned(), a.width, false) && isInRange(offset, a.width, false)
	if a.flags&llvmir.NoUnsignedSignedWrap != 0 && !isSignedValid || a.flags&llvmir.NoUnsignedWrap != 0 && !isUnsignedValid {
		return lane{}, "getelementptr inbounds, nusw or nuw is poison if its offset overflows"
	}
	return newLane(offset, a.width), ""
}

// checkBounds reports whether the step from base to result certainly violates inbounds, and marks result if it may.
func (a *addressComputation) checkBounds(base lane, result *lane) bool {
	m := a.machine
	switch {
	case m.isInBounds(base) && m.isInBounds(*result), base.bits == 0 && result.bits == 0:
		return false
	case base.bits == result.bits: // An offset of zero has been in bounds only since LLVM 17.
	case base.provenance == 0 && base.bits == 0 && a.isNullInvalid:
		return true
	case base.provenance != 0 && m.findObject(base.provenance).function == nil:
		return true
	}
	result.state |= maybePoison
	return false
}

// isInBounds reports whether pointer points into its object or to its end.
func (m *machine) isInBounds(pointer lane) bool {
	o := m.findObject(pointer.provenance)
	return pointer.provenance != 0 && pointer.bits-o.address <= uint64(o.size)
}

// hasUniqueAddress reports whether pointer differs from null and from every pointer into another object.
func (m *machine) hasUniqueAddress(pointer lane) bool {
	o := m.findObject(pointer.provenance)
	return pointer.bits-o.address < uint64(o.size) && !o.isDead && !o.isFreed && !o.isMergeable
}

// computeComparisonState returns the state of the comparison s of two pointers.
func (m *machine) computeComparisonState(s *site, x, y lane) execution.State {
	isEquality := s.Predicate == "eq" || s.Predicate == "ne"
	isNull := func(pointer lane) bool { return pointer.provenance == 0 && pointer.bits == 0 }
	var isIndependentOfAddresses bool
	switch {
	case s.Flags != 0:
	case m.findObjectIndex(x.provenance) == m.findObjectIndex(y.provenance):
		isIndependentOfAddresses = isEquality || s.Predicate[0] == 'u' && m.isInBounds(x) && m.isInBounds(y)
	case isEquality:
		isIndependentOfAddresses = (isNull(x) || m.hasUniqueAddress(x)) && (isNull(y) || m.hasUniqueAddress(y))
	}
	if isIndependentOfAddresses {
		return 0
	}
	state := m.exposeAddress(x.provenance) | m.exposeAddress(y.provenance)
	if state != 0 && s.Flags != 0 {
		state |= maybePoison
	}
	return state
}

func (m *machine) compilePointerCast(s *site) operation {
	width := m.layout.Bits(s.Type.Scalar())
	if strings.Contains(m.layout.Text, "ni:") && s.Type.Scalar().AddressSpace+s.operands[0].valueType.Scalar().AddressSpace != 0 {
		refuse("non-integral pointers")
	}
	if addressSpace := s.operands[0].valueType.Scalar().AddressSpace; s.Opcode == "ptrtoaddr" &&
		m.layout.IndexBits(addressSpace) != m.layout.Bits(s.operands[0].valueType.Scalar()) {
		refuse("an index width that differs from the pointer width")
	}
	return m.mapLanes(s, kernel{compute: func(operands []lane) (lane, string) {
		m.checkCapture(s, operands[0])
		result := newLane(operands[0].unsigned(), width)
		result.state = m.exposeAddress(operands[0].provenance)
		return result, ""
	}})
}

func (m *machine) compilePointerMask(s *site) operation {
	if s.operands[1].valueType.Scalar().Bits != m.layout.Bits(s.Type.Scalar()) {
		refuse("llvm.ptrmask with a mask that is not as wide as the pointer")
	}
	return m.mapLanes(s, kernel{compute: func(operands []lane) (lane, string) {
		pointer := operands[0]
		return lane{bits: pointer.bits & operands[1].bits, provenance: pointer.provenance, state: m.exposeAddress(pointer.provenance)}, ""
	}})
}
