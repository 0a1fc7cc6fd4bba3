package history

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// queryObjects runs "git cat-file" with mode on each of names. They go to its standard input, so none is read as an option.
func (c Checkout) queryObjects(ctx context.Context, mode string, names []string) (string, error) {
	if len(names) == 0 {
		return "", nil
	}
	git := exec.CommandContext(ctx, "git", "-C", c.Path, "cat-file", mode)
	git.Stdin = strings.NewReader(strings.Join(names, "\n") + "\n")
	output, err := git.Output()
	if err != nil {
		return "", fmt.Errorf("git cat-file in %s: %w", c.Path, err)
	}
	return string(output), nil
}

// An entry is a file or a directory of a commit.
type entry struct {
	path, objectID string
	isFile         bool
	size           int
}

// findEntries returns those of paths that exist in revision.
func (c Checkout) findEntries(ctx context.Context, revision repro.Revision, paths []string) ([]entry, error) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !isTreePath(name) })
	names := make([]string, len(paths))
	for index, name := range paths {
		names[index] = revision.ID + ":" + name
	}
	output, err := c.queryObjects(ctx, "--batch-check", names)
	var entries []entry
	for index, line := range slices.Collect(strings.Lines(output)) {
		// The line for a missing path starts with the query.
		if fields := strings.Fields(line); len(fields) == 3 && !strings.Contains(fields[0], ":") {
			size, _ := strconv.Atoi(fields[2]) // git prints a number.
			entries = append(entries, entry{path: paths[index], objectID: fields[0], isFile: fields[1] == "blob", size: size})
		}
	}
	return entries, err
}

// CountPaths returns how many of paths are files or directories in revision.
func (c Checkout) CountPaths(ctx context.Context, revision repro.Revision, paths []string) (int, error) {
	entries, err := c.findEntries(ctx, revision, paths)
	return len(entries), err
}

// ReadFiles returns the content of those of paths that are files in revision. It reads none if they exceed 48 MiB in all.
func (c Checkout) ReadFiles(
	ctx context.Context, revision repro.Revision, paths []string,
) (_ map[string]string, isWithinLimit bool, _ error) {
	const maxBytes = 48 << 20
	entries, err := c.findEntries(ctx, revision, paths)
	entries = slices.DeleteFunc(entries, func(e entry) bool { return !e.isFile })
	var objectIDs []string
	totalBytes := 0
	for _, e := range entries {
		objectIDs, totalBytes = append(objectIDs, e.objectID), totalBytes+e.size
	}
	if err != nil || totalBytes > maxBytes {
		return nil, false, err
	}
	output, err := c.queryObjects(ctx, "--batch", objectIDs)
	if err != nil {
		return nil, false, err
	}
	files := map[string]string{}
	for _, e := range entries {
		_, rest, _ := strings.Cut(output, "\n")
		if len(rest) <= e.size {
			return nil, false, fmt.Errorf("git cat-file in %s: object %s is missing", c.Path, e.objectID)
		}
		files[e.path], output = rest[:e.size], rest[e.size+1:]
	}
	return files, true, nil
}

// MeasureDistance returns the number of commits that only one of base and chain's source contains, or nil if it is unknown.
func (c Checkout) MeasureDistance(ctx context.Context, chain toolchain.Toolchain, base repro.Revision) *int {
	source := cmp.Or(chain.Commit, c.formatTag(chain))
	if source == "" {
		return nil
	}
	output, _ := c.runGit(ctx, "rev-list", "--count", "--end-of-options", source+"..."+base.ID, "--") // The source may be absent.
	if distance, err := strconv.Atoi(output); err == nil {
		return &distance
	}
	return nil
}

// ReadBase returns the commit to which patches are applied: the branch's head, or its upstream's if that is ahead.
func (c Checkout) ReadBase(ctx context.Context) (repro.Revision, error) {
	branch := cmp.Or(c.Branch, "HEAD")
	if _, err := c.runGit(ctx, "merge-base", "--is-ancestor", branch, branch+"@{upstream}"); err == nil {
		c.Branch = branch + "@{upstream}"
	}
	return c.ReadHead(ctx)
}

// Fetch downloads the new commits of the remote "origin". It changes no working tree, and does nothing if the repository
// has no such remote or is read-only.
func (c Checkout) Fetch(ctx context.Context) error {
	directory, err := c.runGit(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil || unix.Access(directory, unix.W_OK) != nil {
		return err
	}
	remotes, err := c.runGit(ctx, "remote")
	if err != nil || !slices.Contains(strings.Fields(remotes), "origin") {
		return err
	}
	arguments := []string{"fetch", "--quiet", "--no-recurse-submodules", "origin"}
	// "git clone --bare" configures no refspec.
	if refspec, _ := c.runGit(ctx, "config", "remote.origin.fetch"); refspec == "" {
		arguments = append(arguments, "refs/heads/*:refs/heads/*")
	}
	_, err = c.runGitWith(ctx, []string{"GIT_TERMINAL_PROMPT=0"}, nil, arguments...)
	return err
}
