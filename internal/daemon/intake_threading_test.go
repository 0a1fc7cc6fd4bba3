package daemon

import (
	"testing"

	"github.com/backend-triage/triagebot/internal/outbox"
)

func (f *mailFixture) expectCaseIDs(expectedIDs map[string]string) {
	f.Helper()
	for messageID, expected := range expectedIDs {
		if actual := f.loadDetail(messageID).State.ID; actual != expected {
			f.Errorf("mail %s is in case %s, expected %s", messageID, actual, expected)
		}
	}
}

func TestThirdPartyMailMergesNoReports(t *testing.T) {
	f := startMailFixture(t, func(_ *mailFixture, o *Options) { o.Sources[1].Mode = outbox.Review })
	f.deliverMails(buildMail("a@x", "", "", crashReport), buildMail("b@x", "", "From: other@example.org\n", crashReport))
	f.deliverMails(
		buildMail("both@x", "", fromThirdParty+"References: <a@x> <future@x> <b@x>\n", "Hello."),
		buildMail("a@x", "b@x", fromThirdParty, "This reuses the id of one report, and replies to the other."),
		buildMail("future@x", "", "From: third@example.org\n", crashReport),
	)
	f.expectCaseIDs(map[string]string{"a@x": "a@x", "b@x": "b@x", "both@x": "b@x", "future@x": "future@x"})
	if drafts := f.listDrafts(); len(drafts) != 3 {
		t.Errorf("got %d drafts, expected one for each of 3 reports", len(drafts))
	}
}

func TestOnlyMissingParentMergesOrphan(t *testing.T) {
	f := startMailFixture(t, nil)
	f.deliverMails(buildMail("a@x", "", "", crashReport), buildMail("c@x", "b@x", "", "Any news?"),
		buildMail("both@x", "", fromThirdParty+"References: <c@x> <a@x>\n", "Hello."))
	f.expectCaseIDs(map[string]string{"a@x": "a@x", "c@x": "b@x"})
	f.deliverMails(buildMail("b@x", "a@x", "", "I see it too."))
	f.expectCaseIDs(map[string]string{"a@x": "a@x", "b@x": "a@x", "c@x": "a@x"})
	f.expectTexts(f.listSentMails(), "In-Reply-To: <a@x>")
}
