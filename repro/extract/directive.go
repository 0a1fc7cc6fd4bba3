package extract

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/internal/lazyregexp"
	"github.com/backend-triage/triagebot/repro"
	"github.com/backend-triage/triagebot/repro/command"
)

func hasDirectives(content string) bool { return text.ContainsAny(content, "RUN:", "{ dg-") }

// readDirectives reads the commands that a source holds: lit's RUN lines,
// DejaGnu's directives, and a command in one of the first comments.
func (r *messageReader) readDirectives(source repro.Source) {
	const maxHeaderLines = 6
	source.Content = text.Normalize(source.Content) // source is a copy, so the compiled file keeps its bytes
	var pending strings.Builder
	lineNumber := 0
	for line := range strings.Lines(source.Content) {
		if _, content, ok := strings.Cut(line, "RUN:"); ok {
			content, continues := strings.CutSuffix(strings.TrimSpace(content), `\`)
			pending.WriteString(" " + content)
			if !continues {
				r.session.addSourceCalls(command.Split(pending.String()), repro.FromDirective, source.Name)
				pending.Reset()
			}
			continue
		}
		lineNumber++
		if lineNumber <= maxHeaderLines && text.HasPrefix(line, ";", "//", "/*", "# ", "! ") {
			r.readHeaderComment(strings.Trim(line, ";/*#! \t\n"), source.Name)
		}
	}
	if strings.Contains(source.Content, "{ dg-") {
		r.readDejaGnu(source)
	}
}

// readHeaderComment reads a command, or else flags without a tool, in a comment at the top of a source.
func (r *messageReader) readHeaderComment(comment, sourceName string) {
	content, isCommand := parseShellLine(comment, true)
	if !isCommand {
		content = findCommand(comment)
	}
	if content != "" {
		r.session.addSourceCalls(command.Split(content), repro.FromDirective, sourceName)
	} else if !strings.Contains(comment, "{ dg-") && text.ContainsAny(" "+comment, " -O", " -m", " -f", " -target", " --target", " -std") {
		r.prose = append(r.prose, "", comment, "")
	}
}

const tclWord = `("(?:[^"\\]|\\.)*"|\{\S+(?: \S+)*?\}|[\w-]+)`

var (
	// A directive with a target selector may be for another machine, so only plain ones count.
	dejaGnuOptionsPattern = lazyregexp.New(`\{ dg-(?:additional-)?options (?:"([^"]*)"|\{([^{}]*)\}) *\}`)
	dejaGnuActionPattern  = lazyregexp.New(`\{ dg-do (\w+)`)
	dejaGnuScanPattern    = lazyregexp.New(`\{ scan-assembler(-not|-times)? +` + tclWord + `(?: +(\d+))? *\} *\}`)
)

func (r *messageReader) readDejaGnu(source repro.Source) {
	words := []string{"gcc"}
	if source.Language == repro.CXX {
		words[0] = "g++"
	}
	for _, m := range dejaGnuOptionsPattern().FindAllStringSubmatch(source.Content, -1) {
		words = append(words, strings.Fields(m[1]+m[2])...)
	}
	calls := []command.Call{{Words: words}}
	switch action := dejaGnuActionPattern().FindStringSubmatch(source.Content); {
	case action != nil && action[1] == "run":
		calls = append(calls, command.Call{Words: []string{"./a.out"}})
	case action != nil && action[1] == "assemble":
		calls[0].Words = append(calls[0].Words, "-c")
	default:
		calls[0].Words = append(calls[0].Words, "-S")
	}
	r.session.addSourceCalls(calls, repro.FromDirective, source.Name)

	for _, m := range dejaGnuScanPattern().FindAllStringSubmatch(source.Content, -1) {
		scan := repro.Scan{Name: m[2], Pattern: convertTclPattern(m[2]), MatchCount: repro.AtLeastOnce}
		if m[1] != "" {
			// A "-not" has no count, which reads as zero.
			scan.MatchCount, _ = strconv.Atoi(m[3])
		}
		if _, err := regexp.Compile(scan.Pattern); err == nil {
			r.scans = append(r.scans, scan)
		}
	}
}

// convertTclPattern converts a Tcl word to a Go regular expression: it removes the quoting and translates word boundaries.
func convertTclPattern(word string) string {
	switch word[0] {
	case '"':
		word = strings.NewReplacer(`\\`, `\`, `\[`, "[", `\]`, "]", `\$`, "$", `\"`, `"`).Replace(word[1 : len(word)-1])
	case '{':
		word = word[1 : len(word)-1]
	}
	return strings.NewReplacer(`\m`, `\b`, `\M`, `\b`, `\y`, `\b`, "(?n)", "(?m)").Replace(word)
}
