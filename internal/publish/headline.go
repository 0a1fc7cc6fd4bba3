package publish

import (
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// RenderHeadline returns the first line of the comment on c, as plain text.
func RenderHeadline(c *triage.Case) string {
	if review := c.GetReview(); review != nil {
		headline := SummarizeReview(review)
		return headline.Label + ". " + headline.Reason
	}
	return strings.TrimSpace(DescribeVerdict(c.Verdict) + ". " + c.Summary + " " + joinSpanTexts(describeValues(&c.Finding)))
}

// ReviewSummary is the result of the decisive check of a patch.
type ReviewSummary struct {
	State         repro.CheckState
	Label, Reason string
}

// SummarizeReview returns the words that open the comment on a patch.
func SummarizeReview(review *repro.Review) ReviewSummary {
	check := findDecisiveCheck(review)
	return ReviewSummary{State: check.State, Label: newReviewSpan(check).text, Reason: dropQuoteIntroduction(check.Reason.Text)}
}
