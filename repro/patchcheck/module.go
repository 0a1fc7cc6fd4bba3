package patchcheck

import (
	"strings"

	"github.com/backend-triage/triagebot/repro/llvmir"
)

// A testModule is the text of an IR test without its comment lines, split at the definitions of functions. A test may have
// thousands, of which some may use syntax that no installed release reads.
type testModule struct {
	// names lists the functions in order, and definitions has the text of each.
	names       []string
	definitions map[string]string
	// rest is everything else.
	rest string
}

func parseTestModule(source string) *testModule {
	var code, rest strings.Builder
	for line := range strings.Lines(source) {
		if trimmed := strings.TrimSpace(line); trimmed != "" && trimmed[0] != ';' {
			code.WriteString(line)
		}
	}
	module, text, offset := &testModule{definitions: map[string]string{}}, code.String(), 0
	for _, definition := range llvmir.FindDefinitions(text) {
		rest.WriteString(strings.TrimPrefix(text[offset:definition.Span.Start], "\n"))
		module.names = append(module.names, definition.Name)
		module.definitions[definition.Name], offset = text[definition.Span.Start:definition.Span.End]+"\n\n", definition.Span.End
	}
	module.rest = rest.String() + strings.TrimPrefix(text[offset:], "\n")
	return module
}

// extractFunction returns the module without the definitions that neither the named function nor the rest refers to.
func (m *testModule) extractFunction(name string) string {
	isKept := map[string]bool{name: true}
	texts := []string{m.rest + "\n", m.definitions[name]}
	for index := 0; index < len(texts); index++ {
		for _, global := range llvmir.ListGlobalNames(texts[index]) {
			if definition, isDefined := m.definitions[global]; isDefined && !isKept[global] {
				isKept[global], texts = true, append(texts, definition)
			}
		}
	}
	return strings.TrimLeft(strings.Join(texts, ""), "\n")
}
