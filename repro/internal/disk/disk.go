// Package disk locks, measures and deletes the large directories that hold toolchains and build trees.
package disk

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// Lock creates directory, and waits until no other process or goroutine has locked it.
func Lock(ctx context.Context, directory string) (unlock func(), err error) {
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return nil, err
	}
	const retryDelay = 100 * time.Millisecond
	lock := flock.New(filepath.Join(directory, ".lock"))
	if _, err := lock.TryLockContext(ctx, retryDelay); err != nil {
		return nil, fmt.Errorf("locking %s: %w", directory, err)
	}
	return func() { _ = lock.Close() }, nil // The lock ends with the process at the latest.
}

// MeasureTree returns the bytes that the files below directory occupy. A hard link counts once, and an unreadable file not at all.
func MeasureTree(directory string) (byteCount int64) {
	const blockBytes = 512
	isCounted := map[uint64]bool{}
	_ = filepath.WalkDir(directory, func(path string, _ fs.DirEntry, _ error) error {
		var status syscall.Stat_t
		if syscall.Lstat(path, &status) == nil && !isCounted[status.Ino] {
			isCounted[status.Ino] = true
			byteCount += status.Blocks * blockBytes
		}
		return nil
	})
	return byteCount
}

// ReadFreeBytes returns the space that an unprivileged user can still use on the filesystem of path.
func ReadFreeBytes(path string) (int64, error) {
	var status syscall.Statfs_t
	if err := syscall.Statfs(path, &status); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	return int64(status.Bavail * uint64(status.Bsize)), nil
}

// SyncFilesystem writes the modified data of the filesystem of path to its device.
func SyncFilesystem(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(file.Fd())))
}

// RemoveTree is [os.RemoveAll], but also removes directories that their owner may not read or write.
func RemoveTree(directory string) error {
	// WalkDir visits a directory before reading it, and follows no symlink. RemoveAll reports whatever fails here.
	_ = filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(directory)
}

// ListOverQuota returns the directories, which are given in order of priority, from the first that makes their total size
// exceed maxBytes. It never returns one of the first minCount.
func ListOverQuota(directories []string, maxBytes int64, minCount int) []string {
	var totalBytes int64
	for i, directory := range directories {
		if totalBytes += MeasureTree(directory); totalBytes > maxBytes && i >= minCount {
			return directories[i:]
		}
	}
	return nil
}
