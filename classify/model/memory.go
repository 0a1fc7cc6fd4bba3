package model

import (
	"context"
	"sync"
)

// Memory is a [Cache] and a [RequestCounter] that last as long as the process. Its zero value is ready.
type Memory struct {
	replies      sync.Map
	mu           sync.Mutex
	day          string
	requestCount int
}

// Reply implements [Cache].
func (m *Memory) Reply(key string) (reply string, found bool, err error) {
	value, _ := m.replies.Load(key)
	reply, found = value.(string)
	return reply, found, nil
}

// SaveReply implements [Cache].
func (m *Memory) SaveReply(_ context.Context, key, reply string) error {
	m.replies.Store(key, reply)
	return nil
}

// CountRequest implements [RequestCounter].
func (m *Memory) CountRequest(day string, limit int) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if day != m.day {
		m.day, m.requestCount = day, 0
	}
	if m.requestCount >= limit {
		return false, nil
	}
	m.requestCount++
	return true, nil
}
