package history

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// llvmProject has the layout and the options that the default script expects of LLVM.
const llvmProject = `mkdir llvm; cd llvm
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(LLVM C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
add_executable(llc main.c version.c)
target_compile_definitions(llc PRIVATE SUFFIX="${SUFFIX}" ASSERTIONS=$<BOOL:${LLVM_ENABLE_ASSERTIONS}>)
END
cat >main.c <<'END'
int printf(const char *, ...); extern int major;
int main(void) { printf("LLVM version %d%s\n%s\n", major, SUFFIX, ASSERTIONS ? "with assertions" : ""); }
END
for major in 1 2 3; do echo "int major = $major;" >version.c; git add .; git commit -qm $major; done`

// newCheckout returns a repository whose commits the shell script setup makes, with those commits.
func newCheckout(t *testing.T, setup string, script Script) (Checkout, []repro.Revision) {
	t.Helper()
	c := Checkout{
		Path: t.TempDir(), CacheDirectory: t.TempDir(), Script: script, CPU: time.Minute, MaxBytes: 8 << 30, MaxKeptBytes: 1 << 30,
	}
	shell := exec.Command("sh", "-ec", "git init -q; git config user.name Developer; git config user.email developer@example.org\n"+setup)
	shell.Dir = c.Path
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	revisions, err := c.ListRevisions(t.Context(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	return c, revisions
}

func mustResolve(t *testing.T, c Checkout, revision repro.Revision) toolchain.Toolchain {
	t.Helper()
	built, err := c.ResolveToolchain(t.Context(), revision)
	if err != nil {
		t.Fatal(err)
	}
	return built
}

// listTreeFiles returns the name, size and modification time of each file that later builds reuse.
func listTreeFiles(t *testing.T, c Checkout) string {
	t.Helper()
	find := exec.Command("find", "src", "build", "ccache", "-type", "f", "-printf", "%p %s %T@\n")
	find.Dir = filepath.Join(c.CacheDirectory, "tree")
	output, err := find.Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

func TestDefaultScriptBuildsIncrementally(t *testing.T) {
	c, revisions := newCheckout(t, llvmProject,
		Script{Text: GetDefaultScript(toolchain.LLVM), Components: []string{"llc"}, Arguments: []string{"-DSUFFIX=.1.0"}})
	c.MaxKeptBytes = 1
	for _, revision := range revisions {
		built := mustResolve(t, c, revision)
		if built.Version != revision.Subject+".1.0" || !built.Assertions || built.Commit != revision.ID {
			t.Errorf("commit %s built %+v", revision.Subject, built)
		}
	}
	if log, _ := os.ReadFile(filepath.Join(c.CacheDirectory, "tree/build/.ninja_log")); strings.Count(string(log), "main.c.o") != 1 {
		t.Errorf("expected one compilation of main.c:\n%s", log)
	}
	if results, _ := filepath.Glob(filepath.Join(c.CacheDirectory, "tree/ccache/?/?/*R")); len(results) != 1+len(revisions) {
		t.Errorf("the compiler cache has %v, expected main.c and each version.c", results)
	}
	kept, _ := filepath.Glob(filepath.Join(c.CacheDirectory, keptNamePrefix+"*"))
	if len(kept) != 2 || slices.Contains(kept, c.formatKeptPrefix(revisions[0])) {
		t.Errorf("kept %v, expected the last two builds", kept)
	}
	if status, err := c.runGit(t.Context(), "status", "--porcelain"); status != "" || err != nil {
		t.Errorf("the repository changed: %s, %v", status, err)
	}
	c.Script.Arguments = nil
	if built := mustResolve(t, c, revisions[2]); built.Version != "3" {
		t.Errorf("a removed option is still in effect: version %s", built.Version)
	}
}

// gccProject has GCC's make targets. The configure of its first commit fails after writing a Makefile that does not work.
const gccProject = `printf '#!/bin/sh\nsleep .05; touch Makefile; exit 1' >configure; chmod +x configure
git add .; git commit -qm Broken
cat >configure <<'END'
#!/bin/sh
printf 'all-gcc:\ninstall-strip-gcc:\n\tinstall -D %s %s/bin/aarch64-unknown-linux-gnu-gcc\n' "${0%/*}/driver" "${1#--prefix=}" >Makefile
END
printf '#!/bin/sh\necho; echo gcc version 99.0.0 "(experimental)"' >driver; git add .; git commit -qm Repaired`

func TestGCCScriptRecoversFromAFailedConfigure(t *testing.T) {
	c, revisions := newCheckout(t, gccProject, Script{Text: GetDefaultScript(toolchain.GCC), Components: []string{"gcc"}})
	if _, err := c.ResolveToolchain(t.Context(), revisions[0]); err == nil {
		t.Fatal("the broken commit was built")
	}
	if built := mustResolve(t, c, revisions[1]); !built.Assertions || built.Tools["aarch64-linux-gnu-gcc"].Path == "" {
		t.Errorf("built %+v", built)
	}
}

const scriptProject = `echo 'echo 1 >>$BUILD/count; mkdir objects $PREFIX/bin; ln -s $BUILD/llc $PREFIX/bin/llc
printf "#!/bin/sh\necho LLVM version $(wc -l <$BUILD/count)" >$BUILD/llc; chmod +x $BUILD/llc' >build.sh
echo '# end' >>build.sh; git add .; git commit -qm Start`

// newScriptPatch returns a patch that appends line to the build script of scriptProject, and adds a test.
func newScriptPatch(line string) Patch {
	return Patch{text: "--- a/build.sh\n+++ b/build.sh\n@@ -3 +3,2 @@\n # end\n+" + line + "\n" +
		"--- /dev/null\n+++ b/test/a.ll\n@@ -0,0 +1 @@\n+; test\n"}
}

func TestPatchCannotAlterTheTree(t *testing.T) {
	bubblewrap, err := exec.LookPath("bwrap")
	if err != nil {
		t.Fatal(err)
	}
	for name, rejectedOption := range map[string]string{"overlay": "--none", "copy": "--overlay-src"} {
		t.Run(name, func(t *testing.T) {
			wrapper := "#!/bin/sh\ncase \"$*\" in *" + rejectedOption + "*) echo 'bwrap: Unknown option' >&2; exit 1; esac\n" +
				"exec " + bubblewrap + ` "$@"`
			directory := t.TempDir()
			if err := errors.Join(os.WriteFile(filepath.Join(directory, "bwrap"), []byte(wrapper), 0o755),
				os.Chmod(filepath.Dir(directory), 0o755)); err != nil {
				t.Fatal(err)
			}
			t.Setenv("PATH", directory+":"+os.Getenv("PATH"))
			c, revisions := newCheckout(t, scriptProject, Script{Text: "sh -e build.sh"})
			mustResolve(t, c, revisions[0])
			c.checkPatchIsDiscarded(t, revisions[0])
		})
	}
}

func (c Checkout) checkPatchIsDiscarded(t *testing.T, base repro.Revision) {
	expectedFiles := listTreeFiles(t, c)
	for range 2 {
		patch := newScriptPatch("rm $BUILD/count; touch /src/new /ccache/new || mkdir -m 0 $BUILD/locked")
		built, err := c.BuildPatched(t.Context(), base, patch)
		// Version 2 shows that the build continued from the tree, and not from the previous patch.
		if err != nil || built.Toolchain.Version != "2" {
			t.Fatalf("built %+v, %v", built, err)
		}
		built.Remove()
	}
	if files := listTreeFiles(t, c); files != expectedFiles {
		t.Errorf("the tree has\n%s\nexpected\n%s", files, expectedFiles)
	}
	if entries, _ := os.ReadDir(c.CacheDirectory); len(entries) != 2 {
		t.Errorf("%v remain, expected the tree and one build", entries)
	}
}

func TestPatchFailures(t *testing.T) {
	c, revisions := newCheckout(t, scriptProject, Script{Text: "sh -e build.sh"})
	for patch, expected := range map[*Patch]BuildError{
		new(newScriptPatch("seq 20; echo a.c: error: bad; exit 1")): {Log: "a.c: error: bad"},
		{text: "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"}:           {IsApplyFailure: true, Log: "error: x: No such file or directory"},
	} {
		_, err := c.BuildPatched(t.Context(), revisions[0], *patch)
		if failure, isBuildError := errors.AsType[*BuildError](err); !isBuildError || *failure != expected {
			t.Errorf("got %v, expected %+v", err, expected)
		}
	}
	c.MaxBytes = 64 << 20
	_, err := c.BuildPatched(t.Context(), revisions[0], newScriptPatch("while :; do fallocate -l 32M $(mktemp -p $BUILD); sleep .05; done"))
	if _, isBuildError := errors.AsType[*BuildError](err); err == nil || isBuildError || !strings.Contains(err.Error(), "build_gigabytes") {
		t.Errorf("a patch that fills the disk gave %v", err)
	}
}

func TestBuildToolsComeFirstInPath(t *testing.T) {
	tools := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(tools, "bin"), 0o755),
		os.WriteFile(filepath.Join(tools, "bin", "cmake"), []byte("#!/bin/sh\necho newer; exit 1"), 0o755)); err != nil {
		t.Fatal(err)
	}
	c, revisions := newCheckout(t, scriptProject, Script{Text: GetDefaultScript(toolchain.LLVM), ToolPrefixes: []string{tools}})
	_, err := c.ResolveToolchain(t.Context(), revisions[0])
	if failure, isBuildError := errors.AsType[*BuildError](err); !isBuildError || failure.Log != "newer" {
		t.Errorf("got %v", err)
	}
}
