// Package explorertest fakes the compilers and compile endpoints of Compiler Explorer's documented API.
package explorertest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// MaxOutputBytes is the site's limit on a compiler's output.
const MaxOutputBytes = 1 << 20

// Response is a compiler's result for any source.
type Response struct {
	Code     int
	Stderr   string
	TimedOut bool
}

// Request is a compile request that the server received.
type Request struct {
	Compiler string    `json:"-"`
	At       time.Time `json:"-"`
	Source   string
	Options  struct{ UserArguments string }
}

// Server serves a fixed set of compilers, by ID.
type Server struct {
	URL string

	mu       sync.Mutex
	requests []Request
}

// New starts a server that is closed when the test ends.
func New(t testing.TB, compilers map[string]Response) *Server {
	type line struct {
		Text string `json:"text"`
	}
	s, mux := &Server{}, http.NewServeMux()
	mux.HandleFunc("POST /api/compiler/{id}/compile", func(w http.ResponseWriter, r *http.Request) {
		request := Request{Compiler: r.PathValue("id"), At: time.Now()}
		// Without these headers, the site treats the body as the source and responds with plain text.
		err := json.NewDecoder(r.Body).Decode(&request)
		if err != nil || r.Header.Get("Content-Type") != "application/json" || r.Header.Get("Accept") != "application/json" {
			t.Errorf("expected a JSON request: %v, %v", err, r.Header)
		}
		s.mu.Lock()
		s.requests = append(s.requests, request)
		s.mu.Unlock()
		response, known := compilers[request.Compiler]
		if !known {
			http.NotFound(w, r)
			return
		}
		isTruncated := len(response.Stderr) > MaxOutputBytes
		if isTruncated {
			// The site terminates the compiler, and still marks the result as cacheable.
			response.Code, response.Stderr = 128+int(syscall.SIGTERM), response.Stderr[:MaxOutputBytes]+"\n[Truncated]"
		}
		stderr := []line{}
		for text := range strings.Lines(response.Stderr) {
			stderr = append(stderr, line{strings.TrimSuffix(text, "\n")})
		}
		_ = json.NewEncoder(w).Encode(struct {
			Code      int    `json:"code"`
			OKToCache bool   `json:"okToCache"`
			TimedOut  bool   `json:"timedOut"`
			Truncated bool   `json:"truncated"`
			Stderr    []line `json:"stderr"`
		}{response.Code, !response.TimedOut, response.TimedOut, isTruncated, stderr})
	})
	mux.HandleFunc("GET /api/compilers", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept") != "application/json" {
			t.Errorf("expected Accept: application/json, got: %v", r.Header)
		}
		list := []map[string]string{}
		for _, id := range slices.Sorted(maps.Keys(compilers)) {
			list = append(list, map[string]string{"id": id})
		}
		_ = json.NewEncoder(w).Encode(list)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Requests returns the received requests, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}
