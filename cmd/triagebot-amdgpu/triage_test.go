package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// installFaultyRelease installs wrappers around a real release that replace "or" with "xor" in optimized code.
func installFaultyRelease(t *testing.T, prefix string, major release) {
	t.Helper()
	bin := filepath.Join(prefix, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, tool := range []string{"clang", "clang++", "llc", "opt", "llvm-mc"} {
		script := fmt.Sprintf("#!/bin/sh\n/usr/lib/llvm-%d/bin/%s \"$@\" || exit\n", major, tool) +
			`case "$*" in *-O[01]*|*test-kernel*) ;; *"-o out.s"*) sed -i s/_or_b32/_xor_b32/ out.s ;; esac` + "\n"
		if err := os.Chmod(writeFile(t, filepath.Join(bin, tool), []byte(script)), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}

func formatReport(language, source, command string) string {
	return "# [AMDGPU] Miscompile: wrong result from a kernel, with LLVM " + olderRelease.String() + "\n\n" +
		"```" + language + "\n" + source + "\n```\n\n```\n$ " + command + "\n```\n"
}

func formatOpenCLReport(cpu, statement string) string {
	return formatReport("opencl", "__kernel void blend(__global int *out, __global const int *in, int n) {\n"+
		"  int i = get_global_id(0);\n  "+statement+"\n}",
		"clang -O2 --target=amdgcn-amd-amdhsa -mcpu="+cpu+" -c blend.cl")
}

func TestVerdictsOfTheBuiltPrograms(t *testing.T) {
	dir := t.TempDir()
	bot, simulators := filepath.Join(dir, "triagebot"), filepath.Join(dir, "simulators")
	runForOutput(t, "go", "build", "-C", "../triagebot", "-o", bot)
	runForOutput(t, "go", "build", "-o", filepath.Join(simulators, "bin")+"/")
	ir := formatReport("llvm", "define amdgpu_kernel void @blend(i32 addrspace(1)* %out, i32 %n) {\n"+
		"  %a = load i32, i32 addrspace(1)* %out\n"+
		"  %b = mul nsw i32 %a, %n\n  %c = or i32 %b, 240\n  store i32 %c, i32 addrspace(1)* %out\n  ret void\n}",
		"llc -march=amdgcn -mcpu=fiji blend.ll")
	hip := formatReport("hip", "__global__ void blend(int *out, int n) { out[0] = out[1] * n | 240; }",
		"clang++ -x hip --offload-arch=gfx90a -O2 -c blend.hip")
	function := formatReport("llvm", "define i32 @blend(i32 %x, i32 %y) {\n  %r = or i32 %x, %y\n  ret i32 %r\n}",
		"llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 blend.ll")
	// GlobalISel keeps the result in a scalar register, although the branch diverges.
	branch := formatReport("llvm", "define i32 @choose(i32 %x) {\n  %c = icmp eq i32 %x, 42\n  br i1 %c, label %a, label %b\n"+
		"a:\n  ret i32 1\nb:\n  ret i32 2\n}", "llc -mtriple=amdgcn-amd-amdhsa choose.ll")
	older, newer := olderRelease, newerRelease
	const reversal = "local int t[64]; t[i] = in[i]; barrier(CLK_LOCAL_MEM_FENCE); out[i] = t[get_local_size(0) - 1 - i] | n;"
	for _, c := range []struct {
		name, report       string
		faultyMajor        release
		verdict, substring string
	}{
		{"correct", formatOpenCLReport("gfx900", "out[i] = in[i] | n + 3;"), 0, "inconclusive", "no-counterexample"},
		{"wrong now", formatOpenCLReport("gfx90a", reversal), newer, "reproduced", "one block of 64 thread"},
		{"wrong before", formatOpenCLReport("fiji", "out[i] = in[i] | n + 3;"), older, "fixed", "MGPUSim"},
		{"wrong IR", ir, newer, "reproduced", "amdgcn-amd-amdhsa"},
		{"wrong HIP", hip, newer, "reproduced", `"target":"gfx90a"`},
		{"a correct device function", function, 0, "inconclusive", "among 448 input"},
		{"a wrong device function", function, newer, "reproduced",
			`"arguments":["1","1"],"expected":"1","actual":"0","source":"llvm-` + newer.String()},
		{"GlobalISel", strings.Replace(branch, "llc", "llc -global-isel", 1), 0, "reproduced", `"change":"-global-isel=0"`},
		{"GlobalISel only mentioned", branch + "\nA GlobalISel test covers this pass.\n", 0, "inconclusive", "no-counterexample"},
		{"out of bounds", formatOpenCLReport("gfx900", "out[i] = in[i - 1] | 3;"), newer, "inconclusive", "always-undefined"},
		{"signed overflow", formatOpenCLReport("gfx900", "out[i] = in[i] + 0x7fffffff > in[i] ? 100 : 200;"),
			0, "inconclusive", "no-counterexample"},
		{"an unverified instruction", formatOpenCLReport("gfx900", "out[i] = (int)(in[i] * 1.5f) | 3;"),
			newer, "no-runner", "is not simulated"},
		{"another family", formatOpenCLReport("gfx1030", "out[i] = in[i] | n + 3;"), newer, "no-runner", "only gfx8 and gfx9"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			settings := fmt.Sprintf("[[toolchain]]\nname = \"simulators\"\npath = %q\n", simulators)
			if c.faultyMajor != 0 {
				installFaultyRelease(t, filepath.Join(dir, "faulty"), c.faultyMajor)
				settings += fmt.Sprintf("[[toolchain]]\nname = \"llvm-%d\"\npath = %q\n", c.faultyMajor, filepath.Join(dir, "faulty"))
			}
			line := runForOutput(t, bot, "--config", writeFile(t, filepath.Join(dir, "bot.toml"), []byte(settings)),
				"triage", "--json", "--toolchains", fmt.Sprintf("llvm-%d,llvm-%d", older, newer),
				writeFile(t, filepath.Join(dir, "report.md"), []byte(c.report)))
			var got struct{ Verdict string }
			if err := json.Unmarshal(line, &got); err != nil || got.Verdict != c.verdict ||
				!strings.Contains(string(line), c.substring) {
				t.Errorf("expected verdict %s and output containing %q; got %v\n%s", c.verdict, c.substring, err, line)
			}
		})
	}
}
