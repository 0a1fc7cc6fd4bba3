package lexicon

import (
	"strings"
	"testing"
)

func newSampleLexicon() *Lexicon[string] {
	l := New[string](0)
	for mode, patterns := range [][]string{
		Part:   {"x86", "x86-64", "risc-v", "znver*", "cortex-m*", "llvm.arm.*", "__m128*"},
		Whole:  {"movl", "-mavx", "stack dump:", "v_add*"},
		Symbol: {"ARM", "SIFold", "ix86_"},
	} {
		for _, pattern := range patterns {
			l.Add(pattern, Mode(mode), pattern)
		}
	}
	return l
}

func TestFind(t *testing.T) {
	for text, expected := range map[string]string{
		"X86, x86-64 and RISC-V.":                     "X86|x86-64|RISC-V",
		"x865 ax86 risc v":                            "",
		"R_X86_PC32 do_movl movl_2 movl":              "X86|movl",
		"-march=znver4 cortex-m55 cortex-a53":         "znver4|cortex-m55",
		"@llvm.arm.hint( llvm.armour":                 "llvm.arm.hint",
		"__m128i m128 mavx -mavx -mavx2 x-mavx":       "__m128i|-mavx",
		"Stack Dump: v_add_f32 stack dumps":           "Stack Dump:|v_add_f32",
		"ARMFrame ARMv7 ARM armFrame SIFold ix86_cpu": "ARMFrame|SIFold|ix86_cpu",
		"_ZN4llvm8ARMFrameEv IntrinsicsARM.td ALARMS": "ARMFrameEv|ARM",
		"é x86 日本語movl":                               "x86|movl",
	} {
		var got []string
		for _, m := range newSampleLexicon().Find(text, nil) {
			got = append(got, text[m.Start:m.End])
		}
		if strings.Join(got, "|") != expected {
			t.Errorf("%q: found %q, expected %s", text, got, expected)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add("__m128 -mavx getARMFrame llvm.arm.x cortex-m")
	l := newSampleLexicon()
	f.Fuzz(func(t *testing.T, text string) {
		for _, m := range l.Find(text, nil) {
			stem := strings.TrimSuffix(m.Value, "*")
			if m.End < m.Start+len(stem) || !strings.EqualFold(text[m.Start:m.Start+len(stem)], stem) {
				t.Errorf("%q matched %q", m.Value, text[m.Start:m.End])
			}
		}
	})
}
