package daemon

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/internal/command"
	"github.com/backend-triage/triagebot/storage"
)

const (
	// roleJob retries the role lookups that failed during a read. It is separate from readJob so that a
	// third party's command delays neither the triage nor later reads.
	roleJob = "role"
	// mutePart is the JobID.Part of a roleJob that decides whether a "mute" applies.
	mutePart = "mute"
	// muteLookupAttempts is how many attempts of that job a comment waits for.
	muteLookupAttempts = 3
)

// roleResolver determines the roles of the authors on one thread, with at most one lookup per author.
type roleResolver struct {
	source   *Source
	reporter string
	// isReportVerified is true if the report's author is authenticated. Only mail can be unauthenticated.
	isReportVerified bool
	lookups          map[string]roleLookup
}

type roleLookup struct {
	isMaintainer bool
	err          error
}

func newRoleResolver(source *Source, snapshot *threadSnapshot) *roleResolver {
	reportID := snapshot.thread.Messages[0].ID
	return &roleResolver{
		source: source, reporter: snapshot.issueState.Reporter, lookups: map[string]roleLookup{},
		isReportVerified: slices.ContainsFunc(snapshot.comments, func(r comment) bool { return r.id == reportID && r.isVerified }),
	}
}

// resolveRole returns the role in which the author of message gives c. Anyone can forge a mail's From field,
// so a command counts as the reporter's only if it is authenticated as strongly as the report.
func (r *roleResolver) resolveRole(ctx context.Context, message *comment, c command.Command) (command.Role, error) {
	isReporter := message.author != "" && strings.EqualFold(message.author, r.reporter) && (message.isVerified || !r.isReportVerified)
	return c.ResolveRole(isReporter, func() (bool, error) {
		if !message.isVerified {
			return false, nil
		}
		lookup, isCached := r.lookups[message.author]
		if !isCached {
			lookup.isMaintainer, lookup.err = r.source.Service.isMaintainer(ctx, &r.source.Project, message)
			r.lookups[message.author] = lookup
		}
		return lookup.isMaintainer, lookup.err
	})
}

// unresolvedCommand is a command whose author's role could not be looked up.
type unresolvedCommand struct {
	command.Command
	author string
	err    error
}

func (c *unresolvedCommand) isRetryable() bool {
	class, _ := remote.Classify(c.err)
	return class != remote.Permanent
}

// enqueueRoleJobs schedules a retry of the lookups in unresolved that may succeed later.
func (d *Daemon) enqueueRoleJobs(tx *storage.Tx, state *storage.CaseState, unresolved []unresolvedCommand) (err error) {
	for _, c := range unresolved {
		job := storage.Job{JobID: storage.JobID{Kind: roleJob, Subject: state.ID}, Owner: state.Source}
		if c.Verb == command.Mute {
			job.Part = mutePart
		}
		if c.isRetryable() {
			err = errors.Join(err, d.queue.Add(tx, job))
		}
	}
	return err
}

// runRoleJob fails while a role lookup does. Then it enqueues the read that executes the postponed commands.
func (d *Daemon) runRoleJob(ctx context.Context, id string) error {
	state, err := storage.Read(d.Store, func(tx *storage.Tx) (*storage.CaseState, error) { return tx.CaseState(id) })
	if state == nil || d.findSource(state.Source) == nil {
		return err
	}
	source := d.findSource(state.Source)
	snapshot, err := source.readThread(ctx, d.Store, state.ID)
	if err == nil {
		for _, c := range d.parseCommands(ctx, source, state, &snapshot, time.Time{}).unresolved {
			if c.isRetryable() {
				return toQueueError(c.err)
			}
		}
	} else if !errors.Is(err, remote.ErrGone) {
		return toQueueError(err)
	}
	return d.Store.Update(func(tx *storage.Tx) error { return d.enqueueRead(tx, state.ID, state.Source) })
}

// isMuteUnresolved reports whether the case has a "mute" that may be a maintainer's, and is worth waiting for.
func isMuteUnresolved(tx *storage.Tx, id string) (bool, error) {
	job, err := tx.Job(storage.JobID{Kind: roleJob, Subject: id, Part: mutePart})
	return job != nil && !job.DeadLettered && job.FailureCount < muteLookupAttempts, err
}
