package daemon

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/storage"
	"github.com/backend-triage/triagebot/triage"
)

// ReuseHardwareRuns returns a runner that sends each of a case's hardware jobs to next once per approval.
// Every comment triggers a triage, and must not start a run on a board. Jobs that do not come
// from the daemon's triage pass through.
func ReuseHardwareRuns(next runner.Runner) runner.Runner { return hardwareCacheRunner{next} }

type hardwareCacheRunner struct{ next runner.Runner }

func (r hardwareCacheRunner) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	cache, ok := ctx.Value(hardwareCacheKey{}).(*hardwareCache)
	if !ok || job.Needs.Machine == "" {
		return r.next.Run(ctx, job)
	}
	jobHash := cache.registerJob(job)
	stored, err := storage.Read(cache.store, func(tx *storage.Tx) (*repro.Outcome, error) {
		return tx.HardwareOutcome(cache.caseID, jobHash)
	})
	if err != nil {
		return repro.Outcome{}, err
	}
	if stored != nil {
		return *stored, nil
	}
	outcome, err := r.next.Run(ctx, job)
	if err != nil {
		return repro.Outcome{}, err
	}
	return outcome, cache.store.UpdateInGroup(func(tx *storage.Tx) error {
		return tx.PutHardwareOutcome(cache.caseID, jobHash, outcome)
	})
}

// hardwareCache gives one triage access to the stored hardware outcomes of its case.
type hardwareCache struct {
	store  *storage.Store
	caseID string
	builds runner.Builds

	mu         sync.Mutex
	usedHashes []string
}

type hardwareCacheKey struct{}

func withHardwareCache(ctx context.Context, cache *hardwareCache) context.Context {
	return context.WithValue(ctx, hardwareCacheKey{}, cache)
}

// registerJob records that the triage uses job, and returns its hash. The hash covers the builds
// of the job's tools, because a rebuilt compiler produces another program.
func (h *hardwareCache) registerJob(job repro.Job) string {
	job.Public = false
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v %q", job, h.builds.SelectForJob(job)))
	jobHash := hex.EncodeToString(sum[:])
	h.mu.Lock()
	defer h.mu.Unlock()
	h.usedHashes = append(h.usedHashes, jobHash)
	return jobHash
}

// commitOutcomes deletes the outcomes that the triage has superseded. If the hardware that ran c's reproducer
// is out of service, c keeps the stored finding until the hardware returns and the case is triaged again.
func (h *hardwareCache) commitOutcomes(tx *storage.Tx, c *triage.Case) error {
	if len(h.usedHashes) > 0 {
		return tx.DeleteHardwareOutcomes(h.caseID, h.usedHashes)
	}
	if c.PendingHardware == nil || len(tx.ListHardwareJobs(h.caseID)) == 0 {
		return nil
	}
	previous, err := tx.Case(h.caseID)
	if previous != nil && previous.Reproducer == c.Reproducer {
		c.Finding = previous.Finding
	}
	return err
}
