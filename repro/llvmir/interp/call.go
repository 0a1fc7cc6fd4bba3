package interp

import (
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// callFunction runs f. The result is valid until the next call.
func (m *machine) callFunction(f *function, arguments []lane) []lane {
	depth := len(m.callStack)
	if depth == MaxCallDepth {
		exceedLimit("the call depth", MaxCallDepth)
	}
	if f.source.Attributes.Has("norecurse") && slices.Contains(m.callStack, f) {
		m.markUncertain(f.entry, "a norecurse function recurses")
	}
	m.reserveMemory(laneSize * len(f.initialRegisters))
	m.charge(slowLaneCost + len(f.initialRegisters)/4 + len(f.prologue))
	if depth == len(m.frames) {
		m.frames = append(m.frames, nil)
	}
	m.frames[depth] = append(m.frames[depth][:0], f.initialRegisters...)
	registers := m.frames[depth]
	copy(registers, arguments)
	m.callStack = append(m.callStack, f)
	stackSize, restrictionCount, scopeCount := len(m.stackObjects), len(m.activeRestrictions), len(m.effectScopes)
	for index, rules := range f.parameters {
		lanes := f.entry.operands[index].lanes(registers)
		m.applyValueRules(f.entry, registers, rules.value, lanes)
		if rules.copyAlignment != 0 {
			lanes[0] = m.copyArgument(f.entry, registers, lanes[0], rules)
		}
		if rules.pointer != nil {
			m.restrictPointer(&lanes[0], rules.pointer)
		}
	}
	m.enterEffectScope(f.effects, registers[:len(arguments)])

	result := m.executeBlocks(f, registers)

	m.releaseRestrictions(f.entry, restrictionCount)
	for _, index := range m.stackObjects[stackSize:] {
		m.freeObject(&m.objects[index])
	}
	m.stackObjects, m.effectScopes, m.callStack = m.stackObjects[:stackSize], m.effectScopes[:scopeCount], m.callStack[:depth]
	m.memorySize -= laneSize * len(f.initialRegisters)
	return result
}

// copyArgument returns a pointer to the copy that byval makes.
func (m *machine) copyArgument(s *site, registers []lane, pointer lane, rules parameterRules) lane {
	duplicate := m.allocate(stackObject, rules.copySize, rules.copyAlignment)
	source, offset := m.checkAccess(&access{site: s, size: rules.copySize, alignment: 1}, registers, pointer)
	if pointer.bits%uint64(rules.copyAlignment) != 0 {
		m.markUncertain(s, "a byval argument is misaligned")
	}
	m.copyBytes(&m.objects[duplicate.provenance], 0, source, offset, rules.copySize)
	return duplicate
}

// callSite is a compiled call of a function other than an intrinsic.
type callSite struct {
	*site
	callee     operand
	parameters []parameterRules
	effects    *memoryEffects
	// checked is the last callee whose signature matched.
	checked   *llvmir.Function
	isLibrary bool
}

func (c *compiler) compileCall(s *site) operation {
	// Calls of malloc have allocsize. callStub refuses any other function that is declared with it.
	isAllocationSize := func(attribute llvmir.Attribute) bool { return attribute.Name == "allocsize" }
	checkFunctionAttributes(slices.DeleteFunc(slices.Clone(s.Call.Attributes), isAllocationSize))
	name := parseIntrinsicName(s.Instruction)
	if len(s.Call.Bundles) > 0 && name != "assume" {
		refuse("the operand bundle %q", s.Call.Bundles[0].Tag)
	}
	// The arguments are copied to their own registers, where attributes may turn them into poison.
	m, inner := c.machine, &site{Instruction: s.Instruction, result: s.result}
	call := &callSite{site: inner, effects: parseMemoryEffects(s.Call.Attributes)}
	for index, argument := range s.operands {
		inner.operands = append(inner.operands, c.allocateRegisters(argument.valueType))
		call.parameters = append(call.parameters, c.parseParameterRules(s.Call.ArgumentAttributes[index], argument.valueType))
	}
	passArguments := func(registers []lane) {
		for index, argument := range inner.operands {
			copy(argument.lanes(registers), s.operands[index].lanes(registers))
			m.applyValueRules(s, registers, call.parameters[index].value, argument.lanes(registers))
		}
	}
	var checkResult operation
	if rules := c.parseValueRules(s.Call.ReturnAttributes, s.Type); rules != nil {
		checkResult = func(registers []lane) { m.applyValueRules(s, registers, rules, s.result.lanes(registers)) }
	}
	if name != "" {
		return chainOperations(passArguments, c.compileIntrinsic(inner, name), checkResult)
	}
	call.callee = c.compileValue(s.Call.Callee)
	return chainOperations(passArguments, func(registers []lane) { m.executeCall(call, registers) }, c.compileResultFlags(s), checkResult)
}

func (m *machine) executeCall(call *callSite, registers []lane) {
	callee := m.resolveCallee(call, registers)
	restrictionCount, scopeCount := len(m.activeRestrictions), len(m.effectScopes)
	var arguments []lane
	for index, argument := range call.operands {
		lanes := argument.lanes(registers)
		// Call-site attributes describe the callee's copy of a byval argument, not the caller's object.
		if rules := call.parameters[index]; rules.pointer != nil && rules.copyAlignment == 0 {
			m.restrictPointer(&lanes[0], rules.pointer)
		}
		if index < len(callee.Parameters) {
			arguments = append(arguments, lanes...)
		}
		if excluded := findExcludedClasses(call.Flags); excluded != 0 && argument.valueType.Scalar().Kind == llvmir.FloatKind &&
			slices.ContainsFunc(lanes, func(x lane) bool { return findFormat(argument.valueType).Classify(x.unsigned())&excluded != 0 }) {
			m.markUncertain(call.site, "an argument violates the call's fast-math flags")
		}
	}
	m.enterEffectScope(call.effects, arguments)
	switch {
	case call.isLibrary:
		m.callLibrary(call.site, registers, callee)
	case callee.IsDefinition():
		copy(call.result.lanes(registers), m.callFunction(m.compileFunction(callee), arguments))
	default:
		m.callStub(call.site, registers, callee)
	}
	if call.Call.Attributes.Has("noreturn") {
		m.raiseUndefined(call.site, registers, "a noreturn function must not return")
	}
	m.releaseRestrictions(call.site, restrictionCount)
	m.effectScopes = m.effectScopes[:scopeCount]
}

func (m *machine) resolveCallee(call *callSite, registers []lane) *llvmir.Function {
	pointer := registers[call.callee.offset]
	m.requireDeterministic(call.site, registers, pointer, "a callee")
	o := m.findObject(pointer.provenance)
	callee := o.function
	switch {
	case callee == nil || pointer.bits != o.address || callee.IsIntrinsic():
		refuse("an indirect call of an unknown function")
	case callee == call.checked:
		return callee
	case callee.Unsupported != "":
		refuse("the function @%s: %s", callee.Name, callee.Unsupported)
	case callee.Convention != call.Call.Convention:
		m.raiseUndefined(call.site, registers, "a call with a calling convention other than the callee's is undefined behavior")
	case !isSignatureMatch(call.site, callee):
		refuse("a call of @%s with a different signature or different ABI attributes", callee.Name)
	}
	call.checked, call.isLibrary = callee, IsLibraryFunction(callee.Name)
	return callee
}

func isSignatureMatch(s *site, callee *llvmir.Function) bool {
	if len(s.operands) < len(callee.Parameters) || len(s.operands) > len(callee.Parameters) && !callee.Type.Variadic {
		return false
	}
	for index, parameter := range callee.Parameters {
		attributes := s.Call.ArgumentAttributes[index]
		if !parameter.Type.Equal(s.operands[index].valueType) || attributes.Has("byval") && !parameter.Attributes.Has("byval") ||
			attributes.Has("returned") && !parameter.Attributes.Has("returned") {
			return false
		}
	}
	return s.Type.Equal(callee.Type.Element)
}

// callStub records a call of an external function, and returns the input's result for it.
func (m *machine) callStub(s *site, registers []lane, callee *llvmir.Function) {
	checkFunctionAttributes(callee.Attributes)
	result, ok := m.input.StubResults[callee.Name]
	if !ok || len(result) != s.result.count || callee.Attributes.Has("noreturn") || s.Call.Attributes.Has("noreturn") ||
		callee.ReturnAttributes.Has("noalias") || s.Call.ReturnAttributes.Has("noalias") {
		refuse("a call of the external function @%s", callee.Name)
	}
	m.charge(slowLaneCost * (4 + len(s.operands)))
	lanes := s.result.lanes(registers)
	copy(lanes, m.importValue(result))
	for index, parameter := range callee.Parameters {
		argument, rules := s.operands[index].lanes(registers), m.parseParameterRules(parameter.Attributes, parameter.Type)
		m.applyValueRules(s, registers, rules.value, argument)
		if rules.copyAlignment != 0 {
			m.copyArgument(s, registers, argument[0], rules)
			argument[0].state |= nondeterministic // The callee sees the address of a copy.
		}
		if parameter.Attributes.Has("initializes", "sret") {
			m.markUncertain(s, "an external function must write to its argument, and its stub does not")
		}
		if parameter.Attributes.Has("returned") {
			copy(lanes, argument)
		}
	}
	m.applyValueRules(s, registers, m.parseValueRules(callee.ReturnAttributes, s.Type), lanes)
	recorded := execution.Call{
		Callee:    callee.Name,
		Removable: len(m.effectScopes) > 0 || parseMemoryEffects(callee.Attributes) != nil || callee.Attributes.Has("speculatable"),
	}
	for _, argument := range s.operands {
		m.charge(slowLaneCost * argument.count)
		recorded.Types = append(recorded.Types, argument.valueType)
		recorded.Arguments = append(recorded.Arguments, m.exportValue(argument.valueType, argument.lanes(registers)))
	}
	m.calls = append(m.calls, recorded)
}
