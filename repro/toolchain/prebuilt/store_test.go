package prebuilt

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ulikunitz/xz"

	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro/toolchain"
	"github.com/backend-triage/triagebot/repro/toolchain/prebuilt/buckettest"
)

const (
	nightlyPrefix = "clang-assertions-trunk-"
	commit        = "0123456789abcdef0123456789abcdef01234567"
	workingGCC    = `[ $1 != -v ] && exec /usr/bin/gcc "$@"; printf '\ngcc version 99.0.0 20270105 (experimental)\n'`
)

// workingLLVM is a tool that states a version of trunk, and otherwise runs the tool of its name from a real release.
var workingLLVM = llvmtest.Expand(`[ $1 != --version ] && exec /usr/lib/llvm-$OLD/bin/${0##*/} "$@"
echo 'clang version 99.0.0git (https://github.com/llvm/llvm-project.git ` + commit + `) +assertions'`)

var llvmTrunk = toolchain.PrebuiltName{Family: toolchain.LLVM}

type fixture struct {
	*testing.T
	Store
	bucket *buckettest.Bucket
}

func newFixture(t *testing.T) *fixture {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	bucket := buckettest.New(t, t.TempDir())
	return &fixture{T: t, bucket: bucket, Store: Store{URL: bucket.URL, MaxArchiveBytes: 1 << 20, MaxKeptBytes: 1 << 20}}
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) formatArchivePath(version string) string {
	return filepath.Join(f.bucket.Directory, keyPrefix+version+keySuffix)
}

// publishScript makes an archive with tar and xz. It has script at the path program, and what the commands in extra add.
func (f *fixture) publishScript(version, program, script, extra string) {
	shell := exec.Command("sh", "-ec", `mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod 755 "$1"; cd "${1%/*}"
		`+extra+`
		cd "$OLDPWD"; XZ_OPT=-0 tar -Jcf "$3" "./${1%%/*}"`, "sh", program, script, f.formatArchivePath(version))
	shell.Dir = f.TempDir()
	if output, err := shell.CombinedOutput(); err != nil {
		f.Fatalf("%v: %s", err, output)
	}
}

func (f *fixture) publishNightly(date string) {
	f.publishScript(nightlyPrefix+date, nightlyPrefix+date+"/bin/clang", workingLLVM, "ln -s clang llc")
}

func (f *fixture) findToolchain(name string) toolchain.Toolchain {
	f.Helper()
	inventory, err := toolchain.Discover(f.Context(), toolchain.Options{CacheDir: os.Getenv("XDG_DATA_HOME")})
	f.requireNoError(err)
	found, err := inventory.Find(name)
	f.requireNoError(err)
	return found
}

func (f *fixture) listEntries(name toolchain.PrebuiltName) (names []string) {
	entries, _ := os.ReadDir(name.GetVersionsDirectory())
	for _, entry := range entries {
		names = append(names, strings.TrimPrefix(entry.Name(), nightlyPrefix))
	}
	return names
}

func TestInstallAndRefresh(t *testing.T) {
	f := newFixture(t)
	for _, date := range []string{"20261231", "20270101", "20270102", "fork-20270103"} {
		f.publishNightly(date)
	}
	f.requireNoError(f.Install(t.Context(), llvmTrunk, 2))
	installed := f.findToolchain("llvm-trunk")
	if installed.FormatDate() != "2027-01-02" || installed.Commit != commit || !installed.Assertions ||
		installed.Tools["llc"].Command != llvmTrunk.GetLinkPath()+"/bin/llc" {
		t.Errorf("installed %+v", installed)
	}
	refresh := func(expectedVersion string, expectedErr error, expectedDownloadCount int) {
		t.Helper()
		version, err := f.Refresh(t.Context(), llvmTrunk)
		if version != expectedVersion || !errors.Is(err, expectedErr) || len(f.bucket.ListRanges()) != expectedDownloadCount {
			t.Fatalf("got %q and %v after %d downloads", version, err, len(f.bucket.ListRanges()))
		}
	}
	refresh("", nil, 2)

	f.publishScript(nightlyPrefix+"20270103", "top/bin/llc", `[ $1 = --version ] && echo LLVM version 99.0.0git with assertions`, "")
	refresh("", errUnusable, 3)
	refresh("", nil, 3)
	if version := readCurrentVersion(llvmTrunk); version != nightlyPrefix+"20270102" {
		t.Errorf("after a broken nightly, %q is in use", version)
	}

	f.publishNightly("20270104")
	f.MaxKeptBytes = 1 << 15
	refresh(nightlyPrefix+"20270104", nil, 4)
	if entries := f.listEntries(llvmTrunk); !slices.Equal(entries, []string{rejectedFile, "20270102", "20270104"}) {
		t.Errorf("over the quota, kept %v", entries)
	}
}

func TestInstallsEachKindOfName(t *testing.T) {
	f := newFixture(t)
	f.publishScript("clang-assertions-9.9.0", "a/bin/llc", "exit 1", "")
	f.publishScript("clang-assertions-9.10.0", "clang-assertions-9.10.0/bin/llc", workingLLVM, "")
	f.publishScript("gcc-trunk-20270105", "gcc-trunk-20270105/bin/gcc", workingGCC, "")
	f.publishScript("arm64-gcc-trunk-20270105", "gcc-trunk-20270105/aarch64-unknown-linux-gnu/bin/aarch64-unknown-linux-gnu-gcc",
		workingGCC, "mkdir -p ../aarch64-unknown-linux-gnu/bin")
	for text, tool := range map[string]string{
		"llvm-9-assertions": "llc", "gcc-trunk": "gcc", "gcc-trunk-aarch64": "aarch64-linux-gnu-gcc",
	} {
		name, _ := toolchain.ParsePrebuiltName(text)
		f.requireNoError(f.Install(t.Context(), name, 1))
		if installed := f.findToolchain(text); installed.Tools[tool].Path == "" {
			t.Errorf("%s has %v, expected %s", text, installed.Tools, tool)
		}
	}
}

func TestDownloadResumes(t *testing.T) {
	f := newFixture(t)
	f.publishNightly("20270101")
	f.bucket.CutNextDownload(100)
	ctx, cancel := context.WithCancel(t.Context())
	f.OnProgress = func(Progress) { cancel() }
	if err := f.Install(ctx, llvmTrunk, 1); !errors.Is(err, context.Canceled) || llvmTrunk.IsInstalled() {
		t.Fatalf("an interrupted installation gave %v", err)
	}
	// This response also ignores the range.
	f.bucket.CutNextDownload(200)
	f.requireNoError(f.Install(t.Context(), llvmTrunk, 1))
	if ranges := f.bucket.ListRanges(); !slices.Equal(ranges, []string{"bytes=0-", "bytes=100-", "bytes=200-"}) {
		t.Errorf("requested %v", ranges)
	}
}

func TestRefusesBadArchives(t *testing.T) {
	const version = nightlyPrefix + "20270101"
	publishHeaders := func(headers ...tar.Header) func(*fixture) {
		return func(f *fixture) {
			var compressed bytes.Buffer
			stream, err := xz.NewWriter(&compressed)
			f.requireNoError(err)
			entries := tar.NewWriter(stream)
			for _, header := range headers {
				f.requireNoError(entries.WriteHeader(&header))
			}
			f.requireNoError(errors.Join(entries.Close(), stream.Close()))
			f.requireNoError(os.WriteFile(f.formatArchivePath(version), compressed.Bytes(), 0o644))
		}
	}
	outside := t.TempDir()
	for expected, prepare := range map[string]func(*fixture){
		"has no archive named": func(*fixture) {},
		"404 Not Found":        func(f *fixture) { f.URL += "-absent" },
		"download_gigabytes":   func(f *fixture) { f.publishNightly("20270101"); f.MaxArchiveBytes = 10 },
		"exceeds 1.0 MiB":      func(f *fixture) { f.publishScript(version, "a/bin/llc", workingLLVM, "head -c 2M /dev/zero >big") },
		"without assertions":   func(f *fixture) { f.publishScript(version, "a/bin/llc", llvmtest.Expand(`exec llc-$OLD "$@"`), "") },
		"no compiler":          func(f *fixture) { f.publishScript(version, "a/bin/gcc", workingGCC, "") },
		"was not downloaded":   func(f *fixture) { f.requireNoError(os.MkdirAll(llvmTrunk.GetLinkPath(), 0o755)) },
		"is outside":           publishHeaders(tar.Header{Name: "../file"}),
		"path escapes": publishHeaders(tar.Header{Name: "a", Typeflag: tar.TypeSymlink, Linkname: outside},
			tar.Header{Name: "a/file"}),
		"no single directory": publishHeaders(tar.Header{Name: "a", Typeflag: tar.TypeSymlink, Linkname: "/usr"}),
		"is unusable": func(f *fixture) {
			f.publishNightly("20270101")
			content, err := os.ReadFile(f.formatArchivePath(version))
			f.requireNoError(err)
			content[len(content)-28] ^= 1 // This is in the checksum.
			f.requireNoError(os.WriteFile(f.formatArchivePath(version), content, 0o644))
		},
	} {
		f := newFixture(t)
		prepare(f)
		err := f.Install(t.Context(), llvmTrunk, 1)
		remaining := slices.DeleteFunc(f.listEntries(llvmTrunk), func(name string) bool { return name == rejectedFile })
		if written, _ := os.ReadDir(outside); err == nil || !strings.Contains(err.Error(), expected) || len(remaining)+len(written) > 0 {
			t.Errorf("got %v and files %v %v, expected %q", err, remaining, written, expected)
		}
	}
}

func TestUnpackingDropsUnsafeAndUnusedFiles(t *testing.T) {
	f := newFixture(t)
	f.publishScript(nightlyPrefix+"20270101", "a/bin/llc", workingLLVM, `chmod u+s llc; ln llc opt; mkfifo pipe; ln -s /etc ../include
		ln -s ../../../.. up; mkdir -p ../lib/clang; touch ../lib/libLLVMCore.a ../lib/clang/libclang_rt.a`)
	f.requireNoError(f.Install(t.Context(), llvmTrunk, 1))
	output, err := exec.Command("find", llvmTrunk.GetLinkPath()+"/", "!", "-type", "d", "-printf", "%P:%m\n").Output()
	files := slices.Sorted(strings.FieldsSeq(string(output)))
	if err != nil || !slices.Equal(files, []string{"bin/llc:755", "bin/opt:755", "lib/clang/libclang_rt.a:644"}) {
		t.Errorf("installed %v, %v", files, err)
	}
}

func TestHistoryThinsOutWithAge(t *testing.T) {
	const dayCount, keptCount = 120, 10
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	var versions []string
	for day := range dayCount {
		versions = append(versions, nightlyPrefix+start.AddDate(0, 0, day).Format("20060102"))
		if index, _ := findLeastValuable(versions); len(versions) > keptCount {
			versions = slices.Delete(versions, index, index+1)
		}
	}
	var ages []int
	for _, version := range versions {
		ages = append(ages, dayCount-1-int(toolchain.ParseNightlyDate(version).Sub(start).Hours()/24))
	}
	if ages[0] != dayCount-1 || ages[1] < dayCount/4 || ages[keptCount-3] > 4 || ages[keptCount-2] != 1 {
		t.Errorf("the kept nightlies are %v days old", ages)
	}
}
