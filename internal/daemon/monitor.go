package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/smtp"
)

const (
	// slowResponseThreshold is longer than a healthy service's response time.
	slowResponseThreshold = 3 * time.Second
	// slowOperationThreshold also covers a model's reply, and the write_gap delays within one post to a tracker.
	slowOperationThreshold = 15 * time.Second
)

// TaskCondition summarizes a [TaskState].
type TaskCondition string

// The conditions. A task that queries a service is TaskDown where another is TaskFailing.
const (
	TaskNotRun   TaskCondition = "not-run"
	TaskOK       TaskCondition = "ok"
	TaskNoAnswer TaskCondition = "no-answer"
	TaskDown     TaskCondition = "down"
	TaskFailing  TaskCondition = "failing"
)

// TaskState is the result of a periodic task's last run, or of a job's later request to the same service.
type TaskState struct {
	Name      string        `json:"name"`
	Condition TaskCondition `json:"condition"`
	Succeeded time.Time     `json:"succeeded,omitzero"`
	// Problem is the error of the latest failure since Succeeded. FailingSince is the start time of the first.
	Problem      string    `json:"problem,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`
	// WaitingSince is the start time of the oldest request that the service has not answered yet.
	WaitingSince time.Time `json:"waiting_since,omitzero"`
}

// monitor derives a TaskState from the runs of a task and the requests of jobs. It is safe for concurrent use.
type monitor struct {
	isService bool
	// recheck receives a value when the result of a job's request contradicts the last run of the task.
	recheck chan struct{}

	mu      sync.Mutex
	state   TaskState
	pending map[*pendingRequest]bool
	// lastSuccessStart is the start time of the last successful request. An older request that hangs or fails is ignored.
	lastSuccessStart time.Time
	// isProblemPermanent marks a rejection of the task's own request, which a job's different request cannot disprove.
	isProblemPermanent bool
}

type pendingRequest struct {
	start         time.Time
	slowThreshold time.Duration
}

func newMonitor(isService bool) *monitor {
	return &monitor{isService: isService, recheck: make(chan struct{}, 1), pending: map[*pendingRequest]bool{}}
}

// runRequest calls send. The condition is TaskNoAnswer while that takes longer than slowThreshold.
func (m *monitor) runRequest(slowThreshold time.Duration, send func() error) error {
	request := &pendingRequest{start: time.Now(), slowThreshold: slowThreshold}
	m.mu.Lock()
	m.pending[request] = true
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.pending, request)
	}()
	return send()
}

// trackJobRequest is runRequest for a request outside the periodic task. It records what the result shows about the service.
func (m *monitor) trackJobRequest(slowThreshold time.Duration, send func() error) error {
	start := time.Now()
	err := m.runRequest(slowThreshold, send)
	m.mu.Lock()
	defer m.mu.Unlock()
	wasFailing := m.state.Problem != ""
	switch class, retryAfter := remote.Classify(err); {
	case m.isProblemPermanent || retryAfter > 0:
	case errors.Is(err, context.Canceled) || errors.Is(err, remote.ErrGone) || errors.Is(err, outbox.ErrDropped):
	case err == nil || smtp.IsMailRejection(err):
		m.updateState(start, nil)
	case class == remote.Permanent:
		m.requestRecheck() // The task's own request shows whether the account or only this post is rejected.
	default:
		m.updateState(start, err)
	}
	if isFailing := m.state.Problem != ""; isFailing != wasFailing {
		m.requestRecheck()
	}
	return err
}

func (m *monitor) requestRecheck() {
	select {
	case m.recheck <- struct{}{}:
	default:
	}
}

// recordTaskResult records the result of the task's run that began at start.
func (m *monitor) recordTaskResult(start time.Time, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.updateState(start, err)
	class, _ := remote.Classify(err)
	m.isProblemPermanent = class == remote.Permanent && m.state.Problem != ""
}

// updateState requires m.mu to be held.
func (m *monitor) updateState(start time.Time, err error) {
	switch {
	case err == nil:
		m.state = TaskState{Succeeded: time.Now()}
		if start.After(m.lastSuccessStart) {
			m.lastSuccessStart = start
		}
	case start.Before(m.lastSuccessStart):
	case m.state.Problem == "":
		m.state.Problem, m.state.FailingSince = err.Error(), start
	default:
		m.state.Problem = err.Error()
	}
}

func (m *monitor) computeState(name string) TaskState {
	m.mu.Lock()
	defer m.mu.Unlock()
	state, isSlow := m.state, false
	state.Name = name
	for request := range m.pending {
		if request.start.Before(m.lastSuccessStart) {
			continue
		}
		isSlow = isSlow || time.Since(request.start) > request.slowThreshold
		if state.WaitingSince.IsZero() || request.start.Before(state.WaitingSince) {
			state.WaitingSince = request.start
		}
	}
	switch {
	case state.Problem != "" && m.isService:
		state.Condition = TaskDown
	case state.Problem != "":
		state.Condition = TaskFailing
	case isSlow:
		state.Condition = TaskNoAnswer
	case state.Succeeded.IsZero():
		state.Condition = TaskNotRun
	default:
		state.Condition = TaskOK
	}
	return state
}
