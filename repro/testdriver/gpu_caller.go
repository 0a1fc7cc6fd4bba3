package testdriver

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// GPUKernelName is the name of the kernel that a [GPUCaller] generates.
const GPUKernelName = "test_kernel"

// GPUCaller is a generated kernel in which each thread calls a device function on its own input.
//
// The kernel's parameter points to a memory image that starts with one row per thread. A row has
// the words of the arguments, and then those of the result. A pointer's word is an offset in the
// image, or 0 for null.
type GPUCaller struct{ driver Driver }

// NewGPUCaller returns the caller of function, a definition in an NVPTX or AMDGPU module, or an [*UnsupportedError].
func NewGPUCaller(module *llvmir.Module, function *llvmir.Function) (*GPUCaller, error) {
	const pointerBits = 64
	c := &GPUCaller{Driver{module: module, function: function, architecture: architecture{pointerBits: pointerBits}}}
	// The only other calling convention that a kernel can use is the default one under another name.
	signature := *function
	if signature.Convention == "ptx_device" {
		signature.Convention = ""
	}
	if err := c.driver.checkSignature(&signature); err != nil {
		return nil, err
	}
	if function.Linkage != "" && !strings.HasPrefix(function.Linkage, "weak") {
		return nil, refuse("@%s, which has %s linkage", function.Name, function.Linkage)
	}
	if results, _ := function.Type.Element.Lanes(); slices.ContainsFunc(results, isPointer) {
		return nil, refuse("a device function that returns a pointer")
	}
	for _, parameter := range function.Parameters {
		lanes, _ := parameter.Type.Lanes()
		if slices.ContainsFunc(lanes, func(t *llvmir.Type) bool { return t.AddressSpace > execution.GlobalAddressSpace }) {
			return nil, refuse("a device function with a parameter of type %s", parameter.Type)
		}
	}
	return c, nil
}

func isPointer(t *llvmir.Type) bool { return t.Kind == llvmir.PointerKind }

func (c *GPUCaller) countArgumentWords() int {
	return countWords(&llvmir.Type{Kind: llvmir.StructKind, Fields: c.driver.function.Type.Fields})
}

// RowSize returns the size in bytes of a row, which is never 0.
func (c *GPUCaller) RowSize() int {
	return wordSize * max(c.countArgumentWords()+countWords(c.driver.function.Type.Element), 1)
}

// WriteRow writes the arguments of input to row. bufferOffsets has the offset in the image of each of its buffers.
func (c *GPUCaller) WriteRow(row []byte, input execution.Input, bufferOffsets []int) {
	for index, parameter := range c.driver.function.Parameters {
		value := slices.Clone(input.Arguments[index])
		for position, lane := range value {
			if lane.Buffer != 0 {
				value[position] = execution.Lane{Low: uint64(bufferOffsets[lane.Buffer-1]) + lane.Low}
			}
		}
		for _, word := range encodeValue(parameter.Type, value, 0) {
			binary.LittleEndian.PutUint64(row, word)
			row = row[wordSize:]
		}
	}
}

// ReadResult returns the function's result from row.
func (c *GPUCaller) ReadResult(row []byte) execution.Value {
	reader := outputReader{data: row[wordSize*c.countArgumentWords():], byteOrder: binary.LittleEndian}
	return reader.readValue(c.driver.function.Type.Element, execution.Input{})
}

// GenerateSource returns the kernel as IR that every release parses.
func (c *GPUCaller) GenerateSource() string {
	const word = "i64 addrspace(1)*"
	function, b := c.driver.function, &builder{isZeroExtending: true}
	convention, threadID, declaration := "ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x", "declare %s(%s)"
	if strings.HasPrefix(c.driver.module.Triple, "amdgcn") {
		// Both ids are 0, and packing them for the callee would take an instruction that the simulator lacks.
		declaration = `declare hidden %s(%s) "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z"`
		convention, threadID = "amdgpu_kernel", "llvm.amdgcn.workitem.id.x"
	}
	callee := spellResult(function) + " " + spellGlobal(function.Name)
	b.writeLine(declaration, callee, strings.Join(c.driver.spellParameters(function), ", "))
	b.writeLine("declare i32 @%s()\n", threadID)
	b.writeLine("define %s void @%s(%s %%image) %s {", convention, GPUKernelName, word, c.driver.spellTargetAttributes())
	start := b.assign("mul i32 %s, %d", b.assign("call i32 @%s()", threadID), c.RowSize()/wordSize)
	row, column := b.assign("getelementptr i64, %s %%image, i64 %s", word, b.convert("zext", "i32", start, "i64")), -1
	advance := func() string {
		column++
		return b.assign("getelementptr i64, %s %s, i64 %d", word, row, column)
	}
	arguments := make([]string, len(function.Parameters))
	for index, parameter := range function.Parameters {
		isPointerWord := listPointerWords(parameter.Type)
		value := b.buildValue(parameter.Type, func() string {
			// Volatile accesses are neither merged nor narrowed, so the kernel exercises little of the backend.
			loaded, isOffset := b.assign("load volatile i64, %s %s", word, advance()), isPointerWord[0]
			if isPointerWord = isPointerWord[1:]; !isOffset {
				return loaded
			}
			address := b.assign("add i64 %s, %s", b.convert("ptrtoint", word, "%image", "i64"), loaded)
			return b.assign("select i1 %s, i64 0, i64 %s", b.assign("icmp eq i64 %s, 0", loaded), address)
		})
		parameterType, attributes := c.driver.spellParameter(parameter)
		arguments[index] = parameterType + " " + attributes + b.convert("bitcast", spellType(parameter.Type), value, parameterType)
	}
	if resultType := function.Type.Element; resultType.Kind == llvmir.VoidKind {
		b.emit("call %s(%s)", callee, strings.Join(arguments, ", "))
	} else {
		for _, value := range b.splitValue(resultType, b.assign("call %s(%s)", callee, strings.Join(arguments, ", "))) {
			b.emit("store volatile i64 %s, %s %s", value, word, advance())
		}
	}
	b.writeLine("  ret void\n}")
	return b.text.String()
}

// listPointerWords reports for each word of a value of type t whether it is a pointer.
func listPointerWords(t *llvmir.Type) []bool {
	var isPointerWord []bool
	lanes, _ := t.Lanes()
	for _, lane := range lanes {
		isPointerWord = append(isPointerWord, slices.Repeat([]bool{isPointer(lane)}, countLaneWords(lane))...)
	}
	return isPointerWord
}
