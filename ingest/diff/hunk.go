package diff

import (
	"strconv"
	"strings"

	"github.com/backend-triage/triagebot/ingest/text"
)

const (
	repairedContext = "read a diff whose context lines were wrapped or had lost their leading blanks"
	repairedWrap    = "rejoined lines of a new file that a mailer had wrapped"
)

// maxLookaheadLines is the maximum number of corrupt lines between two intact lines of a hunk. Git merges changes that are up
// to six lines apart.
const maxLookaheadLines = 7

// readHunks consumes a file's hunks, and returns its content if they create it whole.
func (s *scanner) readHunks() (content string) {
	if text.HasPrefix(s.rest, mergeHunk, contextHunk) {
		s.skipUncountedHunks()
	}
	for strings.HasPrefix(s.rest, "@@ -") {
		line := s.readLine()
		oldRange, rest, _ := strings.Cut(line[len("@@ -"):], " +")
		if oldRange == "0,0" {
			content = s.readNewFile(parseLineCount(rest))
		} else {
			s.skipEditHunk(parseLineCount(oldRange), parseLineCount(rest))
		}
		if strings.HasPrefix(s.rest, `\ `) {
			s.readLine()
			content = strings.TrimSuffix(content, "\n")
		}
		if strings.HasPrefix(s.rest, "\n@@ -") {
			s.readLine()
		}
	}
	return content
}

// skipUncountedHunks skips context and merge hunks by their line prefixes, without using line counts.
func (s *scanner) skipUncountedHunks() {
	for text.HasPrefix(s.rest, mergeHunk, "***", " ", "+", "-", "!", `\`) && !text.HasPrefix(s.rest, "-- \n", "--\n") {
		if endsHunk(s.rest) {
			return
		}
		s.readLine()
	}
}

// parseLineCount reads the count from a range such as "12,7". Without one it is 1.
func parseLineCount(hunkRange string) int {
	_, rest := text.CutDigits(hunkRange)
	digits, _ := text.CutDigits(strings.TrimPrefix(rest, ","))
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return 1
}

func (s *scanner) readNewFile(lineCount int) string {
	var content strings.Builder
	wrapped := false
	for readCount := 0; readCount < lineCount || wrapped && continuesLine(s.rest); {
		switch {
		case strings.HasPrefix(s.rest, "+"):
			readCount++
			if readCount > 1 {
				content.WriteByte('\n')
			}
			line, repaired := restoreAtSigns(s.readLine()[1:])
			if repaired {
				s.message.AddRepairs(repairedAt)
			}
			content.WriteString(line)
		case readCount > 0 && continuesLine(s.rest) && (readCount == lineCount || hasDiffLineAhead(s.rest)):
			if !strings.HasSuffix(content.String(), " ") {
				content.WriteByte(' ')
			}
			content.WriteString(s.readLine())
			s.message.AddRepairs(repairedWrap)
			wrapped = readCount < lineCount
		default:
			return "" // a truncated test would give a wrong result
		}
	}
	return content.String() + "\n"
}

// continuesLine reports whether rest starts with what could be the tail of a wrapped added line.
func continuesLine(rest string) bool {
	return rest != "" && !text.HasPrefix(rest, "+", "\n", `\ `, "--\n", "-- \n", "```") && !endsHunk(rest)
}

func endsHunk(rest string) bool {
	if startsFileNames(rest) {
		_, second := text.CutLine(rest)
		_, third := text.CutLine(second)
		return text.HasPrefix(third, "@@ -", contextHunk)
	}
	return text.HasPrefix(rest, "@@ -", "diff -", "Index: ")
}

// skipEditHunk skips a hunk that changes an existing file.
func (s *scanner) skipEditHunk(oldLines, newLines int) {
	isCorrupt := false
	for s.rest != "" && !endsHunk(s.rest) {
		// Wrapped lines exhaust the counts early, so a corrupt hunk continues while its lines look like diff lines.
		if oldLines <= 0 && newLines <= 0 && (!isCorrupt || s.rest[0] == '\n' || !hasDiffLineAhead(s.rest)) {
			return
		}
		switch s.rest[0] {
		case '+':
			newLines--
		case '-':
			oldLines--
		case '\\':
		case ' ', '\t', '\n':
			oldLines, newLines = oldLines-1, newLines-1
		default:
			trailingContext := isCorrupt && oldLines == newLines && oldLines <= maxLookaheadLines
			if text.IsFence(s.peekLine()) || !trailingContext && !hasDiffLineAhead(s.rest) {
				return
			}
			s.message.AddRepairs(repairedContext)
			isCorrupt, oldLines, newLines = true, oldLines-1, newLines-1
		}
		s.readLine()
	}
}

// hasDiffLineAhead reports whether a diff line follows within lookahead lines.
func hasDiffLineAhead(rest string) bool {
	for range maxLookaheadLines {
		if text.HasPrefix(rest, "--\n", "-- \n") {
			return false
		}
		if text.HasPrefix(rest, "+", "-") || endsHunk(rest) {
			return true
		}
		_, rest = text.CutLine(rest)
	}
	return false
}
