// Package remotetest injects failures into a fake HTTP service, on demand or at random from a seed.
package remotetest

import (
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// Fault makes one request fail.
type Fault struct {
	// Method and Path select the request. Path is a substring of the request's path, and may be empty.
	Method, Path string
	// Status is the response status. Zero closes the connection without a response.
	Status int
	Header http.Header
	// Body replaces the default JSON body, which holds the status text.
	Body string
	// Applied makes the request take effect before it fails, to simulate a lost response.
	Applied bool
}

// Faults decides which requests fail. The zero value fails none.
type Faults struct {
	mu           sync.Mutex
	queue        []Fault
	random       *rand.Rand
	failureRate  float64
	requestCount int
}

// InjectFault queues a fault for the next request that it matches.
func (f *Faults) InjectFault(fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queue = append(f.queue, fault)
}

// InjectRandomFaults makes the fraction rate of all requests fail with 5xx, 429 or a closed connection, before or after they take
// effect. A rate of zero disables it.
func (f *Faults) InjectRandomFaults(seed uint64, rate float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.random, f.failureRate = rand.New(rand.NewPCG(seed, 0)), rate
}

// RequestCount returns the number of requests received, including failed ones.
func (f *Faults) RequestCount() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requestCount
}

func (f *Faults) selectFault(r *http.Request) (Fault, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requestCount++
	matches := func(fault Fault) bool { return fault.Method == r.Method && strings.Contains(r.URL.Path, fault.Path) }
	if i := slices.IndexFunc(f.queue, matches); i >= 0 {
		fault := f.queue[i]
		f.queue = slices.Delete(f.queue, i, i+1)
		return fault, true
	}
	if f.failureRate == 0 || f.random.Float64() >= f.failureRate {
		return Fault{}, false
	}
	randomFaults := []Fault{
		{Status: http.StatusInternalServerError},
		{Status: http.StatusServiceUnavailable, Body: "<html>Down for maintenance</html>"},
		{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}},
		{Status: http.StatusBadGateway, Applied: true},
		{Applied: true},
		{},
	}
	return randomFaults[f.random.IntN(len(randomFaults))], true
}

// Wrap returns a handler that injects the faults and passes other requests to service.
func (f *Faults) Wrap(service http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fault, ok := f.selectFault(r)
		if !ok {
			service.ServeHTTP(w, r)
			return
		}
		if fault.Applied {
			service.ServeHTTP(httptest.NewRecorder(), r)
		}
		if fault.Status == 0 {
			panic(http.ErrAbortHandler)
		}
		if fault.Body == "" {
			fault.Body = `{"message":"` + http.StatusText(fault.Status) + `"}`
		}
		maps.Copy(w.Header(), fault.Header)
		w.WriteHeader(fault.Status)
		_, _ = io.WriteString(w, fault.Body) // Fails only if the client has disconnected.
	})
}
