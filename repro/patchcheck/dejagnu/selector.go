package dejagnu

import (
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/patchcheck/suite"
)

// A machine is a GNU triple of three parts, such as "aarch64-linux-gnu", against which selectors are evaluated.
type machine string

// universalKeywords are the effective targets of every Linux toolchain.
var universalKeywords = strings.Fields(`fpic pie tls tls_native tls_runtime int32 int32plus size32plus ptr32plus double64 double64plus
	alloca c99_runtime hard_float large_double label_values indirect_jumps nonlocal_goto trampolines untyped_assembly
	scheduling named_sections gas lto elf nonpic_or_pie stdint_types signal mmap pthread return_address freorder fenv`)

func (m machine) lookUpKeyword(keyword string) suite.Truth {
	architecture, _, _ := strings.Cut(string(m), "-")
	is64Bit := strings.Contains(architecture, "64") || architecture == "s390x"
	switch keyword {
	case "lp64", "int128":
		return suite.NewTruth(is64Bit)
	case "ilp32":
		return suite.NewTruth(!is64Bit)
	case "ia32":
		return suite.NewTruth(architecture == "i686")
	case "x32", "llp64", "int16":
		return suite.False
	case "rv32", "rv64":
		return suite.NewTruth(architecture == "riscv"+keyword[2:])
	case "powerpc_altivec_ok", "powerpc_vsx_ok", "powerpc_p8vector_ok", "powerpc_p9vector_ok", "power10_ok", "powerpc_altivec",
		"powerpc_vsx", "powerpc_elfv2":
		return suite.NewTruth(architecture == "powerpc64le")
	case "has_arch_ppc64":
		return suite.NewTruth(strings.HasPrefix(architecture, "powerpc64"))
	case "aarch64_little_endian":
		return suite.NewTruth(architecture == "aarch64")
	case "aarch64_big_endian":
		return suite.False
	}
	if slices.Contains(universalKeywords, keyword) {
		return suite.True
	}
	return suite.Unknown
}

// evaluate returns the value of a target selector: a list of triples, an effective target, or an expression of those.
func (m machine) evaluate(selector string) suite.Truth {
	const maxSelectorBytes = 1024
	words := splitWords(selector)
	switch {
	case len(words) == 0 || len(selector) > maxSelectorBytes:
		return suite.Unknown
	case len(words) == 2 && words[0] == "!":
		return -m.evaluate(words[1])
	case len(words) == 3 && words[1] == "&&":
		return min(m.evaluate(words[0]), m.evaluate(words[2]))
	case len(words) == 3 && words[1] == "||":
		return max(m.evaluate(words[0]), m.evaluate(words[2]))
	case len(words) == 1 && words[0] != strings.TrimSpace(selector):
		return m.evaluate(words[0])
	case len(words) == 1 && strings.Count(words[0], "-") < 2:
		return m.lookUpKeyword(words[0])
	case slices.ContainsFunc(words, func(word string) bool { return strings.Count(word, "-") < 2 }):
		return suite.Unknown
	}
	canonical := strings.Replace(string(m), "-", "-unknown-", 1)
	return suite.NewTruth(slices.ContainsFunc(words, func(pattern string) bool {
		isMatch, _ := path.Match(pattern, canonical) // A malformed pattern matches nothing.
		return isMatch
	}))
}

// evaluateClause reports whether a directive with an optional "target SELECTOR" or "xfail SELECTOR" must hold.
func (m machine) evaluateClause(clause string) suite.Truth {
	switch keyword, selector, _ := strings.Cut(strings.TrimSpace(clause), " "); keyword {
	case "":
		return suite.True
	case "target":
		return m.evaluate(selector)
	case "xfail":
		return -m.evaluate(selector)
	}
	return suite.Unknown
}
