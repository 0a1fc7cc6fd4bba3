package storage

import (
	"errors"
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/triage"
)

// hardwareOutcomes holds the outcomes of each case's approved hardware runs. Unlike cached runs, they do not expire.
const hardwareOutcomes table[outcomeRecord] = "hardware"

// ListCasesAwaitingHardware returns the cases whose approved run has not found a machine yet. It reads every case.
func (tx *Tx) ListCasesAwaitingHardware() ([]triage.Case, error) {
	records, err := cases.list(tx, nil, func(record *caseRecord) bool { return record.Awaits != nil })
	reader := blobReader{tx: tx}
	awaiting := mapSlice(records, reader.decodeCase)
	return awaiting, errors.Join(err, reader.err)
}

func buildHardwareKey(caseID, jobHash string) []byte { return append(hashKey(caseID), jobHash...) }

// HardwareOutcome returns the outcome of a case's hardware job, or nil if the job has not run.
func (tx *Tx) HardwareOutcome(caseID, jobHash string) (*repro.Outcome, error) {
	record, err := hardwareOutcomes.get(tx, buildHardwareKey(caseID, jobHash))
	if record == nil {
		return nil, err
	}
	reader := blobReader{tx: tx}
	outcome := reader.decodeOutcome(*record)
	return &outcome, reader.err
}

// PutHardwareOutcome stores the outcome of a case's hardware job, unless the case's thread was deleted while it ran.
func (tx *Tx) PutHardwareOutcome(caseID, jobHash string, outcome repro.Outcome) error {
	if threads.getBucket(tx).Get(hashKey(caseID)) == nil {
		return nil
	}
	key, blobs := buildHardwareKey(caseID, jobHash), blobSet{}
	record := blobs.encodeOutcome(outcome)
	return errors.Join(hardwareOutcomes.put(tx, key, &record), tx.setBlobs(string(hardwareOutcomes), key, blobs))
}

// ListHardwareJobs returns the hashes of the jobs that a case has stored outcomes for.
func (tx *Tx) ListHardwareJobs(caseID string) (jobHashes []string) {
	prefix := hashKey(caseID)
	for key := range scanPrefix(hardwareOutcomes.getBucket(tx), prefix) {
		jobHashes = append(jobHashes, string(key[len(prefix):]))
	}
	return jobHashes
}

// DeleteHardwareOutcomes deletes a case's hardware outcomes, except those of the jobs in keptHashes.
func (tx *Tx) DeleteHardwareOutcomes(caseID string, keptHashes []string) (err error) {
	for _, jobHash := range tx.ListHardwareJobs(caseID) {
		if !slices.Contains(keptHashes, jobHash) {
			key := buildHardwareKey(caseID, jobHash)
			err = errors.Join(err, hardwareOutcomes.getBucket(tx).Delete(key), tx.setBlobs(string(hardwareOutcomes), key, nil))
		}
	}
	return err
}
