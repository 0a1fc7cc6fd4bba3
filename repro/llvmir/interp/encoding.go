package interp

import (
	"math/big"
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/softfloat"
)

// valueLayout describes how a value's lanes are stored in memory.
type valueLayout struct {
	size   int
	fields []fieldLayout
	// hasGaps is set if the fields do not cover all bytes.
	hasGaps bool
}

// fieldLayout is a scalar, or a vector whose elements are not whole bytes and is stored as one integer.
type fieldLayout struct {
	offset, size, width int
	valueType           *llvmir.Type
}

func (m *machine) newValueLayout(t *llvmir.Type) *valueLayout {
	m.flattenType(t)
	layout := &valueLayout{size: m.layout.StoreSize(t)}
	m.addFields(layout, t, 0)
	covered := 0
	for _, field := range layout.fields {
		covered += field.size
	}
	layout.hasGaps = covered != layout.size
	return layout
}

func (m *machine) addFields(layout *valueLayout, t *llvmir.Type, offset int) {
	switch {
	case m.layout.StoreSize(t) == 0:
	case t.Kind == llvmir.StructKind:
		for index, fieldOffset := range m.layout.FieldOffsets(t) {
			m.addFields(layout, t.Fields[index], offset+fieldOffset)
		}
	case t.Kind == llvmir.ArrayKind:
		for index := range t.Length {
			m.addFields(layout, t.Element, offset+index*m.layout.AllocSize(t.Element))
		}
	case t.Kind == llvmir.VectorKind && m.layout.Bits(t.Element)%8 == 0:
		for index := range t.Length {
			m.addFields(layout, t.Element, offset+index*m.layout.StoreSize(t.Element))
		}
	default:
		layout.fields = append(layout.fields, fieldLayout{offset, m.layout.StoreSize(t), m.layout.Bits(t), t})
	}
}

func (m *machine) writeValue(o *object, offset int, layout *valueLayout, lanes []lane) {
	if layout.hasGaps {
		m.describeBytes(o, offset, layout.size, uninitialized, 0)
	}
	for _, field := range layout.fields {
		x, count := lanes[0], 1
		if field.valueType.Kind == llvmir.VectorKind {
			count = field.valueType.Length
			packed := make([]lane, 1)
			m.repackLanes(packed, field.width, lanes[:count], field.valueType.Element.Bits)
			x = packed[0]
			if x.state&poison != 0 {
				refuse("a store of a bit-packed vector with a poison element")
			}
		}
		m.writeScalar(o, offset+field.offset, field, x)
		lanes = lanes[count:]
	}
}

// findTopByte returns the index of the most significant byte of a scalar of the given size.
func (m *machine) findTopByte(size int) int {
	if m.layout.BigEndian {
		return 0
	}
	return size - 1
}

func (m *machine) writeScalar(o *object, offset int, field fieldLayout, x lane) {
	bytes := o.bytes[offset : offset+field.size]
	if field.width > 64 {
		m.charge(slowLaneCost + field.size/bytesPerStep)
		slices.Reverse(x.unsigned().FillBytes(bytes))
	} else {
		for index := range bytes {
			bytes[index] = byte(x.bits >> (8 * index))
		}
	}
	if m.layout.BigEndian {
		slices.Reverse(bytes)
	}
	m.describeBytes(o, offset, field.size, x.state, x.provenance)
	if field.width%8 != 0 {
		m.describeBytes(o, offset+m.findTopByte(field.size), 1, x.state|hasPadding, 0)
	}
	if x.state&poison != 0 {
		o.origin = x.origin
	}
}

func (m *machine) readValue(o *object, offset int, layout *valueLayout, lanes []lane) {
	for _, field := range layout.fields {
		x, count := m.readScalar(o, offset+field.offset, field), 1
		if field.valueType.Kind == llvmir.VectorKind {
			if x.state&poison != 0 {
				refuse("a load of a bit-packed vector with a poison byte")
			}
			count = field.valueType.Length
			m.repackLanes(lanes[:count], field.valueType.Element.Bits, []lane{x}, field.width)
		} else {
			lanes[0] = x
		}
		lanes = lanes[count:]
	}
}

func (m *machine) readScalar(o *object, offset int, field fieldLayout) lane {
	x := m.readBits(o.bytes[offset:offset+field.size], field.width)
	if o.states != nil {
		m.readState(o, offset, field, &x)
	}
	// A load of a type such as i1 is defined only after a store of that type, which is assumed to write zero padding.
	if usedBits := field.width % 8; usedBits != 0 && o.bytes[offset+m.findTopByte(field.size)]>>usedBits != 0 {
		x.state |= inherited
	}
	var provenances []int32
	if o.provenances != nil {
		provenances = o.provenances[offset : offset+field.size]
	}
	if field.valueType.Kind != llvmir.PointerKind || provenances != nil && slices.Min(provenances) != slices.Max(provenances) {
		for _, provenance := range provenances {
			x.state |= m.exposeAddress(provenance)
		}
		return x
	}
	if provenances != nil {
		x.provenance = provenances[0]
	}
	// An input's buffer may contain the address of a buffer.
	buffer := (x.bits - firstBufferAddress) / bufferSpacing
	if x.provenance == 0 && o.kind == bufferObject && buffer < uint64(len(m.input.Buffers)) {
		if provenance := int32(len(m.globals)) + int32(buffer); m.isInBounds(lane{bits: x.bits, provenance: provenance}) {
			x.provenance, m.usesAddresses = provenance, true
		}
	}
	return x
}

func (m *machine) readBits(bytes []byte, width int) lane {
	if width > 64 || m.layout.BigEndian {
		m.charge(slowLaneCost + len(bytes)/bytesPerStep)
		if !m.layout.BigEndian {
			bytes = slices.Clone(bytes)
			slices.Reverse(bytes)
		}
		return newLane(new(big.Int).SetBytes(bytes), width)
	}
	var bits uint64
	for index, b := range bytes {
		bits |= uint64(b) << (8 * index)
	}
	return lane{bits: bits << (64 - width) >> (64 - width)}
}

func (m *machine) readState(o *object, offset int, field fieldLayout, x *lane) {
	merged := newStateMerger()
	for index, state := range o.states[offset : offset+field.size] {
		if field.width%8 != 0 && index == m.findTopByte(field.size) {
			state &^= hasPadding
		}
		merged.add(state)
	}
	x.state = merged.computeState()
	if x.state&poison != 0 {
		x.origin = o.origin
	}
	// A NaN or zero with an unspecified sign keeps that state if it is loaded as it was stored.
	if field.valueType.Kind == llvmir.FloatKind && merged.union == merged.intersection &&
		(merged.union == anyNaN || merged.union == anyZero) {
		class := findFormat(field.valueType).Classify(x.unsigned())
		if merged.union == anyNaN && class&softfloat.NaN != 0 || merged.union == anyZero && class&softfloat.Zero != 0 {
			x.state = merged.union
		}
	}
}
