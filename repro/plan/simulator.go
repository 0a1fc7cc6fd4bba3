package plan

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// simulatorPropertyPattern matches the properties of a simulated CPU that change a program's result, and that qemu has had since 7.2.
var simulatorPropertyPattern = lazyregexp.New(`^(?:rvv_[tm]a_all_1s=(?:true|on)|vlen=(?:128|256|512|1024)|` +
	`sve(?:128|256|512|1024|2048)=on|sve-default-vector-length=(?:16|32|64|128|256))$`)

// selectSimulatorCPU returns qemu's -cpu for b, with the reporter's properties that it can take. dropped lists the others.
func selectSimulatorCPU(machine target.Machine, b BuildPlan) (cpu string, dropped []string) {
	cpu = machine.SelectCPU(b.Flags())
	properties := strings.Split(cpu, ",")
	for _, property := range strings.Split(b.SimulatorCPU, ",")[1:] {
		name, _, _ := strings.Cut(property, "=")
		switch {
		case slices.Contains(properties, property):
		case cpu != "" && simulatorPropertyPattern().MatchString(property):
			properties = append(slices.DeleteFunc(properties, func(own string) bool { return strings.HasPrefix(own, name+"=") }), property)
		case strings.HasPrefix(name, "zve") && slices.Contains(properties, "v=true"): // V includes its subsets.
		default:
			dropped = append(dropped, property)
		}
	}
	return strings.Join(properties, ","), dropped
}

// The RISC-V extensions that reuse encodings of F and D, and a CPU that has one. The first pattern is for flags, and the second
// for the attributes of IR.
const overlappingExtensions = `z[fdh]inx|zcm[pt]|zce|zclsd|xqc|xwchc`

var (
	overlappingFlagPattern      = lazyregexp.New(`[+_](` + overlappingExtensions + `)|=rp2350-(hazard3)`)
	overlappingAttributePattern = lazyregexp.New(`[",]\+(` + overlappingExtensions + `)`)
)

// findMissingSimulator returns a description of the simulator that b needs, or "" if machine's own will do. The simulated
// RISC-V CPU has F and D, so it would execute an overlapping extension's instructions as others, without any fault.
func findMissingSimulator(machine target.Machine, b BuildPlan) string {
	if !strings.HasPrefix(machine.GNU, "riscv") {
		return ""
	}
	match := overlappingFlagPattern().FindStringSubmatch(strings.Join(b.Flags(), " "))
	for i := 0; match == nil && i < len(b.Files); i++ {
		match = overlappingAttributePattern().FindStringSubmatch(b.Files[i].Content)
	}
	if match == nil {
		return ""
	}
	return "a simulator or device for " + strings.Join(match[1:], "")
}
