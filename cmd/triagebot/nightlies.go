package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/repro/toolchain/prebuilt"
)

// nightlyCheckInterval is the time between two listings of the bucket. Only a new nightly is downloaded.
const nightlyCheckInterval = 3 * time.Hour

func newPrebuiltStore(settings config.Prebuilt) prebuilt.Store {
	store := prebuilt.Store{URL: cmp.Or(strings.TrimRight(settings.URL, "/"), prebuilt.DefaultURL)}
	store.MaxArchiveBytes, store.MaxKeptBytes = settings.Limits()
	return store
}

// listNightlies returns the toolchains that the daemon keeps current. Downloads cost the bucket's owner money, so there are none
// unless the operator has named or installed them.
func listNightlies(settings config.Prebuilt) ([]toolchain.PrebuiltName, error) {
	if settings.Nightly == nil {
		return toolchain.ListInstalledTrunks(), nil
	}
	var names []toolchain.PrebuiltName
	for _, text := range *settings.Nightly {
		if !slices.Contains(toolchain.ListTrunkNames(), text) {
			return nil, fmt.Errorf("prebuilt.nightly: %q is not one of %s", text, strings.Join(toolchain.ListTrunkNames(), ", "))
		}
		name, _ := toolchain.ParsePrebuiltName(text)
		names = append(names, name)
	}
	return names, nil
}

// startNightlyRefresh keeps the nightlies current until stop is called. The daemon's hourly discovery finds each new version.
func startNightlyRefresh(ctx context.Context, settings config.Prebuilt, log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ticks := time.Tick(nightlyCheckInterval); ; {
			refreshNightlies(ctx, settings, log)
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
	}()
	return func() { cancel(); <-done }
}

func refreshNightlies(ctx context.Context, settings config.Prebuilt, log *slog.Logger) {
	names, _ := listNightlies(settings) // loadForDaemon has validated them.
	for _, name := range names {
		switch version, err := newPrebuiltStore(settings).Refresh(ctx, name); {
		case ctx.Err() != nil:
			return
		case err != nil:
			log.Warn("the nightly was not updated", "toolchain", name.String(), "error", err)
		case version != "":
			log.Info("installed a nightly", "toolchain", name.String(), "version", version)
		}
	}
}
