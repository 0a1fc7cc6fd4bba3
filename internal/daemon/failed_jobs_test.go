package daemon

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/storage"
)

func TestDiscardingAFailedTriageWithdrawsItsApprovedDraft(t *testing.T) {
	var isFailing atomic.Bool
	b := startDaemon(t, func(b *daemonFixture, o *Options) {
		o.Sources[0].Mode = outbox.Review
		b.beforeTriage = func(*ingest.Thread) error {
			if isFailing.Load() {
				return errors.New("no space left on device")
			}
			return nil
		}
	})
	id := b.openIssue(1, withBody(sourcelessReport))
	expectDelivery := func(state DeliveryState, description string) {
		t.Helper()
		delivery, err := b.LoadDelivery(id, 1)
		if err != nil || delivery.State != state || !strings.Contains(delivery.Description, description) {
			t.Fatalf("the delivery is %+v (%v), expected %q with %q", delivery, err, state, description)
		}
	}
	isFailing.Store(true)
	b.github.EditIssue(id, withBody(sourcelessReport+"Again."))
	b.requireNoError(b.outbox.Approve(id, 1))
	b.waitUntil("a dead-lettered triage", func() bool {
		return slices.ContainsFunc(b.queue.Entries(), func(job queue.Entry) bool { return job.DeadLettered && !job.Running })
	})
	expectDelivery(DeliveryFailed, "no space left on device")

	if count, err := b.DiscardJobs(JobFilter{Case: id}); count != 1 || err != nil {
		t.Fatalf("discarded %d jobs (%v), expected 1", count, err)
	}
	b.waitUntilIdle()
	expectDelivery(DeliveryWithdrawn, "discarded the failed triage job")
	isFailing.Store(false)
	b.addComment(id, "reporter", "It still crashes.")
	if drafts, comments := b.listDrafts(), b.listBotComments(id); len(drafts) != 1 || len(comments) != 0 {
		t.Errorf("got %d drafts and %d comments, expected 1 and 0", len(drafts), len(comments))
	}
}

func TestDiscardingAFailedBuildRemovesOnlyItsRequest(t *testing.T) {
	b := startDaemon(t, nil)
	state := &storage.CaseState{ID: "case"}
	state.Search.BuildRequests = []storage.BuildRequest{{MessageID: "first"}, {MessageID: "second"}}
	job := newBuildJob(state, state.Search.BuildRequests[1])
	job.FailureCount, job.DeadLettered = 1, true
	b.requireNoError(b.Store.Update(func(tx *storage.Tx) error { return errors.Join(tx.PutCaseState(state), tx.PutJob(&job)) }))
	if count, err := b.DiscardJobs(JobFilter{Case: state.ID, Kind: buildJob, Part: job.Part}); count != 1 || err != nil {
		t.Fatalf("discarded %d jobs (%v), expected 1", count, err)
	}
	if requests := b.loadDetail(state.ID).State.Search.BuildRequests; len(requests) != 1 || requests[0].MessageID != "first" {
		t.Errorf("the build requests are %+v, expected only the first", requests)
	}
}
