package testdriver

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// outputReader consumes the records of a launch.
type outputReader struct {
	data      []byte
	byteOrder binary.ByteOrder
	// isTruncated is set once a read passes the end of data. Such a read returns zeros.
	isTruncated bool
}

func (r *outputReader) readBytes(count int) []byte {
	if count > len(r.data) {
		r.isTruncated, r.data = true, nil
		return make([]byte, count)
	}
	read := r.data[:count:count]
	r.data = r.data[count:]
	return read
}

func (r *outputReader) readWord() uint64 { return r.byteOrder.Uint64(r.readBytes(wordSize)) }

func (r *outputReader) readValue(t *llvmir.Type, input execution.Input) execution.Value {
	words := make([]uint64, countWords(t))
	for index := range words {
		words[index] = r.readWord()
	}
	return decodeValue(t, words, len(input.Buffers))
}

func newFailure(status execution.Status, format string, arguments ...any) execution.Result {
	return execution.Result{Status: status, Diagnostic: &execution.Diagnostic{Rule: fmt.Sprintf(format, arguments...)}}
}

func (d *Driver) getByteOrder() binary.ByteOrder {
	if d.module.Layout.BigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// parseOutput returns the results of the leading inputs that the launch started. output is untrusted.
func (d *Driver) parseOutput(inputs []execution.Input, output []byte, exit repro.Exit) []execution.Result {
	reader := outputReader{data: output, byteOrder: d.getByteOrder()}
	var results []execution.Result
	for _, input := range inputs {
		result := d.readResult(&reader, input)
		if reader.isTruncated {
			return append(results, explainExit(exit))
		}
		results = append(results, result)
		if result.Status == execution.Unsupported {
			break
		}
	}
	return results
}

func (d *Driver) readResult(reader *outputReader, input execution.Input) execution.Result {
	var result execution.Result
	for tag := reader.readWord(); tag != 0; tag = reader.readWord() {
		if tag > uint64(len(d.stubs)) {
			return newFailure(execution.Unsupported, "output that the test driver did not write")
		}
		stub := d.stubs[tag-1]
		call := execution.Call{Callee: stub.Name, Types: stub.Type.Fields}
		call.Removable = stub.Attributes.Has("speculatable", "readnone", "readonly", "memory")
		for _, parameterType := range stub.Type.Fields {
			call.Arguments = append(call.Arguments, reader.readValue(parameterType, input))
		}
		result.Calls = append(result.Calls, call)
	}
	result.Value = reader.readValue(d.function.Type.Element, input)
	for index, buffer := range input.Buffers {
		contents := reader.readBytes(len(buffer) + guardSize)
		if bytes.Count(contents[len(buffer):], []byte{guardByte}) == guardSize {
			contents = contents[:len(buffer)]
		} else {
			rule := fmt.Sprintf("a write past the end of buffer%d, which has %d bytes", index, len(buffer))
			result.Status, result.Diagnostic = execution.Crashed, &execution.Diagnostic{Rule: rule}
		}
		result.Memory = append(result.Memory, execution.Object{Bytes: contents})
	}
	for _, global := range d.observed {
		result.Memory = append(result.Memory, execution.Object{Global: global.Name, Bytes: reader.readBytes(d.computeSize(global))})
	}
	return result
}

// explainExit returns the result of the input during which the launch ended.
func explainExit(exit repro.Exit) execution.Result {
	switch {
	case exit.Limit != "":
		return newFailure(execution.LimitExceeded, "the %s limit", exit.Limit)
	case slices.Contains([]string{"SIGSEGV", "SIGBUS", "SIGFPE"}, exit.Signal) && !strings.Contains(exit.Stderr, "QEMU internal"):
		return newFailure(execution.Crashed, "%s", exit.Signal)
	case exit.Signal == "SIGILL":
		// A deliberate trap and an instruction that the machine lacks raise the same signal.
		return newFailure(execution.Unsupported, "an instruction that the machine does not execute (SIGILL)")
	case exit.Signal != "":
		return newFailure(execution.Unsupported, "a program that ends with %s", exit.Signal)
	case exit.Status == trapStatus:
		return newFailure(execution.Unsupported, "a call of an external function that has no stub")
	}
	return newFailure(execution.Unsupported, "a program that exits with status %d: %s", exit.Status, findErrorLine(exit.Stderr))
}

// findErrorLine returns the first line of log that reports an error, or else its first line.
func findErrorLine(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	index := slices.IndexFunc(lines, func(line string) bool {
		return strings.Contains(strings.ToLower(line), "error:") || strings.Contains(line, "undefined reference")
	})
	return fmt.Sprintf("%.200s", lines[max(index, 0)])
}
