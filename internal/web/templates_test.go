package web

import (
	"errors"
	"html/template"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/digest"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/internal/templatetest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// addRareCases stores the cases "held" and "answered", which have the optional fields that other fixtures lack.
func (s *fixture) addRareCases() {
	held := triage.Case{ID: "held", Result: classify.Result{Targets: []string{"arm"}, Guess: true}}
	held.Runs = []repro.Run{{Toolchain: "llvm-19", Assertions: true, Where: "qemu-arm", Commit: "0123abc", Date: "2027-01-09"}}
	held.Reasons = []repro.Note{{Text: "The sanitizer reports undefined behaviour.", Quote: "signed integer overflow"}}
	held.Checks = []repro.Check{{Note: repro.NewNote(repro.SanitizerReport), Status: repro.Suspect}}
	held.Cause = &repro.Cause{
		Bisection: &repro.Bisection{Fixed: true, CompareURL: "https://example.org/compare/a...b"},
		Reduced:   &repro.Reduction{OriginalSize: 2, ReducedSize: 1, TimedOut: true},
		Test:      &repro.RegressionTest{PassesOn: "llvm-14"},
	}
	heldMail := &storage.OutboxMessage{
		Revision: 1, Labels: []string{"backend:ARM"}, Mail: &storage.Envelope{To: []string{"reporter@example.org"}},
	}
	answered := triage.Case{ID: "answered"}
	answered.Cause = &repro.Cause{Bisection: &repro.Bisection{NoResultReason: repro.Note{Text: "The failure is flaky."}}}
	thread := &ingest.Thread{ID: answered.ID, Messages: make([]ingest.Message, maxMessages+1)}
	thread.Messages[0].Date = time.Now()
	receipt := storage.Receipt{URL: "https://example.org/comment"}
	s.requireNoError(s.admin.Store.Update(func(tx *storage.Tx) error {
		return errors.Join(
			tx.PutCaseState(&storage.CaseState{ID: held.ID, Source: source, NoPostReason: "the thread is muted"}), tx.PutCase(held),
			tx.PutPost(&storage.Post{Case: held.ID, Destination: source, Held: true, InFlight: heldMail}),
			tx.PutCaseState(&storage.CaseState{ID: answered.ID, Source: source}), tx.PutThread(thread), tx.PutCase(answered),
			tx.PutPost(&storage.Post{Case: answered.ID, Destination: source, Sent: &storage.OutboxMessage{Revision: 1}, Receipt: receipt}))
	}))
}

// newBusyStatus returns a status with the fields that only a running daemon sets.
func newBusyStatus() daemon.Status {
	return daemon.Status{
		Started: time.Now(),
		Jobs:    []daemon.JobCount{{Kind: "triage", Count: 1}},
		Tasks: []daemon.TaskState{
			{Condition: daemon.TaskDown, Problem: "connection refused"}, {Condition: daemon.TaskFailing},
			{Condition: daemon.TaskNoAnswer}, {Condition: daemon.TaskOK}, {Condition: daemon.TaskNotRun},
		},
		FailedJobs:    []queue.Entry{{}, {Job: storage.Job{JobID: storage.JobID{Kind: "read"}, FailureCount: 1}}},
		FailedDigests: []digest.Failure{{Problem: "550 No such user"}},
		Runners: []runner.State{
			{Up: true, Capabilities: runner.Capabilities{Machine: repro.Machine{Devices: []repro.Device{{Name: "gfx1100"}}}}},
		},
	}
}

func TestEveryTemplateBranchRenders(t *testing.T) {
	instrumented, functions := templatetest.Instrument(t, embeddedFiles, "pages/*.html")
	templates := template.Must(newRootTemplate().Funcs(functions).ParseFS(instrumented, "pages/*.html"))
	original := loadTemplates
	loadTemplates = func() *template.Template { return templates }
	defer func() { loadTemplates = original }()

	s := newFixture(t, Options{})
	for _, path := range []string{"/", "/cases", "/drafts", "/drafts/decided?action=approve", "/status"} {
		s.fetchPage(path, http.StatusOK)
	}
	s.addGeneratedCases(3*pageSize, 30)
	s.addMarkupCase()
	s.addPatchCase()
	s.addRareCases()
	s.expectLinkSections()
	s.addProvenCases()
	s.addPendingReports()
	for _, path := range []string{"/", "/cases", "/cases?page=2", "/drafts"} {
		s.fetchPage(path, http.StatusOK)
	}
	for _, id := range []string{
		"example/compiler#2", "odd/" + markup, "held", "answered", "patch", "function", "program", "series", "undecided",
	} {
		s.fetchPage("/case?id="+url.QueryEscape(id), http.StatusOK)
	}
	s.fetchPage("/absent", http.StatusNotFound)
	s.sendRequest("/", "", http.StatusUnauthorized)
	newFixture(t, Options{Password: password}).sendRequest("/", "", http.StatusUnauthorized)

	s.requireNoError(templates.ExecuteTemplate(httptest.NewRecorder(), "deliveries", daemon.CaseDetail{
		Deliveries: []daemon.Delivery{{State: daemon.DeliveryFailed}}, Jobs: []queue.Entry{{Job: storage.Job{Problem: "550"}}},
	}))
	s.requireNoError(templates.ExecuteTemplate(httptest.NewRecorder(), "drafts.html", layoutData[draftList]{
		Page: draftList{Drafts: []draft{{Draft: outbox.Draft{Withdrawal: &storage.Withdrawal{}}}}},
	}))
	for _, status := range []daemon.Status{newBusyStatus(), {Jobs: []daemon.JobCount{{}}}} {
		layout := layoutData[daemon.Status]{Name: "status", IsLoggedIn: true, Page: status}
		s.requireNoError(templates.ExecuteTemplate(httptest.NewRecorder(), "status.html", layout))
	}
}
