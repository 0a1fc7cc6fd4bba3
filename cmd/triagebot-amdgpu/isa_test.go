package main

import (
	"math/bits"
	"slices"
	"strings"
)

// semantics is the ISA manual's definition of an ALU instruction, for one lane. The flags are SCC for a scalar
// instruction, and the lane's bit of a mask for a vector one.
type semantics func(a, b, c uint64, in bool) (d uint64, out bool)

// A spec is an instruction's text, with the placeholders that [chooseOperand] fills in, and its effect.
type spec struct {
	text   string
	effect func(*instructionTest)
}

func toBit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

func i32(x uint64) int64 { return int64(int32(x)) }
func i24(x uint64) int64 { return int64(x<<40) >> 40 }

func selectValue(first bool, a, b uint64) uint64 { return map[bool]uint64{true: a, false: b}[first] }

// preserveSCC leaves SCC unchanged. setSCCIfNonzero sets it if the result, truncated to width bits, is not zero.
func preserveSCC(f func(a, b, c uint64) uint64) semantics {
	return func(a, b, c uint64, in bool) (uint64, bool) { return f(a, b, c), in }
}

func setSCCIfNonzero(width int, f func(a, b uint64) uint64) semantics {
	return func(a, b, _ uint64, _ bool) (uint64, bool) { return f(a, b), f(a, b)<<(64-width) != 0 }
}

func withCarry(f func(a, b, carry uint64) uint64) semantics {
	return func(a, b, _ uint64, in bool) (uint64, bool) { return f(a, b, toBit(in)), f(a, b, toBit(in))>>32 != 0 }
}

func withOverflow(sign int64) semantics {
	return func(a, b, _ uint64, _ bool) (uint64, bool) {
		sum := i32(a) + sign*i32(b)
		return uint64(sum), sum != i32(uint64(sum))
	}
}

func withSelection(first func(a, b uint64) bool) semantics {
	return func(a, b, _ uint64, _ bool) (uint64, bool) { return selectValue(first(a, b), a, b), first(a, b) }
}

func extractBitField(x int64, offset, width uint64, signed bool) uint64 {
	top := x >> offset << (64 - width)
	return selectValue(signed, uint64(top>>(64-width)), uint64(top)>>(64-width))
}

func sortThree(a, b, c int64) []int64 { return slices.Sorted(slices.Values([]int64{a, b, c})) }

var logicOperations = map[string]func(a, b uint64) uint64{
	"and": func(a, b uint64) uint64 { return a & b }, "andn2": func(a, b uint64) uint64 { return a &^ b },
	"or": func(a, b uint64) uint64 { return a | b }, "orn2": func(a, b uint64) uint64 { return a | ^b },
	"xor": func(a, b uint64) uint64 { return a ^ b },
}

var carryOperations = map[string]semantics{
	"add":     withCarry(func(a, b, _ uint64) uint64 { return a + b }),
	"sub":     withCarry(func(a, b, _ uint64) uint64 { return a - b }),
	"subrev":  withCarry(func(a, b, _ uint64) uint64 { return b - a }),
	"addc":    withCarry(func(a, b, carry uint64) uint64 { return a + b + carry }),
	"subb":    withCarry(func(a, b, carry uint64) uint64 { return a - b - carry }),
	"subbrev": withCarry(func(a, b, carry uint64) uint64 { return b - a - carry }),
}

// listComparisons returns each relation on each type, keyed by a name such as "lt_i32".
func listComparisons() map[string]semantics {
	all := map[string]semantics{}
	for relation, holds := range map[string][3]bool{
		"lt": {true, false, false}, "le": {true, true, false}, "eq": {false, true, false},
		"ne": {true, false, true}, "ge": {false, true, true}, "gt": {false, false, true},
	} {
		for kind, rank := range map[string]func(uint64) uint64{
			"u32": func(x uint64) uint64 { return x }, "i32": func(x uint64) uint64 { return x ^ 1<<31 },
			"u64": func(x uint64) uint64 { return x }, "i64": func(x uint64) uint64 { return x ^ 1<<63 },
		} {
			all[relation+"_"+kind] = func(a, b, _ uint64, _ bool) (uint64, bool) {
				return 0, holds[toBit(rank(a) >= rank(b))+toBit(rank(a) > rank(b))]
			}
		}
	}
	return all
}

func listScalarSpecs() map[string]semantics {
	all := map[string]semantics{
		"s_mov_b32 $d, $a":         preserveSCC(func(a, _, _ uint64) uint64 { return a }),
		"s_mov_b64 $D, $A":         preserveSCC(func(a, _, _ uint64) uint64 { return a }),
		"s_movk_i32 $d, $k":        preserveSCC(func(_, k, _ uint64) uint64 { return k }),
		"s_mulk_i32 $x, $k":        preserveSCC(func(x, k, _ uint64) uint64 { return x * k }),
		"s_brev_b32 $d, $a":        preserveSCC(func(a, _, _ uint64) uint64 { return bits.Reverse64(a) >> 32 }),
		"s_mul_i32 $d, $a, $b":     preserveSCC(func(a, b, _ uint64) uint64 { return a * b }),
		"s_mul_hi_u32 $d, $a, $b":  preserveSCC(func(a, b, _ uint64) uint64 { return a * b >> 32 }),
		"s_bfm_b32 $d, $a, $b":     preserveSCC(func(a, b, _ uint64) uint64 { return (1<<(a&31) - 1) << (b & 31) }),
		"s_not_b32 $d, $a":         setSCCIfNonzero(32, func(a, _ uint64) uint64 { return ^a }),
		"s_abs_i32 $d, $a":         setSCCIfNonzero(32, func(a, _ uint64) uint64 { return uint64(max(i32(a), -i32(a))) }),
		"s_lshl_b32 $d, $a, $b":    setSCCIfNonzero(32, func(a, b uint64) uint64 { return a << (b & 31) }),
		"s_lshr_b32 $d, $a, $b":    setSCCIfNonzero(32, func(a, b uint64) uint64 { return a >> (b & 31) }),
		"s_ashr_i32 $d, $a, $b":    setSCCIfNonzero(32, func(a, b uint64) uint64 { return uint64(i32(a) >> (b & 31)) }),
		"s_lshl_b64 $D, $A, $b":    setSCCIfNonzero(64, func(a, b uint64) uint64 { return a << (b & 63) }),
		"s_lshr_b64 $D, $A, $b":    setSCCIfNonzero(64, func(a, b uint64) uint64 { return a >> (b & 63) }),
		"s_ashr_i64 $D, $A, $b":    setSCCIfNonzero(64, func(a, b uint64) uint64 { return uint64(int64(a) >> (b & 63)) }),
		"s_bfe_u32 $d, $a, $f":     setSCCIfNonzero(32, func(a, b uint64) uint64 { return extractBitField(int64(a), b&31, b>>16, false) }),
		"s_bfe_i32 $d, $a, $f":     setSCCIfNonzero(32, func(a, b uint64) uint64 { return extractBitField(i32(a), b&31, b>>16, true) }),
		"s_add_i32 $d, $a, $b":     withOverflow(1),
		"s_sub_i32 $d, $a, $b":     withOverflow(-1),
		"s_min_u32 $d, $a, $b":     withSelection(func(a, b uint64) bool { return a < b }),
		"s_max_u32 $d, $a, $b":     withSelection(func(a, b uint64) bool { return a > b }),
		"s_min_i32 $d, $a, $b":     withSelection(func(a, b uint64) bool { return i32(a) < i32(b) }),
		"s_max_i32 $d, $a, $b":     withSelection(func(a, b uint64) bool { return i32(a) > i32(b) }),
		"s_cselect_b32 $d, $a, $b": func(a, b, _ uint64, in bool) (uint64, bool) { return selectValue(in, a, b), in },
		"s_cselect_b64 $D, $A, $B": func(a, b, _ uint64, in bool) (uint64, bool) { return selectValue(in, a, b), in },
		"s_cmpk_eq_i32 $r, $k":     listComparisons()["eq_u32"],
		"s_cmpk_lg_i32 $r, $k":     listComparisons()["ne_u32"],
	}
	for name, f := range logicOperations {
		all["s_"+name+"_b32 $d, $a, $b"], all["s_"+name+"_b64 $D, $A, $B"] = setSCCIfNonzero(32, f), setSCCIfNonzero(64, f)
	}
	for _, name := range []string{"add", "sub", "addc", "subb"} {
		all["s_"+name+"_u32 $d, $a, $b"] = carryOperations[name]
	}
	for name, m := range listComparisons() {
		if strings.HasSuffix(name, "32") {
			all["s_cmp_"+strings.Replace(name, "ne", "lg", 1)+" $a, $b"] = m
		}
	}
	return all
}

func listVectorSpecs() map[string]semantics {
	all := map[string]semantics{}
	for text, f := range map[string]func(a, b, c uint64) uint64{
		"v_mov_b32_e32 $d, $a":          func(a, _, _ uint64) uint64 { return a },
		"v_not_b32_e32 $d, $a":          func(a, _, _ uint64) uint64 { return ^a },
		"v_bfrev_b32_e32 $d, $a":        func(a, _, _ uint64) uint64 { return bits.Reverse64(a) >> 32 },
		"v_ffbh_u32_e32 $d, $a":         func(a, _, _ uint64) uint64 { return selectValue(a == 0, 1<<32-1, uint64(32-bits.Len64(a))) },
		"v_add_u32_e32 $d, $a, $b":      func(a, b, _ uint64) uint64 { return a + b },
		"v_sub_u32_e32 $d, $a, $b":      func(a, b, _ uint64) uint64 { return a - b },
		"v_subrev_u32_e32 $d, $a, $b":   func(a, b, _ uint64) uint64 { return b - a },
		"v_and_b32_e32 $d, $a, $b":      func(a, b, _ uint64) uint64 { return a & b },
		"v_or_b32_e32 $d, $a, $b":       func(a, b, _ uint64) uint64 { return a | b },
		"v_xor_b32_e32 $d, $a, $b":      func(a, b, _ uint64) uint64 { return a ^ b },
		"v_lshlrev_b32_e32 $d, $a, $b":  func(a, b, _ uint64) uint64 { return b << (a & 31) },
		"v_lshrrev_b32_e32 $d, $a, $b":  func(a, b, _ uint64) uint64 { return b >> (a & 31) },
		"v_ashrrev_i32_e32 $d, $a, $b":  func(a, b, _ uint64) uint64 { return uint64(i32(b) >> (a & 31)) },
		"v_min_u32_e32 $d, $a, $b":      func(a, b, _ uint64) uint64 { return min(a, b) },
		"v_max_u32_e32 $d, $a, $b":      func(a, b, _ uint64) uint64 { return max(a, b) },
		"v_min_i32_e32 $d, $a, $b":      func(a, b, _ uint64) uint64 { return uint64(min(i32(a), i32(b))) },
		"v_max_i32_e32 $d, $a, $b":      func(a, b, _ uint64) uint64 { return uint64(max(i32(a), i32(b))) },
		"v_mul_u32_u24_e32 $d, $a, $b":  func(a, b, _ uint64) uint64 { return a & 0xffffff * (b & 0xffffff) },
		"v_mul_i32_i24_e32 $d, $a, $b":  func(a, b, _ uint64) uint64 { return uint64(i24(a) * i24(b)) },
		"v_mad_u32_u24 $d, $a, $b, $c":  func(a, b, c uint64) uint64 { return a&0xffffff*(b&0xffffff) + c },
		"v_mad_i32_i24 $d, $a, $b, $c":  func(a, b, c uint64) uint64 { return uint64(i24(a)*i24(b)) + c },
		"v_mul_lo_u32 $d, $a, $b":       func(a, b, _ uint64) uint64 { return a * b },
		"v_mul_hi_u32 $d, $a, $b":       func(a, b, _ uint64) uint64 { return a * b >> 32 },
		"v_bfe_u32 $d, $a, $b, $c":      func(a, b, c uint64) uint64 { return extractBitField(int64(a), b&31, c&31, false) },
		"v_bfe_i32 $d, $a, $b, $c":      func(a, b, c uint64) uint64 { return extractBitField(i32(a), b&31, c&31, true) },
		"v_add3_u32 $d, $a, $b, $c":     func(a, b, c uint64) uint64 { return a + b + c },
		"v_lshl_add_u32 $d, $a, $b, $c": func(a, b, c uint64) uint64 { return a<<(b&31) + c },
		"v_add_lshl_u32 $d, $a, $b, $c": func(a, b, c uint64) uint64 { return (a + b) << (c & 31) },
		"v_lshl_or_b32 $d, $a, $b, $c":  func(a, b, c uint64) uint64 { return a<<(b&31) | c },
		"v_lshl_add_u64 $D, $A, $n, $C": func(a, b, c uint64) uint64 { return a<<b + c },
		"v_lshlrev_b64 $D, $a, $B":      func(a, b, _ uint64) uint64 { return b << (a & 63) },
		"v_ashrrev_i64 $D, $a, $B":      func(a, b, _ uint64) uint64 { return uint64(int64(b) >> (a & 63)) },
	} {
		all[text], all[strings.Replace(text, "_e32", "_e64", 1)] = preserveSCC(f), preserveSCC(f)
	}
	for i, name := range []string{"min3", "med3", "max3"} {
		all["v_"+name+"_u32 $d, $a, $b, $c"] = preserveSCC(func(a, b, c uint64) uint64 {
			return uint64(sortThree(int64(a), int64(b), int64(c))[i])
		})
		all["v_"+name+"_i32 $d, $a, $b, $c"] = preserveSCC(func(a, b, c uint64) uint64 {
			return uint64(sortThree(i32(a), i32(b), i32(c))[i])
		})
	}
	all["v_mad_u64_u32 $D, $O, $a, $b, $C"] = func(a, b, c uint64, _ bool) (uint64, bool) { return a*b + c, a*b+c < c }
	for _, size := range []string{"_e32", "_e64"} {
		all["v_cndmask_b32"+size+" $d, $a, $b, $I"] = func(a, b, _ uint64, in bool) (uint64, bool) { return selectValue(in, b, a), false }
		for name, m := range carryOperations {
			carryIn := map[bool]string{true: ", $I"}[name == "addc" || strings.HasPrefix(name, "subb")]
			all["v_"+name+"_co_u32"+size+" $d, $O, $a, $b"+carryIn] = m
		}
		for name, m := range listComparisons() {
			all["v_cmp_"+name+size+map[bool]string{false: " $O, $a, $b", true: " $O, $A, $B"}[strings.HasSuffix(name, "64")]] = m
		}
	}
	return all
}

func listSpecs() []spec {
	all := []spec{
		{"s_nop $n", func(*instructionTest) {}}, {"s_waitcnt $n", func(*instructionTest) {}},
		{"s_barrier", func(*instructionTest) {}},
		{"s_getpc_b64 $S", func(t *instructionTest) { t.writeOperand('d', 0, t.expected.PC()) }},
		{"s_setpc_b64 $R", func(t *instructionTest) { t.expected.SetPC(t.readOperand('a', 0)) }},
		{"s_swappc_b64 $S, $R", func(t *instructionTest) {
			t.writeOperand('d', 0, t.expected.PC())
			t.expected.SetPC(t.readOperand('a', 0))
		}},
		{"v_readfirstlane_b32 $s, $v", func(t *instructionTest) {
			t.writeOperand('d', 0, t.readOperand('a', bits.TrailingZeros64(t.before.EXEC())%laneCount))
		}},
	}
	for text, m := range listScalarSpecs() {
		all = append(all, spec{text, func(t *instructionTest) { t.applyScalar(m) }})
	}
	for text, m := range listVectorSpecs() {
		all = append(all, spec{text, func(t *instructionTest) { t.applyVector(m) }})
	}
	for name, f := range logicOperations {
		all = append(all, spec{"s_" + name + "_saveexec_b64 $S, $A", func(t *instructionTest) {
			t.writeOperand('d', 0, t.before.EXEC())
			t.expected.SetEXEC(f(t.readOperand('a', 0), t.before.EXEC()))
			t.expected.SetSCC(byte(toBit(t.expected.EXEC() != 0)))
		}})
	}
	for name, taken := range map[string]func(*wave) bool{
		"branch":       func(*wave) bool { return true },
		"cbranch_scc0": func(w *wave) bool { return w.SCC() == 0 }, "cbranch_scc1": func(w *wave) bool { return w.SCC() == 1 },
		"cbranch_vccz": func(w *wave) bool { return w.VCC() == 0 }, "cbranch_vccnz": func(w *wave) bool { return w.VCC() != 0 },
		"cbranch_execz": func(w *wave) bool { return w.EXEC() == 0 }, "cbranch_execnz": func(w *wave) bool { return w.EXEC() != 0 },
	} {
		all = append(all, spec{"s_" + name + " $k", func(t *instructionTest) {
			t.expected.SetPC(t.expected.PC() + toBit(taken(t.before))*4*uint64(i32(t.readOperand('b', 0))))
		}})
	}
	return slices.Concat(all, listMemorySpecs(), listLocalMemorySpecs())
}

// listLocalMemorySpecs returns the DS instructions. Each lane's address is 16 times its index.
func listLocalMemorySpecs() (all []spec) {
	access := func(t *instructionTest, register, offset, size int, isWrite bool) {
		for lane := range laneCount {
			source, destination := t.expected.cdna3.LDS()[16*lane+offset:][:size], sliceVectorRegister(t.expected, lane, register)[:size]
			if isWrite {
				source, destination = destination, source
			}
			if t.before.EXEC()>>lane&1 == 1 {
				copy(destination, source)
			}
		}
	}
	for name, size := range map[string]int{"b32": 4, "b64": 8, "b128": 16} {
		data := formatRegisters('v', 16, size/4)
		read, write := "ds_read_"+name+" "+data+", v42", "ds_write_"+name+" v42, "+data
		for text, isWrite := range map[string]bool{read: false, write: true} {
			all = append(all, spec{text + " offset:$u", func(t *instructionTest) {
				access(t, 16, int(t.readOperand('b', 0)), size, isWrite)
			}})
		}
	}
	for text, isWrite := range map[string]bool{"ds_read2_b32 v[16:17], v42": false, "ds_write2_b32 v42, v16, v17": true} {
		all = append(all, spec{text + " offset0:$n offset1:41", func(t *instructionTest) {
			access(t, 16, 4*int(t.readOperand('b', 0)), 4, isWrite)
			access(t, 17, 4*41, 4, isWrite)
		}})
	}
	return all
}

// listMemorySpecs returns the loads and stores. Their addresses are in registers that [instructionTest.reset] reserves.
func listMemorySpecs() (all []spec) {
	for name, words := range map[string]int{"dword": 1, "dwordx2": 2, "dwordx4": 4, "dwordx8": 8, "dwordx16": 16} {
		all = append(all, spec{"s_load_" + name + " " + formatRegisters('s', 16, words) + ", s[40:41], $u", func(t *instructionTest) {
			copy(t.expected.SRegFile[4*16:][:4*words], t.buffer[baseOffset+t.readOperand('b', 0):])
		}})
	}
	sizes := map[string]int{"ubyte": 1, "sbyte": 1, "ushort": 2, "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
	for name, size := range sizes {
		data := formatRegisters('v', 16, (size+3)/4)
		for _, addressing := range [][3]string{
			{"flat", "v[40:41]", " offset:$u"}, {"global", "v[40:41]", ", off offset:$o"}, {"global", "v42", ", s[40:41] offset:$o"},
		} {
			segment, address, suffix := addressing[0], addressing[1], addressing[2]
			all = append(all, spec{segment + "_load_" + name + " " + data + ", " + address + suffix, func(t *instructionTest) {
				t.applyMemoryAccess(size, func(register, memoryBytes []byte) {
					copy(register, slices.Repeat([]byte{0xff * byte(toBit(name == "sbyte" && memoryBytes[0] >= 0x80))}, 4))
					copy(register, memoryBytes)
				})
			}})
			if size >= 4 {
				all = append(all, spec{segment + "_store_" + name + " " + address + ", " + data + suffix, func(t *instructionTest) {
					t.applyMemoryAccess(size, func(register, memoryBytes []byte) { copy(memoryBytes, register) })
				}})
			}
		}
	}
	return all
}
