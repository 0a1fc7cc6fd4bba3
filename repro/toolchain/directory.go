package toolchain

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const systemBin = "/usr/bin"

// binDirectory is a directory of programs.
type binDirectory struct {
	// path has its symlinks resolved, so it keeps naming the same build when a symlink is updated.
	path string
	// name is that of a configured or downloaded toolchain, and otherwise empty.
	name string
	// isConfigured is set for a directory from the settings, which must have a working toolchain.
	isConfigured bool
	// stablePath, if set, is a path of the directory that stays the same from one nightly to the next.
	stablePath string
	// isCustom is set for a directory that is not one of the system's.
	isCustom bool
	// isDedicated is set if the parent of path was given as a toolchain's prefix, and is not shared with other software.
	isDedicated bool
	programs    []string
}

// findBinDirectories returns the directories to search. Of two toolchains with the same name, the one in the earlier directory
// is used.
func findBinDirectories(extra []Installation) ([]binDirectory, error) {
	var directories []binDirectory
	for _, installation := range extra {
		bin := filepath.Join(installation.Path, "bin")
		isPrefix := pathExists(bin)
		if !isPrefix {
			bin = installation.Path
		}
		directory, err := openBinDirectory(bin)
		if err != nil {
			return nil, fmt.Errorf("toolchain %s: %w", installation.Name, err)
		}
		directory.name, directory.isCustom, directory.isConfigured = installation.Name, true, true
		directory.isDedicated = isPrefix && directory.hasOwnPrefix()
		directories = append(directories, directory)
	}
	// Debian and Alpine, Fedora, and Gentoo each have their own layout for parallel releases.
	system := slices.Concat(listBinPaths("/usr/lib", "llvm"), listBinPaths("/usr/lib64", "llvm"), listBinPaths("/usr/lib/llvm", ""),
		[]string{systemBin, "/usr/local/bin", "/usr/local/cuda/bin", "/usr/lib/cvise", "/usr/libexec/cvise"})
	for i, bin := range slices.Concat(system, listBinPaths(InstallDir(), "")) {
		if directory, err := openBinDirectory(bin); err == nil {
			directory.isCustom = i >= len(system)
			directory.isDedicated = directory.isCustom && directory.hasOwnPrefix()
			if name, isPrebuilt := ParsePrebuiltName(filepath.Base(filepath.Dir(bin))); isPrebuilt && name.IsInstalled() {
				directory.name, directory.stablePath = name.String(), bin
			}
			directories = append(directories, directory)
		}
	}
	return directories, nil
}

func listBinPaths(dir, prefix string) []string {
	var bins []string
	names, _ := listNames(dir) // Most of these directories exist on only one distribution.
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			bins = append(bins, filepath.Join(dir, name, "bin"))
		}
	}
	return bins
}

func openBinDirectory(bin string) (directory binDirectory, err error) {
	bin, err = filepath.Abs(bin)
	if err != nil {
		return directory, err
	}
	directory.path, err = filepath.EvalSymlinks(bin)
	if err != nil {
		return directory, err
	}
	directory.programs, err = listNames(directory.path)
	return directory, err
}

// listNames returns the sorted names in a directory.
func listNames(dir string) ([]string, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (b binDirectory) hasOwnPrefix() bool {
	return filepath.Base(b.path) == "bin" && !isSharedPrefix(filepath.Dir(b.path))
}

func (b binDirectory) joinPath(program string) string {
	return filepath.Join(b.path, program)
}

// findTool returns a program of this directory. Its build ID includes dependencyBuilds.
func (b binDirectory) findTool(program string, dependencyBuilds ...string) (Tool, bool) {
	if _, listed := slices.BinarySearch(b.programs, program); !listed {
		return Tool{}, false
	}
	path := b.joinPath(program)
	build := computeBuildID(path)
	tool := Tool{Path: path, Command: program, Build: hashText(build + strings.Join(dependencyBuilds, ""))}
	if b.isCustom {
		tool.Command = filepath.Join(cmp.Or(b.stablePath, b.path), program)
	}
	return tool, build != ""
}
