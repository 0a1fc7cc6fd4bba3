package interp

import (
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

// block is a compiled basic block.
type block struct {
	cost       int
	operations []operation
	// selectEdge returns the edge to follow. It is nil if the block returns.
	selectEdge func(registers []lane) *edge
	returned   operand
}

// edge is a control-flow edge with the assignments of its target's phis.
type edge struct {
	target                *block
	sources, destinations []int
	// temporaries holds the sources, since all phis of a block are assigned at once.
	temporaries []lane
}

// phi is a phi instruction with its operands indexed by predecessor.
type phi struct {
	*llvmir.Instruction
	incoming map[string]*llvmir.Value
}

func newPhi(instruction *llvmir.Instruction) phi {
	indexed := phi{instruction, map[string]*llvmir.Value{}}
	for index, label := range instruction.Labels {
		indexed.incoming[label] = instruction.Operands[index]
	}
	return indexed
}

func (m *machine) executeBlocks(f *function, registers []lane) []lane {
	for _, execute := range f.prologue {
		execute(registers)
	}
	for current := f.blocks[0]; ; {
		m.charge(current.cost)
		for _, execute := range current.operations {
			execute(registers)
		}
		if current.selectEdge == nil {
			return current.returned.lanes(registers)
		}
		taken := current.selectEdge(registers)
		for index, source := range taken.sources {
			taken.temporaries[index] = registers[source]
		}
		for index, destination := range taken.destinations {
			registers[destination] = taken.temporaries[index]
		}
		current = taken.target
	}
}

func (c *compiler) compileBlocks() {
	for _, source := range c.function.source.Blocks {
		compiled := &block{}
		c.blocks[source.Name] = compiled
		c.function.blocks = append(c.function.blocks, compiled)
		for _, instruction := range source.Instructions {
			if instruction.Opcode == "phi" && instruction.Unsupported == "" {
				c.phis[compiled] = append(c.phis[compiled], newPhi(instruction))
			}
		}
	}
	for index, source := range c.function.source.Blocks {
		compiled := c.function.blocks[index]
		compiled.cost = 1
		for _, instruction := range source.Instructions {
			if refusal := deferRefusal(instruction, func() { c.compileInstruction(compiled, source.Name, instruction) }); refusal != nil {
				compiled.operations = append(compiled.operations, refusal)
				break
			}
		}
	}
}

func (c *compiler) compileInstruction(b *block, blockName string, instruction *llvmir.Instruction) {
	if instruction.Unsupported == "" && isIgnoredIntrinsic(instruction) {
		return
	}
	s := c.compileSite(instruction)
	cost := max(s.result.count, 1)
	for _, source := range s.operands {
		cost = max(cost, source.count)
	}
	b.cost += cost
	var compiled operation
	switch s.Opcode {
	case "phi":
		compiled = c.compileResultFlags(s)
	case "br":
		b.selectEdge = c.compileBranch(s, blockName)
	case "switch":
		b.selectEdge = c.compileSwitch(s, blockName)
		b.cost += len(s.operands) / 4
	case "ret":
		compiled = c.compileReturn(b, s)
	case "unreachable":
		m := c.machine
		compiled = func(registers []lane) { m.raiseUndefined(s, registers, "unreachable must not be executed") }
	default:
		compiled = c.compileOperation(s)
	}
	if compiled != nil {
		b.operations = append(b.operations, compiled)
	}
}

func (c *compiler) compileEdges(s *site, blockName string) []*edge {
	edges, byLabel := make([]*edge, len(s.Labels)), map[string]*edge{}
	for index, label := range s.Labels {
		if byLabel[label] == nil {
			byLabel[label] = c.compileEdge(blockName, c.blocks[label])
		}
		edges[index] = byLabel[label]
	}
	return edges
}

func (c *compiler) compileEdge(blockName string, target *block) *edge {
	compiled := &edge{target: target}
	for _, phi := range c.phis[target] {
		source := c.compileValue(phi.incoming[blockName])
		destination := c.findLocal(phi.Name, phi.Type)
		c.reserveRegisters(destination.count)
		for index := range destination.count {
			compiled.sources = append(compiled.sources, source.offset+index)
			compiled.destinations = append(compiled.destinations, destination.offset+index)
		}
	}
	compiled.temporaries = make([]lane, len(compiled.sources))
	return compiled
}

func (c *compiler) compileBranch(s *site, blockName string) func([]lane) *edge {
	edges := c.compileEdges(s, blockName)
	if len(edges) == 1 {
		return func([]lane) *edge { return edges[0] }
	}
	m, offset := c.machine, s.operands[0].offset
	return func(registers []lane) *edge {
		condition := &registers[offset]
		if condition.state != 0 {
			m.requireDeterministic(s, registers, *condition, "a branch condition")
		}
		return edges[1-condition.bits]
	}
}

func (c *compiler) compileSwitch(s *site, blockName string) func([]lane) *edge {
	m, edges := c.machine, c.compileEdges(s, blockName)
	conditionSite := &site{Instruction: s.Instruction, operands: s.operands[:1]}
	return func(registers []lane) *edge {
		condition := registers[s.operands[0].offset]
		m.requireDeterministic(conditionSite, registers, condition, "a switch condition")
		for index := 1; index < len(edges); index++ {
			if haveSameBits(condition, registers[s.operands[index].offset]) {
				return edges[index]
			}
		}
		return edges[0]
	}
}

func haveSameBits(x, y lane) bool {
	if x.wide == nil && y.wide == nil {
		return x.bits == y.bits
	}
	return x.unsigned().Cmp(y.unsigned()) == 0
}

func (c *compiler) compileReturn(b *block, s *site) operation {
	m, source := c.machine, c.function.source
	if source.Attributes.Has("noreturn") {
		return func(registers []lane) { m.raiseUndefined(s, registers, "a noreturn function must not return") }
	}
	if len(s.operands) == 0 {
		return nil
	}
	b.returned = c.allocateRegisters(s.operands[0].valueType)
	rules := c.parseValueRules(source.ReturnAttributes, b.returned.valueType)
	returnedIndex := slices.IndexFunc(source.Parameters, func(p llvmir.Parameter) bool { return p.Attributes.Has("returned") })
	isNoalias, parameters := source.ReturnAttributes.Has("noalias"), c.function.entry.operands
	return func(registers []lane) {
		lanes := b.returned.lanes(registers)
		copy(lanes, s.operands[0].lanes(registers))
		m.applyValueRules(s, registers, rules, lanes)
		for _, x := range lanes {
			m.checkCapture(s, x)
			if isNoalias && x.bits != 0 && m.findObject(x.provenance).kind != heapObject {
				m.markUncertain(s, "a noalias result is not a new allocation")
			}
		}
		if returnedIndex >= 0 && !slices.EqualFunc(lanes, parameters[returnedIndex].lanes(registers), haveSameBits) {
			m.markUncertain(s, "the result differs from the parameter with the returned attribute")
		}
	}
}
