package imap

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
	"github.com/emersion/go-sasl"

	"github.com/backend-triage/triagebot/ingest/mailserver"
)

// session is one logged-in connection.
type session struct {
	watchdog *watchdog
	client   *imapclient.Client
	// newMailSignal holds a token once the server has announced new mail.
	newMailSignal  chan struct{}
	stopCancelHook func() bool
}

func openSession(ctx context.Context, opts Options) (*session, error) {
	conn, err := opts.Account.Dial(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{watchdog: newWatchdog(conn, opts.Timeout), newMailSignal: make(chan struct{}, 1)}
	// Commands take no context, so closing the connection is the only way to cancel one.
	s.stopCancelHook = context.AfterFunc(ctx, func() { conn.Close() })
	if err := s.logIn(ctx, opts.Account); err != nil {
		s.close()
		return nil, s.wrapTimeout(err)
	}
	return s, nil
}

func (s *session) logIn(ctx context.Context, account mailserver.Account) (err error) {
	options := &imapclient.Options{
		TLSConfig: account.TLSConfig(),
		// This runs on the connection's read goroutine, so it must not block.
		UnilateralDataHandler: &imapclient.UnilateralDataHandler{Mailbox: func(data *imapclient.UnilateralDataMailbox) {
			if data.NumMessages != nil && len(s.newMailSignal) == 0 {
				s.newMailSignal <- struct{}{}
			}
		}},
	}
	if account.TLS == mailserver.StartTLS {
		s.client, err = imapclient.NewStartTLS(s.watchdog, options)
	} else {
		s.client = imapclient.New(s.watchdog, options)
		err = s.client.WaitGreeting()
	}
	if err != nil {
		return account.WrapGreetingError(err)
	}
	switch {
	case s.client.State() == imap.ConnStateAuthenticated:
	case account.Tokens != nil:
		err = account.Tokens.Authenticate(ctx, account.User, s.client.Authenticate)
	case account.User == "":
		err = s.client.Authenticate(sasl.NewAnonymousClient("triagebot"))
	default:
		err = s.client.Login(account.User, account.Password).Wait()
	}
	if err != nil {
		return account.WrapLoginError(err)
	}
	return nil
}

func (s *session) close() {
	s.stopCancelHook()
	s.watchdog.setArmed(false)
	s.watchdog.Close()
	if s.client != nil {
		s.client.Close()
	}
}

// wrapTimeout replaces err with a timeout error if the watchdog closed the connection.
func (s *session) wrapTimeout(err error) error {
	if err != nil && s.watchdog.hasFired() {
		return fmt.Errorf("timeout: no data from the server for %v", s.watchdog.timeout)
	}
	return err
}

func (s *session) examineMailbox(name string) (*imap.SelectData, error) {
	return s.client.Select(name, &imap.SelectOptions{ReadOnly: true}).Wait()
}

// idleUntilNewMail waits until the server announces mail, or for the poll interval.
func (s *session) idleUntilNewMail(poll time.Duration) error {
	if !s.client.Caps().Has(imap.CapIdle) {
		return s.waitForNewMail(poll)
	}
	command, err := s.client.Idle()
	if err != nil {
		return err
	}
	err = s.waitForNewMail(poll)
	// Other commands block until IDLE is closed, and Wait alone would not end it.
	if closeErr := command.Close(); err != nil || closeErr != nil {
		return errors.Join(err, closeErr)
	}
	return command.Wait()
}

func (s *session) waitForNewMail(poll time.Duration) error {
	s.watchdog.setArmed(false)
	defer s.watchdog.setArmed(true)
	select {
	case <-s.newMailSignal:
	case <-time.After(poll):
	case <-s.client.Closed():
		return errors.New("the connection was closed")
	}
	return nil
}
