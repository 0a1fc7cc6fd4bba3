package main

import (
	"math/bits"
	"strings"

	"github.com/sarchlab/mgpusim/v4/amd/insts"
)

// This file works around the bugs of MGPUSim 4.2 in instructions that nearly every kernel uses. Instructions with other
// bugs are omitted from verified.txt.

const (
	multiplyAdd64 = "v_mad_u64_u32"
	longForm      = 256
	noScalarBase  = 0x7f
)

func isShift64(inst *insts.Inst) bool {
	return inst.InstName == "v_lshlrev_b64" || inst.InstName == "v_ashrrev_i64"
}

// repairDecoding corrects the decoding of the instruction whose first eight bytes are word.
func repairDecoding(inst *insts.Inst, word uint64) {
	// Two operands share one literal.
	inst.ByteSize = min(inst.ByteSize, 8)
	switch segment := word >> 14 & 3; {
	case inst.FormatType == insts.FLAT && segment == 0:
		inst.SAddr.IntValue, inst.Addr.RegCount = noScalarBase, 2
	case inst.FormatType == insts.VOPC && strings.Contains(inst.InstName, "64"):
		inst.Src0.RegCount, inst.Src1.RegCount = 2, 2
	case inst.FormatType == insts.VOP3a && inst.Opcode > longForm && inst.Opcode < longForm+64:
		// Without modifiers, the long form of a VOP2 instruction only allows more kinds of operand.
		short := *inst.InstType
		short.Opcode -= longForm
		inst.InstType, inst.Format = &short, insts.FormatTable[insts.VOP2]
	case isShift64(inst):
		inst.Src0.RegCount = 1
	case inst.InstName == multiplyAdd64:
		// It has the other VOP3 encoding, with a register for the carries.
		inst.Dst.RegCount, inst.Src2.RegCount = 2, 2
		inst.SDst = newMaskOperand(int(word >> 8 & 0x7f))
	}
	for _, source := range []*insts.Operand{inst.Src0, inst.Src1, inst.Src2} {
		if source != nil && source.OperandType == insts.IntOperand && source.RegCount < 2 {
			source.IntValue = int64(uint32(source.IntValue))
		}
	}
}

func newMaskOperand(code int) *insts.Operand {
	const lastGeneral, vcc = 100, 106
	switch {
	case code <= lastGeneral:
		return insts.NewSRegOperand(code, code, 2)
	case code == vcc:
		return insts.NewRegOperand(code, insts.VCCLO, 2)
	}
	panic("the carry destination is a special register")
}

// ReadOperand wraps the count of a 64-bit shift, as the hardware does.
func (w *wave) ReadOperand(operand *insts.Operand, lane int) uint64 {
	value := w.Wavefront.ReadOperand(operand, lane)
	if operand == w.inst.Src0 && isShift64(w.inst) {
		return value & 63
	}
	return value
}

func (w *wave) execute() {
	switch name := w.inst.InstName; {
	case name == "s_movk_i32":
		w.gcn3.Run(w) // Only this ALU extends the sign.
	case name == "s_barrier": // The work-group has no other wavefront.
	case name == "s_setpc_b64", name == "s_swappc_b64":
		target := w.ReadOperand(w.inst.Src0, 0)
		if name == "s_swappc_b64" {
			w.WriteOperand(w.inst.Dst, 0, w.PC())
		}
		w.SetPC(target)
	case name == multiplyAdd64:
		var carries uint64
		for lane := range laneCount {
			_, carry := bits.Add64(w.ReadOperand(w.inst.Src0, lane)*w.ReadOperand(w.inst.Src1, lane), w.ReadOperand(w.inst.Src2, lane), 0)
			carries |= carry << lane
		}
		w.cdna3.Run(w)
		w.WriteOperand(w.inst.SDst, 0, carries&w.EXEC())
	case w.inst.FormatType == insts.VOP2 && (strings.HasPrefix(name, "v_addc") || strings.HasPrefix(name, "v_subb")):
		w.cdna3.Run(w)
		w.SetVCC(w.VCC() & w.EXEC()) // An inactive lane has no carry.
	default:
		w.cdna3.Run(w)
	}
}

func isIgnoredResult(operand *insts.Operand) bool {
	return operand.OperandType == insts.RegOperand &&
		(operand.Register.RegType == insts.FlatSratchLo || operand.Register.RegType == insts.FlatSratchHi ||
			operand.Register.RegType == insts.M0)
}

// WriteOperand ignores writes to the flat scratch base, which many kernels initialize and never use,
// and to M0, which on gfx8 only bounds the accesses to local memory.
func (w *wave) WriteOperand(operand *insts.Operand, lane int, value uint64) {
	if !isIgnoredResult(operand) {
		w.Wavefront.WriteOperand(operand, lane, value)
	}
}
