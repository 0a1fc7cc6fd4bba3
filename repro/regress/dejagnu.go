package regress

import (
	"regexp"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro/plan"
)

// formatDejaGnuHeader returns the DejaGnu directives, and whether they can express the build plan. It adds -w, because the test suite
// treats any warning as a failure.
func formatDejaGnuHeader(b plan.BuildPlan, output string) (string, bool) {
	action := "assemble"
	if b.Executes {
		action = "run"
	} else if slices.Contains(b.Flags(), "-S") || slices.Contains(b.Flags(), "-fsyntax-only") {
		action = "compile"
	}
	if arch, _, _ := strings.Cut(b.Triple, "-"); arch != "" {
		action += " { target " + arch + "*-*-* }"
	}
	flags := slices.DeleteFunc(b.Flags(), func(flag string) bool {
		return slices.Contains([]string{"-c", "-S", "-static", "-w"}, flag)
	})
	options := strings.Join(append(flags, "-w"), " ")
	header := "/* { dg-do " + action + " } */\n/* { dg-options \"" + options + "\" } */\n"
	if output != "" {
		// Tcl unescapes the string before matching it, and a remote board may print CRLF.
		escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, `[`, `\[`, `]`, `\]`, "\n", `\r?\n`)
		pattern := escaper.Replace(regexp.QuoteMeta(output))
		header += `/* { dg-output "^\\s*` + pattern + `\\s*\$" } */` + "\n"
	}
	isQuotable := !strings.ContainsAny(options, `"[]{}\$`) && !strings.Contains(output, "*/")
	return header, len(b.Commands) == 1 && b.Language.IsCLike() && isQuotable
}
