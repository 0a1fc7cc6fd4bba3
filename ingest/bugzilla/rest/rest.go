// Package rest reads bugs from Bugzilla 5.0 over REST, and comments on them.
//
// Private comments and attachments are omitted, and a bug is public only if it can be read without the API key. The
// package never retries a request. Every error has a class (see [remote.Classify]), and none contains the key.
package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/config/loopback"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/bugzilla"
	"github.com/backend-triage/triagebot/ingest/remote"
)

const (
	requestTimeout = 2 * time.Minute
	userAgent      = "triagebot (compiler bug triage)"
)

// Bugzilla's error codes.
const (
	codeNoSuchBug   = 101
	codeHiddenBug   = 102
	codeBadKey      = 306
	codeLoginNeeded = 410
	// Codes at or above codeInternal, and negative codes, are internal server errors.
	codeInternal = 32000
)

// Options configure a Client.
type Options struct {
	// URL is the site's base URL as it appears in notification mail, such as "https://gcc.gnu.org/bugzilla".
	URL string
	// Key is an API key. Without one the client reads public bugs only.
	Key string
	// Login is the account that owns Key, if known. Bugzilla 5.0 has no endpoint that returns it.
	Login string
	// Product restricts [Client.ListChanged] to one product. Empty means all products.
	Product string
}

// Client talks to one site. It is safe for concurrent use.
type Client struct {
	opts Options
	http *http.Client
}

// New validates opts and returns a client. It sends no request.
func New(opts Options) (*Client, error) {
	opts.URL = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(opts.URL, "/"), "/rest.cgi"), "/rest")
	site, err := url.Parse(opts.URL)
	if err != nil || site.Host == "" || site.Scheme != "https" && site.Scheme != "http" || site.RawQuery != "" || site.User != nil {
		return nil, errors.New("the Bugzilla URL must be a site's plain address, such as https://gcc.gnu.org/bugzilla")
	}
	if opts.Key != "" && site.Scheme == "http" && !loopback.Is(site.Hostname()) {
		return nil, fmt.Errorf("%s needs https, or the key would be sent unencrypted", opts.URL)
	}
	// Following a redirect would turn a write into a GET, or send the key to another host.
	rejectRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{opts: opts, http: &http.Client{Timeout: requestTimeout, CheckRedirect: rejectRedirect}}, nil
}

// URL returns a bug's web address.
func (c *Client) URL(number int) string {
	return bugzilla.FormatURL(c.opts.URL, number)
}

// CaseID returns a bug's case ID, which equals the ID derived from its notification mail.
func (c *Client) CaseID(number int) string {
	id, _ := bugzilla.ParseCaseID(c.URL(number))
	return id
}

// ParseCaseID is the inverse of [Client.CaseID]. It returns false unless id identifies a bug of this site.
func (c *Client) ParseCaseID(id string) (int, bool) {
	number, err := strconv.Atoi(id[strings.LastIndexByte(id, '#')+1:])
	return number, err == nil && number > 0 && strings.EqualFold(id, c.CaseID(number))
}

// apiError is an error response of Bugzilla's API.
type apiError struct {
	IsError bool `json:"error"`
	Code    int
	Message string
}

func (r *apiError) Error() string {
	return fmt.Sprintf("Bugzilla answered with error %d: %q", r.Code, r.Message)
}

func hasCode(err error, code int) bool {
	r, ok := errors.AsType[*apiError](err)
	return ok && r.Code == code
}

// getJSON requests path with the API key in the query, because Bugzilla 5.0 ignores the key in a header.
func getJSON[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	if c.opts.Key != "" {
		query.Set("api_key", c.opts.Key)
	}
	return sendRequest[T](ctx, c, http.MethodGet, path+"?"+query.Encode(), nil)
}

func sendRequest[T any](ctx context.Context, c *Client, method, path string, body []byte) (result T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.opts.URL+"/rest.cgi/"+path, bytes.NewReader(body))
	if err != nil {
		return result, remote.MarkPermanent(c.stripURL(err))
	}
	request.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}, "User-Agent": {userAgent}}
	response, err := c.http.Do(request)
	if err != nil {
		return result, remote.ClassifyTransportError(method, c.stripURL(err))
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, ingest.MaxMessageSize+1))
	if err != nil {
		return result, remote.ClassifyTransportError(method, err)
	}
	if len(data) > ingest.MaxMessageSize {
		return result, remote.MarkPermanent(fmt.Errorf("the response from Bugzilla is larger than %d MiB", ingest.MaxMessageSize>>20))
	}
	if err := c.checkResponse(method, response, data); err != nil {
		return result, err
	}
	if err := json.Unmarshal(data, &result); err != nil {
		return result, remote.ClassifyTransportError(method, fmt.Errorf("decoding Bugzilla's response: %w", err))
	}
	return result, nil
}

// stripURL removes the request URL, which contains the key, from a net/http error.
func (c *Client) stripURL(err error) error {
	if cause, ok := errors.AsType[*url.Error](err); ok {
		err = cause.Err
	}
	if redacted := c.redactKey(err.Error()); redacted != err.Error() { // The error quotes an invalid Location header.
		err = errors.New(redacted)
	}
	return fmt.Errorf("%s: %w", c.opts.URL, err)
}

func (c *Client) redactKey(s string) string {
	if c.opts.Key == "" {
		return s
	}
	return strings.NewReplacer(c.opts.Key, "[key]", url.QueryEscape(c.opts.Key), "[key]").Replace(s)
}

// checkResponse returns the error in a response. It always inspects the body, because internal errors have the status 200.
func (c *Client) checkResponse(method string, response *http.Response, data []byte) error {
	var r apiError
	isJSON := json.Unmarshal(data, &r) == nil
	r.Message = c.redactKey(r.Message)
	wait, _ := remote.ParseRetryAfter(response.Header)
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests:
		if wait == 0 {
			wait = time.Minute
		}
		return &remote.Error{Class: remote.Retry, Wait: wait, Err: errors.New("the Bugzilla site's rate limit is exceeded (429)")}
	case r.IsError:
		return r.classify(method)
	case status/100 == 3:
		return fmt.Errorf("%s redirects (%d): set url to the redirect's target", c.opts.URL, status)
	case !isJSON || status/100 != 2:
		cause := remote.ClassifyTransportError(method, fmt.Errorf("%s returned status %d without a Bugzilla API response: "+
			"check that url is what precedes /show_bug.cgi; the site may also be down or block bots", c.opts.URL, status))
		cause.Wait = wait
		return cause
	}
	return nil
}

func (r *apiError) classify(method string) error {
	switch {
	case r.Code == codeNoSuchBug || r.Code == codeHiddenBug:
		return remote.MarkPermanent(fmt.Errorf("%w: %w", remote.ErrGone, r))
	case r.Code == codeBadKey || r.Code == codeLoginNeeded:
		// The operator can replace the key, so the job is retried.
		return fmt.Errorf("%w; put a key from the site's Preferences, API Keys in key_file", r)
	case r.Code >= codeInternal || r.Code <= 0:
		// Bugzilla saves a comment before it sends mail, which is the step that usually fails.
		return remote.ClassifyTransportError(method, r)
	}
	return remote.MarkPermanent(r)
}
