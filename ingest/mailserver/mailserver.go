// Package mailserver has the connection and login logic that IMAP and SMTP share: TLS modes, passwords, and OAuth2 with
// token refresh.
package mailserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/backend-triage/triagebot/config/loopback"
)

const dialTimeout = 30 * time.Second

// Mode is how a connection is encrypted.
type Mode string

// The modes. StartTLS never falls back to plain text, and NoTLS is for loopback only.
const (
	TLS      Mode = "tls"
	StartTLS Mode = "starttls"
	NoTLS    Mode = "none"
)

// Account is a server and a login on it.
type Account struct {
	// Address is "host:port".
	Address string
	// TLS is TLS if empty.
	TLS Mode
	// RootCAs replaces the system's certificate authorities.
	RootCAs *x509.CertPool
	// User is empty for a public archive, or a relay that needs no login.
	User     string
	Password string
	// Tokens is used instead of Password if it is set.
	Tokens *TokenCache
}

// Validate validates the account without connecting.
func (a Account) Validate() error {
	host, _, err := net.SplitHostPort(a.Address)
	switch mode := cmp.Or(a.TLS, TLS); {
	case err != nil || host == "":
		return fmt.Errorf("mail server address %q is not host:port", a.Address)
	case mode != TLS && mode != StartTLS && mode != NoTLS:
		return fmt.Errorf("tls is %q, and must be %q, %q or %q", mode, TLS, StartTLS, NoTLS)
	case mode == NoTLS && !loopback.Is(host):
		return fmt.Errorf("tls may be %q only on loopback, and %s is not", NoTLS, host)
	case a.User == "" && (a.Password != "" || a.Tokens != nil):
		return errors.New("a password or OAuth2 needs a user")
	}
	return nil
}

// TLSConfig returns the settings with which to verify the server.
func (a Account) TLSConfig() *tls.Config {
	host, _, _ := net.SplitHostPort(a.Address)
	return &tls.Config{ServerName: host, RootCAs: a.RootCAs}
}

// Dial connects, with TLS in the mode TLS. StartTLS is left to the protocol.
func (a Account) Dial(ctx context.Context) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	dial := dialer.DialContext
	if cmp.Or(a.TLS, TLS) == TLS {
		dial = (&tls.Dialer{NetDialer: dialer, Config: a.TLSConfig()}).DialContext
	}
	conn, err := dial(ctx, "tcp", a.Address)
	return conn, addDialHint(err)
}

// addDialHint appends to a connection error a hint that names the relevant setting.
func addDialHint(err error) error {
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, isPlainText := errors.AsType[tls.RecordHeaderError](err)
	switch failure, isNet := errors.AsType[*net.OpError](err); {
	case isUntrusted:
		return fmt.Errorf("%w; use the host name on its certificate, and for a private authority set ca_file", err)
	case isPlainText:
		return fmt.Errorf(`%w; this port starts in plain text, so set tls = "starttls"`, err)
	case isNet && failure.Op == "dial":
		return fmt.Errorf("%w; check the address, and that this machine can reach it", err)
	}
	return err
}

// WrapGreetingError adds a hint to an error that occurred before the login. A port that expects TLS sends no greeting to a
// plain-text client.
func (a Account) WrapGreetingError(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || cmp.Or(a.TLS, TLS) == TLS {
		return addDialHint(err)
	}
	return fmt.Errorf(`%w; if the port expects TLS at once, as 993 and 465 do, set tls = "tls"`, err)
}

// WrapLoginError adds a hint to a login error.
func (a Account) WrapLoginError(err error) error {
	hint := "check user and password_file; some providers require an app password, or oauth2"
	switch {
	case a.User == "":
		hint = "set user and password_file"
	case a.Tokens != nil:
		hint = "check user and the oauth2 table"
	case a.TLS == NoTLS:
		hint = `check user and password_file, and whether the server requires tls = "starttls"`
	}
	return fmt.Errorf("logging in: %w; %s", err, hint)
}
