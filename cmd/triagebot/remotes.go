package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/runner/board"
	"github.com/backend-triage/triagebot/repro/runner/bus"
	"github.com/backend-triage/triagebot/repro/runner/explorer"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/storage"
)

const boardCheckInterval = 30 * time.Second

// openFleet connects to the configured runners, boards and devices. Without runners it opens no listener.
func openFleet(ctx context.Context, settings config.Settings, log *slog.Logger) (_ *runner.Fleet, stop func(), err error) {
	var (
		members []runner.Member
		boards  []*board.Board
	)
	for _, b := range settings.Boards {
		remote, err := newBoard(b, log)
		if err != nil {
			return nil, nil, err
		}
		members, boards = append(members, runner.Member{Remote: remote, CanRunHardware: true, CanReadPrivate: b.Private}),
			append(boards, remote)
	}
	if len(settings.Devices) > 0 {
		host, offer, err := newLocalRunner(ctx, settings)
		if err != nil {
			return nil, nil, err
		}
		members = append(members, runner.NewLocalMember(host, offer))
	}
	closeHub := func() {}
	if len(settings.Runners) > 0 {
		options, err := buildHubOptions(settings, log)
		if err != nil {
			return nil, nil, err
		}
		hub, err := bus.Open(ctx, options)
		if err != nil {
			return nil, nil, err
		}
		closeHub = hub.Close
		for _, r := range settings.Runners {
			members = append(members, runner.Member{
				Remote: hub.Remote(r.Name), CanReadPrivate: r.Private,
				CanCompile: slices.Contains(r.Jobs, config.CompileJobs), CanRunHardware: slices.Contains(r.Jobs, config.HardwareJobs),
			})
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	for _, b := range boards {
		watchers.Go(func() { b.Watch(ctx, boardCheckInterval) })
	}
	return runner.NewFleet(members, log), func() { cancel(); watchers.Wait(); closeHub() }, nil
}

// openFleetAndWait calls openFleet and waits briefly for the machines to respond. It is for a command that runs once.
func openFleetAndWait(ctx context.Context, settings config.Settings) (*runner.Fleet, func(), error) {
	const timeout = 10 * time.Second
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	fleet, stop, err := openFleet(ctx, settings, log)
	if err == nil {
		fleet.WaitForMembers(ctx, timeout)
	}
	return fleet, stop, err
}

func newBoard(b config.Board, log *slog.Logger) (*board.Board, error) {
	key, err := os.ReadFile(b.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("board %s: %w: %w", b.Name, board.ErrPrivateKey, err)
	}
	return board.New(board.Options{
		Name: b.Name, Address: b.Address, User: b.User, PrivateKey: key, HostKey: b.HostKey,
		Arch: b.Arch, Directory: b.Directory, Wrapper: b.Wrapper, HealthCommand: b.Health, Log: log,
	})
}

func buildHubOptions(settings config.Settings, log *slog.Logger) (bus.Options, error) {
	options := bus.Options{
		Listen: settings.Broker.Listen, URL: settings.Broker.URL,
		Keys: bus.KeyDirectory(filepath.Join(settings.State, "runners")), Log: log,
	}
	for _, r := range settings.Runners {
		options.Runners = append(options.Runners, r.Name)
	}
	if settings.Broker.CAFile != "" {
		authority, err := os.ReadFile(settings.Broker.CAFile)
		if err != nil {
			return options, fmt.Errorf("[runners] ca_file: %w", err)
		}
		options.Authority = string(authority)
	}
	return options, nil
}

func listLocalDevices(settings config.Settings) ([]runner.Device, error) {
	catalogue, err := newCatalogue(settings)
	if err != nil {
		return nil, err
	}
	var devices []runner.Device
	for _, d := range settings.Devices {
		if _, known := catalogue.FindByID(d.Target); !known {
			return nil, fmt.Errorf("device %s: there is no target %q", d.Name, d.Target)
		}
		for _, file := range d.Files {
			if _, err := os.Stat(file); err != nil {
				return nil, fmt.Errorf("device %s: %w", d.Name, err)
			}
		}
		devices = append(devices, runner.Device{
			Device: repro.Device{Name: d.Name, API: repro.API(d.API), Target: d.Target, Match: d.Match}, Files: d.Files,
		})
	}
	return devices, nil
}

func newExplorer(settings config.Explorer, store *storage.Store) *explorer.Client {
	options := explorer.Options{URL: settings.URL}
	if store != nil {
		options.Cache = store
	}
	for _, t := range settings.Toolchains {
		family, _, _ := strings.Cut(t.Name, "-")
		options.Toolchains = append(options.Toolchains,
			toolchain.NewRemote(t.Name, toolchain.Family(family), t.Version, t.Assertions, t.Compilers))
	}
	return explorer.New(options)
}

func printRunners(out io.Writer, states []runner.State) {
	if len(states) > 0 {
		fmt.Fprintln(out, "\nRunners")
	}
	for _, state := range states {
		if state.Up {
			fmt.Fprintf(out, "  %s\tup since %s\t%s\n", state.Name, humanize.Time(state.Since),
				publish.SanitizeLine(state.DescribeHardware()))
		} else {
			fmt.Fprintf(out, "  %s\tDOWN since %s\t%s\n", state.Name, humanize.Time(state.Since), publish.SanitizeLine(state.Problem))
		}
	}
}
