package testdriver

import (
	"fmt"
	"strings"
)

// mipsEntry sets $25 to the address of run, from which position-independent code computes its global pointer.
const mipsEntry = `module asm ".text\0A.set noreorder\0A.globl __start\0A__start:\0Abal 1f\0Anop\0A.word run-.\0A` +
	`1: lw $25, 0($31)\0A%s $25, $25, $31\0Ajr $25\0Anop\0A.set reorder"` + "\n"

// GenerateSystemLibrary returns the IR that a program needs to run without a C library: an entry point that calls
// libc_start, the functions system_write and system_exit, and those that a compiler calls on its own.
// The result is false if the machine of gnuTriple is not supported.
func GenerateSystemLibrary(gnuTriple string) (string, bool) {
	a, isSupported := findArchitecture(gnuTriple)
	if !isSupported {
		return "", false
	}
	word := spellInteger(a.pointerBits)
	entry := "define void @_start() #0 {\n  call void @run()\n  unreachable\n}\n"
	if strings.HasPrefix(gnuTriple, "mips") {
		entry = fmt.Sprintf(mipsEntry, map[int]string{32: "addu", 64: "daddu"}[a.pointerBits])
	}
	return entry + fmt.Sprintf(`declare void @libc_start()
define hidden void @run() #0 {
  call void @libc_start()
  unreachable
}
define void @system_write(%[1]s %%descriptor, %[1]s %%address, %[1]s %%count) #0 {
  %[2]s
  ret void
}
define void @system_exit(%[1]s %%status) #0 {
  %[3]s
  unreachable
}
`, word, a.formatSystemCall(a.numbers.write, "%descriptor", "%address", "%count"), a.formatSystemCall(a.numbers.exit, "%status")) +
		a.generateBuiltins() + "\nattributes #0 = { noinline nounwind optnone \"stackrealign\" }\n", true
}
