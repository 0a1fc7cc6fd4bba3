package command

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
)

// Role is what a tool does with its inputs.
type Role int

// The roles.
const (
	// Driver compiles a source language, and links unless a flag stops it.
	Driver Role = iota + 1
	// Translator converts one input in an intermediate language.
	Translator
	Assembler
	Linker
	// Inspector prints what an object file contains.
	Inspector
	// Checker compares its standard input with the CHECK lines of a test.
	Checker
)

// The projects that supply the tools.
const (
	llvm     = "llvm"
	gcc      = "gcc"
	binutils = "binutils"
)

// Tool is a program that a report's commands may run.
type Tool struct {
	// Family is the project that supplies it: "llvm", "gcc" or "binutils".
	Family string
	Role   Role
	// Languages lists the sources that it reads. A linker and an inspector read other commands' outputs.
	Languages []repro.Language
	// valueFlags take the next argument. If it is nil, any flag may, as in LLVM's option parser.
	valueFlags map[string]bool
}

var (
	cLanguages = []repro.Language{repro.C, repro.CXX, repro.ObjC, repro.OpenCL, repro.CUDA, repro.HIP, repro.Assembly, repro.IR}
	irOnly     = []repro.Language{repro.IR}

	linkerValueFlags = text.NewSet("-o", "-m", "-e", "-T", "-z", "-L", "-l", "-u", "-y", "-Map", "-mllvm", "-plugin", "-soname",
		"-rpath", "--entry", "--script", "--defsym", "--wrap", "--section-start", "--image-base", "--version-script", "-Ttext", "-Tdata")
	objdumpValueFlags = text.NewSet("-M", "-j", "-m", "-b", "--section", "--triple", "--mcpu", "--mattr", "--arch-name")
	readelfValueFlags = text.NewSet("-x", "-p", "-R")
	noValueFlags      = text.NewSet("-o")
)

var tools = map[string]Tool{
	"clang":   {llvm, Driver, cLanguages, driverValueFlags},
	"clang++": {llvm, Driver, cLanguages, driverValueFlags},
	"gcc":     {gcc, Driver, cLanguages, driverValueFlags},
	"g++":     {gcc, Driver, cLanguages, driverValueFlags},
	"flang":   {llvm, Driver, []repro.Language{repro.Fortran}, driverValueFlags},

	"llc":            {llvm, Translator, []repro.Language{repro.IR, repro.MIR}, nil},
	"opt":            {llvm, Translator, irOnly, nil},
	"lli":            {llvm, Translator, irOnly, nil},
	"llvm-as":        {llvm, Translator, irOnly, nil},
	"mlir-opt":       {llvm, Translator, []repro.Language{repro.MLIR}, nil},
	"mlir-translate": {llvm, Translator, []repro.Language{repro.MLIR, repro.IR}, nil},

	"llvm-mc": {llvm, Assembler, []repro.Language{repro.Assembly, repro.Bytes}, nil},
	"as":      {binutils, Assembler, []repro.Language{repro.Assembly}, text.NewSet("-o", "-I", "--defsym")},

	"ld.lld":  {llvm, Linker, nil, linkerValueFlags},
	"wasm-ld": {llvm, Linker, nil, linkerValueFlags},
	"ld":      {binutils, Linker, nil, linkerValueFlags},

	"llvm-objdump":   {llvm, Inspector, nil, objdumpValueFlags},
	"llvm-readelf":   {llvm, Inspector, nil, readelfValueFlags},
	"llvm-readobj":   {llvm, Inspector, nil, readelfValueFlags},
	"llvm-nm":        {llvm, Inspector, nil, noValueFlags},
	"llvm-dwarfdump": {llvm, Inspector, nil, noValueFlags},
	"objdump":        {binutils, Inspector, nil, objdumpValueFlags},
	"readelf":        {binutils, Inspector, nil, readelfValueFlags},
	"nm":             {binutils, Inspector, nil, noValueFlags},

	"FileCheck": {llvm, Checker, nil, nil},
}

// toolAliases maps the other names of a tool to the one in tools.
var toolAliases = map[string]string{
	"cc": "gcc", "cc1": "gcc", "xgcc": "gcc", "c++": "g++", "cc1plus": "g++", "xg++": "g++", "flang-new": "flang",
	"ld.bfd": "ld", "ld-new": "ld", "as-new": "as", "gas": "as", "lld": "ld.lld",
}

// LookUpTool returns the tool that has name in a [repro.Command].
func LookUpTool(name string) Tool { return tools[name] }

// Reads reports whether a source in language can be the tool's input.
func (t Tool) Reads(language repro.Language) bool { return slices.Contains(t.Languages, language) }

var versionSuffixPattern = lazyregexp.New(`(?:-?(?:\d+(?:\.\d+)*|trunk|tk|head|snapshot|git|main|dev|latest|assertions))+$`)

// RecognizeTool recognises a supported tool under its common names, such as "build/bin/llc", "clang++-17", "clangtk" and
// "s390x-linux-gnu-gcc-12". prefix is a cross tool's triple.
func RecognizeTool(word string) (tool, prefix string, ok bool) {
	const maxNameLength = 64
	switch word {
	case "%clang", "%clang_cc1":
		return "clang", "", true
	case "%clangxx":
		return "clang++", "", true
	case "%flang", "%flang_fc1":
		return "flang", "", true
	}
	name := extractProgramName(word)
	if len(name) > maxNameLength {
		return "", "", false
	}
	if tool, prefix, ok = splitToolName(name); ok || !mayHaveVersionSuffix(name) {
		return tool, prefix, ok
	}
	return splitToolName(versionSuffixPattern().ReplaceAllString(name, ""))
}

// mayHaveVersionSuffix is a fast check that avoids the regular expression for most words.
func mayHaveVersionSuffix(name string) bool {
	return text.ContainsAny(name, "cc", "lang", "ll", "opt", "++", "FileCheck", "mlir-", "-ld")
}

func splitToolName(name string) (tool, prefix string, ok bool) {
	for offset := 0; ; {
		tool = name[offset:]
		if canonical, isAlias := toolAliases[tool]; isAlias {
			tool = canonical
		}
		if found, isKnown := tools[tool]; isKnown {
			prefix = name[:max(offset-1, 0)]
			// Only drivers and GNU tools take a triple before their name: fir-opt is not opt.
			isTriple := (strings.Contains(prefix, "-") || prefix == "avr") && strings.Count(prefix, "-") < 4 && prefix[0] != '-'
			if offset == 0 || isTriple && (found.Role == Driver || found.Family == binutils) {
				return tool, prefix, true
			}
		}
		next := strings.IndexByte(name[offset:], '-')
		if next < 0 {
			return "", "", false
		}
		offset += next + 1
	}
}

func extractProgramName(word string) string {
	return strings.TrimSuffix(strings.TrimLeft(stripDirectory(word), "$"), ".exe")
}

func stripDirectory(name string) string { return name[strings.LastIndexAny(name, `/\`)+1:] }

// IsDriver reports whether a tool compiles C and links.
func IsDriver(tool string) bool { return IsClang(tool) || IsGCC(tool) }

// IsClang reports whether a tool is one of clang's drivers.
func IsClang(tool string) bool { return tool == "clang" || tool == "clang++" }

// IsGCC reports whether a tool is one of GCC's drivers.
func IsGCC(tool string) bool { return tool == "gcc" || tool == "g++" }

// IsCompiler reports whether a tool reads a source language or an intermediate one.
func IsCompiler(tool string) bool {
	return tools[tool].Role == Driver || tools[tool].Role == Translator
}

// IsBinutil reports whether a tool belongs to GNU binutils.
func IsBinutil(tool string) bool { return tools[tool].Family == binutils }

// IsOrdinaryWord reports whether word names a tool, but is also common in prose or in assembly.
func IsOrdinaryWord(word string) bool {
	return word == "as" || word == "ld" || word == "lld" || word == "gas"
}

// DetectFamily returns the project whose releases decide the result of commands. A compiler takes precedence over
// the tools that process its output, as when gcc links the object of llc.
func DetectFamily(commands []repro.Command) string {
	for _, family := range []string{llvm, gcc} {
		if slices.ContainsFunc(commands, func(c repro.Command) bool { return tools[c.Tool].Family == family }) {
			return family
		}
	}
	return binutils
}

var unsupportedToolPrefixes = []string{
	"mlir-", "clang-tidy", "clang-format", "clang-cl", "clang-dxc", "clang-repl", "clang-scan-deps", "clangd", "lldb",
	"ld64", "lld-link", "llvm-", "rustc", "gfortran", "swiftc", "zig", "dxc", "nvcc", "tco", "bbc", "fir-opt",
}

// RecognizeUnsupportedTool returns the program name in word if it is a known compiler or tool that is not supported.
func RecognizeUnsupportedTool(word string) (string, bool) {
	name := extractProgramName(word)
	if _, _, isSupported := RecognizeTool(word); isSupported || strings.HasPrefix(name, "llvm-project") {
		return "", false
	}
	if !text.HasPrefix(name, unsupportedToolPrefixes...) {
		return "", false
	}
	return name, true
}
