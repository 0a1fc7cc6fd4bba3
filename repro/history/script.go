package history

import (
	"crypto/sha256"
	_ "embed" // For the default scripts.
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

var (
	//go:embed scripts/llvm.sh
	llvmScript string
	//go:embed scripts/gcc.sh
	gccScript string
)

// GetDefaultScript returns the text of a [Script] that builds family with assertions.
func GetDefaultScript(family toolchain.Family) string {
	if family == toolchain.GCC {
		return gccScript
	}
	return llvmScript
}

// Script is the shell script that builds a revision. It starts in the sources, keeps its object files in $BUILD, and installs
// the compiler in $PREFIX.
type Script struct {
	Text string
	// Arguments is the script's "$@", and Components its $COMPONENTS.
	Arguments, Components []string
	// ToolPrefixes lists installations of build tools. The script can read them, and their bin directories come first in PATH.
	ToolPrefixes []string
}

// computeHash returns a hash of everything in s that can change the build's result.
func (s Script) computeHash() string {
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", s.Text, s.Arguments, s.Components, s.ToolPrefixes)))
}

// selfContainScript replaces each symlink that would break when $PREFIX is moved, and lets another user run the programs.
const selfContainScript = `find "$PREFIX" -type l -exec sh -ec 'for link; do
	target=$(realpath -m "$link"); rm "$link"
	case $target in "$PREFIX"/*) ln -sr "$target" "$link" ;; *) [ ! -e "$target" ] || cp -RL "$target" "$link" ;; esac
done' sh {} +
chmod -R a+rX,a-s "$PREFIX"`

// newJob returns the job that runs s. extraEnv holds NAME=VALUE pairs.
func (s Script) newJob(cpuLimit time.Duration, extraEnv ...string) repro.Job {
	var path string
	for _, prefix := range s.ToolPrefixes {
		path += filepath.Join(prefix, "bin") + ":"
	}
	env := append([]string{
		"PREFIX=" + prefixMount, "BUILD=" + buildMount, "HOME=/tmp", "PATH=" + path + "/usr/bin:/bin",
		"JOBS=" + strconv.Itoa(runtime.GOMAXPROCS(0)), "COMPONENTS=" + strings.Join(s.Components, " "),
		"CCACHE_DIR=" + compilerCacheMount, "CCACHE_TEMPDIR=/tmp/ccache", "CCACHE_MAXSIZE=5G",
	}, extraEnv...)
	return repro.Job{Steps: []repro.Step{
		newShellStep("cd "+sourceMount+"; exec >&2\n"+s.Text, env, cpuLimit, s.Arguments...),
		newShellStep(selfContainScript, env, cpuLimit),
	}}
}

func newShellStep(script string, env []string, cpuLimit time.Duration, arguments ...string) repro.Step {
	return repro.Step{Tool: "/bin/sh", Args: append([]string{"-ec", script, "sh"}, arguments...), Env: env, CPULimit: cpuLimit}
}

var localPathPattern = lazyregexp.New(`/usr/local/[\w.+/-]+`)

// listLocalPrograms returns the executable files under /usr/local that s names by absolute path.
func (s Script) listLocalPrograms() []string {
	return slices.DeleteFunc(localPathPattern().FindAllString(s.Text+" "+strings.Join(s.Arguments, " "), -1), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0
	})
}
