package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

// A binder gives one script its files. Reporters seldom name a block as their
// command does, so inputs that match no name take the primary source, then the others in order.
type binder struct {
	sources   []repro.Source
	primary   int
	used      map[int]bool
	buildPlan BuildPlan
	// products maps the names that the script gives its own outputs to ours.
	products map[string]string
}

func bindScript(script repro.Script, sources []repro.Source, primary int) (BuildPlan, bool) {
	b := binder{sources: sources, primary: primary, used: map[int]bool{}, products: map[string]string{}}
	b.buildPlan.Script = script
	b.buildPlan.Commands = nil
	for _, c := range script.Commands {
		if !b.addCommand(c) {
			return BuildPlan{}, false
		}
	}
	for i, source := range sources {
		isMentioned := func(flag string) bool { return strings.HasSuffix(flag, source.Name) }
		if !b.used[i] && source.Named && !b.hasFile(source.Name) &&
			(b.buildPlan.Contains(source.Name+`"`) || slices.ContainsFunc(b.buildPlan.Flags(), isMentioned)) {
			b.buildPlan.Files = append(b.buildPlan.Files, source.File)
		}
	}
	var dropped []string
	for _, c := range script.Commands {
		dropped = append(dropped, c.Dropped...)
	}
	if len(dropped) > 0 {
		b.buildPlan = b.buildPlan.withGap(repro.NewNote(repro.ArgumentsDropped).WithQuote(strings.Join(dropped, " ")))
	}
	if script.Origin == repro.Guessed {
		b.buildPlan = b.buildPlan.withGap(repro.NewNote(repro.CommandGuessed))
	}
	return b.buildPlan, b.used[primary] && b.buildPlan.Language != ""
}

func (b *binder) addCommand(c repro.Command) bool {
	written, inputNames := command.ResolveOutputName(c), c.Inputs
	c.Inputs, c.Flags = nil, slices.Clone(c.Flags)
	switch {
	case c.Piped && len(b.buildPlan.Commands) > 0:
		c.Inputs, inputNames = []string{b.buildPlan.Last().Output}, nil
	case len(inputNames) == 0 && command.LookUpTool(c.Tool).Role == command.Inspector:
		inputNames = []string{"a.out"}
	case len(inputNames) == 0:
		inputNames = []string{""}
	}
	for _, name := range inputNames {
		input, ok := b.products[name]
		if !ok {
			if input, ok = b.addSource(&c, name); !ok {
				return false
			}
		}
		c.Inputs = append(c.Inputs, input)
	}
	c.Output = nameOutput(c, len(b.buildPlan.Commands))
	if written != "" {
		b.products[written] = c.Output
	}
	b.buildPlan.Commands = append(b.buildPlan.Commands, c)
	return true
}

func nameOutput(c repro.Command, index int) string {
	if index == 0 {
		return "out" + command.ResolveOutputExtension(c)
	}
	return fmt.Sprintf("out%d%s", index+1, command.ResolveOutputExtension(c))
}

func (b *binder) addSource(c *repro.Command, name string) (string, bool) {
	i := b.selectSource(*c, name)
	if i < 0 {
		return "", false
	}
	source := b.sources[i]
	source.Name = selectFileName(*c, name, source)
	if b.hasFile(source.Name) {
		return source.Name, b.used[i]
	}
	if len(b.buildPlan.Files) == 0 && source.Language != repro.LinkerScript {
		b.buildPlan.Language = repro.DetectLanguage(source.Name)
	}
	if repro.DetectLanguage(source.Name) == repro.CXX {
		c.Tool = selectCXXDriver(c.Tool)
	}
	b.used[i] = true
	b.buildPlan.Files = append(b.buildPlan.Files, source.File)
	return source.Name, true
}

func (b *binder) selectSource(c repro.Command, name string) int {
	primary := b.sources[b.primary]
	primaryFits := !b.used[b.primary] && canRead(c, name, primary.Language)
	named := slices.IndexFunc(b.sources, func(s repro.Source) bool { return s.Name == name })
	// A reply's reduced test replaces the file that the first message named.
	if named >= 0 && (!primaryFits || primary.Message <= b.sources[named].Message && primary.Name != name) {
		return named
	}
	if primaryFits {
		return b.primary
	}
	for i, source := range b.sources {
		if !b.used[i] && !source.Named && canRead(c, name, source.Language) {
			return i
		}
	}
	return -1
}

func (b *binder) hasFile(name string) bool {
	return slices.ContainsFunc(b.buildPlan.Files, func(file repro.File) bool { return file.Name == name })
}

// canRead reports whether a command's input can be a source in the given language.
func canRead(c repro.Command, input string, language repro.Language) bool {
	switch named := repro.DetectLanguage(input); {
	case !command.LookUpTool(c.Tool).Reads(language):
		return false
	case c.Tool == "llvm-mc":
		return command.IsDisassembly(c) == (language == repro.Bytes)
	case c.Tool == "llc":
		return named != repro.MIR || language == repro.MIR
	case !command.IsDriver(c.Tool):
		return true
	case named == repro.IR, path.Ext(input) == ".bc", slices.Contains(c.Flags, "-xir"):
		return language == repro.IR
	case named == repro.Assembly, slices.Contains(c.Flags, "-xassembler"):
		return language == repro.Assembly
	}
	return language.IsCLike() && path.Ext(input) != ".o"
}

// selectFileName chooses the extension, from which a driver infers the language.
func selectFileName(c repro.Command, input string, source repro.Source) string {
	if source.Named || !source.Language.IsCLike() {
		return source.Name
	}
	stem, standard := strings.TrimSuffix(source.Name, path.Ext(source.Name)), command.FindFlagValue(c.Flags, "std")
	switch named := repro.DetectLanguage(input); {
	// A reduced test is no longer preprocessed, whatever the original was.
	case named.IsCLike() && named != repro.ObjC:
		return stem + named.Extension()
	case named == repro.ObjC:
		return stem + path.Ext(input)
	case source.Language != repro.C && source.Language != repro.CXX:
		return source.Name
	case strings.HasSuffix(c.Tool, "++"), strings.Contains(standard, "++"):
		return stem + ".cpp"
	case standard != "":
		return stem + ".c"
	}
	return source.Name
}

func selectCXXDriver(tool string) string {
	switch tool {
	case "clang":
		return "clang++"
	case "gcc":
		return "g++"
	}
	return tool
}
