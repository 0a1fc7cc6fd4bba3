package runner

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backend-triage/triagebot/repro"
)

type idleRemote struct{ *Health }

func (idleRemote) Run(context.Context, repro.Job, Builds) (repro.Outcome, error) {
	return repro.Outcome{}, errors.ErrUnsupported
}

func TestFleetWaitsOnlyForPendingMembers(t *testing.T) {
	const timeout = time.Minute
	for name, test := range map[string]struct {
		update   func(*Health)
		expected time.Duration
	}{
		"pending":                      {func(*Health) {}, timeout},
		"up":                           {func(h *Health) { h.MarkUp(Capabilities{}) }, 0},
		"down with the initial reason": {func(h *Health) { h.MarkDown(errors.New(h.State().Problem)) }, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			log := slog.New(slog.DiscardHandler)
			health := NewHealth("remote", log)
			test.update(health)
			start := time.Now()
			NewFleet([]Member{{Remote: idleRemote{health}}}, log).WaitForMembers(t.Context(), timeout)
			if got := time.Since(start).Truncate(time.Second); got != test.expected {
				t.Errorf("%s: waited %v, expected %v", name, got, test.expected)
			}
		})
	}
}
