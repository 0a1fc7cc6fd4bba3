package main

import (
	_ "embed"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"
	"sync"

	"github.com/sarchlab/mgpusim/v4/amd/insts"
)

//go:embed verified.txt
var verifiedText string

// verifiedKeys holds the key of each instruction whose simulation the tests verified against the ISA manual.
var verifiedKeys = sync.OnceValue(func() map[string]bool {
	keys := map[string]bool{}
	for line := range strings.Lines(verifiedText) {
		if words := strings.Fields(line); len(words) == 2 {
			keys[words[0]] = true
		}
	}
	return keys
})

func formatKey(inst *insts.Inst) string { return fmt.Sprintf("%s/%d", inst.FormatName, inst.Opcode) }

func isEndOfProgram(inst *insts.Inst) bool { return inst.FormatType == insts.SOPP && inst.Opcode == 1 }

// A decoder accepts only the instruction forms that the tests cover.
type decoder struct{ *insts.Disassembler }

var getDecoder = sync.OnceValue(func() decoder {
	log.SetOutput(io.Discard) // MGPUSim logs each panic.
	d := decoder{insts.NewDisassembler()}
	d.IsCDNA3 = true
	return d
})

func (d decoder) decode(code []byte) (inst *insts.Inst, err error) {
	var raw [8]byte
	copy(raw[:], code)
	word := binary.LittleEndian.Uint64(raw[:])
	unsupportedMessage := fmt.Sprintf("the instruction 0x%08x is not simulated", uint32(word))
	defer recoverInto(&err, unsupportedMessage)
	inst, err = d.Decode(raw[:])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", unsupportedMessage, err)
	}
	modified := hasModifiers(inst, word)
	repairDecoding(inst, word)
	operands := []*insts.Operand{inst.Src0, inst.Src1, inst.Src2, inst.SDst, inst.Data}
	if modified || slices.ContainsFunc(operands, isUnsupportedOperand) ||
		isUnsupportedOperand(inst.Dst) && !isIgnoredResult(inst.Dst) {
		return nil, fmt.Errorf("this form of %s is not simulated", inst.InstName)
	}
	return inst, nil
}

// hasModifiers inspects the raw encoding, because MGPUSim discards the bits that it does not implement.
func hasModifiers(inst *insts.Inst, word uint64) bool {
	const (
		clamp, absAndSelect, scaleAndNegate = 1 << 15, 0x7f << 8, 0x1f << 59
		toLDS, scratch, accumulator         = 1 << 13, 1 << 14, 1 << 55
		globalDataShare, dataAccumulator    = 1 << 16, 1 << 25
		secondOffset, immediate, negative   = 1 << 14, 1 << 17, 1 << 52
	)
	switch inst.FormatType {
	case insts.VOP3a, insts.VOP3b:
		hasCarries := inst.FormatType == insts.VOP3b || inst.InstName == multiplyAdd64
		return word&(clamp|scaleAndNegate) != 0 || !hasCarries && word&absAndSelect != 0
	case insts.FLAT:
		return word&(toLDS|scratch|accumulator) != 0
	case insts.DS:
		return word&(globalDataShare|dataAccumulator) != 0
	case insts.SMEM:
		return word&(secondOffset|negative) != 0 || word&immediate == 0
	default:
		return inst.IsSdwa
	}
}

// isUnsupportedOperand reports whether operand is anything but a general register, a full mask, an integer or a 32-bit literal.
func isUnsupportedOperand(operand *insts.Operand) bool {
	switch {
	case operand == nil, operand.OperandType == insts.IntOperand:
		return false
	case operand.OperandType != insts.RegOperand:
		return operand.RegCount > 1
	}
	register := operand.Register
	isMask := (register.RegType == insts.VCCLO || register.RegType == insts.EXECLO) && operand.RegCount == 2
	return !register.IsSReg() && !register.IsVReg() && !isMask
}
