package storage

import "time"

const jobs table[Job] = "jobs"

// JobID identifies a job. Two requests with the same id result in one job.
type JobID struct {
	Kind string `json:"kind"`
	// Subject is the object of the job, such as a case id.
	Subject string `json:"subject"`
	// Part distinguishes jobs of the same Kind and Subject that can fail independently.
	Part string `json:"part,omitempty"`
}

func (id JobID) buildKey() []byte { return append(hashKey(id.Kind+"\x00"+id.Subject), id.Part...) }

// Job is work that has been accepted and is not done yet.
type Job struct {
	JobID
	// Owner is the source or reporter that caused the job. Owners are scheduled round-robin.
	Owner string `json:"owner"`
	// Priority is zero for live work. A job runs only when no job of higher priority is due.
	Priority int `json:"priority,omitempty"`
	// Sequence is the job's position in the queue. RequestNumber changes each time that the job is requested again.
	Sequence      uint64 `json:"turn"`
	RequestNumber uint64 `json:"request"`

	NotBefore    time.Time `json:"not_before,omitzero"`
	FailureCount int       `json:"failures,omitempty"`
	// FailedAt is the end of the last failed attempt. It is zero in a job that format 1 or 2 stored.
	FailedAt time.Time `json:"failed_at,omitzero"`
	// Problem is the reason why the last attempt failed or was deferred.
	Problem      string `json:"problem,omitempty"`
	DeadLettered bool   `json:"set_aside,omitempty"`
}

// Job returns a job, or nil.
func (tx *Tx) Job(id JobID) (*Job, error) { return jobs.get(tx, id.buildKey()) }

// ListJobs returns every job.
func (tx *Tx) ListJobs() ([]Job, error) { return jobs.list(tx, nil, nil) }

// PutJob stores a job, replacing the one with its id.
func (tx *Tx) PutJob(job *Job) error { return jobs.put(tx, job.buildKey(), job) }

// DeleteJob deletes a job.
func (tx *Tx) DeleteJob(id JobID) error { return jobs.getBucket(tx).Delete(id.buildKey()) }

// NextSequence returns the next value of a strictly increasing sequence.
func (tx *Tx) NextSequence() (uint64, error) { return jobs.getBucket(tx).NextSequence() }
