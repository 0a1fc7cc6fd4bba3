package publish

import (
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/triage"
)

// RegressionLabelPrefix starts LLVM's labels for the release that introduced a bug.
const RegressionLabelPrefix = "regression:"

// FormatRegressionLabel returns "regression:N" if LLVM N-1 passes and every later usable toolchain, from N on, fails. Otherwise
// it returns "".
func FormatRegressionLabel(c *triage.Case) string {
	passing, failing := c.FindRegression()
	if len(failing) == 0 || c.Reported.Family != string(toolchain.LLVM) {
		return ""
	}
	before, first := repro.ParseVersion(c.Reported.Family, passing.Version), repro.ParseVersion(c.Reported.Family, failing[0].Version)
	// A snapshot of N-1 that passes leaves open whether release N-1 does.
	if before.Development || before.Major+1 != first.Major {
		return ""
	}
	return RegressionLabelPrefix + strconv.Itoa(first.Major)
}

// writeGCCFields proposes values for the fields of GCC's Bugzilla. The bot never sets them.
func writeGCCFields(p page, c *triage.Case) {
	hasFailure := c.Verdict == repro.Reproduced || c.Verdict == repro.Fixed
	if !hasFailure || c.Kind == classify.Patch || c.Reported.Family != string(toolchain.GCC) {
		return
	}
	knownToWork, knownToFail := listKnownVersions(&c.Evidence)
	var lines []string
	for _, field := range [][2]string{
		{"Summary", formatRegressionSummary(c)},
		{"Known to work", strings.Join(knownToWork, ", ")},
		{"Known to fail", strings.Join(knownToFail, ", ")},
		{"Keywords", selectGCCKeyword(c)},
	} {
		if field[1] != "" {
			lines = append(lines, field[0]+": "+sanitizeLine(field[1], maxTextBytes))
		}
	}
	if len(lines) > 0 {
		p.writeParagraph(newText("Proposed Bugzilla fields, from the releases above:"))
		p.writeListing(outputLanguage, strings.Join(lines, "\n"))
	}
}

// listKnownVersions returns the GCC versions that pass and that fail. A version with both results counts as failing.
func listKnownVersions(evidence *repro.Evidence) (passing, failing []string) {
	for _, run := range evidence.Runs {
		version := run.Version
		if parsed := repro.ParseVersion(evidence.Reported.Family, version); parsed.Development {
			// Bugzilla calls trunk "16.0" in every stage.
			version = strconv.Itoa(parsed.Major) + ".0"
		}
		switch {
		case run.Result == repro.Fail:
			failing = append(failing, version)
		case evidence.IsKnownToWork(run):
			passing = append(passing, version)
		}
	}
	passing = slices.DeleteFunc(passing, func(version string) bool { return slices.Contains(failing, version) })
	return slices.Compact(passing), slices.Compact(failing)
}

var (
	regressionMarkerPattern = lazyregexp.New(`(?i)\[[^\]]*\d[^\]]*regression\]`)
	// notificationPrefixPattern matches what Bugzilla's mail puts before a summary.
	notificationPrefixPattern = lazyregexp.New(`^\[Bug [^\]]*\] *(?:New: *)?`)
)

// formatRegressionSummary returns the title of c with a marker such as "[13/14 Regression]". It returns "" if c is no
// regression, or if the title has a marker: its author may know of branches that were not run.
func formatRegressionSummary(c *triage.Case) string {
	_, failing := c.FindRegression()
	if len(failing) == 0 || regressionMarkerPattern().MatchString(c.Title) {
		return ""
	}
	var branches []string
	for _, run := range failing {
		branches = append(branches, strconv.Itoa(repro.ParseVersion(c.Reported.Family, run.Version).Major))
	}
	return "[" + strings.Join(slices.Compact(branches), "/") + " Regression] " + notificationPrefixPattern().ReplaceAllString(c.Title, "")
}

// selectGCCKeyword returns the Bugzilla keyword for the observed failure, or "" if the runs do not determine one.
func selectGCCKeyword(c *triage.Case) string {
	switch {
	case c.Observed == repro.CompilerCrash:
		return selectICEKeyword(&c.Evidence)
	case c.Observed == repro.CompilerHang:
		return "compile-time-hog"
	case c.Observed == repro.Miscompile:
		return "wrong-code"
	case c.Observed == repro.Rejection:
		return "rejects-valid"
	case c.Observed == repro.OutputMismatch && c.Kind == classify.MissedOptimization:
		return "missed-optimization"
	}
	return ""
}

// selectICEKeyword decides the validity of the source from the releases that do not crash, and from the stage that does.
func selectICEKeyword(evidence *repro.Evidence) string {
	hasAssembly := slices.ContainsFunc(evidence.Files, func(file repro.File) bool { return strings.Contains(file.Content, "asm") })
	var isAccepted, isDiagnosed bool
	for _, run := range evidence.Runs {
		// The Detail of a passing run is its diagnostic.
		isDiagnosed = isDiagnosed || run.Result == repro.Pass && run.Detail != ""
		// These passes run only if the front end found no error. It does not check the operands of inline assembly.
		isPastFrontEnd := text.ContainsAny(run.Log, "during RTL pass", "during GIMPLE pass", "during IPA pass") && !hasAssembly
		isAccepted = isAccepted || run.Result == repro.Pass && run.Detail == "" || run.Result == repro.Fail && isPastFrontEnd
	}
	switch {
	case isAccepted == isDiagnosed:
		return ""
	case isAccepted:
		return "ice-on-valid-code"
	}
	return "ice-on-invalid-code"
}
