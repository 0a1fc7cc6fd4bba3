package testinput

import (
	"math/big"
	"math/rand/v2"
	"slices"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/llvmir/softfloat"
)

// kernelBufferSize allows 64 bytes for each thread of a wavefront, or four 16x16 tiles of floats.
const kernelBufferSize = 4096

// GenerateSmall returns a few inputs whose numbers are valid as an index, a stride, a shift and a divisor, and exact
// in every floating-point type. They suit code whose preconditions the interpreter cannot check.
func GenerateSmall(module *llvmir.Module, function *llvmir.Function, threadCount int) []execution.Input {
	const tileWidth = 16
	random := rand.New(rand.NewPCG(0, 0))
	var inputs []execution.Input
	for _, elementType := range listElementTypes(module, function) {
		for _, scalar := range []int{tileWidth, 1} {
			input := execution.Input{ThreadCount: threadCount}
			for _, parameter := range function.Parameters {
				types, _ := parameter.Type.Lanes()
				value := make(execution.Value, len(types))
				for index, t := range types {
					if t.Kind == llvmir.PointerKind {
						input.Buffers = append(input.Buffers, generateSmallContents(random, elementType))
						value[index].Buffer = len(input.Buffers)
					} else {
						value[index] = encodeNumber(t, scalar+index)
					}
				}
				input.Arguments = append(input.Arguments, value)
			}
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// listElementTypes returns the floating-point types that function or its callees use, and then i32.
func listElementTypes(module *llvmir.Module, function *llvmir.Function) []*llvmir.Type {
	var types []*llvmir.Type
	for _, reachable := range listReachableFunctions(module, function) {
		for instruction := range reachable.Instructions() {
			if instruction.Unsupported != "" {
				continue
			}
			lanes, _ := instruction.Type.Lanes()
			for _, t := range lanes {
				if _, isFloat := softfloat.FindFormat(t.Name); isFloat && !slices.ContainsFunc(types, t.Equal) {
					types = append(types, t)
				}
			}
		}
	}
	return append(types, llvmir.NewIntegerType(32))
}

func encodeNumber(t *llvmir.Type, number int) execution.Lane {
	if format, isFloat := softfloat.FindFormat(t.Name); isFloat {
		return execution.NewLane(format.Encode(big.NewFloat(float64(number))), t.Bits)
	}
	return execution.NewLane(big.NewInt(int64(number)), t.Bits)
}

// generateSmallContents returns a little-endian array of numbers from 1 to 15.
func generateSmallContents(random *rand.Rand, t *llvmir.Type) []byte {
	contents := make([]byte, kernelBufferSize)
	for element := range slices.Chunk(contents, t.Bits/8) {
		slices.Reverse(encodeNumber(t, 1+random.IntN(15)).Bits().FillBytes(element))
	}
	return contents
}
