package web

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/queue"
)

// loadStatus returns at most pageSize failed jobs, since an outage creates thousands of similar ones.
func (s *server) loadStatus(url.Values) (daemon.Status, error) {
	status, err := s.Admin.Status()
	status.FailedJobs = status.FailedJobs[:min(len(status.FailedJobs), pageSize)]
	return status, err
}

// handleJobDecision retries or discards the failed job that the form names.
func (s *server) handleJobDecision(w http.ResponseWriter, r *http.Request) {
	filter := daemon.JobFilter{Case: r.PostFormValue("case"), Kind: r.PostFormValue("kind"), Part: r.PostFormValue("part")}
	action := r.PostFormValue("action")
	decide := map[string]func(daemon.JobFilter) (int, error){"retry": s.Admin.RetryJobs, "discard": s.Admin.DiscardJobs}[action]
	if decide == nil || filter.Case == "" {
		s.writeError(w, r, newHTTPError(http.StatusBadRequest, `A decision needs case and an action of "retry" or "discard".`))
		return
	}
	switch count, err := decide(filter); {
	case errors.Is(err, queue.ErrRunning):
		s.writeError(w, r, newHTTPError(http.StatusConflict, "The decision was rejected: "+err.Error()+"."))
	case err != nil:
		s.writeError(w, r, err)
	case count == 0:
		s.writeError(w, r, newHTTPError(http.StatusConflict, "There is no such failed job: it has succeeded, or was retried or discarded."))
	default:
		s.Admin.Log.Info("failed job decided on the dashboard", "case", filter.Case, "job", filter.Kind, "action", action)
		confirmWithRedirect(w, r, url.Values{"action": {action}})
	}
}
