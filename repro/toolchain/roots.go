package toolchain

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro/sandbox"
)

// The files of a shared prefix that belong to a toolchain, by name.
var (
	// helperProgramPattern matches the programs and configuration files that a compiler driver looks for in its own directory.
	helperProgramPattern = lazyregexp.New(`^(?:(?:\w+-){0,4}(?:ld|ld\.(?:bfd|gold|lld|mold)|lld|as|ar|nm|ranlib|objcopy|gcc|g\+\+|cpp)` +
		`(?:-[\d.]+)?|clang(?:\+\+|-\d+|-offload-\w+|-linker-wrapper)?|(?:[\w.-]+-)?clang(?:\+\+)?\.cfg|\w+(?:-\w+)?-linux-\w+\.cfg)$`)
	// runtimeLibraryPattern matches the libraries that a compiler loads or links into a program.
	runtimeLibraryPattern = lazyregexp.New(`^(?:lib(?:stdc\+\+(?:fs|exp)?|supc\+\+|gcc_s|(?:a|hwa|l|t|ub)san|atomic|gomp|omp|itm|` +
		`quadmath|ssp(?:_nonshared)?|c\+\+(?:abi|experimental)?|unwind|LTO|bfd|opcodes|ctf|sframe)(?:-[\w.-]+)?\.(?:a|so[.\d]*)|` +
		`lib(?:a|hwa|l|t)san_preinit\.o|lib(?:sanitizer|gomp|itm)\.spec|LLVMgold\.so)$`)
	// resourceDirectories matches the directories that hold only a compiler's or a build tool's own files.
	resourceDirectories = []string{
		"lib*/gcc", "lib*/clang", "lib*/bfd-plugins", "lib*/ldscripts",
		"include/c++", "include/*-*/c++", "share/cmake-*",
	}
)

// isSharedPrefix reports whether prefix is a directory in which unrelated software is installed side by side.
func isSharedPrefix(prefix string) bool {
	home, _ := os.UserHomeDir() // Without a home directory, the other conditions still apply.
	return prefix == home || slices.Contains([]string{"/", "/home"}, filepath.Dir(prefix)) ||
		slices.Contains([]string{"local", ".local"}, filepath.Base(prefix))
}

// ListRoots returns the paths outside the sandbox's system directories that a job needs in order to run programs.
func ListRoots(ctx context.Context, programs []string) []string {
	return binDirectory{}.listRoots(ctx, loadProbeCache(""), programs)
}

// listRoots returns the paths outside the sandbox's system directories that a job needs in order to run programs.
// A dedicated prefix contributes whole directories. Any other prefix contributes only the toolchain's own files.
func (b binDirectory) listRoots(ctx context.Context, probes *probeCache, programs []string) []string {
	var roots, binDirectories []string
	if b.isDedicated {
		roots = listDedicatedRoots(filepath.Dir(b.path))
	}
	isListed := func(path string) bool {
		return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
	}
	addRoots := func(paths ...string) {
		for _, path := range paths {
			if !isListed(path) && !sandbox.IsSystemPath(path) {
				roots = append(roots, path)
			}
		}
	}
	// Resolving the directory once saves several system calls for each program in it.
	isSystemBin := sandbox.IsSystemPath(b.path)
	for _, program := range programs {
		if isSystemBin && filepath.Dir(program) == b.path && !isSymlink(program) || sandbox.IsSystemPath(program) {
			continue
		}
		target, err := filepath.EvalSymlinks(program)
		if err != nil {
			continue // The program was removed during discovery.
		}
		// A driver looks for its files both beside the path that started it and beside the symlink's target.
		for _, path := range []string{program, target} {
			if b := filepath.Dir(path); !isListed(b) && !slices.Contains(binDirectories, b) {
				binDirectories = append(binDirectories, b)
			}
		}
		if target != program {
			roots = append(roots, program) // The sandbox recreates each symlink between program and target.
		}
		addRoots(program)
		addRoots(probes.lookUpLibraries(ctx, target).Parts...)
	}
	for _, b := range slices.DeleteFunc(binDirectories, sandbox.IsSystemPath) {
		addRoots(listSharedRoots(b)...)
	}
	slices.Sort(roots)
	return slices.DeleteFunc(slices.Compact(roots), sandbox.IsSystemPath)
}

// listDedicatedRoots returns the directories of prefix that compilers read.
func listDedicatedRoots(prefix string) []string {
	return listEntries(prefix, func(name string) bool {
		return slices.Contains([]string{"bin", "lib", "lib32", "lib64", "libexec", "include"}, name) || isTriple(name)
	})
}

// listSharedRoots returns the toolchain files in binDirectory and, if it is named bin, in its parent.
func listSharedRoots(binDirectory string) []string {
	roots := listEntries(binDirectory, helperProgramPattern().MatchString)
	if filepath.Base(binDirectory) != "bin" {
		return roots
	}
	prefix := filepath.Dir(binDirectory)
	// A name such as "node-v22-linux-x64" resembles a triple, so a target directory must also have a linker or a compiler.
	roots = append(roots, listEntries(prefix, func(name string) bool {
		return isTriple(name) && len(matchPaths(binDirectory, name+"-ld", name+"-gcc")) > 0
	})...)
	for _, directory := range matchPaths(prefix, "lib", "lib32", "lib64", "lib/*-linux-*") {
		roots = append(roots, listEntries(directory, runtimeLibraryPattern().MatchString)...)
	}
	return append(roots, matchPaths(prefix, resourceDirectories...)...)
}

// listEntries returns the paths of the entries of directory whose names are selected, except for dangling symlinks.
func listEntries(directory string, isSelected func(name string) bool) []string {
	var paths []string
	names, _ := listNames(directory) // An unreadable directory contributes nothing.
	for _, name := range names {
		if path := filepath.Join(directory, name); isSelected(name) && pathExists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// matchPaths returns the paths below directory that match the relative glob patterns, except for dangling symlinks.
func matchPaths(directory string, patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(directory), pattern) // An invalid pattern matches nothing.
		for _, name := range names {
			if path := filepath.Join(directory, name); pathExists(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func isSymlink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// isTriple reports whether name has the form of a target triple, as does the directory of a cross gcc's binutils and libc.
func isTriple(name string) bool {
	return strings.Contains(name, "-linux-") || strings.HasSuffix(name, "-elf") || strings.HasSuffix(name, "-eabi") ||
		strings.HasSuffix(name, "-none") || strings.HasSuffix(name, "-amdhsa") || name == "avr"
}
