package extract

import (
	"html"
	"strings"

	"github.com/backend-triage/triagebot/internal/lazyregexp"
)

// A segment is a run of lines inside or outside a fence.
type segment struct {
	lines  []string
	fenced bool
	// tag is what follows the opening fence.
	tag string
}

// splitSegments splits text at code fences. It is more lenient than Markdown: a fence may open at the end of a sentence,
// close at the end of a line of code, or never close.
func splitSegments(content string) []segment {
	lines := strings.Split(content, "\n")
	var all []segment
	start := 0
	for i := 0; i < len(lines); i++ {
		block, prefix, next := parseFencedBlock(lines, i)
		if next == i {
			continue
		}
		lines[i] = prefix
		all = append(all, segment{lines: lines[start : i+1]}, block)
		start, i = next, next-1
	}
	return append(all, segment{lines: lines[start:]})
}

// parseFencedBlock returns the block that opens on line i, the text ahead of its
// fence, and the line after it. That line is i when no block opens there.
func parseFencedBlock(lines []string, i int) (block segment, prefix string, next int) {
	line := lines[i]
	offset := strings.Index(line, "<pre")
	if offset >= 0 && (strings.HasPrefix(line[offset:], "<pre>") || strings.HasPrefix(line[offset:], "<pre ")) {
		return parsePreBlock(lines, i, offset)
	}
	offset = strings.Index(line, "```")
	if offset < 0 {
		// Compilers underline with tildes, so only the exact form is a fence.
		if !strings.HasPrefix(line, "~~~") || strings.ContainsAny(strings.TrimSpace(line[3:]), "~^ ") {
			return segment{}, "", i
		}
		offset = 0
	}
	prefix, rest := line[:offset], strings.TrimLeft(line[offset:], line[offset:offset+1])
	fence := line[offset : len(line)-len(rest)]
	if strings.Contains(rest, fence) {
		return segment{}, "", i
	}
	block = segment{fenced: true, tag: strings.TrimSpace(rest)}
	if word, _, _ := strings.Cut(block.tag, " "); lookupFenceLanguage(word) != "" {
		block.tag = word
	} else if strings.ContainsAny(block.tag, " ;({#") {
		block.lines, block.tag = []string{rest}, ""
	}
	indentation := ""
	if strings.Trim(prefix, " \t>") == "" {
		indentation = prefix
	}
	for next = i + 1; next < len(lines); next++ {
		content := stripIndentation(lines[next], indentation)
		trimmed := strings.TrimSpace(content)
		if after, opens := strings.CutPrefix(trimmed, fence); opens && lookupFenceLanguage(after) != "" {
			// The next block opens, so this one was left unclosed.
			return block, prefix, next
		} else if opens {
			return block, prefix, next + 1
		}
		if code, closes := strings.CutSuffix(trimmed, fence); closes {
			block.lines = append(block.lines, code)
			return block, prefix, next + 1
		}
		block.lines = append(block.lines, content)
	}
	// Prose may follow the code in a block that never closes.
	return segment{lines: block.lines}, prefix, next
}

func stripIndentation(line, indentation string) string {
	for i := 0; i < len(indentation) && line != "" && line[0] == indentation[i]; i++ {
		line = line[1:]
	}
	return line
}

var codeTagPattern = lazyregexp.New(`(?i)</?(?:pre|code)\b[^>]*>`)

func parsePreBlock(lines []string, i, offset int) (block segment, prefix string, next int) {
	for next = i; next < len(lines)-1 && !strings.Contains(lines[next], "</pre>"); {
		next++
	}
	content, _, _ := strings.Cut(strings.Join(lines[i:next+1], "\n")[offset:], "</pre>")
	content = html.UnescapeString(codeTagPattern().ReplaceAllString(content, ""))
	return segment{fenced: true, lines: strings.Split(content, "\n")}, lines[i][:offset], next + 1
}

// stripLineNumbers removes the line numbers of an editor or a diagnostic, if they are consecutive.
func stripLineNumbers(lines []string) []string {
	var stripped []string
	last := -1
	for _, line := range lines {
		trimmed := strings.TrimLeft(line, " \t")
		number, digits := parseLeadingNumber(trimmed)
		if trimmed == "" {
			continue
		}
		if digits == 0 || last >= 0 && number != last+1 {
			return lines
		}
		last = number
		rest := trimmed[digits:]
		for _, gutter := range []string{" | ", " |", "| ", ": ", ":", "\t", " "} {
			if after, ok := strings.CutPrefix(rest, gutter); ok {
				rest = after
				break
			}
		}
		stripped = append(stripped, rest)
	}
	if !strings.ContainsAny(strings.Join(stripped, ""), "{;") || strings.HasPrefix(stripped[0], ".") {
		return lines
	}
	return stripped
}

func parseLeadingNumber(content string) (number, digits int) {
	for digits < len(content) && digits < 9 && content[digits] >= '0' && content[digits] <= '9' {
		number = number*10 + int(content[digits]-'0')
		digits++
	}
	return number, digits
}

// stripQuoteMarkers removes Markdown block quote markers, which reporters use instead of fences.
func stripQuoteMarkers(lines []string) []string {
	for i, line := range lines {
		if line == ">" || strings.HasPrefix(line, "> ") {
			lines[i] = strings.TrimPrefix(line[1:], " ")
		}
	}
	return lines
}
