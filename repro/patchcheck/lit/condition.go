package lit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/patchcheck/suite"
)

// features evaluates lit's boolean expressions for one toolchain on this machine.
type features struct{ suite.Environment }

func (f features) getDefaultTriple() string {
	if f.Planner.Inventory.GOARCH == "arm64" {
		return "aarch64-unknown-linux-gnu"
	}
	return "x86_64-unknown-linux-gnu"
}

func (f features) lookUp(name string) suite.Truth {
	if backend, isBackend := strings.CutSuffix(name, "-registered-target"); isBackend {
		expected, isKnown := f.Planner.Catalogue.FindByID(strings.Replace(backend, "webassembly", "wasm", 1))
		if !isKnown {
			return suite.Unknown
		}
		return suite.NewTruth(len(f.Toolchain.Architectures) == 0 || slices.ContainsFunc(f.Toolchain.Architectures, func(name string) bool {
			registered, _ := f.Planner.Catalogue.FindByTriple(name)
			return registered == expected
		}))
	}
	if pattern, isTarget := strings.CutPrefix(name, "target="); isTarget {
		return matchFeature(pattern, f.getDefaultTriple())
	}
	switch name {
	case "asserts":
		return suite.NewTruth(f.Toolchain.Assertions)
	case "true", "*", "shell", "native", "default_triple", "object-emission", "system-linux", "llvm-64-bits",
		"host-byteorder-little-endian":
		return suite.True
	case "expensive_checks", "asan", "msan", "ubsan", "hwasan", "tsan":
		return suite.False
	}
	if strings.HasPrefix(name, "system-") {
		return suite.False
	}
	return suite.Unknown
}

// matchFeature matches value against pattern, whose parts between double braces are regular expressions.
func matchFeature(pattern, value string) suite.Truth {
	expression := ""
	for pattern != "" {
		literal, rest, _ := strings.Cut(pattern, "{{")
		var inner string
		inner, pattern, _ = strings.Cut(rest, "}}")
		expression += regexp.QuoteMeta(literal) + "(?:" + inner + ")"
	}
	compiled, err := regexp.Compile("^" + expression + "$")
	if err != nil {
		return suite.Unknown
	}
	return suite.NewTruth(compiled.MatchString(value))
}

// evaluate returns the value of expression, which is unknown if it is malformed.
func (f features) evaluate(expression string) suite.Truth {
	const maxTokenCount = 256
	parser := conditionParser{features: f, tokens: tokenPattern().FindAllString(expression, maxTokenCount)}
	if len(parser.tokens) == maxTokenCount {
		return suite.Unknown
	}
	value := parser.parseDisjunction()
	if parser.isMalformed || len(parser.tokens) > 0 {
		return suite.Unknown
	}
	return value
}

type conditionParser struct {
	features
	tokens      []string
	isMalformed bool
}

func (p *conditionParser) acceptToken(token string) bool {
	if len(p.tokens) == 0 || p.tokens[0] != token {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *conditionParser) parseDisjunction() suite.Truth {
	value := p.parseConjunction()
	for p.acceptToken("||") {
		value = max(value, p.parseConjunction())
	}
	return value
}

func (p *conditionParser) parseConjunction() suite.Truth {
	value := p.parseOperand()
	for p.acceptToken("&&") {
		value = min(value, p.parseOperand())
	}
	return value
}

func (p *conditionParser) parseOperand() suite.Truth {
	switch {
	case p.acceptToken("!"):
		return -p.parseOperand()
	case p.acceptToken("("):
		value := p.parseDisjunction()
		p.isMalformed = !p.acceptToken(")") || p.isMalformed
		return value
	case len(p.tokens) == 0:
		p.isMalformed = true
		return suite.Unknown
	}
	name := p.tokens[0]
	p.tokens = p.tokens[1:]
	return p.lookUp(name)
}

// checkConditions returns the result of a test that REQUIRES, UNSUPPORTED or XFAIL may exclude. isExcluded is false if it can run.
func (f features) checkConditions(script Script) (_ suite.Result, isExcluded bool) {
	for _, directive := range script {
		expected, code := suite.False, repro.TestRequirementUnmet
		switch directive.Keyword {
		case "REQUIRES":
			expected = suite.True
		case "XFAIL":
			code = repro.TestExpectedToFail
		case "UNSUPPORTED":
		default:
			continue
		}
		for expression := range strings.SplitSeq(directive.Text, ",") {
			if strings.TrimSpace(expression) != "" && f.evaluate(expression) != expected {
				result := suite.NewUnusable(code, directive.Keyword+": "+strings.TrimSpace(expression))
				result.Line = directive.Line
				return result, true
			}
		}
	}
	return suite.Result{}, false
}

// expandConditionals resolves each "%if" in text whose condition is known.
func (f features) expandConditionals(text string) string {
	return conditionalPattern().ReplaceAllStringFunc(text, func(conditional string) string {
		match := conditionalPattern().FindStringSubmatch(conditional)
		switch f.evaluate(match[1]) {
		case suite.True:
			return match[2]
		case suite.False:
			return match[3]
		default:
			return conditional
		}
	})
}
