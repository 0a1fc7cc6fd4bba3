// Package mailservertest has what the test servers for IMAP and SMTP share: a
// login, a certificate for loopback, and a fake OAuth2 provider.
package mailservertest

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/backend-triage/triagebot/ingest/mailserver"
)

// The login that the servers accept. Password is also the valid access token.
const (
	User     = "triagebot"
	Password = "mail-secret"
)

// NewCertificate returns a certificate for 127.0.0.1, and a pool that trusts it.
func NewCertificate() (tls.Certificate, *x509.CertPool) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	pool := x509.NewCertPool()
	pool.AddCert(server.Certificate())
	return server.TLS.Certificates[0], pool
}

// StartProvider starts a token endpoint and returns its client settings. It issues accessTokens in order, repeats the last
// one, and gives each a lifetime of lifetimeSeconds. Like Microsoft's, it rotates the refresh token each time.
func StartProvider(tb testing.TB, lifetimeSeconds int, accessTokens ...string) mailserver.OAuth {
	tb.Helper()
	var (
		mu          sync.Mutex
		issuedCount int
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		asApp := r.FormValue("grant_type") == "client_credentials" && r.FormValue("scope") != ""
		hasRefreshToken := r.FormValue("refresh_token") == fmt.Sprint("refresh-", issuedCount)
		if r.FormValue("client_secret") != "client-secret" || !asApp && !hasRefreshToken {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error":"invalid_grant"}`)
			return
		}
		token := accessTokens[min(issuedCount, len(accessTokens)-1)]
		issuedCount++
		fmt.Fprintf(w, `{"token_type":"Bearer","access_token":%q,"expires_in":%d,"refresh_token":"refresh-%d"}`,
			token, lifetimeSeconds, issuedCount)
	}))
	tb.Cleanup(server.Close)
	return mailserver.OAuth{TokenURL: server.URL, ClientID: "client", ClientSecret: "client-secret", RefreshToken: "refresh-0"}
}
