package llvmir

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// TypeKind is the category of a [Type].
type TypeKind uint8

// The categories of types.
const (
	VoidKind TypeKind = iota
	IntegerKind
	FloatKind
	PointerKind
	VectorKind
	ArrayKind
	StructKind
	FunctionKind
	// OpaqueKind covers label, metadata, token, opaque structs, scalable vectors and target types.
	OpaqueKind
)

// Type is an IR type. It is immutable once parsed.
type Type struct {
	Kind TypeKind
	// Name is the keyword of a floating-point type, or the spelling of an identified struct or an opaque type.
	Name string
	// Bits is the width of an integer or floating-point type.
	Bits int
	// Length is the element count of a vector or an array.
	Length int
	// Element is the element type of a vector or an array, the result type of a function, or the
	// pointee of a typed pointer. It is nil for an opaque pointer.
	Element *Type
	// Fields are the fields of a struct or the parameters of a function.
	Fields       []*Type
	AddressSpace int
	Packed       bool
	Variadic     bool
}

var floatWidths = map[string]int{
	"half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80, "fp128": 128, "ppc_fp128": 128,
}

// NewIntegerType returns the integer type of the given width.
func NewIntegerType(bits int) *Type { return &Type{Kind: IntegerKind, Bits: bits} }

// Scalar returns the element type of a vector, and any other type unchanged.
func (t *Type) Scalar() *Type {
	if t.Kind == VectorKind {
		return t.Element
	}
	return t
}

// WithScalar returns scalar, or a vector of scalar with t's length if t is a vector.
func (t *Type) WithScalar(scalar *Type) *Type {
	if t.Kind == VectorKind {
		return &Type{Kind: VectorKind, Length: t.Length, Element: scalar}
	}
	return scalar
}

// Member returns the type of the field or element at index, or nil if there is none.
func (t *Type) Member(index int) *Type {
	switch {
	case index < 0:
		return nil
	case t.Kind == StructKind && index < len(t.Fields):
		return t.Fields[index]
	case (t.Kind == ArrayKind || t.Kind == VectorKind) && index < t.Length:
		return t.Element
	}
	return nil
}

// Equal reports structural equality, ignoring struct names and pointee types, so that it can
// compare types from different modules and releases.
func (t *Type) Equal(other *Type) bool {
	if t.Kind != other.Kind {
		return false
	}
	switch t.Kind {
	case PointerKind:
		return t.AddressSpace == other.AddressSpace
	case VectorKind, ArrayKind:
		return t.Length == other.Length && t.Element.Equal(other.Element)
	case StructKind:
		return t.Packed == other.Packed && slices.EqualFunc(t.Fields, other.Fields, (*Type).Equal)
	case FunctionKind:
		return t.Variadic == other.Variadic && t.Element.Equal(other.Element) && slices.EqualFunc(t.Fields, other.Fields, (*Type).Equal)
	default:
		return t.Bits == other.Bits && t.Name == other.Name
	}
}

// String returns the type's spelling in the module that it came from.
func (t *Type) String() string {
	if t.Name != "" {
		return t.Name
	}
	switch t.Kind {
	case IntegerKind:
		return "i" + strconv.Itoa(t.Bits)
	case PointerKind:
		addressSpace := ""
		if t.AddressSpace != 0 {
			addressSpace = fmt.Sprintf(" addrspace(%d)", t.AddressSpace)
		}
		if t.Element == nil {
			return "ptr" + addressSpace
		}
		return t.Element.String() + addressSpace + "*"
	case VectorKind:
		return fmt.Sprintf("<%d x %s>", t.Length, t.Element)
	case ArrayKind:
		return fmt.Sprintf("[%d x %s]", t.Length, t.Element)
	case StructKind:
		if t.Packed {
			return "<{ " + t.joinFields() + " }>"
		}
		return "{ " + t.joinFields() + " }"
	case FunctionKind:
		return fmt.Sprintf("%s (%s)", t.Element, t.joinFields())
	default:
		return "void"
	}
}

func (t *Type) joinFields() string {
	names := make([]string, 0, len(t.Fields)+1)
	for _, field := range t.Fields {
		names = append(names, field.String())
	}
	if t.Variadic {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}

// MaxLanes is the largest number of scalars in a type that [Type.Lanes] flattens.
const MaxLanes = 4096

// Lanes returns the scalar types of t in order, flattening vectors, arrays and structs. The
// result is false if t contains an opaque or function type, or more than MaxLanes scalars.
func (t *Type) Lanes() ([]*Type, bool) {
	switch t.Kind {
	case VoidKind:
		return nil, true
	case IntegerKind, FloatKind, PointerKind:
		return []*Type{t}, true
	case VectorKind, ArrayKind:
		element, ok := t.Element.Lanes()
		if !ok || t.Length > MaxLanes || t.Length*len(element) > MaxLanes {
			return nil, false
		}
		return slices.Repeat(element, t.Length), true
	case StructKind:
		var lanes []*Type
		for _, field := range t.Fields {
			fieldLanes, ok := field.Lanes()
			if !ok || len(lanes)+len(fieldLanes) > MaxLanes {
				return nil, false
			}
			lanes = append(lanes, fieldLanes...)
		}
		return lanes, true
	default:
		return nil, false
	}
}
