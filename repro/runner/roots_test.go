package runner

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// installClang copies the system's oldest clang into prefix, with the layout of "make install" and one extra header.
func installClang(t *testing.T, prefix string) {
	t.Helper()
	clang, err := os.ReadFile(listToolchainsWith(t, newHost(t), "clang")[0].Tools["clang"].Path)
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, prefix+"/bin/clang-99", string(clang))
	if err := os.Symlink("clang-99", prefix+"/bin/clang"); err != nil {
		t.Fatal(err)
	}
	resourceDirectory, err := exec.Command(prefix+"/bin/clang", "-print-resource-dir").Output()
	if err != nil || !strings.HasPrefix(string(resourceDirectory), prefix) {
		t.Fatalf("resource directory %q, %v; expected one below %s", resourceDirectory, err, prefix)
	}
	writeFile(t, strings.TrimSpace(string(resourceDirectory))+"/include/resource.h", "resource_header\n")
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
		t.Fatal(err)
	}
}

func TestJobReadsOnlyToolchainFilesOfSharedPrefix(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	directory := t.TempDir()
	source := "#include <resource.h>\n"
	for _, prefix := range []string{directory + "/local", directory + "/application"} {
		installClang(t, prefix)
		for _, name := range []string{
			"token", "bin/deploy.sh", "lib/libprivate.so", "lib/app/token", "lib/x86_64-linux-gnu/token", "libexec/token",
			"include/token.h", "share/token", "app-linux-x64/token",
		} {
			writeFile(t, prefix+"/"+name, "")
			source += `#if __has_include("` + prefix + "/" + name + "\")\n#error " + name + " is readable\n#endif\n"
		}
	}
	writeFile(t, directory+"/flat/token", "")
	source += `#if __has_include("` + directory + "/flat/token\")\n#error flat/token is readable\n#endif\n"
	if err := os.Symlink("../application/bin/clang", directory+"/flat/clang"); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"local", "application/bin", "flat"} {
		host := newHost(t, toolchain.Installation{Name: "llvm-own", Path: directory + "/" + path})
		outcome, err := host.Run(t.Context(), repro.Job{
			Files: []repro.File{{Name: "a.c", Content: source}},
			Steps: []repro.Step{{Toolchain: "llvm-own", Tool: "clang", Args: []string{"-E", "a.c"}}},
		})
		if err != nil || !outcome.Last().OK() || !strings.Contains(outcome.Last().Stdout, "resource_header") {
			t.Errorf("path %q: got %+v, %v", path, outcome, err)
		}
	}
}

func TestSimulatorInSharedPrefixLoadsItsLibrary(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	prefix := t.TempDir() + "/local"
	writeFile(t, prefix+"/lib/library.c", "int status(void) { return 42; }")
	writeFile(t, prefix+"/bin/main.c", "int status(void); int main(void) { return status(); }")
	build := exec.Command("sh", "-ec", `cc -shared -fPIC lib/library.c -o lib/libstatus.so
		cc bin/main.c -Llib -lstatus -Wl,-rpath,'$ORIGIN/../lib' -o bin/ptxas`)
	build.Dir = prefix
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the simulator: %v: %s", err, output)
	}
	host := newHost(t, toolchain.Installation{Name: "cuda", Path: prefix})
	outcome, err := host.Run(t.Context(), repro.Job{Steps: []repro.Step{{Tool: "ptxas"}}})
	if err != nil || outcome.Last().Status != 42 {
		t.Errorf("got %+v, %v; expected status 42", outcome, err)
	}
}

func TestLibraryPathListsDirectoriesOfSingleLibraries(t *testing.T) {
	got := buildLibraryPath([]string{
		"/usr/local/bin/gcc", "/usr/local/lib64/libasan.so.8", "/usr/local/lib64/libstdc++.so", "/opt/gcc/lib",
	})
	if expected := "LD_LIBRARY_PATH=/usr/local/lib64:/opt/gcc/lib"; len(got) != 1 || got[0] != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}
