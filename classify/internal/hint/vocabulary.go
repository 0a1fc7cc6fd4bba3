package hint

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/backend-triage/triagebot/classify/internal/lexicon"
	"github.com/backend-triage/triagebot/classify/target"
)

//go:embed indicators.toml
var indicatorsFile []byte

// lexiconEntry is the value of a lexicon pattern: an indicator, a shared component, or a term of a target.
type lexiconEntry struct {
	indicator Indicator
	target    *target.Target
	// source is the term's Source when it appears in prose.
	source Source
	// rank selects among the entries of one term for one target. The highest wins.
	rank int
	// component is the name of the shared component that the word means.
	component string
}

type match = lexicon.Match[*lexiconEntry]

// Scanner finds hints. It is safe for concurrent use.
type Scanner struct {
	lexicon *lexicon.Lexicon[*lexiconEntry]
	// directories indexes the targets' paths by their last component.
	directories map[string][]targetDirectory
}

// NewScanner indexes a catalogue, which takes about a millisecond.
func NewScanner(catalogue *target.Catalogue) *Scanner {
	const expectedPatterns = 20_000
	scanner := &Scanner{lexicon: lexicon.New[*lexiconEntry](expectedPatterns), directories: map[string][]targetDirectory{}}
	targets := catalogue.All()
	for i := range targets {
		scanner.addTarget(&targets[i])
	}
	var file struct {
		Indicators map[Indicator][]string `toml:"indicators"`
		Components map[string][]string    `toml:"components"`
	}
	if err := toml.Unmarshal(indicatorsFile, &file); err != nil {
		panic(fmt.Sprintf("decoding the embedded indicators.toml: %v", err))
	}
	for _, indicator := range slices.Sorted(maps.Keys(file.Indicators)) {
		scanner.add(file.Indicators[indicator], lexicon.Whole, &lexiconEntry{indicator: indicator})
	}
	for _, name := range slices.Sorted(maps.Keys(file.Components)) {
		scanner.add(file.Components[name], lexicon.Whole, &lexiconEntry{component: name})
	}
	return scanner
}

func (scanner *Scanner) addTarget(t *target.Target) {
	lists := []struct {
		words  []string
		mode   lexicon.Mode
		source Source
	}{
		{t.Mnemonics, lexicon.Whole, Mnemonic},
		{t.Registers, lexicon.Whole, Register},
		{t.Nodes, lexicon.Part, Mnemonic},
		{t.Arches, lexicon.Whole, Triple},
		{t.Extensions, lexicon.Whole, Term},
		{t.Options, lexicon.Whole, Term},
		{t.Words, lexicon.Part, Term},
		{t.Passes, lexicon.Whole, Symbol},
		{t.Symbols, lexicon.Symbol, Symbol},
		{t.CPUs, lexicon.Part, CPU},
		{t.Intrinsics, lexicon.Part, Intrinsic},
		{t.Ambiguous, lexicon.Part, Ambiguous},
		{t.Names, lexicon.Part, Name},
	}
	for rank, list := range lists {
		scanner.add(list.words, list.mode, &lexiconEntry{target: t, source: list.source, rank: rank})
	}
	for _, name := range slices.Sorted(maps.Keys(t.Features)) {
		m := &lexiconEntry{target: t, source: Extension, rank: len(lists)}
		for _, word := range t.Features[name] {
			scanner.lexicon.Add(word, lexicon.Part, m)
			scanner.lexicon.Add("-m"+word, lexicon.Whole, m)
		}
	}
	for _, path := range t.Paths {
		parts := strings.Split(strings.ToLower(strings.Trim(path, "/*")), "/")
		last := parts[len(parts)-1]
		scanner.directories[last] = append(scanner.directories[last], targetDirectory{t, parts})
	}
}

func (scanner *Scanner) add(patterns []string, mode lexicon.Mode, m *lexiconEntry) {
	for _, pattern := range patterns {
		scanner.lexicon.Add(pattern, mode, m)
	}
}
