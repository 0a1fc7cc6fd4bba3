package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/google/renameio/v2"

	"github.com/backend-triage/triagebot/internal/control"
)

type backupCommand struct {
	File string `arg:"" help:"The file to write. It must not exist."`
}

// Run writes a consistent copy of the database, atomically.
func (b *backupCommand) Run(ctx context.Context, file settingsFile) error {
	if _, err := os.Lstat(b.File); err == nil {
		return fmt.Errorf("%s exists; name a new file", b.File)
	}
	return file.executeRequest(ctx, control.Request{Action: control.ActionBackup}, func(database io.Reader) error {
		out, err := renameio.NewPendingFile(b.File, renameio.WithStaticPermissions(0o600))
		if err != nil {
			return err
		}
		defer out.Cleanup() //nolint:errcheck // It only has an effect after another error.
		if _, err := io.Copy(out, database); err != nil {
			return fmt.Errorf("writing %s: %w", b.File, err)
		}
		return out.CloseAtomicallyReplace()
	})
}
