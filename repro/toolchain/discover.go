package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Options configures [Discover].
type Options struct {
	// Extra lists toolchains outside the default directories. Each replaces a discovered toolchain of the same name.
	Extra []Installation
	// CacheDir is the directory of the probe cache. If it is empty, the compilers are probed on every call.
	CacheDir string
}

// Installation is a configured toolchain. Path is an installation prefix or build tree that contains bin, or that bin
// directory.
type Installation struct {
	Name, Path string
}

// InstallDir returns the directory whose subdirectories [Discover] treats as toolchains, or "" if the user has no home
// directory.
func InstallDir() string {
	data := os.Getenv("XDG_DATA_HOME")
	if home, err := os.UserHomeDir(); data == "" && err == nil {
		data = filepath.Join(home, ".local", "share")
	}
	if data == "" {
		return ""
	}
	return filepath.Join(data, "triagebot", "toolchains")
}

// Discover returns the host's inventory. A compiler that does not report its version is omitted, or is an error if
// options.Extra names it.
func Discover(ctx context.Context, options Options) (Inventory, error) {
	directories, err := findBinDirectories(options.Extra)
	if err != nil {
		return Inventory{}, err
	}
	probes := loadProbeCache(options.CacheDir)
	found := make([][]Toolchain, len(directories))
	var group errgroup.Group
	for i, directory := range directories {
		group.Go(func() (err error) {
			found[i], err = directory.findToolchains(ctx, probes)
			return err
		})
	}
	if err := group.Wait(); err != nil || ctx.Err() != nil {
		return Inventory{}, cmp.Or(ctx.Err(), err)
	}
	inv := Inventory{Simulators: findSimulators(ctx, directories, probes), GOARCH: runtime.GOARCH}
	if index := slices.IndexFunc(directories, func(b binDirectory) bool { return b.path == systemBin }); index >= 0 {
		if binutils, isInstalled := findBinutils(ctx, directories[index], probes); isInstalled {
			inv.addToolchain(binutils)
		}
	}
	if err := ctx.Err(); err != nil {
		return Inventory{}, err
	}
	probes.save()

	for i, directory := range directories {
		for _, t := range found[i] {
			if t.Date.IsZero() {
				t.Date = ParseNightlyDate(filepath.Base(filepath.Dir(directory.path)))
			}
			inv.addToolchain(t)
		}
		if directory.path == systemBin {
			inv.CrossTriples, inv.Linkers = listCrossTriples(found[i]), computeLinkersBuildID(directory)
		}
	}
	slices.SortFunc(inv.Toolchains, Compare)
	return inv, nil
}

// addToolchain adds t unless the inventory has a toolchain of the same name. If only t has assertions and its name was not
// configured, it is added with the suffix "-assertions".
func (inv *Inventory) addToolchain(t Toolchain) {
	earlier, err := inv.Find(t.Name)
	switch {
	case err != nil:
		inv.Toolchains = append(inv.Toolchains, t)
	case t.Assertions && !earlier.Assertions && t.Name == t.formatReleaseName():
		t.Name += assertionsSuffix
		inv.addToolchain(t)
	}
}

// findToolchains returns the toolchains in the directory. A configured directory has at most one.
func (b binDirectory) findToolchains(ctx context.Context, probes *probeCache) ([]Toolchain, error) {
	llvm, llvmErr := findLLVM(ctx, b, probes)
	// The gcc in the prefix of a conda-forge clang is only used for linking.
	if len(llvm) > 0 && b.isCustom {
		return b.applyConfiguredName(llvm), nil
	}
	gcc, gccErr := findGCC(ctx, b, probes)
	if err := cmp.Or(llvmErr, gccErr); b.isConfigured && err != nil {
		return nil, fmt.Errorf("toolchain %s: %w", b.name, err)
	}
	if b.isConfigured && len(gcc) == 0 && len(findSimulators(ctx, []binDirectory{b}, probes)) == 0 {
		return nil, fmt.Errorf("toolchain %s: %s has no llc, opt, clang or gcc", b.name, b.path)
	}
	return b.applyConfiguredName(append(llvm, gcc...)), nil
}

// applyConfiguredName returns only the newest toolchain, under the configured name, if the directory has one.
func (b binDirectory) applyConfiguredName(found []Toolchain) []Toolchain {
	if b.name == "" || len(found) == 0 {
		return found
	}
	newest := slices.MaxFunc(found, func(a, b Toolchain) int { return a.Major - b.Major })
	newest.Name = b.name
	return []Toolchain{newest}
}

func newToolchain(family Family, result probeResult) Toolchain {
	t := Toolchain{
		Family: family, Version: result.Version, Assertions: result.Assertions, Commit: result.Commit, Date: result.Date,
		IsUnoptimized: result.IsUnoptimized, Architectures: result.Architectures, Tools: map[string]Tool{},
	}
	t.Major = parseVersion(t)[0]
	t.Name = t.formatReleaseName()
	return t
}

func (t Toolchain) formatReleaseName() string { return string(t.Family) + "-" + strconv.Itoa(t.Major) }

// NewRemote returns a toolchain of a remote service. ids maps each tool's name to its ID there, which is stored as its
// Path.
func NewRemote(name string, family Family, version string, assertions bool, ids map[string]string) Toolchain {
	t := newToolchain(family, probeResult{Version: version, Assertions: assertions})
	t.Name = name
	for tool, id := range ids {
		t.Tools[tool] = Tool{Path: id}
	}
	return t
}

func listCrossTriples(found []Toolchain) []string {
	triples := map[string]bool{}
	for _, t := range found {
		for name := range t.Tools {
			if triple, isCross := strings.CutSuffix(name, "-gcc"); isCross {
				triples[triple] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(triples))
}

func computeLinkersBuildID(system binDirectory) string {
	var paths []string
	for _, name := range system.programs {
		if _, isDriver := parseDriver(name); isDriver || strings.HasSuffix(name, "-ld") || strings.HasPrefix(name, "ld.") {
			paths = append(paths, system.joinPath(name))
		}
	}
	return computeBuildID(paths...)
}

// findSimulators returns the programs that run or check compiled code. For each name, the first directory takes precedence.
func findSimulators(ctx context.Context, directories []binDirectory, probes *probeCache) map[string]Tool {
	found := map[string]Tool{}
	for _, directory := range directories {
		for _, program := range directory.programs {
			name := strings.TrimSuffix(program, "-static")
			if _, seen := found[name]; seen || !isSimulator(name) {
				continue
			}
			if tool, ok := directory.findTool(program); ok {
				tool.Roots = directory.listRoots(ctx, probes, []string{tool.Path})
				found[name] = tool
			}
		}
	}
	return found
}

func isSimulator(name string) bool {
	if machine, isQEMU := strings.CutPrefix(name, "qemu-"); isQEMU {
		// The other programs of QEMU are qemu-system-*, qemu-pr-helper and the like.
		return !strings.Contains(machine, "-") && !slices.Contains([]string{"img", "io", "nbd", "ga", "edid", "keymap"}, machine)
	}
	// cc is the host's default C compiler, and is only used to build the kernel launcher.
	return slices.Contains([]string{"ptxas", "spirv-val", "node", "triagebot-amdgpu", "cc", "clang_delta"}, name)
}
