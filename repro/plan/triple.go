package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

func (p Planner) findExplicitTriple(b BuildPlan) string {
	for _, c := range b.Commands {
		triple := cmp.Or(command.FindFlagValue(c.Flags, "target"), command.FindFlagValue(c.Flags, "mtriple"),
			command.FindFlagValue(c.Flags, "triple"))
		if tool := command.LookUpTool(c.Tool); tool.Role == command.Translator || c.Tool == "llvm-mc" {
			triple = cmp.Or(triple, command.FindFlagValue(c.Flags, "march"), command.FindFlagValue(c.Flags, "arch"))
		}
		if triple != "" {
			return triple
		}
	}
	_, rest, _ := strings.Cut(b.Files[0].Content, "target triple = \"")
	triple, _, _ := strings.Cut(rest, `"`)
	if b.Language.IsCLike() || !isTriple(triple) {
		return ""
	}
	return triple
}

func isTriple(text string) bool {
	return len(text) < 80 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-") == ""
}

// ForTriple returns b for another target.
func (b BuildPlan) ForTriple(triple string) BuildPlan {
	b = b.Without(matchPrefixes("--target=", "-mtriple=", "--mtriple=", "-triple=", "--triple="))
	b.Triple = triple
	return b.edit(func(c *repro.Command) {
		switch {
		case command.IsClang(c.Tool), c.Tool == "flang":
			c.Flags = slices.Insert(c.Flags, 0, "--target="+triple)
		case c.Tool == "llvm-mc":
			c.Flags = slices.Insert(c.Flags, 0, "-triple="+triple)
		case c.Tool == "llc", c.Tool == "opt":
			c.Flags = slices.Insert(slices.DeleteFunc(c.Flags, func(flag string) bool {
				return strings.Contains(flag, "-march=")
			}), 0, "-mtriple="+triple)
		}
	})
}

// FindTarget returns the backend that a build plan compiles for.
func (p Planner) FindTarget(b BuildPlan) (*target.Target, bool) {
	machine, _ := p.findMachine(b.Triple)
	return p.Catalogue.FindByTriple(cmp.Or(b.Triple, machine.GNU))
}

// findMachine finds the machine of a triple, and this one for an empty triple.
func (p Planner) findMachine(triple string) (target.Machine, bool) {
	if triple != "" {
		return p.Catalogue.FindMachine(triple)
	}
	for _, backend := range p.Catalogue.All() {
		for _, machine := range backend.Machines {
			if machine.GOARCH == p.Inventory.GOARCH {
				return machine, true
			}
		}
	}
	return target.Machine{}, false
}

func (p Planner) isHost(triple string) bool {
	machine, ok := p.findMachine(triple)
	return triple == "" || ok && machine.GOARCH == p.Inventory.GOARCH
}

// selectGCC names the gcc, or the tool of binutils, that compiles for a triple, such as "s390x-linux-gnu-g++". Bare-metal and
// musl triples share a compiler with the GNU one, and a 32-bit mode with its 64-bit one.
func (p Planner) selectGCC(tool, triple string) (name string, flags []string) {
	// readelf and nm read the ELF files of any architecture.
	if p.isHost(triple) || tool == "readelf" || tool == "nm" {
		return tool, nil
	}
	exact := triple + "-" + tool
	machine, _ := p.findMachine(triple)
	backend, known := p.Catalogue.FindByTriple(triple)
	if _, installed := p.findNewestWithTool(exact); installed || !known {
		return exact, nil
	}
	if machine.GOARCH == "386" && p.Inventory.GOARCH == "amd64" && command.IsGCC(tool) {
		return tool, []string{"-m32"}
	}
	if strings.HasPrefix(triple, "riscv32") {
		return backend.GNU + "-" + tool, nil
	}
	return cmp.Or(machine.GNU, backend.GNU, triple) + "-" + tool, nil
}
