// Package softfloat implements IEEE 754 binary arithmetic with round-to-nearest-even on top of math/big.
//
// A number is a *big.Float, and nil is NaN. An operation rounds its result to odd at a precision
// above that of every format, so that [Format.Encode] gives the correctly rounded result.
package softfloat

import "math/big"

const workingPrecision = 256

// Format is an IEEE 754 binary interchange format.
type Format struct{ ExponentBits, FractionBits int }

// FindFormat returns the format of the LLVM type with the given name. The result is false for
// x86_fp80 and ppc_fp128, which are not interchange formats.
func FindFormat(typeName string) (Format, bool) {
	format, ok := formats[typeName]
	return format, ok
}

var formats = map[string]Format{"half": {5, 10}, "bfloat": {8, 7}, "float": {8, 23}, "double": {11, 52}, "fp128": {15, 112}}

// Bits returns the width of the format.
func (f Format) Bits() int { return 1 + f.ExponentBits + f.FractionBits }

// Bias returns the exponent bias, which is also the largest exponent of a finite number.
func (f Format) Bias() int { return 1<<(f.ExponentBits-1) - 1 }

func (f Format) split(bits *big.Int) (isNegative bool, exponent int, fraction *big.Int) {
	high := new(big.Int).Rsh(bits, uint(f.FractionBits))
	exponent = int(high.Int64()) & (1<<f.ExponentBits - 1)
	return bits.Bit(f.Bits()-1) == 1, exponent, high.Sub(bits, high.Lsh(high, uint(f.FractionBits)))
}

// Class is a set of floating-point classes, with the bit values of llvm.is.fpclass.
type Class uint16

// The classes, each with both signs.
const (
	SignalingNaN Class = 1
	QuietNaN     Class = 2
	NaN                = SignalingNaN | QuietNaN
	Infinite     Class = 1<<2 | 1<<9
	Normal       Class = 1<<3 | 1<<8
	Subnormal    Class = 1<<4 | 1<<7
	Zero         Class = 1<<5 | 1<<6

	// Negative and Positive select one sign of the classes other than NaN.
	Negative Class = 0xf << 2
	Positive Class = 0xf << 6
)

// Classify returns the one class of the number with the given bit pattern.
func (f Format) Classify(bits *big.Int) Class {
	isNegative, exponent, fraction := f.split(bits)
	sign := Positive
	if isNegative {
		sign = Negative
	}
	switch {
	case exponent == 0 && fraction.Sign() == 0:
		return Zero & sign
	case exponent == 0:
		return Subnormal & sign
	case exponent != 1<<f.ExponentBits-1:
		return Normal & sign
	case fraction.Sign() == 0:
		return Infinite & sign
	case fraction.Bit(f.FractionBits-1) == 1:
		return QuietNaN
	}
	return SignalingNaN
}

// Decode returns the number with the given bit pattern.
func (f Format) Decode(bits *big.Int) *big.Float {
	isNegative, exponent, fraction := f.split(bits)
	number := new(big.Float).SetPrec(uint(f.FractionBits + 1))
	if exponent == 1<<f.ExponentBits-1 {
		if fraction.Sign() != 0 {
			return nil
		}
		return number.SetInf(isNegative)
	}
	if exponent != 0 {
		fraction.SetBit(fraction, f.FractionBits, 1)
	}
	number.SetMantExp(number.SetInt(fraction), max(exponent, 1)-f.Bias()-f.FractionBits)
	if isNegative {
		number.Neg(number)
	}
	return number
}

func (f Format) encodeInfinity() *big.Int {
	return new(big.Int).Lsh(big.NewInt(1<<f.ExponentBits-1), uint(f.FractionBits))
}

// EncodeNaN returns the bit pattern of a positive NaN.
func (f Format) EncodeNaN(isSignaling bool) *big.Int {
	bits := f.encodeInfinity()
	if isSignaling {
		return bits.SetBit(bits, f.FractionBits-2, 1)
	}
	return bits.SetBit(bits, f.FractionBits-1, 1)
}

// Encode rounds number to the format, and returns the bit pattern.
func (f Format) Encode(number *big.Float) *big.Int {
	if number == nil {
		return f.EncodeNaN(false)
	}
	bits := new(big.Int)
	exponent := max(number.MantExp(nil)-1, 1-f.Bias())
	switch {
	case number.IsInf() || exponent > f.Bias():
		bits = f.encodeInfinity()
	case number.Sign() != 0:
		scaled := new(big.Float).SetMantExp(number, f.FractionBits-exponent)
		RoundToIntegral(scaled.Abs(scaled), big.ToNearestEven).Int(bits)
		// The significand's leading bit, and any carry from rounding, add to the exponent field.
		bits.Add(bits, new(big.Int).Lsh(big.NewInt(int64(exponent+f.Bias()-1)), uint(f.FractionBits)))
	}
	if number.Signbit() {
		bits.SetBit(bits, f.Bits()-1, 1)
	}
	return bits
}

// RoundToIntegral rounds x to an integral value in the given mode, keeping the sign of a zero result.
func RoundToIntegral(x *big.Float, mode big.RoundingMode) *big.Float {
	if x == nil || x.IsInf() || x.IsInt() {
		return x
	}
	exponent := x.MantExp(nil)
	if exponent > 0 {
		return new(big.Float).SetMode(mode).SetPrec(uint(exponent)).Set(x)
	}
	// |x| < 1, so the result is 0 or 1 with the sign of x.
	comparedToHalf := new(big.Float).Abs(x).Cmp(big.NewFloat(0.5))
	result := new(big.Float)
	if mode == big.ToNearestEven && comparedToHalf > 0 || mode == big.ToNearestAway && comparedToHalf >= 0 ||
		mode == big.ToPositiveInf && !x.Signbit() || mode == big.ToNegativeInf && x.Signbit() {
		result.SetInt64(1)
	}
	if x.Signbit() {
		result.Neg(result)
	}
	return result
}

func newTruncatingFloat() *big.Float {
	return new(big.Float).SetMode(big.ToZero).SetPrec(workingPrecision)
}

// addStickyBit appends a 1 to the significand of a truncated result that is inexact.
func addStickyBit(z *big.Float) *big.Float {
	if z.Acc() == big.Exact {
		return z
	}
	sticky := new(big.Float).SetMantExp(big.NewFloat(float64(z.Sign())), z.MantExp(nil)-workingPrecision-1)
	return z.SetPrec(workingPrecision+1).Add(z, sticky)
}

// Negate returns -x.
func Negate(x *big.Float) *big.Float {
	if x == nil {
		return nil
	}
	return new(big.Float).Neg(x)
}

// Add returns x + y.
func Add(x, y *big.Float) *big.Float {
	if x == nil || y == nil || x.IsInf() && y.IsInf() && x.Signbit() != y.Signbit() {
		return nil
	}
	return addStickyBit(newTruncatingFloat().Add(x, y))
}

// Multiply returns x * y. The product of two decoded numbers is exact, so passing it to [Add] gives a fused multiply-add.
func Multiply(x, y *big.Float) *big.Float {
	if x == nil || y == nil || x.IsInf() && y.Sign() == 0 || y.IsInf() && x.Sign() == 0 {
		return nil
	}
	return addStickyBit(newTruncatingFloat().Mul(x, y))
}

// Divide returns x / y.
func Divide(x, y *big.Float) *big.Float {
	if x == nil || y == nil || x.IsInf() && y.IsInf() || x.Sign() == 0 && y.Sign() == 0 {
		return nil
	}
	return addStickyBit(newTruncatingFloat().Quo(x, y))
}

// Remainder returns C's fmod(x, y), which is exact.
func Remainder(x, y *big.Float) *big.Float {
	switch {
	case x == nil || y == nil || x.IsInf() || y.Sign() == 0:
		return nil
	case y.IsInf() || x.Sign() == 0:
		return x
	}
	scale := workingPrecision - min(x.MantExp(nil), y.MantExp(nil))
	dividend, _ := new(big.Float).SetMantExp(x, scale).Int(nil)
	divisor, _ := new(big.Float).SetMantExp(y, scale).Int(nil)
	result := newTruncatingFloat().SetInt(dividend.Rem(dividend.Abs(dividend), divisor))
	if x.Signbit() {
		result.Neg(result)
	}
	return result.SetMantExp(result, -scale)
}

// SquareRoot returns the square root of x. It needs no sticky bit: the root of a p-bit number is
// never within 2^-(2p+3) of a rounding boundary.
func SquareRoot(x *big.Float) *big.Float {
	if x == nil || x.Sign() < 0 {
		return nil
	}
	return new(big.Float).SetPrec(workingPrecision).Sqrt(x)
}
