package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/experiment"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

const errUnknownBound = experiment.NotApplicableError(repro.BoundUnknown)

// Checkout is a project's git repository, which only [Checkout.Fetch] writes to, with its build settings.
type Checkout struct {
	Path string
	// Branch is the branch to which patches are applied, and which is bisected. Empty means HEAD.
	Branch string
	// Tag is the pattern of a release's tag, which contains {version} or {major}. It may be empty.
	Tag    string
	Script Script
	// CacheDirectory is the absolute path of the directory that holds the build tree and the builds of unpatched commits.
	CacheDirectory string
	// CPU and MaxBytes limit one build. MaxBytes applies separately to the files that it adds and to its processes' memory.
	CPU      time.Duration
	MaxBytes int64
	// MaxKeptBytes limits the total size of the builds of unpatched commits.
	MaxKeptBytes int64
}

func (c Checkout) runGit(ctx context.Context, arguments ...string) (string, error) {
	return c.runGitWith(ctx, nil, nil, arguments...)
}

// runGitWith adds env to git's environment, and puts options before its subcommand.
func (c Checkout) runGitWith(ctx context.Context, env, options []string, arguments ...string) (string, error) {
	git := exec.CommandContext(ctx, "git", slices.Concat([]string{"-C", c.Path}, options, arguments)...)
	git.Env = append(git.Environ(), env...)
	output, err := git.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(string(exit.Stderr)))
	}
	if err != nil {
		return "", fmt.Errorf("git %s in %s: %w", arguments[0], c.Path, err)
	}
	return strings.TrimSpace(string(output)), nil
}

func (c Checkout) readLog(ctx context.Context, arguments ...string) ([]repro.Revision, error) {
	options := []string{"log", "--first-parent", "--no-show-signature", "--format=%H %s"}
	output, err := c.runGit(ctx, slices.Concat(options, arguments, []string{"--"})...)
	var revisions []repro.Revision
	for line := range strings.Lines(output) {
		id, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		revisions = append(revisions, repro.Revision{ID: id, Subject: subject})
	}
	return revisions, err
}

// ReadHead returns the branch's newest commit.
func (c Checkout) ReadHead(ctx context.Context) (repro.Revision, error) {
	revisions, err := c.readLog(ctx, "-1", cmp.Or(c.Branch, "HEAD"))
	if err != nil {
		return repro.Revision{}, err
	}
	return revisions[0], nil
}

// findMergeBase returns the merge base of name and the branch, such as a release's branch point, or "" if there is none.
func (c Checkout) findMergeBase(ctx context.Context, name string) string {
	id, _ := c.runGit(ctx, "merge-base", "--end-of-options", name, cmp.Or(c.Branch, "HEAD"))
	return id
}

// FindNearRelease implements [History].
func (c Checkout) FindNearRelease(ctx context.Context, release toolchain.Toolchain) string {
	if c.Tag == "" {
		return ""
	}
	return c.findMergeBase(ctx, c.formatTag(release))
}

func (c Checkout) formatTag(release toolchain.Toolchain) string {
	return strings.NewReplacer("{version}", release.Version, "{major}", strconv.Itoa(release.Major)).Replace(c.Tag)
}

// ListRevisions implements [History]. It follows first parents, so a merged branch counts as one change.
func (c Checkout) ListRevisions(ctx context.Context, from, to string) ([]repro.Revision, error) {
	revisions, err := c.readLog(ctx, "--reverse", cmp.Or(c.Branch, "HEAD"))
	if err != nil {
		return nil, err
	}
	bounds := []int{0, len(revisions) - 1}
	for i, name := range []string{from, to} {
		if name == "" {
			continue
		}
		id := c.findMergeBase(ctx, name)
		bounds[i] = slices.IndexFunc(revisions, func(r repro.Revision) bool { return r.ID == id })
		if bounds[i] < 0 {
			return nil, cmp.Or(ctx.Err(), error(errUnknownBound))
		}
	}
	return revisions[slices.Min(bounds) : slices.Max(bounds)+1], nil
}
