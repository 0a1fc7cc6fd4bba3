package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/backend-triage/triagebot/config/loopback"
)

const (
	contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxRequestBodyBytes = 64 << 10
)

// addBrowserProtection sets the security headers, and rejects cross-origin requests and unknown host names.
func (s *server) addBrowserProtection(next http.Handler) (http.Handler, error) {
	configuredURL, err := url.Parse(s.URL)
	if err != nil {
		return nil, err
	}
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxRequestBodyBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if !isAllowedHost(r.Host, configuredURL.Hostname()) {
			const message = "The Host header is not the dashboard's host name. To use that name, set url and password_file under [web]."
			http.Error(w, message, http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	}), nil
}

// isAllowedHost accepts an IP address, localhost or configuredName as a Host header. This prevents DNS rebinding.
func isAllowedHost(host, configuredName string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || loopback.Is(name) || configuredName != "" && strings.EqualFold(name, configuredName)
}
