// Package asmlisting reads the assembly that a report quotes, and makes it assemblable for Linux.
//
// A listing may come from a compiler, from Compiler Explorer, which omits directives, or from a
// disassembler. It may use Apple's or Intel's syntax, and may be an excerpt with annotations.
// [Parse] accepts all of these. [Listing.ExtractFunction] accepts only a whole function, and names
// what is wrong with anything else, since running an excerpt would prove nothing.
package asmlisting

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// maxLineCount limits the lines of one listing. A longer listing counts as an excerpt.
const maxLineCount = 5000

type lineKind uint8

const (
	instructionLine lineKind = iota
	labelLine
	directiveLine
	// elisionLine stands for lines that the reporter left out.
	elisionLine
	// unknownLine is not assembly.
	unknownLine
)

// line is one statement without its comment. The text of a label has no colon.
type line struct {
	kind lineKind
	text string
}

// Listing is a parsed piece of assembly.
type Listing struct {
	lines []line
	// isDisassembly is set if lines have addresses, so that branch targets and relocations are lost.
	isDisassembly bool
}

var (
	// "#" starts an immediate on Arm, "@" a relocation specifier, and ";" may separate statements.
	commentPattern = lazyregexp.New(`//|/\*|^[#@;!]|\s(?:[#@](?:[\s#]|$)|;|<[-=<]|[-=]+>)`)
	elisionPattern = lazyregexp.New(`(?i)^[#@;/*\s\[(<]*(?:\.{2,}|…|snip|etc\b)|\b(?:omitted|elided|truncated)\b`)
	addressPattern = lazyregexp.New(`^(?:=>\s*)?(?:(?:0x)?[0-9a-f]+(?:\s+<[^>]*>)?:\s+(?:(?:[0-9a-f]{2}){1,4} )+\s+` +
		`|0x[0-9a-f]+(?:\s+<[^>]*>)?:\s+)`)
	// Compiler Explorer demangles labels.
	labelPattern       = lazyregexp.New(`^("[^"]+"|[\w.$]+|[\w.$]+\([^()]*\)):(?:\s+|$)`)
	instructionPattern = lazyregexp.New(`^(?:\{\w+\}\s*)?[A-Za-z][\w.+-]*(?:\s+[^=]*)?$`)
	prosePattern       = lazyregexp.New(`^\S+\s+[A-Za-z']+ [A-Za-z']+ [A-Za-z']+|[;:{]$`)
)

// Parse reads text, which is untrusted.
func Parse(text string) Listing {
	var listing Listing
	for rawLine := range strings.Lines(text) {
		if len(listing.lines) >= maxLineCount {
			listing.lines = append(listing.lines, line{kind: elisionLine})
			break
		}
		listing.addLine(strings.TrimSpace(strings.ReplaceAll(rawLine, "\u00a0", " ")))
	}
	return listing
}

func (l *Listing) addLine(text string) {
	if elisionPattern().MatchString(text) {
		l.lines = append(l.lines, line{kind: elisionLine})
		return
	}
	if prefix := addressPattern().FindString(text); prefix != "" {
		text, l.isDisassembly = text[len(prefix):], true
	}
	// A string may contain any comment marker. Its directive is the last thing on its line.
	if location := commentPattern().FindStringIndex(text); location != nil && !strings.Contains(text[:location[0]], `"`) {
		text = strings.TrimSpace(text[:location[0]])
	}
	if match := labelPattern().FindStringSubmatch(text); match != nil {
		l.lines = append(l.lines, line{labelLine, strings.Trim(match[1], `"`)})
		text = text[len(match[0]):]
	}
	switch {
	case text == "" || text[0] == '#':
	case text[0] == '.':
		l.lines = append(l.lines, line{directiveLine, text})
	case instructionPattern().MatchString(text) && !prosePattern().MatchString(text):
		l.lines = append(l.lines, line{instructionLine, strings.Join(strings.Fields(text), " ")})
	default:
		l.lines = append(l.lines, line{unknownLine, text})
	}
}

// IsAssembly reports whether the text is probably assembly, and not a log, a program's output or source code.
func (l Listing) IsAssembly() bool {
	instructions := l.ListInstructions()
	unknownCount := 0
	for _, entry := range l.lines {
		if entry.kind == unknownLine {
			unknownCount++
		}
	}
	return 3*unknownCount <= len(instructions) && slices.ContainsFunc(instructions, func(instruction string) bool {
		return strings.Contains(instruction, ",") || isReturn(instruction)
	})
}

// ListInstructions returns the instructions, with single spaces and without comments.
func (l Listing) ListInstructions() []string {
	var instructions []string
	for _, entry := range l.lines {
		if entry.kind == instructionLine {
			instructions = append(instructions, entry.text)
		}
	}
	return instructions
}

func (l Listing) hasKind(kind lineKind) bool {
	return slices.ContainsFunc(l.lines, func(entry line) bool { return entry.kind == kind })
}

var (
	returnPattern = lazyregexp.New(`(?i)^(?:rep )?(?:ret[ql]?|retaa|retab|blr|bx lr|mov pc, ?lr|br %r14|jrc? \$?(?:ra|31)` +
		`|jirl \$(?:zero|r0), ?\$(?:ra|r1),.*` +
		`|(?:pop|ldm\w*)(?:\.w)? .*pc\}|cm\.popretz? .*)$`)
	jumpPattern = lazyregexp.New(`(?i)^(?:jmpq?|j|jr|jg|b|b\.w|br|bx|bctr|tail|ud2|ud1[lq]?|brk|udf|unimp|trap)(?: |$)`)
)

func isReturn(instruction string) bool {
	return returnPattern().MatchString(instruction)
}

// isTerminator reports whether execution never continues with the next instruction.
func isTerminator(instruction string) bool {
	return isReturn(instruction) || jumpPattern().MatchString(instruction)
}
