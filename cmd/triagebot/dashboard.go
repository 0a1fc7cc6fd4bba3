package main

import (
	"cmp"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/web"
)

const defaultListenAddress = "127.0.0.1:8080"

// dashboard is the dashboard's endpoint and what its login link needs. With listen = "off", the endpoint is zero.
type dashboard struct {
	endpoint
	settings *config.Web
	// token is empty if a password is configured.
	token string
	// boundAddress is nil until the listener is open.
	boundAddress atomic.Pointer[string]
}

func newDashboard(settings *config.Web, stateDirectory string, bot *daemon.Daemon) (*dashboard, error) {
	d := &dashboard{settings: settings}
	if settings.Listen == config.ListenOff {
		return d, nil
	}
	password, err := settings.Password().Read()
	if err != nil {
		return nil, fmt.Errorf("[web] %w", err)
	}
	if password == "" {
		d.token, err = web.LoadOrCreateToken(stateDirectory)
		if err != nil {
			return nil, err
		}
	}
	handler, err := web.New(web.Options{
		Admin: bot.AdminService, MonitoringHandler: bot.Handler(), URL: settings.URL, Password: password, Token: d.token,
	})
	if err != nil {
		return nil, fmt.Errorf("[web] %w", err)
	}
	d.endpoint = endpoint{
		name: "listen", address: cmp.Or(settings.Listen, defaultListenAddress), listen: d.openListener, handler: handler,
	}
	return d, nil
}

func (d *dashboard) openListener(address string) (net.Listener, error) {
	listener, err := listenTCP(address)
	if err != nil && d.settings.Listen == "" {
		// The operator did not choose the default port, so a conflict on it must not stop the daemon.
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err == nil {
		d.boundAddress.Store(new(listener.Addr().String()))
	}
	return listener, err
}

// formatLoginLink returns the URL to open in a browser, or "" if the dashboard is not listening.
func (d *dashboard) formatLoginLink() string {
	address := d.boundAddress.Load()
	if address == nil {
		return ""
	}
	return web.FormatLoginLink(cmp.Or(d.settings.URL, "http://"+*address), d.token)
}
