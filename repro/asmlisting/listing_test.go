package asmlisting_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro/asmlisting"
)

const appleListing = `	.section	__TEXT,__literal16,16byte_literals
lCPI0_0:
	.long	1                               ; 0x1
	.space	12
	.section	__TEXT,__text,regular,pure_instructions
	.globl	_f                              ; -- Begin function f
_f:                                     ; @f
	.cfi_startproc
; %bb.0:
Lloh0:
	adrp	x8, lCPI0_0@PAGE
	ldr	q1, [x8, lCPI0_0@PAGEOFF]
	add.4s	v0, v0, v1                  <-- should be sub
	adrp	x9, _g@GOTPAGE
	ldr	x9, [x9, _g@GOTPAGEOFF]
	cbz	w0, LBB0_2
	mov	w0, #1                          ; =0x1
LBB0_2:
	ret
	.loh AdrpLdr	Lloh0, Lloh1
_other:
	brk	#1
.subsections_via_symbols
`

func TestExtractedFunctionAssembles(t *testing.T) {
	for _, test := range []struct {
		targetID, triple, symbol, text, expected string
		hasLabel                                 bool
	}{
		{"aarch64", "aarch64-linux-gnu", "f", appleListing, "ldr x9, [x9, :got_lo12:g]", true},
		{"x86", "x86_64", "_Z4testi", "test(int): # @test(int)\n  lea eax, [rdi + 1]\n  ret\n", ".intel_syntax", true},
		{"x86", "x86_64", "f", ".LCPI0_0:\n .long 5 # five\nf:\n paddd .LCPI0_0(%rip), %xmm0\n retq\n", ".p2align 6\n.LCPI0_0:", true},
		{"x86", "x86_64", "f", "\tmovl\t%edi, %eax\n\tretq\n", "movl %edi, %eax", false},
		{"arm", "armv7a", "f", "f: @ @f\n push {r4, lr}\n add r0, r0, #1 @ one\n pop {r4, pc}\n", "add r0, r0, #1\n", true},
		{"powerpc", "powerpc64le", "f", "f:\n addi 3, 3, 1\n blr\n .long 0\n .quad 0\n", "blr", true},
		{"sparc", "sparcv9", "f", "f:\n retl\n add %o0, 1, %o0\n", "retl", true},
		{"mips", "mipsel", "f", "f:\n jr $ra\n addiu $2, $4, 1\n", "noreorder", true},
		{"riscv", "riscv64", "f", "f:\n addi a0, a0, 1\n ret\nf:\n addi a0, a0, 2\n ret\n", "a0, 1\n\tret\n", true},
	} {
		listing := asmlisting.Parse(test.text)
		function, err := listing.ExtractFunction(test.targetID, test.symbol, []string{"g", "other"})
		if err != nil || !listing.IsAssembly() {
			t.Errorf("%q: the error is %v, and IsAssembly is %t", test.text, err, listing.IsAssembly())
			continue
		}
		if !strings.Contains(function.Source, test.expected) || function.HasLabel != test.hasLabel {
			t.Errorf("the function is %+v, expected %q and HasLabel %t", function, test.expected, test.hasLabel)
		}
		assembler := exec.CommandContext(t.Context(), "llvm-mc-19", "-triple="+test.triple, "-filetype=obj", "-o", "/dev/null")
		assembler.Stdin = strings.NewReader(function.Source)
		if output, err := assembler.CombinedOutput(); err != nil {
			t.Errorf("llvm-mc rejects\n%s\n%v: %s", function.Source, err, output)
		}
	}
}

func TestOnlyAWholeFunctionIsExtracted(t *testing.T) {
	for text, expected := range map[string]error{
		"f:\n movl %edi, %eax\n ...\n retq":                            asmlisting.ErrExcerpt,
		"f:\n movl %edi, %eax\n # [...]\n retq":                        asmlisting.ErrExcerpt,
		"f:\n # prologue omitted\n movl %edi, %eax\n retq":             asmlisting.ErrExcerpt,
		"f:\n movl %edi, %eax\n":                                       asmlisting.ErrExcerpt,
		".LC0:\n .long 1\n ...\nf:\n movl .LC0, %eax\n retq":           asmlisting.ErrExcerpt,
		"f:\n tbb [pc, r0]\n.LJTI0_0:\n .byte 1\n.LBB0_1:\n bx lr":     asmlisting.ErrUnsupported,
		".LC0:\n .long 1\n .fill 3, 4, 7\nf:\n movl .LC0, %eax\n retq": asmlisting.ErrUnsupported,
		"g:\n movl %edi, %eax\n retq":                                  asmlisting.ErrOtherFunction,
		"   0:\t89 f8 \tmov %edi,%eax\n   2:\tc3 \tret":                asmlisting.ErrDisassembly,
		"f:\n- movl %edi, %eax\n+ movl %esi, %eax\n retq":              asmlisting.ErrUnsupported,
		"f:\n .incbin \"other\"\n retq":                                asmlisting.ErrUnsupported,
		"f:\n .seh_proc f\n movl %ecx, %eax\n retq":                    asmlisting.ErrUnsupported,
		"f:\n movl %edi, %eax\n .byte 0x66\n incl %eax\n retq":         asmlisting.ErrUnsupported,
		"f:\n movl %edi, %eax\n and then some more code\n retq":        asmlisting.ErrUnsupported,
	} {
		if _, err := asmlisting.Parse(text).ExtractFunction("x86", "f", nil); !errors.Is(err, expected) {
			t.Errorf("%q: the error is %v, expected %v", text, err, expected)
		}
	}
}

func TestOtherTextIsNotAssembly(t *testing.T) {
	for _, text := range []string{
		"", "42\n", "int f(int a, int b);\nreturn a, b;\n", "%r = add i32 %a, %b\nret i32 %r\n",
		"This is the result, and it is wrong\nas you can see\n",
	} {
		if asmlisting.Parse(text).IsAssembly() {
			t.Errorf("%q was taken for assembly", text)
		}
	}
}

func TestContains(t *testing.T) {
	emitted := asmlisting.Parse("f:\n\tcmp\tx8, x0\n\tb.lo\t.LBB3_7\n\tmov\tw0, #1 // =0x1\n\tret\n")
	for text, expected := range map[string]bool{
		"cmp x8,x0\nb.lo LBB0_2": true, "cmp x8, x0\n...\nret": true, "ret\ncmp x8, x0": false, "mov w0, #2": false, "": false,
	} {
		if actual := emitted.Contains(asmlisting.Parse(text)); actual != expected {
			t.Errorf("Contains(%q) is %t, expected %t", text, actual, expected)
		}
	}
}

func FuzzExtractFunction(f *testing.F) {
	f.Add(appleListing)
	f.Fuzz(func(t *testing.T, text string) {
		listing := asmlisting.Parse(text)
		function, err := listing.ExtractFunction("aarch64", "f", []string{"g"})
		if err == nil && !strings.Contains(function.Source, "\"f\":\n") {
			t.Errorf("the source does not define f:\n%s", function.Source)
		}
		for line := range strings.Lines(function.Source) {
			if strings.HasPrefix(line, "\t.inc") {
				t.Errorf("the source reads a file: %s", line)
			}
		}
	})
}
