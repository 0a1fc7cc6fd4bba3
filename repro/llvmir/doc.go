// Package llvmir parses the textual LLVM IR that `opt -S` prints, from LLVM 13 on.
//
// The parser is not a verifier. Pass a report's IR through opt first, which verifies it and
// prints it in canonical form: one instruction per line, with explicit alignments.
//
// An instruction, global or function that the parser does not understand does not fail the
// module. It is kept with its text and a reason in its Unsupported field, so that a consumer
// refuses only the code that it needs.
package llvmir
