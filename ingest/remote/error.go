// Package remote holds what the clients of hosted trackers share: error classes, which tell a caller whether to retry,
// the polling cursor, and the Post type.
package remote

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"
)

// Class tells a caller whether a failed request can be retried.
type Class int

const (
	// Retry means that nothing took effect, and that a later attempt may work.
	Retry Class = iota
	// Uncertain means that a write may have taken effect. Check the remote state before retrying it.
	Uncertain
	// Permanent means that nothing took effect, and that repeating will not help.
	Permanent
)

// ErrGone is wrapped by the Permanent error for a resource that is deleted or not visible to the client.
var ErrGone = errors.New("not found")

// Error is an error with its class.
type Error struct {
	Class Class
	// Wait is the retry delay that the service requested, or zero.
	Wait time.Duration
	Err  error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Classify returns the class of err and the minimum delay before a retry. An unclassified error has the class Retry.
func Classify(err error) (Class, time.Duration) {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class, e.Wait
	}
	return Retry, 0
}

// MarkPermanent wraps err with the class Permanent.
func MarkPermanent(err error) error {
	return &Error{Class: Permanent, Err: err}
}

// ClassifyTransportError classifies a request that failed without a definite rejection: a connection error, a server error or a
// malformed response. A write is Uncertain unless the connection was never established.
func ClassifyTransportError(method string, err error) *Error {
	netError, isNetError := errors.AsType[*net.OpError](err)
	if isNetError && netError.Op == "dial" {
		return &Error{Class: Retry, Err: fmt.Errorf("%w; check the address, and that this machine can reach it", err)}
	}
	if method == http.MethodGet {
		return &Error{Class: Retry, Err: err}
	}
	return &Error{Class: Uncertain, Err: err}
}

// ParseRetryAfter parses the Retry-After header, which holds seconds or a date.
func ParseRetryAfter(header http.Header) (time.Duration, bool) {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	date, err := http.ParseTime(value)
	return max(time.Until(date), 0), err == nil
}
