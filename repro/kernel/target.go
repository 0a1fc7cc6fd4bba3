package kernel

import (
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// Target is what a listing was compiled for.
type Target struct {
	Triple, Processor string
	// Features are in the notation of -mattr, such as "+ptx70".
	Features []string
}

var (
	ptxTargetPattern    = lazyregexp.New(`(?m)^\.version (\d+)\.(\d)\n\.target (sm_\w+)`)
	amdgpuTargetPattern = lazyregexp.New(`\.amdgcn_target "(amdgcn-amd-amdhsa)-\w*-([\w-]+?)((?::\w+[+-])*)"`)
)

// ReadTarget returns the target that a PTX or amdhsa listing declares, or the zero value.
func ReadTarget(listing string) Target {
	if match := ptxTargetPattern().FindStringSubmatch(listing); match != nil {
		return Target{Triple: "nvptx64-nvidia-cuda", Processor: match[3], Features: []string{"+ptx" + match[1] + match[2]}}
	}
	match := amdgpuTargetPattern().FindStringSubmatch(listing)
	if match == nil {
		return Target{}
	}
	target := Target{Triple: match[1], Processor: match[2]}
	for _, feature := range strings.Split(match[3], ":")[1:] { // As in gfx90a:xnack-.
		target.Features = append(target.Features, feature[len(feature)-1:]+feature[:len(feature)-1])
	}
	return target
}

// ListFlags returns the flags of llc and llvm-mc that select the processor and its features.
func (t Target) ListFlags() []string {
	flags := []string{"-mcpu=" + t.Processor}
	if len(t.Features) > 0 {
		flags = append(flags, "-mattr="+strings.Join(t.Features, ","))
	}
	return flags
}
