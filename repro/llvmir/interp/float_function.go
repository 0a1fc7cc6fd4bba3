package interp

import (
	"math/big"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/softfloat"
)

var roundingModes = map[string]big.RoundingMode{
	"floor": big.ToNegativeInf, "ceil": big.ToPositiveInf, "trunc": big.ToZero, "round": big.ToNearestAway,
	"roundeven": big.ToNearestEven, "rint": big.ToNearestEven, "nearbyint": big.ToNearestEven,
}

var arithmeticFunctions = map[string]func(x []*big.Float) *big.Float{
	"fadd":    func(x []*big.Float) *big.Float { return softfloat.Add(x[0], x[1]) },
	"fsub":    func(x []*big.Float) *big.Float { return softfloat.Add(x[0], softfloat.Negate(x[1])) },
	"fmul":    func(x []*big.Float) *big.Float { return softfloat.Multiply(x[0], x[1]) },
	"fdiv":    func(x []*big.Float) *big.Float { return softfloat.Divide(x[0], x[1]) },
	"frem":    func(x []*big.Float) *big.Float { return softfloat.Remainder(x[0], x[1]) },
	"sqrt":    func(x []*big.Float) *big.Float { return softfloat.SquareRoot(x[0]) },
	"fma":     computeFusedMultiplyAdd,
	"fptrunc": func(x []*big.Float) *big.Float { return x[0] },
	"fpext":   func(x []*big.Float) *big.Float { return x[0] },

	"canonicalize": func(x []*big.Float) *big.Float { return x[0] },
}

func computeFusedMultiplyAdd(x []*big.Float) *big.Float {
	return softfloat.Add(softfloat.Multiply(x[0], x[1]), x[2])
}

// define sets the kernel of the named instruction or intrinsic.
func (f *floatOperation) define(s *site, name string) {
	var compute func(operands []lane) lane
	mode, isRounding := roundingModes[name]
	switch name {
	case "identity", "fneg", "fabs", "copysign":
		f.isExact = true
		compute = func(operands []lane) lane { return f.computeSignFunction(name, operands) }
	case "minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum":
		f.isExact = true
		compute = func(operands []lane) lane { return f.computeExtremum(name, operands) }
	case "fcmp":
		f.isExact = true
		compute = f.newComparison(s.Predicate)
	case "is.fpclass":
		f.isExact = true
		compute = f.testClass
	case "fmuladd":
		compute = f.computeMultiplyAdd
	case "lrint", "llrint", "lround", "llround":
		compute = func(operands []lane) lane { return f.roundToInteger(name, operands[0], s.Type.Scalar().Bits) }
	case "ldexp":
		compute = func(operands []lane) lane { return f.scale(operands, s.operands[1].valueType.Scalar().Bits) }
	case "fptoui", "fptosi", "fptoui.sat", "fptosi.sat", "uitofp", "sitofp":
		f.canCreatePoison = s.Flags&llvmir.NonNegative != 0 || name == "fptoui" || name == "fptosi"
		f.isExact = f.result == nil
		f.compute = func(operands []lane) (lane, string) { return f.convert(s, name, operands[0]) }
		return
	default:
		function := arithmeticFunctions[name]
		if isRounding {
			function = func(x []*big.Float) *big.Float { return softfloat.RoundToIntegral(x[0], mode) }
		} else if function == nil {
			refuse("the intrinsic llvm.%s", name)
		}
		compute = func(operands []lane) lane { return f.round(function(f.decode(operands)), operands) }
		if slices.Contains([]string{"fadd", "fsub", "fmul", "fpext", "fptrunc"}, name) {
			f.hasExactResult = func(operands []lane, result lane) bool {
				rounded := f.result.Decode(result.unsigned())
				return rounded != nil && !rounded.IsInf() && rounded.Cmp(function(f.decode(operands))) == 0
			}
		}
	}
	f.compute = func(operands []lane) (lane, string) { return compute(operands), "" }
}

func (f *floatOperation) decode(operands []lane) []*big.Float {
	numbers := make([]*big.Float, f.floatOperandCount)
	for index := range numbers {
		numbers[index] = f.source.Decode(operands[index].unsigned())
	}
	return numbers
}

// round encodes the result of an arithmetic operation. A NaN result propagates an operand's NaN
// unchanged, and is signaling exactly if the LangRef allows it to be.
func (f *floatOperation) round(number *big.Float, operands []lane) lane {
	bits := f.result.Encode(number)
	if number != nil {
		return newLane(bits, f.result.Bits())
	}
	for _, class := range []softfloat.Class{softfloat.QuietNaN, softfloat.SignalingNaN} {
		for _, x := range operands[:f.floatOperandCount] {
			switch {
			case f.source.Classify(x.unsigned()) != class:
			case f.source == *f.result:
				bits = x.unsigned()
			default:
				bits = f.result.EncodeNaN(class == softfloat.SignalingNaN)
			}
		}
	}
	result := newLane(bits, f.result.Bits())
	result.state = anyNaN
	return result
}

func (f *floatOperation) computeSignFunction(name string, operands []lane) lane {
	signIndex, bits := f.source.Bits()-1, operands[0].unsigned()
	sign := bits.Bit(signIndex)
	switch name {
	case "fneg":
		sign ^= 1
	case "fabs":
		sign = 0
	case "copysign":
		sign = operands[1].unsigned().Bit(signIndex)
	}
	return newLane(new(big.Int).SetBit(bits, signIndex, sign), f.source.Bits())
}

func (f *floatOperation) computeExtremum(name string, operands []lane) lane {
	numbers := f.decode(operands)
	x, y, isMinimum := numbers[0], numbers[1], strings.HasPrefix(name, "min")
	// The rules of minnum and maxnum for signaling NaNs and signed zeros have changed between releases.
	isLoose := name == "minnum" || name == "maxnum"
	chosen := y
	switch {
	case (x == nil || y == nil) && !strings.HasSuffix(name, "num"):
		chosen = nil
	case x == nil:
	case y == nil:
		chosen = x
	case x.Cmp(y) == 0 && x.Signbit() == isMinimum, x.Cmp(y) != 0 && (x.Cmp(y) < 0) == isMinimum:
		chosen = x
	}
	result := f.round(chosen, operands)
	switch classes := f.classifyAll(operands, result); {
	case isLoose && classes&softfloat.SignalingNaN != 0:
		result.state |= nondeterministic
	case isLoose && classes == softfloat.Zero:
		result.state |= anyZero
	}
	return result
}

func (f *floatOperation) newComparison(predicate string) func(operands []lane) lane {
	var ordered [3]bool
	isTrueIfUnordered := predicate[0] == 'u' || predicate == "true"
	switch predicate {
	case "false", "uno":
	case "true", "ord":
		ordered = [3]bool{true, true, true}
	default:
		ordered, _ = parsePredicate(predicate)
	}
	return func(operands []lane) lane {
		numbers := f.decode(operands)
		if numbers[0] == nil || numbers[1] == nil {
			return newBoolean(isTrueIfUnordered)
		}
		return newBoolean(ordered[1+numbers[0].Cmp(numbers[1])])
	}
}

func (f *floatOperation) testClass(operands []lane) lane {
	class, mask := f.source.Classify(operands[0].unsigned()), softfloat.Class(operands[1].bits)
	result := newBoolean(class&mask != 0)
	if operands[0].state&anyNaN != 0 && class == softfloat.SignalingNaN && mask&softfloat.NaN != 0 && mask&softfloat.NaN != softfloat.NaN {
		result.state = nondeterministic
	}
	return result
}

// computeMultiplyAdd computes llvm.fmuladd, which may or may not be fused.
func (f *floatOperation) computeMultiplyAdd(operands []lane) lane {
	x := f.decode(operands)
	product := f.result.Decode(f.result.Encode(softfloat.Multiply(x[0], x[1])))
	result := f.round(softfloat.Add(product, x[2]), operands)
	if !haveSameBits(result, f.round(computeFusedMultiplyAdd(x), operands)) {
		result.state |= nondeterministic
		if findExcludedClasses(f.flags) != 0 {
			result.state |= maybePoison
		}
	}
	return result
}

// roundToInteger computes llvm.lrint and its relatives, whose result is unspecified if it does not fit.
func (f *floatOperation) roundToInteger(name string, x lane, width int) lane {
	number := softfloat.RoundToIntegral(f.source.Decode(x.unsigned()), roundingModes[strings.TrimLeft(name, "l")])
	if number != nil && !number.IsInf() {
		if integer, _ := number.Int(nil); isInRange(integer, width, true) {
			return newLane(integer, width)
		}
	}
	return lane{state: nondeterministic}
}

// scale computes llvm.ldexp.
func (f *floatOperation) scale(operands []lane, exponentWidth int) lane {
	const clampedWidth = 20 // An exponent of this width overflows or underflows every format.
	number := f.decode(operands)[0]
	if number != nil {
		exponent := saturate(operands[1].signed(exponentWidth), clampedWidth, true)
		number.SetMantExp(number, int(signExtend(exponent.bits, clampedWidth)))
	}
	return f.round(number, operands)
}

func (f *floatOperation) convert(s *site, name string, x lane) (lane, string) {
	if f.result != nil {
		width := s.operands[0].valueType.Scalar().Bits
		if s.Flags&llvmir.NonNegative != 0 && x.signed(width).Sign() < 0 {
			return lane{}, "uitofp nneg of a negative value is poison"
		}
		return f.round(new(big.Float).SetInt(x.integer(width, name == "sitofp")), nil), ""
	}
	width, isSigned, isSaturating := s.Type.Scalar().Bits, strings.HasPrefix(name, "fptosi"), strings.HasSuffix(name, ".sat")
	number, integer := f.source.Decode(x.unsigned()), new(big.Int)
	switch {
	case number == nil:
	case number.IsInf():
		integer.Lsh(big.NewInt(int64(number.Sign())), uint(width))
	default:
		number.Int(integer)
	}
	if !isSaturating && (number == nil || !isInRange(integer, width, isSigned)) {
		return lane{}, name + " of a value that does not fit is poison"
	}
	return saturate(integer, width, isSigned), ""
}
