package testdriver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// architecture describes the Linux system call interface of one machine.
type architecture struct {
	pointerBits int
	// instruction is the inline assembly that makes a system call.
	instruction string
	// numberRegister, argumentRegisters, resultRegister and clobbers are in the spelling of IR constraints.
	numberRegister    string
	argumentRegisters string
	resultRegister    string
	clobbers          string

	numbers systemCallNumbers
	// anonymousFlag is MAP_ANONYMOUS, if it is not 0x20.
	anonymousFlag int
	// isMmapIndirect is set if mmap takes a pointer to its six arguments.
	isMmapIndirect bool
	// imageAddress is where the program is linked, if not at defaultImageAddress.
	imageAddress int
	// builtinPrefix follows the leading underscores in the names of the division functions.
	builtinPrefix string
}

type systemCallNumbers struct{ write, mmap, exit int }

// The system call numbers that several architectures share.
var (
	legacyNumbers  = systemCallNumbers{write: 4, mmap: 90, exit: 1}
	genericNumbers = systemCallNumbers{write: 64, mmap: 222, exit: 93}
)

const (
	mipsClobbers = "$1 $3 $7 $8 $9 $10 $11 $12 $13 $14 $15 $24 $25"
	// mipsImageAddress is low because, above 256 MiB, lld corrupts the jump in its thunk for calls of position-independent code.
	mipsImageAddress = 0x40_0000
)

// architectures is keyed by the first parts of the GNU triples in the target catalogue.
var architectures = map[string]architecture{
	"x86_64": {
		instruction: "syscall", numberRegister: "rax", argumentRegisters: "rdi rsi rdx r10 r8 r9", resultRegister: "rax",
		clobbers: "rcx r11 flags", numbers: systemCallNumbers{write: 1, mmap: 9, exit: 60},
	},
	"i686": {
		instruction: "int $$0x80", numberRegister: "eax", argumentRegisters: "ebx ecx edx", resultRegister: "eax",
		clobbers: "flags", numbers: legacyNumbers, isMmapIndirect: true,
	},
	"aarch64 aarch64_be": {
		instruction: "svc #0", numberRegister: "x8", argumentRegisters: "x0 x1 x2 x3 x4 x5", resultRegister: "x0", numbers: genericNumbers,
	},
	// The number goes in r7, which Thumb code reserves as its frame pointer.
	"arm armeb": {
		instruction: `push {r7}\0Amov r7, r12\0Asvc #0\0Apop {r7}`, numberRegister: "r12", argumentRegisters: "r0 r1 r2 r3 r4 r5",
		resultRegister: "r0", numbers: systemCallNumbers{write: 4, mmap: 192, exit: 1},
	},
	"riscv64 riscv32": {
		instruction: "ecall", numberRegister: "x17", argumentRegisters: "x10 x11 x12 x13 x14 x15", resultRegister: "x10",
		numbers: genericNumbers,
	},
	"loongarch64": {
		instruction: "syscall 0", numberRegister: "$r11", argumentRegisters: "$r4 $r5 $r6 $r7 $r8 $r9", resultRegister: "$r4",
		clobbers: "$r12 $r13 $r14 $r15 $r16 $r17 $r18 $r19 $r20", numbers: genericNumbers,
	},
	"hexagon": {
		instruction: "trap0(#1)", numberRegister: "r6", argumentRegisters: "r0 r1 r2 r3 r4 r5", resultRegister: "r0",
		numbers: genericNumbers, builtinPrefix: "hexagon_",
	},
	"powerpc powerpc64 powerpc64le": {
		instruction: "sc", numberRegister: "r0", argumentRegisters: "r3 r4 r5 r6 r7 r8", resultRegister: "r3",
		clobbers: "r0 r4 r5 r6 r7 r8 r9 r10 r11 r12 cr0 ctr xer", numbers: legacyNumbers,
	},
	"s390x": {
		instruction: "svc 0", numberRegister: "r1", argumentRegisters: "r2 r3 r4", resultRegister: "r2",
		numbers: legacyNumbers, isMmapIndirect: true,
	},
	// The sixth argument, which is mmap's offset, goes on the stack.
	"mips mipsel": {
		instruction:    `addiu $$sp, $$sp, -32\0Asw $$0, 20($$sp)\0Asyscall\0Aaddiu $$sp, $$sp, 32`,
		numberRegister: "$2", argumentRegisters: "$4 $5 $6 $7", resultRegister: "$2", clobbers: mipsClobbers,
		numbers: systemCallNumbers{write: 4004, mmap: 4090, exit: 4001}, anonymousFlag: 0x800, imageAddress: mipsImageAddress,
	},
	"mips64 mips64el": {
		instruction: "syscall", numberRegister: "$2", argumentRegisters: "$4 $5 $6 $7 $8 $9", resultRegister: "$2", clobbers: mipsClobbers,
		numbers: systemCallNumbers{write: 5001, mmap: 5009, exit: 5058}, anonymousFlag: 0x800, imageAddress: mipsImageAddress,
	},
	"sparc64": {
		instruction: "ta 0x6d", numberRegister: "g1", argumentRegisters: "o0 o1 o2 o3 o4 o5", resultRegister: "o0",
		numbers: systemCallNumbers{write: 4, mmap: 71, exit: 1},
	},
}

// findArchitecture returns the architecture of a machine of the catalogue, given its GNU triple.
func findArchitecture(gnuTriple string) (architecture, bool) {
	name, _, _ := strings.Cut(gnuTriple, "-")
	for names, a := range architectures {
		if !slices.Contains(strings.Fields(names), name) {
			continue
		}
		a.pointerBits = 32
		if strings.Contains(name, "64") || name == "s390x" {
			a.pointerBits = 64
		}
		return a, true
	}
	return architecture{}, false
}

// formatSystemCall returns the IR instruction for a system call. Each argument is an operand of pointer width.
func (a architecture) formatSystemCall(number int, arguments ...string) string {
	word := fmt.Sprintf("i%d", a.pointerBits)
	registers := strings.Fields(a.argumentRegisters)
	constraints := []string{"={" + a.resultRegister + "}", "{" + a.numberRegister + "}"}
	operands := []string{fmt.Sprintf("%s %d", word, number)}
	for index, argument := range arguments[:min(len(arguments), len(registers))] {
		constraints = append(constraints, "{"+registers[index]+"}")
		operands = append(operands, word+" "+argument)
	}
	for _, register := range slices.Concat(strings.Fields(a.clobbers), []string{"memory"}) {
		constraints = append(constraints, "~{"+register+"}")
	}
	return fmt.Sprintf(`call %s asm sideeffect "%s", "%s"(%s)`,
		word, a.instruction, strings.Join(constraints, ","), strings.Join(operands, ", "))
}

// computeMmapFlags returns MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS.
func (a architecture) computeMmapFlags() int { return 0x2 | 0x10 | cmp.Or(a.anonymousFlag, 0x20) }
