// Package plan turns the contents of a report into jobs. It pairs commands with
// sources, fills in what the reporter left implicit, and says which toolchains
// can run the result. It starts no process.
package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/crash"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Planner plans for one machine's tools.
type Planner struct {
	Catalogue *target.Catalogue
	Inventory toolchain.Inventory
	// OnlyToolchains names the releases to compare, unless it is empty. The others may still link.
	OnlyToolchains []string
	// Hardware names the hardware that runs programs of its architecture. Without it they run here.
	Hardware repro.Requirements
}

// BuildPlan is a script bound to its files, with every input and output named.
// Its methods return changed copies.
type BuildPlan struct {
	repro.Script
	Files []repro.File
	// Language is that of the first file.
	Language repro.Language
	// Triple is empty for this machine's own.
	Triple string
	// IsTargetCertain is false if Triple is only the default of the report's backend.
	IsTargetCertain bool
	// IsOffloadHost is true for the host compilation of a CUDA or HIP source.
	IsOffloadHost bool
	// OmitsImpliedFlags is true for a guess that lacks a CPU or feature which the report implies. That alone can crash a backend.
	OmitsImpliedFlags bool
	// ReportedCrash is the crash that the build plan should show, if it is one in LLVM's passes. See [Planner.ForToolchain].
	ReportedCrash *crash.Crash
	// Gaps list how the build plan differs from the reporter's configuration.
	Gaps []repro.Gap
	// Notes list what was inferred from the rest of the report.
	Notes []repro.Note
}

// Family is the project whose releases are compared. The other family's tools may still be used, as when gcc links llc's object.
func (b BuildPlan) Family() toolchain.Family {
	return toolchain.Family(command.DetectFamily(b.Commands))
}

// Last returns the command that writes the final output.
func (b BuildPlan) Last() repro.Command { return b.Commands[len(b.Commands)-1] }

// Flags returns the flags of all commands.
func (b BuildPlan) Flags() []string {
	var flags []string
	for _, c := range b.Commands {
		flags = append(flags, c.Flags...)
	}
	return flags
}

// Level returns the optimization flag in force on the first command.
func (b BuildPlan) Level() string {
	for _, flag := range slices.Backward(b.Commands[0].Flags) {
		if isLevel(flag) {
			return flag
		}
	}
	if command.IsDriver(b.Commands[0].Tool) {
		return "-O0"
	}
	return "-O2"
}

func isLevel(flag string) bool {
	return strings.HasPrefix(flag, "-O") && len(flag) <= len("-Ofast") && flag != "-ObjC"
}

// With adds flags to every command that runs the same kind of tool as the first. A new level replaces the old.
func (b BuildPlan) With(flags ...string) BuildPlan {
	first := b.Commands[0].Tool
	return b.edit(func(c *repro.Command) {
		if c.Tool != first && (!command.IsDriver(c.Tool) || !command.IsDriver(first)) {
			return
		}
		// A level takes the index of the one that it replaces, so that equal builds have equal commands.
		if levelIndex, index := slices.IndexFunc(flags, isLevel), slices.IndexFunc(c.Flags, isLevel); levelIndex >= 0 && index >= 0 {
			c.Flags = slices.Insert(slices.DeleteFunc(c.Flags, isLevel), index, flags[levelIndex])
		}
		for _, option := range command.GroupOptions(c.Tool, flags) {
			if len(option) > 1 || !slices.Contains(c.Flags, option[0]) {
				c.Flags = append(c.Flags, option...)
			}
		}
	})
}

// Without removes the options that match.
func (b BuildPlan) Without(match func(command.Option) bool) BuildPlan {
	return b.edit(func(c *repro.Command) {
		c.Flags = slices.Concat(slices.DeleteFunc(command.GroupOptions(c.Tool, c.Flags), match)...)
	})
}

func (b BuildPlan) edit(change func(*repro.Command)) BuildPlan {
	b.Commands = slices.Clone(b.Commands)
	for i := range b.Commands {
		b.Commands[i].Flags = slices.Clone(b.Commands[i].Flags)
		change(&b.Commands[i])
	}
	return b
}

// withGap records a difference from the reporter's configuration.
func (b BuildPlan) withGap(note repro.Note) BuildPlan {
	b.Gaps = append(slices.Clip(b.Gaps), repro.Gap{Note: note, Kind: repro.ConfigurationGap})
	return b
}

func (b BuildPlan) withNote(note repro.Note) BuildPlan {
	b.Notes = append(slices.Clip(b.Notes), note)
	return b
}

// withReplacedTriple returns b for triple, and records that the reporter's was another.
func (b BuildPlan) withReplacedTriple(triple string) BuildPlan {
	return b.ForTriple(triple).withGap(repro.NewNote(repro.TripleReplaced, triple).WithQuote(b.Triple))
}

// Contains reports whether any file contains any of texts.
func (b BuildPlan) Contains(texts ...string) bool {
	return slices.ContainsFunc(b.Files, func(file repro.File) bool { return text.ContainsAny(file.Content, texts...) })
}

// Uses reports whether one of b's files has the content of file.
func (b BuildPlan) Uses(file repro.File) bool {
	return slices.ContainsFunc(b.Files, func(own repro.File) bool { return own.Content == file.Content })
}

// computeKey is equal for build plans that compile the same text in the same way.
func (b BuildPlan) computeKey() string {
	var key strings.Builder
	for _, c := range b.Commands {
		flags := slices.DeleteFunc(slices.Clone(c.Flags), isLevel)
		slices.Sort(flags)
		fmt.Fprintln(&key, c.Tool, flags)
	}
	key.WriteString(b.Level() + b.Triple)
	for _, file := range b.Files {
		key.WriteString(file.Content)
	}
	return key.String()
}

func matchPrefixes(prefixes ...string) func(command.Option) bool {
	return func(option command.Option) bool { return text.HasPrefix(option[0], prefixes...) }
}

func matchFlags(flags ...string) func(command.Option) bool {
	return func(option command.Option) bool { return slices.Contains(flags, option[0]) }
}

// OtherFamily returns GCC for LLVM, and LLVM for GCC.
func OtherFamily(family toolchain.Family) toolchain.Family {
	if family == toolchain.LLVM {
		return toolchain.GCC
	}
	return toolchain.LLVM
}
