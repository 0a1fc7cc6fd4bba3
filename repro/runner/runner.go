// Package runner executes jobs.
//
// [Host] runs them in the local sandbox, and [NewCached] caches their outcomes. A [Memo] merges the equal
// jobs of one report. A [Fleet] adds remote machines: it
// distributes builds among those with the same tools, uses the toolchains that only they have, and sends a program to
// the hardware that it requires. Each implementation of [Remote] is a subpackage: bus connects to "triagebot runner" over
// NATS, and board connects to a machine without a runner over SSH.
package runner

import (
	"context"

	"github.com/backend-triage/triagebot/repro"
)

// Runner executes a job. It is safe for concurrent use and limits its own parallelism.
//
// The behavior of the job's programs is part of the outcome. An error is an infrastructure failure, such as a broken
// sandbox, and must never become a verdict.
type Runner interface {
	Run(ctx context.Context, job repro.Job) (repro.Outcome, error)
}

// Cache keeps outcomes under a hash of the job and of the builds of its tools.
type Cache interface {
	Outcome(key string) (outcome repro.Outcome, found bool, err error)
	SaveOutcome(ctx context.Context, key string, outcome repro.Outcome) error
}

// WithPublicJobs returns a runner that marks each job as public, so that any machine may run it. Jobs are private by default.
func WithPublicJobs(next Runner) Runner { return publicRunner{next} }

type publicRunner struct{ next Runner }

func (p publicRunner) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	job.Public = true
	return p.next.Run(ctx, job)
}
