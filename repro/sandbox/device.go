package sandbox

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// buildDeviceArguments returns bubblewrap's options that add a device with the given files under /dev.
// A device without files, such as pocl's, is the CPU.
func buildDeviceArguments(files []string) []string {
	readable := []string{"/etc/OpenCL/vendors", "/etc/ld.so.cache", "/sys/devices/system/cpu"}
	if len(files) > 0 {
		readable = append(readable, "/sys/devices", "/sys/bus/pci", "/sys/class", "/sys/dev/char", "/sys/module")
	}
	var args []string
	for _, path := range readable {
		args = append(args, "--ro-bind-try", path, path)
	}
	for _, file := range files {
		args = append(args, "--dev-bind", file, file)
	}
	return args
}

// listDriverRoots returns the libraries and data of the GPU and OpenCL drivers that the host has installed.
func listDriverRoots() []string {
	directories := slices.DeleteFunc(findLibraryDirectories("/etc"), func(directory string) bool { return !isWithin(directory, "/usr") })
	fixedRoots := expandPatterns("/opt/rocm", "/usr/share/libdrm", "/usr/share/drirc.d", "/usr/share/pocl")
	return append(listDriverFiles(directories), fixedRoots...)
}

// findLibraryDirectories returns the directories from which a driver can be loaded, according to the files in
// configDirectory: the dynamic loader's search path, and the directory and RUNPATH of each OpenCL ICD.
func findLibraryDirectories(configDirectory string) []string {
	directories := readAbsolutePaths(configDirectory+"/ld.so.conf", configDirectory+"/ld.so.conf.d/*.conf")
	for _, library := range readAbsolutePaths(configDirectory + "/OpenCL/vendors/*.icd") {
		directories = append(append(directories, filepath.Dir(library)), readRunPath(library)...)
	}
	return directories
}

// listDriverFiles returns the shared libraries and driver plugins in directories, and none of their other files.
func listDriverFiles(directories []string) []string {
	var patterns []string
	for _, directory := range slices.DeleteFunc(slices.Clone(directories), IsSystemPath) {
		for _, name := range []string{"lib*.so", "lib*.so.[0-9]*", "clang", "gallium-pipe", "intel-opencl", "pocl", "../share/pocl"} {
			patterns = append(patterns, filepath.Join(directory, name))
		}
	}
	return expandPatterns(patterns...)
}

// readAbsolutePaths returns the lines that are absolute paths from the files that match patterns.
func readAbsolutePaths(patterns ...string) []string {
	var paths []string
	for _, file := range expandPatterns(patterns...) {
		content, _ := os.ReadFile(file) // The loader ignores an unreadable file too.
		for line := range strings.Lines(string(content)) {
			line, _, _ = strings.Cut(line, "#")
			if path := strings.TrimSpace(line); filepath.IsAbs(path) {
				paths = append(paths, filepath.Clean(path))
			}
		}
	}
	return paths
}

// readRunPath returns the directories in the RUNPATH and RPATH of library, or nil if it is not a readable ELF file.
func readRunPath(library string) []string {
	file, err := elf.Open(library)
	if err != nil {
		return nil
	}
	defer file.Close()
	var directories []string
	for _, tag := range []elf.DynTag{elf.DT_RUNPATH, elf.DT_RPATH} {
		values, _ := file.DynString(tag) // The loader cannot use a damaged dynamic section either.
		for _, directory := range filepath.SplitList(strings.Join(values, ":")) {
			directories = append(directories, filepath.Clean(strings.ReplaceAll(directory, "$ORIGIN", filepath.Dir(library))))
		}
	}
	return directories
}
