package plan

import (
	"slices"
	"testing"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

func TestListToolchainsSkipsBuildWithoutBackend(t *testing.T) {
	newToolchain := func(name string, architectures ...string) toolchain.Toolchain {
		tools := map[string]toolchain.Tool{"llc": {}}
		return toolchain.Toolchain{Name: name, Family: toolchain.LLVM, Architectures: architectures, Tools: tools}
	}
	planner := Planner{Catalogue: target.Builtin(), Inventory: toolchain.Inventory{GOARCH: "amd64", Toolchains: []toolchain.Toolchain{
		newToolchain("old", "x86-64", "systemz"), newToolchain("new", "x86-64", "systemz", "loongarch64"),
		newToolchain("partial", "x86-64"),
	}}}
	for triple, expected := range map[string][]string{
		"":                {"old", "new", "partial"},
		"s390x-linux-gnu": {"old", "new"},
		"loongarch64":     {"old", "new"},
		"m68k":            {"old", "new", "partial"},
	} {
		chains, _ := planner.ListToolchains(BuildPlan{Triple: triple, Script: repro.Script{Commands: []repro.Command{{Tool: "llc"}}}})
		var names []string
		for _, chain := range chains {
			names = append(names, chain.Name)
		}
		if !slices.Equal(names, expected) {
			t.Errorf("triple %q: got %v, expected %v", triple, names, expected)
		}
	}
}
