package experiment

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro/llvmir"
	"github.com/backend-triage/triagebot/repro/plan"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// copyOpcodes move values and compute nothing.
var copyOpcodes = []string{"load", "store", "ret", "phi", "bitcast", "shufflevector", "insertelement", "extractelement"}

// floatingPointUse records which kinds of floating-point operation a module has.
type floatingPointUse struct{ hasAny, hasVector, hasProduct bool }

func findFloatingPointUse(module *llvmir.Module) floatingPointUse {
	var use floatingPointUse
	for _, function := range module.Functions {
		for instruction := range function.Instructions() {
			types := []*llvmir.Type{instruction.Type}
			for _, operand := range instruction.Operands {
				types = append(types, operand.Type)
			}
			isCopy := slices.Contains(copyOpcodes, instruction.Opcode)
			for _, t := range types {
				if t != nil && t.Scalar().Kind == llvmir.FloatKind {
					use.hasAny, use.hasVector = true, use.hasVector || t.Kind == llvmir.VectorKind && !isCopy
				}
			}
			use.hasProduct = use.hasProduct || instruction.Opcode == "fmul"
		}
	}
	return use
}

// findFloatingPointHazard returns why correct code for module may compute other floating-point
// results than the IR, or "". machine is the GNU triple of buildPlan's target.
func findFloatingPointHazard(buildPlan plan.BuildPlan, machine string, module *llvmir.Module) string {
	use, flags := findFloatingPointUse(module), strings.Join(buildPlan.Flags(), " ")
	isRelaxed := text.ContainsAny(flags, "fp-contract=fast", "unsafe-fp-math", "-fp-math", "fp-mad", "fast-recip")
	isGCC := buildPlan.Family() == toolchain.GCC
	switch {
	case !use.hasAny:
		return ""
	case buildPlan.Last().Tool == "llc" && isRelaxed, isGCC && buildPlan.AllowsRounding():
		return "the flags allow other floating-point results"
	case isGCC && use.hasProduct && !strings.Contains(flags, "-ffp-contract=off"):
		return "GCC may fuse floating-point operations"
	case strings.HasPrefix(machine, "i686") && (isGCC || !text.ContainsAny(flags+module.Text, "sse2", "sse3", "sse4", "avx")),
		text.ContainsAny(flags+module.Text, "-mattr=-sse", ",-sse2", `"-sse`, "-mno-sse", "fpmath=387"):
		return "x87 instructions compute with excess precision"
	case strings.HasPrefix(machine, "arm") && (use.hasVector || strings.Contains(flags, "neonfp")):
		return "NEON instructions flush subnormal numbers to zero"
	case strings.HasPrefix(machine, "powerpc") && !strings.HasPrefix(machine, "powerpc64le") && use.hasVector:
		return "AltiVec instructions may flush subnormal numbers to zero"
	}
	return ""
}
