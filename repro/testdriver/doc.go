// Package testdriver calls one compiled function on many inputs, and reports what it did.
//
// The driver is generated as LLVM IR and compiled by the compiler under test, which therefore
// handles the calling convention. It makes its own system calls, so a target needs only lld and a
// simulator, and no C library.
//
// Inputs are a table of 64-bit words in the driver, one row per input. The driver converts words
// to arguments and results to words with IR instructions, so neither depends on a data layout.
// Each buffer is mapped at the address that the interpreter gives it, after an unmapped page and
// before guard bytes. Each external function is a stub that records its arguments.
//
// For each input, the driver writes these records, in the target's byte order:
//
//	for each call of a stub:  word 1+index of the stub, the words of its arguments
//	on return:                word 0, the words of the result
//	for each buffer:          its bytes, then guardSize bytes
//	for each global variable: its bytes
//
// A signal or a limit ends the launch, and belongs to the first input whose records are incomplete.
//
// The package starts no process: it builds jobs for a runner and parses their outcomes.
package testdriver
