package plan

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// This file has the build plans that test a function without a main.

// passAliases maps each pass to the other names that reports give it, in lower case and without hyphens.
// An analysis is mapped to the pass that uses it most.
var passAliases = map[string][]string{
	"instcombine": {"valuetracking"}, "instsimplify": {"constantfolding", "constantfold"}, "aggressive-instcombine": nil,
	"slp-vectorizer": {"slp", "slpv", "slpvectorize"}, "loop-vectorize": {"lv", "loopvectorizer", "vplan"}, "vector-combine": nil,
	"correlated-propagation": {"cvp", "lvi"}, "sccp": nil, "ipsccp": nil, "gvn": nil, "newgvn": nil, "gvn-hoist": nil, "gvn-sink": nil,
	"dse": nil, "adce": nil, "bdce": nil, "early-cse": nil, "sroa": nil, "mem2reg": nil, "memcpyopt": nil, "simplifycfg": nil,
	"jump-threading": nil, "dfa-jump-threading": nil, "reassociate": nil, "nary-reassociate": nil, "float2int": nil, "mergeicmps": nil,
	"constraint-elimination": {"constraintelim"}, "indvars": {"indvarsimplify", "scev"}, "licm": nil, "loop-unroll": nil,
	"loop-idiom": nil, "loop-rotate": nil, "loop-deletion": nil, "loop-reduce": {"lsr"}, "loop-flatten": nil, "loop-interchange": nil,
	"simple-loop-unswitch": nil, "tailcallelim": nil, "div-rem-pairs": nil, "scalarizer": nil, "globalopt": nil,
	"function-attrs": {"funcattrs"}, "inline": {"inliner", "inlinefunction"},
}

var titleWordPattern = lazyregexp.New(`\[[\w-]+\]|[\w-]+`)

// FindPass returns the optimizer pass that title names, or "".
func FindPass(title string) string {
	for _, word := range titleWordPattern().FindAllString(strings.ToLower(title), -1) {
		name := strings.ReplaceAll(strings.Trim(word, "[]"), "-", "")
		for pass, aliases := range passAliases {
			// These two are also ordinary words, so they count only as a tag.
			isAmbiguous := word == "inline" || word == "reassociate"
			if !isAmbiguous && (name == strings.ReplaceAll(pass, "-", "") || slices.Contains(aliases, name)) {
				return pass
			}
		}
	}
	return ""
}

// NewOptPlan returns the build plan in which opt reads file with flags that the report does not give.
func (p Planner) NewOptPlan(subject Subject, file repro.File, flags ...string) BuildPlan {
	script := repro.Script{Commands: []repro.Command{{Tool: "opt", Flags: flags}}, Origin: repro.Guessed}
	buildPlan, _ := bindScript(script, []repro.Source{{File: file, Language: repro.IR}}, 0)
	return p.listConfigured(buildPlan, subject)[0].WithTextOutput()
}

// ToOptimizer returns the leading opt commands of b as a build plan that prints IR. The result is false if there are none.
func (b BuildPlan) ToOptimizer() (BuildPlan, bool) {
	count := slices.IndexFunc(b.Commands, func(c repro.Command) bool { return c.Tool != "opt" })
	if count == 0 || b.Language != repro.IR {
		return b, false
	}
	if count > 0 {
		b.Commands = b.Commands[:count]
	}
	b.Checks = nil
	return b.Without(matchPrefixes("-disable-output", "--disable-output")).WithTextOutput(), true
}

// ToReference returns the build plan that prints the IR of b's first file before any pass has run, for b's target.
// The result is false if that file is not IR, C or C++.
func (b BuildPlan) ToReference() (BuildPlan, bool) {
	b.Executes, b.Checks = false, nil
	if b.Language == repro.IR {
		affectsParsing := matchPrefixes("-data-layout", "--data-layout", "-opaque-pointers", "--opaque-pointers")
		b = b.Without(func(option command.Option) bool { return !affectsParsing(option) })
		b.Commands = []repro.Command{{Tool: "opt", Flags: b.Commands[0].Flags, Inputs: []string{b.Files[0].Name}}}
		if b.Triple != "" {
			b = b.ForTriple(b.Triple)
		}
		return b.WithTextOutput(), true
	}
	if b.Language != repro.C && b.Language != repro.CXX || !command.IsDriver(b.Commands[0].Tool) {
		return b, false
	}
	b.Commands = b.Commands[:1]
	b, _ = b.editLast(func(c *repro.Command) { c.Inputs = c.Inputs[:1] }).ConvertToFamily(toolchain.LLVM)
	if b.IsUnoptimized() {
		b = b.With("-O2") // At -O0 clang omits type-based alias information and lifetime markers.
	}
	return b.With("-Xclang", "-disable-llvm-passes", "-fno-discard-value-names").ToIR(), true
}

// ToProgramReference is [BuildPlan.ToReference] for a program in IR. If its main is in a C or C++ file, it links the two.
func (b BuildPlan) ToProgramReference() BuildPlan {
	reference, _ := b.ToReference()
	index := slices.IndexFunc(b.Files, func(file repro.File) bool { return repro.DetectLanguage(file.Name).IsCLike() && HasMain(file) })
	if index < 0 {
		return reference
	}
	reference = reference.Without(matchFlags("-S")).renameOutput()
	flags := []string{"-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"}
	flags = append(flags, "-Xclang", "-mlink-bitcode-file", "-Xclang", reference.Last().Output)
	if b.Triple != "" {
		flags = append(flags, "--target="+b.Triple)
	}
	reference.Commands = append(reference.Commands, repro.Command{Tool: "clang", Flags: flags, Inputs: []string{b.Files[index].Name}})
	return reference.renameOutput()
}

// ToUnoptimizedCode returns the build plan in which llc -O0 compiles module for b's target.
func (b BuildPlan) ToUnoptimizedCode(module string) BuildPlan {
	file := repro.File{Name: "function.ll", Content: module}
	llc := repro.Command{Tool: "llc", Flags: []string{"-O0"}, Inputs: []string{file.Name}}
	buildPlan := BuildPlan{Script: repro.Script{Commands: []repro.Command{llc}}, Files: []repro.File{file},
		Language: repro.IR}.renameOutput()
	if b.Triple != "" {
		return buildPlan.ForTriple(b.Triple)
	}
	return buildPlan
}

// JIT is lli -O0, which compiles a module for this machine and runs its main.
type JIT struct {
	Toolchain string
	// Command is the shell command, without its input.
	Command string
}

// FindJIT returns the newest lli. The result is false if there is none.
func (p Planner) FindJIT() (JIT, bool) {
	newest, isInstalled := p.findNewestWithTool("lli")
	return JIT{Toolchain: newest.Name, Command: command.Join([]string{newest.Tools["lli"].Command, "-O0"})}, isInstalled
}

// NewJob returns the job that runs module.
func (j JIT) NewJob(module string) repro.Job {
	file := repro.File{Name: "program.ll", Content: module}
	step := repro.Step{Toolchain: j.Toolchain, Tool: "lli", Args: []string{"-O0", file.Name}, CPULimit: programLimit}
	return repro.Job{Files: []repro.File{file}, Steps: []repro.Step{step}}
}
