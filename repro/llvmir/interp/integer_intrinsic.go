package interp

import (
	"math/big"
	"math/bits"
	"slices"
	"strings"
)

// findIntegerKernel returns the kernel of the named elementwise integer intrinsic.
func findIntegerKernel(name string, width, resultWidth int) (kernel, bool) {
	isSigned := name[0] == 's'
	compare := func(operands []lane) int {
		return operands[0].integer(width, isSigned).Cmp(operands[1].integer(width, isSigned))
	}
	var compute func(operands []lane) lane
	switch name {
	case "smin", "umin", "smax", "umax":
		compute = func(operands []lane) lane {
			chosen := operands[1]
			if (compare(operands) < 0) == (name[1:] == "min") {
				chosen = operands[0]
			}
			return lane{bits: chosen.bits, wide: chosen.wide}
		}
	case "scmp", "ucmp":
		compute = func(operands []lane) lane { return newLane(big.NewInt(int64(compare(operands))), resultWidth) }
	case "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat":
		compute = func(operands []lane) lane {
			return saturate(computeExact(name[1:4], operands[0], operands[1], width, isSigned), width, isSigned)
		}
	case "fshl", "fshr":
		compute = func(operands []lane) lane { return computeFunnelShift(operands, width, name == "fshl") }
	case "ctpop", "bswap", "bitreverse":
		compute = func(operands []lane) lane {
			return newLane(computeBitFunction(name, operands[0].unsigned(), width), width)
		}
	case "sshl.sat", "ushl.sat", "abs", "ctlz", "cttz":
		return kernel{canCreatePoison: true, compute: func(operands []lane) (lane, string) {
			return computePartialFunction(name, operands[0], operands[1], width)
		}}, true
	default:
		return kernel{}, false
	}
	return kernel{compute: func(operands []lane) (lane, string) { return compute(operands), "" }}, true
}

func computeFunnelShift(operands []lane, width int, isLeft bool) lane {
	amount := uint(new(big.Int).Mod(operands[2].unsigned(), big.NewInt(int64(width))).Uint64())
	if isLeft {
		amount = uint(width) - amount
	}
	joined := new(big.Int).Lsh(operands[0].unsigned(), uint(width))
	return newLane(joined.Rsh(joined.Or(joined, operands[1].unsigned()), amount), width)
}

func computeBitFunction(name string, value *big.Int, width int) *big.Int {
	bytes := value.FillBytes(make([]byte, (width+7)/8))
	slices.Reverse(bytes)
	count := 0
	for index, b := range bytes {
		count += bits.OnesCount8(b)
		if name == "bitreverse" {
			bytes[index] = bits.Reverse8(b)
		}
	}
	if name == "ctpop" {
		return big.NewInt(int64(count))
	}
	reversed := new(big.Int).SetBytes(bytes)
	return reversed.Rsh(reversed, uint(8*len(bytes)-width))
}

// computePartialFunction computes the intrinsics whose second operand can make the result poison.
func computePartialFunction(name string, x, y lane, width int) (lane, string) {
	switch name {
	case "abs":
		magnitude := new(big.Int).Abs(x.signed(width))
		if y.bits != 0 && !isInRange(magnitude, width, true) {
			return lane{}, "llvm.abs of the minimum value is poison if is_int_min_poison is set"
		}
		return newLane(magnitude, width), ""
	case "ctlz", "cttz":
		value := x.unsigned()
		if y.bits != 0 && value.Sign() == 0 {
			return lane{}, "llvm." + name + " of zero is poison if is_zero_poison is set"
		}
		if name == "cttz" && value.Sign() != 0 {
			return newLane(big.NewInt(int64(value.TrailingZeroBits())), width), ""
		}
		return newLane(big.NewInt(int64(width-value.BitLen())), width), ""
	}
	if isOversizedShift(y, width) {
		return lane{}, oversizedShiftRule
	}
	isSigned := name[0] == 's'
	return saturate(computeExact("shl", x, y, width, isSigned), width, isSigned), ""
}

// compileOverflowIntrinsic compiles llvm.sadd.with.overflow and its relatives.
func (m *machine) compileOverflowIntrinsic(s *site, name string) operation {
	opcode, isSigned, width := name[1:4], strings.HasPrefix(name, "s"), s.operands[0].valueType.Scalar().Bits
	valueSite, overflowSite := *s, *s
	valueSite.result.count /= 2
	overflowSite.result = operand{offset: s.result.offset + s.result.count/2, count: s.result.count / 2}
	return chainOperations(
		m.mapLanes(&valueSite, newArithmeticKernel(opcode, 0, width)),
		m.mapLanes(&overflowSite, kernel{compute: func(operands []lane) (lane, string) {
			return newBoolean(!isInRange(computeExact(opcode, operands[0], operands[1], width, isSigned), width, isSigned)), ""
		}}),
	)
}
