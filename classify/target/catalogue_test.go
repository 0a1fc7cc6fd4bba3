package target

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestLookups(t *testing.T) {
	c := Builtin()
	for _, lookup := range []struct {
		name     string
		find     func(string) (*Target, bool)
		expected map[string]string
	}{
		{"ByID", c.FindByID, map[string]string{"intel-gpu": "intel-gpu", "m68k": "m68k", "arm64": ""}},
		{"ByName", c.FindByName, map[string]string{"RISC-V": "riscv", "WebAssembly": "wasm", "ARM": "arm", "radv": "amdgpu", "intel": ""}},
		{"ByTriple", c.FindByTriple, map[string]string{
			"x86-64": "x86", "i686-pc-windows-msvc": "x86", "thumbv8.1m.main-none-eabi": "arm", "arm64": "aarch64",
			"arm64_32-apple-watchos": "aarch64", "ARMv7a-linux-gnueabihf": "arm", "ppc64le": "powerpc", "s390x-ibm-linux": "systemz",
			"amdgcn--": "amdgpu", "spirv1.6-vulkan": "spirv", "sh4-linux-gnu": "sh", "native": "", "": "",
		}},
		{"ByCPU", c.FindByCPU, map[string]string{
			"rv64gc": "riscv", "armv8-a": "aarch64", "armv8.2-a+sve": "aarch64", "armv8.1-m.main+mve": "arm", "cortex-m55": "arm",
			"cortex-a53": "aarch64", "cortex-a5": "arm", "pwr10": "powerpc", "gfx1490": "amdgpu", "sm_80": "nvptx", "x86-64": "x86",
			"x86-64-v3": "x86", "z15": "systemz", "generic": "", "native": "",
		}},
	} {
		for word, expected := range lookup.expected {
			got := ""
			if found, ok := lookup.find(word); ok {
				got = found.ID
			}
			if got != expected {
				t.Errorf("%s(%q) = %q, expected %q", lookup.name, word, got, expected)
			}
		}
	}
}

func TestTriplesResolveToTheirTarget(t *testing.T) {
	for _, expected := range Builtin().All() {
		triples := []string{expected.Triple, expected.GNU}
		for _, m := range expected.Machines {
			triples = append(triples, m.GNU)
		}
		for _, triple := range triples {
			if got, ok := Builtin().FindByTriple(triple); triple != "" && (!ok || got.ID != expected.ID) {
				t.Errorf("%s does not resolve to %s", triple, expected.ID)
			}
		}
	}
}

func TestSimulatedCPU(t *testing.T) {
	for _, test := range []struct{ triple, flags, simulator, suffix string }{
		{"powerpc64le-unknown-linux-musl", "-O2 -mcpu=power10", "qemu-ppc64le", "power10"},
		{"ppc64le", "-O2", "qemu-ppc64le", "power9"},
		{"ppc64", "-mcpu=pwr10", "qemu-ppc64", "power10"},
		{"riscv64-linux-gnu", "-march=rv64gcv", "qemu-riscv64", "vlen=128"},
		{"riscv64-linux-gnu", "-mattr=+m,+v", "qemu-riscv64", "vlen=128"},
		{"riscv64-linux-gnu", "-march=rv64gcv_zvl256b", "qemu-riscv64", "vlen=256"},
		{"riscv64-linux-gnu", "-march=rv64gc_zbb_svinval", "qemu-riscv64", "Zfh=true"},
		{"thumbv7-linux-gnueabihf", "", "qemu-arm", "max"},
		{"aarch64_be-linux-gnu", "", "qemu-aarch64_be", "max"},
		{"aarch64", "-msve-vector-bits=256", "qemu-aarch64", "length=32"},
	} {
		m, _ := Builtin().FindMachine(test.triple)
		if cpu := m.SelectCPU(strings.Fields(test.flags)); m.Simulator != test.simulator || !strings.HasSuffix(cpu, test.suffix) {
			t.Errorf("%s %s: %s -cpu %s, expected %s -cpu …%s", test.triple, test.flags, m.Simulator, cpu, test.simulator, test.suffix)
		}
	}
	for _, triple := range []string{"arm64_32-apple-watchos", "amdgcn-amd-amdhsa", "nonsense"} {
		if m, ok := Builtin().FindMachine(triple); ok {
			t.Errorf("%s runs on %s, expected no machine", triple, m.Simulator)
		}
	}
}

// qemu creates its CPU before it loads the program, so any file shows whether it supports the CPU.
func TestSimulatorsAcceptConfiguredCPUs(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(program, []byte("not a program"), 0o700); err != nil {
		t.Fatal(err)
	}
	rejectionPattern := regexp.MustCompile(`(?i)unable to find|not found|only supports|can't apply`)
	isRejected := func(simulator, cpu string) bool {
		out, err := exec.CommandContext(t.Context(), simulator, "-cpu", cpu, program).CombinedOutput()
		if errors.Is(err, exec.ErrNotFound) {
			t.Fatal(err)
		}
		return rejectionPattern.Match(out)
	}
	if !isRejected("qemu-ppc64le", "power99") {
		t.Fatal("qemu's rejection of an unknown CPU was not detected")
	}
	for _, target := range Builtin().All() {
		for _, m := range target.Machines {
			for _, choice := range m.CPUs {
				if isRejected(m.Simulator, choice.CPU) {
					t.Errorf("%s rejects -cpu %s", m.Simulator, choice.CPU)
				}
			}
		}
	}
}

func TestBuiltinTargetsAreValid(t *testing.T) {
	if _, err := newCatalogue(nil).Extend(Builtin().All()); err != nil {
		t.Error(err)
	}
}

func TestInvalidAdditionsAreRejected(t *testing.T) {
	for cause, addition := range map[string]Target{
		"an id consists": {ID: "My Chip"},
		`"" cannot`:      {ID: "toy", Words: []string{""}},
		`"t*" cannot`:    {ID: "toy", CPUs: []string{"t*"}},
		`"a*b" cannot`:   {ID: "x86", Features: map[string][]string{"F": {"a*b"}}},
		"flag of the":    {ID: "toy", Machines: []Machine{{CPUs: []SimulatedCPU{{Flag: "("}}}}},
	} {
		if _, err := Builtin().Extend([]Target{addition}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v: %v, expected %q", addition, err, cause)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		if _, err := readTargets(); err != nil {
			b.Fatal(err)
		}
	}
}
