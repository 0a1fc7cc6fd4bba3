package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite verified.txt")

const (
	vcc, execMask = 106, 126
	// baseOffset is the buffer offset of the base address, so that instruction offsets may be negative.
	baseOffset = 1 << 12
)

// An operand is a register ('s' or 'v') or a constant.
type operand struct {
	file  byte
	index int
	value uint64
	wide  bool
}

func formatRegisters(file byte, first, count int) string {
	switch {
	case first == vcc:
		return "vcc"
	case first == execMask:
		return "exec"
	case count == 1:
		return fmt.Sprintf("%c%d", file, first)
	}
	return fmt.Sprintf("%c[%d:%d]", file, first, first+count-1)
}

func (o operand) String() string {
	if o.file == 0 {
		return fmt.Sprint(int64(o.value))
	}
	return formatRegisters(o.file, o.index, 1+int(toBit(o.wide)))
}

func chooseRandom[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// generateEdgeValue returns a random value, biased towards edge cases.
func generateEdgeValue(r *rand.Rand) uint32 {
	return chooseRandom(r, r.Uint32(), r.Uint32(), r.Uint32N(70), -r.Uint32N(20), r.Uint32N(3), 1<<r.IntN(32)-r.Uint32N(2), 1<<31)
}

// chooseOperand returns an operand for a placeholder, and its roles: d is written, a, b and c are read, and i and o are masks.
// Uppercase placeholders are 64 bits wide. Few registers are used, so that operands often overlap.
func chooseOperand(r *rand.Rand, placeholder byte, vector bool) (roles string, o operand) {
	wide := placeholder < 'a'
	register := func(file byte) operand { return operand{file: file, index: r.IntN(6) &^ int(toBit(wide)), wide: wide} }
	defaultRegister := register(map[bool]byte{false: 's', true: 'v'}[vector])
	mask := operand{file: 's', index: chooseRandom(r, vcc, vcc, execMask), wide: true}
	constant := func(value int) operand { return operand{value: uint64(value), wide: wide} }
	switch role := strings.ToLower(string(placeholder)); {
	case placeholder == 'I' || placeholder == 'O':
		return role, chooseRandom(r, register('s'), operand{file: 's', index: vcc, wide: true})
	case placeholder == 'D' && !vector:
		return role, chooseRandom(r, defaultRegister, mask)
	case role == "d":
		return role, defaultRegister
	case role == "s":
		return "d", register('s')
	case role == "x":
		return "da", defaultRegister
	case role == "r" || role == "v":
		return "a", defaultRegister
	case strings.ContainsAny(role, "kfnuo"):
		return "b", constant(map[string]int{
			"k": int(int16(generateEdgeValue(r))), "f": r.IntN(32)<<16 | r.IntN(32), "n": r.IntN(5),
			"u": 4 * r.IntN(512), "o": 4*r.IntN(1024) - 2048,
		}[role])
	case wide:
		return role, chooseRandom(r, defaultRegister, defaultRegister, defaultRegister, register('s'), mask,
			constant(r.IntN(81)-16), constant(int(r.Uint32()>>1)))
	default:
		// The float is an inline constant, which compilers also use for its bits.
		return role, chooseRandom(r, defaultRegister, defaultRegister, defaultRegister, defaultRegister, register('s'),
			constant(r.IntN(81)-16), constant(int(chooseRandom(r, generateEdgeValue(r), generateEdgeValue(r), 0xc0000000))))
	}
}

// A form is an instruction with its operands chosen.
type form struct {
	spec
	line     string
	operands map[rune]operand
	code     []byte
}

var placeholder = regexp.MustCompile(`\$.`)

func newForm(r *rand.Rand, s spec) form {
	f := form{spec: s, operands: map[rune]operand{}}
	f.line = placeholder.ReplaceAllStringFunc(s.text, func(name string) string {
		roles, o := chooseOperand(r, name[1], s.text[0] == 'v')
		for _, role := range roles {
			f.operands[role] = o
		}
		return o.String()
	})
	return f
}

// assembleForms returns the forms that LLVM's assembler accepts, with their code.
func assembleForms(t *testing.T, forms []form) (accepted []form) {
	t.Helper()
	var source strings.Builder
	for i, f := range forms {
		fmt.Fprintf(&source, "form%d:\n%s\n", i, f.line)
	}
	mc := exec.Command("llvm-mc-19", "-triple=amdgcn", "-mcpu=gfx942", "-show-encoding")
	mc.Stdin = strings.NewReader(source.String())
	listing, err := mc.Output()
	if len(listing) == 0 {
		t.Fatalf("llvm-mc-19: %v", err)
	}
	for i, part := range strings.Split(string(listing), "\nform")[1:] {
		if _, encoding, found := strings.Cut(part, "encoding: ["); found {
			forms[i].code, err = hex.DecodeString(strings.NewReplacer("0x", "", ",", "", "]", "", "\n", "").Replace(encoding))
			if err != nil {
				t.Fatalf("%s: %v", forms[i].line, err)
			}
			accepted = append(accepted, forms[i])
		}
	}
	return accepted
}

// An instructionTest compares the simulation of one form with its spec. The spec reads before and writes expected.
type instructionTest struct {
	form
	before, expected, got *wave
	buffer, gotBuffer     []byte
}

func sliceVectorRegister(w *wave, lane, index int) []byte { return w.VRegFile[(lane*256+index)*4:] }

func (t *instructionTest) reset(r *rand.Rand, f form) {
	t.form = f
	w := t.before
	for index := range 20 {
		binary.LittleEndian.PutUint32(w.SRegFile[4*index:], generateEdgeValue(r))
		for lane := range laneCount {
			binary.LittleEndian.PutUint32(sliceVectorRegister(w, lane, index), generateEdgeValue(r))
		}
	}
	const base = 1<<regionBits + baseOffset
	binary.LittleEndian.PutUint64(w.SRegFile[4*40:], base)
	for lane := range uint64(laneCount) {
		binary.LittleEndian.PutUint64(sliceVectorRegister(w, int(lane), 40), base+16*lane)
		binary.LittleEndian.PutUint64(sliceVectorRegister(w, int(lane), 42), 16*lane|1<<40)
	}
	mask := chooseRandom(r, 0, 1, 1<<64-1, r.Uint64(), r.Uint64())
	carries, scc := chooseRandom(r, 0, r.Uint64(), r.Uint64()), byte(r.IntN(2))
	for _, each := range []*wave{w, t.expected, t.got} {
		copy(each.SRegFile, w.SRegFile)
		copy(each.VRegFile, w.VRegFile)
		each.SetEXEC(mask)
		each.SetVCC(carries)
		each.SetSCC(scc)
		each.SetPC(1 << 20)
	}
	t.expected.SetPC(w.PC() + uint64(len(f.code)))
	copy(t.gotBuffer, t.buffer)
	copy(t.expected.cdna3.LDS(), t.buffer)
	copy(t.got.cdna3.LDS(), t.buffer)
}

func sliceOperand(w *wave, o operand, lane int) []byte {
	size := 4 << toBit(o.wide)
	if o.file == 'v' {
		return sliceVectorRegister(w, lane, o.index)[:size]
	}
	return w.SRegFile[4*o.index:][:size]
}

func (t *instructionTest) readOperand(role rune, lane int) uint64 {
	switch o := t.operands[role]; {
	case o.file == 0:
		return selectValue(o.wide, o.value, o.value&(1<<32-1))
	case o.index == vcc:
		return t.before.VCC()
	case o.index == execMask:
		return t.before.EXEC()
	default:
		var value [8]byte
		copy(value[:], sliceOperand(t.before, o, lane))
		return binary.LittleEndian.Uint64(value[:])
	}
}

func (t *instructionTest) writeOperand(role rune, lane int, value uint64) {
	switch o := t.operands[role]; {
	case o.file == 0:
	case o.index == vcc:
		t.expected.SetVCC(value)
	case o.index == execMask:
		t.expected.SetEXEC(value)
	default:
		copy(sliceOperand(t.expected, o, lane), binary.LittleEndian.AppendUint64(nil, value))
	}
}

func (t *instructionTest) applyScalar(m semantics) {
	d, scc := m(t.readOperand('a', 0), t.readOperand('b', 0), 0, t.before.SCC() == 1)
	t.writeOperand('d', 0, d)
	t.expected.SetSCC(byte(toBit(scc)))
}

func (t *instructionTest) applyVector(m semantics) {
	var mask uint64
	for lane := range laneCount {
		if t.before.EXEC()>>lane&1 == 1 {
			d, out := m(t.readOperand('a', lane), t.readOperand('b', lane), t.readOperand('c', lane), t.readOperand('i', 0)>>lane&1 == 1)
			t.writeOperand('d', lane, d)
			mask |= toBit(out) << lane
		}
	}
	t.writeOperand('o', 0, mask)
}

func (t *instructionTest) applyMemoryAccess(size int, move func(register, memoryBytes []byte)) {
	for lane := range laneCount {
		if t.before.EXEC()>>lane&1 == 1 {
			move(sliceVectorRegister(t.expected, lane, 16), t.buffer[baseOffset+16*lane+int(i32(t.readOperand('b', 0))):][:size])
		}
	}
}

func (t *instructionTest) describeDifference() string {
	for what, same := range map[string]bool{
		"a scalar register": bytes.Equal(t.got.SRegFile, t.expected.SRegFile),
		"a vector register": bytes.Equal(t.got.VRegFile, t.expected.VRegFile),
		"SCC":               t.got.SCC() == t.expected.SCC(), "VCC": t.got.VCC() == t.expected.VCC(),
		"EXEC":   t.got.EXEC() == t.expected.EXEC(),
		"the PC": t.got.PC() == t.expected.PC(), "memory": bytes.Equal(t.buffer, t.gotBuffer),
		"local memory": bytes.Equal(t.got.cdna3.LDS(), t.expected.cdna3.LDS()),
	} {
		if !same {
			return what + " is wrong"
		}
	}
	return ""
}

// TestVerifiedInstructions checks that verified.txt lists exactly the instructions that always match their spec.
func TestVerifiedInstructions(t *testing.T) {
	const formsPerSpec, statesPerForm, minTrials = 200, 3, 45
	r := rand.New(rand.NewPCG(1, 2))
	var forms []form
	for _, s := range slices.SortedFunc(slices.Values(listSpecs()), func(a, b spec) int { return cmp.Compare(a.text, b.text) }) {
		for range formsPerSpec {
			forms = append(forms, newForm(r, s))
		}
	}
	var deviceMemory memory
	test := instructionTest{buffer: make([]byte, 2*baseOffset), gotBuffer: make([]byte, 2*baseOffset)}
	test.before, test.expected, test.got = newWave(nil), newWave(nil), newWave(&deviceMemory)
	deviceMemory.addRegion(test.gotBuffer)
	for i := range test.buffer {
		test.buffer[i] = byte(r.Uint32())
	}

	passes, names, faults := map[string]int{}, map[string]string{}, map[string]string{}
	for _, f := range assembleForms(t, forms) {
		inst, err := getDecoder().decode(f.code)
		if err != nil {
			continue
		}
		names[formatKey(inst)], _, _ = strings.Cut(f.line, " ")
		for n := 0; n < statesPerForm && faults[formatKey(inst)] == ""; n++ {
			test.reset(r, f)
			f.effect(&test)
			if err := test.got.executeInstruction(inst); err != nil {
				faults[formatKey(inst)] = "not implemented"
			} else if difference := test.describeDifference(); difference != "" {
				faults[formatKey(inst)] = f.line + ": " + difference
			}
			passes[formatKey(inst)]++
		}
	}
	var lines []string
	for _, k := range slices.Sorted(maps.Keys(names)) {
		if faults[k] == "" && passes[k] >= minTrials {
			lines = append(lines, k+" "+names[k]+"\n")
		} else {
			t.Logf("%s is excluded after %d trials: %s", names[k], passes[k], faults[k])
		}
	}
	text := "# Written by: go test -run VerifiedInstructions -update\n" + strings.Join(lines, "")
	if *update {
		if err := os.WriteFile("verified.txt", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if text != verifiedText {
		t.Error("verified.txt is not the list of instructions that pass; run with -update, and review the diff")
	}
}
