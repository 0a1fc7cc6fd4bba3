package interp

import (
	"math/big"
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// addAlternative returns x with the state that covers an execution in which selector picks alternative instead.
func addAlternative(x, selector lane, alternative execution.State) lane {
	if x.state&poison != 0 {
		return x
	}
	x.state |= selector.state & inherited
	if selector.state&nondeterministic != 0 {
		x.state |= alternative & inherited
		if alternative&poison != 0 {
			x.state |= maybePoison
		}
	}
	return x
}

func (m *machine) compileSelect(s *site) operation {
	conditions, trueOffset, falseOffset := s.operands[0], s.operands[1].offset, s.operands[2].offset
	return func(registers []lane) {
		for index := range s.result.count {
			condition := conditions.lane(registers, index)
			chosen, other := &registers[trueOffset+index], &registers[falseOffset+index]
			if condition.bits == 0 {
				chosen, other = other, chosen
			}
			switch result := &registers[s.result.offset+index]; {
			case condition.state == 0:
				*result = *chosen
			case condition.state&poison != 0:
				*result = lane{state: poison, origin: condition.origin}
			default:
				*result = addAlternative(*chosen, condition, other.state)
			}
		}
	}
}

func (m *machine) compileFreeze(s *site) operation {
	types := m.flattenType(s.Type)
	return func(registers []lane) {
		for index, x := range s.operands[0].lanes(registers) {
			if x.state&(poison|execution.Undef) != 0 {
				x = m.chooseBits(m.layout.Bits(types[index]), nondeterministic)
				x.origin = m.recordOrigin(s, registers, "freeze of poison or undef returns an arbitrary value")
			} else if x.state&inherited != 0 {
				x.state = nondeterministic
			}
			registers[s.result.offset+index] = x
		}
	}
}

// compileElementAccess compiles extractelement and insertelement.
func (m *machine) compileElementAccess(s *site) operation {
	vector, indexOperand := s.operands[0], s.operands[len(s.operands)-1]
	return func(registers []lane) {
		index, result := registers[indexOperand.offset], s.result.lanes(registers)
		switch position := index.unsigned(); {
		case index.state&poison != 0:
			fillLanes(result, lane{state: poison, origin: index.origin})
		case position.Cmp(big.NewInt(int64(vector.count))) >= 0:
			fillLanes(result, m.newPoison(s, registers, s.Opcode+" with an index out of range is poison"))
		case s.Opcode == "extractelement":
			result[0] = vector.lanes(registers)[position.Int64()]
		default:
			copy(result, vector.lanes(registers))
			result[position.Int64()] = registers[s.operands[1].offset]
		}
		if index.state != 0 {
			for position, x := range result {
				result[position] = addAlternative(x, index, poison)
			}
		}
	}
}

func (m *machine) compileShuffle(s *site) operation {
	left, right, width := s.operands[0], s.operands[1], m.layout.Bits(s.Type.Scalar())
	return func(registers []lane) {
		result := s.result.lanes(registers)
		for position, index := range s.operands[2].lanes(registers) {
			switch {
			case index.state&poison != 0:
				result[position] = m.newPoison(s, registers, "a poison element in a shuffle mask gives poison")
			case index.state != 0: // Releases that print undef in a mask define the element as undef.
				result[position] = m.chooseBits(width, uninitialized)
			case int(index.bits) < left.count:
				result[position] = left.lanes(registers)[index.bits]
			default:
				result[position] = right.lanes(registers)[int(index.bits)-left.count]
			}
		}
	}
}

// compileMemberAccess compiles extractvalue and insertvalue.
func (m *machine) compileMemberAccess(s *site) operation {
	offset, member := 0, s.operands[0].valueType
	for _, index := range s.Indices {
		if member.Kind == llvmir.StructKind {
			offset += len(m.flattenType(&llvmir.Type{Kind: llvmir.StructKind, Fields: member.Fields[:index]}))
		} else {
			offset += index * len(m.flattenType(member.Element))
		}
		member = member.Member(index)
	}
	return compileSubrange(s, offset, s.Opcode == "insertvalue")
}

// compileSubrange extracts the lanes of operand 0 from offset on, or replaces them with operand 1.
func compileSubrange(s *site, offset int, isInsertion bool) operation {
	return func(registers []lane) {
		result := s.result.lanes(registers)
		if isInsertion {
			copy(result, s.operands[0].lanes(registers))
			copy(result[offset:], s.operands[1].lanes(registers))
		} else {
			copy(result, s.operands[0].lanes(registers)[offset:])
		}
	}
}

func (m *machine) compileBitcast(s *site) operation {
	source, destination := s.operands[0].valueType.Scalar(), s.Type.Scalar()
	if source.Equal(destination) {
		return compileSubrange(s, 0, false)
	}
	return func(registers []lane) {
		m.repackLanes(s.result.lanes(registers), destination.Bits, s.operands[0].lanes(registers), source.Bits)
	}
}

// repackLanes reinterprets the bits of source as lanes of another width.
func (m *machine) repackLanes(destination []lane, destinationWidth int, source []lane, sourceWidth int) {
	m.charge(slowLaneCost * (len(source) + len(destination)) * (1 + max(sourceWidth, destinationWidth)/256))
	if m.layout.BigEndian {
		source = slices.Clone(source)
		slices.Reverse(source)
		defer slices.Reverse(destination)
	}
	for index := range destination {
		start := index * destinationWidth
		parts := source[start/sourceWidth : (start+destinationWidth-1)/sourceWidth+1]
		bits, merged := new(big.Int), newStateMerger()
		var firstOrigin uint16
		for _, part := range slices.Backward(parts) {
			bits.Or(bits.Lsh(bits, uint(sourceWidth)), part.unsigned())
			merged.add(part.state)
			if part.state&poison != 0 || firstOrigin == 0 {
				firstOrigin = part.origin
			}
		}
		destination[index] = newLane(bits.Rsh(bits, uint(start%sourceWidth)), destinationWidth)
		destination[index].state, destination[index].origin = merged.computeState(), firstOrigin
	}
}

// stateMerger computes the state of a scalar from the states of its parts.
type stateMerger struct{ union, intersection execution.State }

func newStateMerger() stateMerger { return stateMerger{intersection: ^execution.State(0)} }

func (s *stateMerger) add(state execution.State) {
	s.union |= state
	s.intersection &= state
}

func (s *stateMerger) computeState() execution.State {
	if s.union&poison != 0 {
		return poison
	}
	state := s.union&inherited | s.intersection&execution.Undef
	if s.union&(anyNaN|anyZero) != 0 {
		state |= nondeterministic
	}
	if s.union&hasPadding != 0 {
		state |= inherited
	}
	return state
}
