package web

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	cookieName        = "triagebot_session"
	sessionLifetime   = 7 * 24 * time.Hour
	minPasswordLength = 12
)

// authenticator verifies the password or the token, and keeps sessions in memory.
type authenticator struct {
	secretHash [sha256.Size]byte
	usesToken  bool
	failures   *failureLimiter

	mutex sync.Mutex
	// sessionExpiry maps a session cookie to its expiry time.
	sessionExpiry map[string]time.Time
}

func newAuthenticator(password, token string) (*authenticator, error) {
	switch {
	case password == "" && len(token) < minTokenLength:
		return nil, errors.New("the dashboard needs a password or a generated token")
	case password != "" && len(password) < minPasswordLength:
		return nil, fmt.Errorf("the dashboard's password needs at least %d characters", minPasswordLength)
	}
	return &authenticator{
		secretHash:    sha256.Sum256([]byte(cmp.Or(password, token))),
		usesToken:     password == "",
		failures:      newFailureLimiter(),
		sessionExpiry: map[string]time.Time{},
	}, nil
}

// verifySecret returns nil if secret, which request r presented, is the password or the token.
func (a *authenticator) verifySecret(r *http.Request, secret string) *httpError {
	hash := sha256.Sum256([]byte(secret))
	isCorrect := subtle.ConstantTimeCompare(hash[:], a.secretHash[:]) == 1
	switch {
	case isCorrect && a.usesToken:
		// 128 random bits cannot be guessed at any rate, so the token works even from a rate-limited address.
		return nil
	case !a.failures.recordAttempt(identifyClient(r), isCorrect):
		return &httpError{http.StatusTooManyRequests, "Too many failed logins from this address. Retry in a few seconds."}
	case isCorrect:
		return nil
	case a.usesToken:
		return &httpError{http.StatusUnauthorized, "The token is wrong."}
	}
	return &httpError{http.StatusUnauthorized, "The password is wrong."}
}

func (a *authenticator) hasSession(r *http.Request) bool {
	cookie, err := r.Cookie(cookieName)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return err == nil && time.Now().Before(a.sessionExpiry[cookie.Value])
}

func (a *authenticator) createSession() string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	maps.DeleteFunc(a.sessionExpiry, func(_ string, expiry time.Time) bool { return time.Now().After(expiry) })
	session := rand.Text()
	a.sessionExpiry[session] = time.Now().Add(sessionLifetime)
	return session
}

func (a *authenticator) deleteSession(session string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.sessionExpiry, session)
}

// loginForm is the data of the login page.
type loginForm struct {
	// RedirectPath is the page to show after the login.
	RedirectPath string `json:"-"`
	UsesToken    bool   `json:"-"`
	Message      string `json:"error"`
}

func (s *server) showLoginForm(w http.ResponseWriter, r *http.Request, redirectPath string, cause *httpError) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	writeResponse(s, w, r, cause.status, "login", loginForm{
		RedirectPath: redirectPath, UsesToken: s.auth.usesToken, Message: cause.Message,
	})
}

// requireAuthentication passes on requests with a session cookie or a correct bearer token. Sessions are never rate-limited.
func (s *server) requireAuthentication(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var failure *httpError
		switch secret, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); {
		case s.auth.hasSession(r):
		case isBearer:
			failure = s.auth.verifySecret(r, secret)
		default:
			failure = &httpError{http.StatusUnauthorized, "Log in to continue."}
		}
		switch {
		case failure == nil:
			next.ServeHTTP(w, r)
		case r.Method == http.MethodGet:
			s.showLoginForm(w, r, r.URL.RequestURI(), failure)
		default:
			// The redirect after the login is a GET, which the action of a form may not serve.
			s.showLoginForm(w, r, "/", failure)
		}
	})
}

func (s *server) handleLoginForm(w http.ResponseWriter, r *http.Request) {
	redirectPath := r.PostFormValue("next")
	// A browser strips tabs and newlines, then reads "//host" and "/\host" as another site.
	if !strings.HasPrefix(redirectPath, "/") || strings.HasPrefix(redirectPath, "//") ||
		strings.ContainsAny(redirectPath, "\\\t\r\n") {
		redirectPath = "/"
	}
	s.startSession(w, r, r.PostFormValue("password"), redirectPath)
}

// handleLoginLink accepts only a generated token: a password does not belong in a URL. The redirect removes the token
// from the address bar.
func (s *server) handleLoginLink(w http.ResponseWriter, r *http.Request) {
	if token := r.URL.Query().Get("token"); s.auth.usesToken && token != "" {
		s.startSession(w, r, token, "/")
		return
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (s *server) startSession(w http.ResponseWriter, r *http.Request, secret, redirectPath string) {
	if failure := s.auth.verifySecret(r, secret); failure != nil {
		s.showLoginForm(w, r, redirectPath, failure)
		return
	}
	setSessionCookie(w, r, s.auth.createSession(), int(sessionLifetime.Seconds()))
	http.Redirect(w, r, redirectPath, http.StatusSeeOther)
}

func (s *server) handleLogout(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie(cookieName); err == nil {
		s.auth.deleteSession(cookie.Value)
	}
	setSessionCookie(w, r, "", -1)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// setSessionCookie uses SameSite=Lax, so that a link in a digest opens its page without another login.
func setSessionCookie(w http.ResponseWriter, r *http.Request, session string, maxAgeSeconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: session, Path: "/", MaxAge: maxAgeSeconds,
		HttpOnly: true, Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"), SameSite: http.SameSiteLaxMode,
	})
}
