package githubtest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v4"
	gh "github.com/google/go-github/v60/github"
)

// The App that the server knows. It is installed for the owner of every repository.
const (
	AppID         = 1234
	WebhookSecret = "webhook-secret"
	appSlug       = "triagebot"
)

var getAppKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

// AppKey returns the content of the App's PEM file.
func AppKey() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(getAppKey())})
}

type appState struct {
	// installations maps an owner to its installation ID, tokens maps a token to its expiry time, and codes records for
	// each pending registration whether it has a webhook.
	installations      map[string]int64
	tokens             map[string]time.Time
	codes              map[string]bool
	lastInstallationID int64
}

func newAppState() appState {
	return appState{installations: map[string]int64{}, tokens: map[string]time.Time{}, codes: map[string]bool{}}
}

// Reinstall revokes the App's tokens and assigns new IDs to its installations.
func (s *Server) Reinstall() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.app.tokens)
	clear(s.app.installations)
}

func (s *Server) newAppMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /app", requireAppJWT(func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, gh.App{ID: new(int64(AppID)), Slug: new(appSlug)})
	}))
	mux.HandleFunc("GET /repos/{owner}/{repo}/installation", requireAppJWT(s.getInstallation))
	mux.HandleFunc("POST /app/installations/{id}/access_tokens", requireAppJWT(s.createToken))
	mux.HandleFunc("POST /settings/apps/new", s.registerApp)
	mux.HandleFunc("POST /organizations/{owner}/settings/apps/new", s.registerApp)
	mux.HandleFunc("POST /app-manifests/{code}/conversions", s.convertManifest)
	return mux
}

// requireAppJWT returns a handler that requires the App's JWT, and rejects an installation token.
func requireAppJWT(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var claims jwt.RegisteredClaims
		key := func(*jwt.Token) (any, error) { return &getAppKey().PublicKey, nil }
		_, err := jwt.ParseWithClaims(getBearerToken(r), &claims, key, jwt.WithValidMethods([]string{"RS256"}))
		hasValidExpiry := claims.ExpiresAt != nil && time.Until(claims.ExpiresAt.Time) <= 10*time.Minute
		if err != nil || claims.Issuer != strconv.Itoa(AppID) || !hasValidExpiry {
			writeError(w, http.StatusUnauthorized, "A JSON web token could not be decoded")
			return
		}
		handle(w, r)
	}
}

func (s *Server) getInstallation(w http.ResponseWriter, r *http.Request) {
	_, exists := s.labels[getRepositoryKey(r)]
	for id := range s.issues {
		exists = exists || strings.HasPrefix(id, getRepositoryKey(r)+"#")
	}
	if !exists {
		writeError(w, http.StatusNotFound, "Not Found")
		return
	}
	owner := strings.ToLower(r.PathValue("owner"))
	if s.app.installations[owner] == 0 {
		s.app.lastInstallationID++
		s.app.installations[owner] = s.app.lastInstallationID
	}
	writeJSON(w, http.StatusOK, gh.Installation{ID: new(s.app.installations[owner])})
}

func (s *Server) createToken(w http.ResponseWriter, r *http.Request) {
	for _, id := range s.app.installations {
		if strconv.FormatInt(id, 10) == r.PathValue("id") {
			token := fmt.Sprintf("ghs_%d_%s.%s.%s", AppID, rand.Text(), rand.Text(), rand.Text())
			s.app.tokens[token] = time.Now().Add(time.Hour)
			writeJSON(w, http.StatusCreated, gh.InstallationToken{Token: &token, ExpiresAt: newTimestamp(s.app.tokens[token])})
			return
		}
	}
	writeError(w, http.StatusNotFound, "Not Found")
}

// registerApp simulates the page on which a user confirms the creation of an App.
func (s *Server) registerApp(w http.ResponseWriter, r *http.Request) {
	var manifest struct {
		URL      string
		Redirect string               `json:"redirect_url"`
		Hook     struct{ URL string } `json:"hook_attributes"`
	}
	if err := json.Unmarshal([]byte(r.PostFormValue("manifest")), &manifest); err != nil || manifest.URL == "" {
		writeError(w, http.StatusUnprocessableEntity, "Invalid GitHub App configuration")
		return
	}
	code := rand.Text()
	s.app.codes[code] = manifest.Hook.URL != ""
	http.Redirect(w, r, manifest.Redirect+"?"+url.Values{"code": {code}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
}

func (s *Server) convertManifest(w http.ResponseWriter, r *http.Request) {
	hasHook, ok := s.app.codes[r.PathValue("code")]
	if !ok {
		writeError(w, http.StatusNotFound, "Not Found")
		return
	}
	delete(s.app.codes, r.PathValue("code"))
	app := gh.AppConfig{
		ID: new(int64(AppID)), Slug: new(appSlug), PEM: new(string(AppKey())), HTMLURL: new("https://github.com/apps/" + appSlug),
	}
	if hasHook {
		app.WebhookSecret = new(WebhookSecret)
	}
	writeJSON(w, http.StatusCreated, app)
}
