package interp

import "github.com/backend-triage/triagebot/repro/llvmir/execution"

// kernel is a scalar operation whose result is poison if any operand is.
type kernel struct {
	// compute returns the result, or the rule that makes it poison.
	compute func(operands []lane) (result lane, poisonRule string)
	// canCreatePoison is set if compute returns a rule for some operands.
	canCreatePoison bool
}

// slowLaneCost is the step cost of one lane that is computed with math/big.
const slowLaneCost = 16

// mapLanes returns the operation that applies k to each lane of the operands of s.
func (m *machine) mapLanes(s *site, k kernel) operation {
	operands := make([]lane, len(s.operands))
	return func(registers []lane) {
		for index := range s.result.count {
			for position, source := range s.operands {
				operands[position] = source.lane(registers, index)
			}
			registers[s.result.offset+index] = m.applyKernel(s, registers, k, operands)
		}
	}
}

func (m *machine) applyKernel(s *site, registers []lane, k kernel, operands []lane) lane {
	var state execution.State
	var firstOrigin uint16
	cost := slowLaneCost
	for _, x := range operands {
		if x.state&poison != 0 {
			return lane{state: poison, origin: x.origin}
		}
		state |= x.state
		if firstOrigin == 0 {
			firstOrigin = x.origin
		}
		if x.wide != nil {
			cost += x.wide.BitLen() / 16
		}
	}
	m.charge(cost)
	result, rule := k.compute(operands)
	if rule != "" {
		return m.newPoison(s, registers, rule)
	}
	result.state |= state & inherited
	if state&nondeterministic != 0 && k.canCreatePoison {
		result.state |= maybePoison
	}
	if result.state != 0 {
		result.origin = firstOrigin
	}
	return result
}

// reduceLanes returns the operation that folds the lanes of all operands of s with k, from left to right.
func (m *machine) reduceLanes(s *site, k kernel) operation {
	return func(registers []lane) {
		var lanes []lane
		for _, source := range s.operands {
			lanes = append(lanes, source.lanes(registers)...)
		}
		result := lanes[0]
		for _, x := range lanes[1:] {
			result = m.applyKernel(s, registers, k, []lane{result, x})
		}
		registers[s.result.offset] = result
	}
}
