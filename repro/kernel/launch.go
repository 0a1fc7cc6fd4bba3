package kernel

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

const (
	// regionAlignment is the alignment that CUDA and HIP guarantee for an allocation.
	regionAlignment = 256
	// Each buffer is surrounded by at least guardSize bytes that must keep the value guardByte.
	guardSize = 64
	guardByte = '~'
)

// argumentKind says how a region of the image is passed.
type argumentKind uint32

const (
	valueArgument argumentKind = iota
	bufferArgument
	// localArgument is shared memory, of which only the size matters.
	localArgument
)

type argument struct {
	Kind                    argumentKind
	Offset, Size, Alignment uint32
}

// A launch is the arguments of one run of a kernel, and all the memory that they refer to.
type launch struct {
	arguments []argument
	image     []byte
}

// addRegion appends contents between guard bytes, and returns its offset.
func (l *launch) addRegion(contents []byte) int {
	offset := (len(l.image) + guardSize + regionAlignment - 1) / regionAlignment * regionAlignment
	l.image = append(l.image, bytes.Repeat([]byte{guardByte}, offset-len(l.image))...)
	l.image = append(append(l.image, contents...), bytes.Repeat([]byte{guardByte}, guardSize)...)
	return offset
}

func (l *launch) addBuffers(input execution.Input) (offsets []int) {
	for _, buffer := range input.Buffers {
		offsets = append(offsets, l.addRegion(buffer))
	}
	return offsets
}

func (l *launch) addArgument(kind argumentKind, offset, size, alignment int) {
	l.arguments = append(l.arguments, argument{kind, uint32(offset), uint32(size), uint32(alignment)})
}

// readBuffers returns the result that has the final contents of the buffers of input, which are at offsets in image.
func readBuffers(image []byte, input execution.Input, offsets []int) execution.Result {
	var result execution.Result
	guard := bytes.Repeat([]byte{guardByte}, guardSize)
	for index, start := range offsets {
		end := start + len(input.Buffers[index])
		if !bytes.Equal(image[start-guardSize:start], guard) || !bytes.Equal(image[end:][:guardSize], guard) {
			return newFailure(execution.Crashed, fmt.Sprintf("a write outside buffer%d, which has %d bytes", index, end-start))
		}
		result.Memory = append(result.Memory, execution.Object{Bytes: image[start:end:end]})
	}
	return result
}

func newFailure(status execution.Status, rule string) execution.Result {
	return execution.Result{Status: status, Diagnostic: &execution.Diagnostic{Rule: rule}}
}

// encodeLaunches returns the file that the launcher and the simulator read. For each launch it has the size of
// the image, the number of arguments, the fields of each argument, and the image. Numbers are little-endian uint32s.
func encodeLaunches(launches []launch) string {
	var file []byte
	for _, l := range launches {
		file = binary.LittleEndian.AppendUint32(file, uint32(len(l.image)))
		file = binary.LittleEndian.AppendUint32(file, uint32(len(l.arguments)))
		file, _ = binary.Append(file, binary.LittleEndian, l.arguments) // It fails only on a type without a fixed size.
		file = append(file, l.image...)
	}
	return string(file)
}
