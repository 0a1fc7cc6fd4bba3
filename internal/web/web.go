// Package web is the dashboard and its JSON API.
//
// Each page is a function from a query to a value, which a template in pages/ renders or /api returns as JSON. Lists
// scan the store's in-memory summaries.
//
// auth.go authenticates every request. Report text reaches a page only through html/template. The content security
// policy forbids inline content, so the charts are SVG without style attributes.
package web

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/internal/replay"
)

//go:embed pages static
var embeddedFiles embed.FS

// Options configures a dashboard.
type Options struct {
	Admin *daemon.AdminService
	// MonitoringHandler serves /healthz and /metrics.
	MonitoringHandler http.Handler
	// URL is the dashboard's external address. It is required for a host name other than localhost.
	URL string
	// Password is the configured credential. If it is empty, Token is required, from [LoadOrCreateToken].
	Password, Token string
}

type server struct {
	Options
	auth *authenticator
}

// New returns the dashboard's HTTP handler.
func New(options Options) (http.Handler, error) {
	auth, err := newAuthenticator(options.Password, options.Token)
	if err != nil {
		return nil, err
	}
	s := &server{Options: options, auth: auth}
	protectedMux := http.NewServeMux()
	registerPage(s, protectedMux, "/{$}", "overview", s.loadOverview)
	registerPage(s, protectedMux, "/cases", "cases", s.loadCaseList)
	registerPage(s, protectedMux, "/case", "case", s.loadCasePage)
	registerPage(s, protectedMux, "/drafts", "drafts", s.loadDraftList)
	registerPage(s, protectedMux, "/status", "status", s.loadStatus)
	protectedMux.HandleFunc("GET /reproducer", s.serveReproducer)
	protectedMux.HandleFunc("GET /drafts/decided", s.confirmDecision)
	protectedMux.HandleFunc("POST /drafts", s.handleDecision)
	protectedMux.HandleFunc("POST /api/drafts", s.handleDecision)
	protectedMux.HandleFunc("GET /api/delivery", s.serveDelivery)
	protectedMux.HandleFunc("POST /jobs", s.handleJobDecision)
	protectedMux.HandleFunc("POST /api/jobs", s.handleJobDecision)
	protectedMux.Handle("GET /metrics", s.MonitoringHandler)
	protectedMux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		s.writeError(w, r, newHTTPError(http.StatusNotFound, "There is no such page."))
	})

	publicMux := http.NewServeMux()
	publicMux.Handle("/", s.requireAuthentication(protectedMux))
	publicMux.Handle("GET /healthz", s.MonitoringHandler)
	publicMux.Handle("GET /static/", http.FileServerFS(embeddedFiles))
	publicMux.HandleFunc("POST /login", s.handleLoginForm)
	publicMux.HandleFunc("GET /login", s.handleLoginLink)
	// A logout also succeeds after the session has expired.
	publicMux.HandleFunc("POST /logout", s.handleLogout)
	publicMux.Handle("GET /logout", http.RedirectHandler("/", http.StatusSeeOther))
	return s.addBrowserProtection(publicMux)
}

// registerPage serves the result of load as an HTML page at path, and as JSON at /api/name.
func registerPage[T any](s *server, mux *http.ServeMux, path, name string, load func(url.Values) (T, error)) {
	handleRequest := func(w http.ResponseWriter, r *http.Request) {
		if value, err := load(r.URL.Query()); err != nil {
			s.writeError(w, r, err)
		} else {
			writeResponse(s, w, r, http.StatusOK, name, value)
		}
	}
	mux.HandleFunc("GET "+path, handleRequest)
	mux.HandleFunc("GET /api/"+name, handleRequest)
}

// layoutData is the data passed to every page template.
type layoutData[T any] struct {
	Name       string
	IsLoggedIn bool
	Page       T
}

func isAPIRequest(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

func writeResponse[T any](s *server, w http.ResponseWriter, r *http.Request, status int, name string, value T) {
	var (
		body bytes.Buffer
		err  error
	)
	if isAPIRequest(r) {
		w.Header().Set("Content-Type", "application/json")
		err = json.NewEncoder(&body).Encode(value)
	} else {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		err = loadTemplates().ExecuteTemplate(&body, name+".html", layoutData[T]{
			Name: name, IsLoggedIn: s.auth.hasSession(r), Page: value,
		})
	}
	if err != nil {
		s.Admin.Log.Error("cannot render a page", "page", name, "error", err)
		http.Error(w, "The page could not be rendered.", http.StatusInternalServerError)
		return
	}
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // fails only if the client has disconnected
}

// httpError is an error response with its HTTP status.
type httpError struct {
	status  int
	Message string `json:"error"`
}

func (e *httpError) Error() string { return e.Message }

func newHTTPError(status int, reason string) error { return &httpError{status, reason} }

func (s *server) writeError(w http.ResponseWriter, r *http.Request, err error) {
	response, ok := errors.AsType[*httpError](err)
	if !ok {
		s.Admin.Log.Error("request failed", "path", r.URL.Path, "error", err)
		response = &httpError{http.StatusInternalServerError, "The database could not be read. See the daemon's log."}
	}
	writeResponse(s, w, r, response.status, "error", response)
}

// loadTemplates parses the pages on first use.
var loadTemplates = sync.OnceValue(func() *template.Template {
	return template.Must(newRootTemplate().ParseFS(embeddedFiles, "pages/*.html"))
})

// newRootTemplate returns an empty template with the functions that the pages call.
func newRootTemplate() *template.Template {
	return template.New("").Funcs(template.FuncMap{
		"formatVerdict": publish.DescribeVerdict, "formatResult": publish.DescribeResult, "describeDecision": describeDecision,
		"sanitizeLine": publish.SanitizeLine, "formatListing": formatListing, "sanitizeURL": publish.ValidateURL,
		"formatTime": daemon.FormatTime, "describeAttempts": daemon.DescribeAttempts,
		"summarizeReview": publish.SummarizeReview, "listDetailNotes": listDetailNotes, "listFixHints": publish.ListFixHints,
		"listUnfailedItems": listUnfailedItems, "selectReplay": replay.SelectEvidence, "join": strings.Join, "formatAge": humanize.Time,
		"formatNumber":        func(n int) string { return humanize.Comma(int64(n)) },
		"formatCompactNumber": formatCompactNumber,
		"formatDate":          func(t time.Time) string { return t.UTC().Format("2 Jan 2006") },
	})
}

// formatCompactNumber returns count in few enough characters for a bar of the chart on a phone.
func formatCompactNumber(count int) string {
	if count < 1000 {
		return strconv.Itoa(count)
	}
	return strconv.Itoa((count+500)/1000) + "k"
}

// maxListingBytes is the maximum number of bytes that a page shows of one text.
const maxListingBytes = 64 << 10

func formatListing(text string) string {
	if len(text) > maxListingBytes {
		omittedSize := humanize.Bytes(uint64(len(text) - maxListingBytes))
		text = strings.ToValidUTF8(text[:maxListingBytes], "") + "\n[" + omittedSize + " more]"
	}
	return publish.SanitizeLines(text)
}
