package llvmir

import "slices"

// instructionForm is a syntax that several opcodes share.
type instructionForm uint8

const (
	unknownForm instructionForm = iota
	binaryForm
	castForm
	compareForm
	operandListForm
)

var opcodeForms = map[string]instructionForm{
	"add": binaryForm, "sub": binaryForm, "mul": binaryForm, "udiv": binaryForm, "sdiv": binaryForm, "urem": binaryForm,
	"srem": binaryForm, "shl": binaryForm, "lshr": binaryForm, "ashr": binaryForm, "and": binaryForm, "or": binaryForm,
	"xor": binaryForm, "fadd": binaryForm, "fsub": binaryForm, "fmul": binaryForm, "fdiv": binaryForm, "frem": binaryForm,

	"trunc": castForm, "zext": castForm, "sext": castForm, "fptrunc": castForm, "fpext": castForm, "fptoui": castForm,
	"fptosi": castForm, "uitofp": castForm, "sitofp": castForm, "ptrtoint": castForm, "ptrtoaddr": castForm,
	"inttoptr": castForm, "bitcast": castForm, "addrspacecast": castForm,

	"icmp": compareForm, "fcmp": compareForm,

	"fneg": operandListForm, "freeze": operandListForm, "select": operandListForm, "extractelement": operandListForm,
	"insertelement": operandListForm, "shufflevector": operandListForm, "extractvalue": operandListForm,
	"insertvalue": operandListForm, "getelementptr": operandListForm, "load": operandListForm, "store": operandListForm,
	"alloca": operandListForm, "atomicrmw": operandListForm, "cmpxchg": operandListForm,
}

var flagKeywords = map[string]Flags{
	"nuw": NoUnsignedWrap, "nsw": NoSignedWrap, "exact": Exact, "disjoint": Disjoint, "nneg": NonNegative, "samesign": SameSign,
	"inbounds": InBounds | NoUnsignedSignedWrap, "nusw": NoUnsignedSignedWrap, "volatile": Volatile, "atomic": Atomic, "weak": Weak,
	"nnan": NoNaNs, "ninf": NoInfinities, "nsz": NoSignedZeros, "arcp": AllowReciprocal, "contract": AllowContraction,
	"afn": ApproximateFunctions, "reassoc": AllowReassociation, "fast": NoNaNs | NoInfinities | NoSignedZeros | RewriteFlags,
}

var (
	orderings = []string{"unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"}
	// continuationKeywords start the second and later lines of invoke, callbr and landingpad.
	continuationKeywords = []string{"to", "cleanup", "catch", "filter"}
)

func (p *parser) parseFlags() Flags {
	var flags Flags
	for p.token.kind == wordToken && flagKeywords[p.token.text] != 0 {
		flags |= flagKeywords[p.advance().text]
	}
	return flags
}

func (p *parser) parseInstruction() *Instruction {
	start := p.token.span.Start
	instruction := &Instruction{Type: &Type{Kind: VoidKind}}
	instruction.Unsupported = p.try(func() {
		if p.token.kind == localToken {
			instruction.Name = p.advance().text
			p.expect("=")
		}
		if p.token.is("tail") || p.token.is("musttail") || p.token.is("notail") {
			instruction.Call = &Call{Attributes: Attributes{{Name: p.advance().text}}}
		}
		instruction.Opcode = p.expectKind(wordToken, "an opcode")
		instruction.Flags = p.parseFlags()
		p.parseOperands(instruction)
		p.parseSuffixes(instruction)
	})
	if instruction.Unsupported != "" {
		p.skipLine(start)
		for slices.ContainsFunc(continuationKeywords, p.token.is) && !p.peek().is(":") {
			p.skipLine(p.token.span.Start)
		}
		instruction = &Instruction{Name: instruction.Name, Opcode: instruction.Opcode, Unsupported: instruction.Unsupported}
	}
	instruction.Text, instruction.Span = p.text[start:p.previousEnd], Span{start, p.previousEnd}
	return instruction
}

// acceptOperandComma consumes a comma unless it introduces an alignment, an address space or metadata.
func (p *parser) acceptOperandComma() bool {
	next := p.peek()
	return next.kind != metadataToken && !next.is("align") && !next.is("addrspace") && p.accept(",")
}

func (p *parser) parseOperands(instruction *Instruction) {
	switch form := opcodeForms[instruction.Opcode]; form {
	case binaryForm, compareForm:
		if form == compareForm {
			instruction.Predicate = p.expectKind(wordToken, "a predicate")
		}
		left := p.parseTypedValue()
		p.expect(",")
		instruction.Operands, instruction.Type = []*Value{left, p.parseValue(left.Type)}, left.Type
		if form == compareForm {
			instruction.Type = left.Type.WithScalar(NewIntegerType(1))
		}
	case castForm:
		instruction.Operands = []*Value{p.parseTypedValue()}
		p.expect("to")
		instruction.Type = p.parseSizedType()
	case operandListForm:
		p.parseOperandList(instruction)
	default:
		p.parseControlFlow(instruction)
	}
}

func (p *parser) parseOperandList(instruction *Instruction) {
	hasOperand := true
	switch instruction.Opcode {
	case "getelementptr", "alloca", "load":
		instruction.ElementType = p.parseSizedType()
		hasOperand = p.acceptOperandComma()
	case "atomicrmw":
		instruction.Predicate = p.expectKind(wordToken, "an operation")
	}
	for ; hasOperand; hasOperand = p.acceptOperandComma() {
		if p.isAtType() {
			instruction.Operands = append(instruction.Operands, p.parseTypedValue())
		} else {
			instruction.Indices = append(instruction.Indices, p.parseCount())
		}
	}
	if len(instruction.Operands) < minOperandCounts[instruction.Opcode] {
		p.fail("another operand")
	}
	instruction.Type = computeResultType(instruction)
	if instruction.Type == nil {
		p.fail("operands that are valid for " + instruction.Opcode)
	}
}

var minOperandCounts = map[string]int{
	"fneg": 1, "freeze": 1, "select": 3, "extractelement": 2, "insertelement": 3, "shufflevector": 3, "extractvalue": 1,
	"insertvalue": 2, "getelementptr": 1, "load": 1, "store": 2, "atomicrmw": 2, "cmpxchg": 3,
}

// computeResultType returns the type of an instruction in operandListForm, or nil if its operands are invalid.
func computeResultType(instruction *Instruction) *Type {
	operands := instruction.Operands
	switch instruction.Opcode {
	case "store":
		return &Type{Kind: VoidKind}
	case "load":
		return instruction.ElementType
	case "alloca":
		return &Type{Kind: PointerKind}
	case "select", "atomicrmw":
		return operands[1].Type
	case "cmpxchg":
		return &Type{Kind: StructKind, Fields: []*Type{operands[1].Type, NewIntegerType(1)}}
	case "extractelement":
		return operands[0].Type.Member(0)
	case "shufflevector":
		return operands[2].Type.WithScalar(operands[0].Type.Scalar())
	case "extractvalue":
		member := operands[0].Type
		for _, index := range instruction.Indices {
			if member != nil {
				member = member.Member(index)
			}
		}
		return member
	case "getelementptr":
		pointer := &Type{Kind: PointerKind, AddressSpace: operands[0].Type.Scalar().AddressSpace}
		for _, operand := range operands {
			if operand.Type.Kind == VectorKind {
				return operand.Type.WithScalar(pointer)
			}
		}
		return pointer
	}
	return operands[0].Type
}

func (p *parser) parseLabel(instruction *Instruction) {
	p.expect("label")
	instruction.Labels = append(instruction.Labels, p.expectKind(localToken, "a label"))
}

func (p *parser) parseControlFlow(instruction *Instruction) {
	switch instruction.Opcode {
	case "unreachable", "fence":
	case "ret":
		if t := p.parseSizedType(); t.Kind != VoidKind {
			instruction.Operands = []*Value{p.parseValue(t)}
		}
	case "br":
		if !p.token.is("label") {
			instruction.Operands = []*Value{p.parseTypedValue()}
			p.expect(",")
			p.parseLabel(instruction)
			p.expect(",")
		}
		p.parseLabel(instruction)
	case "switch":
		for len(instruction.Labels) == 0 || !p.accept("]") {
			instruction.Operands = append(instruction.Operands, p.parseTypedValue())
			p.expect(",")
			p.parseLabel(instruction)
			p.accept("[")
		}
	case "phi":
		instruction.Type = p.parseSizedType()
		for hasOperand := p.token.is("["); hasOperand; hasOperand = p.acceptOperandComma() {
			p.expect("[")
			instruction.Operands = append(instruction.Operands, p.parseValue(instruction.Type))
			p.expect(",")
			instruction.Labels = append(instruction.Labels, p.expectKind(localToken, "a label"))
			p.expect("]")
		}
	case "call":
		p.parseCall(instruction)
	default:
		panic(syntaxError("the instruction " + instruction.Opcode))
	}
}

func (p *parser) parseCall(instruction *Instruction) {
	if instruction.Call == nil {
		instruction.Call = &Call{}
	}
	call := instruction.Call
	for _, attribute := range p.parseAttributes(p.isAtType) {
		if isConvention(attribute.Name) {
			call.Convention = attribute.Name
		} else {
			call.ReturnAttributes = append(call.ReturnAttributes, attribute)
		}
	}
	instruction.Type = p.parseSizedType()
	if instruction.Type.Kind == FunctionKind {
		instruction.Type = instruction.Type.Element
	}
	if p.token.is("asm") {
		panic(syntaxError("inline assembly"))
	}
	call.Callee = p.parseValue(&Type{Kind: PointerKind})
	p.expect("(")
	p.parseList(")", func() {
		t := p.parseSizedType()
		call.ArgumentAttributes = append(call.ArgumentAttributes, p.parseAttributes(func() bool { return p.isAtValue() || p.isAtType() }))
		instruction.Operands = append(instruction.Operands, p.parseValue(t))
	})
	call.Attributes = append(call.Attributes, p.parseAttributes(func() bool { return false })...)
	p.groupUsers = append(p.groupUsers, &call.Attributes)
	if p.accept("[") {
		p.parseList("]", func() {
			bundle := Bundle{Tag: p.expectKind(stringToken, "a bundle tag")}
			p.expect("(")
			p.parseList(")", func() { bundle.Operands = append(bundle.Operands, p.parseTypedValue()) })
			call.Bundles = append(call.Bundles, bundle)
		})
	}
}

// parseSuffixes parses the atomic orderings, alignment and metadata at the end of an instruction.
func (p *parser) parseSuffixes(instruction *Instruction) {
	for !p.token.startsLine {
		switch {
		case p.accept(","):
		case p.accept("syncscope"):
			p.skipParentheses(func(token) {})
		case slices.ContainsFunc(orderings, p.token.is):
			instruction.Flags |= Atomic
			p.advance()
		case p.accept("align"):
			instruction.Alignment = p.parseCount()
		case p.token.is("addrspace") && instruction.Opcode == "alloca":
			instruction.Type.AddressSpace = p.parseAddressSpace()
		default:
			kind := p.expectKind(metadataToken, "the end of the instruction")
			if instruction.Metadata == nil {
				instruction.Metadata = map[string]*Metadata{}
			}
			instruction.Metadata[kind] = p.parseMetadata()
		}
	}
}
