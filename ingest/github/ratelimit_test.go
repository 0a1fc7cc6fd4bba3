package github

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
)

func TestWritesStayWithinTheHourlyLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, writes := newWriteLimiter(0), 0
		for start := time.Now(); time.Since(start) < time.Hour; {
			_, wait := remote.Classify(limiter.runWrite(t.Context(), func() error { writes++; return nil }))
			time.Sleep(wait)
		}
		if writes < 450 || writes > 500 {
			t.Errorf("got %d writes in an hour, expected 450 to 500", writes)
		}
	})
}

func TestRateLimitDelays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var transport rateLimitTransport
		exhaustedHeader := http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(time.Now().Unix() + 600)}}
		for i, step := range []struct {
			header    http.Header
			isLimited bool
			expected  time.Duration
		}{
			{nil, true, time.Minute}, {nil, true, 2 * time.Minute}, {nil, true, 4 * time.Minute},
			{nil, false, 0}, {nil, true, time.Minute}, {exhaustedHeader, false, 10 * time.Minute},
		} {
			if got := transport.recordResponse(step.header, step.isLimited); got != step.expected {
				t.Errorf("step %d: got delay %v, expected %v", i, got, step.expected)
			}
		}
	})
}
