package runner

import (
	"log/slog"
	"sync"
	"time"

	"github.com/backend-triage/triagebot/repro"
)

// Health tracks the State of a remote. It is safe for concurrent use.
type Health struct {
	log   *slog.Logger
	mu    sync.Mutex
	state State
}

// NewHealth returns the tracker of a remote that is initially down and pending.
func NewHealth(name string, log *slog.Logger) *Health {
	capabilities := Capabilities{Machine: repro.Machine{Name: name}}
	return &Health{log: log, state: State{Capabilities: capabilities, IsPending: true, Since: time.Now(), Problem: "no response yet"}}
}

// State implements part of [Remote].
func (h *Health) State() State {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state
}

// MarkUp marks the remote as up. The configured name replaces the one that the remote reports.
func (h *Health) MarkUp(capabilities Capabilities) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.state.Up {
		h.state.Since = time.Now()
		h.log.Info("runner is up", "runner", h.state.Name, "arch", capabilities.Arch)
	}
	capabilities.Name = h.state.Name
	h.state = State{Capabilities: capabilities, Up: true, Since: h.state.Since}
}

// MarkDown marks the remote as down because of cause.
func (h *Health) MarkDown(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.state.Up {
		h.state.Since = time.Now()
	}
	if h.state.Problem != cause.Error() {
		h.log.Warn("runner is down", "runner", h.state.Name, "cause", cause)
	}
	h.state.Up, h.state.IsPending, h.state.Problem = false, false, cause.Error()
}
