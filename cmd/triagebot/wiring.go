package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/backend-triage/triagebot/classify/model"
	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// settingsFile is the value of --config. kong passes it to each Run method that has a parameter of this type.
type settingsFile string

func (f settingsFile) loadSettings() (config.Settings, error) {
	if f == "" {
		return config.Settings{}, nil
	}
	return config.Load(string(f))
}

// triagerOptions holds the options that a command adds to the settings.
type triagerOptions struct {
	// noRun only classifies and extracts, without toolchains or the sandbox.
	noRun bool
	// toolchains names the ones to use. Empty means all.
	toolchains []string
	// store caches runs, unless it is nil.
	store *storage.Store
	// fleet runs jobs remotely, unless it is nil. hardware approves every report for its machines.
	fleet    *runner.Fleet
	hardware bool
}

func newTriager(ctx context.Context, settings config.Settings, options triagerOptions) (*triage.Triager, error) {
	// Discovery and the catalogue each take milliseconds, so they overlap.
	discover := sync.OnceValues(func() (toolchain.Inventory, error) {
		return discoverWithFleet(ctx, settings, options.toolchains, options.fleet)
	})
	if !options.noRun {
		go discover() //nolint:errcheck // The second call returns the error.
	}
	catalogue, err := newCatalogue(settings)
	if err != nil {
		return nil, err
	}
	triageOptions := triage.Options{
		Catalogue: catalogue, Fleet: options.fleet, ApproveAll: options.hardware, Describe: publish.Describe,
	}
	if settings.Model.URL != "" {
		triageOptions.Model, err = newModel(settings.Model, catalogue, options.store)
		if err != nil {
			return nil, err
		}
	}
	if options.noRun {
		return triage.New(triageOptions), nil
	}
	histories, err := newHistories(settings)
	if err != nil {
		return nil, err
	}
	triageOptions.Checkouts = histories.Checkouts
	triageOptions.Inventory, err = discover()
	if err != nil {
		return nil, err
	}
	triageOptions.Runner, err = runner.NewHost(triageOptions.Inventory)
	if err != nil {
		return nil, err
	}
	if settings.Explorer.URL != "" {
		triageOptions.Explorer = newExplorer(settings.Explorer, options.store)
	}
	if options.fleet != nil {
		triageOptions.Runner = daemon.ReuseHardwareRuns(options.fleet.NewRunner(triageOptions.Runner, triageOptions.Inventory))
	}
	if options.store != nil {
		triageOptions.Runner = runner.NewCached(triageOptions.Runner, triageOptions.Inventory, options.store)
	}
	return triage.New(triageOptions), nil
}

func newCatalogue(settings config.Settings) (*target.Catalogue, error) {
	if len(settings.Targets) == 0 {
		return target.Builtin(), nil
	}
	var extra []target.Target
	for _, t := range settings.Targets {
		extra = append(extra, target.Target{
			ID: t.ID, Name: t.Name, Triple: t.Triple, GNU: t.GNU, Device: t.Device, Arches: t.Arches, Names: t.Names,
			CPUs: t.CPUs, Paths: t.Paths, Symbols: t.Symbols, Intrinsics: t.Intrinsics, Words: t.Words,
			Ambiguous: t.Ambiguous, Registers: t.Registers, Features: t.Features,
		})
	}
	catalogue, err := target.Builtin().Extend(extra)
	if err != nil {
		return nil, fmt.Errorf("[[target]] in the settings: %w", err)
	}
	return catalogue, nil
}

func newModel(settings config.Model, catalogue *target.Catalogue, store *storage.Store) (*model.Client, error) {
	key, err := settings.Key().Read()
	if err != nil {
		return nil, fmt.Errorf("[model] %w", err)
	}
	options := model.Options{
		URL: settings.URL, Name: settings.Name, Key: key, Timeout: settings.Timeout.Duration,
		DailyRequests: settings.DailyRequests, Reasoning: settings.Reasoning,
	}
	if store != nil {
		return model.New(options, catalogue, store, store), nil
	}
	memory := &model.Memory{}
	return model.New(options, catalogue, memory, memory), nil
}

// discoverToolchains lists the machine's toolchains and the configured ones, or only those named.
func discoverToolchains(ctx context.Context, settings config.Settings, names []string) (toolchain.Inventory, error) {
	var options toolchain.Options
	for _, extra := range settings.Toolchains {
		options.Extra = append(options.Extra, toolchain.Installation{Name: extra.Name, Path: extra.Path})
	}
	// A user without a home directory has no cache, which only slows discovery.
	if directory, err := os.UserCacheDir(); err == nil {
		options.CacheDir = filepath.Join(directory, "triagebot")
	}
	inventory, err := toolchain.Discover(ctx, options)
	if err != nil {
		return inventory, err
	}
	return inventory.Filter(names)
}

// discoverWithFleet is discoverToolchains, but names may also include toolchains that only a runner has. fleet may be nil.
func discoverWithFleet(ctx context.Context, settings config.Settings, names []string, fleet *runner.Fleet) (toolchain.Inventory, error) {
	if fleet == nil {
		return discoverToolchains(ctx, settings, names)
	}
	inventory, err := discoverToolchains(ctx, settings, nil)
	if err == nil && !fleet.HasUnknownToolchains() {
		_, err = inventory.AddRemote(fleet.ListToolchains(inventory.GOARCH, true)).Filter(names)
	}
	return inventory.Restrict(names), err
}
