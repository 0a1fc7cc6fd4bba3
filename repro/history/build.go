package history

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/internal/disk"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// The names of the installations in a checkout's CacheDirectory start with one of these.
const (
	keptNamePrefix    = "build-"
	scratchNamePrefix = "scratch-"
)

// ResolveToolchain implements [History]. It builds revision unless a build with the same script is kept.
func (c Checkout) ResolveToolchain(ctx context.Context, revision repro.Revision) (toolchain.Toolchain, error) {
	prefix := c.formatKeptPrefix(revision)
	// The modification time orders the builds for eviction.
	if now := time.Now(); os.Chtimes(prefix, now, now) != nil {
		t, unlock, err := c.lockTree(ctx)
		if err != nil {
			return toolchain.Toolchain{}, err
		}
		defer unlock()
		if err := t.buildAndKeep(ctx, revision); err != nil {
			return toolchain.Toolchain{}, err
		}
	}
	built, err := toolchain.InspectPrefix(ctx, "revision "+revision.ID, prefix)
	built.Commit = revision.ID
	return built, err
}

func (c Checkout) formatKeptPrefix(revision repro.Revision) string {
	return filepath.Join(c.CacheDirectory, keptNamePrefix+revision.ID+"-"+c.Script.computeHash())
}

// buildAndKeep brings the tree up to date with revision, and keeps the installation.
func (t tree) buildAndKeep(ctx context.Context, revision repro.Revision) (err error) {
	scratch, err := os.MkdirTemp(t.CacheDirectory, scratchNamePrefix)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.RemoveTree(scratch)) }()
	if err := t.buildRevision(ctx, revision, scratch); err != nil {
		return err
	}
	// An existing installation of the same commit may be in use.
	prefix := t.formatKeptPrefix(revision)
	if err := os.Rename(scratch, prefix); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return errors.Join(os.Chtimes(prefix, time.Now(), time.Now()), t.evictBuilds())
}

// evictBuilds deletes the least recently used installations beyond MaxKeptBytes, and those that a killed process left.
func (c Checkout) evictBuilds() error {
	// A bisection alternates between two builds at its end, and no job lasts as long as maxScratchAge.
	const minKeptCount, maxScratchAge = 2, 72 * time.Hour
	entries, err := os.ReadDir(c.CacheDirectory)
	var kept, evicted []string
	lastUses := map[string]time.Time{}
	for _, entry := range entries {
		path := filepath.Join(c.CacheDirectory, entry.Name())
		switch info, err := entry.Info(); {
		case err != nil: // Its owner has just deleted it.
		case strings.HasPrefix(entry.Name(), keptNamePrefix):
			kept, lastUses[path] = append(kept, path), info.ModTime()
		case strings.HasPrefix(entry.Name(), scratchNamePrefix) && time.Since(info.ModTime()) > maxScratchAge:
			evicted = append(evicted, path)
		}
	}
	slices.SortFunc(kept, func(a, b string) int { return lastUses[b].Compare(lastUses[a]) })
	for _, path := range append(evicted, disk.ListOverQuota(kept, c.MaxKeptBytes, minKeptCount)...) {
		err = errors.Join(err, disk.RemoveTree(path))
	}
	return err
}

// PatchedBuild is a compiler that was built with an untrusted patch.
type PatchedBuild struct {
	// Toolchain is named "patched". Its tools must only run in the sandbox.
	Toolchain toolchain.Toolchain
	prefix    string
}

// Remove deletes the build.
func (b PatchedBuild) Remove() { _ = disk.RemoveTree(b.prefix) } // After a failure, evictBuilds deletes it.

// BuildPatched builds base with patch applied. It compiles only what the patch changes, on a throwaway copy of the kept tree.
// The error is a [*BuildError] if base or the patch does not build, or the patch does not apply.
func (c Checkout) BuildPatched(ctx context.Context, base repro.Revision, patch Patch) (built PatchedBuild, err error) {
	t, unlock, err := c.lockTree(ctx)
	if err != nil {
		return built, err
	}
	defer unlock()
	// Otherwise every patch would repeat the work of getting from the tree's revision to base.
	if t.readFile(revisionFile) != base.ID {
		if err := t.buildAndKeep(ctx, base); err != nil {
			return built, err
		}
	}
	if built.prefix, err = os.MkdirTemp(c.CacheDirectory, scratchNamePrefix); err != nil {
		return built, err
	}
	if err = t.buildPatch(ctx, base, patch, built.prefix); err == nil {
		built.Toolchain, err = toolchain.InspectPrefix(ctx, "patched", built.prefix)
	}
	if err != nil {
		built.Remove()
	}
	return built, err
}
