package irlisting

import (
	"fmt"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/llvmir"
)

var (
	attachmentPattern     = lazyregexp.New(`,? !([\w.]+) (!\d+)`)
	nodeDefinitionPattern = lazyregexp.New(`(?m)^\s*(!\d+) = `)
	groupReferencePattern = lazyregexp.New(` #\d+\b`)
	typeDefinitionPattern = lazyregexp.New(`(?m)^(%.+? = type) .*\n`)
)

// CompleteInput returns text with a declaration for each callee that lacks one, and without
// references to missing metadata that cannot affect its meaning.
func CompleteInput(text string) string {
	return declareCallees(stripDanglingMetadata(text, func(kind string) bool { return kind == "dbg" || kind == "prof" }))
}

// CompleteOutput returns the excerpt text with the data layout, types and symbols of source that
// it omits. Dropping metadata or attributes from an output can only make it more defined.
func CompleteOutput(text string, source *llvmir.Module) string {
	dropAll := func(string) bool { return true }
	text = stripDanglingMetadata(text, dropAll)
	module, err := llvmir.Parse(text)
	if err != nil {
		return text
	}
	var header, footer strings.Builder
	if module.Layout.Text == "" && source.Layout.Text != "" {
		fmt.Fprintf(&header, "target datalayout = %q\n", source.Layout.Text)
	}
	if module.Triple == "" && source.Triple != "" {
		fmt.Fprintf(&header, "target triple = %q\n", source.Triple)
	}
	var types strings.Builder
	for _, match := range typeDefinitionPattern().FindAllStringSubmatch(source.Text, -1) {
		if !strings.Contains(text, match[1]) {
			types.WriteString(match[0])
		}
	}
	isDefined := collectSymbolSet(module)
	copyFromSource := func(span llvmir.Span) {
		entity := stripDanglingMetadata(source.Text[span.Start:span.End], dropAll)
		footer.WriteString(groupReferencePattern().ReplaceAllString(entity, "") + "\n")
	}
	// A pass may have changed a variable or function with local linkage.
	for _, global := range source.Globals {
		if !isDefined[global.Name] && (global.Constant || !global.Properties.Has("internal", "private")) {
			copyFromSource(global.Span)
		}
	}
	for _, function := range source.Functions {
		if !isDefined[function.Name] && !function.IsIntrinsic() && function.Linkage != "internal" && function.Linkage != "private" {
			copyFromSource(function.Span)
		}
	}
	// Types follow the target lines and precede their uses.
	end := 0
	if locations := targetLinePattern().FindAllStringIndex(text, -1); locations != nil {
		end = locations[len(locations)-1][1]
	}
	return declareCallees(header.String() + text[:end] + types.String() + text[end:] + footer.String())
}

var targetLinePattern = lazyregexp.New(`(?m)^(?:target|source_filename) .*\n`)

// StripOutputs returns text without each @tgt function that has a @src function. An output may use syntax that older releases lack.
func StripOutputs(text string) string {
	module, err := llvmir.Parse(text)
	if err != nil {
		return text
	}
	var kept strings.Builder
	start := 0
	for _, function := range module.Functions {
		if name := FindSourceName(function.Name); name != "" && module.FindFunction(name) != nil {
			kept.WriteString(text[start:function.Span.Start])
			start = len(text) - len(strings.TrimLeft(text[function.Span.End:], "\n"))
		}
	}
	return kept.String() + text[start:]
}

func stripDanglingMetadata(text string, canDrop func(kind string) bool) string {
	isDefined := map[string]bool{}
	for _, match := range nodeDefinitionPattern().FindAllStringSubmatch(text, -1) {
		isDefined[match[1]] = true
	}
	return attachmentPattern().ReplaceAllStringFunc(text, func(reference string) string {
		if match := attachmentPattern().FindStringSubmatch(reference); !isDefined[match[2]] && canDrop(match[1]) {
			return ""
		}
		return reference
	})
}

func collectSymbolSet(module *llvmir.Module) map[string]bool {
	isDefined := map[string]bool{}
	for _, global := range module.Globals {
		isDefined[global.Name] = true
	}
	for _, function := range module.Functions {
		isDefined[function.Name] = true
	}
	return isDefined
}

func declareCallees(text string) string {
	module, err := llvmir.Parse(text)
	if err != nil {
		return text
	}
	isDefined := collectSymbolSet(module)
	var declarations strings.Builder
	for _, function := range module.Functions {
		for instruction := range function.Instructions() {
			call := instruction.Call
			if call == nil || call.Callee.Kind != llvmir.GlobalValue || isDefined[call.Callee.Name] {
				continue
			}
			isDefined[call.Callee.Name] = true
			if name := call.Callee.Name; strings.HasPrefix(name, "llvm.") && !strings.ContainsAny(name, "0123456789") &&
				name != "llvm.assume" {
				continue // Only opt can declare an overloaded intrinsic whose name lacks its types.
			}
			var types []string
			for _, argument := range instruction.Operands {
				types = append(types, argument.Type.String())
			}
			fmt.Fprintf(&declarations, "\ndeclare %s @%s(%s)\n",
				strings.TrimSpace(call.Convention+" "+instruction.Type.String()),
				llvmir.QuoteName(call.Callee.Name), strings.Join(types, ", "))
		}
	}
	return text + declarations.String()
}
