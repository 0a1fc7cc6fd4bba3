package llvmir

import (
	"iter"
	"math/big"
	"slices"
	"strings"
)

// Module is a parsed IR file. All names in it are unquoted and have no sigil.
type Module struct {
	// Text is the source that was parsed. Each [Span] refers to it.
	Text      string
	Triple    string
	Layout    *DataLayout
	Globals   []*Global
	Functions []*Function

	functionsByName map[string]*Function
}

// Span is a half-open range of byte offsets in [Module.Text].
type Span struct{ Start, End int }

// GetHeader returns the first line of function's text.
func (m *Module) GetHeader(function *Function) string {
	header, _, _ := strings.Cut(m.Text[function.Span.Start:], "\n")
	return header
}

// FindFunction returns the function with the given name, or nil.
func (m *Module) FindFunction(name string) *Function { return m.functionsByName[name] }

// Global is a global variable, an alias or an ifunc.
type Global struct {
	Name string
	// Type is the type of the variable's contents.
	Type *Type
	// Initializer is nil for a declaration.
	Initializer *Value
	Constant    bool
	// Properties are the keywords before `global`, such as the linkage, thread_local and addrspace.
	Properties Attributes
	Alignment  int
	Span       Span
	// Unsupported is the reason why the definition was not parsed. If set, only Name and Span are valid.
	Unsupported string
}

// Function is a function definition or declaration.
type Function struct {
	Name string
	// Type is the function type, whose Element is the result type.
	Type       *Type
	Parameters []Parameter
	// Linkage is empty for external linkage.
	Linkage string
	// Convention is the calling convention, and is empty for the C convention.
	Convention       string
	ReturnAttributes Attributes
	// Attributes are the function attributes, with attribute groups expanded.
	Attributes Attributes
	// Blocks is empty for a declaration. The first block is the entry.
	Blocks []*Block
	Span   Span
	// Unsupported is the reason why the header was not parsed. If set, only Name and Span are valid.
	Unsupported string
}

// IsDefinition reports whether the function has a parsed body.
func (f *Function) IsDefinition() bool { return len(f.Blocks) > 0 }

// IsIntrinsic reports whether the function is one of LLVM's intrinsics.
func (f *Function) IsIntrinsic() bool { return strings.HasPrefix(f.Name, "llvm.") }

// Instructions iterates over the instructions of all blocks.
func (f *Function) Instructions() iter.Seq[*Instruction] {
	return func(yield func(*Instruction) bool) {
		for _, block := range f.Blocks {
			for _, instruction := range block.Instructions {
				if !yield(instruction) {
					return
				}
			}
		}
	}
}

// Parameter is a formal parameter. Its Name is empty in a declaration.
type Parameter struct {
	Name       string
	Type       *Type
	Attributes Attributes
}

// Block is a basic block.
type Block struct {
	Name         string
	Instructions []*Instruction
	// Span covers the label, if there is one, and the instructions.
	Span Span
}

// Instruction is an instruction or a constant expression.
type Instruction struct {
	// Name is the name of the result, if there is one.
	Name   string
	Opcode string
	// Type is the result type.
	Type *Type
	// Operands are in textual order. For a call they are the arguments; for a switch, the
	// condition and then the case values.
	Operands []*Value
	Flags    Flags
	// Predicate is the condition of icmp or fcmp, or the operation of atomicrmw.
	Predicate string
	// ElementType is the allocated type of alloca, or the source element type of getelementptr.
	ElementType *Type
	// Labels are the successors of br or switch (the default first), or the predecessors of phi.
	Labels []string
	// Indices are those of extractvalue or insertvalue.
	Indices   []int
	Alignment int
	Call      *Call
	// Metadata maps an attachment's kind, such as "range", to its node.
	Metadata map[string]*Metadata
	Text     string
	Span     Span
	// Unsupported is the reason why the instruction was not parsed. If set, only Name, Opcode, Text and Span are valid.
	Unsupported string
}

// Call holds the parts of a call instruction other than its arguments.
type Call struct {
	Callee             *Value
	Convention         string
	ReturnAttributes   Attributes
	ArgumentAttributes []Attributes
	// Attributes are the function attributes, with attribute groups expanded.
	Attributes Attributes
	Bundles    []Bundle
}

// Bundle is an operand bundle.
type Bundle struct {
	Tag      string
	Operands []*Value
}

// Flags is a set of instruction flags.
type Flags uint32

// The instruction flags. InBounds implies NoUnsignedSignedWrap, and the parser sets both.
const (
	NoUnsignedWrap Flags = 1 << iota
	NoSignedWrap
	Exact
	Disjoint
	NonNegative
	SameSign
	InBounds
	NoUnsignedSignedWrap
	Volatile
	Atomic
	Weak
	NoNaNs
	NoInfinities
	NoSignedZeros
	AllowReciprocal
	AllowContraction
	ApproximateFunctions
	AllowReassociation

	// RewriteFlags are the fast-math flags that allow a differently rounded result.
	RewriteFlags = AllowReciprocal | AllowContraction | ApproximateFunctions | AllowReassociation
)

// ValueKind is the category of a [Value].
type ValueKind uint8

// The categories of values.
const (
	LocalValue ValueKind = iota
	GlobalValue
	// NumberValue is an integer or floating-point constant.
	NumberValue
	// ZeroValue is null or zeroinitializer.
	ZeroValue
	UndefValue
	PoisonValue
	AggregateValue
	// SplatValue is a vector whose elements all equal Elements[0].
	SplatValue
	// StringValue is an array of i8, whose bytes are in Name.
	StringValue
	ExpressionValue
	MetadataValue
)

// Value is an operand.
type Value struct {
	Kind ValueKind
	Type *Type
	// Name is the name of a local or global, or the contents of a string.
	Name string
	// Bits is the bit pattern of a number, as a non-negative integer.
	Bits       *big.Int
	Elements   []*Value
	Expression *Instruction
}

// Metadata is a metadata node, string or constant. A specialized node, such as debug information, is empty.
type Metadata struct {
	Operands []*Metadata
	String   string
	Value    *Value
}

// Attribute is a parameter, return or function attribute.
type Attribute struct {
	// Name is the keyword, or the key of a string attribute.
	Name string
	// Argument is the text between the parentheses, or the value of a string attribute.
	Argument string
	// Type is the type argument of byval, sret, range and similar attributes.
	Type *Type
	// Integers are the integer literals in the argument.
	Integers []*big.Int
}

// Attributes is a list of attributes.
type Attributes []Attribute

// Find returns the attribute with the given name, or nil.
func (a Attributes) Find(name string) *Attribute {
	for index := range a {
		if a[index].Name == name {
			return &a[index]
		}
	}
	return nil
}

// Has reports whether the list has an attribute with one of the given names.
func (a Attributes) Has(names ...string) bool {
	return slices.ContainsFunc(a, func(attribute Attribute) bool { return slices.Contains(names, attribute.Name) })
}

// Integer returns the first integer argument of the named attribute, or 0 if there is none.
func (a Attributes) Integer(name string) uint64 {
	if attribute := a.Find(name); attribute != nil && len(attribute.Integers) > 0 {
		return attribute.Integers[0].Uint64()
	}
	return 0
}
