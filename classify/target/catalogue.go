package target

import (
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
)

//go:embed data/*.toml
var dataFiles embed.FS

//go:embed data/generated.tsv
var generatedTerms string

// Catalogue is a set of targets. It never changes, and is safe for concurrent use.
type Catalogue struct {
	targets []Target // sorted by id
}

// Builtin returns the catalogue of LLVM's, GCC's, Mesa's and Beignet's backends.
func Builtin() *Catalogue { return loadBuiltin() }

var loadBuiltin = sync.OnceValue(func() *Catalogue {
	targets, err := readTargets()
	if err != nil {
		panic(fmt.Sprintf("decoding the embedded catalogue: %v", err))
	}
	return newCatalogue(targets)
})

func readTargets() ([]Target, error) {
	names, err := fs.Glob(dataFiles, "data/*.toml")
	if err != nil {
		return nil, err
	}
	var targets []Target
	for _, name := range names {
		text, err := dataFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		var file struct {
			Targets []Target `toml:"target"`
		}
		if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&file); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		targets = append(targets, file.Targets...)
	}
	return targets, addGenerated(targets)
}

// addGenerated adds the generated vocabulary, whose lines hold a target's id, a list's key and its words.
func addGenerated(targets []Target) error {
	var lists map[string]*[]string
	previous := ""
	for line := range strings.Lines(generatedTerms) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		id, rest, _ := strings.Cut(strings.TrimSpace(line), "\t")
		key, words, _ := strings.Cut(rest, "\t")
		if id != previous {
			t, ok := (&Catalogue{targets: targets}).FindByID(id)
			if !ok {
				return fmt.Errorf("generated words for the unknown target %q", id)
			}
			lists, previous = t.getWordLists(), id
		}
		list, ok := lists[key]
		if !ok {
			return fmt.Errorf("generated words for the unknown list %q", key)
		}
		*list = slices.AppendSeq(slices.Grow(*list, strings.Count(words, "\t")+1), strings.SplitSeq(words, "\t"))
	}
	return nil
}

func newCatalogue(targets []Target) *Catalogue {
	slices.SortFunc(targets, func(a, b Target) int { return strings.Compare(a.ID, b.ID) })
	return &Catalogue{targets: targets}
}

// All returns the targets in the order of their ids. The caller must not change them.
func (c *Catalogue) All() []Target { return c.targets }

// FindByID finds a target by its id.
func (c *Catalogue) FindByID(id string) (*Target, bool) {
	i := slices.IndexFunc(c.targets, func(t Target) bool { return t.ID == id })
	if i < 0 {
		return nil, false
	}
	return &c.targets[i], true
}

// FindByName finds a target by a name that is used in prose or in a label, such as "RISC-V", "ppc64le" or "ARM".
func (c *Catalogue) FindByName(name string) (*Target, bool) {
	return c.findLongestMatch(strings.ToLower(name), func(t *Target) []string {
		return append([]string{t.ID, t.Name}, t.Names...)
	})
}

// FindByTriple finds the target of a triple, of its architecture component, or of a value of llc's -march.
func (c *Catalogue) FindByTriple(tripleOrArch string) (*Target, bool) {
	return c.findLongestMatch(parseArch(tripleOrArch), func(t *Target) []string { return t.Arches })
}

// FindByCPU finds the target of a value of -mcpu or -march, such as "pwr10", "rv64gc" or "armv8-a+sve".
func (c *Catalogue) FindByCPU(name string) (*Target, bool) {
	name, _, _ = strings.Cut(strings.ToLower(name), "+")
	if t, ok := c.findLongestMatch(name, func(t *Target) []string { return t.CPUs }); ok {
		return t, true
	}
	// gcc also takes -march=x86-64 and -mcpu=powerpc64le.
	return c.findLongestMatch(name, func(t *Target) []string { return t.Arches })
}

// FindMachine finds the machine that runs programs built for a triple.
func (c *Catalogue) FindMachine(triple string) (Machine, bool) {
	if t, ok := c.FindByTriple(triple); ok {
		for _, m := range t.Machines {
			if computeMatchLength(m.Arches, parseArch(triple)) > 0 {
				return m, true
			}
		}
	}
	return Machine{}, false
}

// findLongestMatch returns the target with the longest pattern that matches word.
func (c *Catalogue) findLongestMatch(word string, patterns func(*Target) []string) (*Target, bool) {
	var best *Target
	maxLength := 0
	for i := range c.targets {
		if n := computeMatchLength(patterns(&c.targets[i]), word); n > maxLength {
			best, maxLength = &c.targets[i], n
		}
	}
	return best, best != nil
}

// computeMatchLength returns the length, without "*", of the longest pattern that matches word, or 0 if none matches.
func computeMatchLength(patterns []string, word string) int {
	maxLength := 0
	for _, pattern := range patterns {
		stem, isPrefix := strings.CutSuffix(pattern, "*")
		if strings.EqualFold(stem, word) || isPrefix && strings.HasPrefix(word, strings.ToLower(stem)) {
			maxLength = max(maxLength, len(stem))
		}
	}
	return maxLength
}

func parseArch(triple string) string {
	triple = strings.ToLower(triple)
	if strings.HasPrefix(triple, "x86-64") { // The only architecture name that contains a hyphen.
		return "x86-64"
	}
	arch, _, _ := strings.Cut(triple, "-")
	return arch
}
