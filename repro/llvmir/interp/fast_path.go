package interp

import (
	"math"
	"math/bits"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

// narrowFunction computes a result of at most 64 bits from operands without state flags. It
// returns false to defer to the general implementation, which handles poison and undefined behavior.
type narrowFunction func(a, b uint64) (uint64, bool)

// addFastPath wraps general with a path in machine arithmetic, if the instruction has one.
func addFastPath(s *site, general operation) operation {
	compute := findNarrowFunction(s)
	if compute == nil {
		return general
	}
	left, right, result, count := s.operands[0].offset, s.operands[len(s.operands)-1].offset, s.result.offset, s.result.count
	return func(registers []lane) {
		for index := range count {
			x, y := &registers[left+index], &registers[right+index]
			value, ok := compute(x.bits, y.bits)
			if !ok || x.state|y.state != 0 {
				general(registers)
				return
			}
			destination := &registers[result+index]
			destination.bits, destination.state, destination.origin = value, 0, 0
		}
	}
}

func findNarrowFunction(s *site) narrowFunction {
	source, destination := s.operands[0].valueType.Scalar(), s.Type.Scalar()
	if source.Kind == llvmir.FloatKind {
		return findNarrowFloatFunction(s.Opcode, source.Name)
	}
	if source.Kind != llvmir.IntegerKind || destination.Kind != llvmir.IntegerKind || source.Bits > 64 || destination.Bits > 64 {
		return nil
	}
	width, mask := source.Bits, uint64(math.MaxUint64)>>(64-destination.Bits)
	switch s.Opcode {
	case "add", "sub", "mul", "shl":
		return findWrappingFunction(s.Opcode, s.Flags, width)
	case "icmp":
		results, isSigned := parsePredicate(s.Predicate)
		return newNarrowComparison(results, isSigned, s.Flags != 0, width)
	case "sext":
		return func(a, _ uint64) (uint64, bool) { return uint64(signExtend(a, width)) & mask, true }
	case "zext", "trunc":
		// A value that is non-negative in both types satisfies nneg, nuw and nsw.
		limit := uint64(math.MaxUint64)
		if s.Flags != 0 {
			limit = 1<<(min(width, destination.Bits)-1) - 1
		}
		return func(a, _ uint64) (uint64, bool) { return a & mask, a <= limit }
	case "and":
		return func(a, b uint64) (uint64, bool) { return a & b, true }
	case "xor":
		return func(a, b uint64) (uint64, bool) { return a ^ b, true }
	case "or":
		isPlain := s.Flags == 0
		return func(a, b uint64) (uint64, bool) { return a | b, isPlain || a&b == 0 }
	}
	return findQuotientFunction(s.Opcode, s.Flags == 0, width)
}

func newNarrowComparison(results [3]bool, isSigned, hasSameSign bool, width int) narrowFunction {
	less, equal, greater := newBoolean(results[0]).bits, newBoolean(results[1]).bits, newBoolean(results[2]).bits
	var bias, checkedSign uint64
	if isSigned {
		bias = 1 << (width - 1)
	}
	if hasSameSign {
		checkedSign = 1 << (width - 1)
	}
	return func(a, b uint64) (uint64, bool) {
		ok := (a^b)&checkedSign == 0
		switch {
		case a == b:
			return equal, ok
		case a^bias < b^bias:
			return less, ok
		}
		return greater, ok
	}
}

func findWrappingFunction(opcode string, flags llvmir.Flags, width int) narrowFunction {
	mask := uint64(math.MaxUint64) >> (64 - width)
	allowsUnsignedWrap, allowsSignedWrap := flags&llvmir.NoUnsignedWrap == 0, flags&llvmir.NoSignedWrap == 0
	var checkedSign uint64
	if !allowsSignedWrap {
		checkedSign = 1 << (width - 1)
	}
	switch opcode {
	case "add":
		return func(a, b uint64) (uint64, bool) {
			sum := (a + b) & mask
			return sum, (sum^a)&(sum^b)&checkedSign == 0 && (allowsUnsignedWrap || sum >= a)
		}
	case "sub":
		return func(a, b uint64) (uint64, bool) {
			difference := (a - b) & mask
			return difference, (a^b)&(a^difference)&checkedSign == 0 && (allowsUnsignedWrap || a >= b)
		}
	case "mul":
		limit := mask &^ checkedSign
		return func(a, b uint64) (uint64, bool) {
			high, low := bits.Mul64(a, b)
			return low & mask, flags == 0 || high == 0 && low <= limit
		}
	}
	return func(a, b uint64) (uint64, bool) {
		shifted := a << b & mask
		return shifted, b < uint64(width) && (allowsUnsignedWrap || shifted>>b == a) &&
			(allowsSignedWrap || signExtend(shifted, width)>>b == signExtend(a, width))
	}
}

// findQuotientFunction covers right shifts, divisions and remainders.
func findQuotientFunction(opcode string, isInexact bool, width int) narrowFunction {
	mask := uint64(math.MaxUint64) >> (64 - width)
	switch opcode {
	case "lshr":
		return func(a, b uint64) (uint64, bool) { return a >> b, b < uint64(width) && (isInexact || a>>b<<b == a) }
	case "ashr":
		return func(a, b uint64) (uint64, bool) {
			return uint64(signExtend(a, width)>>b) & mask, b < uint64(width) && (isInexact || a>>b<<b == a)
		}
	}
	isSigned, isRemainder := opcode[0] == 's', opcode[1:] == "rem"
	return func(a, b uint64) (uint64, bool) {
		if b == 0 || b == mask {
			return 0, false
		}
		quotient := a / b
		if isSigned {
			quotient = uint64(signExtend(a, width) / signExtend(b, width))
		}
		remainder := (a - quotient*b) & mask
		if isRemainder {
			return remainder, true
		}
		return quotient & mask, isInexact || remainder == 0
	}
}

// findNarrowFloatFunction handles finite non-zero results, which imply finite operands, so that
// nnan, ninf and nsz have no effect. Rounding a float operation to double first does not change its result.
func findNarrowFloatFunction(opcode, typeName string) narrowFunction {
	compute := map[string]func(a, b float64) float64{
		"fadd": func(a, b float64) float64 { return a + b },
		"fsub": func(a, b float64) float64 { return a - b },
		"fmul": func(a, b float64) float64 { return a * b },
		"fdiv": func(a, b float64) float64 { return a / b },
	}[opcode]
	isOrdinary := func(x float64) bool { return x != 0 && math.Abs(x) <= math.MaxFloat64 }
	switch {
	case compute != nil && typeName == "double":
		return func(a, b uint64) (uint64, bool) {
			result := compute(math.Float64frombits(a), math.Float64frombits(b))
			return math.Float64bits(result), isOrdinary(result)
		}
	case compute != nil && typeName == "float":
		return func(a, b uint64) (uint64, bool) {
			result := float32(compute(float64(math.Float32frombits(uint32(a))), float64(math.Float32frombits(uint32(b)))))
			return uint64(math.Float32bits(result)), isOrdinary(float64(result))
		}
	}
	return nil
}
