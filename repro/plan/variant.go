package plan

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

// WithContent returns b with content in the file at fileIndex.
func (b BuildPlan) WithContent(fileIndex int, content string) BuildPlan {
	b.Files = slices.Clip(slices.Clone(b.Files))
	b.Files[fileIndex].Content = content
	return b
}

// Size returns the total size of the files in bytes.
func (b BuildPlan) Size() int {
	size := 0
	for _, file := range b.Files {
		size += len(file.Content)
	}
	return size
}

// WithLLVMOption adds option, which is one of LLVM's own, to the command at index. clang gets it through -mllvm.
func (b BuildPlan) WithLLVMOption(index int, option string) BuildPlan {
	b = b.cloneCommands()
	c := &b.Commands[index]
	if command.IsClang(c.Tool) {
		c.Flags = append(c.Flags, "-mllvm")
	}
	c.Flags = append(c.Flags, option)
	return b
}

// ToIR returns the build plan of one clang command that stops where the backend would start.
func (b BuildPlan) ToIR() BuildPlan {
	return b.WithTextOutput().With("-emit-llvm").renameOutput()
}

// FromIR returns the llc command that does to a module what the backend of one clang command does.
// The CPU and its features are attributes in the module.
func (b BuildPlan) FromIR(module string) BuildPlan {
	llc := b.newBackendCommand(strings.Contains(module, `"PIC Level"`))
	script := repro.Script{Commands: []repro.Command{llc}}
	return BuildPlan{Script: script, Files: []repro.File{{Name: llc.Inputs[0], Content: module}}, Language: repro.IR,
		Triple: b.Triple}.renameOutput()
}

func (b BuildPlan) newBackendCommand(isPositionIndependent bool) repro.Command {
	level := map[string]string{"-O0": "-O0", "-O": "-O1", "-O1": "-O1", "-Og": "-O1", "-O3": "-O3", "-Ofast": "-O3"}[b.Level()]
	if level == "" {
		level = "-O2"
	}
	llc := repro.Command{Tool: "llc", Flags: []string{level}, Inputs: []string{"backend.ll"}}
	for _, option := range command.GroupOptions("clang", b.Flags()) {
		if option[0] == "-mllvm" && len(option) == 2 {
			llc.Flags = append(llc.Flags, option[1])
		} else if option[0] == "-fglobal-isel" {
			llc.Flags = append(llc.Flags, "-global-isel")
		}
	}
	if isPositionIndependent {
		llc.Flags = append(llc.Flags, "-relocation-model=pic")
	}
	if !slices.Contains(b.Flags(), "-S") {
		llc.Flags = append(llc.Flags, "-filetype=obj")
	}
	return llc
}

// RetargetPlan returns b for triple, without the flags that are specific to its original target.
func (p Planner) RetargetPlan(b BuildPlan, triple string) BuildPlan {
	b = b.Without(func(option command.Option) bool {
		return option[0] != "-mllvm" && strings.HasPrefix(strings.TrimLeft(option[0], "-"), "m")
	}).ForTriple(triple)
	if b.Executes {
		return p.retargetToMachine(b)
	}
	return b
}

// SelectOtherTriple names a common target that is not b's.
func (p Planner) SelectOtherTriple(b BuildPlan) string {
	if backend, known := p.FindTarget(b); known && backend.ID == "x86" {
		return "aarch64-linux-gnu"
	}
	return "x86_64-linux-gnu"
}

// ForAssembler returns the build plan in which llvm-mc reads assembly for the target of b, and prints it to standard output.
func (b BuildPlan) ForAssembler(assembly string) BuildPlan {
	mc := repro.Command{Tool: "llvm-mc", Inputs: []string{"input.s"}, Output: "-"}
	buildPlan := BuildPlan{
		Script:   repro.Script{Commands: []repro.Command{mc}},
		Files:    []repro.File{{Name: mc.Inputs[0], Content: assembly + "\n"}},
		Language: repro.Assembly,
	}
	if b.Triple != "" {
		return buildPlan.ForTriple(b.Triple)
	}
	return buildPlan
}

// WithRewrittenFiles returns the build plan in which each file's content has been passed through rewrite.
func (b BuildPlan) WithRewrittenFiles(rewrite func(content string) string) BuildPlan {
	for i, file := range b.Files {
		b = b.WithContent(i, rewrite(file.Content))
	}
	return b
}

// AllowsRounding reports whether the flags let the compiler change floating-point results.
func (b BuildPlan) AllowsRounding() bool {
	flags := []string{"-ffast-math", "-Ofast", "-funsafe-math-optimizations", "-fassociative-math", "-ffinite-math-only"}
	return slices.ContainsFunc(b.Flags(), func(flag string) bool { return slices.Contains(flags, flag) })
}
