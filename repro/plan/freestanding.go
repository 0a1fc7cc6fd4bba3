package plan

import (
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/freestanding"
)

// lacksCLibrary reports whether the machine of b has a simulator, and no cross gcc whose C library clang could link.
func (p Planner) lacksCLibrary(b BuildPlan) bool {
	machine, isKnown := p.findMachine(b.Triple)
	return isKnown && !p.isHost(b.Triple) && !p.isWasm(b) && !slices.Contains(p.Inventory.CrossTriples, machine.GNU)
}

// ListRuntimeFiles returns the minimal C library that the program of b is linked with, or nil if it does not use that library.
func (p Planner) ListRuntimeFiles(b BuildPlan) []repro.File {
	if !b.Executes || !command.IsClang(b.Last().Tool) || len(b.ProgramArgs) > 0 || !p.lacksCLibrary(b) {
		return nil
	}
	machine, _ := p.findMachine(b.Triple)
	if files, isSupported := freestanding.ListFiles(machine.GNU, b.Files); isSupported {
		return files
	}
	return nil
}
