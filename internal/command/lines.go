package command

import (
	"iter"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
)

// iterateUnquotedLines yields the lines of body that are not quoted, code or hidden, and whether each starts a paragraph. One
// rule covers Markdown and mail. Markdown's own rule would extend a quotation over the next line, which is where people
// reply in a mail.
func iterateUnquotedLines(body string) iter.Seq2[string, bool] {
	return func(yield func(line string, startsParagraph bool) bool) {
		var block blockTracker
		followsBlankLine := true
		for line := range strings.Lines(text.Normalize(body)) {
			line = strings.TrimRight(line, " \t\n")
			startsParagraph := followsBlankLine
			followsBlankLine = line == ""
			if block.consumeLine(line) {
				continue
			}
			if startsEmbeddedText(line) {
				return
			}
			// Indentation marks code, a diff's context, or the continuation of a list item.
			if line != "" && line[0] != ' ' && line[0] != '\t' && !yield(line, startsParagraph) {
				return
			}
		}
	}
}

// startsEmbeddedText reports whether line starts a patch, or an embedded mail that has no quote marks.
func startsEmbeddedText(line string) bool {
	if strings.HasPrefix(line, "--") {
		title := strings.ToLower(strings.Trim(line, "- "))
		return title == "original message" || title == "forwarded message"
	}
	return text.HasPrefix(line, "diff --git ", "Begin forwarded message:", "From: ")
}

// blockTracker tracks fenced code, and the HTML elements that quote or hide text.
type blockTracker struct {
	fence  string
	indent int
	// The tags of the current HTML element, and its nesting depth.
	startTag, endTag string
	depth            int
}

// consumeLine advances the state by line, and reports whether line is inside a block or closes one.
func (e *blockTracker) consumeLine(line string) bool {
	trimmed := strings.TrimLeft(line, " \t")
	switch {
	case e.fence != "":
		indented := measureIndentation(line) > e.indent+3
		if !indented && strings.HasPrefix(trimmed, e.fence) && strings.Trim(trimmed, e.fence[:1]) == "" {
			e.fence = ""
		}
		return true
	case e.depth > 0:
		e.updateDepth(strings.ToLower(line))
		return true
	case text.HasPrefix(trimmed, "```", "~~~"):
		// Further backticks make this a code span that closes on the same line.
		if info := strings.TrimLeft(trimmed, trimmed[:1]); trimmed[0] == '~' || !strings.Contains(info, "`") {
			e.fence, e.indent = trimmed[:len(trimmed)-len(info)], measureIndentation(line)
		}
		return true
	case strings.Contains(line, "<") && !strings.HasPrefix(trimmed, ">"):
		e.openElement(strings.ToLower(line))
	}
	return false
}

func (e *blockTracker) openElement(line string) {
	for _, tags := range [...][2]string{{"<!--", "-->"}, {"<blockquote", "</blockquote>"}, {"<pre", "</pre>"}, {"<code", "</code>"}} {
		if i := strings.Index(line, tags[0]); i >= 0 && e.depth <= 0 {
			e.startTag, e.endTag, e.depth = tags[0], tags[1], 0
			e.updateDepth(line[i:])
		}
	}
}

func (e *blockTracker) updateDepth(line string) {
	opened := strings.Count(line, e.startTag)
	if e.startTag != "<!--" { // "<precompiled>" is not a <pre> tag.
		opened = strings.Count(line, e.startTag+">") + strings.Count(line, e.startTag+" ")
	}
	e.depth += opened - strings.Count(line, e.endTag)
}

func measureIndentation(line string) int {
	blanks := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	return len(blanks) + 3*strings.Count(blanks, "\t")
}
