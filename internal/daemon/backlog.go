package daemon

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/backend-triage/triagebot/classify"
	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/storage"
)

// The backlog is work on old cases: importing them, and running them again on a new toolchain. It is kept in the store
// and moved to the queue gradually, so that live work has priority for the workers and the rate limit.
const (
	backlogOwner = "backlog"
	// maxBacklogJobs is the maximum number of low-priority jobs that the backlog keeps in the queue.
	maxBacklogJobs = 32
	// A read takes about four requests, so this rate uses under 3,000 of GitHub's 5,000 requests per hour.
	backlogReadInterval = 5 * time.Second
	backlogReadBurst    = 100
	// backlogCommitSize is the number of jobs per transaction, so that a sweep does not block other writers.
	backlogCommitSize = 1000

	archivePrefix = "archive:"
)

// FormatArchiveSource returns the source name of the cases that were imported into project from files. They are never answered.
func FormatArchiveSource(project string) string { return archivePrefix + project }

func isArchive(source string) bool { return strings.HasPrefix(source, archivePrefix) }

// ListOpenCases calls handlePage with each page of a tracker's open case ids. A mailbox has none.
func (s *Source) ListOpenCases(ctx context.Context, handlePage func(ids []string) error) error {
	t, ok := s.Service.(tracker)
	// The zero time would mean "from now on".
	for cursor := (remote.Cursor{Since: time.Date(1990, time.January, 1, 0, 0, 0, 0, time.UTC)}); ok; {
		ids, next, err := t.listOpen(ctx, cursor)
		if err == nil {
			err = handlePage(ids)
		}
		// On a busy tracker there is always a newer change, which the daemon's polling will see.
		if err != nil || len(ids) == 0 || time.Since(next.Since) < 2*clockTolerance {
			return err
		}
		cursor = next
	}
	return nil
}

// BackfillBatch is a batch of old cases to add to the backlog.
type BackfillBatch struct {
	// Cases are read from their trackers.
	Cases []string `json:"cases,omitempty"`
	// Threads are from an archive of Project.
	Threads ThreadList `json:"threads,omitempty"`
	Project string     `json:"project,omitempty"`
}

// ThreadList is encoded as gob within JSON, because a JSON string cannot hold an attachment that is not valid UTF-8.
type ThreadList []ingest.Thread

// MarshalJSON implements json.Marshaler.
func (l ThreadList) MarshalJSON() ([]byte, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(l); err != nil {
		return nil, err
	}
	return json.Marshal(encoded.Bytes())
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *ThreadList) UnmarshalJSON(data []byte) error {
	var encoded []byte
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(encoded)).Decode(l)
}

// Backfill puts the cases that are not known yet in the backlog, and returns their number.
func (d *AdminService) Backfill(batch BackfillBatch) (addedCount int, err error) {
	err = d.Store.Update(func(tx *storage.Tx) error {
		add := func(job storage.JobID, thread *ingest.Thread) error {
			if known, err := tx.CaseState(job.Subject); known != nil || err != nil {
				return err
			}
			addedCount++
			if thread != nil {
				if err := importThread(tx, batch.Project, thread); err != nil {
					return err
				}
			}
			return tx.PutBacklog(job)
		}
		var err error
		for _, id := range batch.Cases {
			err = errors.Join(err, add(storage.JobID{Kind: readJob, Subject: id}, nil))
		}
		for i := range batch.Threads {
			thread := &batch.Threads[i]
			if trackers, id := d.findTrackers(thread.ID); len(trackers) > 0 {
				// Only the tracker knows whether the bug is still open and public.
				err = errors.Join(err, add(storage.JobID{Kind: readJob, Subject: id}, nil))
			} else {
				err = errors.Join(err, add(storage.JobID{Kind: triageJob, Subject: thread.ID}, thread))
			}
		}
		return err
	})
	return addedCount, err
}

func importThread(tx *storage.Tx, project string, thread *ingest.Thread) error {
	state := &storage.CaseState{
		ID: thread.ID, Source: FormatArchiveSource(project), NoPostReason: "imported from an archive",
		InputHash: storage.InputHash{Thread: storage.HashThread(thread)},
	}
	// A late reply may reference any version of a series. An alias that already leads to a case is not changed.
	for _, name := range thread.Aliases {
		known, err := tx.CaseState(name)
		if err == nil && known == nil {
			err = tx.PutAlias(name, thread.ID)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(tx.PutCaseState(state), tx.PutThread(thread))
}

func (d *Daemon) newBacklogTasks() []*task {
	readLimiter := rate.NewLimiter(rate.Every(backlogReadInterval), backlogReadBurst)
	return []*task{
		{name: "sweep", interval: time.Minute, run: func(context.Context, *task) error { return d.sweepOpenBugs() }},
		{name: "backlog", interval: time.Second, run: func(context.Context, *task) error { return d.feedQueue(readLimiter) }},
	}
}

// sweepOpenBugs adds the open bugs to the backlog if a tool is new or was rebuilt. A removed tool triggers nothing, since a
// failed nightly build must not reopen the bugs that it had fixed.
func (d *Daemon) sweepOpenBugs() error {
	last, err := storage.Read(d.Store, (*storage.Tx).GetSweptBuilds)
	builds := map[string]string{}
	maps.Copy(builds, last)
	maps.Copy(builds, d.environment.Load().Builds)
	if err != nil || maps.Equal(builds, last) {
		return err
	}
	if last != nil {
		if err := d.rerunOpenBugs(); err != nil {
			return err
		}
	}
	return d.Store.Update(func(tx *storage.Tx) error { return tx.PutSweptBuilds(builds) })
}

func (d *Daemon) rerunOpenBugs() error {
	var jobIDs []storage.JobID
	for c, err := range d.Store.Summaries() {
		if err != nil {
			return err
		}
		// Patches are skipped: their tests are expected to pass once they are merged.
		if !c.Closed && c.Kind != classify.Patch && c.Verdict != repro.NeedsInfo && (isArchive(c.Source) || d.findSource(c.Source) != nil) {
			jobIDs = append(jobIDs, storage.JobID{Kind: triageJob, Subject: strings.Clone(c.ID)})
		}
	}
	d.Log.Info("a toolchain has changed, so the open bugs are triaged again", "cases", len(jobIDs))
	for chunk := range slices.Chunk(jobIDs, backlogCommitSize) {
		if err := d.Store.Update(func(tx *storage.Tx) (err error) {
			for _, job := range chunk {
				err = errors.Join(err, tx.PutBacklog(job))
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (d *Daemon) feedQueue(readLimiter *rate.Limiter) error {
	next, err := storage.Read(d.Store, func(tx *storage.Tx) ([]storage.JobID, error) { return tx.ListBacklog(maxBacklogJobs) })
	if len(next) == 0 {
		return err
	}
	capacity := maxBacklogJobs
	for _, entry := range d.queue.Entries() {
		// A job that is waiting for a retry does not count, so that it cannot block the backlog.
		if entry.Priority == backgroundPriority && entry.FailureCount == 0 {
			capacity--
		}
	}
	next = next[:min(len(next), max(capacity, 0))]
	next = slices.DeleteFunc(next, func(id storage.JobID) bool { return id.Kind == readJob && !readLimiter.Allow() })
	if len(next) == 0 {
		return nil
	}
	return d.Store.Update(func(tx *storage.Tx) (err error) {
		for _, id := range next {
			job := storage.Job{JobID: id, Owner: backlogOwner, Priority: backgroundPriority}
			err = errors.Join(err, markSwept(tx, id), tx.DeleteBacklog(id), d.queue.Add(tx, job))
		}
		return err
	})
}

func markSwept(tx *storage.Tx, id storage.JobID) error {
	state, err := tx.CaseState(id.Subject)
	if state == nil || id.Kind != triageJob {
		return err
	}
	// A triage that was already requested for another reason is still answered.
	if queuedJob, err := tx.Job(id); queuedJob != nil || err != nil {
		return err
	}
	state.Swept = true
	return tx.PutCaseState(state)
}

// evaluateSweepResult reports whether a triage result must be stored and answered. Outside a sweep, both are always true.
func evaluateSweepResult(tx *storage.Tx, state *storage.CaseState, verdict repro.Verdict) (shouldStore, shouldAnswer bool, err error) {
	earlier, err := tx.Summary(state.ID)
	switch {
	case !state.Swept || state.TriagedHash != state.InputHash || earlier == nil:
		return true, true, err
	case earlier.Verdict == verdict:
		// Answering would edit every comment after every nightly build.
		return true, false, nil
	}
	// An unavailable runner or a dead link is no evidence about the bug.
	isConclusive := verdict != repro.NoRunner && verdict != repro.NeedsInfo && verdict != repro.Inconclusive
	return isConclusive, isConclusive, nil
}
