package plan

import (
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

// olderStandardNames gives the names that older releases have for a language standard.
var olderStandardNames = strings.NewReplacer("++23", "++2b", "++26", "++2c", "=c23", "=c2x", "=gnu23", "=gnu2x")

// promotedWarnings lists what clang 16 and GCC 14 turned from warnings into errors.
var promotedWarnings = []string{
	"implicit-function-declaration", "implicit-int", "int-conversion", "incompatible-function-pointer-types",
	"incompatible-pointer-types", "return-mismatch", "return-type",
}

// AdaptToError rewrites b, which a release rejected with an error log, into a spelling that the
// release accepts. It never changes the meaning of the source. A dropped flag that may affect the code is recorded in Gaps.
func (p Planner) AdaptToError(b BuildPlan, errorLog string) (BuildPlan, bool) {
	mentions := func(text string) bool { return strings.Contains(errorLog, text) }
	adapted := b.dropRejectedFlags(errorLog)
	switch {
	case mentions("invalid value '") && mentions("' in '-std="), mentions("unrecognized command-line option '-std="):
		adapted = adapted.edit(func(c *repro.Command) {
			for i, flag := range c.Flags {
				if strings.Contains(flag, "-std=") {
					c.Flags[i] = olderStandardNames.Replace(flag)
				}
			}
		})
	case mentions("syntax for the new pass manager is not supported"),
		mentions("opt: Unknown command line argument") &&
			command.FindFlagValue(b.Flags(), "passes")+command.FindFlagValue(b.Flags(), "p") == "":
		adapted = adapted.edit(convertPassFlags)
	case mentions("expected to be numbered '") && b.Language == repro.IR:
		adapted = adapted.WithRewrittenFiles(nameNumberedValues)
	case mentions("cannot find -lstdc++"):
		adapted = adapted.With("-nostdlib++") // The link still fails if the program uses that library.
	case mentions("may only occur zero or one times"):
		adapted = adapted.edit(keepLastValues)
	case mentions("[-Werror,"):
		adapted = adapted.Without(matchPrefixes("-Werror"))
	case mentions("file not found") && slices.Contains(b.Flags(), "-stdlib=libc++"):
		adapted = adapted.Without(matchFlags("-stdlib=libc++")).withGap(repro.NewNote(repro.LibraryReplaced))
	case mentions("file not found") && b.Language.IsCLike():
		if machine, ok := p.findMachine(b.Triple); ok && b.Triple != "" && b.Triple != machine.GNU {
			adapted = adapted.withReplacedTriple(machine.GNU)
		}
	case b.Language == repro.C && mentions("must use 'struct' tag") && len(b.Files) == 1 && b.Origin != repro.FromTranscript &&
		b.Origin != repro.FromStackDump && command.FindFlagValue(b.Flags(), "std") == "":
		adapted = adapted.asCXX()
	case b.Language.IsCLike() && findOmittedHeader(errorLog) != "" && (b.Origin == repro.Guessed || b.Origin == repro.FromProse):
		adapted = adapted.With("-include" + findOmittedHeader(errorLog))
	case b.Language == repro.C:
		for _, name := range promotedWarnings {
			if slices.ContainsFunc(strings.Split(errorLog, "\n"), func(line string) bool {
				return strings.Contains(line, "error: ") && strings.HasSuffix(line, "[-W"+name+"]")
			}) {
				adapted = adapted.With("-Wno-error=" + name)
			}
		}
	}
	return adapted, adapted.computeKey() != b.computeKey()
}

var (
	undeclaredNamePattern = lazyregexp.New(`error: (?:unknown type name |use of undeclared identifier )?'(\w+)'`)
	integerTypePattern    = lazyregexp.New(`^u?int(?:\d+|ptr)_t$`)
)

// findOmittedHeader returns the standard header that declares the first name which errorLog calls unknown, or "".
func findOmittedHeader(errorLog string) string {
	match := undeclaredNamePattern().FindStringSubmatch(errorLog)
	switch {
	case match == nil:
		return ""
	case match[1] == "bool":
		return "stdbool.h"
	case match[1] == "size_t":
		return "stddef.h"
	case integerTypePattern().MatchString(match[1]):
		return "stdint.h"
	}
	return ""
}

// asCXX returns b with its only file compiled as C++. Reporters tag C++ as C.
func (b BuildPlan) asCXX() BuildPlan {
	oldName := b.Files[0].Name
	name := strings.TrimSuffix(oldName, ".c") + ".cpp"
	b.Files, b.Language = []repro.File{{Name: name, Content: b.Files[0].Content}}, repro.CXX
	return b.edit(func(c *repro.Command) {
		if slices.Equal(c.Inputs, []string{oldName}) {
			c.Tool, c.Inputs = selectCXXDriver(c.Tool), []string{name}
		}
	})
}

// keepLastValues removes each flag that a later one of the same name overrides. Releases before 15 reject repeated flags.
func keepLastValues(c *repro.Command) {
	if command.LookUpTool(c.Tool).Role == command.Driver {
		return
	}
	var kept []string
	isSeen := map[string]bool{}
	for _, flag := range slices.Backward(c.Flags) {
		if name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "="); !isSeen[name] || name == "mattr" {
			isSeen[name], kept = true, append(kept, flag)
		}
	}
	slices.Reverse(kept)
	c.Flags = kept
}

// convertPassFlags rewrites "opt -a -b" as "opt -passes=a,b".
func convertPassFlags(c *repro.Command) {
	if c.Tool != "opt" {
		return
	}
	var passes []string
	c.Flags = slices.DeleteFunc(c.Flags, func(flag string) bool {
		name := strings.TrimLeft(flag, "-")
		isPass := !strings.Contains(name, "=") && name != "S" && !isLevel(flag) &&
			!strings.HasPrefix(name, "disable-") && !strings.HasPrefix(name, "verify-")
		if isPass {
			passes = append(passes, name)
		}
		return isPass
	})
	c.Flags = append(c.Flags, "-passes="+strings.Join(passes, ","))
}

// dropRejectedFlags removes the optional flags that errorLog names.
func (b BuildPlan) dropRejectedFlags(errorLog string) BuildPlan {
	var dropped []string
	adapted := b.Without(func(option command.Option) bool {
		flag := option[min(1, len(option)-1)]
		// A -cc1 line has dozens of flags that the reporter's driver chose, and that differ between releases.
		isInternal := b.Commands[0].Internal &&
			(option[0] == "-Xclang" || option[0] == "-mllvm" && strings.HasPrefix(flag, "-treat-scalable"))
		isHarmless := strings.Contains(flag, "opaque-pointers") || strings.HasPrefix(flag, "-W")
		isRejected := strings.Contains(errorLog, "'"+flag+"'") || strings.Contains(errorLog, "'"+flag+" ")
		if isRejected && isInternal && !isHarmless {
			dropped = append(dropped, flag)
		}
		return isRejected && (isInternal || isHarmless)
	})
	if len(dropped) > 0 {
		adapted = adapted.withGap(repro.NewNote(repro.FlagsUnsupported).WithQuote(strings.Join(dropped, " ")))
	}
	return adapted
}
