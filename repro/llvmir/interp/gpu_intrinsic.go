package interp

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// This file has the intrinsics and address spaces of NVPTX and AMDGPU, for one workgroup whose y and z sizes are 1.

const nvptxWarpSize = 32

// constantRegisters has the special registers that are the same in every launch.
var constantRegisters = map[string]uint64{
	"tid.y": 0, "tid.z": 0, "ntid.y": 1, "ntid.z": 1, "ctaid.x": 0, "ctaid.y": 0, "ctaid.z": 0, "nctaid.x": 1, "nctaid.y": 1, "nctaid.z": 1,
	"warpsize": nvptxWarpSize,

	"amdgcn.workitem.id.y": 0, "amdgcn.workitem.id.z": 0,
	"amdgcn.workgroup.id.x": 0, "amdgcn.workgroup.id.y": 0, "amdgcn.workgroup.id.z": 0,
}

// compileGPUIntrinsic returns nil if the named intrinsic is not modeled.
func (m *machine) compileGPUIntrinsic(s *site, name string) operation {
	readRegister := func(compute func(t *thread) uint64) operation {
		return func(registers []lane) { registers[s.result.offset] = lane{bits: compute(m.getThread(s))} }
	}
	name = strings.TrimPrefix(name, "nvvm.read.ptx.sreg.")
	if value, isConstant := constantRegisters[name]; isConstant {
		return readRegister(func(*thread) uint64 { return value })
	}
	switch name {
	case "tid.x", "amdgcn.workitem.id.x":
		return readRegister(func(t *thread) uint64 { return uint64(t.index) })
	case "laneid":
		return readRegister(func(t *thread) uint64 { return uint64(t.index % nvptxWarpSize) })
	case "ntid.x":
		return readRegister(func(*thread) uint64 { return uint64(m.input.ThreadCount) })
	case "amdgcn.dispatch.ptr":
		return func(registers []lane) { registers[s.result.offset] = m.allocateDispatchPacket(s) }
	case "nvvm.barrier0", "amdgcn.s.barrier":
		return func([]lane) { m.waitAtBarrier(s, name == "amdgcn.s.barrier") }
	case "nvvm.bar.sync", "nvvm.barrier.sync", "nvvm.barrier.cta.sync.all", "nvvm.barrier.cta.sync.aligned.all":
		if s.Operands[0].Kind != llvmir.NumberValue {
			return nil
		}
		return func([]lane) { m.waitAtBarrier(s, false) }
	case "nvvm.bar.warp.sync":
		return func(registers []lane) {
			m.requireFullWarp(s, registers)
			m.waitAtBarrier(s, false)
		}
	case "nvvm.membar.cta", "nvvm.membar.gl", "nvvm.membar.sys":
		return m.executeFence
	case "nvvm.shfl.sync.up", "nvvm.shfl.sync.down", "nvvm.shfl.sync.bfly", "nvvm.shfl.sync.idx":
		if s.result.count != 1 {
			return nil
		}
		return func(registers []lane) { m.shuffleWarp(s, registers, strings.TrimPrefix(name, "nvvm.shfl.sync.")) }
	case "nvvm.vote.ballot.sync", "nvvm.vote.all.sync", "nvvm.vote.any.sync":
		return func(registers []lane) { m.voteInWarp(s, registers, name) }
	}
	return nil
}

// requireFullWarp refuses s unless the workgroup is one warp, and its first operand is the mask of all lanes.
func (m *machine) requireFullWarp(s *site, registers []lane) {
	mask := registers[s.operands[0].offset]
	m.requireDeterministic(s, registers, mask, "the mask of a warp operation")
	if mask.bits != math.MaxUint32 || m.input.ThreadCount != nvptxWarpSize {
		refuse("@%s in part of a warp", s.Call.Callee.Name)
	}
}

// shuffleWarp computes shfl.sync as the PTX ISA defines it.
func (m *machine) shuffleWarp(s *site, registers []lane, mode string) {
	const laneMask = nvptxWarpSize - 1
	m.requireFullWarp(s, registers)
	selector, bounds := registers[s.operands[2].offset], registers[s.operands[3].offset]
	m.requireDeterministic(s, registers, selector, "the lane operand of a shuffle")
	m.requireDeterministic(s, registers, bounds, "the clamp operand of a shuffle")
	own, distance, segmentMask := m.getThread(s).index, int(selector.bits&laneMask), int(bounds.bits>>8&laneMask)
	limit := own&segmentMask | int(bounds.bits&laneMask)&^segmentMask
	source := own&segmentMask | distance&^segmentMask
	switch mode {
	case "up":
		source = own - distance
	case "down":
		source = own + distance
	case "bfly":
		source = own ^ distance
	}
	if mode == "up" && source < limit || mode != "up" && source > limit {
		source = own
	}
	registers[s.result.offset] = m.exchangeLanes(s, registers[s.operands[1].offset])[source]
}

func (m *machine) voteInWarp(s *site, registers []lane, name string) {
	m.requireFullWarp(s, registers)
	predicate := registers[s.operands[1].offset]
	m.requireDeterministic(s, registers, predicate, "the predicate of a vote")
	var ballot uint64
	for index, vote := range m.exchangeLanes(s, predicate) {
		ballot |= vote.bits << index
	}
	switch name {
	case "nvvm.vote.all.sync":
		registers[s.result.offset] = newBoolean(bits.OnesCount64(ballot) == nvptxWarpSize)
	case "nvvm.vote.any.sync":
		registers[s.result.offset] = newBoolean(ballot != 0)
	default:
		registers[s.result.offset] = lane{bits: ballot}
	}
}

// allocateDispatchPacket returns a pointer to an HSA dispatch packet in which only the sizes are initialized.
func (m *machine) allocateDispatchPacket(s *site) lane {
	const packetSize, workgroupSizeOffset, gridSizeOffset = 64, 4, 12
	m.getThread(s)
	pointer := m.allocate(heapObject, packetSize, packetSize)
	o := &m.objects[pointer.provenance]
	o.isConstant, o.addressSpace = true, execution.ConstantAddressSpace
	for dimension, size := range []int{m.input.ThreadCount, 1, 1} {
		binary.LittleEndian.PutUint16(o.bytes[workgroupSizeOffset+2*dimension:], uint16(size))
		binary.LittleEndian.PutUint32(o.bytes[gridSizeOffset+4*dimension:], uint32(size))
		m.describeBytes(o, workgroupSizeOffset+2*dimension, 2, 0, 0)
		m.describeBytes(o, gridSizeOffset+4*dimension, 4, 0, 0)
	}
	return pointer
}

func (m *machine) isGPUModule() bool {
	return strings.HasPrefix(m.module.Triple, "nvptx") || strings.HasPrefix(m.module.Triple, "amdgcn")
}

// compileAddressSpaceCast keeps the address, since every object has one that fits in any pointer.
// The cast must be to the generic address space or to the object's own.
func (m *machine) compileAddressSpaceCast(s *site) operation {
	if !m.isGPUModule() {
		refuse("the instruction addrspacecast")
	}
	return m.mapLanes(s, kernel{compute: func(operands []lane) (lane, string) {
		pointer := lane{bits: operands[0].bits, provenance: operands[0].provenance}
		o := m.findObject(pointer.provenance)
		allowed := []int{0, o.addressSpace}
		switch o.kind {
		case stackObject:
			allowed[1] = execution.PrivateAddressSpace
		case bufferObject:
			allowed[1] = execution.GlobalAddressSpace
		default:
		}
		if !m.isInBounds(pointer) || !slices.Contains(allowed, s.Type.Scalar().AddressSpace) {
			refuse("an addrspacecast of a pointer to no object in that address space")
		}
		return pointer, ""
	}})
}

// describeSharedVariable makes o, the object of global, uninitialized shared memory. An external variable is the dynamic shared memory.
func (m *machine) describeSharedVariable(o *object, global *llvmir.Global) {
	o.isObservable = false
	if global.Initializer != nil {
		return
	}
	o.size = execution.DynamicSharedSize
	if slices.ContainsFunc(m.module.Globals, func(other *llvmir.Global) bool {
		return other != global && other.Initializer == nil && other.Properties.Integer("addrspace") == execution.SharedAddressSpace
	}) {
		o.unsupported = "several names for dynamic shared memory"
	}
}
