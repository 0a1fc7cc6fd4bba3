package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const approvalForm = "case=example/compiler%230&revision=1&action=approve"

var protectedPaths = []string{
	"/", "/cases", "/case?id=example/compiler%230", "/reproducer", "/drafts", "/drafts/decided", "/status",
	"/api/overview", "/api/cases", "/api/case?id=example/compiler%230", "/api/drafts", "/api/status", "/api/delivery",
	"/metrics",
}

func parseSessionCookie(header http.Header) string {
	cookie, _, _ := strings.Cut(header.Get("Set-Cookie"), ";")
	return cookie
}

func TestNewRequiresAStrongCredential(t *testing.T) {
	for _, options := range []Options{{}, {Password: "short"}, {Token: "short"}} {
		if _, err := New(options); err == nil {
			t.Errorf("New accepted password %q and token %q", options.Password, options.Token)
		}
	}
}

func TestTokenIsRequiredWithoutAPassword(t *testing.T) {
	s := newFixture(t, Options{})
	s.addGeneratedCases(1, 1)
	for _, path := range protectedPaths {
		for _, authorization := range []string{"", "Bearer "} {
			_, body := s.sendRequest(path, "", http.StatusUnauthorized, "Authorization", authorization)
			if strings.Contains(body, "Cannot select") {
				t.Errorf("%s shows a case without a login", path)
			}
		}
	}
	s.sendRequest("/drafts", approvalForm, http.StatusUnauthorized)
	s.sendRequest("/login", "password=", http.StatusUnauthorized)
	s.sendRequest("/login?token=wrong", "", http.StatusUnauthorized)
	s.expectDraftCount(1)

	header, _ := s.sendRequest(FormatLoginLink("", s.secret), "", http.StatusSeeOther)
	if location := header.Get("Location"); location != "/" {
		t.Errorf("the login link redirects to %q, expected /", location)
	}
	s.sendRequest("/drafts", approvalForm, http.StatusSeeOther, "Cookie", parseSessionCookie(header))
	s.expectDraftCount(0)
	s.fetchPage("/metrics", http.StatusOK)
}

func TestPasswordIsRequiredForEveryPage(t *testing.T) {
	s := newFixture(t, Options{Password: password, URL: "https://triage.example.org"})
	s.addGeneratedCases(1, 1)
	for _, path := range protectedPaths {
		_, body := s.sendRequest(path, "", http.StatusUnauthorized, "Cookie", cookieName+"=")
		if strings.Contains(body, "Cannot select") {
			t.Errorf("%s shows a case without a login", path)
		}
	}
	if header, _ := s.sendRequest(FormatLoginLink("", password), "", http.StatusSeeOther); parseSessionCookie(header) != "" {
		t.Error("a password in a URL started a session")
	}

	header, _ := s.sendRequest("/login", "next=//example.org&password="+url.QueryEscape(password), http.StatusSeeOther)
	session := parseSessionCookie(header)
	if location := header.Get("Location"); location != "/" {
		t.Errorf("the login redirects to %q, expected /", location)
	}
	s.sendRequest("/drafts", approvalForm, http.StatusUnauthorized)
	s.sendRequest("/drafts", approvalForm, http.StatusForbidden, "Cookie", session, "Origin", "https://example.org")
	s.sendRequest("/drafts", approvalForm, http.StatusForbidden, "Cookie", session, "Sec-Fetch-Site", "same-site")
	s.sendRequest("/drafts?"+approvalForm, "", http.StatusOK, "Cookie", session)
	s.sendRequest("/drafts", strings.Replace(approvalForm, "=1", "=2", 1), http.StatusConflict, "Cookie", session)
	s.sendRequest("/logout", "now", http.StatusSeeOther, "Cookie", session)
	s.sendRequest("/drafts", approvalForm, http.StatusUnauthorized, "Cookie", session)
	s.expectDraftCount(1)
	s.sendRequest("/api/drafts", approvalForm, http.StatusNoContent, "Authorization", "Bearer "+password)
	s.sendRequest("/api/drafts", approvalForm, http.StatusConflict, "Authorization", "Bearer "+password)
	s.expectDraftCount(0)
}

func TestUnknownHostNamesAreRejected(t *testing.T) {
	s := newFixture(t, Options{URL: "https://triage.example.org"})
	for _, host := range []string{"localhost:8080", "[::1]:8080", "127.0.0.1", "192.0.2.1:8080", "triage.example.org"} {
		s.sendRequest("/healthz", "", http.StatusOK, "Host", host)
	}
	for _, host := range []string{"example.org", "localhost.example.org", "other.example.org"} {
		s.sendRequest("/healthz", "", http.StatusMisdirectedRequest, "Host", host)
	}
}

func TestTokenFileIsPrivateAndStable(t *testing.T) {
	directory := t.TempDir()
	path := filepath.Join(directory, TokenFileName)
	loadToken := func() string {
		t.Helper()
		token, err := LoadOrCreateToken(directory)
		if err != nil {
			t.Fatal(err)
		}
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 || len(token) < minTokenLength {
			t.Fatalf("token %q in file %v (error %v), expected a full token with mode 0600", token, info, err)
		}
		return token
	}
	first := loadToken()
	if loadToken() != first {
		t.Error("the token changed between starts")
	}
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if loadToken() == first {
		t.Error("a world-readable token was reused")
	}
	if err := os.Truncate(path, 3); err != nil {
		t.Fatal(err)
	}
	loadToken()
}

// attemptLogin returns the HTTP status for secret from the given peer address and X-Forwarded-For value. It opens no connection.
func attemptLogin(auth *authenticator, peer, forwardedFor, secret string) int {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.RemoteAddr = peer
	request.Header.Set("X-Forwarded-For", forwardedFor)
	if failure := auth.verifySecret(request, secret); failure != nil {
		return failure.status
	}
	return http.StatusOK
}

func newPasswordAuthenticator(t *testing.T) *authenticator {
	auth, err := newAuthenticator(password, "")
	if err != nil {
		t.Fatal(err)
	}
	return auth
}

func TestWrongPasswordsLimitOnlyTheirClient(t *testing.T) {
	type client struct{ peer, forwardedFor string }
	const proxy = "127.0.0.1:1"
	for name, test := range map[string]struct{ failing, same, other client }{
		"IPv4":  {client{"192.0.2.1:1", ""}, client{"[::ffff:192.0.2.1]:2", ""}, client{"192.0.2.2:1", ""}},
		"IPv6":  {client{"[2001:db8::1]:1", ""}, client{"[2001:db8::2]:1", ""}, client{"[2001:db8:1::1]:1", ""}},
		"proxy": {client{proxy, "192.0.2.2, 192.0.2.1"}, client{proxy, "192.0.2.1:80"}, client{proxy, "192.0.2.2"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			auth := newPasswordAuthenticator(t)
			expectStatus := func(c client, secret string, expected int) {
				t.Helper()
				if actual := attemptLogin(auth, c.peer, c.forwardedFor, secret); actual != expected {
					t.Fatalf("%s: client %v with %q got status %d, expected %d", name, c, secret, actual, expected)
				}
			}
			for range failureBurst {
				expectStatus(test.failing, password, http.StatusOK)
				expectStatus(test.failing, "wrong", http.StatusUnauthorized)
			}
			for range 2 * failureBurst * proxyLimitFactor {
				expectStatus(test.failing, "wrong", http.StatusTooManyRequests)
			}
			expectStatus(test.same, password, http.StatusTooManyRequests)
			expectStatus(test.other, password, http.StatusOK)
			time.Sleep(failureInterval)
			expectStatus(test.failing, password, http.StatusOK)
		})
	}
}

func TestVaryingForwardedForIsStillLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		auth, verifiedCount := newPasswordAuthenticator(t), 0
		for i := range 1000 {
			if attemptLogin(auth, "192.0.2.1:1", fmt.Sprintf("2001:db8:%x::1", i), "wrong") == http.StatusUnauthorized {
				verifiedCount++
			}
		}
		if expected := failureBurst * proxyLimitFactor; verifiedCount != expected {
			t.Errorf("%d wrong passwords were verified, expected %d", verifiedCount, expected)
		}
	})
}

func TestFailureLimiterMemoryIsBounded(t *testing.T) {
	auth := newPasswordAuthenticator(t)
	for i := range 2 * maxTrackedClients {
		attemptLogin(auth, fmt.Sprintf("[2001:db8:%x::1]:1", i), "", "wrong")
	}
	if count := max(len(auth.failures.clients.limiters), len(auth.failures.peers.limiters)); count != maxTrackedClients {
		t.Errorf("%d clients are tracked, expected %d", count, maxTrackedClients)
	}
	if status := attemptLogin(auth, "192.0.2.1:1", "", password); status != http.StatusOK {
		t.Errorf("a new client got status %d while the table is full", status)
	}
}

// Every request here has the same peer address, as behind a proxy that does not set X-Forwarded-For.
func TestSessionAndTokenAreNeverRateLimited(t *testing.T) {
	for _, options := range []Options{{Password: password}, {}} {
		s := newFixture(t, options)
		header, _ := s.sendRequest("/login", "password="+url.QueryEscape(s.secret), http.StatusSeeOther)
		for range failureBurst {
			s.sendRequest("/login", "password=wrong", http.StatusUnauthorized)
		}
		s.sendRequest("/login", "password=wrong", http.StatusTooManyRequests)
		s.sendRequest("/cases", "", http.StatusOK, "Cookie", parseSessionCookie(header))
		if options.Password == "" {
			s.fetchPage("/metrics", http.StatusOK)
		}
	}
}
