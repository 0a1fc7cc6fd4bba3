package interp

import (
	"maps"
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/softfloat"
)

// function is a compiled function.
type function struct {
	source *llvmir.Function
	// initialRegisters holds the constants. The parameters come first.
	initialRegisters []lane
	// entry is the site of the function's header, whose operands are the parameters.
	entry      *site
	parameters []parameterRules
	effects    *memoryEffects
	// prologue evaluates constant expressions.
	prologue []operation
	blocks   []*block
}

// compiler compiles one function, or one constant.
type compiler struct {
	*machine
	function *function
	locals   map[string]operand
	blocks   map[string]*block
	phis     map[*block][]phi
	// hasLifetimeMarker is the set of allocas that are dead until llvm.lifetime.start.
	hasLifetimeMarker map[string]bool
}

func (m *machine) newCompiler(source *llvmir.Function) *compiler {
	return &compiler{
		machine: m, function: &function{source: source},
		locals: map[string]operand{}, blocks: map[string]*block{}, phis: map[*block][]phi{},
		hasLifetimeMarker: map[string]bool{},
	}
}

var unsupportedFunctionAttributes = []string{"naked", "strictfp", "returns_twice", "presplitcoroutine", "allockind", "allocsize"}

func checkFunctionAttributes(attributes llvmir.Attributes) {
	for _, name := range unsupportedFunctionAttributes {
		if attributes.Has(name) {
			refuse("the attribute %s", name)
		}
	}
}

func (m *machine) compileFunction(source *llvmir.Function) *function {
	if compiled := m.functions[source]; compiled != nil {
		return compiled
	}
	checkFunctionAttributes(source.Attributes)
	c := m.newCompiler(source)
	compiled := c.function
	compiled.effects = parseMemoryEffects(source.Attributes)
	compiled.entry = &site{Instruction: &llvmir.Instruction{Text: "the entry of @" + source.Name}}
	for _, parameter := range source.Parameters {
		compiled.entry.operands = append(compiled.entry.operands, c.findLocal(parameter.Name, parameter.Type))
		compiled.parameters = append(compiled.parameters, c.parseParameterRules(parameter.Attributes, parameter.Type))
	}
	for instruction := range source.Instructions() {
		if parseIntrinsicName(instruction) == "lifetime.start" {
			c.hasLifetimeMarker[instruction.Operands[len(instruction.Operands)-1].Name] = true
		}
	}
	c.compileBlocks()
	m.functions[source] = compiled
	return compiled
}

// flattenType returns the scalar types in t, and refuses a type that is not modeled.
func (m *machine) flattenType(t *llvmir.Type) []*llvmir.Type {
	types, ok := t.Lanes()
	if !ok {
		refuse("the type %.80s", t)
	}
	for _, scalar := range types {
		if width := m.layout.Bits(scalar); scalar.Kind == llvmir.PointerKind && width != 32 && width != 64 {
			refuse("%d-bit pointers", width)
		}
		if scalar.Kind == llvmir.FloatKind {
			findFormat(scalar)
		}
	}
	return types
}

func findFormat(t *llvmir.Type) softfloat.Format {
	format, ok := softfloat.FindFormat(t.Scalar().Name)
	if !ok {
		refuse("the type %s", t)
	}
	return format
}

func (c *compiler) reserveRegisters(count int) {
	c.compiledLaneCount += count
	if c.compiledLaneCount*laneSize > MaxMemory {
		exceedLimit("the size of the registers", MaxMemory)
	}
}

func (c *compiler) allocateRegisters(t *llvmir.Type) operand {
	allocated := operand{offset: len(c.function.initialRegisters), count: len(c.flattenType(t)), valueType: t}
	c.reserveRegisters(allocated.count)
	c.function.initialRegisters = append(c.function.initialRegisters, make([]lane, allocated.count)...)
	return allocated
}

func (c *compiler) findLocal(name string, t *llvmir.Type) operand {
	local, ok := c.locals[name]
	if !ok {
		local = c.allocateRegisters(t)
		c.locals[name] = local
	}
	return local
}

func (c *compiler) compileValue(value *llvmir.Value) operand {
	if value.Kind == llvmir.LocalValue {
		return c.findLocal(value.Name, value.Type)
	}
	constant := c.allocateRegisters(value.Type)
	c.writeConstant(constant.offset, value)
	return constant
}

// writeConstant initializes the registers from offset on, and returns the offset after them.
func (c *compiler) writeConstant(offset int, value *llvmir.Value) int {
	types := c.flattenType(value.Type)
	lanes := c.function.initialRegisters[offset : offset+len(types)]
	switch value.Kind {
	case llvmir.ZeroValue:
	case llvmir.NumberValue:
		lanes[0] = newLane(value.Bits, value.Type.Bits)
	case llvmir.PoisonValue:
		fillLanes(lanes, lane{state: poison})
	case llvmir.UndefValue:
		for index, scalar := range types {
			lanes[index] = c.chooseBits(c.layout.Bits(scalar), undef)
		}
	case llvmir.StringValue:
		for index := range lanes {
			lanes[index].bits = uint64(value.Name[index])
		}
	case llvmir.GlobalValue:
		index, ok := c.symbols[value.Name]
		if !ok {
			refuse("the alias or unparsed global @%s", value.Name)
		}
		lanes[0] = lane{bits: c.globals[index].address, provenance: index}
	case llvmir.SplatValue:
		for index := range types {
			c.writeConstant(offset+index, value.Elements[0])
		}
	case llvmir.AggregateValue:
		next := offset
		for _, element := range value.Elements {
			next = c.writeConstant(next, element)
		}
	case llvmir.ExpressionValue:
		evaluate := c.compileOperation(c.newSite(value.Expression, operand{offset, len(types), value.Type}))
		c.function.prologue = append(c.function.prologue, evaluate)
	default:
		refuse("a metadata operand")
	}
	return offset + len(types)
}

func fillLanes(lanes []lane, x lane) {
	for index := range lanes {
		lanes[index] = x
	}
}

func (c *compiler) newSite(instruction *llvmir.Instruction, result operand) *site {
	s := &site{Instruction: instruction, result: result}
	for _, value := range instruction.Operands {
		s.operands = append(s.operands, c.compileValue(value))
	}
	return s
}

// supportedMetadata are the attachments that are modeled, or that do not affect semantics.
var supportedMetadata = []string{
	"range", "nonnull", "noundef", "align", "dereferenceable", "dereferenceable_or_null", "tbaa", "alias.scope", "noalias",
	"invariant.load", "fpmath", "dbg", "prof", "llvm.loop", "nontemporal", "annotation", "unpredictable", "DIAssignID",
	"srcloc", "nosanitize", "make.implicit", "irr_loop", "tbaa.struct",
}

func (c *compiler) compileSite(instruction *llvmir.Instruction) *site {
	if instruction.Unsupported != "" {
		refuse("%s", instruction.Unsupported)
	}
	for _, kind := range slices.Sorted(maps.Keys(instruction.Metadata)) {
		if !slices.Contains(supportedMetadata, kind) {
			refuse("!%s metadata", kind)
		}
	}
	if instruction.Name == "" {
		return c.newSite(instruction, c.allocateRegisters(instruction.Type))
	}
	return c.newSite(instruction, c.findLocal(instruction.Name, instruction.Type))
}

// deferRefusal runs compile, and returns nil or an operation that raises its refusal. Code that
// is not modeled then affects only the inputs that reach it.
func deferRefusal(instruction *llvmir.Instruction, compile func()) operation {
	failure := catchStop(compile)
	if failure == nil {
		return nil
	}
	located := &stop{failure.status, &execution.Diagnostic{Instruction: instruction.Text, Rule: failure.diagnostic.Rule}}
	return func([]lane) { panic(located) }
}

func (c *compiler) compileOperation(s *site) operation {
	switch s.Opcode {
	case "add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor":
		return addFastPath(s, c.mapLanes(s, newBinaryKernel(s)))
	case "udiv", "sdiv", "urem", "srem":
		return addFastPath(s, c.compileDivision(s))
	case "icmp":
		return addFastPath(s, c.compileIntegerComparison(s))
	case "trunc", "zext", "sext":
		return addFastPath(s, c.mapLanes(s, newResizeKernel(s)))
	case "fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "fcmp", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp":
		return c.compileFloat(s, s.Opcode)
	case "ptrtoint", "ptrtoaddr", "inttoptr":
		return c.compilePointerCast(s)
	case "bitcast":
		return c.compileBitcast(s)
	case "select":
		return chainOperations(c.compileSelect(s), c.compileResultFlags(s))
	case "freeze":
		return c.compileFreeze(s)
	case "extractelement", "insertelement":
		return c.compileElementAccess(s)
	case "shufflevector":
		return c.compileShuffle(s)
	case "extractvalue", "insertvalue":
		return c.compileMemberAccess(s)
	case "getelementptr":
		return c.compileAddress(s)
	case "alloca":
		return c.compileAlloca(s)
	case "load":
		return chainOperations(c.compileLoad(s), c.compileResultMetadata(s))
	case "store":
		return c.compileStore(s)
	case "atomicrmw", "cmpxchg":
		return c.compileAtomic(s)
	case "fence":
		return c.executeFence
	case "addrspacecast":
		return c.compileAddressSpaceCast(s)
	case "call":
		return chainOperations(c.compileCall(s), c.compileResultMetadata(s))
	}
	refuse("the instruction %s", s.Opcode)
	return nil
}

// chainOperations returns an operation that runs each non-nil one in order.
func chainOperations(operations ...operation) operation {
	operations = slices.DeleteFunc(operations, func(o operation) bool { return o == nil })
	if len(operations) == 1 {
		return operations[0]
	}
	return func(registers []lane) {
		for _, execute := range operations {
			execute(registers)
		}
	}
}
