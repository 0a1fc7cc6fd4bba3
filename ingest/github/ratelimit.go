package github

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/backend-triage/triagebot/ingest/remote"
)

// GitHub allows 500 content-creating requests an hour. They are split into a burst and a steady rate.
const (
	writeBurst    = 80
	writesPerHour = 500 - writeBurst
)

func newRateLimitError(wait time.Duration) error {
	err := fmt.Errorf("GitHub's rate limit is exceeded; try again in %v", wait.Round(time.Second))
	return &remote.Error{Class: remote.Retry, Wait: wait, Err: err}
}

// rateLimitTransport sends no request while its account is rate-limited, because further requests risk a ban. It replaces go-github's
// handling, which ignores 429 and can wait an hour for a one-minute limit.
type rateLimitTransport struct {
	mu           sync.Mutex
	blockedUntil time.Time
	// rateLimitCount counts consecutive rate-limit responses that gave no retry time.
	rateLimitCount int
}

func (transport *rateLimitTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	transport.mu.Lock()
	wait := time.Until(transport.blockedUntil)
	transport.mu.Unlock()
	if wait > 0 {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, newRateLimitError(wait)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	isLimited := isRateLimitResponse(response)
	wait = transport.recordResponse(response.Header, isLimited)
	if isLimited {
		response.Body.Close()
		return nil, newRateLimitError(wait)
	}
	response.Header.Del("X-Ratelimit-Reset") // Disables go-github's own rate limit tracking.
	return response, nil
}

// recordResponse blocks requests for the delay that the response's header requires, and returns that delay.
func (transport *rateLimitTransport) recordResponse(header http.Header, isLimited bool) time.Duration {
	transport.mu.Lock()
	defer transport.mu.Unlock()
	wait, hasRetryAfter := remote.ParseRetryAfter(header)
	reset, err := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64)
	switch {
	case isLimited && hasRetryAfter:
	case err == nil && header.Get("X-Ratelimit-Remaining") == "0":
		wait = max(time.Unix(reset, 0).Sub(parseServerTime(header)), time.Second)
	case isLimited:
		wait = time.Minute << min(transport.rateLimitCount, 6)
		transport.rateLimitCount++
	default:
		wait, transport.rateLimitCount = 0, 0
	}
	if until := time.Now().Add(wait); until.After(transport.blockedUntil) {
		transport.blockedUntil = until
	}
	return wait
}

// isRateLimitResponse reports whether response is a rate limit rather than a permission error, which also has the status 403.
func isRateLimitResponse(response *http.Response) bool {
	if response.StatusCode != http.StatusForbidden {
		return response.StatusCode == http.StatusTooManyRequests
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // A partial body is enough for the check.
	response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response.Header.Get("Retry-After") != "" || response.Header.Get("X-Ratelimit-Remaining") == "0" ||
		bytes.Contains(body, []byte("rate limit")) || bytes.Contains(body, []byte("rate-limit"))
}

// parseServerTime returns the time in the Date header, or the local time if the header is invalid.
func parseServerTime(header http.Header) time.Time {
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		return date
	}
	return time.Now()
}

// writeLimiter serializes writes, and enforces GitHub's minimum interval and hourly limit.
type writeLimiter struct {
	minInterval   time.Duration
	hourlyLimiter *rate.Limiter
	// lastWriteTime holds the end time of the last write. It is empty during a write, so it is also the lock.
	lastWriteTime chan time.Time
}

func newWriteLimiter(interval time.Duration) *writeLimiter {
	interval = cmp.Or(interval, time.Second)
	limiter := &writeLimiter{
		minInterval:   interval,
		hourlyLimiter: rate.NewLimiter(rate.Every(interval*3600/writesPerHour), writeBurst),
		lastWriteTime: make(chan time.Time, 1),
	}
	limiter.lastWriteTime <- time.Time{}
	return limiter
}

// runWrite calls write after earlier writes have finished and the minimum interval has passed.
func (limiter *writeLimiter) runWrite(ctx context.Context, write func() error) error {
	var last time.Time
	select {
	case last = <-limiter.lastWriteTime:
	case <-ctx.Done():
		return &remote.Error{Class: remote.Retry, Err: ctx.Err()}
	}
	defer func() { limiter.lastWriteTime <- last }()
	select {
	case <-time.After(time.Until(last.Add(limiter.minInterval))):
	case <-ctx.Done():
		return &remote.Error{Class: remote.Retry, Err: ctx.Err()}
	}
	if !limiter.hourlyLimiter.Allow() {
		return newRateLimitError(time.Duration(float64(time.Second) / float64(limiter.hourlyLimiter.Limit())))
	}
	defer func() { last = time.Now() }()
	return write()
}

// timeoutTransport cancels a request after requestTimeout. http.Client.Timeout would leak a goroutine for that long after each
// error response, because go-github never closes its body.
type timeoutTransport struct{ http.RoundTripper }

func (t timeoutTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	response, err := t.RoundTripper.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = cancelingBody{response.Body, cancel}
	return response, nil
}

type cancelingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancelingBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
