package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backend-triage/triagebot/internal/queue"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
)

var errConnectionReset = errors.New("connection reset")

// fakeDestination is a service on which every delivery is a new post. It also embeds the outbox under test.
type fakeDestination struct {
	*testing.T
	*Outbox
	posts []string
	// beforeDelivery and afterDelivery may inject an error before or after the post is stored.
	beforeDelivery, afterDelivery func() error
	isUnqueryable                 bool
}

func (fake *fakeDestination) Deliver(_ context.Context, post *storage.Post) (storage.Receipt, error) {
	if err := fake.beforeDelivery(); err != nil {
		return storage.Receipt{}, err
	}
	fake.posts = append(fake.posts, post.InFlight.Text)
	return storage.Receipt{}, fake.afterDelivery()
}

func (fake *fakeDestination) QueryDelivery(_ context.Context, post *storage.Post) (storage.Receipt, error) {
	switch {
	case fake.isUnqueryable:
		return storage.Receipt{}, ErrDeliveryUnknown
	case !slices.Contains(fake.posts, post.InFlight.Text):
		return storage.Receipt{}, ErrNotSent
	}
	return storage.Receipt{}, fake.beforeDelivery()
}

func runWithFakeDestination(t *testing.T, destination Destination, test func(*fakeDestination)) {
	synctest.Test(t, func(t *testing.T) {
		fake := &fakeDestination{T: t, beforeDelivery: func() error { return nil }, afterDelivery: func() error { return nil }}
		store, err := storage.Open(t.TempDir())
		fake.requireNoError(err)
		defer store.Close()
		log := slog.New(slog.DiscardHandler)
		jobs, err := queue.Open(store, queue.Options{FirstRetry: time.Second, Attempts: 1000, Log: log})
		fake.requireNoError(err)
		destination.Sender = fake
		fake.Outbox = New(Options{
			Store: store, Queue: jobs, Destinations: map[string]Destination{"tracker": destination},
			DeliveryCheckDelay: time.Second, Log: log,
		})
		test(fake)
	})
}

func (fake *fakeDestination) requireNoError(err error) {
	fake.Helper()
	if err != nil {
		fake.Fatal(err)
	}
}

// enqueueTexts enqueues texts of the form "case:verdict:detail", such as "a:fixed:2". "a::" withdraws the message of case a.
func (fake *fakeDestination) enqueueTexts(texts ...string) {
	for _, text := range texts {
		parts := strings.Split(text, ":")
		state, message := storage.CaseState{ID: parts[0], Source: "tracker"}, storage.OutboxMessage{}
		if parts[1] != "" {
			message = storage.OutboxMessage{Text: text, Verdict: repro.Verdict(parts[1])}
		}
		if fake.isUnqueryable {
			message.Mail = &storage.Envelope{To: []string{"reporter@example.org"}}
		}
		fake.requireNoError(fake.options.Store.Update(func(tx *storage.Tx) error {
			return errors.Join(tx.PutCaseState(&state), fake.Enqueue(tx, &state, message))
		}))
	}
}

func (fake *fakeDestination) runJobsFor(duration time.Duration) {
	ctx, cancel := context.WithTimeout(fake.Context(), duration)
	defer cancel()
	fake.options.Queue.RunWorkers(ctx, queue.Kind{
		Name: SendJob, Workers: 1, Timeout: time.Hour, Handler: queue.AdaptSubjectHandler(fake.Send),
	})
}

func (fake *fakeDestination) expectPostsAfter(duration time.Duration, posts string) {
	fake.Helper()
	fake.runJobsFor(duration)
	if strings.Join(fake.posts, " ") != posts {
		fake.Fatalf("posted %q, expected %q", fake.posts, posts)
	}
}

func TestNewerRevisionReplacesAndOnlyChangesAreSent(t *testing.T) {
	runWithFakeDestination(t, Destination{Mode: Auto, MaxPostsPerHour: 9, MaxPostsPerThread: 9}, func(fake *fakeDestination) {
		fake.enqueueTexts("a:open", "a:fixed", "b:open", "b::")
		fake.expectPostsAfter(time.Minute, "a:fixed")
		fake.enqueueTexts("a:open", "a:fixed:reworded")
		fake.expectPostsAfter(time.Minute, "a:fixed")
	})
}

func TestEditWithUnknownOutcomeIsReverted(t *testing.T) {
	destination := Destination{Mode: Auto, IsEditable: true, MaxPostsPerHour: 9, MaxPostsPerThread: 9}
	runWithFakeDestination(t, destination, func(fake *fakeDestination) {
		fake.enqueueTexts("a:open")
		fake.runJobsFor(time.Minute)
		fake.afterDelivery = func() error { return errConnectionReset }
		fake.enqueueTexts("a:fixed")
		fake.runJobsFor(time.Second / 2)
		fake.enqueueTexts("a:open")
		fake.expectPostsAfter(time.Minute, "a:open a:fixed a:open")
	})
}

func TestRateLimits(t *testing.T) {
	runWithFakeDestination(t, Destination{Mode: Auto, MaxPostsPerHour: 2, MaxPostsPerThread: 2}, func(fake *fakeDestination) {
		fake.enqueueTexts("a:1", "b:1", "c:1")
		fake.expectPostsAfter(59*time.Minute, "a:1 b:1")
		fake.enqueueTexts("a:2")
		fake.expectPostsAfter(5*time.Hour, "a:1 b:1 c:1 a:2")
		fake.enqueueTexts("a:3")
		fake.expectPostsAfter(5*time.Hour, "a:1 b:1 c:1 a:2")
		fake.requireNoError(fake.Approve("a", 3))
		fake.expectPostsAfter(time.Minute, "a:1 b:1 c:1 a:2 a:3")
	})
	runWithFakeDestination(t, Destination{Mode: Auto, MaxPostsPerHour: 9, MaxPostsPerThread: 2}, func(fake *fakeDestination) {
		fake.isUnqueryable = true // every mail has the same recipient
		fake.enqueueTexts("a:1", "b:1", "c:1")
		fake.expectPostsAfter(59*time.Minute, "a:1 b:1")
		fake.expectPostsAfter(2*time.Minute, "a:1 b:1 c:1")
	})
}

func TestReviewModeSendsOnlyApprovedRevisions(t *testing.T) {
	runWithFakeDestination(t, Destination{Mode: Review, MaxPostsPerHour: 9, MaxPostsPerThread: 9}, func(fake *fakeDestination) {
		fake.enqueueTexts("a:open", "b:open", "c:open")
		fake.requireNoError(fake.Approve("a", 1))
		fake.requireNoError(fake.Approve("b", 1))
		fake.requireNoError(fake.Discard("c", 1))
		fake.enqueueTexts("a:open", "b:open:reworded", "c:open:reworded")
		fake.expectPostsAfter(time.Minute, "a:open")
		if drafts, _ := fake.ListDrafts(""); len(drafts) != 1 || drafts[0].Text != "b:open:reworded" {
			t.Errorf("drafts are %+v, expected only b:open:reworded", drafts)
		}
	})
}

func TestChangingTheModeNeverSendsAPendingMessage(t *testing.T) {
	for _, modes := range [][2]Mode{{Auto, Review}, {Auto, Off}, {Review, Auto}, {Off, Auto}} {
		runWithFakeDestination(t, Destination{Mode: modes[0], MaxPostsPerHour: 9, MaxPostsPerThread: 9}, func(fake *fakeDestination) {
			fake.enqueueTexts("a:open")
			fake.options.Destinations["tracker"] = Destination{Mode: modes[1], MaxPostsPerHour: 9, MaxPostsPerThread: 9, Sender: fake}
			fake.requireNoError(fake.Send(t.Context(), "a"))
			fake.expectPostsAfter(time.Minute, "")
		})
	}
}

func TestHeldMailIsNotResentAfterAMute(t *testing.T) {
	runWithFakeDestination(t, Destination{Mode: Auto, MaxPostsPerHour: 9, MaxPostsPerThread: 9}, func(fake *fakeDestination) {
		fake.isUnqueryable, fake.afterDelivery = true, func() error { return errConnectionReset }
		fake.enqueueTexts("a:open")
		fake.runJobsFor(time.Hour)
		fake.enqueueTexts("a::")
		if err := fake.Approve("a", 1); err == nil {
			t.Error("a withdrawn mail was approved")
		}
		fake.requireNoError(fake.Discard("a", 1))
		fake.enqueueTexts("a:open")
		fake.expectPostsAfter(time.Hour, "a:open")
	})
}

func TestRepeatedApprovalDoesNotResendHeldMail(t *testing.T) {
	runWithFakeDestination(t, Destination{Mode: Review, MaxPostsPerHour: 9, MaxPostsPerThread: 9}, func(fake *fakeDestination) {
		fake.isUnqueryable, fake.afterDelivery = true, func() error { return errConnectionReset }
		fake.enqueueTexts("a:open")
		// The first iteration approves a draft, and the others a held mail.
		for range 3 {
			drafts, err := fake.ListDrafts("a")
			fake.requireNoError(err)
			fake.requireNoError(fake.Approve("a", drafts[0].Revision))
			fake.runJobsFor(time.Hour)
			if err := fake.Approve("a", drafts[0].Revision); err == nil {
				t.Fatalf("revision %d was approved twice", drafts[0].Revision)
			}
		}
		fake.expectPostsAfter(time.Hour, "a:open a:open a:open")
	})
}

func TestApprovalDoesNotFollowAMerge(t *testing.T) {
	runWithFakeDestination(t, Destination{Mode: Review, MaxPostsPerHour: 9, MaxPostsPerThread: 9}, func(fake *fakeDestination) {
		fake.enqueueTexts("b:open")
		fake.requireNoError(fake.options.Store.Update(func(tx *storage.Tx) error { return tx.PutAlias("a", "b") }))
		if err := fake.Approve("a", 1); err == nil {
			t.Error("an approval for case a was applied to case b")
		}
		fake.expectPostsAfter(time.Minute, "")
	})
}

func TestFailuresNeitherDuplicateNorLoseAPost(t *testing.T) {
	for seed := range uint64(8) {
		runWithFakeDestination(t, Destination{Mode: Auto, MaxPostsPerHour: 999, MaxPostsPerThread: 999}, func(fake *fakeDestination) {
			random := rand.New(rand.NewPCG(seed, 0))
			fake.beforeDelivery = func() error { return []error{nil, nil, errConnectionReset}[random.IntN(3)] }
			fake.afterDelivery = fake.beforeDelivery
			for verdict := range 12 {
				fake.enqueueTexts(fmt.Sprint("a:", verdict), fmt.Sprint("a:", verdict))
				fake.runJobsFor(time.Duration(random.IntN(3000)) * time.Millisecond)
			}
			fake.runJobsFor(1000 * time.Hour)
			if len(slices.Compact(slices.Sorted(slices.Values(fake.posts)))) != len(fake.posts) ||
				fake.posts[len(fake.posts)-1] != "a:11" {
				t.Errorf("seed %d: posted %q", seed, fake.posts)
			}
		})
	}
}
