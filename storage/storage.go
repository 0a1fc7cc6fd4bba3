// Package storage keeps the bot's state in one bbolt file, and owns every
// bucket, key and stored record in it.
//
// Format 3:
//
//	bucket        key (# is SHA-256)              value (JSON unless stated)
//	meta          "format"                        the format number, in decimal
//	meta          "swept"                         the build of each tool at the last sweep
//	meta          "unindexed"                     while an older store is being indexed, the next key of cases
//	listing       opened #case                    Summary, in the layout of listing.go
//	listed        #case                           when the case was opened
//	cases         #case                           the case's result
//	fingerprints  #fingerprint opened number      id and URL of a public case, or under another hash a local one
//	documents     number                          a case's id and hashed terms, in the layout of package similarity
//	postings      segment shard                   the inverted index of documents, likewise
//	outcomes      #run key                        the time, #case, then outcomeRecord
//	replies       #request                        the time, #case, then a language model's reply
//	cache_owners  #case key bucket                empty: an index of outcomes and replies
//	hardware      #case job hash                  outcomeRecord of an approved hardware run
//	budget        "model"                         the day, and its request count
//	watches       #case                           Watch
//	threads       #case                           threadRecord
//	mails         #case arrived #(id key) suffix  mailRecord
//	mail_ids      #case #id #(source, hash)       the mail's size, as a varint
//	blobs         #content                        the content's bytes
//	blob_counts   #content                        the number of records that reference it
//	blob_refs     bucket NUL key                  the hashes that the record references, concatenated
//	aliases       #name                           a case id, or another alias
//	sources       #source                         Source
//	deliveries    #event id                       when the event arrived
//	jobs          #(kind, subject) part           Job
//	outbox        #case #destination              Post
//	unsent        #case #destination              empty: an index of the posts with a message to send
//	backlog       #(kind, subject)                JobID
//	subscribers   #(project, address)             Subscriber
//	sends         number                          Send, for an hour
//
// Times and numbers in keys are big-endian, and listing and mails sort the latest first. Open migrates formats 1 and 2.
//
// Keys are hashed because ids are untrusted, and bbolt rejects a key that is empty or long. Text that is long or not
// valid UTF-8 is stored as a blob, since JSON would expand or alter it. Every stored field has an explicit JSON tag.
//
// A new bucket or field needs no new format: Open creates missing buckets. Raise
// the number when an older program would misread the file, or would leave it
// inconsistent by writing to it, as it would with an index that it does not know.
//
// Each record type has its own source file, and is written by a method of Tx, so that several types can be committed
// together.
package storage

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	currentFormat = 3
	fileName      = "triagebot.db"

	metaBucket = "meta"
	formatKey  = "format"

	// lockTimeout is long enough to wait for a short command. Without it, bbolt would wait for a daemon indefinitely.
	lockTimeout = time.Second
	// mapSize is address space, not memory. Growing the map stalls every reader.
	mapSize = 256 << 20
)

// Store is an open state directory. It is safe for concurrent use, and only one process can open it at a time.
type Store struct {
	db          *bolt.DB
	groupCommit groupCommit
	path        string
	// fileInfo identifies the file that db has open.
	fileInfo os.FileInfo
}

// Open opens the store in directory, and creates both if necessary, readable only by their owner since cases may be
// private. A store of a newer format is rejected and not modified.
func Open(directory string) (*Store, error) {
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use %s as the state directory: %w; choose one that this user can write", directory, err)
	}
	path := filepath.Join(directory, fileName)
	// bbolt would initialise an empty file as a new database.
	initialInfo, statErr := os.Stat(path)
	if statErr == nil && initialInfo.Size() == 0 {
		return nil, fmt.Errorf("cannot open %s: %w (the file is empty)", path, ErrDamaged)
	}
	// Without NoFreelistSync, bbolt may write on opening, before the format has been checked.
	db, err := openAndVerify(path, &bolt.Options{
		Timeout: lockTimeout, InitialMmapSize: mapSize, FreelistType: bolt.FreelistMapType, NoFreelistSync: true,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another triagebot; wait for it to end, or choose another state directory", path)
	}
	if errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("%w; run as the owner of the state directory, or choose one that this user can write", err)
	}
	if err != nil {
		if errors.Is(statErr, os.ErrNotExist) {
			_ = os.Remove(path) // A full disk leaves an empty file, which the next Open would reject.
		}
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	db.NoFreelistSync = false
	fileInfo, err := os.Stat(path)
	store := &Store{db: db, groupCommit: groupCommit{leader: make(chan struct{}, 1)}, path: path, fileInfo: fileInfo}
	if err == nil {
		err = db.Update(prepareBuckets)
	}
	if err == nil {
		err = store.finishMigration()
	}
	if err == nil {
		err = store.finishIndexing()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return store, nil
}

// Exists reports whether directory contains a store. It also returns true if the directory cannot be read.
func Exists(directory string) bool {
	_, err := os.Stat(filepath.Join(directory, fileName))
	return !errors.Is(err, os.ErrNotExist)
}

// Close releases the store for other processes.
func (s *Store) Close() error { return s.db.Close() }

func prepareBuckets(tx *bolt.Tx) error {
	if firstBucket, _ := tx.Cursor().First(); firstBucket != nil {
		storedFormat, err := readFormat(tx)
		if err == nil && storedFormat < currentFormat {
			err = (&Tx{tx}).startMigration()
		}
		if err == nil {
			err = (&Tx{tx}).startIndexing()
		}
		if err != nil {
			return err
		}
	}
	for _, name := range []string{
		metaBucket, string(cases), string(fingerprints), listingBucket, string(listedTimes), string(caseStates), string(aliases),
		string(threads), string(mails), mailIDsBucket, blobsBucket, blobRefsBucket, string(blobCounts),
		string(outcomeCache), string(replyCache), cacheOwnersBucket, string(budget),
		string(sources), string(deliveries), string(jobs), string(backlogJobs),
		string(postTable), string(unsentIndex), string(sendTable), string(subscribers), string(hardwareOutcomes),
		documentsBucket, postingsBucket,
	} {
		if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
			return err
		}
	}
	if err := (&Tx{tx}).convertSummaries(); err != nil {
		return err
	}
	return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte(strconv.Itoa(currentFormat)))
}

// readFormat returns the stored format number, or an error if this program cannot read that format.
func readFormat(tx *bolt.Tx) (int, error) {
	var encoded []byte
	if meta := tx.Bucket([]byte(metaBucket)); meta != nil {
		encoded = meta.Get([]byte(formatKey))
	}
	storedFormat, err := strconv.Atoi(string(encoded))
	if err != nil {
		return 0, errors.New("not a triagebot store: it has no format number")
	}
	if storedFormat > currentFormat {
		return 0, fmt.Errorf("written by a newer triagebot (format %d; this one reads up to %d); "+
			"upgrade, or choose another state directory", storedFormat, currentFormat)
	}
	return storedFormat, nil
}

func hashKey(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:]
}
