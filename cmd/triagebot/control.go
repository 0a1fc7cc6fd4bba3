package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/internal/control"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/storage"
)

// executeRequest passes the response to request to read. It comes from the daemon or, if none is running, from the database.
func (f settingsFile) executeRequest(ctx context.Context, request control.Request, read func(io.Reader) error) error {
	settings, err := f.loadForDaemon()
	if err != nil {
		return err
	}
	return executeRequestWithSettings(ctx, &settings, request, read)
}

func executeRequestWithSettings(ctx context.Context, settings *config.Settings, request control.Request, read func(io.Reader) error) error {
	response, err := control.SendRequest(ctx, settings.State, request)
	if errors.Is(err, control.ErrNoDaemon) {
		// A database created here could be owned by a different user than the daemon's.
		if !storage.Exists(settings.State) {
			return fmt.Errorf("%s holds no state yet: the daemon has not run", settings.State)
		}
		store, setupErr := storage.Open(settings.State)
		if setupErr != nil {
			return setupErr
		}
		defer store.Close()
		sources := newSources(settings)
		options := buildDaemonOptions(settings, sources, store, slog.New(slog.DiscardHandler))
		if request.Action == control.ActionSendDigest || request.Action == control.ActionBackfill {
			if setupErr := connectServices(&options, settings, sources); setupErr != nil {
				return setupErr
			}
		}
		admin, setupErr := daemon.NewAdminService(options)
		if setupErr != nil {
			return setupErr
		}
		response, err = control.Execute(ctx, admin, "", request)
	}
	if err != nil {
		return err
	}
	defer response.Close()
	return read(response)
}

func fetchResponse[T any](ctx context.Context, file settingsFile, request control.Request) (response T, err error) {
	settings, err := file.loadForDaemon()
	if err != nil {
		return response, err
	}
	return fetchResponseWithSettings[T](ctx, &settings, request)
}

// fetchResponseWithSettings is [fetchResponse] for a command that has already loaded the settings.
func fetchResponseWithSettings[T any](ctx context.Context, settings *config.Settings, request control.Request) (response T, err error) {
	err = executeRequestWithSettings(ctx, settings, request, func(r io.Reader) error {
		return json.NewDecoder(r).Decode(&response)
	})
	return response, err
}

// printJSON copies the response to request to standard output.
func (f settingsFile) printJSON(ctx context.Context, request control.Request) error {
	return f.executeRequest(ctx, request, func(r io.Reader) error {
		_, err := io.Copy(os.Stdout, io.MultiReader(r, strings.NewReader("\n")))
		return err
	})
}
