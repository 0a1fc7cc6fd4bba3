package kernel

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
	"github.com/backend-triage/triagebot/repro/testdriver"
)

// maxParameterCount lets each pointer have its own buffer.
const maxParameterCount = 32

// Entry is a function of an NVPTX or AMDGPU module that can be launched.
type Entry struct {
	Module   *llvmir.Module
	Function *llvmir.Function
	// Caller is nil for a kernel.
	Caller *testdriver.GPUCaller
}

// IsKernel reports whether function has a kernel's calling convention or NVVM annotation.
func IsKernel(module *llvmir.Module, function *llvmir.Function) bool {
	return slices.Contains([]string{"ptx_kernel", "amdgpu_kernel", "spir_kernel"}, function.Convention) ||
		strings.Contains(module.Text, "@"+llvmir.QuoteName(function.Name)+`, !"kernel", i32 1`)
}

// NewEntry returns the entry for the named function, or an error that says why it cannot be launched.
func NewEntry(module *llvmir.Module, name string) (Entry, error) {
	e := Entry{Module: module, Function: module.FindFunction(name)}
	var err error
	switch {
	case e.Function == nil || !e.Function.IsDefinition():
		err = fmt.Errorf("@%s has no definition", name)
	case module.Layout.Bits(&llvmir.Type{Kind: llvmir.PointerKind}) != 64:
		err = fmt.Errorf("the target %s has 32-bit pointers", module.Triple)
	case !IsKernel(module, e.Function):
		e.Caller, err = testdriver.NewGPUCaller(module, e.Function)
	case len(e.Function.Parameters) > maxParameterCount:
		err = fmt.Errorf("@%s has more than %d parameters", name, maxParameterCount)
	case len(e.ListThreadCounts()) == 0:
		err = fmt.Errorf("@%s requires a workgroup that is not one row of at most %d threads", name, maxThreadCount)
	default:
		if index := slices.IndexFunc(e.Function.Parameters, func(p llvmir.Parameter) bool { return !e.isPassable(p) }); index >= 0 {
			err = fmt.Errorf("parameter %d of @%s cannot be passed to a kernel", index+1, name)
		}
	}
	return e, err
}

func (e Entry) isAMDGPU() bool { return strings.HasPrefix(e.Module.Triple, "amdgcn") }

func (e Entry) isPassable(parameter llvmir.Parameter) bool {
	if parameter.Type.Kind != llvmir.PointerKind {
		return hasByteLayout(parameter.Type)
	}
	if byValue := parameter.Attributes.Find("byval"); byValue != nil {
		return byValue.Type != nil && e.Module.Layout.AllocSize(byValue.Type) <= regionAlignment
	}
	// NVPTX's constant memory is a bank of its own, into which no buffer can be put.
	space := parameter.Type.AddressSpace
	return !parameter.Attributes.Has("byref") && (space <= execution.GlobalAddressSpace || space == execution.SharedAddressSpace ||
		space == execution.ConstantAddressSpace && e.isAMDGPU())
}

// hasByteLayout reports whether t consists of numbers that each start at a byte of their own.
func hasByteLayout(t *llvmir.Type) bool {
	lanes, isFlat := t.Lanes()
	return isFlat && len(lanes) > 0 && !slices.ContainsFunc(lanes, func(lane *llvmir.Type) bool {
		return lane.Kind == llvmir.PointerKind || lane.Bits%8 != 0 && lane != t
	})
}

const maxThreadCount = 64

// WarpSize returns the number of threads in a warp or wavefront.
func (e Entry) WarpSize() int {
	if e.isAMDGPU() {
		return maxThreadCount
	}
	return maxThreadCount / 2
}

var requiredSizePattern = lazyregexp.New(`!reqd_work_group_size (!\d+)`)

// ListThreadCounts returns the workgroup sizes to try for a kernel, the preferred one first.
// A compiler may rely on the size that the kernel declares.
func (e Entry) ListThreadCounts() []int {
	if match := requiredSizePattern().FindStringSubmatch(e.Module.GetHeader(e.Function)); match != nil {
		_, node, _ := strings.Cut(e.Module.Text, "\n"+match[1]+" = ")
		var count int
		if _, err := fmt.Sscanf(node, "!{i32 %d, i32 1, i32 1}", &count); err != nil || count < 1 || count > maxThreadCount {
			return nil
		}
		return []int{count}
	}
	minCount, maxCount := 1, e.WarpSize()
	if attribute := e.Function.Attributes.Find("amdgpu-flat-work-group-size"); attribute != nil {
		low, high, _ := strings.Cut(attribute.Argument, ",")
		minCount, _ = strconv.Atoi(strings.TrimSpace(low)) // An invalid bound is 0, and is refused below.
		declared, _ := strconv.Atoi(strings.TrimSpace(high))
		maxCount = min(maxCount, declared)
	}
	if minCount < 1 || minCount > maxCount {
		return nil
	}
	return slices.Compact([]int{maxCount, minCount})
}

// HasState reports whether one call could affect another through a global variable.
func (e Entry) HasState() bool {
	return slices.ContainsFunc(e.Module.Globals, func(global *llvmir.Global) bool {
		isPerLaunch := e.Caller == nil && global.Properties.Integer("addrspace") == execution.SharedAddressSpace
		return !global.Constant && !isPerLaunch && !strings.HasPrefix(global.Name, "llvm.") && !global.Properties.Has("extern_weak")
	})
}

// CountInputsPerLaunch returns how many consecutive inputs run together, one in each thread. Their
// control flow diverges as it would in a real kernel.
func (e Entry) CountInputsPerLaunch() int {
	// An inreg argument must be the same in all threads.
	isUniform := slices.ContainsFunc(e.Function.Parameters, func(p llvmir.Parameter) bool { return p.Attributes.Has("inreg") })
	if e.Caller == nil || isUniform || e.HasState() {
		return 1
	}
	return e.WarpSize()
}

// newLaunch returns the launch of inputs, and the function that reads their results from the final image.
func (e Entry) newLaunch(inputs []execution.Input) (launch, func(image []byte) []execution.Result) {
	if e.Caller == nil {
		l, offsets := e.newKernelLaunch(inputs[0])
		return l, func(image []byte) []execution.Result {
			return []execution.Result{readBuffers(image, inputs[0], offsets)}
		}
	}
	rowSize := e.Caller.RowSize()
	l, offsets := launch{image: make([]byte, rowSize*len(inputs))}, make([][]int, len(inputs))
	for index, input := range inputs {
		offsets[index] = l.addBuffers(input)
		e.Caller.WriteRow(l.image[index*rowSize:], input, offsets[index])
	}
	l.addArgument(bufferArgument, 0, len(l.image), 8)
	return l, func(image []byte) []execution.Result {
		results := make([]execution.Result, len(inputs))
		for index, input := range inputs {
			results[index] = readBuffers(image, input, offsets[index])
			results[index].Value = e.Caller.ReadResult(image[index*rowSize:])
		}
		return results
	}
}

// newKernelLaunch requires each pointer argument of input to point to the start of a buffer.
func (e Entry) newKernelLaunch(input execution.Input) (l launch, offsets []int) {
	layout := e.Module.Layout
	offsets = l.addBuffers(input)
	for index, parameter := range e.Function.Parameters {
		t, value := parameter.Type, input.Arguments[index]
		switch byValue := parameter.Attributes.Find("byval"); {
		case t.Kind != llvmir.PointerKind:
			encoded := make([]byte, layout.AllocSize(t))
			encodeValue(encoded, layout, t, value)
			l.addArgument(valueArgument, l.addRegion(encoded), len(encoded), layout.Alignment(t))
		case byValue != nil:
			l.addArgument(valueArgument, offsets[value[0].Buffer-1], layout.AllocSize(byValue.Type), layout.Alignment(byValue.Type))
		case t.AddressSpace == execution.SharedAddressSpace:
			l.addArgument(localArgument, 0, execution.DynamicSharedSize, layout.Alignment(t))
		default:
			l.addArgument(bufferArgument, offsets[value[0].Buffer-1], len(input.Buffers[value[0].Buffer-1]), layout.Alignment(t))
		}
	}
	l.addRegion(nil) // An image is never empty.
	return l, offsets
}

// encodeValue writes the leading lanes of value, which have type t, as they are in memory. It returns the other lanes.
func encodeValue(memory []byte, layout *llvmir.DataLayout, t *llvmir.Type, value execution.Value) execution.Value {
	if t.Kind == llvmir.IntegerKind || t.Kind == llvmir.FloatKind {
		slices.Reverse(value[0].Bits().FillBytes(memory[:layout.StoreSize(t)]))
		return value[1:]
	}
	for index := 0; t.Member(index) != nil; index++ {
		var offset int
		switch t.Kind {
		case llvmir.StructKind:
			offset = layout.FieldOffsets(t)[index]
		case llvmir.VectorKind:
			offset = index * layout.StoreSize(t.Element)
		default:
			offset = index * layout.AllocSize(t.Element)
		}
		value = encodeValue(memory[offset:], layout, t.Member(index), value)
	}
	return value
}
