package queue

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backend-triage/triagebot/storage"
)

// fixture is a queue on a fake clock, which advances whenever all goroutines are blocked.
type fixture struct {
	*testing.T
	*Queue
	directory string

	mu      sync.Mutex
	started []string
}

func runWithFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, directory: t.TempDir()}
		f.openQueue()
		test(f)
		f.requireNoError(f.store.Close())
	})
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) openQueue() {
	store, err := storage.Open(f.directory)
	f.requireNoError(err)
	f.Queue, err = Open(store, Options{FirstRetry: time.Minute, Attempts: 4, Log: slog.New(slog.DiscardHandler)})
	f.requireNoError(err)
}

// addJobs enqueues a job for each subject. Its owner is the subject's first character.
func (f *fixture) addJobs(priority int, subjects ...string) {
	for _, subject := range subjects {
		f.requireNoError(f.store.Update(func(tx *storage.Tx) error {
			return f.Add(tx, storage.Job{JobID: storage.JobID{Kind: "work", Subject: subject}, Owner: subject[:1], Priority: priority})
		}))
	}
}

// runJobs runs jobs until duration has passed.
func (f *fixture) runJobs(duration time.Duration, workers int, do func(ctx context.Context, subject string) error) {
	ctx, cancel := context.WithTimeout(f.Context(), duration)
	defer cancel()
	handler := func(ctx context.Context, id storage.JobID) error {
		f.mu.Lock()
		f.started = append(f.started, id.Subject)
		f.mu.Unlock()
		return do(ctx, id.Subject)
	}
	f.RunWorkers(ctx, Kind{Name: "work", Workers: workers, Timeout: time.Hour, GracePeriod: 10 * time.Second, Handler: handler})
}

func (f *fixture) expectJobs(expectedStarts string, expectedRemaining int) {
	f.Helper()
	if actual := strings.Join(f.started, " "); actual != expectedStarts || len(f.Entries()) != expectedRemaining {
		f.Errorf("started %q with remaining jobs %+v, expected %q and %d remaining",
			actual, f.Entries(), expectedStarts, expectedRemaining)
	}
}

func returnSuccess(context.Context, string) error { return nil }

func blockUntilCancelled(ctx context.Context, _ string) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestOwnersAreRoundRobinWithinPriority(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.addJobs(-1, "z1")
		f.addJobs(0, "a1", "a2", "a1", "a3", "b1", "b2", "c1")
		f.runJobs(time.Minute, 1, returnSuccess)
		f.expectJobs("a1 b1 c1 a2 b2 a3 z1", 0)
	})
}

func TestOneOwnerLeavesWorkersFree(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.addJobs(0, "a1", "a2", "a3", "a4", "a5")
		time.AfterFunc(time.Second, func() { f.addJobs(0, "b1") })
		f.runJobs(time.Minute, 4, blockUntilCancelled)
		slices.Sort(f.started)
		f.expectJobs("a1 a2 b1", 6)
	})
}

func TestAddDuringRunRepeatsJob(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.addJobs(0, "a")
		time.AfterFunc(time.Second, func() { f.addJobs(0, "a", "a") })
		f.runJobs(time.Minute, 4, func(context.Context, string) error {
			time.Sleep(5 * time.Second)
			return nil
		})
		f.expectJobs("a a", 0)
	})
}

func TestFailuresBackOffAndAreDeadLettered(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.addJobs(0, "a")
		var minutes []int
		began := time.Now()
		f.runJobs(24*time.Hour, 1, func(context.Context, string) error {
			minutes = append(minutes, int(time.Since(began).Minutes()))
			panic("malformed report")
		})
		entry := f.Entries()[0]
		if !slices.Equal(minutes, []int{0, 1, 3, 7}) || entry.State() != "set aside" || !strings.Contains(entry.Problem, "malformed") {
			t.Errorf("attempts at minutes %v and job %+v, expected minutes [0 1 3 7] and a dead-lettered job", minutes, entry)
		}
		_, err := f.Retry(func(storage.Job) bool { return true })
		f.requireNoError(err)
		f.runJobs(time.Second, 1, returnSuccess)
		f.expectJobs("a a a a a", 0)
	})
}

func TestPostponingCountsNoFailure(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.addJobs(0, "a", "b")
		f.runJobs(55*time.Minute, 1, func(_ context.Context, subject string) error {
			if subject == "b" {
				return ErrPermanent
			}
			return &RetryAfterError{Delay: 10 * time.Minute, Reason: "rate limit"}
		})
		f.expectJobs("a b a a a a a", 2)
		if entries := f.Entries(); entries[0].State() != "waiting" || entries[1].State() != "set aside" {
			t.Errorf("jobs are %+v, expected one waiting and one dead-lettered", entries)
		}
	})
}

func TestStoppingLosesNothing(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.addJobs(0, "a")
		failed := errors.New("the case could not be stored")
		if err := f.store.Update(func(tx *storage.Tx) error {
			return errors.Join(f.Add(tx, storage.Job{JobID: storage.JobID{Kind: "work", Subject: "b"}}), failed)
		}); !errors.Is(err, failed) {
			t.Fatal(err)
		}
		f.runJobs(time.Second, 2, blockUntilCancelled)
		f.requireNoError(f.store.Close())
		f.openQueue()
		// This attempt continues after the stop, and ends within the grace period.
		f.runJobs(time.Second, 2, func(ctx context.Context, _ string) error {
			time.Sleep(5 * time.Second)
			return ctx.Err()
		})
		f.expectJobs("a a", 0)
	})
}
