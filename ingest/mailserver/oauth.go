package mailserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/emersion/go-sasl"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// OAuth is an OAuth2 client registered with a mail provider.
type OAuth struct {
	TokenURL               string
	ClientID, ClientSecret string
	// RefreshToken is a user's grant. Without one the client logs in as itself,
	// as a Microsoft 365 application does, and needs Scopes.
	RefreshToken string
	Scopes       []string
	// OnRotate is called with each new refresh token. Microsoft issues one on every refresh and expires the old ones, so
	// the caller must store it for the next start.
	OnRotate func(refreshToken string)
}

// TokenCache gets access tokens and renews them. IMAP and SMTP can share one.
type TokenCache struct {
	mu      sync.Mutex
	client  OAuth
	current *oauth2.Token
}

// NewTokenCache returns a token cache for client. It makes no request.
func NewTokenCache(client OAuth) *TokenCache {
	return &TokenCache{client: client}
}

// Authenticate logs user in with XOAUTH2, which Gmail and Microsoft 365 accept, by calling the protocol's SASL command
// authenticate. A rejected token is discarded.
func (t *TokenCache) Authenticate(ctx context.Context, user string, authenticate func(sasl.Client) error) error {
	token, err := t.getAccessToken(ctx)
	if err != nil {
		return fmt.Errorf("getting an OAuth2 token: %w", err)
	}
	err = authenticate(xoauth2{user, token})
	if err != nil {
		t.mu.Lock()
		t.current = nil
		t.mu.Unlock()
	}
	return err
}

func (t *TokenCache) getAccessToken(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current.Valid() {
		return t.current.AccessToken, nil
	}
	token, err := t.fetchToken(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: dialTimeout}))
	if retrieveError, ok := errors.AsType[*oauth2.RetrieveError](err); ok && retrieveError.ErrorCode == "" {
		return "", errors.New(retrieveError.Response.Status) // not the whole error page
	} else if err != nil {
		return "", err
	}
	t.current = token
	if t.client.RefreshToken != "" && token.RefreshToken != t.client.RefreshToken {
		t.client.RefreshToken = token.RefreshToken
		if t.client.OnRotate != nil {
			t.client.OnRotate(token.RefreshToken)
		}
	}
	return token.AccessToken, nil
}

func (t *TokenCache) fetchToken(ctx context.Context) (*oauth2.Token, error) {
	c := t.client
	if c.RefreshToken == "" {
		config := clientcredentials.Config{
			ClientID: c.ClientID, ClientSecret: c.ClientSecret, TokenURL: c.TokenURL, Scopes: c.Scopes, AuthStyle: oauth2.AuthStyleInParams,
		}
		return config.Token(ctx)
	}
	endpoint := oauth2.Endpoint{TokenURL: c.TokenURL, AuthStyle: oauth2.AuthStyleInParams}
	config := oauth2.Config{ClientID: c.ClientID, ClientSecret: c.ClientSecret, Endpoint: endpoint}
	return config.TokenSource(ctx, &oauth2.Token{RefreshToken: c.RefreshToken}).Token()
}

// xoauth2 is the mechanism that go-sasl lacks.
type xoauth2 struct{ user, token string }

func (x xoauth2) Start() (mechanism string, response []byte, err error) {
	return "XOAUTH2", []byte("user=" + x.user + "\x01auth=Bearer " + x.token + "\x01\x01"), nil
}

// Next responds to the challenge in which a server describes a failure. The server sends its final error only after an
// empty response.
func (xoauth2) Next([]byte) ([]byte, error) {
	return []byte{}, nil
}
