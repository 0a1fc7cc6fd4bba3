package daemon

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/internal/digest"
)

// PublicHandler serves the endpoints that are exposed to the internet. If webhook is nil, it accepts no events.
func (d *Daemon) PublicHandler(webhook *github.Webhook) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", d.serveHealth)
	mux.Handle(digest.UnsubscribePath, d.mailer)
	if webhook != nil {
		mux.HandleFunc("POST /webhook/github", d.newWebhookHandler(webhook))
	}
	return mux
}

// Handler serves the monitoring endpoints.
func (d *Daemon) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", d.serveHealth)
	mux.Handle("GET /metrics", promhttp.HandlerFor(d.metrics.registry, promhttp.HandlerOpts{}))
	return mux
}

// serveHealth checks only the store, because restarting the daemon does not fix an external service.
func (d *Daemon) serveHealth(w http.ResponseWriter, _ *http.Request) {
	for _, t := range d.tasks {
		if t.name == storeTask && t.copyState().Problem != "" {
			http.Error(w, "the store cannot be written", http.StatusServiceUnavailable)
			return
		}
	}
	fmt.Fprintln(w, "ok")
}
