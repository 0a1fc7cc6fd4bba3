package smtp_test

import (
	"bytes"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	netmail "net/mail"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/ingest/mailserver"
	"github.com/backend-triage/triagebot/ingest/mailserver/mailservertest"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/mailauth"
	"github.com/backend-triage/triagebot/internal/smtp"
	"github.com/backend-triage/triagebot/internal/smtp/smtptest"
)

const (
	botAddress = "Triage <triagebot@example.org>"
	plainMail  = "Subject: verdict\r\n\r\n.\r\nfixed\r\n"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sendMail(t *testing.T, account mailserver.Account, raw []byte) error {
	t.Helper()
	sender, err := smtp.NewSender(smtp.Options{Account: account, From: botAddress})
	requireNoError(t, err)
	return sender.Send(t.Context(), []string{"Reporter <reporter@example.org>"}, raw)
}

func TestReplyArrivesThreadedAndIntact(t *testing.T) {
	report, err := mailauth.ParseHeader([]byte("Message-ID: <1@example.org>\r\nIn-Reply-To: <parent@example.org>\r\n" +
		"Subject: =?utf-8?q?llc_st=C3=BCrzt_ab=0D=0ABcc:_x@example.org?= " + strings.Repeat("x", 2000) + "\r\n" +
		"References: <root@example.org>" + strings.Repeat(" <older@example.org>", 100) + "\r\n\r\n"))
	requireNoError(t, err)
	reply := report.NewReply()
	reply.MessageID, reply.From, reply.To = smtp.NewMessageID(botAddress), botAddress, []string{"reporter@example.org"}
	reply.Text = ".\nllc " + strings.Repeat("-mattr=+a ", 200) + "é\n"
	raw, err := reply.Compose()
	requireNoError(t, err)
	server := smtptest.New(t, mailserver.NoTLS) // it refuses lines over 1,000 bytes
	err = sendMail(t, server.Account, raw)
	requireNoError(t, err)
	got, err := netmail.ReadMessage(bytes.NewReader(server.Mails()[0].Raw))
	requireNoError(t, err)
	for name, expected := range map[string]string{
		"Message-Id": "<" + reply.MessageID + ">", "In-Reply-To": "<1@example.org>", "Auto-Submitted": "auto-replied",
		"Content-Type": "text/plain; charset=UTF-8", "Bcc": "",
		"References": "<root@example.org>" + strings.Repeat(" <older@example.org>", 17) + " <parent@example.org> <1@example.org>",
	} {
		if got := got.Header.Get(name); got != expected {
			t.Errorf("%s is %q, expected %q", name, got, expected)
		}
	}
	subject, _ := new(mime.WordDecoder).DecodeHeader(got.Header.Get("Subject"))
	body, _ := io.ReadAll(quotedprintable.NewReader(got.Body))
	if !strings.HasPrefix(subject, "Re: llc stürzt ab Bcc:") || strings.ReplaceAll(string(body), "\r\n", "\n") != reply.Text {
		t.Errorf("subject %q, body %q", subject, body)
	}

	// A second bot, or this one behind a list, would not answer it.
	echo, err := mailauth.ParseHeader(raw)
	if err != nil || echo.MessageID != reply.MessageID || echo.CheckAnswerable("other@example.org") == nil {
		t.Errorf("got %+v, %v", echo, err)
	}
}

func TestComposeMultipartAndInvalidHeaders(t *testing.T) {
	digest := smtp.Mail{MessageID: "1@example.org", From: botAddress, To: []string{"team@example.org"}}
	digest.Text, digest.HTML, digest.Unsubscribe = "t", "<p>t", "https://example.org/u"
	raw, err := digest.Compose()
	for _, expected := range []string{"multipart/alternative", "Auto-Submitted: auto-generated", "List-Unsubscribe=One-Click"} {
		if err != nil || !bytes.Contains(raw, []byte(expected)) {
			t.Errorf("no %q in %s, or %v", expected, raw, err)
		}
	}
	for _, bad := range []smtp.Mail{
		{MessageID: "1@example.org>\r\nBcc: <x", From: botAddress, To: digest.To},
		{MessageID: "1@example.org", From: botAddress, To: []string{"a@example.org\r\nBcc: b@example.org"}},
		{MessageID: "1@example.org", From: botAddress},
	} {
		if _, err := bad.Compose(); err == nil {
			t.Errorf("%+v was composed", bad)
		}
	}
}

// isNotSent reports whether err guarantees that the mail was not delivered.
func isNotSent(err error) bool {
	class, _ := remote.Classify(err)
	return err != nil && class != remote.Uncertain
}

func TestSendClassifiesEachFault(t *testing.T) {
	for _, test := range []struct {
		fault       smtptest.Fault
		class       remote.Class
		storedCount int
	}{
		{smtptest.None, remote.Retry, 1},
		{smtptest.LoseReply, remote.Uncertain, 1},
		{smtptest.DisconnectEarly, remote.Retry, 0},
		{smtptest.Defer, remote.Retry, 0},
		{smtptest.Reject, remote.Permanent, 0},
		{smtptest.RejectRecipient, remote.Permanent, 0},
	} {
		server := smtptest.New(t, mailserver.StartTLS)
		server.InjectFaults(test.fault)
		err := sendMail(t, server.Account, []byte(plainMail))
		class, _ := remote.Classify(err)
		if (err == nil) != (test.fault == smtptest.None) || class != test.class || len(server.Mails()) != test.storedCount {
			t.Errorf("%+v: got %v, and the server stored %d mails", test, err, len(server.Mails()))
		}
	}
}

func TestErrorClassMatchesDeliveryUnderRandomFaults(t *testing.T) {
	server := smtptest.New(t, mailserver.NoTLS)
	server.InjectRandomFaults(1, 0.7)
	for range 40 {
		before := len(server.Mails())
		err := sendMail(t, server.Account, []byte(plainMail))
		if isStored := len(server.Mails()) > before; isStored == isNotSent(err) {
			t.Errorf("Send returned %v, but stored is %v", err, isStored)
		}
	}
}

func TestTLSModesAndLogins(t *testing.T) {
	mechanisms := map[mailserver.Mode]string{mailserver.TLS: "PLAIN", mailserver.StartTLS: "LOGIN", mailserver.NoTLS: "XOAUTH2"}
	for mode, mechanism := range mechanisms {
		server := smtptest.New(t, mode, mechanism)
		if mechanism == "XOAUTH2" {
			server.Account.Tokens = mailserver.NewTokenCache(mailservertest.StartProvider(t, 3600, "revoked", mailservertest.Password))
		}
		wrong := server.Account
		wrong.Password = "wrong"
		err := sendMail(t, wrong, []byte(plainMail))
		if class, _ := remote.Classify(err); !isNotSent(err) || class != remote.Retry || !strings.Contains(err.Error(), "535") {
			t.Errorf("%s with a wrong secret: %v", mechanism, err)
		}
		err = sendMail(t, server.Account, []byte(plainMail))
		requireNoError(t, err)
		if got := server.Mails()[0]; string(got.Raw) != plainMail || got.User == "" ||
			got.From != "triagebot@example.org" || !slices.Equal(got.To, []string{"reporter@example.org"}) {
			t.Errorf("%s: got %+v", mechanism, got)
		}
	}
}

func TestUnverifiedServerGetsNoMail(t *testing.T) {
	withoutTLS, untrusted := smtptest.New(t, mailserver.NoTLS), smtptest.New(t, mailserver.StartTLS)
	withoutTLS.Account.TLS, untrusted.Account.RootCAs = mailserver.StartTLS, nil
	for _, server := range []*smtptest.Server{withoutTLS, untrusted} {
		if err := sendMail(t, server.Account, []byte(plainMail)); !isNotSent(err) || len(server.Mails()) > 0 {
			t.Errorf("got %v", err)
		}
	}
}

func TestUnresponsiveServerTimesOut(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	defer listener.Close()
	account := mailserver.Account{Address: listener.Addr().String(), TLS: mailserver.NoTLS}
	sender, err := smtp.NewSender(smtp.Options{Account: account, From: botAddress, Timeout: 50 * time.Millisecond})
	requireNoError(t, err)
	if err := sender.Send(t.Context(), []string{"reporter@example.org"}, []byte(plainMail)); !isNotSent(err) {
		t.Errorf("got %v", err)
	}
}

func TestRejectedGreetingHasNoTLSHint(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.WriteString(conn, "554 no service for you\r\n")
			conn.Close()
		}
	}()
	err = sendMail(t, mailserver.Account{Address: listener.Addr().String(), TLS: mailserver.StartTLS}, []byte(plainMail))
	if !isNotSent(err) || !strings.Contains(err.Error(), "no service for you") || strings.Contains(err.Error(), "set tls") {
		t.Errorf("got %v", err)
	}
}
