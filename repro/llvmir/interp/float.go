package interp

import (
	"math/big"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/softfloat"
)

// floatOperation is a scalar operation with floating-point operands or a floating-point result.
type floatOperation struct {
	kernel
	flags llvmir.Flags
	// source is the format of the first floatOperandCount operands.
	source            softfloat.Format
	floatOperandCount int
	// result is nil if the result is an integer.
	result *softfloat.Format
	// isExact is set if the operation never rounds, so that the rewrite flags do not affect it.
	isExact bool
	// hasExactResult reports whether result needed no rounding. It is nil unless the operation may be contracted with a neighbor.
	hasExactResult func(operands []lane, result lane) bool
	// flipsZeros is set if this run flips the sign of each zero operand, as nsz allows.
	flipsZeros bool
}

var functionFlags = map[string]llvmir.Flags{
	"no-nans-fp-math": llvmir.NoNaNs, "no-infs-fp-math": llvmir.NoInfinities, "no-signed-zeros-fp-math": llvmir.NoSignedZeros,
	"unsafe-fp-math": llvmir.RewriteFlags | llvmir.NoSignedZeros, "approx-func-fp-math": llvmir.ApproximateFunctions,
}

// computeImpliedFlags returns the fast-math flags that the function and the metadata of s imply.
func (c *compiler) computeImpliedFlags(s *site) llvmir.Flags {
	var flags llvmir.Flags
	for _, attribute := range c.function.source.Attributes {
		if attribute.Argument == "true" {
			flags |= functionFlags[attribute.Name]
		}
		if strings.HasPrefix(attribute.Name, "denormal") && attribute.Argument != "ieee" && attribute.Argument != "ieee,ieee" {
			refuse("flushing of subnormal numbers")
		}
	}
	if s.Metadata["fpmath"] != nil || c.hasVectorizationHint {
		flags |= llvmir.ApproximateFunctions
	}
	return flags
}

func (c *compiler) compileFloat(s *site, name string) operation {
	compiled := c.mapLanes(s, c.newFloatKernel(s, name, s.operands))
	if s.Opcode == name && s.operands[0].valueType.Scalar().Kind == llvmir.FloatKind &&
		(s.Flags|c.computeImpliedFlags(s))&llvmir.RewriteFlags == 0 {
		compiled = addFastPath(s, compiled)
	}
	return chainOperations(compiled, c.compileZeroOrigin(s))
}

// compileZeroOrigin returns the operation that records s as the origin of the nondeterminism that its nsz flag creates.
func (m *machine) compileZeroOrigin(s *site) operation {
	if s.Flags&llvmir.NoSignedZeros == 0 || m.choice != ChoosePattern {
		return nil
	}
	return func(registers []lane) {
		for index, x := range s.result.lanes(registers) {
			if x.state&(anyZero|nondeterministic) != 0 && x.origin == 0 {
				registers[s.result.offset+index].origin = m.recordOrigin(s, registers, "nsz makes the sign of a zero nondeterministic")
			}
		}
	}
}

func (c *compiler) newFloatKernel(s *site, name string, operands []operand) kernel {
	f := &floatOperation{flags: s.Flags, flipsZeros: c.choice == ChoosePattern && s.Flags&llvmir.NoSignedZeros != 0}
	for _, source := range operands {
		if source.valueType.Scalar().Kind == llvmir.FloatKind {
			f.source = findFormat(source.valueType)
			f.floatOperandCount++
		}
	}
	if s.Type.Scalar().Kind == llvmir.FloatKind {
		f.result = new(findFormat(s.Type))
	}
	f.define(s, name)
	implied := c.computeImpliedFlags(s)
	// Function attributes only permit assumptions, so their violation is not certain to be poison.
	assumed := findExcludedClasses(implied)
	f.flags |= implied &^ (llvmir.NoNaNs | llvmir.NoInfinities)
	return kernel{
		canCreatePoison: f.canCreatePoison || findExcludedClasses(f.flags)|assumed != 0,
		compute: func(operands []lane) (lane, string) {
			c.charge(4 * slowLaneCost)
			result, rule := f.evaluate(operands)
			if assumed != 0 && f.classifyAll(operands, result)&assumed != 0 {
				result.state |= maybePoison
			}
			return result, rule
		},
	}
}

func findExcludedClasses(flags llvmir.Flags) softfloat.Class {
	var classes softfloat.Class
	if flags&llvmir.NoNaNs != 0 {
		classes |= softfloat.NaN
	}
	if flags&llvmir.NoInfinities != 0 {
		classes |= softfloat.Infinite
	}
	return classes
}

// classifyAll returns the classes of the floating-point operands and the result.
func (f *floatOperation) classifyAll(operands []lane, result lane) softfloat.Class {
	var classes softfloat.Class
	for _, x := range operands[:f.floatOperandCount] {
		classes |= f.source.Classify(x.unsigned())
	}
	return classes | f.classifyResult(result)
}

func (f *floatOperation) classifyResult(result lane) softfloat.Class {
	if f.result == nil {
		return 0
	}
	return f.result.Classify(result.unsigned())
}

func flipSign(format softfloat.Format, x lane) lane {
	flipped := newLane(new(big.Int).Xor(x.unsigned(), powerOfTwo(format.Bits()-1)), format.Bits())
	flipped.state = x.state
	return flipped
}

// evaluate computes the result, and its state from every allowed sign of the zeros and NaNs among the operands.
func (f *floatOperation) evaluate(operands []lane) (lane, string) {
	hasNoSignedZeros := f.flags&llvmir.NoSignedZeros != 0
	var ambiguous []int
	var state execution.State
	for index, x := range operands[:f.floatOperandCount] {
		isInsignificantZero := hasNoSignedZeros && f.source.Classify(x.unsigned())&softfloat.Zero != 0
		if isInsignificantZero && f.flipsZeros {
			operands[index] = flipSign(f.source, x)
		}
		if isInsignificantZero || x.state&(anyNaN|anyZero) != 0 {
			ambiguous = append(ambiguous, index)
		}
		state |= x.state
	}
	result, rule := f.computeWithFlags(operands)
	if rule != "" {
		return result, rule
	}
	for flips := 1; flips < 1<<len(ambiguous); flips++ {
		flipped := slices.Clone(operands)
		for bit, index := range ambiguous {
			if flips>>bit&1 != 0 {
				flipped[index] = flipSign(f.source, flipped[index])
			}
		}
		result.state |= f.computeDifference(result, flipped)
	}
	switch class := f.classifyResult(result); {
	case f.flags == llvmir.AllowContraction && f.hasExactResult != nil && f.hasExactResult(operands, result):
		// Contraction only omits a rounding, but may also distribute a product over a sum that is zero.
		if class&softfloat.Zero != 0 {
			result.state |= anyZero
		}
	case f.flags&llvmir.RewriteFlags != 0 && !f.isExact:
		result.state |= nondeterministic
		if findExcludedClasses(f.flags) != 0 {
			result.state |= maybePoison
		}
	case class&softfloat.NaN != 0:
		result.state |= state & anyNaN
	case class&softfloat.Zero != 0 && hasNoSignedZeros:
		result.state |= anyZero
	}
	return result, ""
}

// computeDifference returns the state that result needs to cover the result for the alternative operands.
func (f *floatOperation) computeDifference(result lane, operands []lane) execution.State {
	alternative, rule := f.computeWithFlags(operands)
	switch classes := f.classifyResult(result) | f.classifyResult(alternative); {
	case rule != "":
		return maybePoison
	case haveSameBits(result, alternative):
		return alternative.state
	case classes == softfloat.Zero:
		return alternative.state | anyZero
	case classes != 0 && classes&^softfloat.NaN == 0:
		return alternative.state | anyNaN
	}
	return nondeterministic
}

func (f *floatOperation) computeWithFlags(operands []lane) (lane, string) {
	result, rule := f.compute(operands)
	if excluded := findExcludedClasses(f.flags); rule == "" && excluded != 0 {
		rule = describeExcludedClass(f.classifyAll(operands, result) & excluded)
	}
	return result, rule
}

func describeExcludedClass(classes softfloat.Class) string {
	switch {
	case classes&softfloat.NaN != 0:
		return "a NaN operand or result with nnan is poison"
	case classes != 0:
		return "an infinite operand or result with ninf is poison"
	}
	return ""
}

// compileResultFlags applies the fast-math flags of a select, phi or call to its result.
func (c *compiler) compileResultFlags(s *site) operation {
	if s.Type.Scalar().Kind != llvmir.FloatKind {
		if s.Flags != 0 {
			refuse("fast-math flags on the type %s", s.Type)
		}
		return nil
	}
	if s.Flags|c.computeImpliedFlags(s) == 0 {
		return nil
	}
	m, k := c.machine, c.newFloatKernel(s, "identity", []operand{s.result})
	return chainOperations(func(registers []lane) {
		lanes := s.result.lanes(registers)
		for index, x := range lanes {
			lanes[index] = m.applyKernel(s, registers, k, []lane{x})
		}
	}, c.compileZeroOrigin(s))
}
