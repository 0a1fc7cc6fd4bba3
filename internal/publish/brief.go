package publish

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// Brief holds the main statements of a case's comment, for a list of cases.
type Brief struct {
	// Lines are plain text, and may quote untrusted text.
	Lines []string
	// CompareURL lists the commits of the range that Lines name. It may be empty.
	CompareURL string
}

// NewBrief returns the verdict's reasons, the counterexample or signature, and the root cause of c, or a patch's decisive check.
func NewBrief(c *triage.Case) Brief {
	if review := c.GetReview(); review != nil {
		return Brief{Lines: summarizeReview(review)}
	}
	reasons := c.Reasons
	if len(reasons) == 0 {
		reasons = []repro.Note{{Text: c.Summary}}
	}
	var brief Brief
	for _, reason := range reasons {
		brief.Lines = append(brief.Lines, summarizeNote(reason))
	}
	if values := describeValues(&c.Finding); len(values) > 0 {
		brief.Lines = slices.Insert(brief.Lines, 1, joinSpanTexts(values))
	} else if c.Observed == repro.CompilerCrash && c.Signature != "" && c.Verdict == repro.Reproduced {
		brief.Lines = slices.Insert(brief.Lines, 1, "Signature: "+newQuote(c.Signature).text)
	}
	if c.Cause == nil {
		return brief
	}
	if c.Cause.Pass != "" {
		brief.Lines = append(brief.Lines, "The fault shows in "+newQuote(c.Cause.Pass).text+".")
	}
	if bisection := c.Cause.Bisection; bisection != nil && bisection.HasResult() {
		brief.Lines, brief.CompareURL = append(brief.Lines, summarizeBisection(bisection)), ValidateURL(bisection.CompareURL)
	}
	return brief
}

func joinSpanTexts(spans []span) string {
	var text strings.Builder
	for _, s := range spans {
		text.WriteString(s.text)
	}
	return strings.TrimSpace(text.String())
}

// summarizeNote returns the sentence of note, with its quote if that fits on the line.
func summarizeNote(note repro.Note) string {
	spans, listing := splitNote(note)
	if listing != "" {
		return dropQuoteIntroduction(note.Text)
	}
	return joinSpanTexts(spans)
}

func summarizeBisection(b *repro.Bisection) string {
	verb := "Broken"
	if b.Fixed {
		verb = "Fixed"
	}
	if b.CompareURL != "" {
		return fmt.Sprintf("%s by a commit in %s..%s.", verb, abbreviateCommit(b.Previous.Commit), abbreviateCommit(b.First.Commit))
	}
	return verb + " by " + joinSpanTexts(describeRevision(b.First)) + "."
}

// summarizeReview returns the decisive check of review and its first counterexample, or nothing if no check was run.
func summarizeReview(review *repro.Review) []string {
	check := findDecisiveCheck(review)
	if check.State != repro.CheckPassed && check.State != repro.CheckFailed {
		return nil
	}
	lines := []string{fmt.Sprintf("%s (%s: %s). %s",
		newReviewSpan(check).text, check.Name, check.State, dropQuoteIntroduction(check.Reason.Text))}
	if index := slices.IndexFunc(check.Items, func(item repro.CheckItem) bool { return item.Counterexample != nil }); index >= 0 {
		lines = append(lines, joinSpanTexts(describeCounterexample(check.Items[index].Counterexample)))
	}
	return lines
}
