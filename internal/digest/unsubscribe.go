package digest

import (
	"net/http"

	"github.com/backend-triage/triagebot/storage"
)

// UnsubscribePath is where a Mailer expects to be served.
const UnsubscribePath = "/unsubscribe"

const maxRequestBodyBytes = 4096

// ServeHTTP handles the unsubscribe link. Only a POST changes state, since link scanners send GET requests. The token
// is the only credential: a mail provider's one-click request has no cookie.
func (m *Mailer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", "default-src 'none'; form-action 'self'; frame-ancestors 'none'")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBodyBytes)
	subscriber, err := storage.Read(m.Store, func(tx *storage.Tx) (*storage.Subscriber, error) {
		return tx.FindSubscriberByToken(r.URL.Query().Get("token"))
	})
	if subscriber != nil && r.Method == http.MethodPost {
		isUnsubscribing := r.PostFormValue("subscribe") == ""
		subscriber, err = m.updateSubscriber(subscriber.Project, subscriber.Address, func(s *storage.Subscriber) {
			s.Unsubscribed = isUnsubscribing
		})
		if err == nil {
			m.Log.Info("digest subscription changed", "project", subscriber.Project,
				"to", subscriber.Address, "subscribed", !isUnsubscribing)
		}
	}
	switch {
	case err != nil:
		m.Log.Error("unsubscribe request failed", "error", err)
		http.Error(w, "Nothing was changed. Please try again later.", http.StatusServiceUnavailable)
	case subscriber == nil:
		http.Error(w, "This unsubscribe link is invalid or truncated.", http.StatusNotFound)
	default:
		_ = loadHTMLTemplate().ExecuteTemplate(w, "unsubscribe.tmpl", subscriber) // fails only if the client has disconnected
	}
}
