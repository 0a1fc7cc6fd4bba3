// Package smtptest runs a real SMTP server on loopback for tests. It keeps what it
// is sent, and fails on demand or at random.
package smtptest

import (
	"crypto/tls"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"

	gosmtp "github.com/emersion/go-smtp"

	"github.com/backend-triage/triagebot/ingest/mailserver"
	"github.com/backend-triage/triagebot/ingest/mailserver/mailservertest"
)

// Fault is a failure injected into the delivery of one mail.
type Fault int

// The faults. Only with LoseReply does the server keep the mail.
const (
	None            Fault = iota
	LoseReply             // the connection is closed after the terminating dot
	DisconnectEarly       // the connection is closed before DATA
	Defer                 // 451 after the final dot
	Reject                // 554 after the final dot
	RejectRecipient       // 550
)

// Mail is a mail that the server accepted.
type Mail struct {
	From string
	To   []string
	Raw  []byte
	// User is empty if the sender did not log in.
	User string
}

// Server is a running server.
type Server struct {
	// Account reaches the server and logs in. The server also takes mail without a login.
	Account mailserver.Account

	mechanisms []string
	mu         sync.Mutex
	mails      []Mail
	faults     []Fault
	random     *rand.Rand
	faultRate  float64
}

// New starts a server that stops when the test ends. It offers the given SASL
// mechanisms, or else PLAIN and XOAUTH2.
func New(tb testing.TB, mode mailserver.Mode, mechanisms ...string) *Server {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	if len(mechanisms) == 0 {
		mechanisms = []string{"PLAIN", "XOAUTH2"}
	}
	certificate, roots := mailservertest.NewCertificate()
	s := &Server{mechanisms: mechanisms, Account: mailserver.Account{
		Address: listener.Addr().String(), TLS: mode, RootCAs: roots, User: mailservertest.User, Password: mailservertest.Password,
	}}
	server := gosmtp.NewServer(gosmtp.BackendFunc(func(conn *gosmtp.Conn) (gosmtp.Session, error) {
		return &session{server: s, conn: conn.Conn()}, nil
	}))
	server.Domain, server.MaxLineLength, server.ErrorLog = "smtp.example.org", 1000, log.New(io.Discard, "", 0)
	switch config := (&tls.Config{Certificates: []tls.Certificate{certificate}}); mode {
	case mailserver.StartTLS:
		server.TLSConfig = config
	case mailserver.TLS:
		listener = tls.NewListener(listener, config)
	default:
		server.AllowInsecureAuth = true
	}
	go func() { _ = server.Serve(listener) }() // ends when the listener is closed
	tb.Cleanup(func() {
		server.Close()
		listener.Close()
	})
	return s
}

// Mails returns the mails accepted so far.
func (s *Server) Mails() []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.mails)
}

// InjectFaults queues faults, one for each of the next mails.
func (s *Server) InjectFaults(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, faults...)
}

// InjectRandomFaults injects a transient fault (LoseReply, DisconnectEarly or Defer) into each mail with probability rate.
func (s *Server) InjectRandomFaults(seed uint64, rate float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.random, s.faultRate = rand.New(rand.NewPCG(seed, 0)), rate
}

func (s *Server) popFault() (fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.faults) > 0 {
		fault, s.faults = s.faults[0], s.faults[1:]
	} else if s.faultRate > 0 && s.random.Float64() < s.faultRate {
		fault = []Fault{LoseReply, DisconnectEarly, Defer}[s.random.IntN(3)]
	}
	return fault
}
