// Package command parses the commands to the bot in comments and mail:
//
//	@triagebot retest llvm-19 -O1
//
// A command starts a line, and is never taken from a quotation, from code, or
// from hidden HTML. Parsing is pure; the caller looks up the author's role.
package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest"
)

// Input limits, far above normal use.
const (
	maxCommands        = 10
	maxArgumentsLength = 1000
)

// Verb is the name of a command.
type Verb string

// The commands.
const (
	Retest Verb = "retest"
	Run    Verb = "run"
	Target Verb = "target"
	Bisect Verb = "bisect"
	Test   Verb = "test"
	Mute   Verb = "mute"
	Unmute Verb = "unmute"
	Help   Verb = "help"
)

// Command is one parsed command. Its arguments are untrusted: the caller validates toolchains and targets against those
// it has, and filters flags like a report's.
type Command struct {
	Verb Verb
	// Toolchains and Flags are the arguments of Retest.
	Toolchains []string
	Flags      []string
	// Targets are the arguments of Target, in lower case.
	Targets []string
	// Revisions holds the range of Bisect, the patch revision of Test, or the reproducer hash of Run.
	Revisions []string
	// Problem is set if the arguments cannot be parsed.
	Problem Problem
}

// Key identifies the command in the message with messageID. Keys are stored to execute each
// command once, so the format never changes.
func (c Command) Key(messageID string) string {
	return ingest.HashContent(fmt.Sprintf("%q {%q %q %q %q %q %q}",
		messageID, c.Verb, c.Toolchains, c.Flags, c.Targets, c.Revisions, problemTexts[c.Problem].keyPart))
}

// FormatUsage lists the commands of the bot called name. The text is valid as Markdown and as plain text, and parses as no command.
func FormatUsage(name string) string {
	return fmt.Sprintf("Start a line with one of these:\n\n"+
		"- `@%[1]s retest` runs the report again (its reporter, or a maintainer)\n"+
		"- `@%[1]s retest llvm-19 -O1` does so with these toolchains or flags (maintainers)\n"+
		"- `@%[1]s run HASH` lets that reproducer run on hardware; one that never changed needs no hash (maintainers)\n"+
		"- `@%[1]s target amdgpu` corrects the target (maintainers)\n"+
		"- `@%[1]s bisect` finds the commit that broke or fixed it; two revisions may follow (maintainers)\n"+
		"- `@%[1]s test REVISION` builds the thread's patch and runs the test with it (maintainers)\n"+
		"- `@%[1]s mute` stops the bot's posts on this thread (its reporter, or a maintainer)\n"+
		"- `@%[1]s unmute` undoes that (a maintainer, or the reporter if no maintainer muted it)\n"+
		"- `@%[1]s help` shows this list (maintainers)\n", strings.TrimSuffix(name, botSuffix))
}

const botSuffix = "[bot]"

// Parse returns the commands in body that address one of names, as "@name", "/name" or "name:". A line that continues
// with an unknown verb is not a command.
func Parse(body string, names ...string) []Command {
	var commands []Command
	for line, startsParagraph := range iterateUnquotedLines(body) {
		line, isCodeSpan := unwrapCodeSpan(line, startsParagraph)
		address, rest := cutWord(line)
		if !slices.ContainsFunc(names, func(name string) bool { return isAddressedTo(address, name) }) {
			continue
		}
		command, ok := parseCommand(rest)
		if !ok || isCodeSpan && !command.ChangesMute() {
			continue
		}
		commands = append(commands, command)
		if len(commands) == maxCommands {
			break
		}
	}
	return commands
}

// unwrapCodeSpan returns the content of a line that is one code span, and otherwise the line itself.
// Mail and Bugzilla show the backticks in the footer of the bot's comments, so people copy them.
// A final period is accepted only if startsParagraph: elsewhere the line may be the end of a rewrapped footer.
func unwrapCodeSpan(line string, startsParagraph bool) (content string, isCodeSpan bool) {
	rest, isOpened := strings.CutPrefix(line, "`")
	content, suffix, isClosed := strings.Cut(rest, "`")
	if isOpened && isClosed && (suffix == "" || suffix == "." && startsParagraph) {
		return content, true
	}
	return line, false
}

func cutWord(s string) (word, rest string) {
	if i := strings.IndexAny(s, " \t"); i >= 0 {
		return s[:i], strings.TrimSpace(s[i:])
	}
	return s, ""
}

func isAddressedTo(word, name string) bool {
	bare := strings.TrimRight(word, ":,")
	if strings.HasPrefix(bare, "@") || strings.HasPrefix(bare, "/") {
		bare = bare[1:]
	} else if !strings.HasSuffix(word, ":") {
		return false
	}
	return bare != "" && strings.EqualFold(strings.TrimSuffix(bare, botSuffix), strings.TrimSuffix(name, botSuffix))
}

func parseCommand(line string) (Command, bool) {
	word, rest := cutWord(line)
	if strings.EqualFold(word, "please") {
		word, rest = cutWord(rest)
	}
	command := Command{Verb: Verb(strings.ToLower(strings.TrimRight(word, ".,:!")))}
	if strings.EqualFold(strings.Trim(rest, ".!"), "please") {
		rest = ""
	}
	switch command.Verb {
	case Retest, Target:
		if problem := command.parseArguments(rest); problem != "" {
			return Command{Verb: command.Verb, Problem: problem}, true
		}
	case Run:
		if hash := strings.ToLower(strings.Trim(rest, "`.!")); hash != "" && strings.Trim(hash, "0123456789abcdef") == "" {
			command.Revisions = []string{hash}
		} else if rest != "" {
			// "run it with -O1 first" is prose, and a hardware approval must not be guessed.
			return Command{Verb: Run, Problem: InvalidRunArgument}, true
		}
	case Bisect, Test:
		// "test this on Windows too" is prose.
		command.Revisions = strings.Fields(strings.ReplaceAll(rest, "`", ""))
		if len(command.Revisions) > 2 || len(rest) > maxArgumentsLength {
			return Command{}, false
		}
	case Mute, Unmute, Help:
	default:
		return Command{}, false
	}
	return command, true
}

func (c *Command) parseArguments(line string) Problem {
	if len(line) > maxArgumentsLength {
		return LineTooLong
	}
	words, ok := splitWords(line)
	if !ok {
		return UnclosedQuote
	}
	if c.Verb == Target {
		c.Targets, ok = parseIdentifiers(words)
		if !ok || len(c.Targets) == 0 {
			return InvalidTargets
		}
		return ""
	}
	// A flag's value need not start with a dash, so toolchains come first.
	if i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }); i >= 0 {
		words, c.Flags = words[:i], words[i:]
	}
	c.Toolchains, ok = parseIdentifiers(words)
	if !ok || slices.ContainsFunc(c.Toolchains, isProse) {
		return InvalidToolchains
	}
	return ""
}

// isProse reports whether word cannot be a toolchain name, which has the form FAMILY-VERSION.
func isProse(word string) bool {
	return !strings.Contains(word, "-")
}

// parseIdentifiers parses a list of names that are separated by spaces, commas or conjunctions, and reports whether all are valid.
func parseIdentifiers(words []string) ([]string, bool) {
	var list []string
	for _, name := range strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(words, " "), ",", " "))) {
		name = strings.TrimSuffix(name, ".")
		if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.+") != "" {
			return nil, false
		}
		if !slices.Contains([]string{"with", "on", "and"}, name) && !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list, true
}

// splitWords splits line at whitespace outside quotation marks, and reports whether all quotes are closed. It expands
// nothing, and drops backticks, which people put around flags.
func splitWords(line string) ([]string, bool) {
	var (
		words []string
		word  strings.Builder
		quote rune
	)
	for _, r := range line + " " {
		switch {
		case r == '`':
		case r == cmp.Or(quote, '"') || r == cmp.Or(quote, '\''):
			quote ^= r
		case quote != 0 || r != ' ' && r != '\t':
			word.WriteRune(r)
		case word.Len() > 0:
			words = append(words, word.String())
			word.Reset()
		}
	}
	return words, quote == 0
}
