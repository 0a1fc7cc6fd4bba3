package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/mail"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/config/loopback"
)

const (
	defaultName           = "triagebot"
	defaultPoll           = time.Minute
	defaultBugzillaPoll   = 5 * time.Minute
	defaultFirstRetry     = 30 * time.Second
	defaultAttempts       = 12
	defaultPostsPerHour   = 30
	defaultPostsPerThread = 5
)

// Duration is written like "90s" or "5m". It is a struct so that a bare 60 is rejected instead of read as nanoseconds.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf(`%q is not a positive duration, such as "90s" or "5m"`, text)
	}
	d.Duration = parsed
	return nil
}

// Queue configures the daemon's job queue.
type Queue struct {
	// Workers is the number of cases triaged at once. Zero means two for each core.
	Workers    int      `toml:"workers"`
	FirstRetry Duration `toml:"first_retry"`
	Attempts   int      `toml:"attempts"`
}

// GitHub is the bot's account: an App, or else a token.
type GitHub struct {
	APIURL            string   `toml:"api_url"`
	AppID             int64    `toml:"app_id"`
	PrivateKeyFile    string   `toml:"private_key_file"`
	PrivateKeyEnv     string   `toml:"private_key_env"`
	TokenFile         string   `toml:"token_file"`
	TokenEnv          string   `toml:"token_env"`
	WebhookSecretFile string   `toml:"webhook_secret_file"`
	WebhookSecretEnv  string   `toml:"webhook_secret_env"`
	WriteInterval     Duration `toml:"write_gap"`
}

// PrivateKey returns the App's key.
func (g *GitHub) PrivateKey() Secret {
	return Secret{Key: "private_key", File: g.PrivateKeyFile, Env: g.PrivateKeyEnv}
}

// Token returns the token that is used instead of an App.
func (g *GitHub) Token() Secret { return Secret{Key: "token", File: g.TokenFile, Env: g.TokenEnv} }

// WebhookSecret returns the secret with which GitHub signs deliveries.
func (g *GitHub) WebhookSecret() Secret {
	return Secret{Key: "webhook_secret", File: g.WebhookSecretFile, Env: g.WebhookSecretEnv}
}

// MailServer is an IMAP or SMTP server, and our account on it.
type MailServer struct {
	Address string `toml:"address"`
	TLS     string `toml:"tls"`
	// CAFile holds the certificates to trust in place of the system's.
	CAFile       string `toml:"ca_file"`
	User         string `toml:"user"`
	PasswordFile string `toml:"password_file"`
	PasswordEnv  string `toml:"password_env"`
	OAuth2       OAuth2 `toml:"oauth2"`
}

// OAuth2 configures a login without a password. Without a refresh token it uses the client credentials grant.
type OAuth2 struct {
	TokenURL         string   `toml:"token_url"`
	ClientID         string   `toml:"client_id"`
	ClientSecretFile string   `toml:"client_secret_file"`
	ClientSecretEnv  string   `toml:"client_secret_env"`
	RefreshTokenFile string   `toml:"refresh_token_file"`
	RefreshTokenEnv  string   `toml:"refresh_token_env"`
	Scopes           []string `toml:"scopes"`
}

// SMTP is the server for outgoing mail.
type SMTP struct {
	MailServer
	From string `toml:"from"`
}

// Password returns the account's password.
func (m *MailServer) Password() Secret {
	return Secret{Key: "password", File: m.PasswordFile, Env: m.PasswordEnv}
}

// ClientSecret returns the OAuth2 client's secret.
func (o *OAuth2) ClientSecret() Secret {
	return Secret{Key: "client_secret", File: o.ClientSecretFile, Env: o.ClientSecretEnv}
}

// RefreshToken returns the token that access tokens are renewed with.
func (o *OAuth2) RefreshToken() Secret {
	return Secret{Key: "refresh_token", File: o.RefreshTokenFile, Env: o.RefreshTokenEnv}
}

func (m *MailServer) listPaths() []*string {
	return []*string{&m.CAFile, &m.PasswordFile, &m.OAuth2.ClientSecretFile, &m.OAuth2.RefreshTokenFile}
}

// completeServices applies the daemon's defaults, and returns the first validation error.
func (s *Settings) completeServices() error {
	if len(s.Projects) > 0 {
		s.Name = cmp.Or(s.Name, defaultName)
		s.Queue.FirstRetry = cmp.Or(s.Queue.FirstRetry, Duration{defaultFirstRetry})
		s.Queue.Attempts = cmp.Or(s.Queue.Attempts, defaultAttempts)
	}
	switch {
	case strings.Trim(strings.ToLower(s.Name), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
		return fmt.Errorf("name %q may contain only letters, digits, - and _", s.Name)
	case s.Queue.Workers < 0 || s.Queue.Attempts < 0:
		return errors.New("[queue] workers and attempts must be positive")
	}
	if err := s.Web.normalize(); err != nil {
		return fmt.Errorf("[web]: %w", err)
	}
	if err := s.GitHub.validate(); err != nil {
		return fmt.Errorf("[github]: %w", err)
	}
	if err := s.SMTP.complete(); err != nil {
		return fmt.Errorf("[smtp]: %w", err)
	}
	return nil
}

func (g *GitHub) validate() error {
	switch {
	case (g.AppID != 0) != g.PrivateKey().IsSet():
		return errors.New("an App needs both app_id and private_key_file")
	case g.AppID != 0 && g.Token().IsSet():
		return errors.New("give an App or a token, not both")
	case g.APIURL != "":
		return checkURL("api_url", g.APIURL)
	}
	return nil
}

func (s *SMTP) complete() error {
	if s.Address == "" && s.From == "" {
		return nil
	}
	if _, err := mail.ParseAddress(s.From); err != nil {
		return fmt.Errorf(`from %q must be like "triagebot@example.org"`, s.From)
	}
	return s.MailServer.complete("starttls")
}

func (m *MailServer) complete(defaultTLS string) error {
	m.TLS = cmp.Or(m.TLS, defaultTLS)
	host, _, err := net.SplitHostPort(m.Address)
	oauth := m.OAuth2.TokenURL != "" || m.OAuth2.ClientID != ""
	switch {
	case err != nil:
		return fmt.Errorf(`address %q needs a host and a port, such as "mail.example.org:993"`, m.Address)
	case m.TLS != "tls" && m.TLS != "starttls" && m.TLS != "none":
		return fmt.Errorf(`tls is %q, and must be "tls", "starttls" or "none"`, m.TLS)
	case m.TLS == "none" && !loopback.Is(host):
		return errors.New(`tls = "none" is only for a server on loopback`)
	case oauth && m.Password().IsSet():
		return errors.New("give a password or an oauth2 table, not both")
	case (m.User != "") != (oauth || m.Password().IsSet()):
		return errors.New("a login needs user, with password_file or an oauth2 table")
	case oauth:
		return checkURL("oauth2.token_url", m.OAuth2.TokenURL)
	}
	return nil
}
