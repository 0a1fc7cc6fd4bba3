package daemon

import (
	"maps"
	"slices"
	"sync"
)

// optionalServices monitors the services that a triage can do without, such as the model. No task checks them, since each
// request counts against a quota, so a service is listed from its first request on.
type optionalServices struct {
	mu       sync.Mutex
	monitors map[string]*monitor
}

// trackRequest is a remote.RequestTracker.
func (s *optionalServices) trackRequest(serviceName string, send func() error) error {
	s.mu.Lock()
	if s.monitors[serviceName] == nil {
		s.monitors[serviceName] = newMonitor(true)
	}
	serviceMonitor := s.monitors[serviceName]
	s.mu.Unlock()
	return serviceMonitor.trackJobRequest(slowOperationThreshold, send)
}

func (s *optionalServices) listStates() (states []TaskState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.monitors)) {
		states = append(states, s.monitors[name].computeState(name))
	}
	return states
}
