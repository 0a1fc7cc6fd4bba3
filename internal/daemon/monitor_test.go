package daemon

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backend-triage/triagebot/classify/model"
	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/remote"
)

var errConnectionRefused = errors.New("connection refused")

// startRequest starts a job's request, which returns result after duration.
func startRequest(m *monitor, duration time.Duration, result error) {
	go func() {
		_ = m.trackJobRequest(slowResponseThreshold, func() error { // It returns result.
			time.Sleep(duration)
			return result
		})
	}()
	synctest.Wait()
}

func expectCondition(t *testing.T, m *monitor, expected TaskCondition) TaskState {
	t.Helper()
	state := m.computeState("service")
	if state.Condition != expected {
		t.Fatalf("the state is %+v, expected the condition %q", state, expected)
	}
	return state
}

func TestOutageLastsFromFirstFailureToFirstSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start := newMonitor(true), time.Now()
		startRequest(m, 0, errConnectionRefused)
		time.Sleep(time.Minute)
		m.recordTaskResult(time.Now(), errConnectionRefused)
		if state := expectCondition(t, m, TaskDown); !state.FailingSince.Equal(start) {
			t.Errorf("FailingSince is %v, expected %v", state.FailingSince, start)
		}
		startRequest(m, 0, nil)
		expectCondition(t, m, TaskOK)
	})
}

func TestHangingRequestIsIgnoredAfterALaterSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMonitor(true)
		startRequest(m, time.Minute, errConnectionRefused)
		time.Sleep(2 * slowResponseThreshold)
		expectCondition(t, m, TaskNoAnswer)
		startRequest(m, 0, nil)
		expectCondition(t, m, TaskOK)
		time.Sleep(2 * time.Minute)
		expectCondition(t, m, TaskOK)
	})
}

func TestRejectionOfOneRequestIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, rejection := newMonitor(true), remote.MarkPermanent(errors.New("403"))
		m.recordTaskResult(time.Now(), nil)
		rateLimit := &remote.Error{Wait: time.Minute, Err: errors.New("429")}
		for _, err := range []error{remote.MarkPermanent(remote.ErrGone), rejection, rateLimit, context.Canceled} {
			startRequest(m, 0, err)
			expectCondition(t, m, TaskOK)
		}
		// A job's success does not show that the task's rejected request would succeed.
		m.recordTaskResult(time.Now(), rejection)
		startRequest(m, 0, nil)
		expectCondition(t, m, TaskDown)
	})
}

func TestRecheckShortensTheDelayOfATask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		poll, start := &task{monitor: newMonitor(true)}, time.Now()
		startRequest(poll.monitor, time.Second, errConnectionRefused)
		poll.waitForNextRun(t.Context(), time.Minute, time.Hour)
		if delay := time.Since(start); delay != time.Minute {
			t.Errorf("the delay is %v, expected minDelay", delay)
		}
	})
}

func TestStatusShowsAnUnavailableModel(t *testing.T) {
	b := startDaemon(t, nil)
	var statusCode atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "{}", int(statusCode.Load()))
	}))
	defer server.Close()
	for _, step := range []struct {
		statusCode int64
		expected   TaskCondition
	}{{http.StatusServiceUnavailable, TaskDown}, {http.StatusOK, TaskOK}} {
		statusCode.Store(step.statusCode)
		memory := &model.Memory{}
		client := model.New(model.Options{URL: server.URL, Name: "small"}, target.Builtin(), memory, memory)
		thread := ingest.Thread{Messages: []ingest.Message{{Text: "It crashes.", Public: true}}}
		_, _ = client.QueryModel(b.newJobContext(t.Context(), "case"), thread) // The status reports its error.
		status, err := b.Status()
		b.requireNoError(err)
		if !slices.ContainsFunc(status.Tasks, func(s TaskState) bool { return s.Name == "model" && s.Condition == step.expected }) {
			t.Errorf("after HTTP %d the tasks are %+v, expected the model to be %q", step.statusCode, status.Tasks, step.expected)
		}
	}
}
