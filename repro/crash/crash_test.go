package crash_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/backend-triage/triagebot/repro/crash"
)

const (
	assertion = "llc: /src/llvm/lib/CodeGen/Legalize.cpp:12: void llvm::Legalizer::expand(llvm::SDNode*): " +
		"Assertion `Legal && \"Cannot expand\"' failed.\n"
	selection = "Stack dump:\n0.\tProgram arguments: llc t.ll\n1.\tRunning pass 'Function Pass Manager' on module 't.ll'.\n" +
		"2.\tRunning pass 'X86 DAG->DAG Instruction Selection' on function '@f'\n"
	allocation      = "Stack dump:\n1.\tRunning pass 'Greedy Register Allocator' on function '@f'\n"
	verifierFailure = "PHI nodes not grouped at top!\n  %p = phi i8\nLLVM ERROR: Broken module found, compilation aborted!"
	parsing         = "Stack dump:\n1.\tt.c:3:9: current parser token ';'\n"
	symbolized      = " #0 0x00007f01 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) (/bin/clang+0x10)\n" +
		" #1 0x00007f02 abort (/lib/libc.so.6+0x20)\n" +
		" #2 0x00007f03 clang::Sema::CheckCall(clang::Expr*) (/bin/clang+0x30)\n" +
		" #3 0x00007f04 bool clang::TreeTransform<(anonymous namespace)::Rebuilder>::TransformExpr(clang::Expr*) SemaExpr.cpp:0:0\n" +
		" #4 0x00007f05 clang::Parser::ParseExpression(int) (/bin/clang+0x50)\n"
)

var signatures = map[string]string{
	"LLVM ERROR: Cannot select: 0x55d1: f64 = fsin 0x55d2\n" + selection:                "Cannot select: fsin",
	"fatal error: error in backend: Cannot select: t9: f64 = fsin t2":                   "Cannot select: fsin",
	"It stops with `Cannot select: f64 = fsin` on a GPU.":                               "Cannot select: fsin",
	"LLVM ERROR: Cannot select: intrinsic %llvm.aarch64.crc32b":                         "Cannot select: intrinsic %llvm.aarch64.crc32b",
	"LLVM ERROR: unable to legalize instruction: %1:_(s7) = G_FREM %0 (in function: f)": "unable to legalize instruction: G_FREM",
	verifierFailure: "PHI nodes not grouped at top",
	"during RTL pass: ira\nt.c:4:1: internal compiler error: in assign_reg, at ira.cc:99": "in assign_reg",
	"during GIMPLE pass: vect\nt.c:4:1: internal compiler error: Segmentation fault":      "crash in vect",
	"Unknown opcode\nUNREACHABLE executed at /src/llvm/lib/Target/X.cpp:7!":               "Assertion `Unknown opcode'",
	"Assertion failed: (Size > 0), function grow, file Vector.cpp, line 3.":               "Assertion `Size > 0' in grow",
	assertion + selection: "Assertion `Legal && \"Cannot expand\"' in expand",
	selection:             "crash in X86 DAG->DAG Instruction Selection",
	parsing + symbolized:  "crash in Sema::CheckCall",
	parsing + "3  libclang-cpp.so.19.1 0x00007f2ae4bc94bf clang::Sema::CheckCall(clang::Expr*) + 54": "crash in Sema::CheckCall",
	parsing + "/lib/libclang-cpp.so.14(_ZN5clang4Sema9CheckCallEPNS_4ExprE+0x91)[0x7fb5ff637c91]":    "crash in Sema::CheckCall",
}

func TestSignature(t *testing.T) {
	for log, expected := range signatures {
		if actual := crash.ParseLast(log).Signature(); actual != expected {
			t.Errorf("got %q, expected %q, for:\n%s", actual, expected, log)
		}
	}
}

func TestOrdinaryTextContainsNoCrash(t *testing.T) {
	for _, content := range []string{"1. Save the file\n2. Run it", "#error LLVM ERROR: Cannot select",
		"#3 0x00400512 in main () at t.c:9"} {
		if found := crash.Parse(content); len(found) > 0 {
			t.Errorf("%q: got crashes %+v, expected none", content, found)
		}
	}
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		name, reported, seen string
		expected             bool
	}{
		{"same node", "LLVM ERROR: Cannot select: t1: f32 = fsin t0", "LLVM ERROR: Cannot select: 0x1: f64 = fsin 0x2", true},
		{"other node", "LLVM ERROR: Cannot select: t1: f32 = fsin t0", "LLVM ERROR: Cannot select: 0x1: f64 = fcos 0x2", false},
		{"abridged", "It prints LLVM ERROR: Cannot select and dies", "LLVM ERROR: Cannot select: 0x1: f64 = fcos 0x2", true},
		{"reworded", "LLVM ERROR: Ran out of registers during allocation",
			"LLVM ERROR: ran out of registers during register allocation", true},
		{"other message", "LLVM ERROR: Ran out of registers", "LLVM ERROR: Cannot scalarize this store", false},
		{"other GCC function", "internal compiler error: in assign_reg, at a.cc:1",
			"internal compiler error: in assign_slot, at a.cc:1", false},
		{"assertion becomes a segfault", assertion + selection, selection, true},
		{"segfault in another pass", assertion + selection, allocation, false},
		{"segfault in another phase", assertion, parsing, false},
		{"every build prints a fatal error", "LLVM ERROR: Ran out of registers\n" + selection, selection, false},
	} {
		if actual := crash.Matches(crash.ParseLast(c.reported), crash.ParseLast(c.seen)); actual != c.expected {
			t.Errorf("%s: got %v, expected %v", c.name, actual, c.expected)
		}
	}
}

func TestFingerprint(t *testing.T) {
	for _, common := range []string{selection, parsing, "internal compiler error: in extract_insn, at recog.cc:1",
		"opt: /src/llvm/Support/Casting.h:5: auto llvm::cast(From*): Assertion `isa<To>(Val) && \"incompatible type!\"' failed."} {
		if actual := crash.ParseLast(common).Fingerprint(); actual != "" {
			t.Errorf("%q: got fingerprint %q, expected none", common, actual)
		}
	}
	first := crash.ParseLast(parsing + symbolized).Fingerprint()
	relocated := crash.ParseLast(strings.ReplaceAll(parsing+symbolized, "0x00007f", "0x000055")).Fingerprint()
	otherCaller := crash.ParseLast(strings.ReplaceAll(parsing+symbolized, "ParseExpression", "ParseStatement")).Fingerprint()
	if first == "" || first != relocated || first == otherCaller {
		t.Errorf("got %q, with other addresses %q, with another caller %q; expected only the first two to be equal", first,
			relocated, otherCaller)
	}
}

func FuzzParse(f *testing.F) {
	for log := range signatures {
		f.Add(log)
	}
	f.Fuzz(func(t *testing.T, log string) {
		for _, found := range crash.Parse(log) {
			if signature := found.Signature(); strings.Contains(signature, "\n") || found.IsEmpty() {
				t.Errorf("got signature %q for %+v, expected one line and a non-empty crash", signature, found)
			}
			if utf8.ValidString(log) && !crash.Matches(found, found) {
				t.Errorf("%+v does not match itself", found)
			}
		}
	})
}
