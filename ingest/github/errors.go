package github

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gh "github.com/google/go-github/v60/github"

	"github.com/backend-triage/triagebot/ingest/remote"
)

// diffTimeoutCode is the error code for a diff that GitHub could not generate in time. The status is 422 or 500.
const diffTimeoutCode = "not_available"

// getStatusCode returns the HTTP status of a go-github error, or 0.
func getStatusCode(err error) int {
	if e, ok := errors.AsType[*gh.ErrorResponse](err); ok {
		return e.Response.StatusCode
	}
	return 0
}

// classifyError returns err, the failure of a request with the HTTP method, with its class and a hint for the operator.
func classifyError(method string, err error) error {
	if err == nil {
		return nil
	}
	if classified, ok := errors.AsType[*remote.Error](err); ok {
		return classified
	}
	apiError, ok := errors.AsType[*gh.ErrorResponse](err)
	if !ok {
		return remote.ClassifyTransportError(method, err)
	}
	code := apiError.Response.StatusCode
	err = fmt.Errorf("GitHub answered %d: %q", code, apiError.Message)
	switch {
	case code == http.StatusUnauthorized:
		// The operator can replace the token, so the job is retried.
		err = errors.New("GitHub refused the token (401): it is mistyped, expired or revoked, so make a new one")
		return &remote.Error{Class: remote.Retry, Err: err}
	case code == http.StatusForbidden && strings.HasPrefix(apiError.Message, "Resource not accessible"):
		const permissions = "Issues write, Pull requests write, Contents read"
		return remote.MarkPermanent(fmt.Errorf("%w; the token or App needs these permissions: %s", err, permissions))
	case code == http.StatusNotFound:
		err = fmt.Errorf("%w (404); check the name; a private repository needs a token that can read it", remote.ErrGone)
		return remote.MarkPermanent(err)
	case code == http.StatusGone:
		return remote.MarkPermanent(fmt.Errorf("%w: the issue was deleted (410)", remote.ErrGone))
	case slices.ContainsFunc(apiError.Errors, func(detail gh.Error) bool { return detail.Code == diffTimeoutCode }):
		return remote.ClassifyTransportError(method, err)
	case code >= http.StatusInternalServerError || code == http.StatusRequestTimeout:
		return remote.ClassifyTransportError(method, err)
	}
	return remote.MarkPermanent(err)
}
