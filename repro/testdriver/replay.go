package testdriver

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// Replay repeats a launch by hand, once the objects of the function under test exist.
type Replay struct {
	Files []repro.File
	Steps []repro.Step
	// DumpArguments make od print the part of the last step's output that is wrong. They are nil for a signal.
	DumpArguments []string
	// Expectation judges what od prints. It is nil for a signal.
	Expectation *repro.Expectation
}

// dump is a range of the driver's output, with the words that od prints for it.
type dump struct {
	// format is the argument of od's -t.
	format           string
	offset, size     int
	expected, actual []string
}

// NewReplay returns the replay of l, whose only input gave a result other than expected.
// isValueWrong says whether the difference is in the return value.
func (l Launch) NewReplay(input execution.Input, expected execution.Result, isValueWrong bool) Replay {
	replay := Replay{Files: l.Job.Files[len(l.Program.Objects):], Steps: l.Job.Steps}
	if actual := l.Results[0]; actual.Status == execution.Returned || actual.Memory != nil {
		driver := l.Program.Driver
		selected := driver.selectDump(input, expected, actual, isValueWrong && actual.Status == execution.Returned)
		replay.DumpArguments, replay.Expectation = driver.listDumpArguments(selected), selected.newExpectation()
	}
	return replay
}

func (d dump) newExpectation() *repro.Expectation {
	// If the difference is in a word that has several correct values, such as a NaN, only the wrong output is known.
	isMatch := func(expected, actual string) bool { return expected == repro.AnyWord || expected == actual }
	if slices.EqualFunc(d.expected, d.actual, isMatch) {
		return &repro.Expectation{WrongTexts: []string{strings.Join(d.actual, " ")}}
	}
	return &repro.Expectation{Output: new(strings.Join(d.expected, " "))}
}

func (d *Driver) selectDump(input execution.Input, expected, actual execution.Result, isValueWrong bool) dump {
	calls, resultType := d.formatCalls(actual.Calls), d.function.Type.Element
	offset, resultSize := wordSize*len(calls), wordSize*countWords(resultType)
	if isValueWrong {
		format := "x8"
		if resultType.Scalar().Kind == llvmir.IntegerKind && resultType.Scalar().Bits <= 64 {
			format = "d8"
		}
		expectedWords, actualWords := formatWords(format, resultType, expected.Value), formatWords(format, resultType, actual.Value)
		return dump{format, offset, resultSize, expectedWords, actualWords}
	}
	offset += resultSize
	for index, object := range actual.Memory {
		size := len(object.Bytes)
		if index < len(input.Buffers) {
			size = len(input.Buffers[index]) + guardSize
		}
		if start, words := findDifferingBytes(expected.Memory, index, object); len(words) > 0 {
			return dump{"x1", offset + start, len(words), words, strings.Fields(fmt.Sprintf("% x", object.Bytes[start:][:len(words)]))}
		}
		offset += size
	}
	expectedCalls := slices.Concat(d.formatCalls(expected.Calls), slices.Repeat([]string{repro.AnyWord}, len(calls)))
	return dump{"d8", 0, wordSize * len(calls), expectedCalls[:len(calls)], calls}
}

// formatCalls returns the records of calls and their terminator, as od -td8 prints them.
func (d *Driver) formatCalls(calls []execution.Call) []string {
	var words []string
	for _, call := range calls {
		stubIndex := slices.IndexFunc(d.stubs, func(stub *llvmir.Function) bool { return stub.Name == call.Callee })
		if stubIndex < 0 {
			continue
		}
		words = append(words, strconv.Itoa(stubIndex+1))
		// A stub does not record variadic arguments.
		for index, t := range call.Types[:min(len(call.Types), len(d.stubs[stubIndex].Type.Fields))] {
			words = append(words, formatWords("d8", t, call.Arguments[index])...)
		}
	}
	return append(words, "0")
}

// formatWords returns the record of value, which has type t, as od prints it in format. A lane with several correct
// values is repro.AnyWord.
func formatWords(format string, t *llvmir.Type, value execution.Value) []string {
	var words []string
	types, _ := t.Lanes()
	for index, scalar := range types {
		lane := execution.Lane{State: execution.Poison}
		if index < len(value) {
			lane = value[index]
		}
		// The address of a global differs between the interpreter and a program.
		if lane.State != 0 || scalar.Kind == llvmir.PointerKind && lane.Buffer == 0 && lane.Low != 0 {
			words = append(words, slices.Repeat([]string{repro.AnyWord}, countLaneWords(scalar))...)
			continue
		}
		bits := lane.Bits()
		if lane.Buffer != 0 {
			bits = new(big.Int).SetUint64(computeBufferAddress(lane.Buffer-1) + lane.Low)
		} else if scalar.Kind == llvmir.IntegerKind && scalar.Bits > 1 && bits.Bit(scalar.Bits-1) == 1 {
			bits = new(big.Int).Sub(bits, new(big.Int).Lsh(big.NewInt(1), uint(scalar.Bits)))
		}
		for position := range countLaneWords(scalar) {
			word := execution.NewLane(new(big.Int).Rsh(bits, uint(64*position)), 64).Low
			if format == "d8" {
				words = append(words, strconv.FormatInt(int64(word), 10)) //nolint:gosec // od prints the word as signed.
			} else {
				words = append(words, fmt.Sprintf("%016x", word))
			}
		}
	}
	return words
}

// findDifferingBytes finds the first range of up to 16 bytes in which actual, the object at index, is wrong. It returns
// the range's offset, and its expected bytes as od -tx1 prints them.
func findDifferingBytes(expectedMemory []execution.Object, index int, actual execution.Object) (start int, words []string) {
	const maxSize = 16
	for position, expected := range expectedMemory {
		if expected.Global != actual.Global || actual.Global == "" && position != index {
			continue
		}
		// An overflowed buffer includes its guard bytes.
		contents := append(bytes.Clone(expected.Bytes), bytes.Repeat([]byte{guardByte}, guardSize)...)
		var allWords []string
		end := 0
		for offset := range min(len(contents), len(actual.Bytes)) {
			if offset < len(expected.States) && expected.States[offset] != 0 {
				allWords = append(allWords, repro.AnyWord)
				continue
			}
			allWords = append(allWords, fmt.Sprintf("%02x", contents[offset]))
			if contents[offset] != actual.Bytes[offset] && (end == 0 || offset < start+maxSize) {
				if end == 0 {
					start = offset
				}
				end = offset + 1
			}
		}
		return start, allWords[start:end]
	}
	return 0, nil
}

func (d *Driver) listDumpArguments(selected dump) []string {
	arguments := []string{"-An", "-v", "-t" + selected.format, "-j" + strconv.Itoa(selected.offset), "-N" + strconv.Itoa(selected.size)}
	if d.getByteOrder() == binary.BigEndian {
		arguments = append(arguments, "--endian=big")
	}
	return arguments
}
