package mailauth_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/internal/mailauth"
	"github.com/backend-triage/triagebot/internal/smtp"
)

const (
	botAddress    = "Triage <triagebot@example.org>"
	listHeaders   = "List-Id: Bugs <bugs.lists.example.org>\r\nList-Post: <mailto:bugs@lists.example.org?subject=x>\r\nPrecedence: list"
	rewrittenFrom = "From: Reporter via Bugs <bugs@lists.example.org>"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// parseHeader reads the fields, with a From and a Message-ID unless they have their own.
func parseHeader(t *testing.T, fields ...string) mailauth.Header {
	t.Helper()
	for name, value := range map[string]string{"From:": " Reporter <reporter@example.org>", "Message-ID:": " <1@example.org>"} {
		if !slices.ContainsFunc(fields, func(field string) bool { return strings.HasPrefix(field, name) }) {
			fields = append(fields, name+value)
		}
	}
	parsed, err := mailauth.ParseHeader([]byte(strings.Join(fields, "\r\n") + "\r\n\r\nAuto-Submitted: only in the body\r\n"))
	requireNoError(t, err)
	return parsed
}

func TestCheckAnswerable(t *testing.T) {
	for fields, expected := range map[string]string{
		listHeaders:                   "",
		"Auto-Submitted: No (person)": "",
		"Precedence: bulk\r\nList-Id: <bugs.example.org>\r\nReturn-Path: <bugs-bounces@example.org>": "",
		"X-Auto-Response-Suppress: DR, OOF":                                       "",
		"auto-submitted: auto-generated\r\n" + listHeaders:                        "automatically",
		"Precedence: bulk":                                                        "automatically",
		"Return-Path: <>":                                                         "bounce",
		"From: MAILER-DAEMON@example.org":                                         "bounce",
		"Content-Type: Multipart/Report; report-type=delivery-status":             "bounce",
		"X-Auto-Response-Suppress: OOF, AutoReply":                                "wants no",
		"From: no-reply@example.org":                                              "a program",
		"From: TriageBot@example.org":                                             "our own",
		rewrittenFrom + "\r\nMessage-ID: <" + smtp.NewMessageID(botAddress) + ">": "our own",
		"Message-ID:":   "no Message-ID",
		"From: someone": "no address",
	} {
		err := parseHeader(t, fields).CheckAnswerable(botAddress)
		if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected %q", fields, err, expected)
		}
	}
}

func TestRecipients(t *testing.T) {
	const reporter, bugs = "reporter@example.org", "bugs@lists.example.org"
	for _, test := range []struct {
		fields       []string
		direct, both []string
	}{
		{[]string{"Reply-To: other@example.org", "Cc: third@example.org"}, []string{reporter}, []string{reporter}},
		{[]string{"List-Post: NO (announcements only)"}, []string{reporter}, []string{reporter}},
		{[]string{listHeaders}, []string{reporter}, []string{reporter, bugs}},
		{[]string{listHeaders, rewrittenFrom, "Reply-To: Reporter <reporter@example.org>"}, []string{reporter}, []string{reporter, bugs}},
		{
			[]string{listHeaders, rewrittenFrom, "Reply-To: " + bugs, "Cc: third@example.org, Reporter <reporter@example.org>"},
			[]string{reporter}, []string{reporter, bugs},
		},
		{[]string{listHeaders, rewrittenFrom}, nil, []string{bugs}},
		{[]string{listHeaders, "From: " + bugs}, nil, []string{bugs}},
	} {
		r := parseHeader(t, test.fields...)
		if !slices.Equal(r.Recipients(false), test.direct) || !slices.Equal(r.Recipients(true), test.both) {
			t.Errorf("%q: got %q and %q", test.fields, r.Recipients(false), r.Recipients(true))
		}
	}
	if got := parseHeader(t, listHeaders).ListID; got != "bugs.lists.example.org" {
		t.Errorf("the list's id is %q", got)
	}
}

func TestAuthenticated(t *testing.T) {
	const trustedPrefix, pass = "Authentication-Results: mx.example.net; ", "dmarc=pass header.from=example.org"
	for fields, expected := range map[string]bool{
		trustedPrefix + pass: true,
		trustedPrefix + "\r\n\tdkim=pass (2048-bit key; unprotected) header.d=Example.org header.b=\"a/b=\"": true,
		trustedPrefix + "spf=none; dkim=pass header.i=@example.org":                                          true,
		"Subject: no results": false,
		trustedPrefix + pass + "\r\nIn-Reply-To: <other@example.org>\r\nin-reply-to: <signed@example.org>": false,
		trustedPrefix + pass + "\r\nnot a field: but text":                                                 false,
		trustedPrefix + "none":                                                              false,
		trustedPrefix + "dmarc=fail header.from=example.org":                                false,
		trustedPrefix + "dkim=pass header.d=elsewhere.example":                              false,
		trustedPrefix + "spf=pass smtp.mailfrom=example.org":                                false,
		trustedPrefix + "spf=none (sender is x; " + pass + " )":                             false,
		trustedPrefix + "spf=none smtp.mailfrom=\"x; " + pass + " \"@elsewhere.example":     false,
		trustedPrefix + "dmarc=fail header.from=example.org\r\n" + trustedPrefix + pass:     false,
		"Authentication-Results: mx.elsewhere.example; " + pass:                             false,
		trustedPrefix + pass + "\r\nFrom: reporter@example.org\r\nFrom: other@example.org":  false,
		trustedPrefix + pass + "\r\nFrom: R via L <l@example.org>\r\nCc: R <r@example.org>": false,
	} {
		address, ok := parseHeader(t, fields).AuthenticateSender("mx.example.net")
		if ok != expected || ok && address != "reporter@example.org" {
			t.Errorf("%q: got %q, %v", fields, address, ok)
		}
	}
	if _, ok := parseHeader(t, "Authentication-Results: ; "+pass).AuthenticateSender(""); ok {
		t.Error("authenticated with no server to trust")
	}
}

func TestMicrosoft365Results(t *testing.T) {
	const (
		name = "Authentication-Results: "
		spf  = name + "spf=pass (sender IP is 192.0.2.1)\r\n smtp.mailfrom=example.org; "
		dkim = "dkim=pass (signature was verified)\r\n header.d=example.org;"
		pass = "dmarc=pass action=none\r\n header.from=example.org;compauth=pass reason=100"
		fail = "dmarc=fail action=none header.from=example.org;compauth=fail reason=000"
	)
	for fields, expected := range map[string]bool{
		spf + dkim + pass: true,
		spf + "example.net; " + dkim + "example.net; " + pass: true,
		spf + fail: false,
		spf + "dmarc=bestguesspass action=none header.from=example.org": false,
		spf + "dmarc=pass action=none header.from=elsewhere.example":    false,
		spf + fail + "\r\n" + spf + pass:                                false,
		name + "spf=none smtp.helo=x;" + pass + "; " + fail:             false,
		name + "spf=none smtp.helo=x;" + pass + " (; " + fail:           false,
		name + "spf=none smtp.helo=x;" + dkim + fail:                    false,
		name + "microsoft365; " + pass:                                  false,
		"Authentication-Results-Original: spf=pass; " + pass:            false,
	} {
		if _, actual := parseHeader(t, fields).AuthenticateSender("microsoft365"); actual != expected {
			t.Errorf("%q: authenticated is %v, expected %v", fields, actual, expected)
		}
	}
	if _, ok := parseHeader(t, spf+dkim+pass).AuthenticateSender("mx.example.net"); ok {
		t.Error("a field without an authserv-id was trusted for another server")
	}
}

// Whatever may be answered gives a mail that is well formed, and that nobody answers in turn.
func FuzzReply(f *testing.F) {
	f.Add([]byte(listHeaders + "\r\n" + rewrittenFrom + "\r\nMessage-ID: <1@example.org>\r\n" +
		"Subject: =?utf-8?q?a=0Ab?=\r\nAuthentication-Results: mx; dkim=pass\r\n\r\n"))
	f.Add([]byte("From: \"a b\"@example.org\nMessage-ID: <2@example.org>\nReferences: <1@example.org>\n\n"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		parsed, err := mailauth.ParseHeader(raw)
		if err != nil || parsed.CheckAnswerable(botAddress) != nil {
			return
		}
		parsed.AuthenticateSender("mx")
		reply := parsed.NewReply()
		reply.MessageID, reply.From, reply.To = "2@example.org", botAddress, parsed.Recipients(true)
		composed, err := reply.Compose()
		requireNoError(t, err)
		if echo, err := mailauth.ParseHeader(composed); err != nil || echo.CheckAnswerable("other@example.org") == nil {
			t.Errorf("%q is answerable, or %v", composed, err)
		}
	})
}
