package smtptest

import (
	"io"
	"net"
	"slices"

	"github.com/emersion/go-sasl"
	gosmtp "github.com/emersion/go-smtp"

	"github.com/backend-triage/triagebot/ingest/mailserver/mailservertest"
)

type session struct {
	server *Server
	conn   net.Conn
	user   string
	mail   Mail
	fault  Fault
}

func (s *session) AuthMechanisms() []string { return s.server.mechanisms }
func (s *session) Reset()                   {}
func (s *session) Logout() error            { return nil }

func (s *session) Auth(mechanism string) (sasl.Server, error) {
	const user, secret = mailservertest.User, mailservertest.Password
	if !slices.Contains(s.server.mechanisms, mechanism) {
		return nil, gosmtp.ErrAuthUnknownMechanism
	}
	return &saslExchange{session: s, mechanism: mechanism, expectedResponses: map[string][]string{
		"PLAIN":   {"\x00" + user + "\x00" + secret},
		"LOGIN":   {user, secret},
		"XOAUTH2": {"user=" + user + "\x01auth=Bearer " + secret + "\x01\x01"},
	}[mechanism]}, nil
}

// saslExchange is the server side of a SASL exchange. It holds the responses that the client has yet to send.
type saslExchange struct {
	session           *session
	mechanism         string
	expectedResponses []string
	failed            bool
}

func (e *saslExchange) Next(response []byte) (challenge []byte, done bool, err error) {
	switch isInvalid := string(response) != e.expectedResponses[0]; {
	case isInvalid && e.mechanism == "XOAUTH2" && !e.failed:
		e.failed = true // Gmail first describes the failure in a challenge
		return []byte(`{"status":"401","schemes":"bearer"}`), false, nil
	case isInvalid || e.failed:
		return nil, true, gosmtp.ErrAuthFailed
	case len(e.expectedResponses) > 1:
		e.expectedResponses = e.expectedResponses[1:]
		return []byte("Password:"), false, nil
	}
	e.session.user = mailservertest.User
	return nil, true, nil
}

func (s *session) Mail(from string, _ *gosmtp.MailOptions) error {
	s.mail = Mail{From: from, User: s.user}
	return nil
}

func (s *session) Rcpt(to string, _ *gosmtp.RcptOptions) error {
	// Sender.Check also sends MAIL FROM, so a fault is consumed only at the first RCPT TO.
	if len(s.mail.To) == 0 {
		s.fault = s.server.popFault()
	}
	switch s.fault {
	case RejectRecipient:
		return &gosmtp.SMTPError{Code: 550, Message: "No such user"}
	case DisconnectEarly:
		return s.conn.Close()
	default:
		s.mail.To = append(s.mail.To, to)
		return nil
	}
}

func (s *session) Data(r io.Reader) (err error) {
	s.mail.Raw, err = io.ReadAll(r)
	switch {
	case err != nil:
		return err
	case s.fault == Defer:
		return &gosmtp.SMTPError{Code: 451, Message: "Try again later"}
	case s.fault == Reject:
		return &gosmtp.SMTPError{Code: 554, Message: "Message refused"}
	}
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.mails = append(s.server.mails, s.mail)
	if s.fault == LoseReply {
		return s.conn.Close()
	}
	return nil
}
