package command_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backend-triage/triagebot/repro/command"
)

func describeCommands(line string) string {
	var described []string
	for _, call := range command.Split(line) {
		if c, ok := command.Parse(call); ok {
			described = append(described,
				fmt.Sprintf("%s %v %v > %s, dropped %v", strings.TrimPrefix(c.Prefix+"-"+c.Tool, "-"),
					c.Flags, c.Inputs, c.Output, c.Dropped))
		}
	}
	return strings.Join(described, "; ")
}

var parseTestCases = []struct{ line, expected string }{
	{"build/bin/llc -mtriple riscv64 -O2 < dir/t.ll", "llc [-mtriple=riscv64 -O2] [t.ll] > , dropped []"},
	{
		"timeout -s KILL 5 clangtk -target arm -x c -c t.c -o /tmp/t.o",
		"clang [--target=arm -xc -c] [t.c] > t.o, dropped []",
	},
	{"s390x-linux-gnu-g++-12 -O2 t.cc && ./a.out", "s390x-linux-gnu-g++ [-O2] [t.cc] > , dropped []"},
	{
		"opt -passes='default<O2>' t.ll | llc > t.s",
		"opt [-passes=default<O2>] [t.ll] > , dropped []; llc [] [] > t.s, dropped []",
	},
	{"clang –O2 —target=bpf “-DN=1” <source>", "clang [-O2 --target=bpf -DN=1] [] > , dropped []"},
	{"clang -mllvm --x86-asm-syntax=intel -fcolor-diagnostics -g t.c", "clang [-g] [t.c] > , dropped []"},
	{
		"clang -cc1 -triple avr -emit-obj -disable-free -target-cpu avr5 t.c",
		"clang [-c --target=avr -Xclang -target-cpu -Xclang avr5] [t.c] > , dropped []",
	},
	{`C:\llvm\bin\clang.exe -c C:\src\t.c`, "clang [-c] [t.c] > , dropped []"},
	{
		"clang -Xclang -load -Xclang p.so -fplugin=p.so @flags t.c",
		"clang [] [t.c] > , dropped [-Xclang -load -Xclang p.so -fplugin=p.so @flags]",
	},
	{
		"gcc -B. -wrapper sh,-c -include /etc/hosts -specs=s t.c",
		"gcc [] [t.c] > , dropped [-B. -wrapper sh,-c -include /etc/hosts -specs=s]",
	},
	{
		"opt --load-pass-plugin p.so -D$HOME -D$(id) t.ll",
		"opt [] [t.ll] > , dropped [--load-pass-plugin p.so -D$HOME -D$(id)]",
	},
	{"fir-opt --canonicalize t.mlir; clang-tidy t.c; rm -rf build", ""},
	{"build/bin/mlir-opt-19 --canonicalize t.mlir", "mlir-opt [--canonicalize] [t.mlir] > , dropped []"},
	{"flang-new -O2 -c t.f90", "flang [-O2 -c] [t.f90] > , dropped []"},
	{"ld.lld -m elf32lriscv -plugin p.so -Bstatic a.o -o prog", "ld.lld [-m elf32lriscv -Bstatic] [a.o] > prog, dropped [-plugin p.so]"},
	{"llvm-objdump -M no-aliases -d prog --debuginfod", "llvm-objdump [-M no-aliases -d] [prog] > , dropped [--debuginfod]"},
}

func TestParse(t *testing.T) {
	for _, test := range parseTestCases {
		if actual := describeCommands(test.line); actual != test.expected {
			t.Errorf("%s\n  actual %s\nexpected %s", test.line, actual, test.expected)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, test := range parseTestCases {
		f.Add(test.line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		for _, call := range command.Split(line) {
			c, _ := command.Parse(call)
			for _, word := range slices.Concat(c.Flags, c.Inputs, []string{c.Output, c.Prefix}) {
				if strings.Contains(word, "/") || strings.HasPrefix(word, "-fplugin") && slices.Contains(c.Flags, word) {
					t.Errorf("%q was kept from %q", word, line)
				}
			}
		}
	})
}
