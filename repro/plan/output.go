package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
	"github.com/backend-triage/triagebot/repro/toolchain"
)

// renameOutput renames the last output after a change of flags.
func (b BuildPlan) renameOutput() BuildPlan {
	b.Commands = slices.Clone(b.Commands)
	last := len(b.Commands) - 1
	b.Commands[last].Output = nameOutput(b.Commands[last], last)
	return b
}

// cloneCommands returns b with commands and flags that can be changed without affecting the original.
func (b BuildPlan) cloneCommands() BuildPlan { return b.edit(func(_ *repro.Command) {}) }

func (b BuildPlan) editLast(change func(*repro.Command)) BuildPlan {
	b = b.cloneCommands()
	change(&b.Commands[len(b.Commands)-1])
	return b.renameOutput()
}

func (b BuildPlan) appendCommand(tool string, flags ...string) BuildPlan {
	b.Commands = append(slices.Clip(b.Commands), repro.Command{Tool: tool, Flags: flags, Inputs: []string{b.Last().Output}})
	return b.renameOutput()
}

func deleteFlags(c *repro.Command, prefixes ...string) {
	c.Flags = slices.Concat(slices.DeleteFunc(command.GroupOptions(c.Tool, c.Flags), matchPrefixes(prefixes...))...)
}

// WithoutLinking returns b without its link, which needs libraries that a crash does not.
func (b BuildPlan) WithoutLinking() BuildPlan {
	b.Executes = false
	if command.ResolveOutputExtension(b.Last()) != "" && b.Last().Tool != "lli" ||
		command.LookUpTool(b.Last().Tool).Role == command.Linker {
		return b
	}
	if len(b.Commands) > 1 && slices.ContainsFunc(b.Last().Inputs, func(name string) bool { return strings.HasSuffix(name, ".o") }) {
		b.Commands = b.Commands[:len(b.Commands)-1]
		return b.WithoutLinking()
	}
	return b.editLast(func(c *repro.Command) {
		if c.Tool == "lli" {
			c.Tool = "llc"
		} else {
			c.Flags = append(c.Flags, "-c")
		}
	})
}

// WithTextOutput returns the build plan that ends in text: assembly, or IR where the report's does.
func (b BuildPlan) WithTextOutput() BuildPlan {
	return b.WithoutPostprocessing().WithoutLinking().editLast(func(c *repro.Command) {
		c.Flags = slices.DeleteFunc(c.Flags, func(flag string) bool {
			return flag == "-c" || flag == "-S" || flag == "-fsyntax-only" || strings.Contains(flag, "-filetype=")
		})
		if command.LookUpTool(c.Tool).Role == command.Driver || c.Tool == "opt" {
			c.Flags = append(c.Flags, "-S")
		}
	})
}

var mainPattern = lazyregexp.New(`(?m)^\s*define [^\n]*@main\(|(?:^|[^\w@.>])main\s*\([^;{]*\{`)

// HasMain reports whether file defines a function named main.
func HasMain(file repro.File) bool {
	return strings.Contains(file.Content, "main") && mainPattern().MatchString(file.Content)
}

var (
	// A preprocessed source declares these functions, so only a call counts.
	stdinPattern          = lazyregexp.New(`(?m)(?:^\s+|[(=;{] ?)(?:scanf|getchar) ?\(|\bcin ?>>|, ?(?:stdin\)|std::cin)`)
	mainParametersPattern = lazyregexp.New(`(?s)\bmain ?\(int (\w+),[^)]*?(\w+)(?:\[\])?\)(.*)`)
)

// NeedsInput reports whether a program reads standard input, or relies on arguments that the report does not give.
func (b BuildPlan) NeedsInput() bool {
	return slices.ContainsFunc(b.Files, func(file repro.File) bool {
		m := mainParametersPattern().FindStringSubmatch(file.Content)
		unchecked := m != nil && strings.Contains(m[3], m[2]+"[1]") && !regexp.MustCompile(`\b`+m[1]+`\b`).MatchString(m[3])
		return unchecked && len(b.ProgramArgs) == 0 || stdinPattern().MatchString(file.Content)
	})
}

// planProgram returns the build plan that links and runs. If b has no main, one is taken from sources.
func (p Planner) planProgram(b BuildPlan, sources []repro.Source) (BuildPlan, bool) {
	if !b.Language.IsCLike() && b.Language != repro.IR || b.Language == repro.CUDA || b.Language == repro.HIP ||
		b.Language == repro.OpenCL {
		return b, false
	}
	if !command.IsDriver(b.Last().Tool) && !command.LookUpTool(b.Last().Tool).Reads(repro.IR) || b.Last().Tool == "mlir-translate" {
		return b, false
	}
	b.Executes, b.Checks = true, nil
	if b.Last().Tool == "opt" {
		// At -O0 the backend is unlikely to add a bug of its own to that of the passes.
		b = b.appendCommand("llc", "-O0")
	}
	if !command.IsDriver(b.Last().Tool) {
		linker := p.selectLinker(b)
		b = b.editLast(func(c *repro.Command) {
			c.Tool = "llc"
			deleteFlags(c, "-filetype", "--filetype")
			c.Flags = append(c.Flags, "-filetype=obj")
		}).appendCommand(linker.Tool, linker.Flags...)
	}
	b = b.editLast(func(c *repro.Command) {
		c.Flags = slices.DeleteFunc(c.Flags, func(flag string) bool {
			return flag == "-c" || flag == "-S" || flag == "-emit-llvm" || flag == "-fsyntax-only"
		})
	})
	if !slices.ContainsFunc(b.Files, HasMain) {
		i := slices.IndexFunc(sources, func(s repro.Source) bool { return s.Language.IsCLike() && HasMain(s.File) })
		if i < 0 || !b.definesCalleeOf(sources[i]) {
			return b, false
		}
		b.Files = append(slices.Clip(b.Files), sources[i].File)
		b = b.editLast(func(c *repro.Command) { c.Inputs = append(slices.Clip(c.Inputs), sources[i].Name) })
	}
	return p.retargetToMachine(b), true
}

var definitionPattern = lazyregexp.New(`define [^@\n]*@(\w+)\(.*|(\w+)\s*\([^;{}@]*\)[^;{}()@]*\{`)

// definesCalleeOf reports whether driver calls a function of b, and so is not another complete version of the test.
func (b BuildPlan) definesCalleeOf(driver repro.Source) bool {
	defined := func(text string) (names []string) {
		for _, m := range definitionPattern().FindAllStringSubmatch(text, MaxCandidates) {
			names = append(names, m[1]+m[2])
		}
		return names
	}
	own := defined(driver.Content)
	return slices.ContainsFunc(defined(b.Files[0].Content), func(name string) bool {
		return strings.Contains(driver.Content, name) && !slices.Contains(own, name)
	})
}

// retargetToMachine retargets a program to the one triple of its architecture whose C library is installed.
func (p Planner) retargetToMachine(b BuildPlan) BuildPlan {
	machine, ok := p.findMachine(b.Triple)
	if !ok || b.Triple == "" {
		return b
	}
	if b.Triple != machine.GNU && strings.Contains(b.Triple, "-") && !strings.Contains(b.Triple, "linux-gnu") {
		b = b.withReplacedTriple(machine.GNU)
	} else {
		b = b.ForTriple(machine.GNU)
	}
	if _, dropped := selectSimulatorCPU(machine, b); len(dropped) > 0 {
		b = b.withGap(repro.NewNote(repro.SimulatorOptionsDropped).WithQuote(strings.Join(dropped, ",")))
	}
	if p.isHost(b.Triple) || slices.Contains(b.Last().Flags, "-static") {
		return b
	}
	return b.editLast(func(c *repro.Command) { c.Flags = append(c.Flags, "-static") })
}

// mergeCommands builds a program of one language straight from its sources, however many steps the reporter took.
func (b BuildPlan) mergeCommands() BuildPlan {
	whole := repro.Command{Tool: b.Commands[0].Tool, Output: b.Last().Output}
	for _, file := range b.Files {
		if language := repro.DetectLanguage(file.Name); language == b.Language {
			whole.Inputs = append(whole.Inputs, file.Name)
		} else if language != repro.Header {
			return b
		}
	}
	if len(b.Commands) == 1 || !b.Executes || !command.IsDriver(whole.Tool) {
		return b
	}
	steps := b.Commands
	b.Commands = []repro.Command{whole}
	// The first command's level is the one that stays.
	for _, c := range slices.Backward(steps) {
		if command.IsDriver(c.Tool) {
			b = b.With(c.Flags...)
		}
	}
	return b.Without(matchFlags("-c", "-S", "-emit-llvm"))
}

// withOtherAssembler returns the build plan in which GNU's assembler replaces LLVM's, or the reverse.
func (b BuildPlan) withOtherAssembler() BuildPlan {
	other := repro.Command{Tool: "llvm-mc", Flags: []string{"-filetype=obj"}, Inputs: b.Last().Inputs}
	if b.Family() == toolchain.LLVM {
		other.Tool, other.Flags = "as", selectFlags(b.Last(), matchPrefixes("-march=", "-mcpu="))
	}
	b.Commands = []repro.Command{other}
	if b.Triple != "" {
		b = b.ForTriple(b.Triple)
	}
	return b.renameOutput()
}

// ConvertToFamily returns the build plan for a family's driver, with only the flags that gcc and clang share.
func (b BuildPlan) ConvertToFamily(family toolchain.Family) (BuildPlan, bool) {
	if b.Language == repro.Assembly && len(b.Commands) == 1 && family != b.Family() {
		return b.withOtherAssembler(), true
	}
	if b = b.mergeCommands(); !b.Language.IsCLike() || len(b.Commands) > 1 {
		return b, false
	}
	if family == b.Family() {
		return b, true
	}
	shared := matchPrefixes("-std", "-O", "-D", "-U", "-x", "-l", "-c", "-S", "-static", "-pthread", "-m", "-fwrapv",
		"-fno-strict-", "-fsigned-char",
		"-funsigned-char", "-ffast-math", "-ffp-contract", "-fopenmp", "-fsyntax-only", "-fshort-", "-pedantic", "-Werror")
	b = b.Without(func(option command.Option) bool { return !shared(option) || option[0] == "-mllvm" }).edit(func(c *repro.Command) {
		c.Tool = map[string]string{"clang": "gcc", "clang++": "g++", "gcc": "clang", "g++": "clang++"}[c.Tool]
	})
	if b.Triple != "" {
		b = b.ForTriple(b.Triple)
	}
	return b, true
}
