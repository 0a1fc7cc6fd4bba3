package input_test

import (
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/ingest/bugzilla/rest/resttest"
	"github.com/backend-triage/triagebot/ingest/input"
)

func TestBugzillaURL(t *testing.T) {
	site := resttest.New(t)
	site.AddBug(resttest.Bug{ID: 7, Summary: "ICE on a shift", Product: "gcc",
		Comments: []resttest.Comment{{Text: "It dies."}, {Text: "A secret.", Private: true}}})
	site.AddBug(resttest.Bug{ID: 8, Summary: "Restricted", Groups: []string{"security"}, Comments: []resttest.Comment{{Text: "A secret."}}})

	for number, expected := range map[string]string{"7": "ICE on a shift: It dies.", "8": "error"} {
		var actual []string
		for thread, err := range input.Read(t.Context(), site.URL+"/show_bug.cgi?id="+number, input.Options{Offline: true}) {
			if err != nil {
				actual = append(actual, "error")
			}
			for _, message := range thread.Messages {
				actual = append(actual, thread.Title+": "+strings.TrimSpace(message.Text))
			}
		}
		if len(actual) != 1 || actual[0] != expected {
			t.Errorf("bug %s: got %q, expected %q", number, actual, expected)
		}
	}
}
