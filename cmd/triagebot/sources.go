package main

import (
	"context"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/bugzilla/rest"
	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/ingest/imap"
	"github.com/backend-triage/triagebot/ingest/mailserver"
	"github.com/backend-triage/triagebot/ingest/patchwork"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/outbox"
	"github.com/backend-triage/triagebot/internal/smtp"
)

// source is a daemon source whose secrets have not been read, since operator commands need none.
type source struct {
	daemon.Source
	// connect reads the secrets and builds the clients. It sends no request.
	connect func() error
}

func (s source) checkConnection(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := s.connect(); err != nil {
		return "", err
	}
	return s.Service.Check(ctx)
}

type githubClients = func(context.Context, github.Repository) (*github.Client, error)

func newSources(settings *config.Settings) []source {
	var sources []source
	// One account has one rate limit, so its repositories share its clients.
	account := sync.OnceValues(func() (githubClients, error) { return newGitHubAccount(&settings.GitHub) })
	for _, p := range settings.Projects {
		addSource := func(name, post string, poll config.Duration, service daemon.Service, connect func() error) {
			sources = append(sources, source{connect: connect, Source: daemon.Source{
				Name: name, Mode: outbox.Mode(post), PollInterval: poll.Duration, Service: service, Project: daemon.Project{
					Policy: newPolicySettings(&p), Labels: p.Labels, Maintainers: p.Maintainers, TrustedReporters: p.TrustedReporters,
					PostsPerHour: p.PostsPerHour, PostsPerThread: p.PostsPerThread,
				},
			}})
		}
		for _, r := range p.GitHub {
			repository, valid := github.ParseRepository(r.Repository)
			service := &daemon.GitHub{Repository: repository}
			addSource(r.Name(), r.Post, r.Poll, service, func() (err error) {
				if !valid {
					return fmt.Errorf("%q is not a repository's name", r.Repository)
				}
				service.Client, err = account()
				return err
			})
		}
		for _, b := range p.Bugzilla {
			service := &daemon.Bugzilla{Product: b.Product}
			addSource(b.Name(), b.Post, b.Poll, service, func() error {
				key, err := b.Key().Read()
				if err == nil {
					service.Client, err = rest.New(rest.Options{URL: b.URL, Key: key, Login: b.User, Product: b.Product})
				}
				return err
			})
		}
		for _, m := range p.IMAP {
			// A mailbox that needs no login is public.
			service := &daemon.Mailbox{
				Public: m.Public || m.User == "", From: settings.SMTP.From, Lists: m.Lists, AuthServID: m.AuthServID,
			}
			addSource(m.Name(), m.Post, m.Poll, service, func() error { return connectMailbox(service, &m, settings) })
		}
	}
	return sources
}

func newGitHubAccount(settings *config.GitHub) (githubClients, error) {
	writeInterval := settings.WriteInterval.Duration
	if settings.AppID == 0 {
		token, err := settings.Token().Read()
		if err != nil {
			return nil, fmt.Errorf("[github] %w", err)
		}
		client, err := github.New(github.Options{APIURL: settings.APIURL, Token: token, WriteInterval: writeInterval})
		return func(context.Context, github.Repository) (*github.Client, error) { return client, nil }, err
	}
	key, err := settings.PrivateKey().Read()
	if err != nil {
		return nil, fmt.Errorf("[github] %w", err)
	}
	app, err := github.NewApp(github.AppOptions{
		APIURL: settings.APIURL, ID: settings.AppID, PrivateKey: []byte(key), WriteInterval: writeInterval,
	})
	if err != nil {
		return nil, err
	}
	return app.Client, nil
}

func connectMailbox(service *daemon.Mailbox, m *config.Mailbox, settings *config.Settings) error {
	account, err := newMailAccount(&m.MailServer, settings.State)
	if err != nil {
		return err
	}
	service.IMAP = imap.Options{Account: account, Mailbox: m.Mailbox, PollInterval: m.Poll.Duration}
	if m.Post == config.PostOff {
		return nil
	}
	if site := m.Patchwork; site.URL != "" {
		token, err := site.Token().Read()
		if err != nil {
			return fmt.Errorf("patchwork: %w", err)
		}
		service.Patchwork = &patchwork.Client{URL: site.URL, Project: site.Project, Token: token}
	}
	service.Sender, err = newSender(settings)
	return err
}

func newSender(settings *config.Settings) (*smtp.Sender, error) {
	account, err := newMailAccount(&settings.SMTP.MailServer, settings.State)
	if err != nil {
		return nil, fmt.Errorf("[smtp] %w", err)
	}
	return smtp.NewSender(smtp.Options{Account: account, From: settings.SMTP.From})
}

func newMailAccount(server *config.MailServer, stateDirectory string) (account mailserver.Account, err error) {
	account = mailserver.Account{Address: server.Address, TLS: mailserver.Mode(server.TLS), User: server.User}
	if server.CAFile != "" {
		certificates, err := os.ReadFile(server.CAFile)
		if err != nil {
			return account, fmt.Errorf("ca_file: %w", err)
		}
		account.RootCAs = x509.NewCertPool()
		if !account.RootCAs.AppendCertsFromPEM(certificates) {
			return account, fmt.Errorf("ca_file: %s holds no certificate in PEM form", server.CAFile)
		}
	}
	if server.OAuth2.TokenURL != "" {
		account.Tokens, err = newTokenSource(&server.OAuth2, stateDirectory)
	} else {
		account.Password, err = server.Password().Read()
	}
	if err != nil {
		return account, err
	}
	return account, account.Validate()
}

// newTokenSource returns an OAuth2 token source that stores each rotated refresh token, since the configured one
// expires.
func newTokenSource(settings *config.OAuth2, stateDirectory string) (tokens *mailserver.TokenCache, err error) {
	client := mailserver.OAuth{TokenURL: settings.TokenURL, ClientID: settings.ClientID, Scopes: settings.Scopes}
	client.ClientSecret, err = settings.ClientSecret().Read()
	if err != nil {
		return nil, err
	}
	client.RefreshToken, err = settings.RefreshToken().Read()
	if err != nil {
		return nil, err
	}
	if client.RefreshToken != "" && stateDirectory != "" {
		// The file name derives from the configured token, so that a newly configured token takes precedence.
		path := filepath.Join(stateDirectory, "refresh-token-"+ingest.HashContent(client.RefreshToken))
		if latest, err := os.ReadFile(path); err == nil {
			client.RefreshToken = string(latest)
		}
		client.OnRotate = func(token string) {
			if err := renameio.WriteFile(path, []byte(token), 0o600); err != nil {
				slog.Warn("cannot keep the new OAuth2 refresh token", "error", err)
			}
		}
	}
	return mailserver.NewTokenCache(client), nil
}
