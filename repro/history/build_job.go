package history

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/internal/disk"
	"github.com/backend-triage/triagebot/repro/sandbox"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// BuildError means that a revision or a patch does not build. It is not an infrastructure failure.
type BuildError struct {
	// IsApplyFailure is set if a patch did not apply.
	IsApplyFailure bool
	// Log is the lines of the failed step's output that show the error.
	Log string
}

func (e *BuildError) Error() string { return "the build failed: " + e.Log }

// applyPatch applies patch to the sources.
func applyPatch(ctx context.Context, sources sandbox.Volume, patch Patch) error {
	box, err := sandbox.NewForBuild(sandbox.DefaultLimits(), sources)
	if err != nil {
		return err
	}
	outcome, err := box.Run(ctx, repro.Job{
		Files: []repro.File{{Name: "patch", Content: patch.text}},
		Steps: []repro.Step{newShellStep("cd "+sourceMount+"; git apply --whitespace=nowarn /tmp/patch", nil, time.Minute)},
	}, nil)
	if err != nil || outcome.Last().OK() {
		return err
	}
	return &BuildError{IsApplyFailure: true, Log: describeExit(outcome.Last())}
}

// runScript runs the checkout's script in the sandbox. The error is a [*BuildError] if the script fails.
func (c Checkout) runScript(ctx context.Context, volumes []sandbox.Volume, extraEnv ...string) error {
	limits := sandbox.DefaultLimits()
	limits.Memory, limits.Disk, limits.Tasks = c.MaxBytes, c.MaxBytes, limits.Tasks*int64(runtime.NumCPU())
	box, err := sandbox.NewForBuild(limits, volumes...)
	if err != nil {
		return err
	}
	initialBytes, err := disk.ReadFreeBytes(c.CacheDirectory)
	if err != nil {
		return err
	}
	roots := slices.Concat(toolchain.ListRoots(ctx, c.Script.listLocalPrograms()), c.Script.ToolPrefixes)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(c.watchFreeSpace(ctx, initialBytes)) }()
	outcome, err := box.Run(ctx, c.Script.newJob(c.CPU, extraEnv...), roots)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	}
	// A script that failed on a full disk says nothing about the revision.
	if err := c.checkFreeSpace(initialBytes); err != nil || outcome.Last().OK() {
		return err
	}
	return &BuildError{Log: describeExit(outcome.Last())}
}

// watchFreeSpace returns the first error of checkFreeSpace, or nil once ctx ends.
func (c Checkout) watchFreeSpace(ctx context.Context, initialBytes int64) error {
	for ticks := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			if err := c.checkFreeSpace(initialBytes); err != nil {
				return err
			}
		}
	}
}

// checkFreeSpace limits what a build writes to disk. It measures the filesystem, because a build can hide files from a
// directory scan by deleting them while they are open. Other writers count too, so the error is never a [*BuildError].
func (c Checkout) checkFreeSpace(initialBytes int64) error {
	// The daemon's database may be on the same filesystem.
	const reservedBytes = 512 << 20
	switch freeBytes, err := disk.ReadFreeBytes(c.CacheDirectory); {
	case err != nil:
		return err
	case freeBytes < reservedBytes:
		return fmt.Errorf("the build was stopped: %s has less than %s free", c.CacheDirectory, humanize.IBytes(reservedBytes))
	case initialBytes-freeBytes > c.MaxBytes:
		return fmt.Errorf("the build was stopped: the free space of %s fell by more than build_gigabytes (%s)",
			c.CacheDirectory, humanize.IBytes(uint64(c.MaxBytes)))
	}
	return nil
}

// describeExit returns the lines from the first error of a compiler or of CMake, or else the last lines. A parallel build
// continues for a while after an error.
func describeExit(exit repro.Exit) string {
	if exit.Limit != "" {
		return fmt.Sprintf("stopped at the limit on %s", exit.Limit)
	}
	const maxLines, maxLineLength = 10, 300
	lines := strings.Split(strings.TrimSpace(exit.Stderr), "\n")
	start := slices.IndexFunc(lines, func(line string) bool {
		return strings.Contains(line, "error: ") || strings.HasPrefix(line, "CMake Error")
	})
	if start < 0 {
		start = max(0, len(lines)-maxLines)
	}
	lines = lines[start:min(start+maxLines, len(lines))]
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.*s", maxLineLength, line)
	}
	return strings.Join(lines, "\n")
}
