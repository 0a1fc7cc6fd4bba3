package githubtest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v60/github"
)

func encodeLabels(names []string) []*gh.Label {
	labels := make([]*gh.Label, len(names))
	for i, name := range names {
		labels[i] = &gh.Label{Name: &name}
	}
	return labels
}

// findLabel returns name in the repository's letter case, or "" if there is no such label.
func (s *Server) findLabel(r *http.Request, name string) string {
	for _, label := range s.labels[getRepositoryKey(r)] {
		if strings.EqualFold(label, name) {
			return label
		}
	}
	return ""
}

func (s *Server) getLabel(w http.ResponseWriter, r *http.Request, _ []*Issue) {
	if name := s.findLabel(r, r.PathValue("name")); name != "" {
		writeJSON(w, http.StatusOK, gh.Label{Name: &name})
		return
	}
	writeError(w, http.StatusNotFound, "Not Found")
}

// addLabels creates the labels that the repository lacks, as GitHub does.
func (s *Server) addLabels(w http.ResponseWriter, r *http.Request, issue *Issue) {
	var request struct{ Labels []string }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || len(request.Labels) == 0 {
		writeError(w, http.StatusUnprocessableEntity, "Validation Failed")
		return
	}
	for _, name := range request.Labels {
		if s.findLabel(r, name) == "" {
			s.labels[getRepositoryKey(r)] = append(s.labels[getRepositoryKey(r)], name)
		}
		name = s.findLabel(r, name)
		if !slices.Contains(issue.Labels, name) {
			issue.Labels, issue.Updated = append(issue.Labels, name), time.Now()
		}
	}
	writeJSON(w, http.StatusOK, encodeLabels(issue.Labels))
}

func listEvents(w http.ResponseWriter, r *http.Request, issue *Issue) {
	events := []gh.IssueEvent{}
	for _, label := range encodeLabels(slices.Concat(issue.removedLabels, issue.Labels)) {
		events = append(events, gh.IssueEvent{Event: new("labeled"), Label: label})
	}
	for _, label := range encodeLabels(issue.removedLabels) {
		events = append(events, gh.IssueEvent{Event: new("unlabeled"), Label: label, Actor: newUser("maintainer")})
	}
	writePage(w, r, events)
}

// getPermission reports write permission for a custom role.
func (s *Server) getPermission(w http.ResponseWriter, r *http.Request, _ []*Issue) {
	if s.config.TokenLacksPushAccess && s.authenticateCaller(r) == Login {
		writeError(w, http.StatusForbidden, "Must have push access to view collaborator permission.")
		return
	}
	role := cmp.Or(s.roles[getRepositoryKey(r)+" "+strings.ToLower(r.PathValue("login"))], "read")
	permission := map[string]string{"none": "none", "read": "read", "triage": "read", "admin": "admin"}[role]
	writeJSON(w, http.StatusOK, map[string]string{"permission": cmp.Or(permission, "write"), "role_name": role})
}
