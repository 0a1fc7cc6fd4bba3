// Package testinput generates inputs for an IR function: those that a report names, then all
// inputs if there are few, or else edge values, the module's constants and seeded random values.
// Simple inputs come first, so that the first counterexample is easy to read.
package testinput

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// Options configures [Generate].
type Options struct {
	// Count is the largest number of inputs, not counting those from Hints.
	Count int
	Seed  uint64
	Hints Hints
	// Poison adds inputs with poison arguments. They mean nothing to machine code.
	Poison bool
	// ThreadCount is set for a GPU kernel. Each of its pointers then points to the start of its own buffer.
	ThreadCount int
}

// maxTotalWords bounds the size of all inputs together, in 64-bit words.
const maxTotalWords = 1 << 19

// slot is one scalar of an argument or of a stub's result.
type slot struct {
	valueType *llvmir.Type
	pool      *pool
	// buffer is the index of a pointer's own buffer.
	buffer         int
	canBePoison    bool
	isFirstOfValue bool
}

type generator struct {
	module   *llvmir.Module
	function *llvmir.Function
	options  Options
	random   *rand.Rand

	constants constants
	pools     map[string]*pool
	slots     []slot
	// laneCounts has the number of slots of each parameter, and then of each stub.
	laneCounts []int
	stubs      []string
	buffers    []bufferPool
}

// Generate returns inputs for function, which is a definition in module. The same arguments give the same inputs.
func Generate(module *llvmir.Module, function *llvmir.Function, options Options) ([]execution.Input, error) {
	g := &generator{
		module: module, function: function, options: options, random: rand.New(rand.NewPCG(options.Seed, 0)), pools: map[string]*pool{},
	}
	reachable := listReachableFunctions(module, function)
	g.constants = collectConstants(reachable, options.Hints)
	for _, parameter := range function.Parameters {
		if !g.addSlots(parameter.Type, parameter.Attributes, options.Poison && !parameter.Attributes.Has("noundef")) {
			return nil, fmt.Errorf("no inputs can be generated for a parameter of type %.80s", parameter.Type)
		}
	}
	for _, callee := range reachable {
		if !callee.IsDefinition() && !callee.IsIntrinsic() && callee.Unsupported == "" &&
			g.addSlots(callee.Type.Element, callee.ReturnAttributes, false) {
			g.stubs = append(g.stubs, callee.Name)
		}
	}
	g.addPointeeBuffer()
	return g.generateInputs(), nil
}

// listReachableFunctions returns function and all functions that it names, directly or indirectly.
func listReachableFunctions(module *llvmir.Module, function *llvmir.Function) []*llvmir.Function {
	unvisited := map[string]*llvmir.Function{}
	for _, other := range module.Functions {
		unvisited[other.Name] = other
	}
	delete(unvisited, function.Name)
	reachable := []*llvmir.Function{function}
	visit := func(value *llvmir.Value) {
		if value.Kind == llvmir.GlobalValue && unvisited[value.Name] != nil {
			reachable = append(reachable, unvisited[value.Name])
			delete(unvisited, value.Name)
		}
	}
	for visitedCount := 0; visitedCount != len(reachable); visitedCount++ { // The loop appends to reachable.
		for instruction := range reachable[visitedCount].Instructions() {
			for _, value := range instruction.Operands {
				visit(value)
			}
			if instruction.Call != nil {
				visit(instruction.Call.Callee)
			}
		}
	}
	return reachable
}

func (g *generator) addSlots(t *llvmir.Type, attributes llvmir.Attributes, canBePoison bool) bool {
	types, ok := t.Lanes()
	if !ok || len(g.slots)+len(types) > llvmir.MaxLanes {
		return false
	}
	for index, scalar := range types {
		added := slot{valueType: scalar, canBePoison: canBePoison, isFirstOfValue: index == 0}
		if scalar.Kind == llvmir.PointerKind {
			added.buffer = g.addBuffer(attributes)
		} else {
			added.pool = g.findPool(scalar)
		}
		g.slots = append(g.slots, added)
	}
	g.laneCounts = append(g.laneCounts, len(types))
	return true
}

func (g *generator) generateInputs() []execution.Input {
	var inputs []execution.Input
	add := func(lanes []execution.Lane) { inputs = append(inputs, g.assembleInput(lanes, len(inputs))) }
	for _, lanes := range g.generateHintedLanes() {
		add(lanes)
	}
	totalBits := 0
	for _, s := range g.slots {
		totalBits += s.valueType.Bits
	}
	count := max(min(g.options.Count, maxTotalWords/(1+len(g.slots)+totalBits/64)), 1)
	if len(g.buffers) == 0 && totalBits < 31 && 1<<totalBits <= count {
		for _, lanes := range g.enumerateLanes(totalBits) {
			add(lanes)
		}
	} else {
		for _, lanes := range g.combineEdgeLanes(count / 4) {
			add(lanes)
		}
		for len(inputs) < count-count/8 {
			add(g.generateRandomLanes())
		}
	}
	if slices.ContainsFunc(g.slots, func(s slot) bool { return s.canBePoison }) {
		for range min(count/8, len(inputs)*len(g.slots)*4) {
			add(g.addPoison(g.generateRandomLanes()))
		}
	}
	return inputs
}

func (g *generator) assembleInput(lanes []execution.Lane, ordinal int) execution.Input {
	input := execution.Input{Buffers: g.chooseContents(ordinal), ThreadCount: g.options.ThreadCount}
	for index, count := range g.laneCounts {
		value := execution.Value(lanes[:count:count])
		lanes = lanes[count:]
		if index < len(g.function.Parameters) {
			input.Arguments = append(input.Arguments, value)
			continue
		}
		if input.StubResults == nil {
			input.StubResults = map[string]execution.Value{}
		}
		input.StubResults[g.stubs[index-len(g.function.Parameters)]] = value
	}
	return input
}

func (g *generator) enumerateLanes(totalBits int) [][]execution.Lane {
	all := make([][]execution.Lane, 1<<totalBits)
	for number := range all {
		remaining := uint64(number)
		for _, s := range g.slots {
			all[number] = append(all[number], execution.Lane{Low: remaining & (1<<s.valueType.Bits - 1)})
			remaining >>= s.valueType.Bits
		}
	}
	return all
}

// combineEdgeLanes returns up to count combinations of the first n edge values of every slot, for increasing n.
func (g *generator) combineEdgeLanes(count int) [][]execution.Lane {
	var all [][]execution.Lane
	for radix := 1; radix <= maxPoolSize; radix++ {
		digits := make([]int, len(g.slots))
		for isDone := false; !isDone; isDone = incrementDigits(digits, radix) {
			if !slices.Contains(digits, radix-1) {
				continue // A smaller radix produced this combination.
			}
			if count == 0 {
				return all
			}
			count--
			if lanes, ok := g.selectEdgeLanes(digits); ok {
				all = append(all, lanes)
			}
		}
	}
	return all
}

// incrementDigits adds 1 to a little-endian number, and reports whether it overflowed.
func incrementDigits(digits []int, radix int) bool {
	for index := range digits {
		digits[index] = (digits[index] + 1) % radix
		if digits[index] != 0 {
			return false
		}
	}
	return true
}

func (g *generator) selectEdgeLanes(indices []int) ([]execution.Lane, bool) {
	lanes := make([]execution.Lane, len(g.slots))
	for position, s := range g.slots {
		switch index := indices[position]; {
		case s.pool == nil: // Combinations that differ only here get different buffer contents.
			lanes[position] = g.pointToBuffer(s.buffer, 0)
		case index < len(s.pool.edges):
			lanes[position] = s.pool.edges[index]
		default:
			return nil, false
		}
	}
	return lanes, true
}

func (g *generator) generateRandomLanes() []execution.Lane {
	lanes := make([]execution.Lane, len(g.slots))
	// Drawing a whole value from one distribution makes it likely that all its lanes meet a
	// precondition, such as being a valid shift amount.
	var valueDistribution distribution
	var isSplat bool
	for index, s := range g.slots {
		if s.isFirstOfValue {
			valueDistribution, isSplat = distribution(g.random.IntN(int(distributionCount)+2)), g.random.IntN(8) == 0
		}
		switch earlier := g.random.IntN(index + 1); {
		case s.pool == nil:
			lanes[index] = g.generatePointer(s)
		case isSplat && !s.isFirstOfValue && g.slots[index-1].pool == s.pool:
			lanes[index] = lanes[index-1]
		case earlier < index && g.slots[earlier].pool == s.pool && g.random.IntN(4) == 0:
			lanes[index] = g.deriveLane(lanes[earlier], s.valueType.Bits)
		case valueDistribution < distributionCount:
			lanes[index] = s.pool.draw(g.random, valueDistribution)
		default:
			lanes[index] = s.pool.draw(g.random, distribution(g.random.IntN(int(distributionCount))))
		}
	}
	return lanes
}

// deriveLane returns x, a neighbor, or its negation or complement.
func (g *generator) deriveLane(x execution.Lane, width int) execution.Lane {
	bits := new(big.Int)
	switch g.random.IntN(6) {
	case 0:
		bits.Add(x.Bits(), big.NewInt(int64(2*g.random.IntN(2)-1)))
	case 1:
		bits.Neg(x.Bits())
	case 2:
		bits.Not(x.Bits())
	case 3:
		bits.SetBit(x.Bits(), width-1, 1-x.Bits().Bit(width-1))
	default:
		return x
	}
	return execution.NewLane(bits, width)
}

// addPoison makes one random lane poison, if a parameter allows it.
func (g *generator) addPoison(lanes []execution.Lane) []execution.Lane {
	for {
		if index := g.random.IntN(len(lanes)); g.slots[index].canBePoison {
			lanes[index] = execution.Lane{State: execution.Poison}
			return lanes
		}
	}
}
