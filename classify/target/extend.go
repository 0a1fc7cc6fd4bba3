package target

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Extend returns a copy of c that is extended with additions.
//
// An entry with a new id is a new target, and its id is one of its names. An
// entry with a known id adds its words, paths and features to that target; its
// machines, name and triples take precedence over the existing ones.
func (c *Catalogue) Extend(additions []Target) (*Catalogue, error) {
	extended := &Catalogue{targets: slices.Clone(c.targets)}
	for _, addition := range additions {
		if err := addition.validate(); err != nil {
			return nil, fmt.Errorf("target %q: %w", addition.ID, err)
		}
		if _, known := extended.FindByID(addition.ID); !known {
			extended.targets = append(extended.targets, Target{ID: addition.ID, Name: addition.ID, Names: []string{addition.ID}})
		}
		t, _ := extended.FindByID(addition.ID)
		t.merge(addition)
	}
	return newCatalogue(extended.targets), nil
}

func (t *Target) validate() error {
	if t.ID == "" || strings.Trim(t.ID, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return errors.New("an id consists of lower-case letters, digits, - and _")
	}
	words := slices.Concat(slices.Collect(maps.Values(t.Features))...)
	for _, list := range t.getWordLists() {
		words = append(words, *list...)
	}
	slices.Sort(words)
	// The classifier finds a word by its first letters or digits.
	validWordPattern := regexp.MustCompile(`^[^*[:alnum:]]*([[:alnum:]]+([^*[:alnum:]][^*]*)?|` +
		`([[:alnum:]]{3,}|[[:alnum:]]+[^*[:alnum:]][^*]*)\*)$`)
	for _, word := range words {
		if !validWordPattern.MatchString(word) {
			return fmt.Errorf(`%q cannot be matched: a word needs an ASCII letter or digit, `+
				`and "*" may only end it, after at least three`, word)
		}
	}
	for _, m := range t.Machines {
		for _, choice := range m.CPUs {
			if _, err := regexp.Compile(choice.Flag); err != nil {
				return fmt.Errorf("flag of the CPU %q: %w", choice.CPU, err)
			}
		}
	}
	return nil
}

// merge adds addition to t. It copies slices and maps, because t shares them with another catalogue.
func (t *Target) merge(addition Target) {
	t.Name, t.Triple, t.GNU = cmp.Or(addition.Name, t.Name), cmp.Or(addition.Triple, t.Triple), cmp.Or(addition.GNU, t.GNU)
	t.Host, t.Device = t.Host || addition.Host, t.Device || addition.Device
	t.Machines = slices.Concat(addition.Machines, t.Machines)
	added := addition.getWordLists()
	for key, list := range t.getWordLists() {
		*list = slices.Concat(*list, *added[key])
	}
	features := map[string][]string{}
	maps.Copy(features, t.Features)
	for name, words := range addition.Features {
		features[name] = slices.Concat(features[name], words)
	}
	t.Features = features
}
