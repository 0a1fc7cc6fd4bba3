package outbox

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
)

var editableForReview = Destination{Mode: Review, IsEditable: true, MaxPostsPerHour: 9, MaxPostsPerThread: 9}

// expectDraftCount enqueues message for case "a", and checks the number of drafts.
func (fake *fakeDestination) expectDraftCount(state storage.CaseState, message storage.OutboxMessage, expected int) []Draft {
	fake.Helper()
	state.ID, state.Source = "a", "tracker"
	fake.requireNoError(fake.options.Store.Update(func(tx *storage.Tx) error {
		return errors.Join(tx.PutCaseState(&state), fake.Enqueue(tx, &state, message))
	}))
	drafts, err := fake.ListDrafts("")
	if err != nil || len(drafts) != expected {
		fake.Fatalf("after %+v the drafts are %+v (%v), expected %d", message, drafts, err, expected)
	}
	return drafts
}

func TestDiscardedDraftReturnsOnlyWithANewVerdictOrCommand(t *testing.T) {
	runWithFakeDestination(t, editableForReview, func(fake *fakeDestination) {
		var state storage.CaseState
		fake.expectDraftCount(state, storage.OutboxMessage{Text: "riscv", Verdict: repro.Fixed}, 1)
		fake.requireNoError(fake.Discard("a", 1))
		reworded := storage.OutboxMessage{Text: "riscv, nvptx", Labels: []string{"NVPTX"}, Subject: "other", Verdict: repro.Fixed}
		fake.expectDraftCount(state, reworded, 0)
		fake.expectDraftCount(state, storage.OutboxMessage{Text: "riscv", Verdict: repro.Reproduced}, 1)
		fake.expectDraftCount(state, reworded, 0)
		fake.expectDraftCount(state, storage.OutboxMessage{Text: "riscv", Verdict: repro.Fixed, RequestNumber: 1}, 1)
		state.Overrides.Targets = []string{"nvptx"}
		if drafts := fake.expectDraftCount(state, reworded, 1); drafts[0].Text != "" {
			t.Errorf("a target command revived the text %q", drafts[0].Text)
		}
	})
}

func TestDiscardedEditDoesNotKeepAStaleSubjectPosted(t *testing.T) {
	runWithFakeDestination(t, editableForReview, func(fake *fakeDestination) {
		var state storage.CaseState
		fake.expectDraftCount(state, storage.OutboxMessage{Text: "first", Subject: "duplicate"}, 1)
		fake.requireNoError(fake.Approve("a", 1))
		fake.expectPostsAfter(time.Minute, "first")
		fake.expectDraftCount(state, storage.OutboxMessage{Text: "second", Subject: "duplicate"}, 1)
		fake.requireNoError(fake.Discard("a", 2))
		fake.expectDraftCount(state, storage.OutboxMessage{Text: "third", Subject: "duplicate"}, 0)
		fake.expectDraftCount(state, storage.OutboxMessage{Text: "fourth", Subject: "no duplicate"}, 1)
	})
}

func TestOnlyAFailedSendCanBeDiscardedAfterApproval(t *testing.T) {
	runWithFakeDestination(t, editableForReview, func(fake *fakeDestination) {
		fake.enqueueTexts("a:open")
		fake.requireNoError(fake.Approve("a", 1))
		if err := fake.Discard("a", 1); err == nil {
			t.Fatal("an approved message was discarded before any attempt")
		}
		fake.beforeDelivery = func() error { return ErrNotSent }
		fake.runJobsFor(time.Minute)
		fake.requireNoError(fake.Discard("a", 1))
		fake.beforeDelivery = func() error { return nil }
		fake.expectPostsAfter(2*time.Hour, "")
	})
}

func TestWithdrawalDeletesTheFailedSendJob(t *testing.T) {
	runWithFakeDestination(t, Destination{Mode: Auto, MaxPostsPerHour: 9, MaxPostsPerThread: 9}, func(fake *fakeDestination) {
		fake.beforeDelivery = func() error { return ErrNotSent }
		fake.enqueueTexts("a:open")
		fake.runJobsFor(time.Minute)
		fake.expectDraftCount(storage.CaseState{IssueState: storage.IssueState{Closed: true}}, storage.OutboxMessage{}, 0)
		if jobs := fake.options.Queue.Entries(); len(jobs) != 0 {
			t.Errorf("the jobs are %+v, expected none", jobs)
		}
		if err := fake.Approve("a", 1); !strings.Contains(fmt.Sprint(err), "the issue was closed") {
			t.Errorf("the error of Approve is %v, expected the cause of the withdrawal", err)
		}
	})
}
