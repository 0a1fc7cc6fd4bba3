package testinput

import (
	"math/big"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/llvmir/execution"
)

// Hints are the values that a report mentions. A wrong hint costs only one useless input.
type Hints struct {
	// assignments maps a variable's name to the literals of its first assignment, such as `%x = #x0f (15)`.
	assignments map[string][]string
	// tuples are lists of literals in brackets, such as the arguments in `f(0.0, -0.0)`.
	tuples  [][]string
	numbers []string
}

const (
	literalSyntax = `(?:[-+]?(?:[0#]x[0-9a-fA-F]{1,64}|\d{1,80}(?:\.\d{0,40})?(?:e[-+]?\d{1,4})?` +
		`|\b(?i:inf|nan)\b)|\b(?:true|false|poison)\b)`
	maxHintCount = 32
	maxHintText  = 1 << 16
)

var (
	literalPattern     = lazyregexp.New(literalSyntax)
	proseWordPattern   = lazyregexp.New(`[-+#%@.\w]+`)
	assignmentPattern  = lazyregexp.New(`([\w.]+)\s*==?\s*(<[^<>\n]*>|` + literalSyntax + `)`)
	tuplePattern       = lazyregexp.New(`[(<{\[]((?:\s*(?:\w+ )?` + literalSyntax + `[uUlLfF]*\s*,?)+)[)>}\]]`)
	instructionPattern = lazyregexp.New(`(?m)^\s*(?:%\S+ = [a-z]+|store|ret) .*`)
	// annotationPattern matches what Alive2 and IR add around a literal: "(15, -1)" and "i32 ".
	annotationPattern = lazyregexp.New(`\([^()]*\)|\b(?:i\d+|half|bfloat|float|double) `)
)

// ReadHints finds the values in the text of a report.
func ReadHints(text string) Hints {
	text = text[:min(len(text), maxHintText)]
	listLiterals := func(list string) []string {
		return literalPattern().FindAllString(annotationPattern().ReplaceAllString(list, ""), -1)
	}
	hints := Hints{assignments: map[string][]string{}}
	for _, match := range assignmentPattern().FindAllStringSubmatch(text, -1) {
		if hints.assignments[match[1]] == nil {
			hints.assignments[match[1]] = listLiterals(match[2])
		}
	}
	// The brackets in an instruction hold a constant operand, and not arguments.
	text = instructionPattern().ReplaceAllString(text, "")
	for _, match := range tuplePattern().FindAllStringSubmatch(text, maxHintCount) {
		hints.tuples = append(hints.tuples, listLiterals(match[1]))
	}
	for _, word := range proseWordPattern().FindAllString(text, -1) {
		word = strings.TrimRight(word, ".")
		if literalPattern().FindString(word) == word && len(hints.numbers) < maxHintCount && !slices.Contains(hints.numbers, word) {
			hints.numbers = append(hints.numbers, word)
		}
	}
	return hints
}

func parseInteger(text string) (*big.Int, bool) {
	text = strings.NewReplacer("#x", "0x", "true", "1", "false", "0").Replace(text)
	if strings.Contains(text, "0x") {
		return new(big.Int).SetString(text, 0)
	}
	return new(big.Int).SetString(text, 10)
}

// parseFloat returns nil for NaN and for anything that is not a number.
func parseFloat(text string) *big.Float {
	number, _ := new(big.Float).SetPrec(256).SetString(strings.ToLower(text))
	return number
}

// parseLane converts a literal for the slot. A hexadecimal literal is a bit pattern, even for a floating-point type.
func parseLane(s slot, text string) (execution.Lane, bool) {
	integer, isInteger := parseInteger(text)
	switch {
	case text == "poison":
		return execution.Lane{State: execution.Poison}, s.canBePoison
	case s.pool == nil:
		return execution.Lane{}, false
	case s.pool.format != nil && !strings.Contains(text, "x"):
		return execution.NewLane(s.pool.format.Encode(parseFloat(text)), s.pool.width), true
	case isInteger:
		return execution.NewLane(integer, s.pool.width), true
	}
	return execution.Lane{}, false
}

// generateHintedLanes returns one input from the assignments to parameters, and one from each tuple that fits them.
func (g *generator) generateHintedLanes() [][]execution.Lane {
	var assigned []string
	numericCount := 0
	for index, parameter := range g.function.Parameters {
		literals := g.options.Hints.assignments[parameter.Name]
		if len(literals) != g.laneCounts[index] {
			literals = make([]string, g.laneCounts[index])
		}
		assigned = append(assigned, literals...)
	}
	for _, s := range g.slots[:len(assigned)] {
		if s.pool != nil {
			numericCount++
		}
	}
	var all [][]execution.Lane
	if strings.Join(assigned, "") != "" {
		all = append(all, g.convertLiterals(assigned))
	}
	for _, literals := range g.options.Hints.tuples {
		if len(literals) == numericCount { // The tuple omits the pointers.
			literals = slices.Clone(literals)
			for index, s := range g.slots[:len(assigned)] {
				if s.pool == nil {
					literals = slices.Insert(literals, index, "")
				}
			}
		}
		if len(literals) == len(assigned) && len(literals) > 0 {
			all = append(all, g.convertLiterals(literals))
		}
	}
	return all
}

// convertLiterals gives a slot its first edge value if its literal is empty or unsuitable.
func (g *generator) convertLiterals(literals []string) []execution.Lane {
	lanes, _ := g.selectEdgeLanes(make([]int, len(g.slots)))
	for index, text := range literals {
		if text == "" {
			continue
		}
		if lane, ok := parseLane(g.slots[index], text); ok {
			lanes[index] = lane
		}
	}
	return lanes
}
