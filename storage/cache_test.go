package storage_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
)

func TestCachesExpire(t *testing.T) {
	store, err := storage.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	const runCount = 2500 // more than expiryChunkSize
	var saving sync.WaitGroup
	for i := range runCount {
		saving.Go(func() {
			if err := store.SaveOutcome(t.Context(), fmt.Sprint(i), repro.Outcome{Exits: []repro.Exit{{Status: i}}}); err != nil {
				t.Error(err)
			}
		})
	}
	saving.Wait()
	if err := store.SaveReply(t.Context(), "request", "reply"); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		before        time.Duration
		expectedCount int
	}{{-time.Hour, runCount + 1}, {time.Hour, 0}} {
		if err := store.ExpireCaches(time.Now().Add(step.before)); err != nil {
			t.Fatal(err)
		}
		keptCount := 0
		for i := range runCount {
			if outcome, found, _ := store.Outcome(fmt.Sprint(i)); found && outcome.Last().Status == i {
				keptCount++
			}
		}
		if reply, found, _ := store.Reply("request"); found && reply == "reply" {
			keptCount++
		}
		if keptCount != step.expectedCount {
			t.Errorf("after expiring what is older than now%+v, %d remain; expected %d", step.before, keptCount, step.expectedCount)
		}
	}
}
