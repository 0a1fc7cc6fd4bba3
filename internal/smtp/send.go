package smtp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"time"

	"github.com/emersion/go-sasl"
	gosmtp "github.com/emersion/go-smtp"

	"github.com/backend-triage/triagebot/ingest/mailserver"
	"github.com/backend-triage/triagebot/ingest/remote"
)

// loginTimeout limits the connection, greeting and login, so that a server that hangs is detected well before Options.Timeout.
const loginTimeout = time.Minute

// Options configure a Sender.
type Options struct {
	Account mailserver.Account
	// From is our address, with or without a name. Bounces go there.
	From string
	// Timeout limits the sending of one mail. The default is 10 minutes, the time that a server may take for its final
	// reply.
	Timeout time.Duration
}

// Sender sends each mail over a connection of its own. It is safe for concurrent use.
type Sender struct {
	account mailserver.Account
	from    string
	timeout time.Duration
}

// NewSender checks the options, without connecting.
func NewSender(options Options) (*Sender, error) {
	from, err := netmail.ParseAddress(options.From)
	if err != nil {
		return nil, fmt.Errorf("sender %q: %w", options.From, err)
	}
	if err := options.Account.Validate(); err != nil {
		return nil, err
	}
	return &Sender{account: options.Account, from: from.Address, timeout: cmp.Or(options.Timeout, 10*time.Minute)}, nil
}

// Send sends raw to all recipients in to, or to none. An error means none, unless its class is remote.Uncertain: then
// the whole mail was transmitted and no reply arrived. A retry must send the same bytes.
func (s *Sender) Send(ctx context.Context, to []string, raw []byte) error {
	return s.runSession(ctx, func(client *gosmtp.Client) error { return s.submitMail(client, to, raw) })
}

// Check connects and logs in, and sends nothing.
func (s *Sender) Check(ctx context.Context) error {
	return s.runSession(ctx, s.sendMailFrom)
}

// sendMailFrom sends MAIL FROM, the command at which a server rejects an unauthenticated client.
func (s *Sender) sendMailFrom(client *gosmtp.Client) error {
	err := client.Mail(s.from, nil)
	if smtpError, ok := errors.AsType[*gosmtp.SMTPError](err); ok && !smtpError.Temporary() {
		return fmt.Errorf("%w; set user and password_file to an account that may send as %s", err, s.from)
	}
	return err
}

func (s *Sender) runSession(ctx context.Context, runCommands func(*gosmtp.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	loginCtx, cancelLogin := context.WithTimeout(ctx, loginTimeout)
	defer cancelLogin()
	conn, err := s.account.Dial(loginCtx)
	if err != nil {
		return fmt.Errorf("SMTP server %s: %w", s.account.Address, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	stopLoginTimer := context.AfterFunc(loginCtx, func() { conn.Close() })
	client, err := s.openClient(loginCtx, conn)
	if !stopLoginTimer() && ctx.Err() == nil {
		err = fmt.Errorf("no greeting or login response within %v", loginTimeout)
	}
	if err == nil {
		err = runCommands(client)
	}
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w (%w)", err, ctx.Err()) // the cancellation closed the connection
	}
	if err != nil {
		return fmt.Errorf("SMTP server %s: %w", s.account.Address, err)
	}
	client.CommandTimeout = 5 * time.Second
	_ = client.Quit() // the server has already accepted the mail
	return nil
}

func (s *Sender) openClient(ctx context.Context, conn net.Conn) (client *gosmtp.Client, err error) {
	account := s.account
	if account.TLS != mailserver.StartTLS {
		client = gosmtp.NewClient(conn)
	} else {
		client, err = gosmtp.NewClientStartTLS(conn, account.TLSConfig())
	}
	if err != nil {
		return nil, s.wrapGreetingError(err)
	}
	// Strict servers refuse the default greeting, "localhost".
	if err := client.Hello(ExtractDomain(s.from)); err != nil {
		return nil, s.wrapGreetingError(err)
	}
	switch {
	case account.User == "":
	case account.Tokens != nil:
		err = account.Tokens.Authenticate(ctx, account.User, client.Auth)
	case client.SupportsAuth(sasl.Login) && !client.SupportsAuth(sasl.Plain): // as Exchange does
		err = client.Auth(sasl.NewLoginClient(account.User, account.Password))
	default:
		err = client.Auth(sasl.NewPlainClient("", account.User, account.Password))
	}
	if err != nil {
		return nil, account.WrapLoginError(err)
	}
	return client, nil
}

// wrapGreetingError adds a TLS hint to err, unless err is a valid SMTP reply.
func (s *Sender) wrapGreetingError(err error) error {
	if _, isSMTPReply := errors.AsType[*gosmtp.SMTPError](err); isSMTPReply {
		return err
	}
	return s.account.WrapGreetingError(err)
}

func (s *Sender) submitMail(client *gosmtp.Client, to []string, raw []byte) error {
	if err := s.sendMailFrom(client); err != nil {
		return err // an account problem, so the mail stays queued
	}
	for _, recipient := range to {
		address, err := netmail.ParseAddress(recipient)
		if err != nil {
			return remote.MarkPermanent(fmt.Errorf("recipient %q: %w", recipient, err))
		}
		// String quotes a local part with special characters, which could otherwise terminate the path.
		path := (&netmail.Address{Address: address.Address}).String()
		if err := client.Rcpt(path[1:len(path)-1], nil); err != nil {
			return classifyError(fmt.Errorf("recipient %s: %w", path, err), remote.Retry)
		}
	}
	data, err := client.Data()
	if err == nil {
		_, err = data.Write(raw)
	}
	if err != nil {
		return classifyError(err, remote.Retry)
	}
	// Close sends the terminating dot, after which the server may have accepted the mail.
	if err := data.Close(); err != nil {
		return classifyError(err, remote.Uncertain)
	}
	return nil
}

// serviceUnavailableCode is the reply with which a server may answer any command when it shuts down.
const serviceUnavailableCode = 421

type mailRejectionError struct{ error }

func (e mailRejectionError) Unwrap() error { return e.error }

// IsMailRejection reports whether err is a working server's refusal or deferral of one mail or recipient.
func IsMailRejection(err error) bool { return errors.As(err, new(mailRejectionError)) }

// classifyError wraps err with the class of its SMTP reply code, or with defaultClass if it has none.
func classifyError(err error, defaultClass remote.Class) error {
	class := defaultClass
	if smtpError, ok := errors.AsType[*gosmtp.SMTPError](err); ok {
		if smtpError.Code != serviceUnavailableCode {
			err = mailRejectionError{err}
		}
		switch smtpError.Code / 100 {
		case 4:
			class = remote.Retry
		case 5:
			class = remote.Permanent
		}
	}
	return &remote.Error{Class: class, Err: err}
}
