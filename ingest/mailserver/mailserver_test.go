package mailserver_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"

	"github.com/backend-triage/triagebot/ingest/mailserver"
	"github.com/backend-triage/triagebot/ingest/mailserver/mailservertest"
)

func TestAccountValidation(t *testing.T) {
	for _, test := range []struct {
		account  mailserver.Account
		expected string
	}{
		{mailserver.Account{Address: "mail.example.org:993"}, ""},
		{mailserver.Account{Address: "[::1]:25", TLS: mailserver.NoTLS}, ""},
		{mailserver.Account{Address: "mail.example.org:25", TLS: mailserver.NoTLS}, "only on loopback"},
		{mailserver.Account{Address: "mail.example.org"}, "host:port"},
		{mailserver.Account{Address: "mail.example.org:993", TLS: "ssl"}, "must be"},
		{mailserver.Account{Address: "mail.example.org:993", Password: "p"}, "needs a user"},
	} {
		err := test.account.Validate()
		if (err == nil) != (test.expected == "") || err != nil && !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%+v: got %v, expected %q", test.account, err, test.expected)
		}
	}
}

// collectSentTokens returns the tokens that three logins send.
func collectSentTokens(t *testing.T, client mailserver.OAuth) (got []string) {
	t.Helper()
	tokens := mailserver.NewTokenCache(client)
	for range 3 {
		err := tokens.Authenticate(t.Context(), "bot", func(c sasl.Client) error {
			_, first, err := c.Start()
			got = append(got, strings.TrimSuffix(strings.TrimPrefix(string(first), "user=bot\x01auth=Bearer "), "\x01\x01"))
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return got
}

func TestTokensAreKeptUntilTheyExpire(t *testing.T) {
	application := mailservertest.StartProvider(t, 3600, "a", "b")
	application.RefreshToken, application.Scopes = "", []string{"https://outlook.office365.com/.default"}
	if got := collectSentTokens(t, application); !slices.Equal(got, []string{"a", "a", "a"}) {
		t.Errorf("long-lived tokens: %q", got)
	}
	var stored string
	user := mailservertest.StartProvider(t, 1, "a", "b", "c")
	user.OnRotate = func(token string) { stored = token }
	if got := collectSentTokens(t, user); !slices.Equal(got, []string{"a", "b", "c"}) || stored != "refresh-3" {
		t.Errorf("expiring tokens: %q, stored %q", got, stored)
	}
}

func TestRevokedGrantIsReported(t *testing.T) {
	client := mailservertest.StartProvider(t, 3600, "a")
	client.RefreshToken = "revoked-secret"
	err := mailserver.NewTokenCache(client).Authenticate(t.Context(), "bot", func(sasl.Client) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "invalid_grant") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}
