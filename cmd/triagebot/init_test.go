package main

import (
	"bufio"
	"html"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/ingest/github/githubtest"
	"github.com/backend-triage/triagebot/ingest/mailserver/mailservertest"
)

func TestInitRegistersAWorkingApp(t *testing.T) {
	t.Parallel()
	server, file := githubtest.New(t), filepath.Join(t.TempDir(), "bot.toml")
	server.AddRepository("example/compiler")
	command := exec.CommandContext(t.Context(), "triagebot", "--config", file, "init", "--repository", "example/compiler",
		"--register", "--webhook-url", "https://bot.example.org/webhook/github")
	command.Env = append(os.Environ(), serverVariable+"="+server.URL)
	output, err := command.StdoutPipe()
	requireNoError(t, err)
	requireNoError(t, command.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	requireNoError(t, err)
	_, address, _ := strings.Cut(line, ": ")
	_, page := httpGet(t, strings.TrimSpace(address))
	form := regexp.MustCompile(`action="([^"]*)".*value="([^"]*)"`).FindStringSubmatch(page)
	response, err := http.PostForm(html.UnescapeString(form[1]), url.Values{"manifest": {html.UnescapeString(form[2])}})
	requireNoError(t, err)
	response.Body.Close()
	requireNoError(t, command.Wait())

	settings, err := config.Load(file)
	requireNoError(t, err)
	state, err := newSources(&settings)[0].checkConnection(t.Context())
	requireNoError(t, err)
	expectContains(t, "the check", state, githubtest.BotLogin)
	if webhook, err := newWebhook(&settings); webhook == nil {
		t.Errorf("webhooks are not set up: %v", err)
	}
	if key, err := os.Stat(settings.GitHub.PrivateKeyFile); err != nil || key.Mode().Perm() != 0o600 {
		t.Errorf("the key's file: %v, %v", key, err)
	}
}

func TestRotatedRefreshTokenPersistsAcrossRestarts(t *testing.T) {
	provider, state := mailservertest.StartProvider(t, 3600, mailservertest.Password), t.TempDir()
	t.Setenv("SECRET", provider.ClientSecret)
	t.Setenv("GRANT", provider.RefreshToken)
	settings := config.OAuth2{
		TokenURL: provider.TokenURL, ClientID: provider.ClientID, ClientSecretEnv: "SECRET", RefreshTokenEnv: "GRANT",
	}
	for range 3 {
		tokens, err := newTokenSource(&settings, state)
		requireNoError(t, err)
		requireNoError(t, tokens.Authenticate(t.Context(), mailservertest.User, func(sasl.Client) error { return nil }))
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInitGivesTheServiceAWritableStateDirectory(t *testing.T) {
	command := initCommand{Repository: "example/compiler"}
	expectContains(t, "the package's settings", command.renderSettings("/etc/triagebot/"), `state = "/var/lib/triagebot"`)
	expectContains(t, "other settings", command.renderSettings(t.TempDir()), `state = "state"`)
}
