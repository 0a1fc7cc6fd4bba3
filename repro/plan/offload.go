package plan

import (
	"cmp"
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

var deviceTriples = map[repro.Language]string{repro.CUDA: "nvptx64", repro.HIP: "amdgcn"}

// listOffloadSides returns the device and the host compilation of a CUDA or HIP source, unless its command selects one.
// Neither needs a vendor's SDK. Any other build plan is returned as it is.
func (b BuildPlan) listOffloadSides() []BuildPlan {
	hasFlag := func(flags ...string) bool {
		return slices.ContainsFunc(b.Flags(), func(flag string) bool { return slices.Contains(flags, flag) })
	}
	if hasFlag("-xcuda") {
		b.Language = repro.CUDA
	} else if hasFlag("-xhip") {
		b.Language = repro.HIP
	}
	if !command.IsClang(b.Commands[0].Tool) || deviceTriples[b.Language] == "" {
		return []BuildPlan{b}
	}
	flags := []string{"-nogpuinc", "-nogpulib", "-S"}
	for _, space := range []string{"global", "device", "host", "shared", "constant"} {
		if keyword := "__" + space + "__"; b.Contains(keyword) && !b.Contains("#define "+keyword) {
			flags = append(flags, "-D"+keyword+"=__attribute__(("+space+"))")
		}
	}
	selectSide := func(flag, triple string) BuildPlan {
		side := b.Without(matchFlags("-c")).With(append([]string{flag}, flags...)...).renameOutput()
		side.Triple = triple
		return side
	}
	device := selectSide("--cuda-device-only", deviceTriples[b.Language])
	host := selectSide("--cuda-host-only", cmp.Or(command.FindFlagValue(b.Flags(), "target"), b.Triple))
	host.IsOffloadHost = true
	switch {
	case hasFlag("--cuda-device-only", "--offload-device-only"):
		return []BuildPlan{device}
	case hasFlag("--cuda-host-only", "--offload-host-only"):
		return []BuildPlan{host}
	}
	return []BuildPlan{device, host}
}
