package loopback_test

import (
	"testing"

	"github.com/backend-triage/triagebot/config/loopback"
)

func TestIs(t *testing.T) {
	for host, expected := range map[string]bool{
		"localhost": true, "LocalHost": true, "127.0.0.2": true, "::1": true,
		"": false, "0.0.0.0": false, "localhost.example.org": false, "127.0.0.1.example.org": false,
	} {
		if got := loopback.Is(host); got != expected {
			t.Errorf("%q: got %v", host, got)
		}
	}
}
