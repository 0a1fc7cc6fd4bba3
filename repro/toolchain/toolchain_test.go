package toolchain

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func mustDiscover(t testing.TB, options Options) Inventory {
	t.Helper()
	inventory, err := Discover(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return inventory
}

func mustFindToolchain(t *testing.T, options Options, name string) Toolchain {
	t.Helper()
	found, err := mustDiscover(t, options).Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// writePrefix creates an installation of shell scripts, to simulate builds that no distribution has. PREFIX in a script
// is replaced by prefix.
func writePrefix(t *testing.T, prefix string, scripts map[string]string) string {
	t.Helper()
	for name, script := range scripts {
		path := filepath.Join(prefix, name)
		script = "#!/bin/sh\n" + strings.ReplaceAll(script, "PREFIX", prefix)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(script), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	return prefix
}

const trunkLLC = `echo x >>PREFIX/probed; ` +
	`printf 'LLVM (http://llvm.org/):\n  LLVM version 99.0.0git\n  Optimized build with assertions.\n'`

func TestDiscoversHostToolchains(t *testing.T) {
	inventory := mustDiscover(t, Options{})
	var releases []int
	for _, found := range inventory.Toolchains {
		tool, present := found.Tools["llc"]
		if !present {
			continue
		}
		releases = append(releases, found.Major)
		output, err := exec.Command(tool.Command, "--version").Output()
		if err != nil || !strings.Contains(string(output), "version "+found.Version) ||
			!strings.HasPrefix(found.Version, strconv.Itoa(found.Major)+".") {
			t.Errorf("%s is %s, but %s prints %s, %v", found.Name, found.Version, tool.Command, output, err)
		}
	}
	if len(releases) < 2 || !slices.IsSorted(releases) {
		t.Errorf("LLVM releases %v, expected two or more in order", releases)
	}
	if !slices.Contains(inventory.CrossTriples, "powerpc64le-linux-gnu") || inventory.Simulators["qemu-ppc64le"].Build == "" {
		t.Errorf("cross targets %v, simulators %v", inventory.CrossTriples, slices.Sorted(maps.Keys(inventory.Simulators)))
	}
}

func TestConfiguredLLVM(t *testing.T) {
	prefix := writePrefix(t, t.TempDir(), map[string]string{
		"bin/llc": trunkLLC, "bin/FileCheck": "", "bin/lit": "", "bin/ptxas": "", "lib/libLLVM.a": "", "share/secret": "",
	})
	link := filepath.Join(t.TempDir(), "nightly")
	if err := os.Symlink(prefix, link); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{prefix, prefix + "/bin/", link} {
		inventory := mustDiscover(t, Options{Extra: []Installation{{Name: "llvm-trunk", Path: path}}})
		got := inventory.Toolchains[len(inventory.Toolchains)-1]
		tool := func(name string) Tool {
			return Tool{Path: prefix + "/bin/" + name, Command: prefix + "/bin/" + name, Build: got.Tools[name].Build}
		}
		expected := Toolchain{
			Name: "llvm-trunk", Family: LLVM, Major: 99, Version: "99.0.0git", Assertions: true,
			Tools: map[string]Tool{"llc": tool("llc"), "FileCheck": tool("FileCheck")},
			Roots: []string{prefix + "/bin", prefix + "/lib"},
		}
		if path == prefix+"/bin/" {
			expected.Roots = []string{prefix + "/bin/FileCheck", prefix + "/bin/llc"} // The parent was not given as a prefix.
		}
		if diff := cmp.Diff(expected, got); diff != "" || inventory.Simulators["ptxas"].Path != prefix+"/bin/ptxas" {
			t.Errorf("%s: ptxas %+v\n%s", path, inventory.Simulators["ptxas"], diff)
		}
	}
}

func TestConfiguredGCC(t *testing.T) {
	const gcc = `[ $1 = -v ] && printf 'Configured with: ../configure\ngcc version 99.0.1 20270101 (experimental) (GCC)\n' >&2 ` +
		`|| echo PREFIX/libexec/cc1`
	prefix := writePrefix(t, t.TempDir(), map[string]string{
		"bin/s390x-ibm-linux-gnu-gcc": gcc, "bin/s390x-ibm-linux-gnu-g++": "", "bin/s390x-ibm-linux-gnu-gcc-ar": "", "libexec/cc1": "",
	})
	options := Options{Extra: []Installation{{Name: "gcc-trunk", Path: prefix}}, CacheDir: t.TempDir()}
	first := mustFindToolchain(t, options, "gcc-trunk")
	tools := slices.Sorted(maps.Keys(first.Tools))
	if !first.Assertions || first.Major != 99 || !slices.Equal(tools, []string{"s390x-linux-gnu-gcc"}) {
		t.Errorf("without cc1plus: %+v", first)
	}
	writePrefix(t, prefix, map[string]string{"libexec/cc1": "rebuilt", "libexec/cc1plus": ""})
	second := mustFindToolchain(t, options, "gcc-trunk")
	if len(second.Tools) != 2 || second.Tools["s390x-linux-gnu-gcc"].Build == first.Tools["s390x-linux-gnu-gcc"].Build {
		t.Errorf("with cc1plus and a new cc1: %+v", second)
	}
}

func TestInvalidConfiguredPath(t *testing.T) {
	for expected, path := range map[string]string{
		"no such file":  filepath.Join(t.TempDir(), "absent"),
		"has no llc":    t.TempDir(),
		"libtinfo.so.5": writePrefix(t, t.TempDir(), map[string]string{"bin/llc": "echo cannot open libtinfo.so.5; exit 127"}),
	} {
		_, err := Discover(t.Context(), Options{Extra: []Installation{{Name: "mine", Path: path}}})
		if err == nil || !strings.Contains(err.Error(), "toolchain mine") || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestProbesAgainOnlyWhenBuildChanges(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	prefix := writePrefix(t, filepath.Join(InstallDir(), "any-name"), map[string]string{"bin/llc": trunkLLC})
	options := Options{CacheDir: filepath.Join(t.TempDir(), "new")}
	discoverBuild := func() (build string, isProbed bool) {
		build = mustFindToolchain(t, options, "llvm-99").Tools["llc"].Build
		return build, os.Remove(prefix+"/probed") == nil
	}
	first, _ := discoverBuild()
	if build, isProbed := discoverBuild(); isProbed || build != first {
		t.Errorf("unchanged: probed %v, build %s then %s", isProbed, first, build)
	}
	if err := os.WriteFile(filepath.Join(options.CacheDir, probeCacheFile), []byte(`{"cut`), 0o644); err != nil {
		t.Fatal(err)
	}
	if build, isProbed := discoverBuild(); !isProbed || build != first {
		t.Errorf("damaged cache: probed %v, build %s then %s", isProbed, first, build)
	}
	if err := os.Chtimes(prefix+"/bin/llc", time.Time{}, time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
	if build, isProbed := discoverBuild(); !isProbed || build == first {
		t.Errorf("rebuilt: probed %v, build %s then %s", isProbed, first, build)
	}
}

func TestClangHasVersionAfterLLCIsRemoved(t *testing.T) {
	prefix := writePrefix(t, t.TempDir(), map[string]string{
		"bin/llc": "echo LLVM version 15.0.6", "bin/clang": "echo clang version 15.0.6",
	})
	options := Options{Extra: []Installation{{Name: "mine", Path: prefix}}, CacheDir: t.TempDir()}
	mustFindToolchain(t, options, "mine")
	if err := os.Remove(filepath.Join(prefix, "bin", "llc")); err != nil {
		t.Fatal(err)
	}
	if got := mustFindToolchain(t, options, "mine").Version; got != "15.0.6" {
		t.Errorf("the version is %q", got)
	}
}

func TestPartialAssertionsBuildFollowsItsRelease(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	writePrefix(t, filepath.Join(InstallDir(), "a"), map[string]string{"bin/llc": "echo LLVM version 99.1.0", "bin/llvm-reduce": ""})
	writePrefix(t, filepath.Join(InstallDir(), "b"), map[string]string{
		"bin/llc": `printf 'LLVM version 99.1.0\n DEBUG build with assertions.\n Registered Targets:\n  x86-64  - 64-bit X86\n'`,
	})
	inventory := mustDiscover(t, Options{})
	partial := inventory.Toolchains[len(inventory.Toolchains)-1]
	if partial.Name != "llvm-99-assertions" || partial.Slowdown() == 1 || !slices.Equal(partial.Architectures, []string{"x86-64"}) {
		t.Errorf("the newest toolchain is %+v", partial)
	}
	for tool, expected := range map[string]string{"llc": "llvm-99-assertions", "llvm-reduce": "llvm-99", "clang": ""} {
		if companion, _ := inventory.FindCompanion(partial, tool); companion.Name != expected {
			t.Errorf("%s comes from %q, expected %q", tool, companion.Name, expected)
		}
	}
}

func TestParseIdentity(t *testing.T) {
	const hash = "0123456789abcdef0123456789abcdef01234567"
	for output, expected := range map[string]string{
		"clang version 23.0.0git (https://github.com/llvm/llvm-project.git " + hash + ")":                     hash + " 00010101",
		"Debian clang version 24.0.0 (++20261025081234+0123456789ab-1~exp1)":                                  "0123456789ab 20261025",
		"Debian clang version 19.1.7 (3~deb12u1)":                                                             " 00010101",
		`#define LLVM_REVISION R"(` + hash + `)"`:                                                             hash + " 00010101",
		"gcc version 17.0.0 20270102 (experimental) (Compiler-Explorer-Build-gcc-" + hash + "-binutils-2.44)": hash + " 20270102",
		"gcc version 17.0.0 20261020 (experimental) [trunk r17-5409-g0123456789a] (Debian 20261020-1)":        "0123456789a 20261020",
		"gcc version 12.2.0 (Debian 12.2.0-14)":                                                               " 00010101",
	} {
		if got := parseCommit(output) + " " + parseDate(sourceDatePattern(), output).Format(compactDate); got != expected {
			t.Errorf("%s: got %q, expected %q", output, got, expected)
		}
	}
}

func TestNightliesAreOrderedByDate(t *testing.T) {
	var options Options
	for name, directory := range map[string]string{"a": "nightly-20270102", "b": "nightly-20261231"} {
		prefix := writePrefix(t, filepath.Join(t.TempDir(), directory), map[string]string{"bin/llc": trunkLLC})
		options.Extra = append(options.Extra, Installation{Name: name, Path: prefix})
	}
	all := mustDiscover(t, options).Toolchains
	if older, newer := all[len(all)-2], all[len(all)-1]; older.Name != "b" || newer.Name != "a" {
		t.Errorf("%s of %s precedes %s of %s", older.Name, older.Date, newer.Name, newer.Date)
	}
}

func TestFilterByName(t *testing.T) {
	all := Inventory{Toolchains: []Toolchain{{Name: "gcc-12"}, {Name: "llvm-14"}, {Name: "llvm-19"}}}
	some, err := all.Filter([]string{"llvm-19", "gcc-12"})
	if expected := []Toolchain{{Name: "gcc-12"}, {Name: "llvm-19"}}; err != nil || !cmp.Equal(some.Toolchains, expected) {
		t.Errorf("got %+v, %v", some, err)
	}
	const expected = `unknown toolchain "llvm-7"; this machine has gcc-12, llvm-14, llvm-19`
	if _, err := all.Filter([]string{"llvm-7"}); err == nil || err.Error() != expected {
		t.Errorf("got %v, expected %s", err, expected)
	}
}

func TestGCCDriverNames(t *testing.T) {
	host := map[string]string{"amd64": "x86_64", "arm64": "aarch64", "riscv64": "riscv64"}[runtime.GOARCH]
	for program, expected := range map[string]string{
		"gcc-12":                               "gcc",
		host + "-conda-linux-gnu-gcc":          "gcc",
		host + "-redhat-linux-gcc":             "gcc",
		host + "-w64-mingw32-gcc":              host + "-w64-mingw32-gcc",
		"arm-unknown-linux-gnueabihf-gcc-15.1": "arm-linux-gnueabihf-gcc",
		"avr-gcc":                              "avr-gcc",
		"gcc-ar-12":                            "",
		"c99-gcc":                              "",
		"gccgo":                                "",
	} {
		got := ""
		if d, ok := parseDriver(program); ok {
			got = d.formatToolName("gcc")
		}
		if got != expected {
			t.Errorf("%s is %q, expected %q", program, got, expected)
		}
	}
}

func TestGCCChecks(t *testing.T) {
	for output, expected := range map[string]bool{
		"gcc version 14.2.0":                                          false,
		"gcc version 17.0.0 (experimental)":                           true,
		"--enable-checking=release gcc version 17.0.0 (experimental)": false,
		"--disable-checking gcc version 17.0.0 (experimental)":        false,
		"--enable-checking=yes,rtl gcc version 14.2.0":                true,
	} {
		if hasGCCChecking(output) != expected {
			t.Errorf("%q: expected %v", output, expected)
		}
	}
}

// The package managers are scripts here, since a test must not change the machine.
func TestInstall(t *testing.T) {
	const micromamba = `/bin/mkdir -p "$6/bin"; case "$*" in *=7*) exit 1; esac`
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	t.Setenv("PATH", writePrefix(t, t.TempDir(), map[string]string{
		"apt-cache": "echo llvm-19 llvm-19-tools clang-19 lld-19 llvm-18", "apt-get": "", "sudo": "", "micromamba": micromamba,
	}))
	for _, test := range []struct {
		name     string
		source   Source
		expected string
	}{
		{"llvm-19", AnySource, "apt-get install -y --no-install-recommends llvm-19 llvm-19-tools clang-19 lld-19\n"},
		{"llvm-19", CondaForge, "=14 llvm-tools=19 clangxx=19 lld=19\n"},
		{"llvm-18", AnySource, "--prefix " + InstallDir() + "/llvm-18 --override-channels --channel conda-forge "},
		{"llvm-18", AnySource, "llvm-18 exists"},
		{"llvm-7", AnySource, "micromamba create: exit status 1"},
		{"llvm-../..", AnySource, "name a release"},
	} {
		var log bytes.Buffer
		if err := Install(t.Context(), test.name, test.source, &log); err != nil {
			log.WriteString(err.Error())
		}
		if !strings.Contains(log.String(), test.expected) {
			t.Errorf("%s from %s: got %s, expected %s", test.name, test.source, &log, test.expected)
		}
	}
	if installed, _ := listNames(InstallDir()); !slices.Equal(installed, []string{"llvm-18", "llvm-19"}) {
		t.Errorf("installed %v, expected no directory for the failed llvm-7", installed)
	}
}

func BenchmarkDiscover(b *testing.B) {
	for _, cacheDir := range []string{b.TempDir(), ""} {
		b.Run("cached="+strconv.FormatBool(cacheDir != ""), func(b *testing.B) {
			mustDiscover(b, Options{CacheDir: cacheDir})
			for b.Loop() {
				mustDiscover(b, Options{CacheDir: cacheDir})
			}
		})
	}
}
