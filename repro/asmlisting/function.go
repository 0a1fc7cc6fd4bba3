package asmlisting

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// The reasons why a listing cannot be run as a function.
var (
	ErrOtherFunction = errors.New("the listing is of another function")
	ErrExcerpt       = errors.New("the listing is not a whole function")
	ErrDisassembly   = errors.New("the listing is a disassembly, which lacks relocations")
	ErrUnsupported   = errors.New("the listing has a line that cannot be run")
)

// Function is the assembly of one whole function.
type Function struct {
	// Source is assemblable for Linux. It defines the function, and the constants that have local labels.
	Source string
	// HasLabel is false if the listing does not name its function, and so could be the end of one.
	HasLabel bool
}

// The directives that are copied, and those that have no effect on what the function computes.
var (
	dataDirectives = strings.Fields(`byte short hword half value 2byte long word int 4byte quad xword dword 8byte octa
		zero space ascii asciz string float single double`)
	codeDirectives = strings.Fields(`p2align align balign inst insn thumb arm code syntax thumb_func fpu arch arch_extension cpu option
		set ltorg localentry abiversion machine`)
	ignoredDirectives = strings.Fields(`text data bss section previous globl global weak weak_definition private_extern
		hidden protected local comm zerofill type size file loc ident addrsig addrsig_sym build_version
		macosx_version_min subsections_via_symbols loh
		data_region end_data_region intel_syntax att_syntax attribute eabi_attribute variant_cc variant_pcs fnstart fnend cantunwind
		save vsave pad setfp ent end frame mask fmask abicalls nan module prefalign register`)
)

var localLabelPattern = lazyregexp.New(`^(?:\.L.*|\$.*|\d+|[Ll](?:BB|CPI|JTI|tmp|loh|func_|C?\d|_).*)$`)

func isLocalLabel(name string) bool { return localLabelPattern().MatchString(name) }

// matchesSymbol reports whether label spells symbol: as it is, with Apple's underscore, or demangled.
func matchesSymbol(label, symbol string) bool {
	identifier, _, isDemangled := strings.Cut(label, "(")
	return label == symbol || label == "_"+symbol || isDemangled && strings.HasPrefix(symbol, "_Z"+strconv.Itoa(len(identifier))+identifier)
}

// A selection is the part of a listing that belongs to one function.
type selection struct {
	body []line
	// constants are the local labels that have data, with that data.
	constants []line
	hasLabel  bool

	isInBody, isInConstant bool
	// hasDataInBody is set once data follows an instruction of the body.
	hasDataInBody bool
}

// selectFunction returns the lines of the function named symbol. A listing that has only local labels is taken for that function.
func (l Listing) selectFunction(symbol string) selection {
	hasSymbols := slices.ContainsFunc(l.lines, func(entry line) bool { return entry.kind == labelLine && !isLocalLabel(entry.text) })
	s := selection{isInBody: !hasSymbols}
	for index, entry := range l.lines {
		if entry.kind == labelLine && !isLocalLabel(entry.text) {
			// A second definition is another version of the function, such as the corrected one.
			s.isInBody, s.isInConstant = !s.hasLabel && matchesSymbol(entry.text, symbol), false
			s.hasLabel = s.hasLabel || s.isInBody
			continue
		}
		if entry.kind == labelLine {
			s.isInConstant = startsData(l.lines[index+1:])
		}
		s.addLine(entry)
	}
	return s
}

func (s *selection) addLine(entry line) {
	switch {
	case isData(entry):
		// Unlabelled data after the code, such as a traceback table, cannot be referred to.
		s.hasDataInBody = s.hasDataInBody || s.isInBody && (!s.isInConstant || Listing{lines: s.body}.hasKind(instructionLine))
		if s.isInConstant {
			s.constants = append(s.constants, entry)
		}
	case s.isInConstant && entry.kind == labelLine:
		s.constants = append(s.constants, entry)
	case s.isInConstant && entry.kind != instructionLine:
		// A constant with a missing part would be read as other bytes, so the body takes the line and is refused.
		if entry.kind == elisionLine || checkLine(entry) != nil {
			s.body = append(s.body, entry)
		}
	case s.isInBody && s.hasDataInBody && entry.kind == instructionLine:
		// Data between instructions is an encoded instruction, or a table that is addressed relative to the program counter.
		s.body = append(s.body, line{unknownLine, "data before " + entry.text}, entry)
	case s.isInBody:
		s.body = append(s.body, entry)
	}
}

func parseDirectiveName(entry line) string { return strings.Fields(entry.text)[0][1:] }

func isData(entry line) bool {
	return entry.kind == directiveLine && slices.Contains(dataDirectives, parseDirectiveName(entry))
}

// startsData reports whether the first of lines that is not a local label is data.
func startsData(lines []line) bool {
	const maxLabelCount = 8
	lines = lines[:min(len(lines), maxLabelCount)]
	index := slices.IndexFunc(lines, func(entry line) bool { return entry.kind != labelLine || !isLocalLabel(entry.text) })
	return index >= 0 && isData(lines[index])
}

// ExtractFunction returns the function named symbol as source for the backend with the id targetID.
// otherSymbols are the module's other functions and variables, to which the listing may refer.
func (l Listing) ExtractFunction(targetID, symbol string, otherSymbols []string) (Function, error) {
	selected := l.selectFunction(symbol)
	body, constants, hasLabel := selected.body, selected.constants, selected.hasLabel
	function := Listing{lines: body}
	instructions := function.ListInstructions()
	if (targetID == "mips" || targetID == "sparc") && len(instructions) > 0 {
		instructions = instructions[:len(instructions)-1] // The delay slot.
	}
	switch {
	case l.isDisassembly:
		return Function{}, ErrDisassembly
	case len(instructions) == 0 && !hasLabel:
		return Function{}, ErrOtherFunction
	case len(instructions) == 0 || function.hasKind(elisionLine) || !isTerminator(instructions[len(instructions)-1]):
		return Function{}, ErrExcerpt
	}
	var source strings.Builder
	fmt.Fprintf(&source, "\t.text\n\t.globl %[1]q\n\t.type %[1]q, %%function\n\t.p2align 4\n%[1]q:\n%s", symbol, l.formatSyntax(targetID))
	translate := newTranslator(append(slices.Clip(otherSymbols), symbol), !l.usesUnderscores(symbol))
	for _, entry := range body {
		if err := checkLine(entry); err != nil {
			return Function{}, err
		}
		if entry.kind == labelLine {
			fmt.Fprintf(&source, "%s:\n", entry.text)
		} else if entry.kind == instructionLine || slices.Contains(codeDirectives, parseDirectiveName(entry)) {
			fmt.Fprintf(&source, "\t%s\n", translate(entry.text))
		}
	}
	for _, entry := range constants {
		if entry.kind == labelLine {
			// Compiler Explorer omits the alignment, which vector loads need.
			fmt.Fprintf(&source, "\t.p2align 6\n%s:\n", entry.text)
		} else {
			fmt.Fprintf(&source, "\t%s\n", translate(entry.text))
		}
	}
	return Function{Source: source.String(), HasLabel: hasLabel}, nil
}

// checkLine returns an error for a line of a function's body whose meaning could change here.
func checkLine(entry line) error {
	isSupported := entry.kind != unknownLine
	switch entry.kind {
	case directiveLine:
		name := parseDirectiveName(entry)
		isSupported = strings.HasPrefix(name, "cfi_") || slices.Contains(codeDirectives, name) || slices.Contains(ignoredDirectives, name)
	case labelLine:
		// Position-independent Arm code depends on whether it is Thumb code, which only a directive says.
		isSupported = !strings.Contains(entry.text, "LPC") && !strings.Contains(entry.text, "LPIC")
	default:
	}
	if !isSupported || entry.kind == instructionLine && strings.Contains(entry.text, ";") {
		return fmt.Errorf("%w: %.80s", ErrUnsupported, entry.text)
	}
	return nil
}

func (l Listing) usesUnderscores(symbol string) bool {
	return slices.Contains(l.lines, line{labelLine, "_" + symbol})
}

// formatSyntax returns the directives that compilers write before the instructions of targetID.
func (l Listing) formatSyntax(targetID string) string {
	code := strings.Join(l.ListInstructions(), "\n")
	switch {
	case targetID == "x86" && !strings.Contains(code, "%") && strings.Contains(code, ","):
		return "\t.intel_syntax noprefix\n"
	case targetID == "mips":
		return "\t.set noreorder\n\t.set noat\n"
	}
	return ""
}

var (
	appleRelocationPattern = lazyregexp.New(`([\w.$+]+)@(GOTPAGEOFF|GOTPAGE|PAGEOFF|PAGE)\b`)
	appleSymbolPattern     = lazyregexp.New(`\b_[\w.$]+`)
)

// newTranslator returns a function that rewrites Mach-O's relocations for ELF, and its symbol names unless keepsNames is set.
func newTranslator(symbols []string, keepsNames bool) func(string) string {
	specifiers := map[string]string{"PAGE": "", "PAGEOFF": ":lo12:", "GOTPAGE": ":got:", "GOTPAGEOFF": ":got_lo12:"}
	return func(text string) string {
		text = appleSymbolPattern().ReplaceAllStringFunc(text, func(name string) string {
			if !keepsNames && (slices.Contains(symbols, name[1:]) || strings.HasPrefix(name, "_mem") || strings.HasPrefix(name, "___")) {
				return name[1:]
			}
			return name
		})
		return appleRelocationPattern().ReplaceAllStringFunc(text, func(reference string) string {
			name, specifier, _ := strings.Cut(reference, "@")
			return specifiers[specifier] + name
		})
	}
}
