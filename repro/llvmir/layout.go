package llvmir

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// MaxSize is the size in bytes at which [DataLayout.AllocSize] saturates.
const MaxSize = 1 << 56

// DataLayout gives the sizes and ABI alignments of types, in bytes.
type DataLayout struct {
	// Text is the string of the `target datalayout` line, which is empty for LLVM's default layout.
	Text      string
	BigEndian bool

	integerAlignments  map[int]int // by bit width, as are the next two
	floatAlignments    map[int]int
	vectorAlignments   map[int]int
	aggregateAlignment int
	pointers           map[int]pointerLayout // by address space
	// structs caches a structLayout for each *Type, since an identified struct can be large and used often.
	structs sync.Map
}

type structLayout struct {
	offsets         []int
	size, alignment int
}

type pointerLayout struct{ bits, alignment, indexBits int }

// ParseDataLayout parses the string of a `target datalayout` line.
func ParseDataLayout(text string) (*DataLayout, error) {
	layout := &DataLayout{
		Text:               text,
		integerAlignments:  map[int]int{1: 1, 8: 1, 16: 2, 32: 4, 64: 4},
		floatAlignments:    map[int]int{16: 2, 32: 4, 64: 8, 128: 16},
		vectorAlignments:   map[int]int{64: 8, 128: 16},
		aggregateAlignment: 1,
		pointers:           map[int]pointerLayout{0: {64, 8, 64}},
	}
	for specification := range strings.SplitSeq(text, "-") {
		if specification == "E" || specification == "e" {
			layout.BigEndian = specification == "E"
		} else if specification != "" && strings.ContainsAny(specification[:1], "ifvap") && !layout.addAlignment(specification) {
			return nil, fmt.Errorf("data layout has an invalid specification %q", specification)
		}
	}
	return layout, nil
}

func (l *DataLayout) addAlignment(specification string) bool {
	var numbers []int
	for field := range strings.SplitSeq(specification[1:], ":") {
		number, err := strconv.ParseUint(field, 10, 24)
		if err != nil && field != "" {
			return false
		}
		numbers = append(numbers, int(number))
	}
	if len(numbers) < 2 {
		return false
	}
	alignment := max(numbers[1]/8, 1)
	switch specification[0] {
	case 'i':
		l.integerAlignments[numbers[0]] = alignment
	case 'f':
		l.floatAlignments[numbers[0]] = alignment
	case 'v':
		l.vectorAlignments[numbers[0]] = alignment
	case 'a':
		l.aggregateAlignment = alignment
	default:
		if len(numbers) < 3 {
			return false
		}
		pointer := pointerLayout{bits: numbers[1], alignment: max(numbers[2]/8, 1), indexBits: numbers[1]}
		if len(numbers) > 4 {
			pointer.indexBits = numbers[4]
		}
		l.pointers[numbers[0]] = pointer
	}
	return true
}

func (l *DataLayout) findPointer(addressSpace int) pointerLayout {
	if pointer, ok := l.pointers[addressSpace]; ok {
		return pointer
	}
	return l.pointers[0]
}

// IndexBits returns the width of getelementptr's offset arithmetic in addressSpace.
func (l *DataLayout) IndexBits(addressSpace int) int { return l.findPointer(addressSpace).indexBits }

// Bits returns the width of a scalar or vector type, and 0 for any other type.
func (l *DataLayout) Bits(t *Type) int {
	switch t.Kind {
	case PointerKind:
		return l.findPointer(t.AddressSpace).bits
	case VectorKind:
		return multiplySizes(t.Length, l.Bits(t.Element))
	default:
		return t.Bits
	}
}

// StoreSize returns the number of bytes that a store of t may overwrite.
func (l *DataLayout) StoreSize(t *Type) int {
	switch t.Kind {
	case ArrayKind:
		return multiplySizes(t.Length, l.AllocSize(t.Element))
	case StructKind:
		return l.layOutStruct(t).size
	default:
		return (l.Bits(t) + 7) / 8
	}
}

// AllocSize returns the distance between consecutive array elements of type t.
func (l *DataLayout) AllocSize(t *Type) int { return alignUp(l.StoreSize(t), l.Alignment(t)) }

// FieldOffsets returns the offset of each field of the struct type t. The caller must not modify the slice.
func (l *DataLayout) FieldOffsets(t *Type) []int { return l.layOutStruct(t).offsets }

func (l *DataLayout) layOutStruct(t *Type) structLayout {
	if cached, ok := l.structs.Load(t); ok {
		return cached.(structLayout)
	}
	layout := structLayout{alignment: 1}
	for _, field := range t.Fields {
		if !t.Packed {
			alignment := l.Alignment(field)
			layout.size, layout.alignment = alignUp(layout.size, alignment), max(layout.alignment, alignment)
		}
		layout.offsets = append(layout.offsets, layout.size)
		layout.size = min(layout.size+l.AllocSize(field), MaxSize)
	}
	layout.size = alignUp(layout.size, layout.alignment)
	l.structs.Store(t, layout)
	return layout
}

// Alignment returns the ABI alignment of t.
func (l *DataLayout) Alignment(t *Type) int {
	switch t.Kind {
	case IntegerKind:
		return l.findIntegerAlignment(t.Bits)
	case FloatKind:
		return l.findAlignment(l.floatAlignments, t)
	case VectorKind:
		return l.findAlignment(l.vectorAlignments, t)
	case PointerKind:
		return l.findPointer(t.AddressSpace).alignment
	case ArrayKind:
		return l.Alignment(t.Element)
	case StructKind:
		if t.Packed {
			return 1
		}
		return max(l.aggregateAlignment, l.layOutStruct(t).alignment)
	default:
		return 1
	}
}

// findIntegerAlignment uses the narrowest listed type that is wide enough, or else the widest one.
func (l *DataLayout) findIntegerAlignment(width int) int {
	widths := make([]int, 0, 8)
	for listed := range l.integerAlignments {
		widths = append(widths, listed)
	}
	slices.Sort(widths)
	index, _ := slices.BinarySearch(widths, width)
	return l.integerAlignments[widths[min(index, len(widths)-1)]]
}

// findAlignment falls back to the store size rounded up to a power of two.
func (l *DataLayout) findAlignment(alignments map[int]int, t *Type) int {
	if alignment, ok := alignments[l.Bits(t)]; ok {
		return alignment
	}
	return 1 << bits.Len(uint(max(l.StoreSize(t), 1)-1))
}

func alignUp(size, alignment int) int { return min((size+alignment-1)/alignment*alignment, MaxSize) }

func multiplySizes(count, size int) int {
	if size != 0 && count > MaxSize/size {
		return MaxSize
	}
	return count * size
}
