package publish

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
)

// writeReleases writes the table of runs. Adjacent runs with the same outcome share a row.
func writeReleases(p page, runs repro.Runs) {
	if len(runs) == 0 {
		return
	}
	header := []string{"Toolchain", "Version", "Result", "Detail"}
	var rows [][]cell
	for start, end := 0, 1; start < len(runs); end++ {
		if end == len(runs) || !hasSameOutcome(runs[start], runs[end]) {
			rows = append(rows, newReleaseRow(runs[start:end]))
			start = end
		}
	}
	if !slices.ContainsFunc(rows, func(row []cell) bool { return len(row[3]) > 0 }) {
		header = header[:3]
	}
	p.writeTable(header, rows)
}

// hasSameOutcome ignores why a toolchain built nothing, since only the newest one's reason matters.
func hasSameOutcome(a, b repro.Run) bool {
	return a.Result == b.Result && a.Assertions == b.Assertions && a.Flaky == b.Flaky && a.Commit == b.Commit && a.Date == b.Date &&
		(a.Result == repro.Unusable && a.Where+b.Where == "" || a.Detail == b.Detail && a.Where == b.Where)
}

func newReleaseRow(runs repro.Runs) []cell {
	newest := runs[len(runs)-1]
	name := cell{newQuote(newest.Toolchain)}
	if len(runs) > 1 {
		name = cell{newQuote(runs[0].Toolchain), newText(" to "), newQuote(newest.Toolchain)}
	}
	// The versions show which releases in the range were run. Of several, the major numbers are enough.
	versions := []string{newest.Version}
	if len(runs) > 1 {
		versions = make([]string, len(runs))
		for i, run := range runs {
			versions[i], _, _ = strings.Cut(run.Version, ".")
		}
	}
	version := cell{newQuote(strings.Join(versions, ", "))}
	for _, identity := range []string{abbreviateCommit(newest.Commit), newest.Date} {
		if identity != "" {
			version = append(version, newText(" "), newQuote(identity))
		}
	}
	if newest.Assertions {
		version = append(version, newText(" +assertions"))
	}
	return []cell{name, version, {newResultSpan(newest)}, describeRun(newest)}
}

func describeRun(run repro.Run) cell {
	var detail cell
	if run.Detail != "" {
		detail = cell{newQuote(run.Detail)}
	}
	if run.Where == "" {
		return detail
	}
	if len(detail) > 0 {
		detail = append(detail, newText(" "))
	}
	return append(detail, newText("(").withStyle(faint), newQuote(run.Where).withStyle(faint), newText(")").withStyle(faint))
}

func abbreviateCommit(commit string) string { return fmt.Sprintf("%.12s", commit) }

// describeToolchain returns the name of run's toolchain, with its commit if it is a development build.
func describeToolchain(run repro.Run) string {
	if run.Commit == "" {
		return run.Toolchain
	}
	return run.Toolchain + " (" + abbreviateCommit(run.Commit) + ")"
}
