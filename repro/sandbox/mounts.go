package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxSymlinks is the number of symlinks that Linux follows in one path.
const maxSymlinks = 40

// mountPlan makes a set of host paths resolve in the sandbox as they do on the host.
type mountPlan struct {
	// binds lists the paths to mount read-only. None contains a symlink, and none is below another.
	binds []string
	// symlinks maps the path of each symlink to create to its content.
	symlinks map[string]string
}

// planMounts returns the mounts that expose roots, omitting whatever the system directories already provide.
//
// Symlinks are recreated, not mounted over, because a compiler finds its libraries and headers relative to its resolved path.
func planMounts(roots []string) mountPlan {
	plan := mountPlan{symlinks: map[string]string{}}
	isExposed := func(path string) bool {
		return isInSystemDirectory(path) || slices.ContainsFunc(plan.binds, func(bind string) bool { return isWithin(path, bind) })
	}
	var targets []string
	for _, root := range roots {
		targets = append(targets, resolveSymlinks(root, plan.symlinks))
	}
	slices.Sort(targets) // A directory sorts before its contents.
	for _, target := range targets {
		if !isExposed(target) {
			plan.binds = append(plan.binds, target)
		}
	}
	maps.DeleteFunc(plan.symlinks, func(path, _ string) bool { return isExposed(path) })
	return plan
}

// buildArguments returns bubblewrap's options for the plan. sources[i] is the host path to mount at p.binds[i].
func (p mountPlan) buildArguments(sources []string) []string {
	var args []string
	for i, bind := range p.binds {
		args = append(args, "--ro-bind", sources[i], bind)
	}
	for _, path := range slices.Sorted(maps.Keys(p.symlinks)) {
		args = append(args, "--symlink", p.symlinks[path], path)
	}
	return args
}

// IsSystemPath reports whether every job can open the absolute path without having it among its roots.
func IsSystemPath(path string) bool {
	plan := planMounts([]string{path})
	return len(plan.binds) == 0 && len(plan.symlinks) == 0
}

// resolveSymlinks returns the absolute path without symlinks, and adds each symlink that it follows to symlinks.
func resolveSymlinks(path string, symlinks map[string]string) string {
	resolved, remaining := "/", strings.Split(path, "/")
	for followCount := 0; len(remaining) > 0; {
		next := filepath.Join(resolved, remaining[0])
		remaining = remaining[1:]
		content, err := os.Readlink(next)
		// bubblewrap reports a missing path or a symlink loop.
		if err != nil || followCount == maxSymlinks {
			resolved = next
			continue
		}
		followCount++
		symlinks[next] = content
		if filepath.IsAbs(content) {
			resolved = "/"
		}
		remaining = append(strings.Split(content, "/"), remaining...)
	}
	return resolved
}

func isWithin(path, directory string) bool {
	rest, hasPrefix := strings.CutPrefix(path, directory)
	return hasPrefix && (rest == "" || rest[0] == '/')
}
