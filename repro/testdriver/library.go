package testdriver

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// library is the source of the functions that a compiler calls on its own.
type library uint8

const (
	noLibrary library = iota
	// builtinLibrary is library.ll, which works on every target.
	builtinLibrary
	// systemLibrary is libgcc and the static C library of the target's gcc.
	systemLibrary
)

//go:embed library.ll
var libraryTemplate string

//go:embed division.ll
var divisionTemplate string

func (d *Driver) generateLibrary() string {
	return d.architecture.generateBuiltins() + "\nattributes #0 = { " + d.spellTargetAttributes() + " }\n"
}

// generateBuiltins returns the memory functions, and division for integers of two times the pointer width. They have attributes #0.
func (a architecture) generateBuiltins() string {
	bits := a.pointerBits
	source := strings.ReplaceAll(libraryTemplate, "$size", spellInteger(bits))
	mode := map[int]string{32: "di", 64: "ti"}[bits]
	return source + strings.NewReplacer(
		"$integer", spellInteger(2*bits), "$mode", mode, "$width", strconv.Itoa(2*bits), "@__", "@__"+a.builtinPrefix,
	).Replace(divisionTemplate)
}

var undefinedSymbolPattern = lazyregexp.New(`undefined symbol: (\S+)`)

// selectLibrary returns the library that may repair a failed link with lld, given its log.
func (p Program) selectLibrary(log string) library {
	var symbols []string
	for _, match := range undefinedSymbolPattern().FindAllStringSubmatch(log, -1) {
		symbols = append(symbols, match[1])
	}
	builtins := p.Driver.generateLibrary()
	isBuiltin := len(symbols) > 0 && !slices.ContainsFunc(symbols, func(symbol string) bool {
		return !strings.Contains(builtins, " @"+symbol+"(")
	})
	// Releases of LLVM and libgcc disagree on the register that holds a half or a bfloat.
	needsHalf := slices.ContainsFunc(symbols, func(symbol string) bool {
		return strings.HasPrefix(symbol, "__") && text.ContainsAny(symbol, "hf", "bf", "_ieee", "2h", "h2f")
	})
	switch {
	case isBuiltin:
		return builtinLibrary
	case p.GCC.Tool != "" && !needsHalf && !p.hasSoftFloatABI():
		return systemLibrary
	}
	return noLibrary
}

// hasSoftFloatABI reports whether the flags or attributes may pass floating-point values unlike the system's libraries.
func (p Program) hasSoftFloatABI() bool {
	configuration := strings.Join(p.DriverCompiler.Args, " ") + " " + p.Driver.spellTargetAttributes()
	return text.ContainsAny(configuration, "soft", "-sse", "-x87", "-fp-armv8", "-hard-float", "-neon", "general-regs")
}
