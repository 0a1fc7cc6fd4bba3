package extract

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

// longPromptPattern matches the default prompts of Linux shells, and then that of macOS: "host:directory user$".
var longPromptPattern = lazyregexp.New(`^(?:\(\w+\) )?(?:\[[^\]]{1,80}\] ?|[\w.-]+@[\w.-]+[: ]?\S* ?|[\w.-]*:?[~/]\S* ?|` +
	`bash-[\d.]+|[\w.-]+:)[$%#>] ?|^[\w.-]+:\S+ [\w.-]+\$(?: |$)`)

// stripPrompt removes a shell prompt.
func stripPrompt(line string) (string, bool) {
	for _, prompt := range []string{"$ ", "% ", "> ", "# ", "❯ ", "➜ ", "$\t"} {
		if rest, ok := strings.CutPrefix(line, prompt); ok {
			return strings.TrimSpace(rest), true
		}
	}
	if line == "$" || line == "%" {
		return "", true
	}
	if strings.HasPrefix(line, "$cat ") {
		return line[1:], true
	}
	// The last prompt of a transcript has no command, and often no trailing space.
	if head := line[:min(len(line), 120)]; text.ContainsAny(head, "$ ", "% ", "# ") || strings.HasSuffix(line, "$") {
		if prompt := longPromptPattern().FindString(head); prompt != "" {
			return strings.TrimSpace(line[len(prompt):]), true
		}
	}
	return line, false
}

// parseShellLine reports whether line is a shell command, and returns it without its prompt.
func parseShellLine(line string, fenced bool) (string, bool) {
	if line == "" {
		return "", false
	}
	content, prompted := stripPrompt(line)
	// ">" and "#" also start quotations, headings and comments.
	if prompted && line[0] != '>' && line[0] != '#' {
		return content, true
	}
	first, rest, _ := strings.Cut(content, " ")
	first = strings.Trim(first, `"`)
	next, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	hasArguments := startsLikeFlag(next) || repro.DetectLanguage(next) != "" || next == `\` || next == "<" || next == `"-cc1"`
	switch {
	case isProgramRun(first):
		return content, prompted || fenced || !isSentence(content)
	case first == "cat":
		return content, hasArguments || text.HasPrefix(next, ">", "<<")
	case first == "echo" || first == "printf":
		return content, text.ContainsAny(rest, "|", ">", "$?")
	case command.IsWrapper(first) || strings.HasPrefix(first, "QEMU_"):
		return content, slices.ContainsFunc(strings.Fields(rest), isSupportedTool) && strings.Contains(rest, " -") ||
			text.ContainsAny(rest, "./", "qemu-") && fenced
	case !hasArguments && !isObjectFile(next), command.IsOrdinaryWord(first) && !mentionsFile(rest):
		return "", false
	case !fenced && !prompted && isSentence(content):
		return "", false
	}
	_, foreign := command.RecognizeUnsupportedTool(first)
	return content, foreign || isSupportedTool(first)
}

func isObjectFile(word string) bool { return strings.HasSuffix(word, ".o") || word == "a.out" }

func mentionsFile(arguments string) bool {
	return slices.ContainsFunc(strings.Fields(arguments), func(word string) bool {
		return isObjectFile(word) || repro.DetectLanguage(word) == repro.Assembly && !strings.HasPrefix(word, ".")
	})
}

func startsLikeFlag(word string) bool {
	return len(word) > 1 && text.HasPrefix(word, "-", "–", "—", "−") && strings.Trim(word, "-–—−>") != ""
}

func isSupportedTool(word string) bool {
	_, _, ok := command.RecognizeTool(word)
	return ok
}

func isProgramRun(word string) bool {
	name := path.Base(word)
	if strings.HasPrefix(word, "./") && !isSupportedTool(word) && repro.DetectLanguage(name) == "" && !strings.Contains(name, ":") {
		_, foreign := command.RecognizeUnsupportedTool(word)
		return !foreign && name != "configure"
	}
	return name == "a.out" || name == "a.exe" || strings.HasPrefix(name, "qemu-") || name == "wasmtime"
}

var heredocPattern = lazyregexp.New(`<<-? ?['"\\]?(\w+)['"]?`)

// readCommand reads the command on line i and what belongs to it, and returns the next line to read.
func (r *messageReader) readCommand(content string, lines []string, i int, fenced bool) (next int) {
	content, next = joinContinuationLines(content, lines, i+1, fenced)
	r.logs = append(r.logs, content)
	if m := heredocPattern().FindStringSubmatch(content); m != nil && !strings.Contains(content, "<<<") {
		end := next
		for end < len(lines) && strings.TrimSpace(lines[end]) != m[1] {
			end++
		}
		r.readInput(command.Split(strings.Replace(content, m[0], "", 1)), lines[next:end])
		next = min(end+1, len(lines))
		r.session.recordOutput(lines[next:findOutputEnd(lines, next, fenced)])
		return next
	}
	calls := command.Split(content)
	if len(calls) == 0 {
		return next
	}
	switch first := calls[0]; {
	case first.Words[0] == "cat" && len(calls) == 1:
		return r.readCatOutput(path.Base(first.Words[len(first.Words)-1]), lines, next, fenced)
	case (first.Words[0] == "echo" || first.Words[0] == "printf") && len(first.Words) > 1 && first.Words[1] != "$?":
		r.readInput(calls, strings.Split(expandEcho(first.Words), "\n"))
	case first.Input != "":
		r.readInput(calls, strings.Split(first.Input, "\n"))
	default:
		_, comment, _ := strings.Cut(content, " #")
		r.session.addCalls(calls, repro.FromTranscript, classifyMark(comment))
	}
	r.session.recordOutput(lines[next:findOutputEnd(lines, next, fenced)])
	return next
}

// expandEcho returns what a call of echo or printf prints.
func expandEcho(words []string) string {
	arguments, hasEscapes := words[1:], words[0] == "printf"
	for len(arguments) > 1 && slices.Contains([]string{"-e", "-n", "-ne", "-en"}, arguments[0]) {
		arguments, hasEscapes = arguments[1:], hasEscapes || strings.Contains(arguments[0], "e")
	}
	printed := strings.Join(arguments, " ")
	if hasEscapes {
		return strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\\`, `\`).Replace(printed)
	}
	return printed
}

// joinDumpArguments joins the "Program arguments" entry at lines[i], which a terminal or a mail client may have wrapped.
func joinDumpArguments(lines []string, i int) (entry string, next int) {
	const maxLineCount = 100
	end := i + 1
	for end < min(len(lines), i+maxLineCount) && strings.Contains(" "+lines[end], " -") && !isDumpEntry(lines[end]) {
		end++
	}
	// The last part may be a file name. Without a following entry, the lines may be unrelated.
	if end+1 < len(lines) && !isDumpEntry(lines[end]) && strings.TrimSpace(lines[end]) != "" && isDumpEntry(lines[end+1]) {
		end++
	}
	if end >= len(lines) || !isDumpEntry(lines[end]) {
		return lines[i], i + 1
	}
	// A terminal breaks every line at the same column, even within a word.
	separator := " "
	if end > i+2 && len(lines[i+1]) == len(lines[i]) || end > i+3 && len(lines[i+1]) == len(lines[i+2]) {
		separator = ""
	}
	return strings.Join(lines[i:end], separator), end
}

func isDumpEntry(line string) bool {
	line = strings.TrimSpace(line)
	_, digits := parseLeadingNumber(line)
	return digits > 0 && text.HasPrefix(line[digits:], ". ", ".\t")
}

// joinContinuationLines joins the lines of a command that backslashes or a mail client have split, and returns the next line's
// index.
func joinContinuationLines(content string, lines []string, next int, fenced bool) (string, int) {
	parts := []string{content}
	for ; next < len(lines); next++ {
		last, line := parts[len(parts)-1], strings.TrimSpace(lines[next])
		if joined, ok := strings.CutSuffix(last, `\`); ok {
			parts[len(parts)-1] = joined
		} else if wrapped := !fenced && len(last) > 55 && line != "" && continuesCommand(line); !wrapped && !strings.HasSuffix(last, "|") {
			break
		}
		parts = append(parts, strings.TrimPrefix(line, "> "))
	}
	return strings.Join(parts, " "), next
}

func continuesCommand(line string) bool {
	first, _, _ := strings.Cut(line, " ")
	return isFlag(first) || repro.DetectLanguage(first) != "" && !isSentence(line)
}

func findOutputEnd(lines []string, start int, fenced bool) int {
	for i := start; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		if _, isCommand := parseShellLine(line, fenced); isCommand || line == "" && !fenced || strings.HasPrefix(line, "# ") {
			return i
		}
	}
	return len(lines)
}

// readInput reads the text that a heredoc or echo writes to a file or a compiler.
func (r *messageReader) readInput(calls []command.Call, lines []string) {
	if len(calls) == 0 {
		return
	}
	name := path.Base(calls[0].Stdout)
	if len(calls) > 1 && calls[1].Piped || isSupportedTool(calls[0].Words[0]) {
		name = ""
	}
	language := cmp.Or(detectInputLanguage(calls), detectFileLanguage(name, lines))
	r.session.pendingScript = 0
	if name = r.addInlineSource(name, language, strings.Join(lines, "\n")); name != "" {
		r.session.addSourceCalls(calls, repro.FromTranscript, name)
	}
}

// detectInputLanguage returns the language that the first tool of a pipeline expects on its standard input, or "" if it takes several.
func detectInputLanguage(calls []command.Call) repro.Language {
	for i, call := range calls {
		parsed, isSupported := command.Parse(call)
		switch {
		case i > 0 && !call.Piped:
			return ""
		case !isSupported:
			continue
		case command.IsDisassembly(parsed):
			return repro.Bytes
		case command.LookUpTool(parsed.Tool).Role == command.Assembler, slices.Contains(parsed.Flags, "-xassembler"):
			return repro.Assembly
		case slices.Contains(parsed.Flags, "-xc"):
			return repro.C
		case slices.Contains(parsed.Flags, "-xc++"):
			return repro.CXX
		}
		break
	}
	return ""
}

// readCatOutput reads what "cat name" printed.
func (r *messageReader) readCatOutput(name string, lines []string, start int, fenced bool) (next int) {
	next = start
	for next < len(lines) {
		line := strings.TrimSpace(lines[next])
		if _, isCommand := parseShellLine(line, fenced); isCommand {
			break
		}
		next++
	}
	first := start
	for first < next && strings.TrimSpace(lines[first]) == "" {
		first++
	}
	if first == next {
		r.caption = name
		return next
	}
	// Outside a fence, prose may come before the next prompt does.
	if end, hasFunction := scanCode(lines[:next], first); hasFunction && !fenced {
		next = end
	}
	r.addInlineSource(name, detectFileLanguage(name, lines[first:next]), strings.Join(lines[first:next], "\n"))
	return next
}

func detectFileLanguage(name string, lines []string) repro.Language {
	if language := repro.DetectLanguage(name); language != "" {
		return language
	}
	return detectLanguage(lines, "")
}
