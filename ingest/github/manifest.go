package github

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Registration describes an App to create.
type Registration struct {
	// APIURL is as in Options.
	APIURL string
	// Organization is the App's owner. If it is empty, the user's account is.
	Organization string
	// Name is the default name, which the user can change on GitHub's page.
	Name string
	// Homepage is any URL of the project. GitHub requires one.
	Homepage string
	// WebhookURL is empty for a bot that only polls.
	WebhookURL string
	// Listen is the address at which the browser reaches this program. Empty means a free port on loopback.
	Listen string
}

// Credentials holds a new App's ID and secrets. GitHub returns them only once.
type Credentials struct {
	ID         int64
	Slug       string
	PrivateKey string
	// WebhookSecret is empty if GitHub generated none.
	WebhookSecret string
	// InstallURL is the page on which the user selects the App's repositories.
	InstallURL string
}

// BuildManifest returns the App manifest as JSON. It requests only the permissions that the bot uses.
func (r Registration) BuildManifest(redirectURL string) []byte {
	type hook struct {
		URL string `json:"url"`
	}
	manifest := struct {
		Name        string            `json:"name,omitempty"`
		URL         string            `json:"url"`
		Hook        hook              `json:"hook_attributes,omitzero"`
		RedirectURL string            `json:"redirect_url,omitempty"`
		Public      bool              `json:"public"`
		Permissions map[string]string `json:"default_permissions"`
		Events      []string          `json:"default_events,omitempty"`
	}{
		Name: r.Name, URL: r.Homepage, Hook: hook{r.WebhookURL}, RedirectURL: redirectURL,
		Permissions: map[string]string{
			"checks": "write", "contents": "read", "issues": "write", "pull_requests": "write", "metadata": "read",
		},
	}
	if r.WebhookURL != "" {
		manifest.Events = []string{"issues", "issue_comment", "pull_request"}
	}
	encoded, _ := json.MarshalIndent(manifest, "", "  ") // Encoding strings cannot fail.
	return encoded
}

// Register creates an App through the user's browser. It calls showURL with the URL to open, and waits up to an hour
// for the user to confirm on GitHub.
func Register(ctx context.Context, r Registration, showURL func(address string)) (Credentials, error) {
	baseURL, err := parseAPIURL(r.APIURL)
	if err != nil {
		return Credentials{}, err
	}
	if r.Homepage == "" {
		return Credentials{}, errors.New("a GitHub App needs a homepage")
	}
	listener, err := net.Listen("tcp", cmp.Or(r.Listen, "127.0.0.1:0"))
	if err != nil {
		return Credentials{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	origin, state, codes := "http://"+listener.Addr().String(), rand.Text(), make(chan string, 1)
	server := &http.Server{Handler: r.newHandler(baseURL, origin, state, codes), ReadHeaderTimeout: requestTimeout}
	go func() { _ = server.Serve(listener) }()  // Serve always returns an error after Shutdown.
	defer func() { _ = server.Shutdown(ctx) }() // The result no longer depends on the browser.
	showURL(origin + "/" + state)
	select {
	case code := <-codes:
		return exchangeCode(ctx, baseURL, code)
	case <-ctx.Done():
		return Credentials{}, fmt.Errorf("waiting for GitHub to create the App: %w", ctx.Err())
	}
}

// newHandler serves the form that posts the manifest to GitHub, and the page that GitHub redirects to. Both require state, a
// random token that only the user was shown.
func (r Registration) newHandler(baseURL *url.URL, origin, state string, codes chan<- string) http.Handler {
	action := baseURL.Scheme + "://" + strings.TrimPrefix(baseURL.Host, "api.")
	if r.Organization != "" {
		action += "/organizations/" + url.PathEscape(r.Organization)
	}
	action += "/settings/apps/new?state=" + state
	mux := http.NewServeMux()
	mux.HandleFunc("GET /"+state, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><meta charset="utf-8"><title>triagebot</title><form method="post" action="%s">`+
			`<input type="hidden" name="manifest" value="%s"><button>Create the App on GitHub</button></form>`,
			html.EscapeString(action), html.EscapeString(string(r.BuildManifest(origin+"/created"))))
	})
	mux.HandleFunc("GET /created", func(w http.ResponseWriter, request *http.Request) {
		if request.FormValue("state") != state || request.FormValue("code") == "" {
			http.Error(w, "This is not the registration that triagebot started.", http.StatusBadRequest)
			return
		}
		select {
		case codes <- request.FormValue("code"):
		default: // The page was reloaded.
		}
		fmt.Fprintln(w, "The App is created. Return to the terminal.")
	})
	return mux
}

func exchangeCode(ctx context.Context, baseURL *url.URL, code string) (Credentials, error) {
	app, _, err := newAPIClient(baseURL, &rateLimitTransport{}).Apps.CompleteAppManifest(ctx, url.PathEscape(code))
	if cause, ok := errors.AsType[*url.Error](err); ok {
		err = cause.Err // The URL contains code, which can be exchanged for the App's key.
	}
	if err != nil {
		return Credentials{}, fmt.Errorf("fetching the new App's key: %w", classifyError(http.MethodPost, err))
	}
	return Credentials{
		ID: app.GetID(), Slug: app.GetSlug(), PrivateKey: app.GetPEM(), WebhookSecret: app.GetWebhookSecret(),
		InstallURL: app.GetHTMLURL() + "/installations/new",
	}, nil
}
