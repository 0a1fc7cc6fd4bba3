package extract

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
)

var fenceTags = map[string]repro.Language{
	"c": repro.C, "cpp": repro.CXX, "c++": repro.CXX, "cc": repro.CXX, "cxx": repro.CXX, "objc": repro.ObjC, "objective-c": repro.ObjC,
	"opencl": repro.OpenCL, "cl": repro.OpenCL, "cuda": repro.CUDA, "cu": repro.CUDA, "hip": repro.HIP,
	"llvm": repro.IR, "ll": repro.IR, "llvm-ir": repro.IR, "mir": repro.MIR, "asm": repro.Assembly, "s": repro.Assembly,
	"assembly": repro.Assembly, "gas": repro.Assembly,
	"mlir": repro.MLIR, "fortran": repro.Fortran, "f90": repro.Fortran, "llvmir": repro.IR, "x86asm": repro.Assembly,
	"armasm": repro.Assembly, "rust": repro.Foreign, "hlsl": repro.Foreign,
	"glsl": repro.Foreign, "zig": repro.Foreign, "swift": repro.Foreign,
	"tablegen": repro.Foreign, "td": repro.Foreign, "python": repro.Foreign, "cmake": repro.Foreign, "julia": repro.Foreign,
}

func lookupFenceLanguage(tag string) repro.Language {
	if language, ok := fenceTags[strings.ToLower(tag)]; ok {
		return language
	}
	return repro.DetectLanguage(tag)
}

// isForeignCompiledLanguage reports whether tag names an unsupported compiled language, as opposed to a build or driver script.
func isForeignCompiledLanguage(tag string) bool {
	tag = strings.ToLower(tag)
	return fenceTags[tag] == repro.Foreign && !slices.Contains([]string{"python", "cmake", "tablegen", "td"}, tag)
}

// detectLanguage returns the language of lines, or "" for a log, program output or a fragment. The content overrides tagged,
// because reporters tag MIR and MLIR as "llvm", and almost anything as "cpp".
func detectLanguage(lines []string, tagged repro.Language) repro.Language {
	has := func(prefixes ...string) bool {
		return slices.ContainsFunc(lines, func(line string) bool { return text.HasPrefix(strings.TrimSpace(line), prefixes...) })
	}
	switch {
	case len(lines) == 0:
		return ""
	case has("name:") && has("body:"):
		return repro.MIR
	case has("func.func ", "llvm.func ", "gpu.module ", "module {", "module @", "module attributes", `"builtin.module"`, `"func.func"`):
		return repro.MLIR
	case slices.ContainsFunc(lines, isIRDefinition):
		return repro.IR
	case tagged == repro.Foreign, tagged == repro.MLIR, tagged == repro.Fortran, tagged == repro.Assembly && !has("#include"):
		return tagged
	case isFortran(lines):
		return repro.Fortran
	case !isMostlyC(lines, tagged.IsCLike()):
		if has(".text", ".globl", ".section", ".global", ".byte", ".long", ".insn", ".inst", ".syntax", ".thumb") {
			return repro.Assembly
		}
		return ""
	}
	return detectDialect(strings.Join(lines, "\n"), tagged)
}

func isFortran(lines []string) bool {
	hasLine := func(keywords ...string) bool {
		return slices.ContainsFunc(lines, func(line string) bool {
			line = strings.TrimSpace(line)
			return len(line) < 200 && !strings.HasSuffix(line, ";") && slices.ContainsFunc(keywords, func(keyword string) bool {
				return text.HasPrefixFold(line, keyword) && (len(line) == len(keyword) || line[len(keyword)] == ' ')
			})
		})
	}
	return hasLine("end") && hasLine("program", "subroutine", "module", "implicit none")
}

func isIRDefinition(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "define ") && strings.Contains(line, "@") && strings.Contains(line, "(") ||
		strings.HasPrefix(line, "@") && strings.Contains(line, " = ") && text.ContainsAny(line, " global ", " constant ", " alias ")
}

// isMostlyC accepts a tagged block on little evidence, because fuzzers' inputs hardly look like C.
func isMostlyC(lines []string, tagged bool) bool {
	code, total := 0, 0
	for _, line := range lines {
		line = strings.TrimSpace(line)
		if line == "" || text.HasPrefix(line, "//", "/*", "*") {
			continue
		}
		if isLogLine(line) || text.HasPrefix(line, "%", "@@ ", "fn ", "pub ") {
			return false
		}
		total++
		if looksLikeC(line) {
			code++
		}
	}
	containsAny := func(characters string) bool {
		return slices.ContainsFunc(lines, func(line string) bool { return strings.ContainsAny(line, characters) })
	}
	return tagged && total > 0 && containsAny(";{(#") || code > 0 && code*2 >= total && containsAny(";{")
}

func detectDialect(code string, tagged repro.Language) repro.Language {
	switch {
	case tagged == repro.HIP || strings.Contains(code, "hip/hip_runtime"):
		return repro.HIP
	case text.ContainsAny(code, "__global__", "__device__", "__attribute__((global))", "__attribute__((device))"):
		return repro.CUDA
	case text.ContainsAny(code, "kernel void", "get_global_id("):
		return repro.OpenCL
	case text.ContainsAny(code, "@interface", "@implementation"):
		return repro.ObjC
	case tagged.IsCLike() && tagged != repro.C:
		return tagged
	case text.ContainsAny(code, "template <", "template<", "namespace ", "std::", "static_cast<", "reinterpret_cast<",
		"public:", "decltype(", `extern "C"`, "<iostream>", "<cstd"):
		return repro.CXX
	case tagged == "" && text.ContainsAny(code, "class ", "constexpr ", "auto ", "using ", "operator", "virtual ", "concept ",
		"consteval ", "[](", "[&]", "typename "):
		return repro.CXX
	}
	return repro.C
}

// isLogLine reports whether line looks like compiler output.
func isLogLine(line string) bool {
	if text.HasPrefix(line, "Stack dump", "PLEASE submit", "LLVM ERROR", "fatal error:", "error: ", "warning: ",
		"UNREACHABLE executed", "Assertion failed",
		"In file included from", "during RTL pass", "during GIMPLE pass", "Compiler returned", "Program returned", "Segmentation fault") {
		return true
	}
	if !strings.Contains(line, ":") && !strings.Contains(line, " 0x") || text.HasPrefix(line, "//", "/*", ";", "*") {
		return false
	}
	first, rest, _ := strings.Cut(line, " ")
	if _, digits := parseLeadingNumber(strings.TrimPrefix(first, "#")); digits > 0 && first[0] == '#' {
		return strings.HasPrefix(strings.TrimSpace(rest), "0x")
	}
	return strings.HasSuffix(first, ":") && !strings.ContainsAny(first, `"(`) &&
		(text.HasPrefix(rest, "error:", "warning:", "note:", "fatal error:", "internal compiler error:", "In function",
			"In instantiation", "Error: ", "Assembler messages:") || strings.Contains(rest, ": Assertion `"))
}
