package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v60/github"

	"github.com/backend-triage/triagebot/ingest/remote"
)

// AppOptions configure an App. APIURL and WriteInterval are as in Options.
type AppOptions struct {
	APIURL string
	ID     int64
	// PrivateKey is the content of the App's PEM file.
	PrivateKey    []byte
	WriteInterval time.Duration
}

// App is a GitHub App. It is safe for concurrent use.
type App struct {
	baseURL       *url.URL
	signer        ghinstallation.AppsTransport
	api           *gh.Client
	writeInterval time.Duration
	getLogin      func(context.Context) (string, error)

	mu sync.Mutex
	// Rate limits belong to an installation, so its repositories share a client.
	clients         map[int64]*Client
	installationIDs map[string]int64
}

// NewApp parses opts.PrivateKey and returns an App. It sends no request.
func NewApp(opts AppOptions) (*App, error) {
	baseURL, err := parseAPIURL(opts.APIURL)
	if err != nil {
		return nil, err
	}
	signer, err := ghinstallation.NewAppsTransport(&rateLimitTransport{}, opts.ID, opts.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("the GitHub App's key is not an RSA private key in PEM form; "+
			"give the .pem file that the App's settings on GitHub generate: %w", err)
	}
	signer.BaseURL = strings.TrimSuffix(baseURL.String(), "/")
	a := &App{
		baseURL: baseURL, signer: *signer, api: newAPIClient(baseURL, signer), writeInterval: opts.WriteInterval,
		clients: map[int64]*Client{}, installationIDs: map[string]int64{},
	}
	a.getLogin = cacheSuccess(a.fetchLogin)
	return a, nil
}

// Login returns the account that the App writes as, "<slug>[bot]".
func (a *App) Login(ctx context.Context) (string, error) {
	return a.getLogin(ctx)
}

func (a *App) fetchLogin(ctx context.Context) (string, error) {
	app, _, err := a.api.Apps.Get(ctx, "")
	if err != nil {
		return "", classifyAppError(err)
	}
	return app.GetSlug() + "[bot]", nil
}

// errAppUnauthorized mentions the clock, because ghinstallation's JWT expires after 90 seconds.
var errAppUnauthorized = errors.New("GitHub refused the App (401): check its id, its private key and this machine's clock")

func classifyAppError(err error) error {
	if getStatusCode(err) == http.StatusUnauthorized {
		return errAppUnauthorized
	}
	return classifyError(http.MethodGet, err)
}

// Client returns the client of the installation that covers repository. Call it before each job: the result is cached,
// and is replaced when the App is reinstalled.
func (a *App) Client(ctx context.Context, repository Repository) (*Client, error) {
	key := strings.ToLower(repository.String())
	a.mu.Lock()
	client := a.clients[a.installationIDs[key]]
	a.mu.Unlock()
	if client != nil {
		return client, nil
	}
	installation, _, err := a.api.Apps.FindRepositoryInstallation(ctx, repository.Owner, repository.Name)
	if getStatusCode(err) == http.StatusNotFound {
		return nil, fmt.Errorf("the GitHub App is not installed on %s: "+
			"check the name, and choose Install App in the App's settings on GitHub", repository)
	} else if err != nil {
		return nil, classifyAppError(err)
	}
	id := installation.GetID()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.installationIDs[key] = id
	if a.clients[id] == nil {
		transport := &installationTransport{app: a, id: id}
		a.clients[id] = &Client{
			api: newAPIClient(a.baseURL, transport), hasToken: true, writeLimiter: newWriteLimiter(a.writeInterval), getLogin: a.getLogin,
		}
	}
	return a.clients[id], nil
}

// installationTransport adds an installation token to each request. It fetches the token as a separate step, so that a
// failure to fetch it is never classified as an uncertain write.
type installationTransport struct {
	app         *App
	id          int64
	rateLimiter rateLimitTransport

	mu     sync.Mutex
	tokens *ghinstallation.Transport
}

func (t *installationTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := t.fetchToken(request.Context())
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, t.classifyTokenError(err)
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := t.rateLimiter.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		// The token was revoked, and ghinstallation would keep it for up to an hour.
		t.mu.Lock()
		t.tokens = nil
		t.mu.Unlock()
	}
	return response, err
}

func (t *installationTransport) fetchToken(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tokens == nil {
		signer := t.app.signer // Copied, because each token refresh modifies it.
		t.tokens = ghinstallation.NewFromAppsTransport(&signer, t.id)
	}
	return t.tokens.Token(ctx)
}

func (t *installationTransport) classifyTokenError(err error) error {
	cause, ok := errors.AsType[*ghinstallation.HTTPError](err)
	if !ok {
		return &remote.Error{Class: remote.Retry, Err: err}
	}
	if cause.Response != nil {
		cause.Response.Body.Close()
		switch cause.Response.StatusCode {
		case http.StatusUnauthorized:
			err = errAppUnauthorized
		case http.StatusNotFound: // The App was uninstalled.
			t.app.mu.Lock()
			delete(t.app.clients, t.id)
			t.app.mu.Unlock()
		}
	}
	_, wait := remote.Classify(cause.RootCause)
	return &remote.Error{Class: remote.Retry, Wait: wait, Err: err}
}
