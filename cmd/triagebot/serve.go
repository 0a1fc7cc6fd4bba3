package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/ingest/github"
	"github.com/backend-triage/triagebot/internal/control"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/storage"
)

// requestTimeout is the longest time that GitHub waits for a webhook response.
const requestTimeout = 30 * time.Second

var errNoState = errors.New(`the daemon needs a state directory, such as state = "/var/lib/triagebot"`)

type serveCommand struct {
	Log string `enum:"text,json" default:"text" help:"Write the log to standard error as text or json."`
}

// Help follows the summary in "serve --help".
func (*serveCommand) Help() string {
	return `It needs --config; "triagebot init" writes a file to start from. ` +
		`SIGTERM or Ctrl-C stops it, and unfinished work resumes at the next start.`
}

// Run runs the daemon until ctx is cancelled.
func (s *serveCommand) Run(ctx context.Context, file settingsFile) (err error) {
	settings, err := file.loadForDaemon()
	if err != nil {
		return err
	}
	webhook, err := newWebhook(&settings)
	if err != nil {
		return err
	}
	sources := newSources(&settings)
	options := buildDaemonOptions(&settings, sources, nil, s.newLogger())
	if err := connectServices(&options, &settings, sources); err != nil {
		return err
	}
	store, err := storage.Open(settings.State)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	options.Store = store
	fleet, stopFleet, err := openFleet(ctx, settings, options.Log)
	if err != nil {
		return err
	}
	defer stopFleet()
	options.Fleet = fleet
	options.NewEnvironment = func(ctx context.Context) (daemon.Environment, error) {
		return newEnvironment(ctx, &settings, store, fleet)
	}
	bot, err := daemon.New(ctx, options)
	if err != nil {
		return err
	}
	dashboard, err := newDashboard(&settings.Web, settings.State, bot)
	if err != nil {
		return err
	}
	defer startNightlyRefresh(ctx, settings.Prebuilt, options.Log)()
	return serveAll(ctx, bot, []endpoint{
		dashboard.endpoint,
		{"public_listen", settings.Web.PublicListen, listenTCP, bot.PublicHandler(webhook)},
		{"control", settings.State, control.Listen, control.NewHandler(bot.AdminService, dashboard.formatLoginLink)},
	})
}

func (s *serveCommand) newLogger() *slog.Logger {
	if s.Log == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, nil))
}

type endpoint struct {
	name, address string
	listen        func(address string) (net.Listener, error)
	handler       http.Handler
}

// listenTCP listens on a configured address, and adds a fix hint to its error.
func listenTCP(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf(`%w; choose another address or port ("ss -ltnp" shows those in use)`, err)
	}
	return listener, nil
}

// serveAll runs bot and serves endpoints. It starts no job unless every address can be opened.
func serveAll(ctx context.Context, bot *daemon.Daemon, endpoints []endpoint) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	var addressAttributes []slog.Attr
	for _, e := range endpoints {
		if e.address == "" {
			continue
		}
		listener, err := e.listen(e.address)
		if err != nil {
			cancel()
			return errors.Join(fmt.Errorf("%s: %w", e.name, err), group.Wait())
		}
		if address, ok := listener.Addr().(*net.TCPAddr); ok {
			addressAttributes = append(addressAttributes, slog.String(e.name, address.String()))
		}
		server := &http.Server{
			Handler: e.handler, ReadTimeout: requestTimeout, ErrorLog: slog.NewLogLogger(bot.Log.Handler(), slog.LevelWarn),
		}
		group.Go(func() error {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		})
		group.Go(func() error {
			<-ctx.Done()
			shutdownCtx, stop := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
			defer stop()
			return server.Shutdown(shutdownCtx)
		})
	}
	bot.Log.LogAttrs(ctx, slog.LevelInfo, "started", append(addressAttributes, slog.String("version", readBuildVersion()))...)
	bot.Run(ctx)
	defer bot.Log.Info("stopped")
	return group.Wait()
}

// loadForDaemon loads the settings, and requires a state directory and at least one source.
func (f settingsFile) loadForDaemon() (config.Settings, error) {
	if f == "" {
		return config.Settings{}, errors.New(`this command needs --config FILE, such as the triagebot.toml that "triagebot init" writes`)
	}
	settings, err := f.loadSettings()
	switch {
	case err != nil:
	case settings.State == "":
		err = fmt.Errorf("%s: %w", f, errNoState)
	case len(newSources(&settings)) == 0:
		err = fmt.Errorf("%s: there is nothing to watch: "+
			"add [[project.github]], [[project.bugzilla]] or [[project.imap]] to a [[project]]", f)
	default:
		_, err = listNightlies(settings.Prebuilt)
	}
	return settings, err
}

func buildDaemonOptions(settings *config.Settings, sources []source, store *storage.Store, log *slog.Logger) daemon.Options {
	options := daemon.Options{
		Store: store, Name: settings.Name, Log: log, Workers: cmp.Or(settings.Queue.Workers, 2*runtime.GOMAXPROCS(0)),
		FirstRetry: settings.Queue.FirstRetry.Duration, Attempts: settings.Queue.Attempts, Digests: buildDigestSettings(settings),
	}
	for _, s := range sources {
		options.Sources = append(options.Sources, s.Source)
	}
	return options
}

// connectServices reads the secrets of the sources and of the digest's sender.
func connectServices(options *daemon.Options, settings *config.Settings, sources []source) (err error) {
	for _, source := range sources {
		if err := source.connect(); err != nil {
			return fmt.Errorf("%s: %w", source.Name, err)
		}
	}
	options.Digests.Sender, err = newDigestSender(settings)
	return err
}

// newWebhook returns nil if the daemon only polls.
func newWebhook(settings *config.Settings) (*github.Webhook, error) {
	if settings.Web.PublicListen == "" ||
		!slices.ContainsFunc(settings.Projects, func(p config.Project) bool { return len(p.GitHub) > 0 }) {
		return nil, nil
	}
	if !settings.GitHub.WebhookSecret().IsSet() {
		return nil, errors.New("[web] public_listen takes GitHub's webhooks, which needs [github] webhook_secret_file; " +
			"to poll only, remove public_listen")
	}
	secret, err := settings.GitHub.WebhookSecret().Read()
	if err != nil {
		return nil, fmt.Errorf("[github] %w", err)
	}
	return github.NewWebhook(secret)
}

func newEnvironment(ctx context.Context, settings *config.Settings, store *storage.Store, fleet *runner.Fleet) (daemon.Environment, error) {
	catalogue, err := newCatalogue(*settings)
	if err != nil {
		return daemon.Environment{}, err
	}
	if err := checkTargets(settings.Projects, catalogue); err != nil {
		return daemon.Environment{}, err
	}
	inventory, err := discoverWithFleet(ctx, *settings, settings.UseToolchains, fleet)
	if err != nil {
		return daemon.Environment{}, err
	}
	if fleet != nil {
		inventory = inventory.AddRemote(fleet.ListToolchains(inventory.GOARCH, true))
	}
	triager, err := newTriager(ctx, *settings, triagerOptions{toolchains: settings.UseToolchains, store: store, fleet: fleet})
	if err != nil {
		return daemon.Environment{}, err
	}
	environment := daemon.Environment{Triage: triager.TriageWith, Catalogue: catalogue, Builds: runner.ListBuilds(inventory)}
	environment.SearchOptions, err = newSearches(triager, *settings)
	if err != nil {
		return daemon.Environment{}, err
	}
	for _, t := range inventory.Toolchains {
		environment.Toolchains = append(environment.Toolchains, t.Name)
	}
	return environment, nil
}

// checkTargets rejects an unknown target ID, which would silently suppress every post.
func checkTargets(projects []config.Project, catalogue *target.Catalogue) error {
	for _, project := range projects {
		for _, id := range slices.Concat(project.OnlyTargets, slices.Sorted(maps.Keys(project.Labels))) {
			if backend, ok := catalogue.FindByID(id); !ok || backend.ID != id {
				return fmt.Errorf(`project %q: %q is not a target's id, such as "amdgpu"`, project.Name, id)
			}
		}
	}
	return nil
}
