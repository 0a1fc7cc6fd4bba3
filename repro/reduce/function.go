package reduce

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/llvmir"
)

// shrinkFunction reduces a module in which the named function is miscompiled. llvm-reduce cannot
// do this, because its test would have to run the interpreter inside the sandbox.
func (s *shrinker) shrinkFunction(ctx context.Context, name string) error {
	if _, err := s.tryCandidate(ctx, nameValues(s.best)); err != nil {
		return err
	}
	return s.repeatWhileShrinking(func() error {
		if err := s.applyPass(ctx, func(text string) []edit { return removeOtherFunctions(text, name) }); err != nil {
			return err
		}
		for _, listRewrites := range []rewritePass{foldBranch, replaceInstruction} {
			if err := s.applyRewritePass(ctx, listRewrites); err != nil {
				return err
			}
		}
		return s.applyPass(ctx, removeLines)
	})
}

var numberedLabelPattern = lazyregexp.New(`(?m)^\s*?(\d+):`)

// nameValues replaces numbered values with named ones, which need not stay consecutive.
func nameValues(text string) string {
	module, err := llvmir.Parse(text)
	if err != nil {
		return text
	}
	var labels []edit
	for _, function := range module.Functions {
		if !function.IsDefinition() || len(function.Blocks) == 1 || len(function.Blocks[0].Instructions) == 0 {
			continue
		}
		if entry := function.Blocks[0]; entry.Span.Start == entry.Instructions[0].Span.Start {
			lineStart := strings.LastIndexByte(text[:entry.Span.Start], '\n') + 1
			labels = append(labels, edit{from: lineStart, to: lineStart, replacement: entry.Name + ":\n"})
		}
	}
	text = numberedLabelPattern().ReplaceAllString(applyEdits(text, labels), "v$1:")
	return llvmir.ReplaceLocals(text, func(name string) string {
		if _, err := strconv.Atoi(name); err == nil {
			return "%v" + name
		}
		return formatLocal(name)
	})
}

func formatLocal(name string) string { return "%" + llvmir.QuoteName(name) }

func removeOtherFunctions(text, name string) []edit {
	module, err := llvmir.Parse(text)
	if err != nil {
		return nil
	}
	var edits []edit
	for _, function := range module.Functions {
		if function.Name != name {
			edits = append(edits, removeSpan(text, function.Span))
		}
	}
	return edits
}

// removeSpan returns the edit that removes the lines of span.
func removeSpan(text string, span llvmir.Span) edit {
	rest, _, _ := strings.Cut(text[span.End:], "\n")
	return edit{from: strings.LastIndexByte(text[:span.Start], '\n') + 1, to: min(span.End+len(rest)+1, len(text))}
}

// A location is an instruction in a module.
type location struct {
	text        string
	function    *llvmir.Function
	block       *llvmir.Block
	instruction *llvmir.Instruction
}

// A rewritePass returns smaller modules that differ at one instruction. Unlike an edit, a rewrite
// also changes that instruction's users, so rewrites cannot be combined.
type rewritePass func(location) []string

func listLocations(text string) []location {
	module, err := llvmir.Parse(text)
	if err != nil {
		return nil
	}
	var locations []location
	for _, function := range module.Functions {
		for _, block := range function.Blocks {
			for _, instruction := range block.Instructions {
				if instruction.Unsupported == "" {
					locations = append(locations, location{text, function, block, instruction})
				}
			}
		}
	}
	return locations
}

// applyRewritePass goes backwards, so that an instruction's users are simplified before it.
func (s *shrinker) applyRewritePass(ctx context.Context, listRewrites rewritePass) error {
	locations := listLocations(s.best)
	for index := len(locations) - 1; index >= 0; index-- {
		for batch := range slices.Chunk(listRewrites(locations[index]), runtime.GOMAXPROCS(0)) {
			accepted, err := s.tryCandidates(ctx, batch...)
			if err != nil {
				return err
			}
			if accepted >= 0 {
				locations = listLocations(s.best)
				index = min(index, len(locations))
				break
			}
		}
	}
	return nil
}

// replaceInstruction removes the instruction, and gives its users one of its operands or a constant.
func replaceInstruction(at location) []string {
	instruction, span := at.instruction, at.function.Span
	if instruction.Name == "" {
		return nil
	}
	var replacements []string
	for _, operand := range instruction.Operands {
		if operand.Kind == llvmir.LocalValue && operand.Type.Equal(instruction.Type) {
			replacements = append(replacements, formatLocal(operand.Name))
		}
	}
	switch {
	case instruction.Type.Kind != llvmir.IntegerKind:
		replacements = append(replacements, "zeroinitializer")
	case instruction.Type.Bits == 1:
		replacements = append(replacements, "false", "true")
	default:
		replacements = append(replacements, "0", "1")
	}
	removal := removeSpan(at.text, instruction.Span)
	if removal.from < span.Start || removal.to > span.End {
		return nil // The whole function is on one line.
	}
	body := at.text[span.Start:removal.from] + at.text[removal.to:span.End]
	var rewrites []string
	for _, replacement := range replacements {
		rewrites = append(rewrites, at.text[:span.Start]+llvmir.ReplaceLocals(body, func(name string) string {
			if name == instruction.Name {
				return replacement
			}
			return formatLocal(name)
		})+at.text[span.End:])
	}
	return slices.Compact(rewrites)
}

// foldBranch replaces a conditional branch or a switch with a branch to one of its successors.
func foldBranch(at location) []string {
	if at.instruction.Opcode == "phi" || len(at.instruction.Labels) < 2 {
		return nil
	}
	const maxSuccessors = 4
	var rewrites []string
	for _, label := range at.instruction.Labels[:min(len(at.instruction.Labels), maxSuccessors)] {
		edgeCounts := countReachableEdges(at, label)
		edits := []edit{{from: at.instruction.Span.Start, to: at.instruction.Span.End, replacement: "br label " + formatLocal(label)}}
		for index, block := range at.function.Blocks {
			if index > 0 && edgeCounts[block.Name] == nil {
				edits = append(edits, removeSpan(at.text, block.Span))
				continue
			}
			for _, instruction := range block.Instructions {
				if instruction.Opcode == "phi" {
					edits = append(edits, removeIncomingValues(instruction, edgeCounts[block.Name]))
				}
			}
		}
		rewrites = append(rewrites, applyEdits(at.text, edits))
	}
	return rewrites
}

// countReachableEdges returns, for each block that stays reachable if at branches only to label, the
// number of edges from each of its predecessors.
func countReachableEdges(at location, label string) map[string]map[string]int {
	successors := map[string][]string{}
	for _, block := range at.function.Blocks {
		if count := len(block.Instructions); count > 0 {
			successors[block.Name] = block.Instructions[count-1].Labels
		}
	}
	successors[at.block.Name] = []string{label}
	edgeCounts := map[string]map[string]int{}
	for queue := []string{at.function.Blocks[0].Name}; len(queue) > 0; queue = queue[1:] {
		for _, successor := range successors[queue[0]] {
			if edgeCounts[successor] == nil {
				edgeCounts[successor], queue = map[string]int{}, append(queue, successor)
			}
			edgeCounts[successor][queue[0]]++
		}
	}
	return edgeCounts
}

var incomingValuePattern = lazyregexp.New(`\[[^\[\]]*, *%[^\[\]]*\]`)

// removeIncomingValues returns the edit that leaves phi one value for each edge in edgeCounts.
func removeIncomingValues(phi *llvmir.Instruction, edgeCounts map[string]int) edit {
	spans := incomingValuePattern().FindAllStringIndex(phi.Text, -1)
	if len(spans) != len(phi.Labels) || len(spans) == 0 {
		return edit{}
	}
	var kept []string
	keptCounts := map[string]int{}
	for index, label := range phi.Labels {
		if keptCounts[label] < edgeCounts[label] {
			keptCounts[label]++
			kept = append(kept, phi.Text[spans[index][0]:spans[index][1]])
		}
	}
	return edit{from: phi.Span.Start + spans[0][0], to: phi.Span.Start + spans[len(spans)-1][1], replacement: strings.Join(kept, ", ")}
}
