package storage

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"

	bolt "go.etcd.io/bbolt"
)

// Tx is a transaction, valid until the function that received it returns. That
// function must not wait on the network or open another transaction.
type Tx struct{ bolt *bolt.Tx }

// View calls read in a read-only transaction.
func (s *Store) View(read func(*Tx) error) error {
	return s.db.View(func(tx *bolt.Tx) error { return read(&Tx{tx}) })
}

// Update commits all of write's changes, or none if it fails. It returns once they are on disk.
func (s *Store) Update(write func(*Tx) error) error {
	if err := s.checkFileExists(); err != nil {
		return err
	}
	return s.db.Update(func(tx *bolt.Tx) error { return write(&Tx{tx}) })
}

// Read calls read in a read-only transaction, and returns its result.
func Read[T any](s *Store, read func(*Tx) (T, error)) (found T, err error) {
	err = s.View(func(tx *Tx) error {
		found, err = read(tx)
		return err
	})
	return found, err
}

// OnCommit registers callback to be called after the transaction has committed successfully.
func (tx *Tx) OnCommit(callback func()) { tx.bolt.OnCommit(callback) }

func (tx *Tx) bucket(name string) *bolt.Bucket { return tx.bolt.Bucket([]byte(name)) }

// scanPrefix yields the entries whose key starts with prefix, in key order. The bucket must not change meanwhile.
func scanPrefix(bucket *bolt.Bucket, prefix []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		cursor := bucket.Cursor()
		for key, value := cursor.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, value = cursor.Next() {
			if !yield(key, value) {
				return
			}
		}
	}
}

// listKeys returns copies of the keys that start with prefix, so the caller may change the bucket while it uses them.
func listKeys(bucket *bolt.Bucket, prefix []byte) (keys [][]byte) {
	for key := range scanPrefix(bucket, prefix) {
		keys = append(keys, bytes.Clone(key))
	}
	return keys
}

func hasKeyWithPrefix(bucket *bolt.Bucket, prefix []byte) bool {
	key, _ := bucket.Cursor().Seek(prefix)
	return bytes.HasPrefix(key, prefix)
}

// table is a bucket of JSON records of one type.
type table[T any] string

func (t table[T]) getBucket(tx *Tx) *bolt.Bucket { return tx.bucket(string(t)) }

// get returns nil if there is no record.
func (t table[T]) get(tx *Tx, key []byte) (*T, error) {
	data := t.getBucket(tx).Get(key)
	if data == nil {
		return nil, nil
	}
	return t.decode(data)
}

func (t table[T]) decode(data []byte) (*T, error) {
	record := new(T)
	if err := json.Unmarshal(data, record); err != nil {
		return nil, fmt.Errorf("a stored record in %q is damaged: %w", string(t), err)
	}
	return record, nil
}

func (t table[T]) put(tx *Tx, key []byte, record *T) error {
	data, err := json.Marshal(record)
	if err != nil {
		return fmt.Errorf("encoding a record for %q: %w", string(t), err)
	}
	return t.getBucket(tx).Put(key, data)
}

// forEach visits the records under a prefix, which may be nil, in key order.
func (t table[T]) forEach(tx *Tx, prefix []byte, visit func(key []byte, record *T)) error {
	for key, data := range scanPrefix(t.getBucket(tx), prefix) {
		record, err := t.decode(data)
		if err != nil {
			return err
		}
		visit(key, record)
	}
	return nil
}

// list returns the records under prefix for which keep returns true, or all of them if keep is nil.
func (t table[T]) list(tx *Tx, prefix []byte, keep func(*T) bool) (records []T, err error) {
	err = t.forEach(tx, prefix, func(_ []byte, record *T) {
		if keep == nil || keep(record) {
			records = append(records, *record)
		}
	})
	return records, err
}

// prune deletes the stale records under a prefix.
func (t table[T]) prune(tx *Tx, prefix []byte, stale func(*T) bool) error {
	// Deleting while advancing a cursor would skip keys.
	var keys [][]byte
	err := t.forEach(tx, prefix, func(key []byte, record *T) {
		if stale(record) {
			keys = append(keys, bytes.Clone(key))
		}
	})
	for _, key := range keys {
		if err == nil {
			err = t.getBucket(tx).Delete(key)
		}
	}
	return err
}
