package publish

import (
	"fmt"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// ListCheckStatuses returns the checks of c that passed or failed, for a service that shows them beside the patch.
func ListCheckStatuses(c *triage.Case) []remote.CheckStatus {
	var statuses []remote.CheckStatus
	for _, patch := range c.GetReview().Patches {
		for _, check := range patch.Checks {
			if check.State == repro.CheckSkipped {
				continue
			}
			var details markdownPage
			writeChecks(&details, c, []repro.PatchCheck{check}, "")
			status := remote.CheckStatus{
				MessageID: patch.MessageID, Name: "triagebot-" + string(check.Name), Outcome: remote.Success,
				Title: dropQuoteIntroduction(check.Reason.Text), Markdown: details.String(),
			}
			if check.State == repro.CheckFailed {
				status.Outcome, status.Annotations = remote.Warning, listAnnotations(check)
			}
			if check.IsProven {
				status.Outcome = remote.Failure
			}
			statuses = append(statuses, status)
		}
	}
	return statuses
}

func listAnnotations(check repro.PatchCheck) []remote.Annotation {
	var annotations []remote.Annotation
	for _, item := range check.Items {
		if item.State != repro.CheckFailed || item.Path == "" {
			continue
		}
		var message strings.Builder
		for _, part := range describeItem(&markdownPage{}, &triage.Case{}, item) {
			message.WriteString(part.text)
		}
		annotations = append(annotations, remote.Annotation{Path: item.Path, Line: max(item.Line, 1), Message: message.String()})
	}
	return annotations
}

// HashReview identifies what an answer to a patch says: the patch's revision, and the checks with a proven failure.
// A mail is sent again only if that changes.
func HashReview(review *repro.Review) string {
	text := review.Revision
	for index, patch := range review.Patches {
		for _, check := range patch.Checks {
			if check.IsProven {
				text += fmt.Sprintf(" %d %s", index, check.Name)
			}
		}
	}
	return ingest.HashContent(text)
}
