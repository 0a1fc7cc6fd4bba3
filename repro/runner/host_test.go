package runner

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

const helloSource = "#include <stdio.h>\nint main(void) { printf(\"%zu\\n\", sizeof(long)); }\n"

func newHost(t *testing.T, extra ...toolchain.Installation) *Host {
	t.Helper()
	inventory, err := toolchain.Discover(t.Context(), toolchain.Options{Extra: extra})
	if err != nil {
		t.Fatal(err)
	}
	host, err := NewHost(inventory)
	if err != nil {
		t.Fatal(err)
	}
	return host
}

// listToolchainsWith returns the toolchains that have tool, oldest first.
func listToolchainsWith(t *testing.T, host *Host, tool string) []toolchain.Toolchain {
	t.Helper()
	var found []toolchain.Toolchain
	for _, candidate := range host.inventory.Toolchains {
		if _, ok := candidate.Tools[tool]; ok {
			found = append(found, candidate)
		}
	}
	if len(found) == 0 {
		t.Fatalf("no toolchain has %s; run make test", tool)
	}
	return found
}

func TestBuildsAndRunsWithEveryCompiler(t *testing.T) {
	host := newHost(t)
	native := repro.Step{Tool: "./a.out"}
	for _, test := range []struct {
		tool, flags string
		run         repro.Step
	}{
		{"gcc", "", native},
		{"g++", "", native},
		{"clang", "", native},
		{"powerpc64le-linux-gnu-gcc", "-static", repro.Step{Tool: "qemu-ppc64le", Args: []string{"a.out"}}},
		{"clang", "--target=aarch64-linux-gnu -static", repro.Step{Tool: "qemu-aarch64", Args: []string{"a.out"}}},
	} {
		for _, compiler := range listToolchainsWith(t, host, test.tool) {
			outcome, err := host.Run(t.Context(), repro.Job{
				Files: []repro.File{{Name: "a.c", Content: helloSource}},
				Steps: []repro.Step{{Toolchain: compiler.Name, Tool: test.tool, Args: strings.Fields(test.flags + " a.c")}, test.run},
			})
			if err != nil || !outcome.Last().OK() || outcome.Last().Stdout != "8\n" {
				t.Errorf("%s %s %s: %+v, %v", compiler.Name, test.tool, test.flags, outcome, err)
			}
		}
	}
}

func TestRunsToolchainBelowPrivateDirectory(t *testing.T) {
	llc, err := os.ReadFile(listToolchainsWith(t, newHost(t), "llc")[0].Tools["llc"].Path)
	if err != nil {
		t.Fatal(err)
	}
	private := t.TempDir()
	bin := filepath.Join(private, "trunk", "bin")
	const broken = "#!/bin/sh\necho \"$0: error while loading shared libraries: libz.so.1\" >&2; exit 127"
	defer syscall.Umask(syscall.Umask(0o022))
	if err := errors.Join(os.Chmod(private, 0o700), os.MkdirAll(bin, 0o755),
		os.WriteFile(bin+"/llc", llc, 0o755), os.WriteFile(bin+"/opt", []byte(broken), 0o755)); err != nil {
		t.Fatal(err)
	}
	host := newHost(t, toolchain.Installation{Name: "llvm-trunk", Path: filepath.Dir(bin)})
	job := repro.Job{
		Files: []repro.File{{Name: "a.ll", Content: "define void @f() { ret void }"}},
		Steps: []repro.Step{{Toolchain: "llvm-trunk", Tool: "llc", Args: []string{"-mtriple=s390x"}, Stdin: "a.ll"}},
	}
	if outcome, err := host.Run(t.Context(), job); err != nil || !strings.Contains(outcome.Last().Stdout, "br\t%r14") {
		t.Errorf("got %+v, %v", outcome, err)
	}
	job.Steps[0].Tool = "opt"
	if _, err := host.Run(t.Context(), job); err == nil || !strings.Contains(err.Error(), "libz.so.1") {
		t.Errorf("a tool that cannot load gave error %v", err)
	}
}

func TestBuiltProgramLoadsItsToolchainsLibraries(t *testing.T) {
	host := newHost(t)
	gcc := func(flags string) repro.Step {
		return repro.Step{Toolchain: listToolchainsWith(t, host, "gcc")[0].Name, Tool: "gcc", Args: strings.Fields(flags)}
	}
	job := repro.Job{
		Files:   []repro.File{{Name: "a.c", Content: helloSource}},
		Steps:   []repro.Step{gcc("-shared -fPIC a.c -o libown.so"), gcc("-L. -lown"), {Tool: "./a.out"}},
		Collect: []string{"libown.so"},
	}
	outcome, err := host.Run(t.Context(), job)
	if err != nil || len(outcome.Exits) != 3 || !outcome.Last().NotStarted {
		t.Fatalf("without its library: %+v, %v", outcome.Exits, err)
	}

	lib := filepath.Join(t.TempDir(), "lib")
	defer syscall.Umask(syscall.Umask(0o022))
	if err := errors.Join(os.Mkdir(lib, 0o755), os.WriteFile(lib+"/libown.so", []byte(outcome.Files[0].Content), 0o755)); err != nil {
		t.Fatal(err)
	}
	for i := range host.inventory.Toolchains {
		host.inventory.Toolchains[i].Roots = append(host.inventory.Toolchains[i].Roots, lib)
	}
	outcome, err = host.Run(t.Context(), job)
	if err != nil || outcome.Last().Stdout != "8\n" {
		t.Errorf("with its library: %+v, %v", outcome.Exits, err)
	}
}

func TestRunsOnlyListedTools(t *testing.T) {
	host := newHost(t)
	for _, step := range []repro.Step{
		{Tool: "/bin/sh"},
		{Tool: "sh"},
		{Toolchain: "llvm-1", Tool: "llc"},
		{Toolchain: listToolchainsWith(t, host, "llc")[0].Name, Tool: "./llc"},
	} {
		if _, err := host.Run(t.Context(), repro.Job{Steps: []repro.Step{step}}); err == nil {
			t.Errorf("step %+v returned no error", step)
		}
	}
}
