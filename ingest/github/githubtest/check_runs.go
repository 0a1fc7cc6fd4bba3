package githubtest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v60/github"
)

// ComputeHeadCommit returns the commit of a pull request, which changes with its diff.
func (i *Issue) ComputeHeadCommit() string {
	return fmt.Sprintf("%.20x", sha256.Sum256([]byte(i.Diff)))
}

// ListCheckRuns returns the requests that created check runs, oldest first.
func (s *Server) ListCheckRuns() []gh.CreateCheckRunOptions {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.checkRuns)
}

func (s *Server) createCheckRun(w http.ResponseWriter, r *http.Request, issues []*Issue) {
	const maxAnnotationCount = 50
	var run gh.CreateCheckRunOptions
	err := json.NewDecoder(r.Body).Decode(&run)
	switch {
	case s.authenticateCaller(r) != BotLogin:
		writeError(w, http.StatusForbidden, "You must authenticate via a GitHub App.")
	case err != nil || run.Name == "" || run.Output.GetTitle() == "" || run.Output.GetSummary() == "" ||
		len(run.Output.Annotations) > maxAnnotationCount:
		writeError(w, http.StatusUnprocessableEntity, "Validation Failed")
	case !slices.ContainsFunc(issues, func(issue *Issue) bool { return issue.ComputeHeadCommit() == run.HeadSHA }):
		writeError(w, http.StatusUnprocessableEntity, "No commit found for SHA: "+run.HeadSHA)
	default:
		s.checkRuns = append(s.checkRuns, run)
		writeJSON(w, http.StatusCreated, gh.CheckRun{ID: new(int64(len(s.checkRuns)))})
	}
}

// listLatestCheckRuns implements the default filter, "latest", for one name.
func (s *Server) listLatestCheckRuns(w http.ResponseWriter, r *http.Request, _ []*Issue) {
	results := gh.ListCheckRunsResults{Total: new(0)}
	for _, run := range s.checkRuns {
		if run.HeadSHA == r.PathValue("commit") && run.Name == r.FormValue("check_name") {
			results = gh.ListCheckRunsResults{Total: new(1), CheckRuns: []*gh.CheckRun{{Name: &run.Name, ExternalID: run.ExternalID}}}
		}
	}
	writeJSON(w, http.StatusOK, results)
}
