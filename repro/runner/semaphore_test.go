package runner

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backend-triage/triagebot/repro"
)

func TestSlotsAreSharedFairly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots, served := newFairSemaphore(1), make(chan string, 9)
		for _, source := range []string{"hang", "hang", "hang", "hang", "quick", "quick"} {
			go func() {
				if err := slots.acquire(t.Context(), repro.Job{Files: []repro.File{{Content: source}}}); err != nil {
					t.Error(err)
				}
				time.Sleep(time.Second)
				served <- source
				slots.release()
			}()
			synctest.Wait()
		}
		var order []string
		for range 6 {
			order = append(order, <-served)
		}
		// When a job acquires a slot, the next job of its case joins the end of the queue.
		if expected := []string{"hang", "hang", "quick", "hang", "quick", "hang"}; !slices.Equal(order, expected) {
			t.Errorf("got %q, expected %q", order, expected)
		}
	})
}
