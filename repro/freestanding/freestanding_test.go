package freestanding_test

import (
	"slices"
	"testing"
	"time"

	"github.com/backend-triage/triagebot/classify/target"
	"github.com/backend-triage/triagebot/internal/llvmtest"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/freestanding"
	"github.com/backend-triage/triagebot/repro/runner"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

const program = `#include <assert.h>
#include <stdio.h>
#include <string.h>
int scale = 1000;
int main(void) {
  char text[4];
  memcpy(text, "abc", 4);
  assert(!strcmp(text, "abc"));
  printf("%d|%5u|%-3x|%08X|%05lld|%hhd|%llu|%s|%c|%%\n", -7, 42u, 10, 0xbeefu, -12ll, 255, -1ull / scale, text, 'z');
  return 3;
}
`

func TestProgramRunsOnEachMachine(t *testing.T) {
	inventory, err := toolchain.Discover(t.Context(), toolchain.Options{})
	if err != nil {
		t.Fatal(err)
	}
	host, err := runner.NewHost(inventory)
	if err != nil {
		t.Fatal(err)
	}
	for _, triple := range []string{"i686", "aarch64_be", "riscv32", "mipsel", "mips64", "powerpc", "loongarch64", "hexagon"} {
		t.Run(triple, func(t *testing.T) {
			t.Parallel()
			machine, _ := target.Builtin().FindMachine(triple)
			sources := []repro.File{{Name: "test.c", Content: program}}
			library, isSupported := freestanding.ListFiles(machine.GNU, sources)
			if !isSupported {
				t.Fatalf("%s is not supported", machine.GNU)
			}
			arguments := slices.Concat([]string{"--target=" + machine.GNU, "-O1", "test.c", "-o", "test"},
				freestanding.Arguments(machine.GNU))
			simulator := repro.Step{Tool: machine.Simulator, Args: []string{"./test"}, CPULimit: time.Minute}
			if cpu := machine.SelectCPU(nil); cpu != "" {
				simulator.Args = []string{"-cpu", cpu, "./test"}
			}
			outcome, err := host.Run(t.Context(), repro.Job{
				Files: slices.Concat(sources, library),
				Steps: []repro.Step{{Toolchain: llvmtest.New.Name(), Tool: "clang", Args: arguments, CPULimit: time.Minute}, simulator},
			})
			if err != nil {
				t.Fatal(err)
			}
			const expected = "-7|   42|a  |0000BEEF|-0012|-1|18446744073709551|abc|z|%\n"
			if exit := outcome.Last(); exit.Stdout != expected || exit.Status != 3 {
				t.Errorf("expected %q and status 3, actual %+v", expected, exit)
			}
		})
	}
}

func TestMissingHeaderIsNotSupported(t *testing.T) {
	if _, isSupported := freestanding.ListFiles("mips-linux-gnu",
		[]repro.File{{Name: "t.c", Content: "#include <math.h>\n"}}); isSupported {
		t.Error("expected math.h to be refused")
	}
}
