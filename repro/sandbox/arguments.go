package sandbox

import (
	"slices"
	"strconv"
)

// The file descriptors that bubblewrap inherits after the standard three.
const (
	programFD = "3"
	filterFD  = "4"
)

// buildArguments returns bubblewrap's command line, which includes mountArguments.
// If old is set, it omits the options that bubblewrap before 0.8, as in Ubuntu 22.04, rejects.
func (s *Sandbox) buildArguments(mountArguments []string, isOld bool) []string {
	args := slices.Concat([]string{
		"--unshare-all", "--unshare-user", "--cap-drop", "ALL",
		"--as-pid-1", "--die-with-parent", "--new-session", "--seccomp", filterFD,
		"--uid", "1000", "--gid", "1000", "--hostname", "sandbox",
	}, s.baseArguments)
	if !isOld {
		// These options duplicate checks of the filter and the watchdog. The tmpfs is twice the disk limit, so that the
		// watchdog stops a step before a failed write can look like a compiler crash.
		args = append(args, "--disable-userns", "--size", strconv.FormatInt(2*s.limits.Disk, 10))
	}
	args = append(args, "--tmpfs", WorkDirectory, "--chdir", WorkDirectory)
	args = append(args, mountArguments...)
	// Executing through a file descriptor needs no path that the job or its user can access.
	return append(args, "--remount-ro", "/", "/proc/self/fd/"+programFD)
}
