package plan

import (
	"testing"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/repro"
)

func TestOverlappingExtensionIsNotSimulated(t *testing.T) {
	for _, test := range []struct{ flag, source, expected string }{
		{"-mattr=+m,+zdinx", "", "a simulator or device for zdinx"},
		{"-march=rv32imac_zcmp", "", "a simulator or device for zcmp"},
		{"-mcpu=rp2350-hazard3", "", "a simulator or device for hazard3"},
		{"-O2", `attributes #0 = { "target-features"="+m,+zfinx" }`, "a simulator or device for zfinx"},
		{"-mattr=+d,-zcmp", `attributes #0 = { "target-features"="+d,-zfinx" }`, ""},
	} {
		buildPlan := BuildPlan{Files: []repro.File{{Name: "a.ll", Content: test.source}}}
		buildPlan.Commands = []repro.Command{{Tool: "llc", Flags: []string{test.flag}}}
		if got := findMissingSimulator(target.Machine{GNU: "riscv32-linux-gnu"}, buildPlan); got != test.expected {
			t.Errorf("%s %s: got %q, expected %q", test.flag, test.source, got, test.expected)
		}
	}
}
