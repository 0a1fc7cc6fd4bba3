package main

import (
	"fmt"

	"github.com/sarchlab/mgpusim/v4/amd/emu"
	"github.com/sarchlab/mgpusim/v4/amd/emu/cdna3"
	"github.com/sarchlab/mgpusim/v4/amd/insts"
)

const (
	laneCount       = 64
	localMemorySize = 64 << 10
	// maxSteps stops an infinite loop within seconds.
	maxSteps = 1 << 20
)

// A wave is a wavefront with its current instruction.
type wave struct {
	*emu.Wavefront
	inst   *insts.Inst
	memory *memory
	// The verified opcodes have the same semantics on every gfx8 and gfx9 that has them, so two ALUs suffice.
	cdna3, gcn3 emu.ALU
}

func newWave(deviceMemory *memory) *wave {
	w := &wave{Wavefront: emu.NewWavefront(nil), memory: deviceMemory, cdna3: cdna3.NewALU(deviceMemory), gcn3: emu.NewALU(deviceMemory)}
	w.cdna3.SetLDS(make([]byte, localMemorySize))
	return w
}

func (w *wave) Inst() *insts.Inst { return w.inst }

func (w *wave) run() error {
	decoded := map[uint64]*insts.Inst{}
	for range maxSteps {
		pc := w.PC()
		if decoded[pc] == nil {
			code := w.memory.sliceFrom(pc)
			if len(code) == 0 {
				return fmt.Errorf("the program counter %#x is outside the code", pc)
			}
			inst, err := getDecoder().decode(code)
			if err != nil {
				return err
			}
			if isEndOfProgram(inst) {
				return nil
			}
			if !verifiedKeys()[formatKey(inst)] {
				return fmt.Errorf("%s is not simulated", inst.InstName)
			}
			decoded[pc] = inst
		}
		if err := w.executeInstruction(decoded[pc]); err != nil {
			return err
		}
	}
	return fmt.Errorf("the kernel does not end in %d instructions", maxSteps)
}

func (w *wave) executeInstruction(inst *insts.Inst) (err error) {
	defer recoverInto(&err, inst.InstName)
	w.inst = inst
	w.SetPC(w.PC() + uint64(inst.ByteSize))
	w.execute()
	return nil
}

// recoverInto converts a panic, which is how MGPUSim reports errors, into *err.
func recoverInto(err *error, operation string) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%s: %v", operation, cause)
	}
}
