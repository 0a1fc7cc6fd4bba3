package kernel

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// An instruction is one statement of PTX or AMDGPU assembly, in a spelling that is the same in every release.
type instruction struct {
	// text is the statement as it was written.
	text   string
	opcode string
	// tokens are those of the guard and the operands. Those from firstResult to endResult are written.
	tokens                 []string
	firstResult, endResult int
	// followsGap is set in a quote if instructions were omitted before this one.
	followsGap bool
}

const (
	ptxStatementSyntax    = `[a-z][a-z0-9]*(?:\.[\w:]+)+(?:\s+[%{\[($\w].*|\s*;)|(?:ret|exit|trap);|bra\s.*`
	amdgpuStatementSyntax = `(?:[sv]|ds|flat|global|scratch|t?buffer|image)_[a-z0-9_]+(?:\s+[^=(].*)?`
)

var (
	statementPattern = lazyregexp.New(`^(?:(@!?%\w+)\s+)?(` + ptxStatementSyntax + `|` + amdgpuStatementSyntax + `)$`)
	tokenPattern     = lazyregexp.New(`[vsa]\[\d+:\d+\]|-?[%$.\w@]+|[^\s;]`)
	registerPattern  = lazyregexp.New(`^(?:%(?:r[dsq]|fd|hh|[rfph])\d+|[vsa](?:\d+|\[\d+:\d+\]))$`)
	labelPattern     = lazyregexp.New(`^(?:\$L__|\.?L)?(?:BB|tmp)[\d_]+$`)
	// Compiler Explorer demangles the function's name.
	parameterPattern = lazyregexp.New(`\[[^\[\]]*_param_`)
	// These instructions only copy or compare bits, and LLVM 21 changed their types. A signed load extends its result.
	untypedPattern = lazyregexp.New(`^((?:ld|ldu|st|mov|selp)\.(?:.*\.)?)[uf](\d+)$` +
		`|^((?:st|mov|selp)\.(?:.*\.)?|setp\.(?:eq|ne)\.)[su](\d+)$`)
	noResultPattern = lazyregexp.New(`store|write|^s_(?:cmp|bitcmp|setpc)|^(?:st|red|bar|barrier|call)\.`)
	orderingPattern = lazyregexp.New(`^(?:fence|membar|bar|barrier)\.`)
)

// parseInstruction returns false if text, which has no comment, is not an instruction.
func parseInstruction(text string) (instruction, bool) {
	text = strings.Join(strings.Fields(text), " ")
	match := statementPattern().FindStringSubmatch(text)
	if match == nil {
		return instruction{}, false
	}
	opcode, operands, _ := strings.Cut(strings.TrimSuffix(match[2], ";"), " ")
	opcode = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(opcode, "_e32"), "_e64"), ".uni")
	parsed := instruction{text: text, opcode: untypedPattern().ReplaceAllString(opcode, "${1}${3}b${2}${4}")}
	if guard, register, hasGuard := strings.Cut(match[1], "%"); hasGuard {
		parsed.tokens = []string{guard, "%" + register}
	}
	parsed.firstResult = len(parsed.tokens)
	operands = strings.ReplaceAll(parameterPattern().ReplaceAllString(operands, "[param_"), "+0]", "]")
	for _, token := range tokenPattern().FindAllString(operands, -1) {
		if number, err := strconv.ParseInt(token, 0, 64); err == nil {
			token = strconv.FormatInt(number, 10)
		} else if labelPattern().MatchString(token) {
			token = "label"
		}
		parsed.tokens = append(parsed.tokens, token)
	}
	parsed.endResult = parsed.firstResult
	if rest := parsed.tokens[parsed.firstResult:]; len(rest) > 0 && !noResultPattern().MatchString(opcode) {
		if parsed.endResult++; rest[0] == "{" {
			parsed.endResult += max(slices.Index(rest, "}"), 0)
		}
	}
	return parsed, true
}

func (i instruction) isPTX() bool { return !strings.Contains(strings.Split(i.opcode, ".")[0], "_") }

// stripComment removes a comment or an annotation from line. A semicolon ends a PTX statement, and starts an AMDGPU comment.
func stripComment(line string) string {
	for _, marker := range []string{"//", "<-", "<=", "←", "⟵", " #"} {
		line, _, _ = strings.Cut(line, marker)
	}
	if end := strings.IndexByte(line, ';'); end >= 0 {
		if opcode, _, _ := strings.Cut(strings.TrimSpace(line), " "); strings.Contains(opcode, "_") && !strings.Contains(opcode, ".") {
			end--
		}
		line = line[:end+1]
	}
	return strings.TrimSpace(line)
}

// joinStatements returns lines with the operands of each PTX statement on the line of its opcode.
func joinStatements(lines []string) []string {
	const maxStatementSize = 4096
	var joined []string
	isOpen := false
	for _, line := range lines {
		code := stripComment(line)
		if last := len(joined) - 1; isOpen && code != "" && strings.ContainsAny(code[:1], "{[%") && len(joined[last]) < maxStatementSize {
			joined[last] = stripComment(joined[last]) + " " + code
		} else {
			joined = append(joined, line)
		}
		isOpen = strings.Contains(joined[len(joined)-1], ".") && code != "" && !strings.ContainsAny(code[len(code)-1:], ";:)")
	}
	return joined
}

// Listing is the instructions of a compiler's PTX or AMDGPU output.
type Listing struct{ instructions []instruction }

// ParseListing ignores directives, labels and comments.
func ParseListing(text string) Listing {
	const maxInstructionCount = 20_000
	text, _, _ = strings.Cut(text, ".amdgpu_metadata")
	var listing Listing
	for _, line := range joinStatements(strings.Split(text, "\n")) {
		if parsed, isInstruction := parseInstruction(stripComment(line)); isInstruction && len(listing.instructions) < maxInstructionCount {
			listing.instructions = append(listing.instructions, parsed)
		}
	}
	return listing
}

// listKeys returns each instruction with its registers replaced by nameValue of the index of the instruction that last wrote them.
func (l Listing) listKeys(nameValue func(index int) string) []string {
	keys, values := make([]string, len(l.instructions)), map[string]string{}
	for index, current := range l.instructions {
		tokens := slices.Clone(current.tokens)
		for position, token := range tokens {
			if registerPattern().MatchString(token) {
				tokens[position] = token[:1] + values[token]
			}
		}
		for position := current.firstResult; position < current.endResult; position++ {
			if name := current.tokens[position]; registerPattern().MatchString(name) {
				tokens[position], values[name] = name[:1], nameValue(index)+"#"+strconv.Itoa(position-current.firstResult)
			}
		}
		keys[index] = current.opcode + " " + strings.Join(tokens, " ")
	}
	return keys
}

// Equal reports whether the listings differ at most in spelling and in the choice of registers.
func (l Listing) Equal(other Listing) bool {
	return slices.Equal(l.listKeys(strconv.Itoa), other.listKeys(strconv.Itoa))
}

// Diff returns the instructions that only l has, each after "-", and those that only newer has, after "+". It ignores their
// order and, if there are many, their registers. The result is empty if there are still too many to be of use.
func (l Listing) Diff(newer Listing) string {
	const maxLineCount = 12
	lines := l.diffKeys(newer, func(listing Listing) []string {
		return listing.listKeys(func(index int) string { return listing.instructions[index].opcode })
	})
	if len(lines) > maxLineCount {
		lines = l.diffKeys(newer, func(listing Listing) (keys []string) {
			for _, current := range listing.instructions {
				tokens := slices.DeleteFunc(slices.Clone(current.tokens), registerPattern().MatchString)
				keys = append(keys, current.opcode+" "+strings.Join(tokens, " "))
			}
			return keys
		})
	}
	if len(lines) > maxLineCount {
		return ""
	}
	return strings.Join(lines, "\n")
}

func (l Listing) diffKeys(newer Listing, listKeys func(Listing) []string) (lines []string) {
	for side, pair := range [][2]Listing{{l, newer}, {newer, l}} {
		counts := map[string]int{}
		for _, key := range listKeys(pair[1]) {
			counts[key]++
		}
		for index, key := range listKeys(pair[0]) {
			if counts[key]--; counts[key] < 0 {
				lines = append(lines, "-+"[side:][:1]+pair[0].instructions[index].text)
			}
		}
	}
	return lines
}
