package testinput

import (
	"bytes"
	"math/big"
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/softfloat"
)

const (
	// bufferMargin is the number of bytes in a buffer before the pointer's usual target, and half the number after it.
	bufferMargin = 256
	// maxDeclaredSize limits the size that dereferenceable or byval adds to a buffer.
	maxDeclaredSize = 1 << 14
	maxBufferCount  = 32
	// randomContentsCount is the number of random contents of each buffer. Inputs share them.
	randomContentsCount = 61
)

// bufferPool holds the possible contents of one buffer.
type bufferPool struct {
	// start is the offset that the buffer's own pointer usually has.
	start    int
	contents [][]byte
}

// addBuffer returns the index of the buffer for a pointer with the given attributes.
func (g *generator) addBuffer(attributes llvmir.Attributes) int {
	if len(g.buffers) == maxBufferCount {
		return g.random.IntN(maxBufferCount)
	}
	declaredSize := max(attributes.Integer("dereferenceable"), attributes.Integer("dereferenceable_or_null"))
	for _, attribute := range attributes {
		if attribute.Type != nil {
			declaredSize = max(declaredSize, uint64(g.module.Layout.AllocSize(attribute.Type)))
		}
	}
	added := bufferPool{start: bufferMargin}
	if attributes.Integer("align") > bufferMargin {
		added.start = 0
	}
	size := added.start + 2*bufferMargin + int(min(declaredSize, maxDeclaredSize)+15)&^15
	if g.options.ThreadCount > 0 {
		added.start, size = 0, kernelBufferSize
	}
	// In the first contents the bytes count up from the pointer, and differ between buffers.
	counting := make([]byte, size)
	for index := range counting {
		counting[index] = byte(index - added.start + 1 + 0x40*len(g.buffers))
	}
	added.contents = [][]byte{counting, make([]byte, size), bytes.Repeat([]byte{0xff}, size)}
	accessed := g.listLoadedTypes()
	for range randomContentsCount {
		added.contents = append(added.contents, g.generateContents(size, accessed[g.random.IntN(len(accessed))]))
	}
	g.buffers = append(g.buffers, added)
	return len(g.buffers) - 1
}

// addPointeeBuffer lets the function follow pointers that it loads. It adds a buffer, and replaces
// some contents of every buffer with pointers into the new one.
func (g *generator) addPointeeBuffer() {
	size := 0
	for instruction := range g.function.Instructions() {
		if instruction.Opcode == "load" && instruction.Unsupported == "" && instruction.Type.Scalar().Kind == llvmir.PointerKind {
			size = g.module.Layout.StoreSize(instruction.Type.Scalar())
		}
	}
	if size != 4 && size != 8 || len(g.buffers) == 0 || g.options.ThreadCount > 0 {
		return
	}
	pointee := g.addBuffer(nil)
	for _, buffer := range g.buffers {
		for index := len(buffer.contents) / 2; index < len(buffer.contents); index++ {
			for field := range slices.Chunk(buffer.contents[index], size) {
				address := execution.FirstBufferAddress + pointee*execution.BufferSpacing + bufferMargin + 16*g.random.IntN(8)
				copy(field, g.encodeBytes(big.NewInt(int64(address)), size))
			}
		}
	}
}

func (g *generator) encodeBytes(bits *big.Int, size int) []byte {
	encoded := bits.FillBytes(make([]byte, size))
	if !g.module.Layout.BigEndian {
		slices.Reverse(encoded)
	}
	return encoded
}

// listLoadedTypes returns i8 and the numeric types that the function loads.
func (g *generator) listLoadedTypes() []*llvmir.Type {
	types := []*llvmir.Type{llvmir.NewIntegerType(8)}
	for instruction := range g.function.Instructions() {
		if instruction.Opcode != "load" || instruction.Unsupported != "" {
			continue
		}
		scalar := instruction.Type.Scalar()
		if _, isFloat := softfloat.FindFormat(scalar.Name); isFloat || scalar.Kind == llvmir.IntegerKind {
			types = append(types, scalar)
		}
	}
	return types
}

// generateContents returns an array of random elements of type t. It repeats after bufferMargin bytes, to save time.
func (g *generator) generateContents(size int, t *llvmir.Type) []byte {
	p, d := g.findPool(t), distribution(g.random.IntN(int(distributionCount)))
	var contents []byte
	for len(contents) < bufferMargin {
		contents = append(contents, g.encodeBytes(p.draw(g.random, d).Bits(), (t.Bits+7)/8)...)
	}
	return bytes.Repeat(contents, size/bufferMargin+1)[:size]
}

// chooseContents returns the buffers of the input with the given ordinal.
func (g *generator) chooseContents(ordinal int) [][]byte {
	var buffers [][]byte
	for _, buffer := range g.buffers {
		index := g.random.IntN(len(buffer.contents))
		if ordinal == 0 || g.random.IntN(4) == 0 {
			index = ordinal % 2
		}
		buffers = append(buffers, buffer.contents[index])
	}
	return buffers
}

func (g *generator) pointToBuffer(buffer, offset int) execution.Lane {
	return execution.Lane{Buffer: buffer + 1, Low: uint64(max(g.buffers[buffer].start+offset, 0))}
}

// generatePointer usually points to the slot's own buffer. Sometimes it is null, less aligned, near the end, or an alias.
func (g *generator) generatePointer(s slot) execution.Lane {
	if g.options.ThreadCount > 0 {
		return g.pointToBuffer(s.buffer, 0)
	}
	offset := 1 << g.random.IntN(6)
	switch other := g.random.IntN(len(g.buffers)); g.random.IntN(16) {
	case 0:
		return execution.Lane{}
	case 1:
		return g.pointToBuffer(s.buffer, offset)
	case 2:
		return execution.Lane{Buffer: s.buffer + 1, Low: uint64(len(g.buffers[s.buffer].contents[0]) - offset)}
	case 3, 4:
		return g.pointToBuffer(other, 0)
	case 5:
		return g.pointToBuffer(other, offset*(g.random.IntN(5)-2))
	}
	return g.pointToBuffer(s.buffer, 0)
}
