package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// keyVersion must be incremented when a change to the sandbox can change the outcome of a cached job.
const keyVersion = 2

// NewCached returns a runner that calls next only for jobs that are not in cache for the current builds of their tools.
// Errors are not cached.
func NewCached(next Runner, inventory toolchain.Inventory, cache Cache) Runner {
	return cachedRunner{next: next, inventory: inventory, cache: cache}
}

type cachedRunner struct {
	next      Runner
	inventory toolchain.Inventory
	cache     Cache
}

func (c cachedRunner) Run(ctx context.Context, job repro.Job) (repro.Outcome, error) {
	// A runner's toolchain has no build ID here.
	if !isRepeatable(job) || usesRemoteToolchain(c.inventory, job) {
		return c.next.Run(ctx, job)
	}
	key, err := c.computeKey(job)
	if err != nil {
		return repro.Outcome{}, err
	}
	outcome, found, err := c.cache.Outcome(key)
	if found || err != nil {
		return outcome, err
	}
	outcome, err = c.next.Run(ctx, job)
	if err != nil {
		return repro.Outcome{}, err
	}
	return outcome, c.cache.SaveOutcome(ctx, key, outcome)
}

func (c cachedRunner) computeKey(job repro.Job) (string, error) {
	tools, err := resolveTools(c.inventory, job)
	if err != nil {
		return "", err
	}
	return hashJob(job, tools, c.inventory.Linkers), nil
}

// isRepeatable reports whether an earlier outcome of job may replace a run. A board or its driver has no build ID.
func isRepeatable(job repro.Job) bool { return !job.Transient && job.Needs.Machine == "" }

// hashJob returns the key of job, given the tool of each step and the builds of the linkers.
func hashJob(job repro.Job, tools []toolchain.Tool, linkersBuildID string) string {
	hash := sha256.New()
	for _, file := range job.Files {
		fmt.Fprintf(hash, "%q %d %s", file.Name, len(file.Content), file.Content)
	}
	// Only values are hashed, so renaming a Go field does not change the key. Unlike JSON, %q preserves invalid UTF-8.
	for i, step := range job.Steps {
		fmt.Fprintf(hash, "%q %q %q %q %q %q %d %q\n",
			step.Toolchain, step.Tool, step.Args, step.Env, step.Stdin, step.Stdout, step.CPULimit.Nanoseconds(), tools[i].Build)
	}
	fmt.Fprintf(hash, "%q %d %q %d", job.Collect, job.Attempt, linkersBuildID, keyVersion)
	return hex.EncodeToString(hash.Sum(nil))
}
