package runner

import (
	"context"
	"errors"
	"sync"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// Memo runs each distinct job of one report once, and can start jobs before they are needed.
type Memo struct {
	next Runner
	// ctx bounds every memoized job, since a job may have several callers.
	ctx      context.Context
	cancel   context.CancelFunc
	prefetch sync.WaitGroup
	// outcomes maps the key of a job to a function that runs it once.
	mutex    sync.Mutex
	outcomes map[string]func() (repro.Outcome, error)
}

// NewMemo returns a Memo whose jobs run with ctx. The caller must close it.
func NewMemo(ctx context.Context, next Runner) *Memo {
	ctx, cancel := context.WithCancel(ctx)
	return &Memo{next: next, ctx: ctx, cancel: cancel, outcomes: map[string]func() (repro.Outcome, error){}}
}

// Run implements [Runner].
func (m *Memo) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	if !isRepeatable(job) {
		return m.next.Run(ctx, job)
	}
	// The tools do not change during one report, so their builds are left out of the key.
	key := hashJob(job, make([]toolchain.Tool, len(job.Steps)), "")
	m.mutex.Lock()
	runOnce, found := m.outcomes[key]
	if !found {
		runOnce = sync.OnceValues(func() (repro.Outcome, error) { return m.next.Run(m.ctx, job) })
		m.outcomes[key] = runOnce
	}
	m.mutex.Unlock()
	return runOnce()
}

// Prefetch calls work in the background, so that a later call of Run finds its jobs started or done. The result of work
// is discarded. Its runner refuses any job that Run would not memoize, and so never uses hardware.
func (m *Memo) Prefetch(work func(context.Context, Runner) error) {
	m.prefetch.Go(func() {
		// A panic recurs when the caller repeats the step, where it fails one case and not the process.
		defer func() { _ = recover() }()
		_ = work(m.ctx, prefetchRunner{m})
	})
}

// Wait waits for the prefetched jobs, including those that were not needed. They then reach the run cache, so that a second
// triage of the same report starts none.
func (m *Memo) Wait() { m.prefetch.Wait() }

// Close cancels the remaining jobs, and waits for them to end.
func (m *Memo) Close() {
	m.cancel()
	m.Wait()
}

var errNotPrefetchable = errors.New("the job cannot be prefetched")

type prefetchRunner struct{ memo *Memo }

func (p prefetchRunner) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	if !isRepeatable(job) {
		return repro.Outcome{}, errNotPrefetchable
	}
	return p.memo.Run(ctx, job)
}
