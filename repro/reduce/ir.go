package reduce

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/llvmir"
)

var (
	crashFunctionPattern = lazyregexp.New(`Running pass .* on function (?:'@(.*)'|"(.*)")`)
	linkagePattern       = lazyregexp.New(`\b(?:private|internal|available_externally|linkonce(?:_odr)?|weak(?:_odr)?) `)
	globalPattern        = lazyregexp.New(`@[-\w$.]+`)
	// A local value, or a type.
	operandPattern = lazyregexp.New(`%[-\w$.]+\(?|@[-\w$.]+|<(?:vscale x )?\d+ x [^<>]+>\**|\{[^{}\n]*\}\**|` +
		`\b(?:ptr addrspace\(\d+\)|(?:i\d+|ptr|half|bfloat|float|double|fp128|x86_fp80|ppc_fp128|label|metadata)\b\**)`)
	attachmentsPattern = lazyregexp.New(`, ![a-zA-Z].*|\s*;[^"]*$`)
	attributesPattern  = lazyregexp.New(` #\d+`)
)

// findCrashFunction returns the function that a stack dump names.
func findCrashFunction(log string) string {
	all := crashFunctionPattern().FindAllStringSubmatch(log, -1)
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1][1] + all[len(all)-1][2]
}

// A definition is a function definition in a module.
type definition struct {
	from, to int
	// result and header are the text before and after the name.
	result, name, header, body string
}

func parseDefinitions(module string) []definition {
	var all []definition
	for _, d := range llvmir.FindDefinitions(module) {
		if d.Name == "" || module[d.NameSpan.End] != '(' {
			continue
		}
		all = append(all, definition{
			from: d.Span.Start, to: d.Span.End, result: strings.TrimLeft(module[d.Span.Start+len("define"):d.NameSpan.Start], " "),
			name: module[d.NameSpan.Start+1 : d.NameSpan.End], header: module[d.NameSpan.End:d.BodyStart],
			body: strings.TrimPrefix(module[d.BodyStart:d.Span.End-1], "\n"),
		})
	}
	return all
}

func (d definition) formatDeclaration() string {
	parameters := parseNodes(d.header)[0]
	return "declare " + linkagePattern().ReplaceAllString(d.result, "") + "@" + d.name + d.header[:parameters.to]
}

// isolateFunction returns module with the named function replaced by the result of rewrite. Other functions become declarations,
// or are removed if unused.
func isolateFunction(module, name string, rewrite func(definition) string) (string, bool) {
	all := parseDefinitions(module)
	kept := slices.IndexFunc(all, func(d definition) bool { return strings.Trim(d.name, `"`) == name })
	if kept < 0 {
		return "", false
	}
	edits := make([]edit, len(all))
	for i, d := range all {
		edits[i] = edit{from: d.from, to: d.to}
	}
	edits[kept].replacement = rewrite(all[kept])
	used := map[string]bool{}
	for _, word := range globalPattern().FindAllString(applyEdits(module, edits), -1) {
		used[word] = true
	}
	for i, d := range all {
		if i != kept && (used["@"+d.name] || d.name[0] == '"') {
			edits[i].replacement = d.formatDeclaration()
		}
	}
	return applyEdits(module, edits), true
}

func formatDefinition(d definition) string {
	return "define " + d.result + "@" + d.name + d.header + "\n" + d.body + "}"
}

// replaceOperands replaces each local value that instruction uses with the result of visit. In LLVM's syntax, a value's type is
// the last type before it.
func replaceOperands(instruction string, visit func(value, typ string) string) string {
	var typ string
	return operandPattern().ReplaceAllStringFunc(instruction, func(word string) string {
		if word[0] == '%' {
			return visit(word, typ)
		} else if word[0] != '@' {
			typ = word
		}
		return word
	})
}

// extractInstructions returns one function for each distinct instruction of d. Most backend crashes need only one instruction,
// and a single run then identifies it, whereas deleting instructions takes dozens of runs.
func extractInstructions(d definition) string {
	type instruction struct{ result, text string }
	var instructions []instruction
	types := map[string]string{}
	for line := range strings.Lines(d.body) {
		in := instruction{text: attachmentsPattern().ReplaceAllString(strings.TrimSpace(line), "")}
		if result, text, ok := strings.Cut(in.text, " = "); ok && result[0] == '%' {
			in = instruction{result, text}
		}
		replaceOperands(in.text, func(value, typ string) string {
			types[value] = cmp.Or(types[value], typ)
			return value
		})
		instructions = append(instructions, in)
	}
	attributes := attributesPattern().FindString(d.header)
	out, seen := d.formatDeclaration()+"\n", map[string]bool{}
	for _, in := range instructions {
		if function, ok := extractInstruction(in.text, types[in.result], attributes); ok && !seen[function] {
			seen[function] = true
			out += strings.Replace(function, "@(", fmt.Sprintf("@part%d(", len(seen)), 1)
		}
	}
	return out
}

// extractInstruction returns an unnamed function that takes an instruction's operands and returns its result.
func extractInstruction(instruction, result, attributes string) (string, bool) {
	opcode, _, _ := strings.Cut(instruction, " ")
	needsContext := slices.Contains([]string{"phi", "landingpad", "alloca", "getelementptr", "musttail", "invoke", "callbr"}, opcode)
	ok := result != "" && result != "metadata" && !needsContext ||
		opcode == "store" || opcode == "fence" || strings.Contains(instruction, "call void ")
	var parameters []string
	instruction = replaceOperands(instruction, func(value, typ string) string {
		// A named type, an indirect call or a pointee type would make the whole module fail to parse.
		ok = ok && typ != "" && typ != "metadata" && !strings.HasSuffix(value, "(") && !strings.Contains(instruction, "byval(") &&
			!strings.Contains(instruction, "sret(") && !strings.Contains(value, "struct.") && !strings.Contains(value, "class.")
		name := fmt.Sprintf("%%a%d", len(parameters))
		parameters = append(parameters, typ+" "+name)
		return name
	})
	body := instruction + "\n  ret void"
	if result != "" {
		body = "%r = " + instruction + "\n  ret " + result + " %r"
	}
	return fmt.Sprintf("define %s @(%s)%s {\n  %s\n}\n", cmp.Or(result, "void"), strings.Join(parameters, ", "), attributes, body),
		ok && !strings.Contains(instruction, "@llvm.dbg.") && !strings.Contains(instruction, "@llvm.lifetime.") &&
			!strings.Contains(instruction, "@llvm.va_")
}
