package testinput

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/softfloat"
)

const (
	maxConstantCount = 64
	maxPoolSize      = 1024
)

// constants are the distinct numbers in the module and in the report.
type constants struct {
	integers []*big.Int
	floats   []*big.Float
}

func (c *constants) addInteger(value *big.Int) {
	if len(c.integers) < maxConstantCount && !slices.ContainsFunc(c.integers, func(x *big.Int) bool { return x.Cmp(value) == 0 }) {
		c.integers = append(c.integers, value)
	}
}

func (c *constants) addFloat(value *big.Float) {
	if value != nil && len(c.floats) < maxConstantCount &&
		!slices.ContainsFunc(c.floats, func(x *big.Float) bool { return x.Cmp(value) == 0 }) {
		c.floats = append(c.floats, value)
	}
}

func (c *constants) addValue(value *llvmir.Value) {
	for _, element := range value.Elements {
		c.addValue(element)
	}
	if value.Kind != llvmir.NumberValue {
		return
	}
	if format, isFloat := softfloat.FindFormat(value.Type.Name); isFloat {
		c.addFloat(format.Decode(value.Bits))
	} else if width := value.Type.Bits; width > 1 && value.Bits.Bit(width-1) == 1 {
		c.addInteger(new(big.Int).Sub(value.Bits, powerOfTwo(width)))
	} else {
		c.addInteger(value.Bits)
	}
}

func collectConstants(functions []*llvmir.Function, hints Hints) constants {
	var collected constants
	for _, function := range functions {
		for instruction := range function.Instructions() {
			for _, value := range instruction.Operands {
				collected.addValue(value)
			}
		}
	}
	for _, literal := range hints.numbers {
		if integer, ok := parseInteger(literal); ok {
			collected.addInteger(integer)
		} else {
			collected.addFloat(parseFloat(literal))
		}
	}
	return collected
}

func powerOfTwo(exponent int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(exponent)) }

// pool holds the values of interest for one scalar type.
type pool struct {
	width int
	// format is nil for an integer type.
	format *softfloat.Format
	// edges starts with the type's edge values, and constants is the rest of it.
	edges, constants []execution.Lane
	seen             map[string]bool
}

func (g *generator) findPool(t *llvmir.Type) *pool {
	if p := g.pools[t.String()]; p != nil {
		return p
	}
	p := &pool{width: t.Bits, seen: map[string]bool{}}
	if format, isFloat := softfloat.FindFormat(t.Name); isFloat {
		p.format = &format
		p.addFloats(g.constants)
	} else {
		p.addIntegers(g.constants)
	}
	g.pools[t.String()] = p
	return p
}

// add adds bits plus each offset.
func (p *pool) add(bits *big.Int, offsets ...int64) {
	for _, offset := range offsets {
		lane := execution.NewLane(new(big.Int).Add(bits, big.NewInt(offset)), p.width)
		if key := lane.Bits().Text(16); !p.seen[key] && len(p.edges) < maxPoolSize {
			p.seen[key], p.edges = true, append(p.edges, lane)
		}
	}
}

func (p *pool) addIntegers(c constants) {
	p.add(new(big.Int), 0, 1, -1, 2)
	p.add(powerOfTwo(p.width-1), 0, -1, 1)
	p.add(new(big.Int), 3, -2, int64(p.width-1), int64(p.width))
	edgeCount := len(p.edges)
	for _, constant := range c.integers {
		p.add(constant, 0, 1, -1)
	}
	for _, constant := range c.integers {
		p.add(new(big.Int).Neg(constant), 0, -1, 1)
		if constant.Sign() > 0 && constant.Cmp(big.NewInt(int64(p.width))) < 0 {
			p.add(powerOfTwo(int(constant.Int64())), 0, -1)
		}
		for _, other := range c.integers[:min(len(c.integers), 6)] {
			p.add(new(big.Int).Sub(constant, other), 0)
		}
	}
	p.constants = p.edges[edgeCount:]
	for _, exponent := range []int{7, 8, 15, 16, 31, 32, 63, 64} {
		p.add(powerOfTwo(exponent), 0, -1)
		p.add(new(big.Int).Neg(powerOfTwo(exponent)), 0, -1)
	}
}

// addFloat adds number and its negation, each with the given offsets in units in the last place.
func (p *pool) addFloat(number *big.Float, offsets ...int64) {
	p.add(p.format.Encode(number), offsets...)
	p.add(p.format.Encode(softfloat.Negate(number)), offsets...)
}

func (p *pool) addFloats(c constants) {
	for _, number := range []float64{0, 1, 2, math.Inf(1)} {
		p.addFloat(big.NewFloat(number), 0)
	}
	p.add(p.format.EncodeNaN(false), 0)
	p.addFloat(big.NewFloat(0.5), 0)
	p.addFloat(big.NewFloat(math.Inf(1)), -1)
	p.addFloat(new(big.Float), 1)
	p.add(new(big.Int).Add(p.format.EncodeNaN(false), powerOfTwo(p.width-1)), 0)
	p.add(p.format.EncodeNaN(true), 0)
	edgeCount := len(p.edges)
	for _, constant := range c.floats {
		p.addFloat(constant, 0, 1, -1)
	}
	for _, constant := range c.integers {
		p.addFloat(new(big.Float).SetInt(constant), 0)
	}
	p.constants = p.edges[edgeCount:]
	for _, exponent := range []int{1 - p.format.Bias(), -1, 0, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64, 128} {
		p.addFloat(new(big.Float).SetMantExp(big.NewFloat(1), exponent), 0, -1, 1)
	}
}

// distribution is a way to draw a value from a pool.
type distribution int

const (
	edgeValues distribution = iota
	constantValues
	smallValues
	// sparseValues are integers with a run of ones, and floating-point numbers of moderate magnitude.
	sparseValues
	// shortValues are integers of random length, and integral floating-point numbers.
	shortValues
	uniformValues
	distributionCount
)

func (p *pool) draw(random *rand.Rand, d distribution) execution.Lane {
	switch {
	case d == edgeValues:
		return p.edges[random.IntN(min(len(p.edges), 12))]
	case d == constantValues && len(p.constants) > 0 && random.IntN(4) > 0:
		return p.constants[random.IntN(1+random.IntN(len(p.constants)))]
	case d == constantValues:
		return p.edges[random.IntN(len(p.edges))]
	case d == uniformValues:
		return execution.NewLane(generateBits(random, p.width), p.width)
	case p.format != nil:
		number := float64(random.IntN(41)-20) / 2
		if d != smallValues {
			number = math.Ldexp(2*random.Float64()-1, random.IntN(80)-12)
		}
		if d == shortValues {
			number = math.Round(number)
		}
		return execution.NewLane(p.format.Encode(big.NewFloat(number)), p.width)
	case d == smallValues:
		return execution.NewLane(big.NewInt(int64(random.IntN(1+random.IntN(max(p.width, 4))))), p.width)
	}
	bits := generateBits(random, 1+random.IntN(p.width))
	if d == sparseValues {
		bits.Sub(powerOfTwo(1+random.IntN(1+random.IntN(p.width))), big.NewInt(1))
		bits.Lsh(bits, uint(random.IntN(p.width)))
	}
	if random.IntN(3) == 0 {
		bits.Not(bits)
	}
	return execution.NewLane(bits, p.width)
}

func generateBits(random *rand.Rand, width int) *big.Int {
	bytes := make([]byte, (width+7)/8)
	for index := range bytes {
		bytes[index] = byte(random.Uint32())
	}
	bits := new(big.Int).SetBytes(bytes)
	return bits.Rsh(bits, uint(8*len(bytes)-width))
}
