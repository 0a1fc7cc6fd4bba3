package storage

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// ErrDamaged means that the file is not an intact database. The file is not modified.
var ErrDamaged = errors.New("the database is damaged; restore a backup over it, or move it away to start with an empty one")

// ErrFileDeleted means that the path of an open database no longer leads to its file, so a write would be lost.
var ErrFileDeleted = errors.New("the database file was deleted or replaced while in use; restore a backup, then restart")

func (s *Store) checkFileExists() error {
	info, err := os.Stat(s.path)
	if errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(info, s.fileInfo) {
		return fmt.Errorf("%s: %w", s.path, ErrFileDeleted)
	}
	return err
}

// openAndVerify opens a database and reads every page that holds keys. bbolt reports corruption by a panic or a memory
// fault, which would otherwise occur during a later job.
func openAndVerify(path string, options *bolt.Options) (db *bolt.DB, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if panicValue := recover(); panicValue != nil {
			db, err = nil, fmt.Errorf("%w (%.80s)", ErrDamaged, fmt.Sprint(panicValue))
		}
	}()
	db, err = bolt.Open(path, 0o600, options)
	if err != nil {
		if errors.Is(err, bolterrors.ErrInvalid) || errors.Is(err, bolterrors.ErrChecksum) {
			err = fmt.Errorf("%w (%w)", ErrDamaged, err)
		}
		return nil, err
	}
	err = db.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}
