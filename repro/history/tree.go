package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/internal/disk"
	"github.com/backend-triage/triagebot/repro/sandbox"
)

// The paths at which a build sees its directories. They are the same for every build, because build systems record them.
const (
	sourceMount        = "/src"
	buildMount         = "/build"
	compilerCacheMount = "/ccache"
	prefixMount        = "/prefix"
)

// The entries of a tree's directory, besides one for each of the first three mounts.
const (
	// indexFile is git's index of the sources.
	indexFile = "index"
	// scriptFile holds the hash of the script that configured the build directory.
	scriptFile = "script"
	// revisionFile holds the commit that the build directory is up to date with, if any.
	revisionFile = "revision"
	// patchedDirectory holds whatever the build of a patch writes.
	patchedDirectory = "patched"
)

// A tree is the sources and the build directory that all builds of a checkout reuse. Only the project's own commits write to it.
type tree struct {
	Checkout
	directory string
}

// lockTree waits until no other build uses the checkout's tree.
func (c Checkout) lockTree(ctx context.Context) (_ tree, unlock func(), err error) {
	t := tree{Checkout: c, directory: filepath.Join(c.CacheDirectory, "tree")}
	if unlock, err = disk.Lock(ctx, t.directory); err != nil {
		return t, nil, err
	}
	// A killed process may have left these.
	err = errors.Join(os.RemoveAll(t.joinPath(indexFile+".lock")), disk.RemoveTree(t.joinPath(patchedDirectory)))
	// A build directory retains options that the script no longer gives.
	if previous := t.readFile(scriptFile); previous != "" && previous != c.Script.computeHash() {
		err = errors.Join(err, t.writeFile(revisionFile, ""), disk.RemoveTree(t.joinPath(buildMount)))
	}
	if err == nil {
		err = t.writeFile(scriptFile, c.Script.computeHash())
	}
	if err != nil {
		unlock()
	}
	return t, unlock, err
}

func (t tree) joinPath(name string) string { return filepath.Join(t.directory, name) }

// readFile returns the content of a file of the tree, or "" if it is missing.
func (t tree) readFile(name string) string {
	content, _ := os.ReadFile(t.joinPath(name))
	return string(content)
}

func (t tree) writeFile(name, content string) error {
	return os.WriteFile(t.joinPath(name), []byte(content), 0o644)
}

// checkOut makes the sources equal to revision. It writes only the files that differ, so that only those are compiled again.
// The tree has its own index, so the repository is only read.
func (t tree) checkOut(ctx context.Context, revision repro.Revision) error {
	if err := os.MkdirAll(t.joinPath(sourceMount), 0o755); err != nil {
		return err
	}
	commands := [][]string{{"read-tree", "--reset", "-u", revision.ID}, {"clean", "-ffdxq"}}
	if _, err := os.Stat(t.joinPath(indexFile)); errors.Is(err, fs.ErrNotExist) {
		// Without an index, git would also rewrite the files that are already right.
		commands = slices.Insert(commands, 0, []string{"read-tree", revision.ID}, []string{"update-index", "-q", "--refresh"})
	}
	options := []string{
		"--work-tree=" + t.joinPath(sourceMount),
		"-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", "-c", "submodule.recurse=false",
		// The files change their owner if the sandbox runs as another user.
		"-c", "core.checkStat=minimal", "-c", "core.trustctime=false",
	}
	for _, arguments := range commands {
		if _, err := t.runGitWith(ctx, []string{"GIT_INDEX_FILE=" + t.joinPath(indexFile)}, options, arguments...); err != nil {
			return err
		}
	}
	return nil
}

// buildRevision builds one of the project's own commits, and installs it in prefix.
func (t tree) buildRevision(ctx context.Context, revision repro.Revision, prefix string) error {
	if err := t.writeFile(revisionFile, ""); err != nil {
		return err
	}
	if err := t.checkOut(ctx, revision); err != nil {
		return err
	}
	volumes := []sandbox.Volume{{Source: prefix, Target: prefixMount}}
	for _, mount := range []string{sourceMount, buildMount, compilerCacheMount} {
		volumes = append(volumes, sandbox.Volume{Source: t.joinPath(mount), Target: mount})
	}
	if err := t.runScript(ctx, volumes); err != nil {
		return err
	}
	return t.writeFile(revisionFile, revision.ID)
}

// buildPatch builds base with patch on a throwaway copy of the tree, and installs it in prefix.
func (t tree) buildPatch(ctx context.Context, base repro.Revision, patch Patch, prefix string) (err error) {
	if err := t.checkOut(ctx, base); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.RemoveTree(t.joinPath(patchedDirectory))) }()
	volumes, err := t.createThrowawayVolumes(ctx)
	if err != nil {
		return err
	}
	if err := applyPatch(ctx, volumes[0], patch); err != nil {
		return err
	}
	volumes = append(volumes, sandbox.Volume{Source: prefix, Target: prefixMount},
		sandbox.Volume{Source: t.joinPath(compilerCacheMount), Target: compilerCacheMount, IsReadOnly: true})
	return t.runScript(ctx, volumes, "CCACHE_READONLY=1", "CCACHE_NOSTATS=1")
}

// createThrowawayVolumes returns the sources and the build directory as volumes whose writes go to patchedDirectory.
func (t tree) createThrowawayVolumes(ctx context.Context) ([]sandbox.Volume, error) {
	var overlays, copies []sandbox.Volume
	for _, mount := range []string{sourceMount, buildMount} {
		scratch := filepath.Join(t.joinPath(patchedDirectory), mount)
		overlays = append(overlays, sandbox.Volume{Source: t.joinPath(mount), Target: mount, Overlay: scratch + "-overlay"})
		copies = append(copies, sandbox.Volume{Source: scratch, Target: mount})
	}
	box, err := sandbox.NewForBuild(sandbox.DefaultLimits(), overlays[0])
	if err == nil {
		err = box.Check(ctx)
	}
	if _, isUnsupported := errors.AsType[*sandbox.StartError](err); !isUnsupported {
		return overlays, err
	}
	// Old releases of bubblewrap have no overlays, and a container's own overlay cannot hold another.
	arguments := []string{"-a", "--reflink=auto", t.joinPath(sourceMount), t.joinPath(buildMount), t.joinPath(patchedDirectory)}
	if err := os.MkdirAll(t.joinPath(patchedDirectory), 0o755); err != nil {
		return nil, err
	}
	if output, err := exec.CommandContext(ctx, "cp", arguments...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("copying the build tree: %w: %s", err, output)
	}
	return copies, nil
}
