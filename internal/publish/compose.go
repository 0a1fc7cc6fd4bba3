package publish

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/difftest"
	"github.com/backend-triage/triagebot/triage"
)

const (
	// maxBytes keeps a comment under GitHub's and Bugzilla's limits of about 65,000,
	// with space for a sender's marker and footer.
	maxBytes = 64000
	// maxFilesNamed bounds the names in the sentence that introduces the commands.
	maxFilesNamed = 4
)

// The languages of listings that are not files.
const (
	shellLanguage = "sh"
	// outputLanguage is read and not pasted, so a page may wrap it.
	outputLanguage = "text"
)

// page lays out blocks in one form.
type page interface {
	writeHeadline(verdict span, summary []span)
	writeParagraph(spans ...span)
	// writeItem is a paragraph in a list.
	writeItem(spans ...span)
	writeTable(header []string, rows [][]cell)
	// writeListing shows lines as they are.
	writeListing(language, text string)
	// writeAppendix is a listing that may be collapsed or omitted. It reports whether the listing fitted.
	writeAppendix(caption []span, language, text string) bool
	writeClassification(c *triage.Case)
	// formatCaseReference names the case that c duplicates, in the form that the tracker links.
	formatCaseReference(c *triage.Case) span
}

type cell []span

// writeCase writes what a maintainer needs from a case, the most important first.
func writeCase(p page, c *triage.Case) {
	if c.Review != nil {
		writePatchCase(p, c)
		return
	}
	writeHeadline(p, &c.Finding)
	writeReleases(p, c.Runs)
	writeCommand(p, &c.Finding)
	if c.DuplicateOf != "" {
		signature := newQuote(cmp.Or(c.Fingerprint, c.Signature))
		p.writeItem(newText("Possibly a duplicate of "), p.formatCaseReference(c), newText(", which crashes in the same way: "), signature)
	}
	for _, note := range ListNotes(&c.Finding) {
		writeNote(p, note)
	}
	p.writeClassification(c)
	writeGCCFields(p, c)
	if c.Cause != nil {
		writePatchTest(p, c, c.Cause.PatchTest)
	}
	writeCause(p, c.Cause)
	// The log of a miscompile has only warnings.
	if c.Observed != repro.Miscompile {
		writeFailureLog(p, c.Runs)
	}
	for _, f := range c.Files {
		writeFile(p, "", f)
	}
}

// writeHeadline writes the verdict, its reason, and the values that show it.
func writeHeadline(p page, finding *repro.Finding) {
	verdict := newVerdictSpan(finding.Verdict)
	verdict.text += "."
	reason := repro.Note{Text: finding.Summary}
	if len(finding.Reasons) > 0 {
		reason = finding.Reasons[0]
	}
	spans, listing := splitNote(reason)
	p.writeHeadline(verdict, append(spans, describeValues(finding)...))
	if listing != "" {
		p.writeListing(outputLanguage, listing)
	}
}

// describeValues gives the wrong and the expected result of a miscompile.
func describeValues(finding *repro.Finding) []span {
	if !slices.Contains([]repro.Verdict{repro.Reproduced, repro.Fixed, repro.Confirmed}, finding.Verdict) {
		return nil
	}
	if example := finding.Counterexample; example != nil {
		return describeCounterexample(example)
	}
	if finding.Reference == nil || finding.Reference.Actual == nil {
		return nil
	}
	actual, expected := *finding.Reference.Actual, finding.Reference.Expected
	switch {
	case !actual.HasSameExit(expected):
		return []span{newText(" The program " + actual.DescribeExit() + ", whereas a correct build " + expected.DescribeExit() + ".")}
	case actual.Output == "":
		return []span{newText(" The program does not print "), newQuote(expected.Output), newText(".")}
	case expected.Output == "":
		return []span{newText(" The program also prints "), newQuote(actual.Output), newText(".")}
	}
	return []span{
		newText(" The program prints "), newQuote(actual.Output), newText(" instead of "), newQuote(expected.Output), newText("."),
	}
}

func describeCounterexample(example *repro.Counterexample) []span {
	call := example.Function + "(" + strings.Join(example.Arguments, ", ") + ")"
	spans := []span{newText(" "), newQuote(call)}
	if example.Violation == string(difftest.Crash) {
		spans = append(spans, newText(" is well defined, but faults with "), newQuote(example.Actual))
	} else {
		spans = append(spans, newText(" gives "), newQuote(example.Actual), newText(" instead of "), newQuote(example.Expected))
	}
	if example.Location != "" {
		spans = append(spans, newText(" in "), newQuote(example.Location))
	}
	if example.Target != "" {
		spans = append(spans, newText(" on "+example.Target))
	}
	return append(spans, newText("."))
}

// writeCommand writes the replay as one shell command.
func writeCommand(p page, finding *repro.Finding) {
	if len(finding.Commands) == 0 {
		return
	}
	intro := []span{newText("Run:")}
	switch fileCount := len(finding.Files); {
	case fileCount > maxFilesNamed:
		intro = []span{newText("Save the " + english.Plural(fileCount, "file", "") + " below and run:")}
	case fileCount > 0:
		intro = []span{newText("Save ")}
		for _, file := range finding.Files {
			intro = append(intro, newQuote(file.Name), newText(", "))
		}
		intro[len(intro)-1] = newText(" (below) and run:")
	}
	p.writeParagraph(intro...)
	p.writeListing(shellLanguage, sanitizeLines(strings.Join(finding.Commands, " &&\n")))
}

// splitNote returns a note's sentence, with its quote if that is short. Otherwise the quote is returned as listing.
func splitNote(note repro.Note) (spans []span, listing string) {
	switch quoted := strings.TrimSpace(note.Quote); {
	case quoted == "":
		return []span{newText(note.Text)}, ""
	case len(quoted) <= maxQuoteBytes/2 && !strings.Contains(quoted, "\n"):
		return []span{newText(note.Text), newText(" "), newQuote(quoted)}, ""
	}
	return []span{newText(note.Text)}, truncateLines(note.Quote)
}

func writeNote(p page, note repro.Note) {
	spans, listing := splitNote(note)
	p.writeItem(spans...)
	if listing != "" {
		p.writeListing(outputLanguage, listing)
	}
}

// describeBackends names the targets of c, or returns nil if it has none.
func describeBackends(c *triage.Case) []span {
	if len(c.Targets) == 0 {
		return nil
	}
	label := "Backend: "
	if len(c.Targets) > 1 {
		label = "Backends: "
	}
	if c.Guess {
		label += "probably "
	}
	return []span{newText(label), newText(strings.Join(c.Targets, ", ")).withStyle(strong)}
}

// writeBackends is the classification that a post shows. Its evidence is on the dashboard.
func writeBackends(p page, c *triage.Case) {
	if spans := describeBackends(c); spans != nil {
		p.writeItem(append(spans, newText("."))...)
	}
}

// writeFailureLog shows what the newest failing toolchain printed, where the table has only its first line.
func writeFailureLog(p page, runs repro.Runs) {
	if index := runs.FindNewest(repro.Fail, repro.OtherFailure); index >= 0 && countLines(runs[index].Log) > 1 {
		p.writeAppendix([]span{newText("Output of "), newQuote(runs[index].Toolchain)}, outputLanguage, truncateLines(runs[index].Log))
	}
}

// writeFile shows a file whole or not at all, since part of a reproducer would mislead.
func writeFile(p page, role string, f repro.File) {
	caption := []span{
		newText(role), newQuote(f.Name).withStyle(strong), newText(fmt.Sprintf(" (%s)", english.Plural(countLines(f.Content), "line", ""))),
	}
	if len(f.Content) > maxBytes || !p.writeAppendix(caption, selectHighlighting(f.Name), sanitizeLines(f.Content)) {
		p.writeParagraph(append(caption, newText(" is too long to show here; "), newQuote("triagebot triage --json"),
			newText(" prints it."))...)
	}
}

// selectHighlighting names a file's syntax for highlighting. The name is untrusted, so none of it is copied.
func selectHighlighting(name string) string {
	switch path.Ext(name) {
	case ".ll":
		return "llvm"
	case ".c", ".i", ".h", ".cl":
		return "c"
	case ".cpp", ".cc", ".cxx", ".C", ".ii", ".hpp", ".cu", ".hip":
		return "cpp"
	case ".s", ".S":
		return "asm"
	}
	return ""
}
