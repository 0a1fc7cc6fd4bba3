// Package github reads issues and pull requests, and maintains the bot's single comment on each.
//
// A [Client] authenticates as one account: a token's owner, or one installation of an [App]. A [Webhook] or
// [Client.ListChanged] reports that an issue has changed, and the caller then reads it with [Client.FetchIssue].
//
// The package never retries a request. Every error has a class (see [remote.Classify]), and after an uncertain write
// [Client.FindComment] tells whether it took effect. A Client throttles its writes, and fails calls locally while it is
// rate-limited.
package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	gh "github.com/google/go-github/v60/github"
)

const (
	defaultAPIURL  = "https://api.github.com"
	requestTimeout = time.Minute
	maxRedirects   = 5
	pageSize       = 100
	botType        = "Bot"
)

// Options configure a Client.
type Options struct {
	// APIURL is empty for github.com. An Enterprise server's ends in /api/v3.
	APIURL string
	// Token may be empty, to read public repositories only.
	Token string
	// WriteInterval is the minimum interval between writes. Zero means one second, which github.com recommends. The hourly
	// write limit scales with it.
	WriteInterval time.Duration
}

// Client talks to one GitHub server as one account. It is safe for concurrent use.
type Client struct {
	api          *gh.Client
	hasToken     bool
	writeLimiter *writeLimiter
	// upsertMutex serializes UpsertComment, so that two concurrent calls cannot both create a comment.
	upsertMutex sync.Mutex
	getLogin    func(context.Context) (string, error)
}

// New returns a client that uses a plain token, or none.
func New(opts Options) (*Client, error) {
	baseURL, err := parseAPIURL(opts.APIURL)
	if err != nil {
		return nil, err
	}
	c := &Client{
		api: newAPIClient(baseURL, &rateLimitTransport{}), hasToken: opts.Token != "", writeLimiter: newWriteLimiter(opts.WriteInterval),
	}
	if c.hasToken {
		c.api = c.api.WithAuthToken(opts.Token)
	}
	c.getLogin = cacheSuccess(c.fetchTokenOwner)
	return c, nil
}

// Login returns the account that the client writes as. It is empty for an installation token that was given without its
// App, such as a workflow's token.
func (c *Client) Login(ctx context.Context) (string, error) {
	return c.getLogin(ctx)
}

func (c *Client) fetchTokenOwner(ctx context.Context) (string, error) {
	user, _, err := c.api.Users.Get(ctx, "")
	if getStatusCode(err) == http.StatusForbidden {
		return "", nil
	}
	return user.GetLogin(), classifyError(http.MethodGet, err)
}

// cacheSuccess returns a function that calls fetch until it succeeds, and then returns the cached result.
func cacheSuccess(fetch func(context.Context) (string, error)) func(context.Context) (string, error) {
	var (
		mu       sync.Mutex
		isCached bool
		result   string
	)
	return func(ctx context.Context) (_ string, err error) {
		mu.Lock()
		defer mu.Unlock()
		if !isCached {
			result, err = fetch(ctx)
			isCached = err == nil
		}
		return result, err
	}
}

func parseAPIURL(address string) (*url.URL, error) {
	baseURL, err := url.Parse(strings.TrimRight(cmp.Or(address, defaultAPIURL), "/") + "/")
	if err != nil || baseURL.Host == "" || baseURL.Scheme != "https" && baseURL.Scheme != "http" {
		return nil, fmt.Errorf("GitHub API URL %q is not an http or https address", address)
	}
	return baseURL, nil
}

func newAPIClient(baseURL *url.URL, transport http.RoundTripper) *gh.Client {
	api := gh.NewClient(&http.Client{Transport: timeoutTransport{transport}, CheckRedirect: checkRedirect})
	// WithEnterpriseURLs is not used, because it appends /api/v3 to the URL.
	api.BaseURL = baseURL
	return api
}

// checkRedirect rejects a redirect that would turn a write into a GET, or send the token to another host.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if first.Method != http.MethodGet || next.URL.Host != first.URL.Host || next.URL.Scheme != first.URL.Scheme || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// getJSON decodes the response for path into result, for endpoints where go-github's types are unsuitable.
func getJSON[T any](ctx context.Context, api *gh.Client, path string, result *T) (*gh.Response, error) {
	request, err := api.NewRequest(http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	return api.Do(ctx, request, result)
}
