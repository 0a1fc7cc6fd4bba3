package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/backend-triage/triagebot/config/loopback"
)

// ListenOff is the value of listen that disables the dashboard.
const ListenOff = "off"

// Web holds the daemon's listen addresses and the dashboard's password settings.
type Web struct {
	Listen       string `toml:"listen"`
	PublicListen string `toml:"public_listen"`
	// URL and PublicURL are the external URLs of the two listeners.
	URL          string `toml:"url"`
	PublicURL    string `toml:"public_url"`
	PasswordFile string `toml:"password_file"`
	PasswordEnv  string `toml:"password_env"`
}

// Password returns the dashboard's password.
func (w *Web) Password() Secret {
	return Secret{Key: "password", File: w.PasswordFile, Env: w.PasswordEnv}
}

func (w *Web) normalize() error {
	w.URL, w.PublicURL = strings.TrimRight(w.URL, "/"), strings.TrimRight(w.PublicURL, "/")
	return cmp.Or(w.validateListen(), w.validatePublic(), w.validateURL())
}

func (w *Web) validateListen() error {
	switch host, _, err := net.SplitHostPort(w.Listen); {
	case w.Listen == "" || w.Listen == ListenOff:
	case err != nil:
		return fmt.Errorf(`listen %q must be like "127.0.0.1:8080"`, w.Listen)
	case !loopback.Is(host) && !w.Password().IsSet():
		return fmt.Errorf("listen %q is not a loopback address: set password_file, or listen on 127.0.0.1", w.Listen)
	}
	return nil
}

func (w *Web) validatePublic() error {
	if _, _, err := net.SplitHostPort(w.PublicListen); w.PublicListen != "" && err != nil {
		return fmt.Errorf(`public_listen %q must be like "127.0.0.1:8081"`, w.PublicListen)
	}
	switch u, err := url.Parse(w.PublicURL); {
	case w.PublicURL == "":
	case err != nil || u.Scheme != "https" || u.Host == "":
		// Mail providers support one-click unsubscribe only over HTTPS.
		return fmt.Errorf("public_url %q must start with https://", w.PublicURL)
	case w.PublicListen == "":
		return errors.New("public_url needs public_listen")
	}
	return nil
}

func (w *Web) validateURL() error {
	if w.URL == "" {
		return nil
	}
	if err := checkURL("url", w.URL); err != nil {
		return err
	}
	switch u, _ := url.Parse(w.URL); {
	case u.Path != "" || u.RawQuery != "":
		return fmt.Errorf("url %q must have no path: give the dashboard a host name of its own", w.URL)
	case !loopback.Is(u.Hostname()) && !w.Password().IsSet():
		return fmt.Errorf("url %q is not a loopback address: set password_file", w.URL)
	}
	return nil
}
