package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/internal/command"
	"github.com/backend-triage/triagebot/internal/publish"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/history"
	"github.com/backend-triage/triagebot/storage"
)

func (p *parsedCommand) needsBuild() bool { return p.Verb == command.Bisect || p.Verb == command.Test }

// checkRevision requires a "test" command to name the patch's revision, because its author can change the patch at any time.
func checkRevision(c *parsedCommand, thread *ingest.Thread) {
	if c.Verb != command.Test {
		return
	}
	if patch, err := history.FindProposedPatch(*thread); err != nil {
		c.problem = "the thread contains no complete patch"
	} else if !slices.Equal(c.Revisions, []string{patch.Revision()}) {
		c.problem = "to build the patch as it is now, read it and then say test " + patch.Revision()
	}
}

// newBuildJob returns the job of a build request. Each request has its own, so one that fails blocks no other.
func newBuildJob(state *storage.CaseState, request storage.BuildRequest) storage.Job {
	part := ingest.HashContent(fmt.Sprintf("%q %t %q", request.MessageID, request.IsPatchTest, request.Revisions))
	return storage.Job{JobID: storage.JobID{Kind: buildJob, Subject: state.ID, Part: part}, Owner: state.Source}
}

// findBuildRequest returns the index of job's request in the case's build requests, or -1 if it is completed or replaced. In
// format 1 a case had one job, with an empty Part, for its oldest request.
func findBuildRequest(state *storage.CaseState, job storage.JobID) int {
	return slices.IndexFunc(state.Search.BuildRequests, func(request storage.BuildRequest) bool {
		return job.Part == "" || newBuildJob(state, request).JobID == job
	})
}

// enqueueBuilds enqueues a job for each build request. It does not restart a failed job: a change on the thread fixes no
// build, and each attempt may take hours.
func (d *Daemon) enqueueBuilds(tx *storage.Tx, state *storage.CaseState) error {
	for _, request := range state.Search.BuildRequests {
		job := newBuildJob(state, request)
		existing, err := tx.Job(job.JobID)
		if err == nil && (existing == nil || existing.FailureCount == 0) {
			err = d.queue.Add(tx, job)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runBuildJob runs a buildJob: a bisection or a patch test.
func (d *Daemon) runBuildJob(ctx context.Context, job storage.JobID) error {
	environment := d.environment.Load()
	state, thread, err := d.loadThread(job.Subject)
	if thread == nil || findBuildRequest(state, job) < 0 {
		return err
	}
	c, err := d.recomputeFailure(ctx, environment, state, thread)
	if err != nil {
		return err
	}
	var (
		request   = state.Search.BuildRequests[findBuildRequest(state, job)]
		revisions = append(request.Revisions, "", "")
		test      repro.PatchTest
		bisection repro.Bisection
	)
	if request.IsPatchTest {
		test, err = d.testPatch(ctx, environment, &c, thread, revisions[0])
	} else {
		bisection, err = environment.Triager.Bisect(ctx, &c, environment.Histories, history.Range{From: revisions[0], To: revisions[1]})
	}
	if err != nil {
		return err
	}
	return d.storeSearchResult(job.Subject, thread, func(tx *storage.Tx, state *storage.CaseState) (isRequested bool, err error) {
		switch search := &state.Search; {
		case request.IsPatchTest:
			search.Cause.PatchTest = &test
		case search.FailureHash == hashFailure(&c):
			search.Cause.Bisection = &bisection
		default:
			search.Cause.Bisection = &repro.Bisection{NoResultReason: publish.DescribeCauseNote(repro.NewNote(repro.ReportChanged))}
		}
		state.RequestCount, state.Request = state.RequestCount+1, storage.Request{MessageID: request.MessageID}
		return true, d.removeBuildRequest(tx, state, findBuildRequest(state, job))
	})
}

// removeBuildRequest removes the build request at completedIndex, and the earlier ones of its kind, whose results
// would overwrite its result.
func (d *Daemon) removeBuildRequest(tx *storage.Tx, state *storage.CaseState, completedIndex int) (err error) {
	requests := state.Search.BuildRequests
	state.Search.BuildRequests = nil
	for i, request := range requests {
		if i > completedIndex || request.IsPatchTest != requests[completedIndex].IsPatchTest {
			state.Search.BuildRequests = append(state.Search.BuildRequests, request)
		} else if i < completedIndex {
			err = errors.Join(err, d.queue.Delete(tx, newBuildJob(state, request).JobID))
		}
	}
	return errors.Join(err, d.enqueueBuilds(tx, state))
}
