package testdriver

import (
	"math/big"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// countLaneWords returns the number of 64-bit words that hold one scalar. The least significant comes first.
func countLaneWords(scalar *llvmir.Type) int { return max(1, (scalar.Bits+63)/64) }

func countWords(t *llvmir.Type) int {
	lanes, _ := t.Lanes()
	count := 0
	for _, lane := range lanes {
		count += countLaneWords(lane)
	}
	return count
}

// encodeValue returns the words of value, which has type t. Missing lanes are zero. The unused
// bits of a narrow integer come from upperBits, so that a callee that relies on them is exposed.
func encodeValue(t *llvmir.Type, value execution.Value, upperBits uint64) []uint64 {
	var words []uint64
	types, _ := t.Lanes()
	for index, scalar := range types {
		var lane execution.Lane
		if index < len(value) {
			lane = value[index]
		}
		switch {
		case lane.Buffer != 0:
			words = append(words, computeBufferAddress(lane.Buffer-1)+lane.Low)
		case t.Kind == llvmir.IntegerKind && t.Bits < 64:
			words = append(words, lane.Low|upperBits<<t.Bits)
		case scalar.Bits <= 64:
			words = append(words, lane.Low)
		default:
			for position := range countLaneWords(scalar) {
				words = append(words, execution.NewLane(new(big.Int).Rsh(lane.Bits(), uint(64*position)), 64).Low)
			}
		}
	}
	return words
}

// decodeValue is the inverse of encodeValue, for an input with bufferCount buffers.
func decodeValue(t *llvmir.Type, words []uint64, bufferCount int) execution.Value {
	types, _ := t.Lanes()
	value := make(execution.Value, len(types))
	for index, scalar := range types {
		count := countLaneWords(scalar)
		if scalar.Kind == llvmir.PointerKind {
			value[index] = decodePointer(words[0], bufferCount)
		} else {
			bits := new(big.Int)
			for position := count - 1; position >= 0; position-- {
				bits.Lsh(bits, 64).Or(bits, new(big.Int).SetUint64(words[position]))
			}
			value[index] = execution.NewLane(bits, scalar.Bits)
		}
		words = words[count:]
	}
	return value
}

func decodePointer(address uint64, bufferCount int) execution.Lane {
	offset := address - execution.FirstBufferAddress
	if index := offset / execution.BufferSpacing; index < uint64(bufferCount) {
		return execution.Lane{Buffer: int(index) + 1, Low: offset % execution.BufferSpacing}
	}
	return execution.Lane{Low: address}
}

func computeBufferAddress(index int) uint64 {
	return execution.FirstBufferAddress + uint64(index)*execution.BufferSpacing
}
