package storage

import (
	"errors"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"
)

// snapshotCommitSize is the number of bytes per transaction on the copy, which bounds the memory in use.
const snapshotCommitSize = 16 << 20

// CreateSnapshot returns a consistent copy of the database in an unlinked file. It copies records and not pages, because free
// pages hold deleted data. The copy is written to the local disk, since a slow consumer would otherwise block writers.
func (s *Store) CreateSnapshot() (*os.File, error) {
	file, err := os.CreateTemp(filepath.Dir(s.db.Path()), "snapshot-")
	if err != nil {
		return nil, err
	}
	snapshot, openErr := bolt.Open(file.Name(), 0o600, &bolt.Options{NoSync: true, NoGrowSync: true, InitialMmapSize: mapSize})
	err = errors.Join(openErr, os.Remove(file.Name()))
	if openErr == nil {
		err = errors.Join(err, bolt.Compact(snapshot, s.db, snapshotCommitSize), snapshot.Close())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
