package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/backend-triage/triagebot/ingest/github"
)

//go:embed init.toml
var settingsTemplate string

// The files that init writes beside the settings, as init.toml names them.
const (
	appKeyFile        = "app.pem"
	webhookSecretFile = "webhook.secret"
)

// The packaged systemd service reads its settings from the first directory, and can write only to the second.
const (
	systemSettingsDirectory = "/etc/triagebot"
	systemStateDirectory    = "/var/lib/triagebot"
)

const webhookPath = "/webhook/github"

type initCommand struct {
	Repository   string `default:"OWNER/REPO" help:"The GitHub repository to watch."`
	Register     bool   `help:"Create a GitHub App through your browser, and save its key."`
	Organization string `placeholder:"NAME" help:"Let this organization own the App, and not your account."`
	WebhookURL   string `placeholder:"URL" help:"Where GitHub reaches the bot, ending in /webhook/github. Without it the App only polls."`
}

// Help follows the summary in "init --help".
func (*initCommand) Help() string {
	return `It writes triagebot.toml, or the file that --config names, and replaces nothing. ` +
		`Every source starts with post = "review", so nothing is posted until you approve it.`
}

// Validate rejects invalid flags before any file is written.
func (i *initCommand) Validate() error {
	if _, ok := github.ParseRepository(i.Repository); !ok {
		return fmt.Errorf(`--repository %q must be like "llvm/llvm-project"`, i.Repository)
	}
	if !i.Register && i.Organization+i.WebhookURL != "" {
		return errors.New("--organization and --webhook-url need --register")
	}
	// GitHub would accept such a URL, and the App's events would be lost.
	if u, err := url.Parse(i.WebhookURL); i.WebhookURL != "" && (err != nil || u.Host == "" || strings.Trim(u.Path, "/") == "") {
		return fmt.Errorf("--webhook-url %q must be like https://bot.example.org%s", i.WebhookURL, webhookPath)
	}
	return nil
}

// Run writes the settings.
func (i *initCommand) Run(ctx context.Context, file settingsFile) error {
	path := cmp.Or(string(file), "triagebot.toml")
	text := i.renderSettings(filepath.Dir(path))
	// This also verifies that the directory is writable, before GitHub returns a key that it shows only once.
	if err := createExclusive(path, text, 0o644); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and init replaces nothing; edit it, delete it, or name another file with --config", path)
	} else if err != nil {
		return fmt.Errorf("%w; name a file in a directory that this user can write with --config", err)
	}
	nextStep := fmt.Sprintf("Put a GitHub token that may write issues and pull requests in %s.",
		filepath.Join(filepath.Dir(path), "github.token"))
	if i.Repository == "OWNER/REPO" {
		nextStep = "For GitHub, replace OWNER/REPO in it. For mail or Bugzilla, follow docs/setup.md.\n" + nextStep
	}
	if i.Register {
		app, err := i.registerApp(ctx, filepath.Dir(path))
		if err != nil {
			return errors.Join(err, os.Remove(path))
		}
		if err := os.WriteFile(path, []byte(i.enableAppSettings(text, &app)), 0o644); err != nil {
			return err
		}
		nextStep = "Install the App on " + i.Repository + ": " + app.InstallURL
	}
	doctor, serve := "triagebot doctor --config "+path, "triagebot serve --config "+path
	if isSystemSettingsDirectory(filepath.Dir(path)) {
		doctor, serve = "sudo -u triagebot "+doctor, "sudo systemctl enable --now triagebot"
	}
	_, err := fmt.Printf("Wrote %s.\n%s\nThen run:\n  %s\n  %s\n", path, nextStep, doctor, serve)
	return err
}

func isSystemSettingsDirectory(directory string) bool {
	absolute, _ := filepath.Abs(directory)
	return absolute == systemSettingsDirectory
}

// renderSettings returns the filled-in template for a settings file in directory.
func (i *initCommand) renderSettings(directory string) string {
	repository, _ := github.ParseRepository(i.Repository)
	text := strings.NewReplacer("OWNER/REPO", i.Repository, "REPO", repository.Name).Replace(settingsTemplate)
	if isSystemSettingsDirectory(directory) {
		text = strings.Replace(text, `state = "state"`, fmt.Sprintf("state = %q", systemStateDirectory), 1)
	}
	if server := os.Getenv(serverVariable); server != "" {
		text = strings.Replace(text, `# api_url = "https://api.github.com"`, fmt.Sprintf("api_url = %q", server), 1)
	}
	return text
}

func (i *initCommand) registerApp(ctx context.Context, directory string) (github.Credentials, error) {
	keyPath, secretPath := filepath.Join(directory, appKeyFile), filepath.Join(directory, webhookSecretFile)
	for _, path := range []string{keyPath, secretPath} {
		if _, err := os.Lstat(path); err == nil {
			return github.Credentials{}, fmt.Errorf("%s exists, and may be another App's; move it away first", path)
		}
	}
	app, err := github.Register(ctx, github.Registration{
		APIURL: os.Getenv(serverVariable), Organization: i.Organization,
		WebhookURL: i.WebhookURL, Homepage: "https://github.com/" + i.Repository,
	}, printRegistrationURL)
	if err == nil {
		err = createExclusive(keyPath, app.PrivateKey, 0o600)
	}
	if err == nil && app.WebhookSecret != "" {
		err = createExclusive(secretPath, app.WebhookSecret+"\n", 0o600)
	}
	return app, err
}

func printRegistrationURL(address string) {
	fmt.Println("Open this in a browser on this machine:", address)
	if u, err := url.Parse(address); err == nil {
		fmt.Printf("If the browser is on another, first run there: ssh -N -L %s:%s THIS-MACHINE\n", u.Port(), u.Host)
	}
}

// enableAppSettings uncomments the template's settings for a GitHub App.
func (i *initCommand) enableAppSettings(text string, app *github.Credentials) string {
	changes := []string{
		"\ntoken_file", "\n# token_file", "# app_id = 1234", fmt.Sprint("app_id = ", app.ID),
		"# private_key_file", "private_key_file",
	}
	if i.WebhookURL != "" && app.WebhookSecret != "" {
		changes = append(changes, "# webhook_secret_file", "webhook_secret_file", "# public_listen", "public_listen")
	}
	return strings.NewReplacer(changes...).Replace(text)
}

// createExclusive writes content to path, and fails if path exists.
func createExclusive(path, content string, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Sync(), file.Close())
}
