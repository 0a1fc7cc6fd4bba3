package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// systemDirectories matches the directories that every job can read: the distribution's programs, libraries and headers.
// It is an allowlist, because operators keep applications and secrets in /usr/local, /usr/src, /usr/etc and /usr/share.
var systemDirectories = []string{
	"/bin", "/lib", "/lib32", "/lib64", "/etc/alternatives",
	"/usr/bin", "/usr/include", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libx32", "/usr/libexec",
	// The binutils and C libraries of cross compilers.
	"/usr/*-linux", "/usr/*-linux-*", "/usr/*-elf", "/usr/*-eabi*", "/usr/*-none", "/usr/*-amdhsa", "/usr/*-mingw32*", "/usr/avr",
	// Data that compilers, simulators and the C++ library load.
	"/usr/share/clc", "/usr/share/wasi-sysroot", "/usr/share/nodejs", "/usr/share/icu", "/usr/share/zoneinfo",
}

// buildToolData matches the data directories of the distribution's build tools.
var buildToolData = []string{
	"/usr/share/aclocal*", "/usr/share/autoconf*", "/usr/share/automake*", "/usr/share/awk", "/usr/share/bison", "/usr/share/cmake*",
	"/usr/share/gettext*", "/usr/share/git-core", "/usr/share/libtool", "/usr/share/meson", "/usr/share/misc", "/usr/share/perl*",
	"/usr/share/pkgconfig", "/usr/share/python*", "/usr/share/texinfo",
}

// isInSystemDirectory reports whether path or one of its ancestors matches systemDirectories. It follows no symlinks.
func isInSystemDirectory(path string) bool {
	return slices.ContainsFunc(systemDirectories, func(pattern string) bool {
		if !strings.Contains(pattern, "*") {
			return isWithin(path, pattern)
		}
		for ancestor := path; ancestor != filepath.Dir(ancestor); ancestor = filepath.Dir(ancestor) {
			if isMatch, _ := filepath.Match(pattern, ancestor); isMatch { // The patterns are valid.
				return true
			}
		}
		return false
	})
}

// buildSystemArguments returns bubblewrap's options for the files that every job has.
func buildSystemArguments(hasGPU bool) []string {
	args := []string{
		"--proc", "/proc",
		// /dev/zero and /dev/shm are omitted, because both provide memory that the watchdog cannot measure.
		"--dev-bind", "/dev/null", "/dev/null",
		"--dev-bind", "/dev/urandom", "/dev/urandom",
		"--symlink", "/proc/self/fd/0", "/dev/stdin",
		"--symlink", "/proc/self/fd/1", "/dev/stdout",
		"--symlink", "/proc/self/fd/2", "/dev/stderr",
	}
	// NVIDIA's driver names its threads through /proc/self/task/TID/comm, and cuInit fails if it cannot.
	if !hasGPU {
		args = append(args, "--remount-ro", "/proc")
	}
	for _, path := range expandPatterns(systemDirectories...) {
		if content, err := os.Readlink(path); err == nil {
			args = append(args, "--symlink", content, path)
		} else {
			args = append(args, "--ro-bind-try", path, path)
		}
	}
	return args
}

// expandPatterns returns the existing paths that match any of the glob patterns, sorted and without duplicates.
func expandPatterns(patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // An invalid pattern matches nothing.
		paths = append(paths, matches...)
	}
	slices.Sort(paths)
	return slices.Compact(slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	}))
}
