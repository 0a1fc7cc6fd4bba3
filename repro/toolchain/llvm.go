package toolchain

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/repro/sandbox"
)

// listLLVMTools lists the programs that a job may name.
func listLLVMTools() []string {
	return []string{
		"llc", "opt", "clang", "clang++", "clang-cl", "flang", "lli", "FileCheck", "not", "count", "split-file",
		"ld.lld", "ld64.lld", "lld-link", "wasm-ld", "llvm-ar", "llvm-as", "llvm-cxxfilt", "llvm-diff", "llvm-dis",
		"llvm-dwarfdump", "llvm-extract", "llvm-link", "llvm-lto", "llvm-lto2", "llvm-mc", "llvm-mca", "llvm-nm",
		"llvm-objcopy", "llvm-objdump", "llvm-readelf", "llvm-readobj", "llvm-reduce", "llvm-size", "llvm-strip",
		"llvm-symbolizer", "llvm-tblgen", "mlir-opt", "mlir-translate", "obj2yaml", "yaml2obj",
	}
}

// listVersionTools returns the directory's compilers in the order in which they are asked for the version. llc and opt report
// whether they have assertions, which clang before release 19 does not.
func (b binDirectory) listVersionTools() []string {
	return slices.DeleteFunc([]string{"llc", "opt", "clang"}, func(name string) bool {
		_, present := b.findTool(name)
		return !present
	})
}

// findLLVM returns the LLVM toolchain in a directory, if it has one.
func findLLVM(ctx context.Context, directory binDirectory, probes *probeCache) ([]Toolchain, error) {
	versionTools := directory.listVersionTools()
	if len(versionTools) == 0 {
		return nil, nil
	}
	result, err := probes.lookUpVersion(ctx, directory.joinPath(versionTools[0]), probeLLVM)
	if err != nil {
		return nil, err
	}
	t := newToolchain(LLVM, result)
	clangBuild := ""
	if slices.Contains(versionTools, "clang") {
		// Only clang prints the commit. A clang that does not run is reported by the first job that uses it.
		clang, _ := probes.lookUpVersion(ctx, directory.joinPath("clang"), probeLLVM)
		clangBuild, t.Commit, t.Date = clang.Build, clang.Commit, clang.Date
	}
	if t.Commit == "" && directory.isCustom {
		t.Commit = readRevisionHeader(filepath.Dir(directory.path))
	}
	for _, name := range listLLVMTools() {
		dependencyBuilds := []string{result.Build}
		if strings.HasPrefix(name, "clang") {
			dependencyBuilds = append(dependencyBuilds, clangBuild)
		}
		tool, present := directory.findTool(name, dependencyBuilds...)
		if !present {
			continue
		}
		if !directory.isCustom && strings.HasPrefix(directory.path, "/usr/lib") {
			tool.Command = name + "-" + strconv.Itoa(t.Major)
		}
		t.Tools[name] = tool
	}
	t.Roots = directory.listRoots(ctx, probes, t.listToolPaths())
	return []Toolchain{t}, nil
}

func probeLLVM(ctx context.Context, path string) (probeResult, error) {
	output, err := runForOutput(ctx, nil, path, "--version")
	if err != nil {
		return probeResult{}, err
	}
	result, err := parseLLVMVersion(output)
	libraries, _ := probeLibraries(ctx, path)
	result.Parts = libraries.Parts
	return result, err
}

// parseLLVMVersion parses the output of --version.
func parseLLVMVersion(output string) (result probeResult, err error) {
	result.Assertions = strings.Contains(output, "with assertions") || strings.Contains(output, "+assertions")
	result.IsUnoptimized = strings.Contains(output, "DEBUG build")
	result.Commit, result.Date = parseCommit(output), parseDate(sourceDatePattern(), output)
	_, targets, _ := strings.Cut(output, "Registered Targets:\n")
	for line := range strings.Lines(targets) {
		if name, _, isTarget := strings.Cut(line, " - "); isTarget {
			result.Architectures = append(result.Architectures, strings.TrimSpace(name))
		}
	}
	result.Version, err = parseVersionAfter(output, "LLVM version ", "clang version ")
	return result, err
}

// probeLibraries has the dynamic loader list a tool's libraries, as ldd does, and returns those that belong to LLVM or
// are outside the system directories. A static program just prints its version.
func probeLibraries(ctx context.Context, path string) (probeResult, error) {
	var result probeResult
	output, _ := runForOutput(ctx, []string{"LD_TRACE_LOADED_OBJECTS=1"}, path, "--version")
	for line := range strings.Lines(output) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " => ")
		library, _, _ := strings.Cut(rest, " (0x")
		library = filepath.Clean(library)
		if filepath.IsAbs(library) &&
			(strings.HasPrefix(name, "libLLVM") || strings.HasPrefix(name, "libclang") || !sandbox.IsSystemPath(library)) {
			result.Parts = append(result.Parts, library)
		}
	}
	return result, ctx.Err()
}
