package plan

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// ForToolchain returns b as chain can run it. If chain has assertions and no clang, and b should crash in one of LLVM's
// passes, a release's clang makes the IR, and the opt and llc of chain do the rest.
func (p Planner) ForToolchain(b BuildPlan, chain toolchain.Toolchain) BuildPlan {
	_, hasClang := chain.Tools["clang"]
	_, hasOpt := chain.Tools["opt"]
	if b.ReportedCrash == nil || hasClang || !chain.Assertions || len(b.Commands) > 1 || !command.IsClang(b.Commands[0].Tool) {
		return b
	}
	extension := command.ResolveOutputExtension(b.Last())
	if len(b.Last().Inputs) != 1 || b.Language == repro.Assembly || extension != ".s" && extension != ".o" ||
		slices.Contains(b.Flags(), "-fsyntax-only") {
		return b
	}
	llc := b.newBackendCommand(b.isPositionIndependent())
	split := b.ToIR()
	if hasOpt && !b.IsUnoptimized() && b.ReportedCrash.IsInOptimizer() {
		split = split.With("-Xclang", "-disable-llvm-passes")
		split = split.appendCommand("opt", slices.DeleteFunc(slices.Clone(llc.Flags), func(flag string) bool {
			return text.HasPrefix(flag, "-filetype", "-global-isel", "-relocation-model")
		})...)
	}
	return split.appendCommand("llc", llc.Flags...).withGap(repro.NewNote(repro.FrontEndReplaced, chain.Name))
}

// isPositionIndependent reports whether clang generates position-independent code for b, as it does by default on Linux.
func (b BuildPlan) isPositionIndependent() bool {
	isDefault := b.Triple == "" || text.ContainsAny(b.Triple, "linux", "apple", "bsd")
	for _, flag := range slices.Backward(b.Flags()) {
		if name, isNegated := strings.CutPrefix(strings.ToLower(flag), "-fno-"); isNegated && (name == "pic" || name == "pie") {
			return false
		} else if name == "-fpic" || name == "-fpie" {
			return true
		}
	}
	return isDefault
}
