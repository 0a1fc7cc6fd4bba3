package history

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/sandbox"
)

// Application is the result of applying one commit.
type Application struct {
	// Code is repro.PatchApplies, repro.PatchAlreadyApplied, or the reason why the commit was not applied.
	Code repro.Code
	// Log is git's error.
	Log string
	// Before and After hold the files that the series changes, by path, without and with the commit.
	Before, After map[string]string
}

// IsApplied reports whether Before and After are known.
func (a Application) IsApplied() bool {
	return a.Code == repro.PatchApplies || a.Code == repro.PatchAlreadyApplied
}

// ListPaths returns the paths that c reads or writes. It omits those that leave the repository, which git rejects.
func (c Commit) ListPaths() []string {
	var paths []string
	for _, change := range c.Changes {
		paths = append(paths, change.Path)
		header, _, _ := strings.Cut(change.Diff, "\n@@ -")
		for _, keyword := range []string{"\nrename from ", "\ncopy from "} {
			if _, rest, isFound := strings.Cut(header, keyword); isFound {
				source, _, _ := strings.Cut(rest, "\n")
				paths = append(paths, source)
			}
		}
	}
	return slices.DeleteFunc(paths, func(name string) bool { return !isTreePath(name) })
}

func isTreePath(name string) bool {
	const maxPathBytes = 1024
	return filepath.IsLocal(name) && name != "." && path.Clean(name) == name && len(name) <= maxPathBytes &&
		!strings.ContainsAny(name, "\x00\r\n")
}

// ApplyCommits applies commits to base in order. git runs in the sandbox, on a copy of only the files that they change.
func (c Checkout) ApplyCommits(ctx context.Context, base repro.Revision, commits []Commit) ([]Application, error) {
	var paths []string
	for _, commit := range commits {
		paths = append(paths, commit.ListPaths()...)
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	files, isWithinLimit, err := c.ReadFiles(ctx, base, paths)
	if err != nil || !isWithinLimit {
		return slices.Repeat([]Application{{Code: repro.PatchTooLarge}}, len(commits)), err
	}
	box, err := sandbox.NewForBuild(sandbox.DefaultLimits())
	if err != nil {
		return nil, err
	}
	applications := slices.Repeat([]Application{{Code: repro.EarlierPatchConflicts}}, len(commits))
	for index, commit := range commits {
		if applications[index], err = applyCommit(ctx, box, commit, files); err != nil || !applications[index].IsApplied() {
			break
		}
		files = applications[index].After
	}
	return applications, err
}

func applyCommit(ctx context.Context, box *sandbox.Sandbox, commit Commit, files map[string]string) (Application, error) {
	// git exits with this status for a diff that it cannot parse.
	const corruptStatus = 128
	diff, isComplete := commit.formatDiff()
	if !isComplete || strings.Contains(diff, "\nBinary files ") {
		return Application{Code: repro.PatchIncomplete}, nil
	}
	patched, exit, err := runGitApply(ctx, box, diff, commit.ListPaths(), files)
	switch {
	case err != nil || exit.OK():
		return Application{Code: repro.PatchApplies, Before: files, After: patched}, err
	case exit.Limit != "":
		return Application{Code: repro.PatchTooLarge}, nil
	case exit.Status == corruptStatus:
		return Application{Code: repro.PatchIncomplete, Log: describeExit(exit)}, nil
	}
	reverted, reverseExit, err := runGitApply(ctx, box, diff, commit.ListPaths(), files, "--reverse")
	if err != nil || reverseExit.OK() {
		return Application{Code: repro.PatchAlreadyApplied, Before: reverted, After: files}, err
	}
	return Application{Code: repro.PatchConflicts, Log: describeExit(exit)}, nil
}

// runGitApply returns a copy of files in which those at paths are patched.
func runGitApply(
	ctx context.Context, box *sandbox.Sandbox, diff string, paths []string, files map[string]string, options ...string,
) (map[string]string, repro.Exit, error) {
	const directory, script = "tree/", `mkdir -p tree; cd tree; git apply --whitespace=nowarn "$@" ../patch`
	job := repro.Job{
		Files: []repro.File{{Name: "patch", Content: diff}},
		Steps: []repro.Step{newShellStep(script, nil, time.Minute, options...)},
	}
	patched := maps.Clone(files)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if content, isPresent := files[name]; isPresent {
			job.Files = append(job.Files, repro.File{Name: directory + name, Content: content})
		}
		job.Collect = append(job.Collect, directory+name)
		delete(patched, name)
	}
	outcome, err := box.Run(ctx, job, nil)
	if err != nil {
		return nil, repro.Exit{}, err
	}
	for _, file := range outcome.Files {
		patched[strings.TrimPrefix(file.Name, directory)] = file.Content
	}
	// A job's files are all executable, of which git warns.
	exit := outcome.Last()
	exit.Stderr = strings.Join(slices.DeleteFunc(strings.Split(exit.Stderr, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "warning: ")
	}), "\n")
	return patched, exit, nil
}
