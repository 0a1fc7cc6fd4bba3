package extract

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

// Text that only one family's compilers print in a diagnostic.
var (
	gccStyle = []string{": In function ", "[-Werror=", "[-fpermissive]", "cc1: ", "cc1plus: ", "collect2: ", "during RTL pass",
		"during GIMPLE pass", ": error: ‘"}
	llvmStyle = []string{" error generated.", " errors generated.", "[-Werror,", "LLVM ERROR", "Stack dump:", "clang: error",
		"clang++: error", "error in backend", "<inline asm>:"}
)

// detectFamily returns the project that a report is about. The evidence is, in order: GCC's crash message, the commands
// on GCC's tracker, the tracker, all commands, the style of the diagnostics, and the name that the report uses most.
func detectFamily(thread ingest.Thread, reporterScripts []repro.Script, found *repro.Reproducer) (family string, isGuessed bool) {
	first := &thread.Messages[0]
	address := strings.ToLower(thread.ID + " " + thread.URL)
	isGCCTracker := strings.EqualFold(first.Fields.Product, "gcc") || strings.HasPrefix(address, "gcc-") ||
		strings.Contains(address, "gcc.gnu.org/bugzilla")
	scriptCounts := map[string]int{}
	for _, script := range found.Scripts {
		scriptCounts[command.DetectFamily(script.Commands)]++
	}
	hasIR := slices.ContainsFunc(found.Sources, func(s repro.Source) bool { return s.Language == repro.IR || s.Language == repro.MIR })
	switch {
	case strings.Contains(first.Text, "internal compiler error: ") && !strings.Contains(first.Text, "error: internal compiler error"):
		return "gcc", false
	case isGCCTracker && usesOnlyLLVM(reporterScripts):
		return "llvm", false
	case isGCCTracker:
		return "gcc", false
	case len(scriptCounts) == 1 && scriptCounts["binutils"] > 0 && !hasIR && !strings.Contains(address, "llvm"):
		return "binutils", false
	}
	gcc, llvm := scriptCounts["gcc"], scriptCounts["llvm"]
	if hasGCCStyle := text.ContainsAny(first.Text, gccStyle...); (gcc == 0) == (llvm == 0) && !hasIR &&
		hasGCCStyle != text.ContainsAny(first.Text, llvmStyle...) && !strings.Contains(address, "llvm") {
		return map[bool]string{true: "gcc", false: "llvm"}[hasGCCStyle], false
	}
	for _, content := range []string{thread.Title, first.Text} {
		if (gcc == 0) == (llvm == 0) {
			gcc, llvm = countFamilyNames(strings.ToLower(content))
		}
	}
	// LLVM's reporters often compare with GCC, and GCC's reports mostly come through its tracker.
	if gcc > 2*llvm && (len(found.Scripts) > 0 || !strings.Contains(address, "llvm")) {
		return "gcc", false
	}
	return "llvm", llvm == 0 && !hasIR && !strings.Contains(address, "llvm")
}

func countFamilyNames(content string) (gcc, llvm int) {
	gcc = strings.Count(content, "gcc") + strings.Count(content, "g++") - strings.Count(content, "clang++") - strings.Count(content, "gcc-")
	return gcc, strings.Count(content, "clang") + strings.Count(content, "llvm") + strings.Count(content, "llc")
}

// usesOnlyLLVM reports whether reporterScripts has a failing command that runs LLVM, and none that runs only GCC.
// It ignores a command without an input in a sentence, since GCC's reporters often mention clang for comparison.
func usesOnlyLLVM(reporterScripts []repro.Script) bool {
	hasLLVM := false
	for _, script := range reporterScripts {
		switch family := command.DetectFamily(script.Commands); {
		case script.Mark == repro.Good, family == "binutils":
		case family == "gcc":
			return false
		case script.Origin != repro.FromProse || len(script.Commands[0].Inputs) > 0:
			hasLLVM = true
		}
	}
	return hasLLVM
}
