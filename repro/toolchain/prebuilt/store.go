// Package prebuilt downloads toolchains with assertions from Compiler Explorer's bucket, and keeps their history.
//
// Each version is a prefix in [toolchain.PrebuiltName.GetVersionsDirectory], where a bisection finds it. A symlink in
// [toolchain.InstallDir] selects the one in use. An archive is listed (bucket.go), downloaded (download.go), unpacked
// (unpack.go) and tried (smoke.go) under a hidden name, so every visible version is complete. prune.go keeps the quota.
package prebuilt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"

	"github.com/backend-triage/triagebot/repro/internal/disk"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// The hidden entries of a versions directory.
const (
	stagingDirectory = ".staging"
	// rejectedFile holds the version that was last found unusable.
	rejectedFile = ".rejected"
)

// Store is the downloaded toolchains of the current user.
type Store struct {
	// URL is the address of the bucket, without a trailing slash.
	URL string
	// MaxArchiveBytes limits one download, and MaxKeptBytes the total size of the unpacked versions.
	MaxArchiveBytes, MaxKeptBytes int64
	// OnProgress may be nil.
	OnProgress func(Progress)
}

// Action is a slow part of an installation.
type Action string

// The actions that report their progress.
const (
	Downloading Action = "Downloading"
	Unpacking   Action = "Unpacking"
)

// Progress is the number of an archive's bytes that an action has processed.
type Progress struct {
	Action                Action
	Version               string
	DoneBytes, TotalBytes int64
}

func (s Store) reportProgress(progress Progress) {
	if s.OnProgress != nil {
		s.OnProgress(progress)
	}
}

// Install downloads those of the newest versionCount versions of name that are missing, and switches to the newest.
func (s Store) Install(ctx context.Context, name toolchain.PrebuiltName, versionCount int) error {
	_, err := s.installNewest(ctx, name, versionCount, "")
	return err
}

// Refresh installs the newest version of name, and returns it unless it was already in use. It does not download a version
// again that was found unusable.
func (s Store) Refresh(ctx context.Context, name toolchain.PrebuiltName) (version string, err error) {
	rejected, _ := os.ReadFile(filepath.Join(name.GetVersionsDirectory(), rejectedFile)) // Usually there is none.
	return s.installNewest(ctx, name, 1, string(rejected))
}

func (s Store) installNewest(ctx context.Context, name toolchain.PrebuiltName, count int, rejectedVersion string) (string, error) {
	if err := s.checkInstallable(name); err != nil {
		return "", err
	}
	unlock, err := disk.Lock(ctx, toolchain.GetDownloadDirectory())
	if err != nil {
		return "", err
	}
	defer unlock()
	archives, err := s.listArchives(ctx, name)
	if err != nil || archives[len(archives)-1].getVersionName() == rejectedVersion {
		return "", err
	}
	var switchedVersion string
	for i, a := range slices.Backward(archives[max(0, len(archives)-count):]) {
		if err := s.addVersion(ctx, name, a); err != nil {
			return "", err
		}
		// A mirror that lags behind must not downgrade the toolchain.
		isNewest := i == min(count, len(archives))-1
		if isNewest && toolchain.CompareVersionNames(a.getVersionName(), readCurrentVersion(name)) > 0 {
			switchedVersion, err = a.getVersionName(), switchVersion(name, a.getVersionName())
		}
		if err := errors.Join(err, s.pruneVersions()); err != nil {
			return "", err
		}
	}
	return switchedVersion, nil
}

func (s Store) checkInstallable(name toolchain.PrebuiltName) error {
	_, existsErr := os.Stat(name.GetLinkPath())
	switch {
	case toolchain.InstallDir() == "":
		return errors.New("cannot determine the toolchain directory: set HOME or XDG_DATA_HOME")
	case s.URL == DefaultURL && runtime.GOARCH != "amd64":
		return fmt.Errorf("%s is prebuilt only for x86-64 hosts; build it, and add it to the settings as a [[toolchain]]", name)
	case existsErr == nil && !name.IsInstalled():
		return fmt.Errorf("%s exists and was not downloaded; remove it to install %s", name.GetLinkPath(), name)
	}
	return nil
}

// readCurrentVersion returns the version of name that is in use, or "".
func readCurrentVersion(name toolchain.PrebuiltName) string {
	target, err := os.Readlink(name.GetLinkPath())
	if err != nil || !name.IsInstalled() {
		return ""
	}
	return filepath.Base(target)
}

// switchVersion replaces the symlink of name by a rename, so that it is never missing.
func switchVersion(name toolchain.PrebuiltName, version string) error {
	target, err := filepath.Rel(toolchain.InstallDir(), filepath.Join(name.GetVersionsDirectory(), version))
	if err := errors.Join(err, os.MkdirAll(toolchain.InstallDir(), 0o755)); err != nil {
		return err
	}
	return renameio.Symlink(target, name.GetLinkPath())
}

// addVersion puts a among the versions of name, unless it is there.
func (s Store) addVersion(ctx context.Context, name toolchain.PrebuiltName, a archive) (err error) {
	directory := name.GetVersionsDirectory()
	if _, err := os.Stat(filepath.Join(directory, a.getVersionName())); err == nil {
		return nil
	}
	partialPath, staging := a.formatPartialPath(directory), filepath.Join(directory, stagingDirectory)
	if err := errors.Join(disk.RemoveTree(staging), os.MkdirAll(staging, 0o755), removeOtherDownloads(partialPath)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.RemoveTree(staging)) }()
	if err := s.checkSize(a, directory); err != nil {
		return err
	}
	if err := s.downloadArchive(ctx, a, partialPath); err != nil {
		return err
	}
	prefix, err := s.unpackPrefix(ctx, a, partialPath, staging)
	if err == nil {
		err = runSmokeTest(ctx, name, prefix)
	}
	switch {
	case errors.Is(err, errUnusable):
		return errors.Join(fmt.Errorf("%s: %w", a.Key, err), os.Remove(partialPath),
			os.WriteFile(filepath.Join(directory, rejectedFile), []byte(a.getVersionName()), 0o644))
	case err != nil:
		return err // The download is kept for the next attempt.
	}
	// Without the sync, a power failure could leave a visible version with empty files.
	if err := disk.SyncFilesystem(prefix); err != nil {
		return err
	}
	return errors.Join(os.Rename(prefix, filepath.Join(directory, a.getVersionName())), os.Remove(partialPath))
}

// removeOtherDownloads deletes the unfinished downloads beside partialPath, whose archives are superseded.
func removeOtherDownloads(partialPath string) error {
	entries, err := os.ReadDir(filepath.Dir(partialPath))
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == partialSuffix && entry.Name() != filepath.Base(partialPath) {
			err = errors.Join(err, os.Remove(filepath.Join(filepath.Dir(partialPath), entry.Name())))
		}
	}
	return err
}

// checkSize refuses a before its download if it exceeds the limit, or would not fit into directory.
func (s Store) checkSize(a archive, directory string) error {
	// This is the archive itself, and its content at a usual compression ratio.
	const spaceFactor = 7
	freeBytes, err := disk.ReadFreeBytes(directory)
	switch {
	case err != nil:
		return err
	case a.Size <= 0 || a.Size > s.MaxArchiveBytes:
		return fmt.Errorf("%s has %s, and the limit prebuilt.download_gigabytes is %s",
			a.Key, humanize.IBytes(uint64(max(a.Size, 0))), humanize.IBytes(uint64(s.MaxArchiveBytes)))
	case a.Size > freeBytes/spaceFactor:
		return fmt.Errorf("%s needs about %s, and %s has %s free",
			a.Key, humanize.IBytes(uint64(spaceFactor*a.Size)), directory, humanize.IBytes(uint64(freeBytes)))
	}
	return nil
}

// unpackPrefix unpacks the file at path into staging, and returns the installation prefix there.
func (s Store) unpackPrefix(ctx context.Context, a archive, path, staging string) (prefix string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	progress := Progress{Action: Unpacking, Version: a.getVersionName(), TotalBytes: a.Size}
	compressed := io.TeeReader(file, progressWriter(func(byteCount int) {
		progress.DoneBytes += int64(byteCount)
		s.reportProgress(progress)
	}))
	if err = unpackArchive(ctx, compressed, staging, s.MaxKeptBytes); err == nil {
		prefix, err = findPrefix(staging)
	}
	switch {
	case err == nil:
		return prefix, confinePrefix(prefix)
	case ctx.Err() != nil, errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, fs.ErrPermission):
		return "", fmt.Errorf("unpacking %s: %w", a.Key, err)
	}
	return "", fmt.Errorf("%w: %w", errUnusable, err)
}
