package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/history"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/triage"
)

func newHistories(settings config.Settings) (triage.Histories, error) {
	histories := triage.Histories{
		Directories: listPrebuiltDirectories(settings), Checkouts: map[toolchain.Family]history.Checkout{},
		CompareURLs: map[toolchain.Family]string{},
	}
	for _, h := range settings.Histories {
		family := toolchain.Family(h.Family)
		histories.CompareURLs[family] = h.CompareURL
		if h.Checkout == "" {
			continue
		}
		cacheRoot := settings.State
		if cacheRoot == "" {
			cache, err := os.UserCacheDir()
			if err != nil {
				return histories, fmt.Errorf("builds need state in the settings, or a cache directory: %w", err)
			}
			cacheRoot = filepath.Join(cache, "triagebot")
		}
		checkout := history.Checkout{
			Path: h.Checkout, Branch: h.Branch, Tag: h.Tag, CacheDirectory: filepath.Join(cacheRoot, "builds", h.Family),
			MaxKeptBytes: h.MaxKeptBytes(),
			Script: history.Script{
				Text: cmp.Or(h.Build, history.GetDefaultScript(family)), Arguments: h.Configure, Components: h.Components,
				ToolPrefixes: h.BuildTools,
			},
		}
		checkout.CPU, checkout.MaxBytes = h.BuildLimits()
		histories.Checkouts[family] = checkout
	}
	return histories, nil
}

// listPrebuiltDirectories returns the configured builds of each family, and then its downloaded nightlies.
func listPrebuiltDirectories(settings config.Settings) map[toolchain.Family][]history.PrebuiltDirectory {
	directories := map[toolchain.Family][]history.PrebuiltDirectory{}
	for _, h := range settings.Histories {
		if h.Builds != "" {
			directories[toolchain.Family(h.Family)] = []history.PrebuiltDirectory{history.PrebuiltDirectory(h.Builds)}
		}
	}
	for _, name := range toolchain.ListInstalledTrunks() {
		directories[name.Family] = append(directories[name.Family], history.PrebuiltDirectory(name.GetVersionsDirectory()))
	}
	return directories
}

func newSearches(triager *triage.Triager, settings config.Settings) (daemon.SearchOptions, error) {
	histories, err := newHistories(settings)
	searches := daemon.SearchOptions{Triager: triager, Histories: histories}
	if !settings.RootCause.IsDisabled {
		searches.Deep = new(buildRootCauseOptions(settings.RootCause, histories))
	}
	return searches, err
}

func (f settingsFile) loadHistories() (config.Settings, triage.Histories, error) {
	settings, err := f.loadSettings()
	if err != nil {
		return settings, triage.Histories{}, err
	}
	histories, err := newHistories(settings)
	if err == nil && len(histories.Checkouts)+len(histories.Directories) == 0 {
		err = errors.New("this command needs --config, with a [[history]] in the settings")
	}
	return settings, histories, err
}

type bisectCommand struct {
	singleCaseFlags
	From string `arg:"" optional:"" help:"One end of the search: a commit, a tag or a prebuilt toolchain."`
	To   string `arg:"" optional:"" help:"The other end. The default is the newest revision."`
}

// Run prints the revision that broke or fixed the report.
func (b *bisectCommand) Run(ctx context.Context, file settingsFile) error {
	settings, histories, err := file.loadHistories()
	if err != nil {
		return err
	}
	triager, c, err := b.triageReproducedCase(ctx, settings)
	if err != nil {
		return err
	}
	bisection, err := triager.Bisect(ctx, &c, histories, history.Range{From: b.From, To: b.To})
	if err != nil {
		return err
	}
	_, err = fmt.Print(publish.RenderCauseText(&repro.Cause{Bisection: &bisection}))
	return err
}

type testCommand struct {
	singleCaseFlags
	Bugs []string `name:"bug" placeholder:"REPORT" sep:"none" help:"A report that the patch should fix. It may be repeated."`
}

// Run builds the input's patch, and prints its checks.
func (t *testCommand) Run(ctx context.Context, file settingsFile) error {
	settings, histories, err := file.loadHistories()
	if err != nil {
		return err
	}
	thread, err := t.readThread(ctx)
	if err != nil {
		return err
	}
	patch, err := history.FindProposedPatch(thread)
	if err != nil {
		return fmt.Errorf("%s: %w", t.Input, describeSearchError(err))
	}
	triager, err := newTriager(ctx, settings, triagerOptions{toolchains: t.Toolchains})
	if err != nil {
		return err
	}
	var bugs []triage.KnownBug
	for _, input := range t.Bugs {
		report, err := singleCaseFlags{Input: input, Offline: t.Offline}.readThread(ctx)
		if err != nil {
			return err
		}
		bugs = append(bugs, triage.KnownBug{Thread: report, IsNamed: true})
	}
	test, err := triager.TestPatch(ctx, thread, histories.Checkouts, patch.Revision(), bugs)
	if err != nil {
		return err
	}
	_, err = fmt.Print(publish.RenderCauseText(&repro.Cause{PatchTest: &test}))
	return err
}
