package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/backend-triage/triagebot/config"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/input"
	"github.com/backend-triage/triagebot/internal/control"
	"github.com/backend-triage/triagebot/internal/daemon"
	"github.com/backend-triage/triagebot/storage"
)

// importBatchSize is the number of threads in one commit.
const importBatchSize = 100

type backfillCommand struct {
	Inputs []string `arg:"" optional:"" name:"archive" help:"Files or directories, as for triage. Without any, the trackers' open bugs."`

	Project string `placeholder:"NAME" help:"The project, if the settings have several."`
	Public  bool   `help:"Anyone can read the archive, so its cases may be in digests and be linked as duplicates."`

	listedCount, addedCount int
}

// Help follows the summary in "backfill --help".
func (*backfillCommand) Help() string {
	return `The daemon triages the cases when it has nothing else to do, and posts nothing on them. ` +
		`A case that it knows already is left alone.

Examples:

	triagebot backfill --config triagebot.toml
	triagebot backfill --config triagebot.toml --public gcc-bugs-2025.mbox.gz`
}

// Run sends old cases to the daemon, or adds them to the store if no daemon is running.
func (b *backfillCommand) Run(ctx context.Context, file settingsFile) error {
	settings, err := file.loadForDaemon()
	if err != nil {
		return err
	}
	projectIndex := slices.IndexFunc(settings.Projects, func(p config.Project) bool {
		return p.Name == b.Project || b.Project == "" && len(settings.Projects) == 1
	})
	switch {
	case projectIndex < 0:
		return fmt.Errorf("choose one of the settings' projects, such as --project %s", settings.Projects[0].Name)
	case !storage.Exists(settings.State):
		return fmt.Errorf(`%s holds no state yet: start "triagebot serve" first`, settings.State)
	}
	project := settings.Projects[projectIndex]
	submit := func(batch daemon.BackfillBatch) error {
		batch.Project = project.Name
		added, err := fetchResponseWithSettings[int](ctx, &settings, control.Request{Action: control.ActionBackfill, Import: batch})
		b.listedCount, b.addedCount = b.listedCount+len(batch.Cases)+len(batch.Threads), b.addedCount+added
		return err
	}
	switch {
	case len(b.Inputs) > 0:
		err = readArchive(ctx, b.Inputs, b.Public, submit)
	case len(project.GitHub)+len(project.Bugzilla) == 0:
		return fmt.Errorf("project %q has no tracker to list: name an archive", project.Name)
	default:
		err = listOpenCases(ctx, listProjectSources(&settings, project), submit)
	}
	_, printErr := fmt.Printf("Found %d, of which %d are new to the daemon. \"triagebot status\" shows the backlog.\n",
		b.listedCount, b.addedCount)
	return errors.Join(err, printErr)
}

func listOpenCases(ctx context.Context, sources []source, submit func(daemon.BackfillBatch) error) error {
	for _, s := range sources {
		err := s.connect()
		if err == nil {
			err = s.ListOpenCases(ctx, func(ids []string) error { return submit(daemon.BackfillBatch{Cases: ids}) })
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return nil
}

// readArchive submits the threads in inputs in batches. It prints each read error and continues. Links are not
// followed: the daemon does that.
func readArchive(ctx context.Context, inputs []string, public bool, submit func(daemon.BackfillBatch) error) (readErr error) {
	var batch daemon.BackfillBatch
	for _, name := range inputs {
		for thread, err := range input.Read(ctx, name, input.Options{Stdin: os.Stdin, Offline: true}) {
			if err != nil {
				fmt.Fprintln(os.Stderr, "triagebot:", err)
				if !ingest.IsWarning(err) {
					readErr = errReported
				}
				continue
			}
			for i := range thread.Messages {
				thread.Messages[i].Public = thread.Messages[i].Public || public
			}
			batch.Threads = append(batch.Threads, thread)
			if len(batch.Threads) == importBatchSize {
				if err := submit(batch); err != nil {
					return err
				}
				batch.Threads = nil
			}
		}
	}
	if err := submit(batch); err != nil {
		return err
	}
	return readErr
}
