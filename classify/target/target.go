// Package target is the catalogue of compiler backends: their names, the terms and paths that refer to them, and the
// machines that run their programs.
//
// The catalogue is data, in the TOML files under data/ and a vocabulary that
// is generated from LLVM and GCC. A project's settings extend it through
// [Catalogue.Extend].
package target

import "strings"

//go:generate go run ./internal/generate

// Target is one backend.
//
// Except in Symbols, letter case does not matter, and a word that ends in "*"
// matches every word with that prefix.
type Target struct {
	ID   string `toml:"id"`
	Name string `toml:"name"`
	// Triple is the default LLVM triple, for a report that names only the target. It is empty if LLVM lacks the target.
	Triple string `toml:"triple"`
	// GNU is the usual prefix of the cross gcc, such as "m68k-linux-gnu".
	GNU string `toml:"gnu"`
	// Host is true when most reporters compile on this target, so its triple is weak evidence.
	Host bool `toml:"host"`
	// Device is true when the code runs on a GPU or another device.
	Device   bool      `toml:"device"`
	Machines []Machine `toml:"machines"`

	// Arches holds the architecture components of triples, and llc's -march names.
	Arches []string `toml:"arches"`
	// Names holds the common names of the target and its drivers.
	Names []string `toml:"names"`
	// Ambiguous holds names that are also ordinary words, such as "arm".
	Ambiguous []string `toml:"ambiguous"`
	// CPUs holds values of -mcpu and -march, and GPU generations.
	CPUs []string `toml:"cpus"`
	// Paths holds sequences of whole path components, such as "config/arc".
	Paths []string `toml:"paths"`
	// Symbols holds case-sensitive prefixes of the backend's class and function names.
	Symbols []string `toml:"symbols"`
	// Intrinsics holds intrinsics, builtins, their types and their headers.
	Intrinsics []string `toml:"intrinsics"`
	// Words holds the target's jargon.
	Words     []string `toml:"words"`
	Registers []string `toml:"registers"`
	// Mnemonics holds instructions, and the intrinsics that are named after them.
	Mnemonics []string `toml:"mnemonics"`
	// Extensions holds values of -mattr.
	Extensions []string `toml:"extensions"`
	// Options holds gcc's -m flags.
	Options []string `toml:"options"`
	// Passes holds the names of passes, as in a stack dump or on the command line.
	Passes []string `toml:"passes"`
	// Nodes holds the names of RTL nodes. DAG nodes, such as X86ISD::CMP, start with a symbol.
	Nodes []string `toml:"nodes"`
	// Features maps the name of an extension to the words that mean it.
	Features map[string][]string `toml:"features"`
}

// getWordLists returns the target's lists of words, by their keys.
func (t *Target) getWordLists() map[string]*[]string {
	return map[string]*[]string{
		"arches": &t.Arches, "names": &t.Names, "ambiguous": &t.Ambiguous, "cpus": &t.CPUs, "paths": &t.Paths,
		"symbols": &t.Symbols, "intrinsics": &t.Intrinsics, "words": &t.Words, "registers": &t.Registers,
		"mnemonics": &t.Mnemonics, "extensions": &t.Extensions, "options": &t.Options, "passes": &t.Passes, "nodes": &t.Nodes,
	}
}

// FindFeature returns the name of the feature that a word or its -m flag means, or "".
func (t *Target) FindFeature(word string) string {
	word = strings.ToLower(strings.TrimPrefix(word, "-m"))
	best, maxLength := "", 0
	for name, patterns := range t.Features {
		if n := computeMatchLength(patterns, word); n > maxLength || n == maxLength && name < best {
			best, maxLength = name, n
		}
	}
	return best
}
