package testdriver

import (
	"bytes"

	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// fillerCount is the number of integer arguments, and of floating-point ones, that [Program.Filler] adds.
const fillerCount = 8

// table holds the inputs of one launch. A row has the words of the arguments, then an offset into
// data and a size for each buffer, then the words of each stub's result.
type table struct {
	rows [][]uint64
	// data has the contents and guard bytes of the distinct buffers.
	data        []byte
	bufferCount int
	// bufferColumn and stubColumns are the indexes at which those parts of a row start.
	bufferColumn int
	stubColumns  []int
}

func (d *Driver) newTable(inputs []execution.Input, upperBits uint64) table {
	var t table
	for _, input := range inputs {
		t.bufferCount = max(t.bufferCount, len(input.Buffers))
	}
	offsets := map[string]int{}
	for _, input := range inputs {
		var row []uint64
		for index, parameter := range d.function.Parameters {
			if parameter.Attributes.Has("signext", "zeroext") {
				row = append(row, encodeValue(parameter.Type, input.Arguments[index], 0)...)
			} else {
				row = append(row, encodeValue(parameter.Type, input.Arguments[index], upperBits)...)
			}
		}
		t.bufferColumn = len(row)
		for _, buffer := range input.Buffers {
			if _, isStored := offsets[string(buffer)]; !isStored {
				offsets[string(buffer)] = len(t.data)
				t.data = append(append(t.data, buffer...), bytes.Repeat([]byte{guardByte}, guardSize)...)
			}
			row = append(row, uint64(offsets[string(buffer)]), uint64(len(buffer)+guardSize))
		}
		row = append(row, make([]uint64, 2*(t.bufferCount-len(input.Buffers)))...)
		t.stubColumns = t.stubColumns[:0]
		for _, stub := range d.stubs {
			t.stubColumns = append(t.stubColumns, len(row))
			row = append(row, encodeValue(stub.Type.Element, input.StubResults[stub.Name], 0)...)
		}
		t.rows = append(t.rows, row)
	}
	return t
}
