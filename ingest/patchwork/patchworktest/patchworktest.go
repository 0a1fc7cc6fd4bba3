// Package patchworktest is a fake of the part of Patchwork's REST API that the client uses.
package patchworktest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// The only project, and the token of its maintainer.
const (
	Project = "gcc"
	Token   = "maintainer-token"
)

// Check is a stored check.
type Check struct {
	ID          int    `json:"id"`
	State       string `json:"state"`
	Context     string `json:"context"`
	Description string `json:"description"`
	// MessageID is that of the patch.
	MessageID string `json:"-"`
}

// Server is a running fake.
type Server struct {
	URL string

	mu         sync.Mutex
	messageIDs []string
	checks     []Check
}

// New starts a server that has a patch for each of messageIDs, and stops it when the test ends.
func New(t *testing.T, messageIDs ...string) *Server {
	s := &Server{messageIDs: messageIDs}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/1.3/projects/"+Project+"/{$}", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, struct{}{}) })
	mux.HandleFunc("GET /api/1.3/patches/{$}", s.listPatches)
	mux.HandleFunc("/api/1.3/patches/{id}/checks/{$}", s.handleChecks)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if r.Header.Get("Authorization") != "Token "+Token {
			http.Error(w, `{"detail": "Invalid token."}`, http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// ListChecks returns the checks of all patches, oldest first.
func (s *Server) ListChecks() []Check {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.checks)
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	_ = json.NewEncoder(w).Encode(value) // Fails only if the client has disconnected.
}

func (s *Server) listPatches(w http.ResponseWriter, r *http.Request) {
	type patch struct {
		ID        int    `json:"id"`
		MessageID string `json:"msgid"`
	}
	patches := []patch{}
	if index := slices.Index(s.messageIDs, r.FormValue("msgid")); index >= 0 && r.FormValue("project") == Project {
		patches = append(patches, patch{ID: index + 1, MessageID: "<" + s.messageIDs[index] + ">"})
	}
	writeJSON(w, patches)
}

var slugPattern = regexp.MustCompile(`^[-\w]+$`)

func (s *Server) handleChecks(w http.ResponseWriter, r *http.Request) {
	patchID, err := strconv.Atoi(r.PathValue("id"))
	if err != nil || patchID < 1 || patchID > len(s.messageIDs) {
		http.NotFound(w, r)
		return
	}
	check := Check{ID: len(s.checks) + 1, MessageID: s.messageIDs[patchID-1]}
	if r.Method == http.MethodGet {
		writeJSON(w, slices.DeleteFunc(append([]Check{}, s.checks...), func(other Check) bool {
			return other.MessageID != check.MessageID || other.Context != r.FormValue("context")
		}))
		return
	}
	err = json.NewDecoder(r.Body).Decode(&check)
	states := []string{"pending", "success", "warning", "fail"}
	if err != nil || !slugPattern.MatchString(check.Context) || !slices.Contains(states, check.State) {
		http.Error(w, "{}", http.StatusBadRequest)
		return
	}
	s.checks = append(s.checks, check)
	w.WriteHeader(http.StatusCreated)
	writeJSON(w, check)
}
