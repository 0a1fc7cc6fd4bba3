package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"
	"github.com/pelletier/go-toml/v2"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/runner/bus"
)

type runnerCommand struct {
	Serve  runnerServeCommand  `cmd:"" default:"withargs" help:"Take jobs from a bot on another machine. This is the default."`
	Enroll runnerEnrollCommand `cmd:"" help:"On the bot's machine, make a runner's credentials."`
}

// Help follows the summary in "runner --help".
func (*runnerCommand) Help() string {
	return `Examples:

	# On the bot's machine, whose settings have a [[runner]] of this name
	triagebot --config bot.toml runner enroll graviton

	# On the other machine
	triagebot runner --credentials graviton.runner`
}

type runnerEnrollCommand struct {
	Name   string `arg:"" help:"The name of a [[runner]] in the settings."`
	Output string `placeholder:"FILE" help:"Write the credentials here, instead of to NAME.runner."`
}

// Run generates the credentials.
func (c *runnerEnrollCommand) Run(file settingsFile) error {
	settings, err := file.loadSettings()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(settings.Runners, func(r config.Runner) bool { return r.Name == c.Name }) {
		return fmt.Errorf("the settings given with --config have no [[runner]] with name = %q", c.Name)
	}
	options, err := buildHubOptions(settings, nil)
	if err != nil {
		return err
	}
	// Enrolling revokes the previous credentials, so the output file is opened first.
	output := cmp.Or(c.Output, c.Name+".runner")
	pending, err := renameio.NewPendingFile(output, renameio.WithPermissions(0o600))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w; name another file with --output", output, err)
	}
	defer func() { _ = pending.Cleanup() }()
	credentials, err := bus.Enroll(options, c.Name)
	if err != nil {
		return err
	}
	if err := toml.NewEncoder(pending).Encode(credentials); err != nil {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	fmt.Printf("Wrote %s, which is secret. Restart the bot, move the file to the runner, and run there:\n\n"+
		"\ttriagebot runner --credentials %[1]s\n", output)
	if options.Listen != "" {
		return nil
	}
	users, err := bus.FormatUsersConfig(options)
	fmt.Printf("\nGive the bot's account on the cluster these users:\n\n%s", users)
	return err
}

type runnerServeCommand struct {
	Credentials string `required:"" placeholder:"FILE" help:"The file that \"runner enroll\" wrote."`
}

// Run takes jobs until it is stopped.
func (c *runnerServeCommand) Run(ctx context.Context, file settingsFile) error {
	settings, err := file.loadSettings()
	if err != nil {
		return err
	}
	data, err := os.ReadFile(c.Credentials)
	if err != nil {
		return fmt.Errorf("reading the credentials: %w", err)
	}
	var credentials bus.Credentials
	// The decoder's message could quote the secret.
	if toml.Unmarshal(data, &credentials) != nil || credentials.Name == "" || credentials.URL == "" {
		return errors.New(c.Credentials + ` is not a file that "triagebot runner enroll" wrote`)
	}
	var current atomic.Pointer[bus.Worker]
	refreshWorker := func() error {
		host, offer, err := newLocalRunner(ctx, settings)
		if err == nil {
			current.Store(&bus.Worker{Runner: host, Capabilities: offer})
		}
		return err
	}
	if err := refreshWorker(); err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	go func() {
		// Refresh the build IDs, so that an upgraded compiler is not reported as its previous build.
		for range time.Tick(time.Minute) {
			if err := refreshWorker(); err != nil {
				log.Warn("toolchain discovery failed", "error", err)
			}
		}
	}()
	return bus.Serve(ctx, credentials, func() bus.Worker { return *current.Load() }, log)
}

// newLocalRunner returns this machine's sandboxed runner and its capabilities, after checking that the sandbox works.
func newLocalRunner(ctx context.Context, settings config.Settings) (*runner.Host, runner.Capabilities, error) {
	inventory, err := discoverToolchains(ctx, settings, nil)
	if err != nil {
		return nil, runner.Capabilities{}, err
	}
	devices, err := listLocalDevices(settings)
	if err != nil {
		return nil, runner.Capabilities{}, err
	}
	if _, found := inventory.Simulators["cc"]; len(devices) > 0 && !found {
		return nil, runner.Capabilities{}, errors.New("[[device]] needs a C compiler for the launcher: sudo apt-get install gcc")
	}
	host, err := runner.NewHost(inventory, devices...)
	if err != nil {
		return nil, runner.Capabilities{}, err
	}
	return host, runner.DetectCapabilities(inventory, devices), host.Check(ctx)
}
