package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backend-triage/triagebot/repro"
)

// writeTree creates files below directory. A content of "-> TARGET" creates a symlink.
func writeTree(t *testing.T, directory string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(directory, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Chmod(filepath.Dir(path), 0o755))
		if target, isSymlink := strings.CutPrefix(content, "-> "); isSymlink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(content), 0o644), os.Chmod(path, 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestOperatorDirectoriesUnderUsrAreHidden(t *testing.T) {
	// These exist on every Debian host.
	const script = "for path in /usr/include /usr/local /usr/local/share /usr/src /usr/share/doc; do test ! -e $path || echo $path; done"
	newForBuild := func(limits Limits) (*Sandbox, error) { return NewForBuild(limits) }
	for name, newSandbox := range map[string]func(Limits) (*Sandbox, error){"New": New, "NewForBuild": newForBuild} {
		sandbox, err := newSandbox(DefaultLimits())
		if err != nil {
			t.Fatal(err)
		}
		outcome, err := sandbox.Run(t.Context(), newJob(newShellStep(script)), nil)
		if err != nil || outcome.Last().Stdout != "/usr/include\n" {
			t.Errorf("%s: got %+v, %v; expected only /usr/include", name, outcome, err)
		}
	}
}

func TestBuildSandboxRunsCMake(t *testing.T) {
	sandbox, err := NewForBuild(DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	job := newJob(newStep("/usr/bin/cmake", "-G", "Ninja", "-B", "build"))
	job.Files = []repro.File{{Name: "CMakeLists.txt", Content: "cmake_minimum_required(VERSION 3.10)\nproject(empty NONE)\n"}}
	if outcome, err := sandbox.Run(t.Context(), job, nil); err != nil || !outcome.Last().OK() {
		t.Errorf("got %+v, %v; expected cmake to find its modules", outcome, err)
	}
}

func TestRootResolvesThroughSymlinksAndHidesSiblings(t *testing.T) {
	directory := createPublicDirectory(t)
	writeTree(t, directory, map[string]string{
		"bin/tool": "-> ../current/tool", "current": "-> " + directory + "/v1", "v1/tool": "content\n",
		"bin/secret": "secret", "v1/secret": "secret", "bin/shell": "-> /bin/sh",
	})
	script := "cd " + directory + "; cat bin/tool; realpath bin/tool; find . -name secret; bin/shell -c 'echo shell'"
	exit := runJob(t, newJob(newShellStep(script)), directory+"/bin/tool", directory+"/bin/shell", directory+"/v1/tool").Last()
	checkExit(t, exit, repro.Exit{Stdout: "content\n" + directory + "/v1/tool\nshell\n"})
}

func TestIsSystemPath(t *testing.T) {
	directory := t.TempDir()
	writeTree(t, directory, map[string]string{"shell": "-> /bin/sh", "loop": "-> loop"})
	for path, expected := range map[string]bool{
		"/bin/sh": true, "/usr/bin/cc": true, "/usr/aarch64-linux-gnu/lib": true,
		"/usr": false, "/usr/local/bin": false, "/usr/lib/../src": false, "/usr/library": false,
		directory + "/shell": false, directory + "/loop": false,
	} {
		if got := IsSystemPath(path); got != expected {
			t.Errorf("IsSystemPath(%q) = %v, expected %v", path, got, expected)
		}
	}
}

func TestDriverFilesIncludeOnlyLibraries(t *testing.T) {
	directory := t.TempDir()
	job := newCompileJob("int entry;", "-shared", "-Wl,-rpath,$ORIGIN/../llvm", "-o", "driver.so")
	job.Collect = []string{"driver.so"}
	writeTree(t, directory, map[string]string{
		"etc/ld.so.conf":               "include /etc/ld.so.conf.d/*.conf\n",
		"etc/ld.so.conf.d/nvidia.conf": "# NVIDIA\n/usr/lib\n" + directory + "/nvidia/ # driver\n",
		"etc/OpenCL/vendors/pocl.icd":  directory + "/lib/libpocl.so.2\n",
		"nvidia/libcuda.so.1":          "-> libcuda.so.580.1",
		"nvidia/libcuda.so.580.1":      "",
		"nvidia/libdangling.so":        "-> absent",
		"nvidia/license.key":           "",
		"lib/libpocl.so.2":             runJob(t, job).Files[0].Content,
		"lib/application/token":        "",
		"llvm/libLLVM.so.19":           "",
		"share/pocl/kernel.bc":         "",
	})
	got := listDriverFiles(findLibraryDirectories(directory + "/etc"))
	for i := range got {
		got[i] = strings.TrimPrefix(got[i], directory+"/")
	}
	expected := []string{"lib/libpocl.so.2", "llvm/libLLVM.so.19", "nvidia/libcuda.so.1", "nvidia/libcuda.so.580.1", "share/pocl"}
	if diff := cmp.Diff(expected, got); diff != "" {
		t.Errorf("driver files (-expected +got):\n%s", diff)
	}
}
