package interp

import (
	"math/big"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

const oversizedShiftRule = "a shift by the bit width or more is poison"

// isInRange reports whether value is representable in an integer of the given width.
func isInRange(value *big.Int, width int, isSigned bool) bool {
	switch {
	case !isSigned:
		return value.Sign() >= 0 && value.BitLen() <= width
	case value.Sign() < 0:
		return new(big.Int).Not(value).BitLen() < width
	}
	return value.BitLen() < width
}

// saturate returns the representable value that is nearest to value.
func saturate(value *big.Int, width int, isSigned bool) lane {
	switch {
	case isInRange(value, width, isSigned):
		return newLane(value, width)
	case !isSigned && value.Sign() < 0:
		return lane{}
	case !isSigned:
		return newLane(big.NewInt(-1), width)
	case value.Sign() < 0:
		return newLane(powerOfTwo(width-1), width)
	}
	return newLane(new(big.Int).Sub(powerOfTwo(width-1), one), width)
}

// computeExact returns the mathematical result of a binary opcode. A shift amount is less than
// width, and a divisor is not zero.
func computeExact(opcode string, x, y lane, width int, isSigned bool) *big.Int {
	a, b, result := x.integer(width, isSigned), y.integer(width, isSigned), new(big.Int)
	switch opcode {
	case "add":
		return result.Add(a, b)
	case "sub":
		return result.Sub(a, b)
	case "mul":
		return result.Mul(a, b)
	case "udiv", "sdiv":
		return result.Quo(a, b)
	case "urem", "srem":
		return result.Rem(a, b)
	case "shl":
		return result.Lsh(a, uint(y.unsigned().Uint64()))
	case "lshr", "ashr":
		return result.Rsh(a, uint(y.unsigned().Uint64()))
	case "and":
		return result.And(a, b)
	case "or":
		return result.Or(a, b)
	}
	return result.Xor(a, b)
}

func isOversizedShift(amount lane, width int) bool {
	return amount.unsigned().Cmp(big.NewInt(int64(width))) >= 0
}

func newBinaryKernel(s *site) kernel {
	return newArithmeticKernel(s.Opcode, s.Flags, s.Type.Scalar().Bits)
}

func newArithmeticKernel(opcode string, flags llvmir.Flags, width int) kernel {
	isShift := opcode == "shl" || opcode == "lshr" || opcode == "ashr"
	isSigned := opcode == "ashr" || opcode == "sdiv" || opcode == "srem"
	return kernel{canCreatePoison: isShift || flags != 0, compute: func(operands []lane) (lane, string) {
		x, y := operands[0], operands[1]
		if isShift && isOversizedShift(y, width) {
			return lane{}, oversizedShiftRule
		}
		exact := computeExact(opcode, x, y, width, isSigned)
		switch {
		case flags&llvmir.NoUnsignedWrap != 0 && !isInRange(exact, width, false):
			return lane{}, "unsigned overflow with nuw is poison"
		case flags&llvmir.NoSignedWrap != 0 && !isInRange(computeExact(opcode, x, y, width, true), width, true):
			return lane{}, "signed overflow with nsw is poison"
		case flags&llvmir.Disjoint != 0 && computeExact("and", x, y, width, false).Sign() != 0:
			return lane{}, "or disjoint is poison if the operands have a common bit"
		case flags&llvmir.Exact != 0 && isShift &&
			!haveSameBits(x, newLane(computeExact("shl", newLane(exact, width), y, width, false), width)):
			return lane{}, "an exact shift is poison if it discards a non-zero bit"
		case flags&llvmir.Exact != 0 && !isShift && computeExact("srem", x, y, width, isSigned).Sign() != 0:
			return lane{}, "an exact division is poison if it has a remainder"
		}
		return newLane(exact, width), ""
	}}
}

func (m *machine) compileDivision(s *site) operation {
	divide, width := m.mapLanes(s, newBinaryKernel(s)), s.Type.Scalar().Bits
	minusOne, minimum := newLane(big.NewInt(-1), width), newLane(powerOfTwo(width-1), width)
	return func(registers []lane) {
		for index := range s.result.count {
			dividend, divisor := s.operands[0].lane(registers, index), s.operands[1].lane(registers, index)
			m.requireDeterministic(s, registers, divisor, "a divisor")
			switch {
			case haveSameBits(divisor, lane{}):
				m.raiseUndefined(s, registers, "division by zero is undefined behavior")
			case s.Opcode[0] != 's' || !haveSameBits(divisor, minusOne):
			case dividend.state != 0:
				m.markUncertain(s, "a signed division by -1 may overflow")
			case haveSameBits(dividend, minimum):
				m.raiseUndefined(s, registers, "overflow in a signed division is undefined behavior")
			}
		}
		divide(registers)
	}
}

// parsePredicate returns the result of an icmp predicate for the orders less, equal and greater.
func parsePredicate(predicate string) (results [3]bool, isSigned bool) {
	results, ok := map[string][3]bool{
		"eq": {false, true, false}, "ne": {true, false, true},
		"lt": {true, false, false}, "le": {true, true, false}, "gt": {false, false, true}, "ge": {false, true, true},
	}[predicate[len(predicate)-2:]]
	if !ok {
		refuse("the predicate %s", predicate)
	}
	return results, strings.HasPrefix(predicate, "s")
}

func (m *machine) compileIntegerComparison(s *site) operation {
	scalar := s.operands[0].valueType.Scalar()
	width, hasSameSign := m.layout.Bits(scalar), s.Flags&llvmir.SameSign != 0
	results, isSigned := parsePredicate(s.Predicate)
	return m.mapLanes(s, kernel{canCreatePoison: hasSameSign, compute: func(operands []lane) (lane, string) {
		x, y := operands[0], operands[1]
		if hasSameSign && x.unsigned().Bit(width-1) != y.unsigned().Bit(width-1) {
			return lane{}, "icmp samesign is poison if the operands' signs differ"
		}
		result := newBoolean(results[1+x.integer(width, isSigned).Cmp(y.integer(width, isSigned))])
		if scalar.Kind == llvmir.PointerKind {
			result.state = m.computeComparisonState(s, x, y)
		}
		return result, ""
	}})
}

func newResizeKernel(s *site) kernel {
	from, to := s.operands[0].valueType.Scalar().Bits, s.Type.Scalar().Bits
	return kernel{canCreatePoison: s.Flags != 0, compute: func(operands []lane) (lane, string) {
		x := operands[0]
		switch {
		case s.Flags&llvmir.NonNegative != 0 && x.signed(from).Sign() < 0:
			return lane{}, "zext nneg of a negative value is poison"
		case s.Flags&llvmir.NoUnsignedWrap != 0 && !isInRange(x.unsigned(), to, false):
			return lane{}, "trunc nuw is poison if it discards a non-zero bit"
		case s.Flags&llvmir.NoSignedWrap != 0 && !isInRange(x.signed(from), to, true):
			return lane{}, "trunc nsw is poison if it changes the signed value"
		}
		return newLane(x.integer(from, s.Opcode == "sext"), to), ""
	}}
}
