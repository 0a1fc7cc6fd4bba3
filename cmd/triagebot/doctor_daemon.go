package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/backend-triage/triagebot/config"
)

// checkDaemon checks that "serve" can start and can connect to each source. It posts nothing.
func (r *healthReport) checkDaemon(ctx context.Context, settings *config.Settings) {
	sources := newSources(settings)
	if len(sources) == 0 {
		return
	}
	fmt.Fprintln(r.out, "\nServices")
	r.printDiagnosis("settings", "", diagnosis{state: "valid for serve", err: r.checkSettings(settings)})
	r.printDiagnosis("state", "", diagnosis{state: settings.State, err: checkStateDirectory(settings.State)})
	// A running daemon has already bound the addresses.
	if _, err := fetchRunnerStates(ctx, settings.State); err != nil {
		r.checkAddress("listen", settings.Web.Listen)
		r.checkAddress("public_listen", settings.Web.PublicListen)
	}
	for _, s := range sources {
		state, err := s.checkConnection(ctx)
		r.printDiagnosis(s.Name, string(s.Mode), diagnosis{state: state, err: err})
	}
	if webhook, err := newWebhook(settings); webhook != nil || err != nil {
		r.printDiagnosis("webhooks", "", diagnosis{state: "received at " + settings.Web.PublicListen + webhookPath, err: err})
	}
	if sender, err := newDigestSender(settings); sender != nil || err != nil {
		if err == nil {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			err = sender.Check(ctx)
		}
		r.printDiagnosis("digest", "", diagnosis{state: "[smtp] accepts the sender", err: err})
	}
}

func (r *healthReport) checkSettings(settings *config.Settings) error {
	catalogue, err := newCatalogue(*settings)
	if err != nil {
		return err
	}
	var toolchainErr error
	// A runner may have a toolchain that this machine lacks.
	if len(settings.Runners) == 0 {
		_, toolchainErr = r.inventory.Filter(settings.UseToolchains)
	}
	_, passwordErr := settings.Web.Password().Read()
	return cmp.Or(checkTargets(settings.Projects, catalogue), toolchainErr, passwordErr)
}

// checkStateDirectory checks that directory is writable. It creates nothing, since "doctor" may run as a different user than the
// daemon.
func checkStateDirectory(directory string) error {
	if directory == "" {
		return errNoState
	}
	// The trailing slash makes the check fail for a regular file.
	nearest, err := directory, unix.Access(directory+"/", unix.W_OK|unix.X_OK)
	for errors.Is(err, fs.ErrNotExist) {
		nearest = filepath.Dir(nearest)
		err = unix.Access(nearest, unix.W_OK|unix.X_OK)
	}
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w; run as its owner, or set state to a directory that this user can write", nearest, err)
	}
	return nil
}

func (r *healthReport) checkAddress(key, address string) {
	if address == "" || address == config.ListenOff {
		return
	}
	listener, err := listenTCP(address)
	if err == nil {
		err = listener.Close()
	}
	r.printDiagnosis(key, "", diagnosis{state: address + " is free", err: err})
}
