package bugzilla

import (
	"strings"
	"unicode/utf8"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/ingest/unpack"
)

const (
	unwrapRepairNote = "rejoined commands and code that Bugzilla had wrapped at 80 columns"
	// maxLineLength is the maximum length of a line that Bugzilla has wrapped at 80 columns.
	maxLineLength = 79
)

// unwrapLines rejoins wrapped lines. Wraps are not marked, so a line break is removed only if the next word would not have
// fitted and the break would corrupt a command or code.
func unwrapLines(m *ingest.Message, comment string) string {
	var out strings.Builder
	// first is the first physical line of the current logical line, and last is its latest one.
	first, last := "", ""
	for i, line := range strings.Split(comment, "\n") {
		switch {
		case exceedsWrapColumn(last, line) && isContinuation(first, strings.TrimSpace(last), line):
			if !strings.HasSuffix(last, " ") {
				out.WriteByte(' ')
			}
			m.AddRepairs(unwrapRepairNote)
		case i > 0:
			out.WriteByte('\n')
			fallthrough
		default:
			first = strings.TrimSpace(line[:min(len(line), 4*maxLineLength)])
		}
		out.WriteString(line)
		last = line
	}
	return out.String()
}

func exceedsWrapColumn(line, next string) bool {
	if line == "" || next == "" || line[0] == '>' || next[0] == ' ' || next[0] == '\t' {
		return false
	}
	word, _, _ := strings.Cut(next, " ")
	width := utf8.RuneCountInString(line) + 7*strings.Count(line, "\t")
	// A longer line that contains spaces shows that the text was never wrapped.
	fits := utf8.RuneCountInString(line) <= maxLineLength || !strings.Contains(line, " ")
	return fits && width+1+utf8.RuneCountInString(word) > maxLineLength
}

// isContinuation reports whether next must continue the logical line that starts with first and ends with last.
func isContinuation(first, last, next string) bool {
	word, _, _ := strings.Cut(next, " ")
	lastWord := last[strings.LastIndexByte(last, ' ')+1:]
	isCommand := text.HasPrefix(first, "$ ", "% ", "Configured with:") || isFlag(lastWord)
	isStatement := strings.ContainsAny(next, ";{}") || text.HasPrefix(next, "#", "//", "/*")
	switch {
	case strings.HasSuffix(last, `\`), text.HasPrefix(next, "$ ", "% "):
		return false
	case isCommand && (isFlag(word) || word == "&&" || lastWord == "&&" || lastWord == "-o"):
		return true
	case isCommand && unpack.IsSource(word) && !strings.ContainsAny(next, ":("):
		return true // next is a file argument, not a diagnostic about that file.
	case strings.Contains(first, "internal compiler error:"):
		return lastWord == "in" || lastWord == "at" || word == "at" || strings.HasSuffix(lastWord, ",") || strings.HasSuffix(lastWord, ":")
	case strings.Count(last, `"`)%2 == 1 && strings.Count(next, `"`)%2 == 1:
		return isStatement // A string literal cannot span lines.
	case strings.HasPrefix(first, "#define "):
		return strings.HasSuffix(next, `\`) || strings.Count(last, "(") > strings.Count(last, ")")
	case strings.HasPrefix(first, "//") || strings.Contains(last, "; //"):
		return !isStatement && isProse(next)
	}
	return false
}

func isFlag(word string) bool {
	name := strings.TrimLeft(word, "-")
	return name != word && name != "" && len(word)-len(name) <= 2 && name[0] >= 'A'
}

// isProse distinguishes the continuation of a comment from the "static int" that starts a GNU-style definition.
func isProse(line string) bool {
	word, _, _ := strings.Cut(line, " ")
	switch word {
	case "static", "extern", "inline", "const", "unsigned", "signed", "void", "char", "short", "int", "long", "float", "double",
		"bool", "auto", "struct", "class", "enum", "union", "namespace", "template", "typedef", "else", "do":
		return false
	}
	return !strings.ContainsAny(line, "(*<_")
}
