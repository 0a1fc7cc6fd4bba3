package publish

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// mailWidth leaves space for a reply's quote marks within the 80 columns at which Bugzilla wraps.
const mailWidth = 76

// RenderPlainText renders a case for mail and Bugzilla, in at most 64,000 bytes.
func RenderPlainText(c *triage.Case) string {
	page := plainPage{textPage: textPage{width: mailWidth, maxAppendix: 200}, finding: &c.Finding, isBugzilla: isBugzillaURL(c.URL)}
	writeCase(&page, c)
	return page.String()
}

// plainPage follows the table of releases with the two fields that GCC's Bugzilla keeps.
type plainPage struct {
	textPage
	finding    *repro.Finding
	isBugzilla bool
}

func isBugzillaURL(url string) bool { return strings.Contains(url, "/show_bug.cgi") }

// attachmentReference matches the text after which Bugzilla inserts " [details]" when it shows a comment.
var attachmentReference = lazyregexp.New(`(?i)\battachment\s*#?\s*\d`)

// writeAppendix omits a listing that Bugzilla would alter, because a copy of it would not be the reproducer.
func (p *plainPage) writeAppendix(caption []span, language, text string) bool {
	if !p.isBugzilla || !attachmentReference().MatchString(text) {
		return p.textPage.writeAppendix(caption, language, text)
	}
	p.writeParagraph(append(caption, newText(" is not shown, because Bugzilla would insert a link into it."))...)
	return true
}

func (p *plainPage) writeClassification(c *triage.Case) { writeBackends(p, c) }

// formatCaseReference writes "bug 12" for a bug in the same Bugzilla, which links that form.
func (*plainPage) formatCaseReference(c *triage.Case) span {
	tracker, number, isNumbered := splitTrackerID(c.DuplicateOf)
	if isNumbered && strings.HasPrefix(c.ID, tracker+"#") && isBugzillaURL(c.DuplicateURL) {
		return newText("bug " + number)
	}
	return newQuote(c.DuplicateOf)
}

// splitTrackerID splits an id such as "llvm/llvm-project#12". isNumbered is false unless only digits follow the "#".
func splitTrackerID(id string) (tracker, number string, isNumbered bool) {
	tracker, number, _ = strings.Cut(id, "#")
	return tracker, number, number != "" && strings.Trim(number, "0123456789") == ""
}

func (p *plainPage) writeTable(header []string, rows [][]cell) {
	p.textPage.writeTable(header, rows)
	// The fields are claims about a confirmed bug. A pass proves nothing where no release fails.
	if p.finding.Verdict == repro.Reproduced || p.finding.Verdict == repro.Fixed {
		p.writeKnownVersions("Known to work: ", repro.Pass)
		p.writeKnownVersions("Known to fail: ", repro.Fail)
	}
}

func (p *plainPage) writeKnownVersions(field string, result repro.Result) {
	var versions []string
	for _, run := range p.finding.Runs {
		if strings.HasPrefix(run.Toolchain, "gcc") && run.Result == result && run.Version != "" {
			versions = append(versions, newQuote(run.Version).text)
		}
	}
	if len(versions) > 0 {
		p.addItem(field + strings.Join(slices.Compact(versions), ", "))
	}
}
